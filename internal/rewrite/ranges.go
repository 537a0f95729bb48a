package rewrite

import (
	"math"
	"math/big"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// truth is in the order that makes AND the least and OR the greatest.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

// test is a condition that is true where its operand is in a set, and false
// for any other value but NULL.
type test struct {
	operand *term
	set     valueSet
	onNull  truth
}

// flipped gives each comparison with its sides exchanged.
var flipped = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// testOf returns t as a test, or nil.
func testOf(t *term) *test {
	switch name := t.operator(); name {
	case "is null":
		operand := t.args[0]
		if p, ok := periodOf(operand); ok {
			operand = p.base
		}
		return &test{operand: operand, onNull: yes}
	case "not":
		if inner := t.args[0].test; inner != nil {
			return &test{inner.operand, inner.set.complement(), -inner.onNull}
		}
	case "and", "or":
		a, b := t.args[0].test, t.args[1].test
		if a == nil || b == nil || !same(a.operand, b.operand) {
			return nil
		} else if name == "and" {
			return &test{a.operand, intersection(a.set, b.set), min(a.onNull, b.onNull)}
		}
		return &test{a.operand, union(a.set, b.set), max(a.onNull, b.onNull)}
	case "in", "between":
		return comparisonTest(name, t.args[0], t.args[1:])
	case "=", "<>", "<", "<=", ">", ">=":
		if t.args[0].constant() != nil {
			return comparisonTest(flipped[name], t.args[1], t.args[:1])
		}
		return comparisonTest(name, t.args[0], t.args[1:])
	}
	return nil
}

func comparisonTest(name string, operand *term, constants []*term) *test {
	values := comparands(operand, constants)
	if values == nil {
		return nil
	}
	step := stepOf(operand.valueType())
	below := func(c cut) cut { return onStep(c, step) }
	above := func(c cut) cut { return onStep(cut{c.number, c.text, true}, step) }
	var set valueSet
	switch v := values[0]; name {
	case "<", ">=":
		set = valueSet{name == "<", []cut{below(v)}}
	case "<=", ">":
		set = valueSet{name == "<=", []cut{above(v)}}
	case "between":
		set = intersection(valueSet{false, []cut{below(v)}}, valueSet{true, []cut{above(values[1])}})
	default:
		set = union(mapped(values, func(v cut) valueSet { return valueSet{cuts: []cut{below(v), above(v)}} })...)
		set.fromStart = name == "<>"
	}
	// A test of a month is one of the dates that lie in it.
	if p, ok := periodOf(operand); ok {
		operand, set = p.base, set.moved(p.unit.ceiling)
	}
	return &test{operand: operand, set: set}
}

// comparands returns the constants as DuckDB compares them with operand. It
// returns nil unless that comparison sees the operand's values as they are.
func comparands(operand *term, constants []*term) []cut {
	if operand.typed == nil || operand.traits == 0 {
		return nil
	}
	var values []cut
	var first vector.Type
	mixed := false
	for i, c := range constants {
		if c.constant() == nil {
			return nil
		}
		compared, err := expr.Call("=", operand.typed, c.typed)
		if err != nil {
			return nil
		}
		_, _, right, _ := expr.Comparison(compared)
		constant, ok := right.(*expr.Const)
		if !ok || constant.IsNull() {
			return nil
		}
		value, ok := valueOf(constant.Value, operand.valueType())
		if !ok {
			return nil
		}
		if i == 0 {
			first = constant.Type()
		}
		values, mixed = append(values, value), mixed || !first.Equal(constant.Type())
	}
	// A list is cast to one type, which may read a string or round a float otherwise.
	if mixed && (isFloat(first) || slices.ContainsFunc(constants, func(c *term) bool { return c.kindOfValue() == vector.String })) {
		return nil
	}
	return values
}

// valueOf returns the value of v, unless an operand is rounded on its way to v's type.
func valueOf(v *vector.Vector, operand vector.Type) (cut, bool) {
	switch t := v.Type; {
	case t.IsExact() && operand.IsExact() && t.Scale >= operand.Scale:
		if t.Layout() == vector.WideLayout {
			return cut{number: new(big.Rat).SetFrac(v.Wides[0].Big(), powerOfTen(t.Scale))}, true
		}
		return cut{number: new(big.Rat).SetFrac(big.NewInt(v.Ints[0]), powerOfTen(t.Scale))}, true
	case isFloat(t) && isFloat(operand):
		f := v.Floats()[0]
		return cut{number: new(big.Rat).SetFloat64(f)}, !math.IsNaN(f) && !math.IsInf(f, 0)
	case isMoment(t) && isMoment(operand):
		return momentCut(v)
	case t.Kind != operand.Kind:
		return cut{}, false
	case t.Kind == vector.String:
		return cut{text: string(v.Bytes(0))}, true
	case t.Kind == vector.Bool, t.Kind == vector.Time:
		return cut{number: big.NewRat(v.Ints[0], 1)}, true
	default:
		return cut{}, false
	}
}

func powerOfTen(n uint8) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// stepOf returns the distance between neighbouring values of t, or nil if there is no one distance.
func stepOf(t vector.Type) *big.Rat {
	switch {
	case t.IsExact():
		return new(big.Rat).SetFrac(big.NewInt(1), powerOfTen(t.Scale))
	case isMoment(t), t.Kind == vector.Bool, t.Kind == vector.Time:
		return big.NewRat(1, 1)
	default:
		return nil
	}
}

// onStep moves c up to just below the next multiple of step, so that x > 1 and x >= 2 are one set.
func onStep(c cut, step *big.Rat) cut {
	if step == nil {
		return c
	}
	steps := new(big.Rat).Quo(c.number, step)
	whole := new(big.Int).Div(steps.Num(), steps.Denom())
	if c.above || !steps.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	return cut{number: steps.Mul(steps.SetInt(whole), step)}
}
