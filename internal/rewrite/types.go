package rewrite

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// variable returns a stand-in for any value of e's type, or nil for a nil e.
func variable(e expr.Expr) expr.Expr {
	if e == nil || e.Type().Kind == vector.Null {
		return nil
	}
	return expr.Col(0, e.Type())
}

func known[E expr.Expr](e E, err error) expr.Expr {
	if err != nil {
		return nil
	}
	return e
}

// scalarType binds t with package expr, which folds constants. It returns nil if that fails.
func scalarType(t *term) expr.Expr {
	args := mapped(t.args, func(arg *term) expr.Expr { return arg.typed })
	if n, ok := t.node.(*ast.Cast); ok {
		to, err := expr.ParseType(n.Type)
		if err != nil {
			return nil
		}
		if args[0] != nil {
			if e, err := expr.Cast(args[0], to, n.Try); err == nil {
				return e
			}
		}
		return expr.Col(0, to)
	}
	if slices.Contains(args, nil) {
		return nil
	}
	switch n := t.node.(type) {
	case *ast.Literal:
		return literalValue(n)
	case *ast.Op:
		return known(expr.Call(n.Name, args...))
	case *ast.Call:
		return known(expr.Call(n.Name, args...))
	case *ast.Interval:
		return known(expr.Interval(args[0], n.Unit))
	case *ast.Part:
		if n.Index == nil && args[0].Type().Kind == vector.Struct {
			return known(expr.Call("struct_extract", args[0], expr.String(n.Member.Name)))
		}
	case *ast.Case:
		var operand, otherwise expr.Expr
		if n.Operand != nil {
			operand, args = args[0], args[1:]
		}
		if n.Else != nil {
			otherwise = args[len(args)-1]
		}
		whens := make([]expr.When, len(n.Whens))
		for i := range whens {
			whens[i] = expr.When{Cond: args[2*i], Then: args[2*i+1]}
		}
		return known(expr.Case(operand, whens, otherwise))
	}
	return nil
}

func literalValue(n *ast.Literal) expr.Expr {
	switch n.Kind {
	case ast.Bool:
		return expr.Bool(n.Value == "true")
	case ast.Number:
		return known(expr.Number(n.Value))
	case ast.String:
		return expr.String(n.Value)
	default:
		return expr.Null(vector.Of(vector.Null))
	}
}

func aggregateType(t *term) expr.Expr {
	c := t.node.(*ast.Call)
	if c.Name == "count" {
		return expr.Col(0, bigint)
	}
	args := mapped(t.args[:len(c.Args)], func(arg *term) expr.Expr { return variable(arg.typed) })
	if slices.Contains(args, nil) {
		return nil
	}
	_, _, result, err := expr.BindAggregate(c.Name, args)
	return known(expr.Col(0, result), err)
}

func isFloat(t vector.Type) bool { return t.Kind == vector.Float || t.Kind == vector.Double }

func isMoment(t vector.Type) bool {
	return t.Kind == vector.Date || t.Kind == vector.Timestamp || t.Kind == vector.TimestampTZ
}
