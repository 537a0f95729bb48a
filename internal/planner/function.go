package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

// delegateOf returns the evaluator of functions without a kernel, if catalog
// offers one. Without it, such a function leaves the view to be recomputed.
func delegateOf(catalog Catalog) expr.Delegate {
	if c, ok := catalog.(interface{ Delegate() expr.Delegate }); ok {
		return c.Delegate()
	}
	return nil
}

func (b *binder) scalars() expr.Binder { return expr.Binder{Delegate: b.delegate} }

// rowOperators compare rows item by item.
var rowOperators = []string{"=", "<>", "<", "<=", ">", ">=", "is distinct from", "in"}

// apply binds an operator or a scalar function.
func (c clause) apply(name string, args []ast.Expr) (expr.Expr, error) {
	items, rows := rowItems(args)
	if rows = rows && slices.Contains(rowOperators, name); !rows {
		items = args
	}
	bound, err := c.bindAll(items)
	switch {
	case err != nil:
		return nil, err
	case rows:
		return typed(c.scalars().CompareRows(name, len(items)/len(args), bound...))
	default:
		return typed(c.scalars().Call(name, bound...))
	}
}

// rowItems returns the items of all the operands, if those are rows of one width.
func rowItems(operands []ast.Expr) (items []ast.Expr, ok bool) {
	for i, operand := range operands {
		row, isRow := operand.(*ast.Row)
		if !isRow || len(items) != i*len(row.Items) {
			return nil, false
		}
		items = append(items, row.Items...)
	}
	return items, len(items) > 0
}

func (c clause) cast(n *ast.Cast) (expr.Expr, error) {
	e, err := c.bind(n.Expr)
	if err != nil {
		return nil, err
	}
	return typed(c.scalars().Cast(e, n.Type, n.Try))
}

func (c clause) interval(n *ast.Interval) (expr.Expr, error) {
	amount, err := c.bind(n.Value)
	if err != nil {
		return nil, err
	}
	return typed(c.scalars().Interval(amount, n.Unit))
}
