package aggstate

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/mvd/mvd/internal/vector"
)

// exact is a sum of numbers m × 2^e with no rounding at all: the value is
// Σ digits[i] × 2^(32 × (base+i)). It spans only the digits that were touched.
// Digits are 64 bits wide, so carries wait until they are needed.
type exact struct {
	digits  []int64
	base    int32
	pending int32 // additions since the last carry
}

// cover extends the digits to the positions from low up to high, and returns
// those from low on.
func (x *exact) cover(low, high int) []int64 {
	if x.pending++; x.pending == 1<<29 {
		x.carry()
	}
	if len(x.digits) == 0 {
		x.base = int32(low)
	}
	if short := int(x.base) - low; short > 0 {
		x.digits, x.base = slices.Insert(x.digits, 0, make([]int64, short)...), int32(low)
	}
	if need := high - int(x.base); need > len(x.digits) {
		x.digits = resized(x.digits, need)
	}
	return x.digits[low-int(x.base):]
}

// add adds sign × (hi × 2^64 + lo) × 2^exp, where sign is 1 or −1.
func (x *exact) add(hi, lo uint64, exp int, sign int64) {
	if hi|lo == 0 {
		return
	}
	at, shift := exp>>5, uint(exp&31)
	d := x.cover(at, at+5)[:5]
	top, mid, low := hi>>(64-shift), hi<<shift|lo>>(64-shift), lo<<shift
	d[0] += sign * int64(uint32(low))
	d[1] += sign * int64(low>>32)
	d[2] += sign * int64(uint32(mid))
	d[3] += sign * int64(mid>>32)
	d[4] += sign * int64(top)
}

// addTimes adds weight × (hi × 2^64 + lo) × 2^exp.
func (x *exact) addTimes(hi, lo uint64, exp int, weight int64) {
	sign := weight>>63 | 1
	times := uint64(weight * sign)
	if times == 1 {
		x.add(hi, lo, exp, sign)
		return
	}
	h, l := bits.Mul64(lo, times)
	x.add(h, l, exp, sign)
	h, l = bits.Mul64(hi, times)
	x.add(h, l, exp+64, sign)
}

// carry brings x to its one canonical form: digits from −2^31 to 2^31−1, with
// no zero at either end.
func (x *exact) carry() {
	var rest int64
	for i := 0; i < len(x.digits) || rest != 0; i++ {
		if i == len(x.digits) {
			x.digits = append(x.digits, 0)
		}
		d := x.digits[i] + rest
		x.digits[i] = int64(int32(d))
		rest = (d - x.digits[i]) >> 32
	}
	for len(x.digits) > 0 && x.digits[len(x.digits)-1] == 0 {
		x.digits = x.digits[:len(x.digits)-1]
	}
	for len(x.digits) > 0 && x.digits[0] == 0 {
		x.digits, x.base = x.digits[1:], x.base+1
	}
	x.pending = 0
}

func (x *exact) encode(dst []byte) []byte {
	x.carry()
	dst = vector.AppendInt(dst, int64(len(x.digits)))
	if len(x.digits) > 0 {
		dst = vector.AppendInt(dst, int64(x.base))
	}
	for _, d := range x.digits {
		dst = vector.AppendInt(dst, d)
	}
	return dst
}

func (x *exact) absorb(c *vector.Cursor) {
	// No product of two floats reaches beyond 256 digits from the point.
	n := int(uint8(c.Int()))
	if n == 0 {
		return
	}
	base := int(int8(c.Int()))
	digits := x.cover(base, base+n)
	for i := range n {
		digits[i] += c.Int()
	}
}

func (x *exact) rat() *big.Rat {
	sum, digit := new(big.Int), new(big.Int)
	for _, d := range slices.Backward(x.digits) {
		sum.Lsh(sum, 32).Add(sum, digit.SetInt64(d))
	}
	if x.base >= 0 {
		return new(big.Rat).SetInt(sum.Lsh(sum, 32*uint(x.base)))
	}
	return new(big.Rat).SetFrac(sum, digit.Lsh(big.NewInt(1), 32*uint(-x.base)))
}
