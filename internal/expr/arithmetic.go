package expr

import (
	"math"
	"math/bits"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

func overflow(what string, t vector.Type) error {
	return fault.New(fault.OutOfRange, "%s is out of range for %s", what, t).
		WithHint("Cast to a wider type, or leave such rows out with WHERE or CASE.")
}

func divisionByZero() error {
	return fault.New(fault.DivisionByZero, "division by zero").
		WithHint("Divide by NULLIF(divisor, 0) to get NULL instead.")
}

func bindArithmetic(name string, args []Expr) (Expr, error) {
	if len(args) == 1 {
		return bindSigned(name, args[0])
	}
	a, b := args[0].Type(), args[1].Type()
	if !a.IsNumeric() && a.Kind != vector.Null || !b.IsNumeric() && b.Kind != vector.Null {
		return bindTimeArithmetic(name, args)
	}
	t, _ := meet(args[0], args[1], commonType)
	if t.Kind == vector.Null || t.Kind == vector.Decimal && (isNull(args[0]) || isNull(args[1])) {
		return nil, noKernel(name, args) // DuckDB's result has no type
	}
	if t.Kind == vector.Decimal {
		whole, scale := digitsOfBoth(a, b)
		switch {
		case name == "*":
			return bindDecimalProduct(args)
		case name == "/", name == "%" && whole+scale > maxDigits:
			t = double
		case name == "%":
			t = vector.DecimalOf(whole+scale, scale)
		default:
			t = vector.DecimalOf(min(whole+scale+1, maxDigits), scale)
		}
	}
	if t.Equal(vector.DecimalOf(maxDigits, 0)) && (a.Kind == vector.HugeInt || b.Kind == vector.HugeInt) {
		// DuckDB lets a HUGEINT of 39 digits pass for a DECIMAL(38,0).
		return exactOperation(name, t, exactCast(args[0], hugeint), exactCast(args[1], hugeint)), nil
	}
	args, err := castAll(args, t)
	if err != nil {
		return nil, err
	}
	if t.Layout() == vector.FloatLayout {
		return build(name, t, floatArithmetic(name), args...), nil
	}
	return exactOperation(name, t, args...), nil
}

func exactOperation(name string, t vector.Type, args ...Expr) Expr {
	if name == "/" || name == "%" {
		return build(name, t, impl{kernel: divisionKernel, safe: safeDivision}, args...)
	}
	return build(name, t, exactArithmetic(name), args...)
}

// bindDecimalProduct leaves the operands as they are: their unscaled values
// multiply whatever their types, and narrow ones multiply faster.
func bindDecimalProduct(args []Expr) (Expr, error) {
	a, b := args[0].Type(), args[1].Type()
	digits, scale := precision(a)+precision(b), int(a.Scale+b.Scale)
	if scale > maxDigits {
		return nil, noKernel("*", args)
	}
	if max(precision(a), precision(b)) <= vector.MaxNarrowDigits && scale < vector.MaxNarrowDigits {
		digits = min(digits, vector.MaxNarrowDigits)
	}
	return build("*", vector.DecimalOf(min(digits, maxDigits), scale), exactArithmetic("*"), Settle(args[0]), Settle(args[1])), nil
}

func bindSigned(name string, arg Expr) (Expr, error) {
	if v := constant(arg); v != nil && name == "-" && !isLiteral(arg) && v.Type.IsInteger() && v.Wide(0) == limits(v.Type).lo {
		return nil, noKernel(name, []Expr{arg}) // DuckDB widens the constant
	}
	t := arg.Type()
	c, isConst := arg.(*Const)
	switch {
	case name == "-" && isConst && c.digits != "":
		digits, negative := strings.CutPrefix(c.digits, "-")
		if !negative {
			digits = "-" + digits
		}
		return number(digits)
	case name == "-" && t.Kind == vector.Interval:
		return bindTimeArithmetic("*", []Expr{arg, Int(-1, bigint)})
	case !t.IsNumeric() || name != "+" && name != "-" || isNull(arg):
		return nil, noKernel(name, []Expr{arg})
	case name == "+":
		return Settle(arg), nil
	case t.Layout() == vector.FloatLayout:
		return build(name, t, total(floatRows(func(x float64) float64 { return -x })), arg), nil
	default:
		return build(name, t, exactArithmetic(name), exactCast(Int(0, integer), t), arg), nil
	}
}

// number is [Number] without a typed nil on failure.
func number(text string) (Expr, error) {
	c, err := Number(text)
	if err != nil {
		return nil, err
	}
	return c, nil
}

var exactOps = map[string]exactOp{"+": add, "-": subtract, "*": multiply}

func exactArithmetic(name string) impl {
	return impl{kernel: exactKernel, span: func(c *call) (span, bool) {
		return corners(exactOps[name], spanOf(c.args[0]), spanOf(c.args[1]), c.t)
	}}
}

// checkedRows applies op row by row, and reports a result that t cannot hold.
func checkedRows(name string, op exactOp, t vector.Type) kernel {
	room := limits(t)
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		r, ok := op(in[0].Wide(i), in[1].Wide(i))
		if !ok || !room.holds(r) {
			return overflow(vector.Text(in[0], i)+" "+name+" "+vector.Text(in[1], i), t)
		}
		setWide(out, i, r)
		return nil
	})
}

func exactKernel(c *call) kernel {
	checked, safe := checkedRows(c.name, exactOps[c.name], c.t), c.isSafe()
	narrow := c.args[0].Type().Layout() == vector.IntLayout && c.args[1].Type().Layout() == vector.IntLayout
	switch {
	case c.t.Layout() == vector.IntLayout:
		// The loop runs over NULLs too, so trouble only calls for a closer look.
		loop, room := narrowLoops[c.name], limits(c.t)
		within := Range{int64(room.lo.Lo), int64(room.hi.Lo)}
		return func(out *vector.Vector, in []*vector.Vector) error {
			if wrapped := loop(operands(out, in)); !safe && (wrapped || !within.holdsAll(out.Ints)) {
				return checked(out, in)
			}
			return nil
		}
	case safe && narrow:
		return widenProducts
	case safe && c.name != "*":
		return wideSums(c.name == "-")
	default:
		return checked
	}
}

func (r Range) holdsAll(values []int64) bool {
	if r == everything {
		return true
	}
	if m := int64(simd.Magnitude(values)); r.Min <= ^m && m <= r.Max {
		return true
	}
	var outside int64
	for _, x := range values {
		outside |= (x - r.Min) | (r.Max - x)
	}
	return outside >= 0
}

// narrowLoops compute in 64 bits, and report whether any result wrapped around.
var narrowLoops = map[string]func(dst, a, b []int64) bool{
	"+": simd.Add,
	"-": simd.Subtract,
	"*": func(dst, a, b []int64) bool {
		if bits.Len64(simd.Magnitude(a))+bits.Len64(simd.Magnitude(b)) < 63 {
			simd.Multiply(dst, a, b)
			return false
		}
		var wrapped int64
		a, b = a[:len(dst)], b[:len(dst)]
		for i := range dst {
			r := vector.Product(a[i], b[i])
			wrapped |= r.Hi ^ int64(r.Lo)>>63
			dst[i] = int64(r.Lo)
		}
		return wrapped != 0
	},
}

func widenProducts(out *vector.Vector, in []*vector.Vector) error {
	dst := out.Wides
	a, b := in[0].Ints[:len(dst)], in[1].Ints[:len(dst)]
	for i := range dst {
		dst[i] = vector.Product(a[i], b[i])
	}
	return nil
}

func wideSums(negate bool) kernel {
	return func(out *vector.Vector, in []*vector.Vector) error {
		dst := out.Wides
		a, b := in[0].Wides[:len(dst)], in[1].Wides[:len(dst)]
		for i := range dst {
			if negate {
				dst[i] = a[i].Sub(b[i])
			} else {
				dst[i] = a[i].Add(b[i])
			}
		}
		return nil
	}
}

func safeDivision(c *call) bool {
	divisor := spanOf(c.args[1])
	return !divisor.holds(zero) && !divisor.holds(one.Neg())
}

// divisionKernel serves integer / and exact %.
func divisionKernel(c *call) kernel {
	modulo, least := c.name == "%", limits(c.args[0].Type()).lo
	checked := eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		a, b := in[0].Wide(i), in[1].Wide(i)
		if b == zero {
			return divisionByZero()
		}
		if a == least && b == one.Neg() && c.args[0].Type().IsInteger() {
			return overflow(vector.Text(in[0], i)+" "+c.name+" -1", c.t)
		}
		q, r := divide(a, b)
		if modulo {
			q = r
		}
		setWide(out, i, q)
		return nil
	})
	if c.t.Layout() == vector.WideLayout {
		return checked
	}
	return func(out *vector.Vector, in []*vector.Vector) error {
		dst, a, b := operands(out, in)
		for i := range dst {
			switch {
			case b[i] == 0 || b[i] == -1:
				if !out.IsNull(i) {
					return checked(out, in)
				}
			case modulo:
				dst[i] = a[i] % b[i]
			default:
				dst[i] = a[i] / b[i]
			}
		}
		return nil
	}
}

func floatArithmetic(name string) impl {
	divides := name == "/" || name == "%"
	how := partial(func(out *vector.Vector, in []*vector.Vector) error {
		dst := out.Floats()
		a, b := in[0].Floats()[:len(dst)], in[1].Floats()[:len(dst)]
		for i := 0; divides && i < len(b); i++ {
			if b[i] == 0 && !out.IsNull(i) {
				return divisionByZero()
			}
		}
		switch name {
		case "+":
			for i := range dst {
				dst[i] = a[i] + b[i]
			}
		case "-":
			for i := range dst {
				dst[i] = a[i] - b[i]
			}
		case "*":
			for i := range dst {
				dst[i] = a[i] * b[i]
			}
		case "/":
			for i := range dst {
				dst[i] = a[i] / b[i]
			}
		default:
			for i := range dst {
				dst[i] = math.Mod(a[i], b[i])
			}
		}
		roundSingles(out)
		return nil
	})
	how.safe = func(c *call) bool {
		v := constant(c.args[1])
		return !divides || v != nil && v.Floats()[0] != 0
	}
	return how
}

// roundSingles rounds a FLOAT column to 32 bits. For the basic operations,
// rounding a 64-bit result gives what 32-bit arithmetic would.
func roundSingles(v *vector.Vector) {
	if v.Type.Kind == vector.Float {
		values := v.Floats()
		for i, x := range values {
			values[i] = float64(float32(x))
		}
	}
}

func floatRows(f func(float64) float64) kernel {
	return func(out *vector.Vector, in []*vector.Vector) error {
		dst := out.Floats()
		for i, x := range in[0].Floats()[:len(dst)] {
			dst[i] = f(x)
		}
		roundSingles(out)
		return nil
	}
}
