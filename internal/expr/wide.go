package expr

import (
	"math"
	"math/bits"

	"github.com/mvd/mvd/internal/vector"
)

// This file is checked arithmetic on exact numbers: integers and decimals.

var (
	zero = vector.Int128{}
	one  = vector.Widen(1)

	pow10 = func() (powers [maxDigits + 1]vector.Int128) {
		powers[0] = one
		for i := 1; i < len(powers); i++ {
			powers[i], _ = multiply(powers[i-1], vector.Widen(10))
		}
		return powers
	}()
)

// setWide sets row i of a column of either layout to a value that fits it.
func setWide(v *vector.Vector, i int, x vector.Int128) {
	if len(v.Wides) > 0 {
		v.Wides[i] = x
	} else {
		v.Ints[i] = int64(x.Lo)
	}
}

func add(a, b vector.Int128) (vector.Int128, bool) {
	r := a.Add(b)
	return r, (a.Hi^r.Hi)&(b.Hi^r.Hi) >= 0
}

func subtract(a, b vector.Int128) (vector.Int128, bool) {
	r := a.Sub(b)
	return r, (a.Hi^b.Hi)&(a.Hi^r.Hi) >= 0
}

// magnitude returns |a| as an unsigned number.
func magnitude(a vector.Int128) (hi, lo uint64) {
	if a.Hi < 0 {
		a = a.Neg()
	}
	return uint64(a.Hi), a.Lo
}

func signed(hi, lo uint64, negative bool) vector.Int128 {
	a := vector.Int128{Lo: lo, Hi: int64(hi)}
	if negative {
		return a.Neg()
	}
	return a
}

func multiply(a, b vector.Int128) (vector.Int128, bool) {
	aHi, aLo := magnitude(a)
	bHi, bLo := magnitude(b)
	if aHi != 0 {
		aHi, aLo, bHi, bLo = bHi, bLo, aHi, aLo
	}
	hi, lo := bits.Mul64(aLo, bLo)
	over, cross := bits.Mul64(aLo, bHi)
	hi, carry := bits.Add64(hi, cross, 0)
	// As in DuckDB, only multiplying by one gives the least value.
	return signed(hi, lo, a.Hi^b.Hi < 0), aHi|over|carry|hi>>63 == 0 || a == one || b == one
}

// divide truncates towards zero. The divisor is not zero.
func divide(a, b vector.Int128) (quotient, remainder vector.Int128) {
	rHi, rLo := magnitude(a)
	bHi, bLo := magnitude(b)
	var qHi, qLo uint64
	if bHi == 0 {
		qHi = rHi / bLo
		qLo, rLo = bits.Div64(rHi%bLo, rLo, bLo)
		rHi = 0
	} else {
		for shift := bits.Len64(rHi) - bits.Len64(bHi); shift >= 0; shift-- {
			lo, borrow := bits.Sub64(rLo, bLo<<shift, 0)
			if hi, borrow := bits.Sub64(rHi, bHi<<shift|bLo>>(64-shift), borrow); borrow == 0 {
				rHi, rLo, qLo = hi, lo, qLo|1<<shift
			}
		}
	}
	return signed(qHi, qLo, a.Hi^b.Hi < 0), signed(rHi, rLo, a.Hi < 0)
}

// rounding moves a truncated quotient by −1, 0 or 1, given the remainder of a
// division by a positive unit.
type rounding func(rest, unit vector.Int128) int64

func sign(a vector.Int128) int64 { return int64(a.Cmp(zero)) }

func towardZero(_, _ vector.Int128) int64  { return 0 }
func downward(rest, _ vector.Int128) int64 { return min(sign(rest), 0) }
func upward(rest, _ vector.Int128) int64   { return max(sign(rest), 0) }

func halfAway(rest, unit vector.Int128) int64 {
	hi, lo := magnitude(rest)
	size := signed(hi, lo, false)
	return sign(rest) * bit(size.Cmp(unit.Sub(size)) >= 0)
}

// dropDigits divides by 10^digits.
func dropDigits(a vector.Int128, digits int, round rounding) vector.Int128 {
	q, rest := divide(a, pow10[digits])
	return q.Add(vector.Widen(round(rest, pow10[digits])))
}

// rescale moves the decimal point, rounding halves away from zero.
func rescale(a vector.Int128, from, to uint8) (vector.Int128, bool) {
	if to >= from {
		return multiply(a, pow10[to-from])
	}
	return dropDigits(a, int(from-to), halfAway), true
}

func wideMin(a, b vector.Int128) vector.Int128 {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func wideMax(a, b vector.Int128) vector.Int128 {
	if a.Cmp(b) > 0 {
		return a
	}
	return b
}

// span is a closed range of unscaled values.
type span struct{ lo, hi vector.Int128 }

func (s span) holds(x vector.Int128) bool { return s.lo.Cmp(x) <= 0 && x.Cmp(s.hi) <= 0 }

// limits returns the values of an exact type, or of BOOLEAN.
func limits(t vector.Type) span {
	var hi vector.Int128
	switch t.Kind {
	case vector.Bool:
		return span{zero, one}
	case vector.Decimal:
		hi = pow10[t.Precision].Sub(one)
		return span{hi.Neg(), hi}
	case vector.HugeInt:
		hi = vector.Int128{Lo: math.MaxUint64, Hi: math.MaxInt64}
	default:
		hi = vector.Widen(1<<(8<<(t.Kind-vector.TinyInt)-1) - 1)
	}
	return span{hi.Neg().Sub(one), hi}
}

// spanOf returns the values that an exact expression can take.
func spanOf(e Expr) span {
	if v := constant(e); v != nil {
		return span{v.Wide(0), v.Wide(0)}
	}
	if c, ok := e.(*call); ok && c.span != nil {
		if s, fits := c.span(c); fits {
			return s
		}
	}
	return limits(e.Type())
}

// exactOp is an operation that reports whether its result fits 128 bits.
type exactOp func(a, b vector.Int128) (vector.Int128, bool)

// corners bounds op over a × b, and reports whether all results fit t. The
// operation must take its extremes at the ends of its operands' ranges.
func corners(op exactOp, a, b span, t vector.Type) (span, bool) {
	room := limits(t)
	s := span{room.hi, room.lo}
	for _, x := range []vector.Int128{a.lo, a.hi} {
		for _, y := range []vector.Int128{b.lo, b.hi} {
			r, ok := op(x, y)
			if !ok || !room.holds(r) {
				return room, false
			}
			s = span{wideMin(s.lo, r), wideMax(s.hi, r)}
		}
	}
	return s, true
}
