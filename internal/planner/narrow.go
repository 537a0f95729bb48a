package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// narrow cuts the nested and variant columns of each scan down to the parts that
// the plan uses. It changes the nodes, which must not be shared yet.
func narrow(root plan.Node) plan.Node {
	narrowTo(root, wholeColumns(root))
	return root
}

func hasParts(t vector.Type) bool { return t.IsNested() || t.Kind == vector.Variant }

// wholeColumns returns the uses that keep every column of n as it is.
func wholeColumns(n plan.Node) (uses []expr.Expr) {
	for i, t := range n.Types() {
		uses = append(uses, expr.Col(i, t))
	}
	return uses
}

// narrowTo narrows the columns of n to what the expressions in uses need. These
// may also read columns that n does not have, at positions outside its own.
func narrowTo(n plan.Node, uses []expr.Expr) {
	types := n.Types()
	uses = slices.DeleteFunc(slices.Clone(uses), func(e expr.Expr) bool {
		return e == nil || !slices.ContainsFunc(expr.Columns(e), func(i int) bool { return 0 <= i && i < len(types) && hasParts(types[i]) })
	})
	switch n := n.(type) {
	case *plan.Scan:
		for i, t := range types {
			n.Columns[i].Type = expr.Narrow(t, i, uses...)
		}
	case *plan.Filter:
		narrowTo(n.Input, append(uses, n.Cond))
		n.Cond = retype(n.Cond, n.Input.Types())
	case *plan.Project:
		// A column that is only passed on is needed as far as it is used above.
		uses = renumber(uses, func(i int) int {
			if 0 <= i && i < len(n.Exprs) {
				if c, ok := n.Exprs[i].(*expr.Column); ok {
					return c.Index
				}
			}
			return -1
		})
		for _, e := range n.Exprs {
			if _, passed := e.(*expr.Column); !passed {
				uses = append(uses, e)
			}
		}
		narrowTo(n.Input, uses)
		input := n.Input.Types()
		for i, e := range n.Exprs {
			n.Exprs[i] = retype(e, input)
		}
	case *plan.Join:
		width := len(n.Left.Types())
		for _, k := range n.Keys {
			uses = append(uses, expr.Col(k.Left, types[k.Left]), expr.Col(width+k.Right, types[width+k.Right]))
		}
		if n.Cond != nil {
			uses = append(uses, n.Cond)
		}
		narrowTo(n.Left, uses)
		narrowTo(n.Right, renumber(uses, func(i int) int { return i - width }))
		if n.Cond != nil {
			n.Cond = retype(n.Cond, n.Types())
		}
	default:
		for _, in := range n.Inputs() {
			narrow(in)
		}
	}
}

func retype(e expr.Expr, types []vector.Type) expr.Expr {
	if !slices.ContainsFunc(expr.Columns(e), func(i int) bool { return hasParts(types[i]) }) {
		return e
	}
	return expr.Retype(e, func(i int) vector.Type { return types[i] })
}

func renumber(exprs []expr.Expr, position func(int) int) []expr.Expr {
	moved := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		moved[i] = expr.Rewrite(e, func(part expr.Expr) expr.Expr {
			if c, ok := part.(*expr.Column); ok {
				return expr.Col(position(c.Index), c.T)
			}
			return nil
		})
	}
	return moved
}
