package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
)

// pullThroughOrdered is pullUp for a window or a top-N, given its input's. The
// inner side of each equality becomes a key of its partitions.
func (c *correlation) pullThroughOrdered(r, input relation, pulled []condition) (relation, []condition, bool) {
	keyed := c.passOn(input)
	var keys []expr.Expr
	pulled, ok := c.partition(pulled, func(e expr.Expr) *expr.Column {
		col, plain := e.(*expr.Column)
		if !plain || !slices.Contains(keyed.outputs(), col.Index) {
			col = c.derive(e)
			keyed.define(col, e)
		}
		keys = append(keys, col)
		return col
	})
	if !ok {
		return nil, nil, false
	}
	r, err := c.partitioned(r, keyed, keys)
	return r, pulled, err == nil
}

// partitioned returns a window or a top-N like r over input, for each value of keys apart.
func (c *correlation) partitioned(r, input relation, keys []expr.Expr) (relation, error) {
	switch r := r.(type) {
	case *windowed:
		w := *r
		w.input, w.partition = input, slices.Concat(r.partition, keys)
		return &w, nil
	case *topN:
		kept, err := r.perKey(&c.columns, input, keys)
		if err != nil {
			return nil, err
		}
		inputs, _ := parts(kept)
		if numbered, ok := inputs[0].(*windowed); ok {
			numbered.settling = idsOf(r.cols)
		}
		return kept, nil
	default:
		return nil, unsupported("correlation in such a place")
	}
}
