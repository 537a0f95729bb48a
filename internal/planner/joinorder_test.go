package planner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/plan"
)

// shapeOf spells the joins of a plan: ⋈ or ⟕, with ! if both sides are stored and
// × if there is no key. A filter is σ and an aggregate γ.
func shapeOf(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Scan:
		return strings.TrimPrefix(n.Source, "s.")
	case *plan.Filter:
		return "σ" + shapeOf(n.Input)
	case *plan.Aggregate:
		return "γ" + shapeOf(n.Input)
	case *plan.Join:
		op := map[plan.JoinKind]string{plan.Inner: "⋈", plan.Left: "⟕"}[n.Kind]
		if n.Strategy == plan.Indexed {
			op += "!"
		} else if len(n.Keys) == 0 {
			op += "×"
		}
		return "(" + shapeOf(n.Left) + " " + op + " " + shapeOf(n.Right) + ")"
	default:
		return shapeOf(n.Inputs()[0])
	}
}

func TestJoinShapes(t *testing.T) {
	for name, c := range map[string]struct{ sql, shape string }{
		"an OR gives a key, and a filter for each side": {
			`SELECT qty FROM s.sales, s.items WHERE item = id AND kind = 'a' AND qty > 1 OR item = id AND kind = 'b' AND qty > 5`,
			"(σsales ⋈ σitems)",
		},
		"a branch that says nothing of a table leaves it whole": {
			`SELECT qty FROM s.sales, s.items WHERE item = id AND (kind = 'a' AND qty > 1 OR qty > 5)`,
			"(σsales ⋈ items)",
		},
		"filtered dimensions come before their facts are stored, and others after": {
			`SELECT email FROM s.sales x, s.refunds r, s.items i, s.buyers b WHERE x.ticket = r.ticket AND r.item = i.id AND buyer = b.id AND kind = 'a'`,
			"((sales ⋈! (refunds ⋈ σitems)) ⋈ buyers)",
		},
		"a filter two steps away counts": {
			`SELECT amount FROM s.sales x, s.refunds r, s.buyers b, s.towns t WHERE x.ticket = r.ticket AND buyer = b.id AND town = t.id AND region = 'n'`,
			"((sales ⋈ (buyers ⋈ σtowns)) ⋈! refunds)",
		},
		"dimensions that complete a key come first": {
			`SELECT qty FROM s.sales x, s.refunds r, s.items a, s.items b WHERE x.ticket = r.ticket AND x.item = a.id AND r.item = b.id AND a.kind = b.kind`,
			"((sales ⋈ items) ⋈! (refunds ⋈ items))",
		},
		"a table is not stored if it can be reached by its serial number": {
			`SELECT qty FROM s.sales, s.buyers b, s.towns t WHERE note = region AND buyer = b.id AND town = t.id`,
			"(sales ⋈ (buyers ⋈ towns))",
		},
		"a left join goes between filtered dimensions and others": {
			`SELECT amount, email FROM s.sales x JOIN s.items i ON x.item = i.id JOIN s.buyers b ON buyer = b.id LEFT JOIN s.refunds r ON x.ticket = r.ticket WHERE kind = 'a'`,
			"(((sales ⋈ σitems) ⟕! refunds) ⋈ buyers)",
		},
		"also if it is written first": {
			`SELECT amount, email FROM s.sales x LEFT JOIN s.refunds r ON x.ticket = r.ticket, s.items i, s.buyers b WHERE x.item = i.id AND buyer = b.id AND kind = 'a'`,
			"(((sales ⋈ σitems) ⟕! refunds) ⋈ buyers)",
		},
		"a cast keeps NULL": {
			`SELECT qty FROM s.sales x LEFT JOIN s.refunds r ON x.ticket = r.ticket WHERE amount > 1e4`,
			"(sales ⋈! σrefunds)",
		},
		"groups of facts are no dimension": {
			`SELECT qty, total FROM s.sales JOIN (SELECT id, sum(amount) AS total FROM s.refunds JOIN s.items ON item = id GROUP BY id) ON item = id`,
			"(sales ⋈! γ(refunds ⋈ items))",
		},
		"groups of a small table are": {
			`SELECT qty, top_price FROM s.sales JOIN (SELECT kind, max(price) AS top_price FROM s.items GROUP BY kind) ON note = kind`,
			"(sales ⋈ γitems)",
		},
		"a filter that no padded row passes makes a join inner": {
			`SELECT qty FROM s.sales LEFT JOIN s.items ON item = id WHERE price > 1 OR kind IN ('a', 'b')`,
			"(sales ⋈ σitems)",
		},
		"one that a padded row may pass does not": {
			`SELECT qty FROM s.sales LEFT JOIN s.items ON item = id WHERE price > 1 OR coalesce(kind, 'a') = 'a'`,
			"σ(sales ⟕ items)",
		},
	} {
		require.Equal(t, c.shape, shapeOf(maintained(t, shop(), c.sql).Root), name)
	}
}
