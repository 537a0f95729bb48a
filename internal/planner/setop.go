package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

func (b *binder) setOp(op *ast.SetOp, ctes *cte) (*output, error) {
	left, err := b.body(op.Left, ctes)
	if err != nil {
		return nil, err
	}
	right, err := b.body(op.Right, ctes)
	if err != nil {
		return nil, err
	}
	if len(left.cols) != len(right.cols) {
		return nil, unsupported("%s of %d columns with %d", op.Kind, len(left.cols), len(right.cols))
	}
	cols := make([]*expr.Column, len(left.cols))
	for i := range cols {
		t, err := typed(expr.CommonType(left.cols[i].T, right.cols[i].T))
		if err != nil {
			return nil, err
		}
		cols[i] = b.add(t, 0)
	}
	union := &unionAll{}
	for _, in := range []*output{left, right} {
		branch := &projection{input: in.relation, cols: cols, exprs: make([]expr.Expr, len(cols))}
		for i, c := range in.cols {
			if branch.exprs[i], err = typed(expr.Cast(c, cols[i].T, false)); err != nil {
				return nil, err
			}
		}
		union.branches = append(union.branches, branch)
	}
	out := &output{relation: union, cols: cols, names: left.names}
	switch {
	case op.Kind != ast.Union:
		return b.compareSides(op, union, out)
	case op.All:
		return out, nil
	default:
		return b.distinct(out)
	}
}

// compareSides turns the union of two queries into their INTERSECT or EXCEPT. It
// groups by the whole row, which makes NULL equal to NULL as these require, and
// counts the copies that each side has.
func (b *binder) compareSides(op *ast.SetOp, union *unionAll, in *output) (*output, error) {
	groups := &aggregation{columns: &b.columns, input: union}
	out := &output{names: in.names}
	for _, c := range in.cols {
		if !comparesByEncoding(c.T) {
			return nil, unsupported("%s over the type %s", op.Kind, c.T)
		}
		out.cols = append(out.cols, groups.key(c))
	}

	boolean := vector.Of(vector.Bool)
	var counts [2]expr.Expr
	for side, own := range union.branches {
		mark := b.add(boolean, 0)
		for _, branch := range union.branches {
			branch.define(mark, expr.Null(boolean))
		}
		own.exprs[len(own.exprs)-1] = expr.Bool(true)
		counts[side] = groups.call(expr.Count, []expr.Expr{mark}, false, countType)
	}

	var f formula
	var kept, copies expr.Expr
	left, right, zero := counts[0], counts[1], expr.Int(0, countType)
	switch {
	case op.Kind == ast.Intersect:
		kept, copies = expr.And(f.call(">", left, zero), f.call(">", right, zero)), f.call("least", left, right)
	case op.All:
		kept, copies = f.call(">", left, right), f.call("-", left, right)
	default:
		kept = expr.And(f.call(">", left, zero), f.call("=", right, zero))
	}
	out.relation = &filter{relation: groups, conds: conditionsOf(kept)}
	if op.All {
		out.relation = &repetition{columns: &b.columns, input: out.relation, copies: copies}
	}
	return out, f.err
}

// define adds a column. Branches of a union share their list of columns, so it is copied.
func (p *projection) define(c *expr.Column, e expr.Expr) {
	p.cols, p.exprs = append(slices.Clip(p.cols), c), append(p.exprs, e)
}
