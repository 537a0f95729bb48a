package planner

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/holistic"
	"github.com/mvd/mvd/internal/vector"
)

// holistic binds a call of an aggregate that needs all its group's values.
func (c clause) holistic(groups *aggregation, fn expr.Aggregate, n *ast.Call) (expr.Expr, error) {
	args, err := c.bindAll(n.Args)
	if err != nil {
		return nil, err
	}
	call := aggregateCall{holistic: holistic.Call{Func: fn, Distinct: n.Distinct}}
	for i, item := range n.OrderBy {
		e, err := c.bind(item.Expr)
		if err != nil {
			return nil, err
		}
		call.args = append(call.args, expr.Settle(e))
		call.order = append(call.order, vector.SortKey{Col: i, Desc: item.Desc, NullsFirst: item.NullsFirst})
	}
	var understood bool
	if fn != expr.StringAgg {
		understood = call.percentile(n, args)
	} else if len(reads(call.args...)) == 0 {
		// Its order is that in which DuckDB happens to meet the rows.
		return nil, unsupported("%s without ORDER BY", strings.ToUpper(n.Name))
	} else {
		understood = call.stringAgg(n, args)
	}
	if !understood || n.IgnoreNulls {
		return nil, unsupported("the aggregate %s", ast.Format(n))
	}
	value := call.args[len(call.args)-1].Type()
	t, ok := call.holistic.Type(value)
	if !ok {
		return nil, unsupported("%s of the type %s", strings.ToUpper(n.Name), value)
	}
	if n.Filter != nil {
		// With every argument NULL, the rows that fail are stored as one.
		for i, arg := range call.args {
			if call.args[i], err = c.nullUnless(n.Filter, arg); err != nil {
				return nil, err
			}
		}
	}
	call.fn = call.holistic.Func
	if !slices.ContainsFunc(groups.calls, call.sortsLike) && !c.charge(groups.size, max(len(groups.sets), 1)) {
		return nil, unsupported("%s over so large a query", strings.ToUpper(n.Name))
	}
	return groups.add(call, t), nil
}

// percentile completes a call that has only its ORDER BY, given the arguments in
// its parentheses. It reports whether the call has a known form.
func (call *aggregateCall) percentile(n *ast.Call, args []expr.Expr) bool {
	h := &call.holistic
	median, standard := h.Func == expr.Median, strings.HasPrefix(n.Name, "percentile_")
	switch {
	case standard && n.WithinGroup && len(call.args) == 1 && !n.Distinct:
		args, h.Reversed = slices.Concat(call.args, args), call.order[0].Desc
	case standard || len(call.args) > 0:
		return false
	}
	switch {
	case median && len(args) == 1:
		h.Func, h.Fraction = expr.PercentileCont, holistic.Half
		if kind := args[0].Type().Kind; kind == vector.Bool || kind >= vector.String && kind <= vector.UUID {
			h.Func = expr.PercentileDisc
		}
	case !median && len(args) == 2:
		var negative, ok bool
		if h.Fraction, negative, ok = holistic.FractionOf(args[1]); !ok || negative && standard {
			return false
		}
		h.Reversed = h.Reversed || negative
	default:
		return false
	}
	value := expr.Settle(args[0])
	var err error
	if h.Func == expr.PercentileCont && value.Type().Kind == vector.Date {
		value, err = expr.Cast(value, vector.Of(vector.Timestamp), false)
	}
	call.args, call.order = []expr.Expr{value}, nil
	return err == nil
}

// stringAgg is percentile for STRING_AGG.
func (call *aggregateCall) stringAgg(n *ast.Call, args []expr.Expr) bool {
	if len(args) != 1 && len(args) != 2 {
		return false
	}
	call.holistic.Separator = ","
	if len(args) == 2 {
		separator, ok := args[1].(*expr.Const)
		if !ok || separator.IsNull() || separator.Type().Kind != vector.String {
			return false
		}
		call.holistic.Separator = string(separator.Value.Bytes(0))
	}
	value := expr.Settle(args[0])
	for _, key := range call.args {
		// DISTINCT counts on equal values being neighbours, and on their having equal texts.
		repeats := key.String() != value.String() || !comparesByEncoding(key.Type()) || key.Type().Layout() == vector.FloatLayout
		if !vector.Sortable(key.Type()) || n.Distinct && repeats {
			return false
		}
	}
	text, err := expr.Cast(value, vector.Of(vector.String), false)
	if err != nil {
		return false
	}
	if call.args[len(call.args)-1].String() != text.String() {
		call.args = append(call.args, text)
	}
	return true
}
