package planner

import (
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/holistic"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
	"github.com/mvd/mvd/internal/window"
)

// windowSignatures gives the least and most arguments of each function that is
// no aggregate, and the type of its result unless that is the first argument's.
var windowSignatures = map[window.Name]struct {
	least, most int
	result      vector.Kind
}{
	window.RowNumber: {result: vector.BigInt}, window.Rank: {result: vector.BigInt}, window.DenseRank: {result: vector.BigInt},
	window.PercentRank: {result: vector.Double}, window.CumeDist: {result: vector.Double},
	window.Ntile: {1, 1, vector.BigInt},
	window.Lag:   {least: 1, most: 3}, window.Lead: {least: 1, most: 3},
	window.FirstValue: {least: 1, most: 1}, window.LastValue: {least: 1, most: 1}, window.NthValue: {least: 2, most: 2},
}

func refuseWindow(n *ast.Call) error {
	plain := *n
	plain.Over = nil
	return unsupported("the window function %s", ast.Format(&plain))
}

func (c clause) windowCall(n *ast.Call, w *windowed) (call windowCall, err error) {
	if fn := expr.AggregateNamed(n.Name); fn.IsHolistic() {
		return c.windowSummary(fn, n, w)
	}
	if call.args, err = c.bindAll(n.Args); err != nil {
		return call, err
	}
	call.Name, call.IgnoreNulls = window.Name(n.Name), n.IgnoreNulls
	signature, known := windowSignatures[call.Name]
	if !known {
		return c.windowAggregate(n, w, call.args)
	}
	ranks := signature.result != vector.Null
	if len(call.args) < signature.least || len(call.args) > signature.most || n.Distinct || n.Filter != nil || len(n.OrderBy) > 0 || ranks && n.IgnoreNulls {
		return call, refuseWindow(n)
	}
	ok := true
	if ranks {
		if call.Type = vector.Of(signature.result); call.Name == window.Ntile {
			call.N, ok = integerOf(call.args[0])
			call.args, ok = nil, ok && call.N > 0
		}
	} else {
		ok = call.takeValue()
	}
	if !ok {
		return call, refuseWindow(n)
	}
	if call.Name == window.FirstValue || call.Name == window.LastValue || call.Name == window.NthValue {
		err = c.frame(&call, n.Over.Frame, w.order)
	}
	return call, err
}

// takeValue settles the arguments of a function that takes a value from another
// row, and reports whether they can be maintained.
func (call *windowCall) takeValue() bool {
	written := call.args
	call.args, call.Args, call.Type = []expr.Expr{expr.Settle(written[0])}, []int{0}, written[0].Type()
	ok := true
	if call.N = 1; len(written) > 1 {
		call.N, ok = integerOf(written[1])
	}
	if len(written) > 2 {
		fallback, err := expr.Cast(written[2], call.Type, false)
		if err != nil {
			return false
		}
		call.args, call.Args = append(call.args, expr.Settle(fallback)), []int{0, 1}
	}
	return ok && call.Type.Kind != vector.Null && (call.Name != window.NthValue || call.N > 0)
}

func (c clause) windowAggregate(n *ast.Call, w *windowed, args []expr.Expr) (call windowCall, err error) {
	fn, args, t, err := expr.BindAggregate(n.Name, args)
	if err != nil || !window.Slides(fn) || len(n.OrderBy) > 0 || n.IgnoreNulls {
		return call, refuseWindow(n)
	}
	if n.Filter != nil {
		if fn == expr.CountStar {
			fn, args = expr.Count, []expr.Expr{expr.Bool(true)}
		}
		if args[0], err = c.nullUnless(n.Filter, args[0]); err != nil {
			return call, err
		}
	}
	call.Name, call.Type, call.Distinct = window.Name(fn), t, n.Distinct && fn != expr.Min && fn != expr.Max
	if len(args) > 0 {
		call.args, call.Args = []expr.Expr{expr.Settle(args[0])}, []int{0}
	}
	if err := c.frame(&call, n.Over.Frame, w.order); err != nil {
		return call, err
	}
	if call.Distinct && (len(args) == 0 || !vector.Sortable(args[0].Type()) || call.Frame.Start.Kind != window.First) {
		return call, unsupported("the window function %s with DISTINCT over a moving frame, or over that type", strings.ToUpper(n.Name))
	}
	return call, nil
}

// windowSummary binds a percentile or a STRING_AGG of whole partitions.
func (c clause) windowSummary(fn expr.Aggregate, n *ast.Call, w *windowed) (call windowCall, err error) {
	if err := c.frame(&call, n.Over.Frame, w.order); err != nil {
		return call, err
	}
	if call.Frame != window.Whole {
		return call, unsupported("the window function %s over a part of its partition", strings.ToUpper(n.Name))
	}
	alone := &aggregation{columns: &c.columns}
	result, err := c.holistic(alone, fn, n)
	if err != nil {
		return call, err
	}
	bound := alone.calls[0]
	var types []vector.Type
	for i, arg := range bound.args {
		call.Args, types = append(call.Args, i), append(types, arg.Type())
	}
	sorted := holistic.New(&plan.Values{Rows: vector.NewBatch(types)}, 0, bound.order, []holistic.Call{bound.holistic})
	call.Name, call.args, call.Type = window.Name(bound.fn), bound.args, result.Type()
	call.Summary = &window.Summary{Func: sorted.Func, Order: sorted.Order}
	return call, nil
}
