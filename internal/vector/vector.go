package vector

import (
	"math"
	"slices"
	"unsafe"
)

// Vector is a column of values.
//
// The slot of a NULL holds zero, so sums need not test for it; in a bytes
// column that zero is not a valid code. The entries of a dictionary never
// change, so the result of work on an entry can be kept under the dictionary's
// address. A dictionary may grow, and may hold repeats and unused entries.
type Vector struct {
	Type  Type
	Ints  []int64
	Wides []Int128
	Dict  *Strings
	// Nulls is empty when no value is NULL. Otherwise it has a flag per row.
	Nulls []bool

	own *Strings // the dictionary that this vector made, and so may add to
}

// New returns an empty vector.
func New(t Type) *Vector { return &Vector{Type: t} }

// Grow returns s with length n, keeping its memory if it can. The contents are
// arbitrary.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n, max(n, 2*cap(s)))
}

// Len returns the number of rows.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Wides) }

// Floats returns the values of a float column. It shares the memory of Ints.
func (v *Vector) Floats() []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(v.Ints))), len(v.Ints))
}

// Flags returns nulls as zeros and ones, for loops without branches.
func Flags(nulls []bool) []uint8 {
	return unsafe.Slice((*uint8)(unsafe.Pointer(unsafe.SliceData(nulls))), len(nulls))
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// Bytes returns the value of row i of a bytes column. The row must not be NULL.
func (v *Vector) Bytes(i int) []byte { return v.Dict.At(int(v.Ints[i])) }

// Wide returns row i of a vector of the int or the wide layout.
func (v *Vector) Wide(i int) Int128 {
	if len(v.Wides) > 0 {
		return v.Wides[i]
	}
	return Widen(v.Ints[i])
}

// Resize makes v n rows long, with arbitrary values, no NULLs and no dictionary.
func (v *Vector) Resize(n int) {
	if v.Type.Layout() == WideLayout {
		v.Ints, v.Wides = v.Ints[:0], Grow(v.Wides, n)
	} else {
		v.Ints, v.Wides = Grow(v.Ints, n), v.Wides[:0]
	}
	v.Nulls, v.Dict, v.own = v.Nulls[:0], nil, nil
}

// SetNull makes row i NULL.
func (v *Vector) SetNull(i int) {
	if len(v.Nulls) == 0 {
		v.Nulls = Grow(v.Nulls, v.Len())
		clear(v.Nulls)
	}
	v.Nulls[i] = true
	if len(v.Wides) > 0 {
		v.Wides[i] = Int128{}
	} else {
		v.Ints[i] = 0
	}
}

// FillNull makes v n NULLs.
func (v *Vector) FillNull(n int) {
	v.Resize(n)
	clear(v.Ints)
	clear(v.Wides)
	v.Nulls = Grow(v.Nulls, n)
	for i := range v.Nulls {
		v.Nulls[i] = true
	}
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	if v.Type.Layout() == WideLayout {
		v.AppendWide(Int128{})
	} else {
		v.AppendInt(0)
	}
	v.SetNull(v.Len() - 1)
}

// AppendInt adds a value to a column of the int layout.
func (v *Vector) AppendInt(x int64) {
	v.Ints = append(v.Ints, x)
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendFloat adds a value to a float column.
func (v *Vector) AppendFloat(x float64) { v.AppendInt(int64(math.Float64bits(x))) }

// AppendWide adds a value to a wide column.
func (v *Vector) AppendWide(x Int128) {
	v.Wides = append(v.Wides, x)
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendBytes adds a copy of b to a bytes column.
func (v *Vector) AppendBytes(b []byte) { v.AppendInt(int64(v.ownDict().Add(b))) }

// ownDict returns a dictionary that v may add to, moving its values there if
// the present one is borrowed.
func (v *Vector) ownDict() *Strings {
	if v.own == nil || v.own != v.Dict {
		v.own = &Strings{}
		for i := range v.Ints {
			if !v.IsNull(i) {
				v.Ints[i] = int64(v.own.Add(v.Bytes(i)))
			}
		}
		v.Dict = v.own
	}
	return v.own
}

// AppendRow adds row i of src, which has the same layout.
func (v *Vector) AppendRow(src *Vector, i int) {
	switch {
	case src.IsNull(i):
		v.AppendNull()
	case len(src.Wides) > 0:
		v.AppendWide(src.Wides[i])
	case src.Dict != nil:
		v.AppendBytes(src.Bytes(i))
	default:
		v.AppendInt(src.Ints[i])
	}
}

// Gather makes v the rows of src that sel names. It borrows src's dictionary.
func (v *Vector) Gather(src *Vector, sel []int32) {
	v.Type = src.Type
	v.Resize(len(sel))
	v.Dict = src.Dict
	if len(v.Wides) > 0 {
		Take(v.Wides, src.Wides, sel)
	} else {
		Take(v.Ints, src.Ints, sel)
	}
	if len(src.Nulls) > 0 {
		v.Nulls = Grow(v.Nulls, len(sel))
		Take(v.Nulls, src.Nulls, sel)
	}
}

// Take sets dst[i] to src[sel[i]].
func Take[T any](dst, src []T, sel []int32) {
	dst = dst[:len(sel)]
	for i, row := range sel {
		dst[i] = src[row]
	}
}

// Clone returns a copy of v that shares only its dictionary.
func (v *Vector) Clone() *Vector {
	return &Vector{Type: v.Type, Ints: slices.Clone(v.Ints), Wides: slices.Clone(v.Wides), Dict: v.Dict, Nulls: slices.Clone(v.Nulls)}
}

// Size returns the bytes that v holds on to.
func (v *Vector) Size() int {
	size := 8*cap(v.Ints) + 16*cap(v.Wides) + cap(v.Nulls)
	if v.Dict != nil {
		size += v.Dict.Size()
	}
	return size
}

// Window returns the rows of v from start up to end, sharing its memory.
func (v *Vector) Window(start, end int) *Vector {
	w := &Vector{Type: v.Type, Dict: v.Dict}
	if len(v.Wides) > 0 {
		w.Wides = v.Wides[start:end:end]
	} else {
		w.Ints = v.Ints[start:end:end]
	}
	if len(v.Nulls) > 0 {
		w.Nulls = v.Nulls[start:end:end]
	}
	return w
}
