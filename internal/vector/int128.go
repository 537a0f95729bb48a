package vector

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
)

// Int128 is a two's-complement integer. Its arithmetic wraps around.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Widen returns v as an Int128.
func Widen(v int64) Int128 { return Int128{uint64(v), v >> 63} }

// Product returns a × b, which always fits.
func Product(a, b int64) Int128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Int128{lo, int64(hi) - (a>>63)&b - (b>>63)&a}
}

// Add returns a + b.
func (a Int128) Add(b Int128) Int128 {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	hi, _ := bits.Add64(uint64(a.Hi), uint64(b.Hi), carry)
	return Int128{lo, int64(hi)}
}

// Sub returns a − b.
func (a Int128) Sub(b Int128) Int128 {
	lo, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	hi, _ := bits.Sub64(uint64(a.Hi), uint64(b.Hi), borrow)
	return Int128{lo, int64(hi)}
}

// Neg returns −a.
func (a Int128) Neg() Int128 { return Int128{}.Sub(a) }

// Cmp returns −1, 0 or 1 as a is less than, equal to or greater than b.
func (a Int128) Cmp(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}

// Int64 returns a and whether it fits.
func (a Int128) Int64() (int64, bool) { return int64(a.Lo), a.Hi == int64(a.Lo)>>63 }

// Double rounds each half and then their sum, as DuckDB does, and so may miss
// the nearest double.
func (a Int128) Double() float64 {
	if a.Hi == -1 {
		return -float64(^a.Lo) - 1
	}
	return float64(a.Lo) + float64(a.Hi)*0x1p64
}

// Big returns a as a big integer.
func (a Int128) Big() *big.Int {
	v := big.NewInt(a.Hi)
	return v.Lsh(v, 64).Add(v, new(big.Int).SetUint64(a.Lo))
}

// FromBig returns v and whether its magnitude is below 2^127.
func FromBig(v *big.Int) (Int128, bool) {
	if v.BitLen() > 127 {
		return Int128{}, false
	}
	var b [16]byte
	v.FillBytes(b[:])
	a := Int128{binary.BigEndian.Uint64(b[8:]), int64(binary.BigEndian.Uint64(b[:8]))}
	if v.Sign() < 0 {
		a = a.Neg()
	}
	return a, true
}
