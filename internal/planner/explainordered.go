package planner

import (
	"fmt"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

func (e *explainer) describePerKey(n *plan.PerKey) (title string, notes []string) {
	input := e.names[n.Input]
	title, _ = n.Func.Describe(input)
	changes, state := "changes: evaluated before and after, over all the stored rows", fmt.Sprintf("state: the input (%s)", list(input))
	if len(n.Keys) > 0 {
		changes = "changes: evaluated before and after, for the keys they touch"
		state += " by " + list(plan.Pick(input, n.Keys))
	}
	if n.Keep > 0 {
		changes += fmt.Sprintf(", on the first %d of each", n.Keep)
	}
	if len(n.Order) > 0 {
		state += ", sorted by " + formatOrder(n.Order, input)
	}
	return title, []string{changes, state}
}

func (e *explainer) describeTopN(n *plan.TopN) (title string, notes []string) {
	title = fmt.Sprintf("Top %d", n.Limit)
	notes = []string{
		"changes: dropped unless they sort among the stored rows; if those run out, the input is read again",
		"state: the best rows, and as many again to spare",
	}
	if n.Limit < 0 {
		title, notes = "All rows", []string{"changes: merged into the stored rows", "state: the input, sorted"}
	}
	if n.Offset > 0 {
		title += fmt.Sprintf(" after the first %d", n.Offset)
	}
	if len(n.Order) > 0 {
		title += " by " + formatOrder(n.Order, e.names[n])
	}
	return title, notes
}

func formatOrder(order []vector.SortKey, names []string) string {
	terms := make([]string, len(order))
	for i, k := range order {
		if terms[i] = names[k.Col]; k.Desc {
			terms[i] += " DESC"
		}
		if k.NullsFirst && !k.Desc {
			terms[i] += " NULLS FIRST"
		} else if !k.NullsFirst && k.Desc {
			terms[i] += " NULLS LAST"
		}
	}
	return list(terms)
}
