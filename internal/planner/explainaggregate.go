package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// forgetful are the aggregates that remember only their best few values.
var forgetful = []expr.Aggregate{expr.Min, expr.Max, expr.MinBy, expr.MaxBy}

func formatCall(c plan.Call, names []string) string {
	name, args := strings.ToUpper(string(c.Func)), list(plan.Pick(names, c.Args))
	switch {
	case c.Func == expr.CountStar:
		return "COUNT(*)"
	case c.Func == expr.Total:
		return fmt.Sprintf("SUM(%s)", args)
	case c.Func == expr.Mean:
		return fmt.Sprintf("SUM(%s) / SUM(%s)", names[c.Args[0]], names[c.Args[1]])
	case c.Distinct:
		return fmt.Sprintf("%s(DISTINCT %s)", name, args)
	default:
		return fmt.Sprintf("%s(%s)", name, args)
	}
}

func (e *explainer) describeAggregate(n *plan.Aggregate) (title string, notes []string) {
	keys, calls := e.names[n][:len(n.Keys)], e.names[n][len(n.Keys):]
	switch {
	case len(calls) == 0:
		return "Distinct " + list(keys), []string{"changes: a row comes or goes as its count leaves or reaches zero", "state: a count per distinct row"}
	case len(keys) == 0:
		title = "Aggregate " + list(calls)
	default:
		title = fmt.Sprintf("Aggregate %s by %s", list(calls), list(keys))
	}
	changes := "changes: added to or subtracted from the groups they touch"
	state := []string{"a row count"}
	for _, c := range n.Calls {
		var kept string
		args := list(plan.Pick(e.names[n.Input], c.Args))
		switch {
		case c.Func == expr.CountStar, c.Func == expr.Mean: // which reads the sums of two other calls
			continue
		case c.Distinct:
			kept = "a count per value of " + args
		case c.Func == expr.Count:
			kept = "a count of " + args
		case c.Func == expr.Sum || c.Func == expr.Avg || c.Func == expr.Total:
			kept = "a sum of " + args
		case c.Func == expr.Min:
			kept = "the least few of " + args
		case c.Func == expr.Max:
			kept = "the greatest few of " + args
		case c.Func == expr.MinBy || c.Func == expr.MaxBy:
			names, end := plan.Pick(e.names[n.Input], c.Args), "least"
			if c.Func == expr.MaxBy {
				end = "greatest"
			}
			kept = fmt.Sprintf("%s for the %s few of %s", names[0], end, names[1])
		case len(c.Args) == 2:
			kept = "sums of " + strings.Join(plan.Pick(e.names[n.Input], c.Args), " and ") + " and of their squares and product"
		default:
			kept = "a sum and a sum of squares of " + args
		}
		if !slices.Contains(state, kept) {
			state = append(state, kept)
		}
	}
	if slices.ContainsFunc(n.Calls, func(c plan.Call) bool { return slices.Contains(forgetful, c.Func) }) {
		changes += "; a group that runs out of extremes is rescanned"
	}
	return title, []string{changes, "state: per group, " + list(state)}
}
