package refresh

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

func TestEstimateChoosesTheCheaperRefresh(t *testing.T) {
	const n = 1e8
	scan := func(table string) plan.Node {
		return &plan.Scan{Source: table, Columns: []vector.Field{{ID: 1}, {ID: 2}, {ID: 3}}}
	}
	joined := func(s plan.Strategy) plan.Node {
		return &plan.Join{Strategy: s, Left: scan("facts"), Right: scan("other"), Keys: []plan.JoinKey{{}}}
	}
	change := func(rows, inserted, deleted float64) tableExtent {
		e := extent{rows, rows + inserted - deleted, inserted + deleted}
		return tableExtent{rows: e, unpacked: e}
	}
	scattered := change(n, 0, 0.45*n)
	scattered.unpacked = extent{n, n, n}
	for name, c := range map[string]struct {
		input        plan.Node
		groups       float64
		facts, other tableExtent
		full         bool
	}{
		"doubled":                       {input: scan("facts"), groups: 10, facts: change(n, n, 0)},
		"a third deleted":               {input: scan("facts"), groups: 10, facts: change(n, 0, n/3)},
		"most deleted":                  {input: scan("facts"), groups: 10, facts: change(n, 0, 0.7*n), full: true},
		"a third rewritten":             {input: scan("facts"), groups: 10, facts: change(n, n/3, n/3)},
		"most rewritten":                {input: scan("facts"), groups: 10, facts: change(n, 0.7*n, 0.7*n), full: true},
		"few of many groups touched":    {input: scan("facts"), groups: n / 4, facts: change(n, n/100, n/100)},
		"all of many groups touched":    {input: scan("facts"), groups: n / 4, facts: change(n, n/2.5, n/2.5), full: true},
		"dimension unchanged":           {joined(plan.Dimension), 10, change(n, n/4, n/4), change(1e5, 0, 0), false},
		"dimension changed too":         {joined(plan.Dimension), 10, change(n, n/4, n/4), change(1e5, 1e4, 1e4), true},
		"stored join, one side changed": {joined(plan.Indexed), 10, change(n, 0, 0), change(n/10, n/10, n/10), false},
	} {
		t.Run(name, func(t *testing.T) {
			e := &estimator{
				root: &plan.Aggregate{Input: c.input, Keys: []int{0}}, fingerprints: plan.Fingerprints{},
				tables:   map[string]tableExtent{"facts": c.facts, "other": c.other},
				viewRows: c.groups, groups: func(*plan.Aggregate) float64 { return c.groups },
			}
			require.Equal(t, []bool{c.full}, cheapest([]option{{incremental: e.price(difference), full: e.price(after)}}))
		})
	}
	t.Run("scattered rows cost their pages", func(t *testing.T) {
		price := func(facts tableExtent) float64 {
			e := &estimator{root: scan("facts"), fingerprints: plan.Fingerprints{}, tables: map[string]tableExtent{"facts": facts}}
			return totaller([]option{{incremental: e.price(difference)}})([]bool{false})
		}
		require.Greater(t, price(scattered), 1.5*price(change(n, 0, 0.45*n)))
	})
}

func TestSharedWorkIsCountedOnce(t *testing.T) {
	view := func(name string, incremental, full float64) option {
		return option{bill{"change": 150, name: incremental}, bill{"table": 100, name + " afresh": full}, []string{"t"}}
	}
	// Neither view gains by moving alone.
	require.Equal(t, []bool{true, true}, cheapest([]option{view("a", 1, 2), view("b", 1, 2)}))
	// The change is read anyway.
	bound := view("b", 1, 2)
	bound.full = nil
	require.Equal(t, []bool{false, false}, cheapest([]option{view("a", 1, 2), bound}))
	// Each keeps its own way where that outweighs a second scan.
	require.Equal(t, []bool{true, false}, cheapest([]option{view("a", 900, 2), view("b", 1, 900)}))
}
