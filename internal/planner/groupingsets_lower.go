package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// lowerSets lowers an aggregation that has grouping sets.
func (a *aggregation) lowerSets(want []expr.Expr, conds []condition) plan.Node {
	var always []int
	for i, col := range a.keyCols {
		if !slices.ContainsFunc(a.sets, func(set groupingSet) bool { return !slices.Contains(set, i) }) {
			always = append(always, col.Index)
		}
	}
	var below, above []condition
	for _, c := range conds {
		if !c.pinned && readsOnly(c.Expr, always) {
			below = append(below, c)
		} else {
			above = append(above, c)
		}
	}
	return a.perSet(a.usedCalls(want, above), below).lower(want, above)
}

// usedCalls returns the calls whose results want or conds read.
func (a *aggregation) usedCalls(want []expr.Expr, conds []condition) []aggregateCall {
	used := reads(slices.Concat(want, expressionsOf(conds))...)
	return slices.DeleteFunc(slices.Clone(a.calls), func(c aggregateCall) bool { return !slices.Contains(used, c.result.Index) })
}

// perSet rewrites an aggregation with grouping sets as a union of plain ones, of
// the given calls and of the groups that pass conds, which read keys of every
// set. That of an empty set has no keys, and so has its row even without input.
func (a *aggregation) perSet(calls []aggregateCall, conds []condition) *unionAll {
	r := a.newRollup(calls, conds)
	union := &unionAll{}
	for _, set := range r.sets {
		branch := &projection{input: r.groups(set)}
		for i, col := range a.keyCols {
			if slices.Contains(set, i) {
				branch.define(col, col)
			} else {
				branch.define(col, expr.Null(col.T))
			}
		}
		for _, call := range calls {
			branch.define(call.result, call.result)
		}
		for _, call := range a.groupings {
			var bits int64
			for _, key := range call.keys {
				if bits <<= 1; !slices.Contains(set, key) {
					bits |= 1
				}
			}
			branch.define(call.result, expr.Int(bits, call.result.T))
		}
		union.branches = append(union.branches, branch)
	}
	return union
}

// rollup builds the groups of each grouping set. Where the calls allow, they
// come from the groups of a finer set, so that the input is read only for the finest.
type rollup struct {
	of    *aggregation
	sets  []groupingSet // sorted, without repeated keys
	conds []condition
	// first are the calls over the input. again, which is nil if they cannot be
	// rolled up, gives the same columns from those of a finer set.
	first, again []aggregateCall
}

func (a *aggregation) newRollup(calls []aggregateCall, conds []condition) *rollup {
	r := &rollup{of: a, conds: conds, first: calls}
	for _, set := range a.sets {
		r.sets = append(r.sets, slices.Compact(slices.Sorted(slices.Values(set))))
	}
	if slices.ContainsFunc(calls, func(c aggregateCall) bool { return !c.rollsUp() }) {
		return r
	}
	parts := &aggregation{columns: a.columns, calls: slices.Clone(calls)}
	r.again = []aggregateCall{}
	for i := 0; i < len(parts.calls); i++ { // an AVG adds calls
		c := parts.calls[i]
		again := aggregateCall{fn: c.fn, args: []expr.Expr{c.result}, result: c.result}
		switch {
		case c.fn == expr.Avg:
			sum := vector.Of(vector.HugeInt)
			if t := c.args[0].Type(); t.Kind == vector.Decimal {
				sum = vector.DecimalOf(38, int(t.Scale))
			}
			again.fn = expr.Mean
			again.args = []expr.Expr{parts.call(expr.Sum, c.args, false, sum), parts.call(expr.Count, c.args, false, vector.Of(vector.BigInt))}
		case c.counts(), c.fn == expr.Sum && c.args[0].Type().Layout() == vector.IntLayout:
			again.fn = expr.Total
		}
		r.again = append(r.again, again)
	}
	r.first = parts.calls
	return r
}

// rollsUp reports whether the results of finer groups give exactly the result
// of their rows. A sum of floats does not, since it is rounded.
func (c aggregateCall) rollsUp() bool {
	switch c.fn {
	case expr.CountStar, expr.Count, expr.Min, expr.Max:
		return !c.distinct
	case expr.Sum:
		return !c.distinct && c.args[0].Type().Layout() != vector.FloatLayout
	case expr.Avg:
		return !c.distinct && c.args[0].Type().Layout() == vector.IntLayout
	default:
		return false
	}
}

// counts reports whether the call gives 0 over no rows. All others give NULL.
func (c aggregateCall) counts() bool { return c.fn == expr.CountStar || c.fn == expr.Count }

// groups returns the groups of one of the sets.
func (r *rollup) groups(set groupingSet) relation {
	a := r.of
	groups := &aggregation{columns: a.columns, keyCols: plan.Pick(a.keyCols, set)}
	keys, conds := a.keys.exprs, r.conds
	if finer := r.finer(set); finer == nil {
		groups.input, groups.calls, groups.common = a.input, r.first, keys
	} else {
		groups.input, groups.calls = r.groups(finer), r.again
		keys, conds = nil, nil
		for _, col := range a.keyCols {
			keys = append(keys, col)
		}
	}
	for _, i := range set {
		groups.keys.add(keys[i])
	}
	if r.again == nil {
		return &filter{relation: groups, conds: conds}
	}
	whole := &projection{input: &filter{relation: groups, conds: conds}}
	for _, col := range groups.keyCols {
		whole.define(col, col)
	}
	for _, c := range r.first {
		var value expr.Expr = c.result
		if c.counts() && len(set) == 0 {
			// The grand total is there without finer groups. Both arguments have one type, so this binds.
			value, _ = expr.Call("coalesce", value, expr.Int(0, c.result.T))
		}
		whole.define(c.result, value)
	}
	return alike{whole}
}

// finer returns the set with the fewest keys that set can be rolled up from, or nil.
func (r *rollup) finer(set groupingSet) (best groupingSet) {
	if r.again == nil {
		return nil
	}
	for _, other := range r.sets {
		covers := !slices.ContainsFunc(set, func(key int) bool { return !slices.Contains(other, key) })
		if covers && len(other) > len(set) && (best == nil || len(other) < len(best)) {
			best = other
		}
	}
	return best
}

// alike lowers to the same operators whatever is asked of it, so that its readers share them.
type alike struct{ *projection }

func (s alike) lower(want []expr.Expr, conds []condition) plan.Node {
	all := make([]expr.Expr, len(s.cols))
	for i, col := range s.cols {
		all[i] = col
	}
	n := s.projection.lower(all, nil)
	return finish(n, placeIDs(n, s.outputs()), want, conds)
}
