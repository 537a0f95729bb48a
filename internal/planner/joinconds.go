package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// withImpliedFilters adds what each OR over several items says of one item alone:
// (a1 AND b1) OR (a2 AND b2) implies a1 OR a2.
func withImpliedFilters(conds []condition, items []relation) []condition {
	all := slices.Clone(conds)
	for _, c := range conds {
		branches := branchesOf(c.Expr)
		if len(branches) == 1 {
			continue
		}
		for _, item := range items {
			ids := item.outputs()
			own := anyBranch(branches, func(e expr.Expr) bool { return readsOnly(e, ids) && !expr.CanFail(e) })
			if own != nil && !slices.ContainsFunc(all, func(c condition) bool { return c.String() == own.String() }) {
				all = append(all, condition{Expr: own})
			}
		}
	}
	return all
}

// branchesOf returns the conjuncts of each disjunct of e.
func branchesOf(e expr.Expr) (branches [][]expr.Expr) {
	for _, branch := range expr.Disjuncts(e) {
		branches = append(branches, expr.Conjuncts(branch))
	}
	return branches
}

// anyBranch returns the OR of branches cut down to the conjuncts that keep picks.
// It returns nil, for true, if that leaves nothing of a branch.
func anyBranch(branches [][]expr.Expr, keep func(expr.Expr) bool) expr.Expr {
	var kept exprList
	for _, branch := range branches {
		rest := slices.DeleteFunc(slices.Clone(branch), func(e expr.Expr) bool { return !keep(e) })
		if len(rest) == 0 {
			return nil
		}
		kept.add(expr.And(rest...))
	}
	return expr.Or(kept.exprs...)
}

// asInner returns a left join as an inner one if conds let no padded row through,
// and otherwise nil. Its sides can then be filtered, and joined in any order.
func (j *join) asInner(conds []condition) *joinGroup {
	ids := j.right.outputs()
	rejects := func(c condition) bool { return expr.RejectsNulls(c.Expr, ids) }
	// As a key, this would be computed for right rows that match nothing.
	riskyKey := func(c condition) bool {
		_, _, _, isEquality := expr.Equality(c.Expr)
		return c.pinned && isEquality && slices.ContainsFunc(expr.Columns(c.Expr), func(id int) bool { return slices.Contains(ids, id) })
	}
	if j.kind != plan.Left || !slices.ContainsFunc(conds, rejects) || slices.ContainsFunc(conds, riskyKey) {
		return nil
	}
	return j.columns.innerJoin(j.left, j.right, j.on)
}

// flattened returns g with conds among its own, and with the sides of each left
// join that they make inner among its items.
func (g *joinGroup) flattened(conds []condition) *joinGroup {
	flat := &joinGroup{columns: g.columns, items: g.items, conds: slices.Concat(g.conds, conds)}
	for at, item := range flat.items {
		if j, ok := item.(*join); ok {
			if inner := j.asInner(flat.conds); inner != nil {
				flat.items = slices.Concat(flat.items[:at], inner.items, flat.items[at+1:])
				return flat.flattened(inner.conds)
			}
		}
	}
	return flat
}
