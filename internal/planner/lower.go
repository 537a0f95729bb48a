package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// scan is one mention of a base table. It has a column per field.
type scan struct {
	table plan.Table
	cols  []*expr.Column
}

func (s *scan) outputs() []int { return idsOf(s.cols) }
func (s *scan) rows() float64  { return float64(s.table.Stats.Rows) }

func (s *scan) lower(want []expr.Expr, conds []condition) plan.Node {
	// Reading columns in the order that they are wanted often saves a projection.
	var ids []int
	for _, e := range slices.Concat(want, expressionsOf(conds)) {
		for _, id := range expr.Columns(e) {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	n := &plan.Scan{Source: s.table.Source}
	for _, id := range ids {
		n.Columns = append(n.Columns, s.table.Fields[id-s.cols[0].Index])
	}
	return finish(n, placeIDs(n, ids), want, conds)
}

// oneRow is what a SELECT without FROM reads.
type oneRow struct{}

func (oneRow) outputs() []int { return nil }
func (oneRow) rows() float64  { return 1 }

func (oneRow) lower(want []expr.Expr, conds []condition) plan.Node {
	n := &plan.Values{Rows: &vector.Batch{Len: 1, Weight: 1}}
	return finish(n, placeIDs(n, nil), want, conds)
}

// filter is a WHERE or a HAVING.
type filter struct {
	relation
	conds []condition
}

func (f *filter) lower(want []expr.Expr, conds []condition) plan.Node {
	return f.relation.lower(want, slices.Concat(f.conds, conds))
}

// projection is a SELECT list: column cols[i] holds exprs[i].
type projection struct {
	input relation
	cols  []*expr.Column
	exprs []expr.Expr
}

// maxInlinedSize bounds, in bytes of canonical text, what inlining may make of
// an expression. Each level of nested queries can double it.
const maxInlinedSize = 1 << 14

func (p *projection) outputs() []int { return idsOf(p.cols) }
func (p *projection) rows() float64  { return p.input.rows() }

func (p *projection) lower(want []expr.Expr, conds []condition) plan.Node {
	ids := p.outputs()
	define := func(id int) expr.Expr { return p.exprs[slices.Index(ids, id)] }
	tooLarge := false
	inline := func(e expr.Expr) expr.Expr {
		inlined := expr.Substitute(e, define)
		tooLarge = tooLarge || len(inlined.String()) > max(maxInlinedSize, 2*len(e.String()))
		return inlined
	}
	innerWant := make([]expr.Expr, len(want))
	for i, e := range want {
		innerWant[i] = inline(e)
	}
	var innerConds []condition
	for _, c := range conds {
		innerConds = append(innerConds, conditionsOf(inline(c.Expr))...)
	}
	if !tooLarge {
		return p.input.lower(innerWant, innerConds)
	}
	used := reads(slices.Concat(want, expressionsOf(conds))...)
	definitions := make([]expr.Expr, len(used))
	for i, id := range used {
		definitions[i] = define(id)
	}
	n := p.input.lower(definitions, nil)
	return finish(n, placeIDs(n, used), want, conds)
}

// unionAll adds up its branches, which all define the same columns.
type unionAll struct {
	branches []*projection
}

func (u *unionAll) outputs() []int { return u.branches[0].outputs() }

func (u *unionAll) rows() float64 {
	var rows float64
	for _, b := range u.branches {
		rows += b.rows()
	}
	return rows
}

func (u *unionAll) lower(want []expr.Expr, conds []condition) plan.Node {
	branches := slices.DeleteFunc(slices.Clone(u.branches), func(b *projection) bool {
		return slices.ContainsFunc(conds, func(c condition) bool { return neverHolds(c.Expr, b) })
	})
	if len(branches) <= 1 {
		return append(branches, u.branches[0])[0].lower(want, conds)
	}
	n := &plan.UnionAll{}
	for _, b := range branches {
		branch := b.lower(want, conds)
		if nested, ok := branch.(*plan.UnionAll); ok {
			n.Branches = append(n.Branches, nested.Branches...)
		} else {
			n.Branches = append(n.Branches, branch)
		}
	}
	return n
}

// neverHolds reports whether constants in r, such as the tag of a union's
// branch, keep all its rows from passing cond.
func neverHolds(cond expr.Expr, r relation) bool {
	if value, ok := cond.(*expr.Const); ok {
		return value.IsNull() || value.Value.Ints[0] == 0
	}
	switch r := r.(type) {
	case *projection:
		ids := r.outputs()
		define := func(id int) expr.Expr { return r.exprs[slices.Index(ids, id)] }
		return len(cond.String()) < maxInlinedSize && neverHolds(expr.Substitute(cond, define), r.input)
	case *unionAll:
		return !slices.ContainsFunc(r.branches, func(b *projection) bool { return !neverHolds(cond, b) })
	default:
		return false
	}
}

// share makes equal subplans under root one node, so that they are run once.
// It is the last step in building the nodes, which is why it may change them.
func share(root plan.Node) plan.Node {
	prints := plan.Fingerprints{}
	first := map[string]plan.Node{}
	plan.Walk(root, func(n plan.Node) {
		for _, in := range inputSlots(n) {
			*in = first[prints.Of(*in)]
		}
		if key := prints.Of(n); first[key] == nil {
			first[key] = n
		}
	})
	return root
}

func inputSlots(n plan.Node) []*plan.Node {
	var slots []*plan.Node
	switch n := n.(type) {
	case *plan.Filter:
		slots = append(slots, &n.Input)
	case *plan.Project:
		slots = append(slots, &n.Input)
	case *plan.Aggregate:
		slots = append(slots, &n.Input)
	case *plan.PerKey:
		slots = append(slots, &n.Input)
	case *plan.TopN:
		slots = append(slots, &n.Input)
	case *plan.Join:
		slots = append(slots, &n.Left, &n.Right)
	case *plan.UnionAll:
		for i := range n.Branches {
			slots = append(slots, &n.Branches[i])
		}
	}
	return slots
}
