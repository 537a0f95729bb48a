package expr

import (
	"math"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

func bindAbs(name string, args []Expr) (Expr, error) {
	t := args[0].Type()
	switch {
	case t.Layout() == vector.FloatLayout:
		return build(name, t, total(floatRows(math.Abs)), args...), nil
	case !t.IsExact() || isNull(args[0]):
		return nil, noKernel(name, args)
	}
	least := limits(t).lo
	how := partial(eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		x := in[0].Wide(i)
		if x == least && t.IsInteger() {
			return overflow("ABS("+vector.Text(in[0], i)+")", t)
		}
		setWide(out, i, wideMax(x, x.Neg()))
		return nil
	}))
	how.safe = func(c *call) bool { return !t.IsInteger() || !spanOf(c.args[0]).holds(least) }
	return build(name, t, how, Settle(args[0])), nil
}

func bindSign(name string, args []Expr) (Expr, error) {
	if !args[0].Type().IsNumeric() {
		return nil, noKernel(name, args)
	}
	float := args[0].Type().Layout() == vector.FloatLayout
	return build(name, vector.Of(vector.TinyInt), total(intRows(func(in []*vector.Vector, i int) int64 {
		if float {
			x := in[0].Floats()[i]
			return bit(x > 0) - bit(x < 0)
		}
		return sign(in[0].Wide(i))
	})), args...), nil
}

var roundings = map[string]struct {
	exact rounding
	float func(float64) float64
}{
	"round": {halfAway, math.Round}, "trunc": {towardZero, math.Trunc},
	"ceil": {upward, math.Ceil}, "floor": {downward, math.Floor},
}

// bindRounding binds ROUND, TRUNC, CEIL and FLOOR. The digits must be constant.
func bindRounding(name string, args []Expr) (Expr, error) {
	x, round, digits := Settle(args[0]), roundings[name], 0
	if len(args) == 2 {
		v := constant(args[1])
		if v == nil || !v.Type.IsInteger() || !accepts(integer, args[1]) || max(v.Ints[0], -v.Ints[0]) > vector.MaxNarrowDigits {
			return nil, noKernel(name, args)
		}
		digits = int(v.Ints[0])
	}
	t := x.Type()
	if t.IsInteger() && (name == "ceil" || name == "floor") {
		return Cast(x, double, false)
	}
	operands := []Expr{x, Int(int64(digits), integer)}
	switch {
	case !t.IsNumeric() || isNull(x):
		return nil, noKernel(name, args)
	case t.Layout() == vector.FloatLayout:
		return build(name, t, total(floatRows(roundFloat(round.float, digits))), operands...), nil
	case digits >= int(t.Scale):
		return x, nil
	case digits < 0 && int(t.Scale)-digits >= precision(t):
		return nil, noKernel(name, args)
	}
	dropped := int(t.Scale) - digits
	if name == "round" && t.Kind == vector.Decimal && t.Scale == 0 {
		t.Precision = min(t.Precision+1, maxDigits) // for the carry
	}
	t.Scale = uint8(max(digits, 0))
	room, zeros := limits(t), pow10[max(-digits, 0)]
	how := partial(eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		r, ok := multiply(dropDigits(in[0].Wide(i), dropped, round.exact), zeros)
		if !ok || !room.holds(r) {
			return overflow(vector.Text(in[0], i)+", rounded,", t)
		}
		setWide(out, i, r)
		return nil
	}))
	if dropped > -digits || name == "trunc" {
		how.safe = always
	}
	return build(name, t, how, operands...), nil
}

func roundFloat(round func(float64) float64, digits int) func(float64) float64 {
	unit := math.Pow10(max(digits, -digits))
	return func(x float64) float64 {
		r := round(x*unit) / unit
		if digits < 0 {
			r = round(x/unit) * unit
		}
		if !isFinite(r) {
			return x
		}
		return r
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// domain wraps a kernel on doubles with a check of its arguments. Complain
// gives the reason why a row is refused, or "".
func domain(k kernel, complain func(in []*vector.Vector, i int) string) impl {
	check := eachRow(func(_ *vector.Vector, in []*vector.Vector, i int) error {
		if reason := complain(in, i); reason != "" {
			return fault.New(fault.OutOfRange, "%s", reason).WithHint("Leave such rows out with WHERE or CASE.")
		}
		return nil
	})
	return partial(func(out *vector.Vector, in []*vector.Vector) error {
		if err := check(out, in); err != nil {
			return err
		}
		return k(out, in)
	})
}

var (
	squareRoot = domain(floatRows(math.Sqrt), func(in []*vector.Vector, i int) string {
		if in[0].Floats()[i] < 0 {
			return "a negative number has no square root"
		}
		return ""
	})
	power = domain(libm(libmPow), func(in []*vector.Vector, i int) string {
		if in[0].Floats()[i] == 0 && in[1].Floats()[i] < 0 {
			return "zero has no negative power"
		}
		return ""
	})
)

func logarithm(f libmFunc) impl {
	return domain(libm(f), func(in []*vector.Vector, i int) string {
		if in[0].Floats()[i] <= 0 {
			return "only a positive number has a logarithm"
		}
		return ""
	})
}

// bindTrunc binds TRUNC, which in Redshift also gives a timestamp's date.
func bindTrunc(name string, args []Expr) (Expr, error) {
	if x, ok := asMoment(args[0]); ok && len(args) == 1 {
		return Cast(x, date, false)
	}
	return bindRounding(name, args)
}

// bindRatio follows the macro that DuckDB is given.
func bindRatio(_ string, args []Expr) (Expr, error) {
	args, err := castAll(args, double)
	if err != nil {
		return nil, err
	}
	total, err := Call("nullif", args[1], Int(0, integer))
	if err != nil {
		return nil, err
	}
	return Call("/", args[0], total)
}
