package vector

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// Compare returns −1, 0 or 1 as row i of a sorts before, with or after row j of
// b. The vectors have one type, and neither row is NULL. As in DuckDB, NaN
// equals itself and follows infinity, the zeros are equal, and a NULL inside a
// nested value sorts last.
func Compare(a *Vector, i int, b *Vector, j int) int {
	switch a.Type.Layout() {
	case IntLayout:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case FloatLayout:
		return cmp.Compare(FloatOrder(a.Ints[i]), FloatOrder(b.Ints[j]))
	case WideLayout:
		return a.Wides[i].Cmp(b.Wides[j])
	default:
		return compareBytes(a.Type, a.Bytes(i), b.Bytes(j))
	}
}

// FloatOrder maps the bits of a float to an integer that sorts as SQL sorts
// the float.
func FloatOrder(floatBits int64) int64 {
	key := FloatKey(floatBits)
	return key ^ (key>>63)&math.MaxInt64
}

// compareBytes is [Compare] for two values of a type that has the bytes layout.
func compareBytes(t Type, a, b []byte) int {
	switch {
	case t.Kind == Interval && len(a) == 16 && len(b) == 16:
		return intervalLength(a).Cmp(intervalLength(b))
	case t.IsNested():
		return compareNested(t, Cursor{Rest: a}, Cursor{Rest: b})
	default:
		return bytes.Compare(a, b)
	}
}

// intervalLength is in microseconds, at 30 days to the month.
func intervalLength(b []byte) Int128 {
	months, days := int32(binary.LittleEndian.Uint32(b)), int32(binary.LittleEndian.Uint32(b[4:]))
	micros := int64(binary.LittleEndian.Uint64(b[8:]))
	return Product(30*int64(months)+int64(days), 86400e6).Add(Widen(micros))
}

func compareNested(t Type, a, b Cursor) int {
	na, nb := 1, 1
	if t.Kind != Struct {
		na, nb = a.Count(), b.Count()
	}
	for range min(na, nb) {
		for _, f := range t.Fields {
			if order := CompareNext(f.Type, &a, &b); order != 0 {
				return order
			}
		}
	}
	return cmp.Compare(na, nb)
}

// CompareNext consumes the next value of each cursor, of type t, and compares
// them. If just one is NULL, only that one is consumed.
func CompareNext(t Type, a, b *Cursor) int {
	switch aNull, bNull := a.Null(), b.Null(); {
	case aNull && bNull:
		return 0
	case aNull:
		return 1
	case bNull:
		return -1
	}
	switch t.Layout() {
	case IntLayout:
		return cmp.Compare(a.Int(), b.Int())
	case FloatLayout:
		return cmp.Compare(FloatOrder(a.Int()), FloatOrder(b.Int()))
	case WideLayout:
		return a.Wide().Cmp(b.Wide())
	default:
		return compareBytes(t, a.Bytes(), b.Bytes())
	}
}
