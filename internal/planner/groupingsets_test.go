package planner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/plan"
)

func TestGroupingSetsShareTheirInput(t *testing.T) {
	const from = " FROM s.sales JOIN s.items ON id = item GROUP BY "
	for query, want := range map[string]struct{ aggregates, overJoin int }{
		"SELECT kind, qty, sum(paid), avg(qty), count(*), max(paid)" + from + "CUBE (kind, qty)": {4, 1},
		"SELECT kind, sum(paid)" + from + "ROLLUP (kind, qty) HAVING sum(paid) > 1":              {3, 1},
		"SELECT kind, sum(paid)" + from + "ROLLUP (kind, qty) HAVING qty > 1":                    {1, 1}, // which rules out the sets without qty
		"SELECT sum(paid)" + from + "GROUPING SETS (kind, qty, ())":                              {3, 2},
		"SELECT kind, qty, count(DISTINCT paid)" + from + "CUBE (kind, qty)":                     {4, 4},
		"SELECT kind, sum(CAST(paid AS DOUBLE))" + from + "ROLLUP (kind)":                        {2, 2},
	} {
		aggregates, readers := 0, map[plan.Node]int{}
		plan.Walk(maintained(t, shop(), query).Root, func(n plan.Node) {
			a, ok := n.(*plan.Aggregate)
			if !ok {
				return
			}
			aggregates++
			below := a.Input
			for len(below.Inputs()) == 1 {
				if _, rolled := below.(*plan.Aggregate); rolled {
					return
				}
				below = below.Inputs()[0]
			}
			readers[a.Input]++
		})
		require.Equal(t, want.aggregates, aggregates, query)
		require.Len(t, readers, 1, query)
		for _, n := range readers {
			require.Equal(t, want.overJoin, n, query)
		}
	}
}

// Computed apart, the two functions could put rows that tie in different orders.
func TestEqualWindowsOverGroupsAreOne(t *testing.T) {
	for _, key := range []string{"grouping(item)", "grouping(item, qty) + 1", "sum(paid)", "median(paid)", "count(*) FILTER (WHERE paid > 1)"} {
		over := " OVER (PARTITION BY " + key + " ORDER BY item, " + key + ")"
		root := maintained(t, shop(), "SELECT lead(item)"+over+", lag(item, 2)"+over+" FROM s.sales GROUP BY CUBE (item, qty)").Root
		windows := 0
		plan.Walk(root, func(n plan.Node) {
			if p, ok := n.(*plan.PerKey); ok {
				if name := strings.ToLower(p.Func.String()); strings.Contains(name, "lead") || strings.Contains(name, "lag") {
					windows++
				}
			}
		})
		require.Equal(t, 1, windows, key)
	}
}
