package aggstate

import (
	"math"
	"math/bits"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// exactSum adds floats or wide integers, and for a variance their squares too,
// without rounding. NaN and the infinities are counted apart, so that a value
// that is removed leaves no trace.
type exactSum struct {
	arg     vector.Type
	squares bool
	groups  []moments
}

type moments struct {
	n            int64
	special      [3]int64
	sum, squares exact
}

// Indexes of moments.special.
const (
	nans = iota
	plusInfinities
	minusInfinities
)

func (a *exactSum) resize(n int)      { a.groups = resized(a.groups, n) }
func (a *exactSum) count(g int) int64 { return a.groups[g].n }
func (a *exactSum) size() int         { return 96*cap(a.groups) + 128*len(a.groups) }

func (a *exactSum) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	for i, g := range groups {
		if arg.IsNull(i) {
			continue
		}
		m, weight := &a.groups[g], rows.WeightAt(i)
		m.n += weight
		if len(arg.Wides) == 0 {
			m.addFloat(uint64(arg.Ints[i]), weight, a.squares)
			continue
		}
		v := arg.Wides[i]
		if v.Hi < 0 {
			v, weight = v.Neg(), -weight
		}
		m.sum.addTimes(uint64(v.Hi), v.Lo, 0, weight)
	}
}

// finiteFloat is sign × mantissa × 2^exp.
type finiteFloat struct {
	sign     int64
	mantissa uint64
	exp      int
}

// addFloat returns the float taken apart, or zero if it is not finite.
func (m *moments) addFloat(floatBits uint64, weight int64, square bool) finiteFloat {
	mantissa, exp, negative := floatBits&(1<<52-1), int(floatBits>>52&0x7ff), floatBits>>63
	switch {
	case exp == 0x7ff && mantissa != 0:
		m.special[nans] += weight
		return finiteFloat{}
	case exp == 0x7ff:
		m.special[plusInfinities+negative] += weight
		return finiteFloat{}
	case exp == 0:
		exp = 1
	default:
		mantissa |= 1 << 52
	}
	x := finiteFloat{sign: 1 - 2*int64(negative), mantissa: mantissa, exp: exp - 1075}
	m.sum.addTimes(0, mantissa, x.exp, weight*x.sign)
	if square {
		hi, lo := bits.Mul64(mantissa, mantissa)
		m.squares.addTimes(hi, lo, 2*x.exp, weight)
	}
	return x
}

func (a *exactSum) encode(dst []byte, g int) []byte { return a.groups[g].encode(dst) }
func (a *exactSum) absorb(g int, c *vector.Cursor)  { a.groups[g].absorb(c) }

func (m *moments) encode(dst []byte) []byte {
	dst = vector.AppendInt(dst, m.n)
	for _, n := range m.special {
		dst = vector.AppendInt(dst, n)
	}
	return m.squares.encode(m.sum.encode(dst))
}

func (m *moments) absorb(c *vector.Cursor) {
	m.n += c.Int()
	for i := range m.special {
		m.special[i] += c.Int()
	}
	m.sum.absorb(c)
	m.squares.absorb(c)
}

var tenToThe38 = pow10(38)

func (a *exactSum) result(fn expr.Aggregate, g int, out *vector.Vector) error {
	m := &a.groups[g]
	switch {
	case a.squares:
		m.spread(fn, out)
	case m.special[nans] > 0 || m.special[plusInfinities] > 0 && m.special[minusInfinities] > 0:
		out.AppendFloat(math.NaN())
	case m.special[plusInfinities] > 0:
		out.AppendFloat(math.Inf(1))
	case m.special[minusInfinities] > 0:
		out.AppendFloat(math.Inf(-1))
	case fn == expr.Avg:
		out.AppendFloat(mean(m.sum.rat(), m.n, a.arg.Scale))
	case out.Type.Layout() == vector.FloatLayout:
		sum, _ := m.sum.rat().Float64()
		out.AppendFloat(sum)
	default:
		sum := m.sum.rat().Num()
		wide, ok := vector.FromBig(sum)
		if !ok || out.Type.Kind == vector.Decimal && sum.CmpAbs(tenToThe38) >= 0 {
			return sumOverflow(out.Type)
		}
		out.AppendWide(wide)
	}
	return nil
}

// spread appends a variance or standard deviation. Either is infinite if the variance is too large for a float.
func (m *moments) spread(fn expr.Aggregate, out *vector.Vector) {
	switch sample := fn == expr.VarSamp || fn == expr.StddevSamp; {
	case m.n == 1 && sample:
		out.AppendNull()
	case m.n == 1:
		out.AppendFloat(0)
	case m.special != [3]int64{}:
		out.AppendFloat(math.NaN())
	default:
		spread, _ := coSpread(m.n, &m.sum, &m.sum, &m.squares, sample).Float64()
		if fn == expr.StddevSamp || fn == expr.StddevPop {
			spread = math.Sqrt(spread)
		}
		out.AppendFloat(spread)
	}
}
