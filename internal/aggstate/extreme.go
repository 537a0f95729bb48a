package aggstate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// keptExtremes is how many of a group's best values MIN and MAX remember.
const keptExtremes = 16

// forgetful is an accumulator that cannot always undo a row.
type forgetful interface {
	// settle tidies group g once all its changes are in. It reports whether the
	// state makes sense, and whether the best value is no longer known.
	settle(g int) (consistent, exhausted bool)
	// complete reports whether group g remembers all its values.
	complete(g int) bool
	// forget empties group g.
	forget(g int)
}

// extreme is the state of MIN or MAX.
type extreme[T cmp.Ordered] struct {
	greatest bool
	groups   []ranking[T]
	entries  int // ever inserted, for size
}

// ranking holds the net count of every value up to a cutoff, best first.
// Nothing is known beyond the cutoff, so nothing there is admitted, and the
// cutoff only ever tightens. That holds for changes as for stored groups, so
// two rankings add up under the tighter of their cutoffs.
type ranking[T cmp.Ordered] struct {
	n      int64
	cut    bool
	cutoff T
	best   []tally[T]
}

type tally[T cmp.Ordered] struct {
	value T
	count int64
}

func (a *extreme[T]) resize(n int)        { a.groups = resized(a.groups, n) }
func (a *extreme[T]) count(g int) int64   { return a.groups[g].n }
func (a *extreme[T]) complete(g int) bool { return !a.groups[g].cut }
func (a *extreme[T]) forget(g int)        { a.groups[g] = ranking[T]{} }

func (a *extreme[T]) size() int {
	return 56*cap(a.groups) + 48*min(a.entries, keptExtremes*len(a.groups))
}

func (a *extreme[T]) worse(x, y T) bool {
	if a.greatest {
		return x < y
	}
	return x > y
}

func (a *extreme[T]) add(r *ranking[T], value T, count int64) {
	if r.cut && a.worse(value, r.cutoff) {
		return
	}
	at := 0
	for at < len(r.best) && a.worse(value, r.best[at].value) {
		at++
	}
	if at < len(r.best) && r.best[at].value == value {
		if r.best[at].count += count; r.best[at].count == 0 {
			r.best = slices.Delete(r.best, at, at+1)
		}
		return
	}
	a.entries++
	r.best = slices.Insert(r.best, at, tally[T]{value, count})
	if len(r.best) > 2*keptExtremes {
		a.tighten(r, r.best[2*keptExtremes-1].value)
	}
}

func (a *extreme[T]) tighten(r *ranking[T], cutoff T) {
	if r.cut && a.worse(cutoff, r.cutoff) {
		return
	}
	r.cut, r.cutoff = true, cutoff
	for len(r.best) > 0 && a.worse(r.best[len(r.best)-1].value, cutoff) {
		r.best = r.best[:len(r.best)-1]
	}
}

func (a *extreme[T]) settle(g int) (consistent, exhausted bool) {
	r := &a.groups[g]
	var known int64
	for _, t := range r.best {
		if t.count < 0 {
			return false, false
		}
		known += t.count
	}
	consistent = known == r.n || r.cut && known < r.n
	if known == r.n {
		r.cut = false
	}
	if len(r.best) > keptExtremes {
		a.tighten(r, r.best[keptExtremes-1].value)
	}
	return consistent, len(r.best) == 0 && r.n > 0
}

func (a *extreme[T]) encodeWith(dst []byte, g int, put func([]byte, T) []byte) []byte {
	r := &a.groups[g]
	dst = vector.AppendInt(dst, r.n)
	if r.cut {
		dst = put(dst, r.cutoff)
	} else {
		dst = append(dst, 0)
	}
	dst = vector.AppendInt(dst, int64(len(r.best)))
	for _, t := range r.best {
		dst = vector.AppendInt(put(dst, t.value), t.count)
	}
	return dst
}

func (a *extreme[T]) absorbWith(g int, c *vector.Cursor, get func(*vector.Cursor) T) {
	r := &a.groups[g]
	r.n += c.Int()
	if !c.Null() {
		a.tighten(r, get(c))
	}
	for range min(c.Int(), 2*keptExtremes) {
		a.add(r, get(c), c.Int())
	}
}

// first returns the best value of group g, which counts some.
func (a *extreme[T]) first(g int) (value T, _ error) {
	if len(a.groups[g].best) == 0 {
		return value, impossible("MIN or MAX")
	}
	return a.groups[g].best[0].value, nil
}

// numberExtreme ranks integers, and floats as integers of the same order.
type numberExtreme struct {
	extreme[int64]
	floats bool
}

// floatOrder maps a float's bits to an integer of the same order, and back.
// NaN is greater than everything, as in SQL.
func floatOrder(bits int64) int64 { return bits ^ (bits >> 63 & math.MaxInt64) }

func (a *numberExtreme) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	var flip int64 // complementing reverses the order
	if a.greatest {
		flip = -1
	}
	for i, g := range groups {
		if arg.IsNull(i) {
			continue
		}
		r, value, weight := &a.groups[g], arg.Ints[i], rows.WeightAt(i)
		if a.floats {
			value = floatOrder(vector.FloatKey(value))
		}
		r.n += weight
		if !r.cut || value^flip <= r.cutoff^flip {
			a.add(r, value, weight)
		}
	}
}

func (a *numberExtreme) encode(dst []byte, g int) []byte {
	return a.encodeWith(dst, g, vector.AppendInt)
}

func (a *numberExtreme) absorb(g int, c *vector.Cursor) { a.absorbWith(g, c, (*vector.Cursor).Int) }

func (a *numberExtreme) result(_ expr.Aggregate, g int, out *vector.Vector) error {
	value, err := a.first(g)
	if a.floats {
		value = floatOrder(value)
	}
	out.AppendInt(value)
	return err
}

// textExtreme ranks byte strings, and wide integers as strings of the same order.
type textExtreme struct{ extreme[string] }

func (a *textExtreme) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	var wide [16]byte
	for i, g := range groups {
		if arg.IsNull(i) {
			continue
		}
		value := wide[:]
		if arg.Dict != nil {
			value = arg.Bytes(i)
		} else {
			binary.BigEndian.PutUint64(value, uint64(arg.Wides[i].Hi)^1<<63)
			binary.BigEndian.PutUint64(value[8:], arg.Wides[i].Lo)
		}
		r, weight := &a.groups[g], rows.WeightAt(i)
		r.n += weight
		// Comparing here saves making a string of most values.
		if !r.cut || a.greatest && string(value) >= r.cutoff || !a.greatest && string(value) <= r.cutoff {
			a.add(r, string(value), weight)
		}
	}
}

func (a *textExtreme) encode(dst []byte, g int) []byte {
	return a.encodeWith(dst, g, func(dst []byte, s string) []byte { return vector.AppendBytes(dst, []byte(s)) })
}

func (a *textExtreme) absorb(g int, c *vector.Cursor) {
	a.absorbWith(g, c, func(c *vector.Cursor) string { return string(c.Bytes()) })
}

func (a *textExtreme) result(_ expr.Aggregate, g int, out *vector.Vector) error {
	best, err := a.first(g)
	switch value := []byte(best); {
	case err != nil:
		return err
	case out.Type.Layout() == vector.BytesLayout:
		out.AppendBytes(value)
	case len(value) != 16:
		return impossible("MIN or MAX")
	default:
		out.AppendWide(vector.Int128{Hi: int64(binary.BigEndian.Uint64(value) ^ 1<<63), Lo: binary.BigEndian.Uint64(value[8:])})
	}
	return nil
}
