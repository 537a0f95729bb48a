package planner

import (
	"math"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/holistic"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// aggregation is a GROUP BY or a DISTINCT. Equal keys and equal calls share a column.
type aggregation struct {
	columns *columns
	input   relation
	keys    exprList
	keyCols []*expr.Column
	calls   []aggregateCall
	// size is that of the input, as the binder counts it.
	size querySize

	// sets is nil unless there are several grouping sets. Then the keys do not
	// identify a row, and written has an entry for each.
	sets      []groupingSet
	written   []keySpelling
	groupings []groupingCall
	// common is read from the input even if unused, so that the aggregations of
	// the sets of one GROUP BY have equal inputs, which are then shared.
	common []expr.Expr
}

type aggregateCall struct {
	fn       expr.Aggregate
	args     []expr.Expr
	distinct bool
	result   *expr.Column
	// written is the call's first mention, if the query has one.
	written *ast.Call

	// A holistic call takes the values of its last argument, sorted by the arguments that order names.
	holistic holistic.Call
	order    []vector.SortKey
}

func (c aggregateCall) isHolistic() bool { return c.fn.IsHolistic() }

// sortsLike reports whether two calls have the same arguments in the same
// order, and either both are holistic or neither is.
func (c aggregateCall) sortsLike(other aggregateCall) bool {
	same := func(x, y expr.Expr) bool { return x.String() == y.String() }
	return c.isHolistic() == other.isHolistic() && slices.Equal(c.order, other.order) && slices.EqualFunc(c.args, other.args, same)
}

// key returns the column that holds e as a grouping key.
func (a *aggregation) key(e expr.Expr) *expr.Column {
	i := a.keys.add(e)
	if i == len(a.keyCols) {
		a.keyCols = append(a.keyCols, a.columns.derive(e))
	}
	return a.keyCols[i]
}

// call returns the column that holds the result, of type t, of a call.
func (a *aggregation) call(fn expr.Aggregate, args []expr.Expr, distinct bool, t vector.Type) *expr.Column {
	distinct = distinct && fn != expr.Min && fn != expr.Max
	return a.add(aggregateCall{fn: fn, args: args, distinct: distinct}, t)
}

func (a *aggregation) add(call aggregateCall, t vector.Type) *expr.Column {
	for _, c := range a.calls {
		if c.fn == call.fn && c.distinct == call.distinct && c.holistic == call.holistic && c.sortsLike(call) {
			return c.result
		}
	}
	call.result = a.columns.add(t, 0)
	a.calls = append(a.calls, call)
	return call.result
}

func (a *aggregation) outputs() []int {
	ids := idsOf(a.keyCols)
	for _, c := range a.calls {
		ids = append(ids, c.result.Index)
	}
	for _, g := range a.groupings {
		ids = append(ids, g.result.Index)
	}
	return ids
}

func (a *aggregation) rows() float64 {
	if a.sets != nil {
		return a.perSet(nil, nil).rows()
	}
	if len(a.keyCols) == 0 {
		return 1
	}
	groups := 1.0
	for _, k := range a.keyCols {
		span := a.columns.span(k)
		if span == 0 {
			span = math.Inf(1)
		}
		groups *= span
	}
	return min(groups, a.input.rows())
}

func (a *aggregation) lower(want []expr.Expr, conds []condition) plan.Node {
	if a.sets != nil {
		return a.lowerSets(want, conds)
	}
	ids := idsOf(a.keyCols)
	var below, above []condition
	for _, c := range conds {
		// A condition on keys alone takes or leaves whole groups.
		if !c.pinned && readsOnly(c.Expr, ids) {
			key := expr.Substitute(c.Expr, func(id int) expr.Expr { return a.keys.exprs[slices.Index(ids, id)] })
			below = append(below, conditionsOf(key)...)
		} else {
			above = append(above, c)
		}
	}

	calls := a.usedCalls(want, above)
	if len(ids)+len(calls) == 0 {
		return oneRow{}.lower(want, above)
	}
	// All the parts read the same columns, so that they share what lies below.
	var input exprList
	for _, e := range slices.Concat(a.common, a.keys.exprs) {
		input.add(e)
	}
	for _, c := range calls {
		for _, arg := range c.args {
			input.add(arg)
		}
	}
	var n plan.Node
	ids = nil
	for _, part := range splitCalls(calls) {
		groups := a.lowerPart(part, a.input.lower(input.exprs, below), &input)
		n, ids = joinGroups(n, groups, len(a.keyCols)), append(ids, idsOf(a.keyCols)...)
		for _, c := range part {
			ids = append(ids, c.result.Index)
		}
	}
	return finish(n, placeIDs(n, ids), want, above)
}

// splitCalls divides calls among operators: one for all that have accumulators, and
// one for each sorted list of values that holistic calls take. There is at least one part.
func splitCalls(calls []aggregateCall) [][]aggregateCall {
	if len(calls) == 0 {
		return [][]aggregateCall{nil}
	}
	var parts [][]aggregateCall
	for _, c := range calls {
		i := slices.IndexFunc(parts, func(part []aggregateCall) bool {
			return !c.isHolistic() && !part[0].isHolistic() || c.sortsLike(part[0])
		})
		if i < 0 {
			i, parts = len(parts), append(parts, nil)
		}
		parts[i] = append(parts[i], c)
	}
	return parts
}

// lowerPart returns a node with a row for every group of input, whose columns hold
// the given expressions. The row has the keys and then the results of part.
func (a *aggregation) lowerPart(part []aggregateCall, input plan.Node, holds *exprList) plan.Node {
	positions := func(exprs []expr.Expr) (at []int) {
		for _, e := range exprs {
			at = append(at, holds.add(e))
		}
		return at
	}
	if len(part) == 0 || !part[0].isHolistic() {
		n := &plan.Aggregate{Input: input, Keys: positions(a.keys.exprs)}
		for _, c := range part {
			n.Calls = append(n.Calls, plan.Call{Func: c.fn, Args: positions(c.args), Distinct: c.distinct, Type: c.result.T})
		}
		return n
	}
	// Only what the calls need is stored, so that equal values fold into a count.
	var stored []expr.Expr
	types := input.Types()
	for _, at := range positions(slices.Concat(a.keys.exprs, part[0].args)) {
		stored = append(stored, expr.Col(at, types[at]))
	}
	order := slices.Clone(part[0].order)
	for i := range order {
		order[i].Col += len(a.keyCols)
	}
	var calls []holistic.Call
	for _, c := range part {
		calls = append(calls, c.holistic)
	}
	unmoved := func(e expr.Expr) expr.Expr { return e }
	return holistic.New(finish(input, unmoved, stored, nil), len(a.keyCols), order, calls)
}

// joinGroups puts side by side the rows of two nodes that have the same groups,
// and the given number of keys as their first columns. left may be nil.
func joinGroups(left, right plan.Node, keys int) plan.Node {
	if left == nil {
		return right
	}
	n := &plan.Join{Left: left, Right: right}
	for k := range keys {
		n.Strategy, n.Keys = plan.Indexed, append(n.Keys, plan.JoinKey{Left: k, Right: k, NullMatches: true})
	}
	return n
}
