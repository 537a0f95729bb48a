package holistic

import (
	"math"
	"math/bits"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// Fraction is a number from 0 to 1.
type Fraction struct {
	float float64
	// It is exactly units/whole if it was written as a decimal. Otherwise both are 0.
	units, whole uint64
}

// Half is the fraction of MEDIAN.
var Half = Fraction{float: 0.5, units: 5, whole: 10}

// FractionOf returns the magnitude and the sign of e, if that is a constant from −1 to 1.
func FractionOf(e expr.Expr) (f Fraction, negative, ok bool) {
	c, ok := e.(*expr.Const)
	if !ok || c.IsNull() {
		return f, false, false
	}
	switch t := c.Type(); {
	case t.Kind == vector.Double:
		f.float = c.Value.Floats()[0]
	case t.IsNumeric() && t.Layout() == vector.IntLayout:
		units := c.Value.Ints[0]
		f.float = expr.DecimalToDouble(vector.Widen(units), t.Scale)
		f.units, f.whole = uint64(max(units, -units)), uint64(math.Pow10(int(t.Scale)))
	default:
		return f, false, false
	}
	negative, f.float = f.float < 0, math.Abs(f.float)
	return f, negative, f.float <= 1 && f.units <= f.whole
}

// rank returns the position, from 0, of the first of n values that the fraction of them reaches.
func (f Fraction) rank(n int64) int64 {
	beyond := int64(math.Floor(float64(n) - float64(float64(n)*f.float)))
	if f.whole != 0 {
		hi, lo := bits.Mul64(uint64(n), f.whole-f.units)
		exact, _ := bits.Div64(hi, lo, f.whole)
		beyond = int64(exact)
	}
	return max(1, n-beyond) - 1
}

// percentile appends the call's result over values, of which there are some.
func (c Call) percentile(values *sequence, out *vector.Vector) {
	n := values.ends[len(values.ends)-1]
	row := func(position int64) int {
		if position = min(position, n-1); c.Reversed {
			position = n - 1 - position
		}
		i, _ := slices.BinarySearch(values.ends, position+1)
		return values.rows[i]
	}
	if c.Func == expr.PercentileDisc {
		out.AppendRow(values.col, row(c.Fraction.rank(n)))
		return
	}
	whole, part := math.Modf(float64(float64(n-1) * c.Fraction.float))
	switch first := row(int64(whole)); {
	case part != 0:
		interpolate(values.col, first, row(int64(whole)+1), part, out)
	case out.Type.Kind == vector.Double:
		out.AppendFloat(toFloat(values.col, first))
	default:
		out.AppendRow(values.col, first)
	}
}

// interpolate appends the value that lies a part of the way from row i of v to
// row j. Each type is rounded as DuckDB rounds it, down to which products
// are fused with an addition.
func interpolate(v *vector.Vector, i, j int, part float64, out *vector.Vector) {
	if out.Type.Layout() == vector.WideLayout {
		out.AppendWide(interpolateWide(v.Wides[i], v.Wides[j], part))
		return
	}
	from, to := toFloat(v, i), toFloat(v, j)
	blend, step := math.FMA(from, 1-part, to*part), math.FMA(to-from, part, from)
	switch out.Type.Kind {
	case vector.Double:
		out.AppendFloat(blend)
	case vector.Float:
		out.AppendFloat(float64(float32(step)))
	case vector.Decimal:
		out.AppendInt(int64(step))
	default:
		out.AppendInt(int64(math.Round(blend)))
	}
}

func interpolateWide(from, to vector.Int128, part float64) vector.Int128 {
	distance := to.Sub(from)
	if wrapped := (distance.Hi < 0) != (to.Cmp(from) < 0); wrapped {
		return truncate(math.FMA(from.Double(), 1-part, to.Double()*part))
	}
	return from.Add(truncate(distance.Double() * part))
}

// toFloat returns row i of a column of numbers, unscaled, or of times.
func toFloat(v *vector.Vector, i int) float64 {
	switch v.Type.Layout() {
	case vector.FloatLayout:
		return v.Floats()[i]
	case vector.WideLayout:
		return v.Wides[i].Double()
	default:
		return float64(v.Ints[i])
	}
}

func truncate(x float64) vector.Int128 {
	size := math.Abs(x)
	wide := vector.Int128{Lo: uint64(math.Mod(size, 0x1p64)), Hi: int64(size / 0x1p64)}
	if x < 0 {
		return wide.Neg()
	}
	return wide
}
