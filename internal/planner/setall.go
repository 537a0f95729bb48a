package planner

import (
	"fmt"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// repetition has each row of its input as many times as copies says, which is a positive BIGINT.
type repetition struct {
	columns *columns
	input   relation
	copies  expr.Expr
}

func (r *repetition) outputs() []int { return r.input.outputs() }
func (r *repetition) rows() float64  { return r.input.rows() }

func (r *repetition) lower(want []expr.Expr, conds []condition) plan.Node {
	var input exprList
	ids := reads(want...)
	for _, id := range ids {
		input.add(r.columns.column(id))
	}
	below := r.input.lower(append(input.exprs, r.copies), conds)
	n := &plan.PerKey{Input: below, Func: repeat{types: below.Types()}}
	for i := range below.Types() {
		n.Keys = append(n.Keys, i)
	}
	return finish(n, placeIDs(n, ids), want, nil)
}

// repeat multiplies the weight of each row by its last column.
type repeat struct{ types []vector.Type }

func (r repeat) String() string       { return "repeat" }
func (r repeat) Types() []vector.Type { return r.types }

func (r repeat) Describe(input []string) (string, []string) {
	return fmt.Sprintf("Repeat each row %s times", input[len(input)-1]), input
}

func (r repeat) Apply(groups *plan.Groups, emit func(*vector.Batch) error) error {
	rows := groups.Rows
	weights := make([]int64, rows.Len)
	for i, copies := range rows.Cols[len(rows.Cols)-1].Ints[:rows.Len] {
		weights[i] = rows.WeightAt(i) * copies
	}
	return emit(&vector.Batch{Cols: rows.Cols, Len: rows.Len, Weights: weights})
}
