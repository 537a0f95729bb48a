package rewrite

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// partial returns a SUM, COUNT, MIN or MAX for the group that one row of the view stands for.
func (m *match) partial(t *term) ast.Expr {
	if e := m.stored(t); e != nil || len(t.args) == 0 || t.typed == nil {
		return e
	}
	if t.plainAggregate() == expr.Count && m.neverNull(t.args[0]) {
		return m.stored(countAll)
	}
	if e := m.partialOfKey(t, t.args[0]); e != nil {
		return e
	}
	if _, ok := t.args[0].node.(*ast.Case); ok {
		return m.partialOfCase(t)
	}
	return m.partialOfWrapped(t)
}

// neverNull reports whether the block's conditions keep out the rows where t is NULL.
func (m *match) neverNull(t *term) bool {
	_, null := m.where.valuesOf(m.canon.term(t))
	return !null || m.view.classes[m.canon.term(t)] != ""
}

// partialOfKey returns aggregate t for a group in which its argument has one value, that of arg.
func (m *match) partialOfKey(t, arg *term) ast.Expr {
	fn, value := t.plainAggregate(), m.row(settled(arg))
	if value == nil {
		return nil
	}
	if arg != t.args[0] && fn != expr.Count {
		value = convert(value, arg.valueType(), t.args[0].valueType())
	}
	count, constant := m.stored(countAll), arg.constant()
	switch {
	case constant != nil && constant.IsNull() && fn == expr.Count:
		return cast(number(0), bigint)
	case constant != nil && constant.IsNull():
		return cast(&ast.Literal{Kind: ast.Null}, t.valueType())
	case fn == expr.Count && (count == nil || constant != nil):
		return count
	case fn == expr.Count:
		return &ast.Case{Whens: []ast.When{{Cond: op("is null", value), Then: number(0)}}, Else: count}
	case m.view.isKeyless() && (fn != expr.Sum || count == nil):
		return nil
	case m.view.isKeyless():
		count = call("nullif", count, number(0))
	case fn != expr.Sum:
		return value
	case arg.isLiteral() && arg.head() == "0":
		return cast(number(0), t.valueType())
	case count == nil:
		return nil
	}
	return op("*", convert(value, t.args[0].valueType(), t.valueType()), count)
}

// partialOfCase returns an aggregate of a CASE for a group whose rows all take one branch.
func (m *match) partialOfCase(t *term) ast.Expr {
	fn, choice := t.plainAggregate(), t.args[0]
	n, first := choice.node.(*ast.Case), 0
	if n.Operand != nil {
		first = 1
	}
	operands := make([]ast.Expr, len(choice.args))
	for i, arg := range choice.args {
		if isBranch := i >= first && (i-first)%2 == 1 || i == len(operands)-1; !isBranch {
			operands[i] = m.row(arg)
		} else if operands[i] = m.partialOfKey(t, arg); operands[i] == nil {
			operands[i] = m.partialOfWidened(t, arg)
		}
		if operands[i] == nil {
			return nil
		}
	}
	e := withOperands(n, operands).(*ast.Case)
	if e.Else == nil && fn == expr.Count {
		e.Else = number(0)
	}
	return e
}

// partialOfWidened returns aggregate t for a group in which its argument is arg, cast to its own type.
func (m *match) partialOfWidened(t, arg *term) ast.Expr {
	fn, from, to := t.plainAggregate(), arg.valueType(), t.args[0].valueType()
	part := aggregateOf(fn, arg)
	// A sum of doubles is not exact to begin with.
	keeps := from.Equal(to) || from.IsExact() && (to.IsExact() && to.Scale >= from.Scale || to.Kind == vector.Double)
	if part.typed == nil || arg.traits == 0 || !keeps && fn != expr.Count {
		return nil
	}
	e := m.partial(part)
	if e == nil {
		return nil
	}
	return convert(e, part.valueType(), t.valueType())
}

// partialOfWrapped sees through what tools put around a number: a wider type, a
// constant factor, or a zero for NULL. None of them may fail on any row.
func (m *match) partialOfWrapped(t *term) ast.Expr {
	fn, outer := t.plainAggregate(), t.args[0]
	if len(outer.args) == 0 || !outer.valueType().IsNumeric() || !every(outer.args, func(arg *term) bool { return arg.valueType().IsNumeric() }) {
		return nil
	}
	if whole := scalarType(outer); whole == nil || expr.CanFail(whole) {
		return nil
	}
	x, other := outer.args[0], outer.args[len(outer.args)-1]
	if n, ok := outer.node.(*ast.Cast); ok && !n.Try {
		return m.partialOfWidened(t, x)
	}
	if outer.operator() == "*" && x.constant() != nil {
		x, other = other, x
	}
	if len(outer.args) != 2 || other.constant() == nil || other.constant().IsNull() {
		return nil
	}
	switch scales, fills := outer.operator() == "*", outer.function() == "coalesce"; {
	case scales && fn == expr.Count:
		return m.partial(aggregateOf(fn, x))
	case scales && fn == expr.Sum && t.kindOfValue() == vector.Decimal:
		if e := m.partial(aggregateOf(fn, x)); e != nil {
			digits := vector.DecimalOf(38, int(x.valueType().Scale))
			return cast(op("*", convert(e, aggregateOf(fn, x).valueType(), digits), m.row(other)), t.valueType())
		}
	case fills && fn == expr.Count:
		return m.stored(countAll)
	case fills && fn == expr.Sum && other.isLiteral() && other.head() == "0" && !m.view.isKeyless():
		if e := m.partialOfWidened(t, x); e != nil {
			return call("coalesce", e, cast(number(0), t.valueType()))
		}
	}
	return nil
}
