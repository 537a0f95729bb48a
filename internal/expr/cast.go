package expr

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// Cast binds CAST(e AS t), or TRY_CAST if try is set.
func Cast(e Expr, t vector.Type, try bool) (Expr, error) {
	from := e.Type()
	switch {
	case from.Equal(t):
		return Settle(e), nil
	case isNull(e):
		return Null(t), nil
	case from.Kind == vector.Null:
		return build("cast", t, lenient(func(out *vector.Vector, _ []*vector.Vector) error {
			out.FillNull(out.Len())
			return nil
		}), e), nil
	}
	how, ok := conversion(from, t)
	if !ok {
		return nil, fault.New(fault.Unsupported, "a cast from %s to %s", from, t)
	}
	cast := build("cast", t, how, Settle(e))
	c, pending := cast.(*call)
	if !pending || c.isSafe() {
		return cast, nil
	}
	// DuckDB reads more spellings than parseText does, so it has the last word.
	if text, ok := constantText(e); ok {
		return nil, fault.New(fault.Unsupported, "the text '%s' as a %s", text, t)
	}
	if !try {
		return cast, nil
	}
	if from.Kind == vector.String {
		return nil, fault.New(fault.Unsupported, "TRY_CAST from %s to %s", from, t)
	}
	convert := converter(from, t)
	return build("try_cast", t, total(eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		if !convert(out, in[0], i) {
			out.SetNull(i)
		}
		return nil
	})), c.args...), nil
}

// printable reports whether [vector.AppendText] writes t as DuckDB does.
func printable(t vector.Type) bool { return t.Kind <= vector.Interval }

func isExactOrBool(t vector.Type) bool { return t.IsExact() || t.Kind == vector.Bool }

func conversion(from, to vector.Type) (impl, bool) {
	switch {
	case to.Kind == vector.String:
		return total(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
			return vector.AppendText(dst, in[0], i), nil
		})), printable(from) || from.Kind == vector.Variant || isShape(from)
	case from.Kind == vector.String:
		return parseText(to)
	case isExactOrBool(from) && to.IsExact():
		return impl{node: newExactCast, span: exactCastSpan}, true
	case isExactOrBool(from) && to.Layout() == vector.FloatLayout:
		return total(exactToFloat), true
	case from.Kind == vector.Float && to.Kind == vector.Double:
		return impl{node: newRelabel, safe: always}, true
	}
	convert := converter(from, to)
	how := partial(convertRows(convert))
	if to.Kind == vector.Bool || to.Kind == vector.Date || isMicros(from) && isMicros(to) || from.Kind == vector.TimestampNS && isMicros(to) {
		how.safe = always
	}
	return how, convert != nil
}

// convertRow sets row i of out from row i of in, and reports whether it could.
type convertRow func(out, in *vector.Vector, i int) bool

func convertRows(convert convertRow) kernel {
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		if !convert(out, in[0], i) {
			return overflow(vector.Text(in[0], i), out.Type)
		}
		return nil
	})
}

// converter returns the cast between two numbers or two times, or nil.
func converter(from, to vector.Type) convertRow {
	fromFloat := from.Layout() == vector.FloatLayout
	switch {
	case from.IsNumeric() && to.Kind == vector.Bool:
		return func(out, in *vector.Vector, i int) bool {
			out.Ints[i] = bit(in.Wide(i) != zero && (!fromFloat || in.Floats()[i] != 0))
			return true
		}
	case isExactOrBool(from) && to.IsExact():
		room := limits(to)
		return func(out, in *vector.Vector, i int) bool {
			x, ok := rescale(in.Wide(i), from.Scale, to.Scale)
			setWide(out, i, x)
			return ok && room.holds(x)
		}
	case fromFloat && to.IsExact():
		return floatToExact(to)
	case fromFloat && to.Kind == vector.Float:
		return func(out, in *vector.Vector, i int) bool {
			x := in.Floats()[i]
			out.Floats()[i] = float64(float32(x))
			return math.IsInf(x, 0) || !math.IsInf(out.Floats()[i], 0)
		}
	}
	convert := timeConversions[[2]vector.Kind{from.Kind, to.Kind}]
	if convert == nil {
		return nil
	}
	return func(out, in *vector.Vector, i int) (ok bool) {
		out.Ints[i], ok = convert(in.Ints[i])
		return ok
	}
}

// exactCast casts between exact types, for which there is always a kernel.
func exactCast(e Expr, t vector.Type) Expr {
	cast, _ := Cast(e, t, false)
	return cast
}

func exactCastSpan(c *call) (span, bool) {
	s, from := spanOf(c.args[0]), c.args[0].Type()
	return corners(func(x, _ vector.Int128) (vector.Int128, bool) { return rescale(x, from.Scale, c.t.Scale) }, s, s, c.t)
}

func newRelabel(c *call, compile compiler) node {
	return &relabel{arg: compile(c.args[0]), out: vector.Vector{Type: c.t}}
}

func newExactCast(c *call, compile compiler) node {
	from, to := c.args[0].Type(), c.t
	k := convertRows(converter(from, to))
	if c.isSafe() && to.Scale >= from.Scale {
		factor, narrow := pow10[to.Scale-from.Scale].Int64()
		switch {
		case factor == 1 && from.Layout() == to.Layout():
			return newRelabel(c, compile)
		case narrow && from.Layout() == vector.IntLayout:
			k = func(out *vector.Vector, in []*vector.Vector) error {
				ints, wides := out.Ints, out.Wides
				for i, x := range in[0].Ints[:len(ints)] {
					ints[i] = x * factor
				}
				for i, x := range in[0].Ints[:len(wides)] {
					wides[i] = vector.Product(x, factor)
				}
				return nil
			}
		}
	}
	return newStrict(to, k, compile, c.args[0])
}

// floatPow10 holds the nearest doubles to the powers of ten, which math.Pow10
// misses above 10^31.
var floatPow10 = func() (powers [maxDigits + 1]float64) {
	for i := range powers {
		powers[i], _ = strconv.ParseFloat("1e"+strconv.Itoa(i), 64)
	}
	return powers
}()

// DecimalToDouble returns the double nearest to unscaled / 10^scale, as
// DuckDB's cast does.
func DecimalToDouble(unscaled vector.Int128, scale uint8) float64 {
	// Division rounds once if both of its operands are exact.
	if x, ok := unscaled.Int64(); ok && x <= 1<<53 && x >= -1<<53 && scale <= 22 {
		return float64(x) / floatPow10[scale]
	}
	return nearestFloat(unscaled, scale, 64)
}

// nearestFloat goes by way of text, which strconv rounds correctly.
func nearestFloat(unscaled vector.Int128, scale uint8, bitSize int) float64 {
	hi, lo := magnitude(unscaled)
	upper, lower := bits.Div64(hi, lo, 1e19)
	var text, low [48]byte
	digits := strconv.AppendUint(low[:0], lower, 10)
	b := append(strconv.AppendUint(text[:0], upper, 10), "0000000000000000000"[len(digits):]...)
	b = strconv.AppendUint(append(append(b, digits...), "e-"...), uint64(scale), 10)
	x, _ := strconv.ParseFloat(string(b), bitSize)
	return math.Copysign(x, float64(unscaled.Hi))
}

func exactToFloat(out *vector.Vector, in []*vector.Vector) error {
	v, dst := in[0], out.Floats()
	scale, narrow, single := v.Type.Scale, len(v.Wides) == 0, out.Type.Kind == vector.Float
	if !single && narrow && (scale == 0 || v.Type.Precision <= 15) {
		unit := floatPow10[scale]
		for i, x := range v.Ints[:len(dst)] {
			dst[i] = float64(x) / unit
		}
		return nil
	}
	for i := range dst {
		switch {
		case single:
			dst[i] = nearestFloat(v.Wide(i), scale, 32)
		case scale == 0:
			dst[i] = v.Wides[i].Double()
		default:
			dst[i] = DecimalToDouble(v.Wide(i), scale)
		}
	}
	return nil
}

// floatToWide converts a whole number whose magnitude is below 2^127.
func floatToWide(x float64) vector.Int128 {
	size := math.Abs(x)
	return signed(uint64(size/0x1p64), uint64(math.Mod(size, 0x1p64)), x < 0)
}

// floatToExact rounds halves to even for integers and away from zero for decimals.
func floatToExact(to vector.Type) convertRow {
	room, unit, limit := limits(to), floatPow10[to.Scale], floatPow10[to.Precision]
	return func(out, in *vector.Vector, i int) bool {
		x := in.Floats()[i]
		if to.Kind == vector.Decimal {
			if x = math.Round(x * unit); math.Abs(x) >= limit {
				return false
			}
		}
		if math.IsNaN(x) || math.Abs(x) >= 0x1p127 {
			return false
		}
		wide := floatToWide(math.RoundToEven(x))
		setWide(out, i, wide)
		return room.holds(wide)
	}
}
