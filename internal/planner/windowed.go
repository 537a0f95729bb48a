package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
	"github.com/mvd/mvd/internal/window"
)

// windowed is its input with a column more for each call over one window.
type windowed struct {
	columns   *columns
	input     relation
	partition []expr.Expr
	order     []sortTerm
	calls     []windowCall
	// settling are the ids of columns that are kept even if unused. Their values settle
	// ties, which then fall the same way wherever the query reads these rows.
	settling []int
}

// windowCall is a call whose columns are positions in args.
type windowCall struct {
	window.Call
	args   []expr.Expr
	result *expr.Column
}

func (c *windowCall) ignoresOrder() bool {
	return c.Summary != nil || c.Frame == window.Whole && window.Slides(expr.Aggregate(c.Name))
}

func (w *windowed) rows() float64 { return w.input.rows() }

func (w *windowed) outputs() []int {
	ids := slices.Clone(w.input.outputs())
	for _, c := range w.calls {
		ids = append(ids, c.result.Index)
	}
	return ids
}

func (w *windowed) lower(want []expr.Expr, conds []condition) plan.Node {
	var below, above []condition
	for _, c := range conds {
		if !c.pinned && w.takesWholePartitions(c.Expr) {
			below = append(below, c)
		} else {
			above = append(above, c)
		}
	}
	used := reads(slices.Concat(want, expressionsOf(above))...)
	calls := slices.DeleteFunc(slices.Clone(w.calls), func(c windowCall) bool { return !slices.Contains(used, c.result.Index) })
	if len(calls) == 0 {
		return w.input.lower(want, conds)
	}

	var input exprList
	f := &window.Func{}
	n := &plan.PerKey{Func: f}
	for _, key := range w.partition {
		if at := input.add(key); at == len(n.Keys) {
			n.Keys = append(n.Keys, at)
		}
	}
	n.Order = sortKeys(w.order, &input)
	for _, id := range w.settling {
		input.add(w.columns.column(id))
	}
	var ids []int
	for _, id := range used {
		if !slices.ContainsFunc(calls, func(c windowCall) bool { return c.result.Index == id }) {
			f.Pass, ids = append(f.Pass, input.add(expr.Col(id, w.columns.info[id].typ))), append(ids, id)
		}
	}
	for _, c := range calls {
		f.Calls = append(f.Calls, c.Renumber(func(arg int) int { return input.add(c.args[arg]) }))
		ids = append(ids, c.result.Index)
	}
	n.Keep, f.Limit = leading(calls, above)
	n.Input = w.input.lower(input.exprs, below)
	f.Input, f.Order = n.Input.Types(), n.Order
	return finish(n, placeIDs(n, ids), want, above)
}

// takesWholePartitions reports whether cond reads partition keys alone. A float
// does not count: its two zeros are one key, yet a condition can tell them apart.
func (w *windowed) takesWholePartitions(cond expr.Expr) bool {
	const key = -1
	return readsOnly(expr.Rewrite(cond, func(part expr.Expr) expr.Expr {
		if part.Type().Layout() != vector.FloatLayout && slices.ContainsFunc(w.partition, func(e expr.Expr) bool { return sameExpr(e, part) }) {
			return expr.Col(key, part.Type())
		}
		return nil
	}), []int{key})
}

// leading returns bounds on the rows of a partition that can pass conds: the first
// keep with their peers, and the first limit exactly. Either is 0 for no bound.
func leading(calls []windowCall, conds []condition) (keep, limit int64) {
	if slices.ContainsFunc(calls, func(c windowCall) bool { return c.LooksAhead() }) {
		return 0, 0
	}
	bounds := expr.Bounds(expr.And(expressionsOf(conds)...))
	for _, c := range calls {
		r, ok := bounds[c.result.Index]
		last := max(r.Max, 1)
		if !ok || last > maxCount || c.Name != window.RowNumber && c.Name != window.Rank && (c.Name != window.DenseRank || last > 1) {
			continue
		}
		if keep == 0 || last < keep {
			keep = last
		}
		if c.Name == window.RowNumber {
			limit = last
		}
	}
	return keep, limit
}

// perKey returns what t would keep of input, were it applied to each value of keys apart.
func (t *topN) perKey(columns *columns, input relation, keys []expr.Expr) (relation, error) {
	bigint := vector.Of(vector.BigInt)
	number := windowCall{Call: window.Call{Name: window.RowNumber, Type: bigint}, result: columns.add(bigint, 0)}
	last := int64(2 * maxCount)
	if t.limit >= 0 {
		last = t.offset + t.limit
	}
	kept, err := typed(expr.Call("between", number.result, expr.Int(t.offset+1, bigint), expr.Int(last, bigint)))
	if err != nil {
		return nil, err
	}
	numbered := &windowed{columns: columns, input: input, partition: keys, order: t.order, calls: []windowCall{number}}
	return &filter{relation: numbered, conds: conditionsOf(kept)}, nil
}
