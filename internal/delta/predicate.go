package delta

import (
	"slices"

	"github.com/mvd/mvd/internal/vector"
)

// Predicate says that only rows whose Field lies between Min and Max, and so is
// not NULL, are wanted. It is a hint: files, row groups and pages that hold no
// such row are passed over, and other rows may still be read.
type Predicate struct {
	// Field is a column that is held as 64-bit integers. Any other is ignored.
	Field    vector.Field
	Min, Max int64
	// Values, unless nil, lists the wanted values in ascending order.
	Values []int64

	// spans, unless nil, lists the wanted ranges. It is never set with Values.
	spans []span
}

type span struct{ min, max int64 }

// Or returns a predicate that wants what p or q wants of one field.
func (p Predicate) Or(q Predicate) Predicate {
	both := Predicate{Field: p.Field, Min: min(p.Min, q.Min), Max: max(p.Max, q.Max)}
	if p.Values != nil && q.Values != nil {
		both.Values = slices.Concat(p.Values, q.Values)
		slices.Sort(both.Values)
		both.Values = slices.Compact(both.Values)
		return both
	}
	both.spans = slices.Clone(p.ranges())
	for _, s := range q.ranges() {
		if !slices.Contains(both.spans, s) {
			both.spans = append(both.spans, s)
		}
	}
	return both
}

func (p Predicate) ranges() []span {
	if p.spans != nil {
		return p.spans
	}
	return []span{{p.Min, p.Max}}
}

// admits reports whether a wanted value lies between lo and hi.
func (p Predicate) admits(lo, hi int64) bool {
	lo, hi = max(lo, p.Min), min(hi, p.Max)
	if p.spans != nil {
		return slices.ContainsFunc(p.spans, func(s span) bool { return max(lo, s.min) <= min(hi, s.max) })
	}
	if lo > hi || p.Values == nil {
		return lo <= hi
	}
	i, _ := slices.BinarySearch(p.Values, lo)
	return i < len(p.Values) && p.Values[i] <= hi
}

// covers reports whether every value between lo and hi is wanted.
func (p Predicate) covers(lo, hi int64) bool {
	if p.spans != nil {
		return slices.ContainsFunc(p.spans, func(s span) bool { return s.min <= lo && hi <= s.max })
	}
	if lo < p.Min || hi > p.Max || p.Values == nil {
		return lo >= p.Min && hi <= p.Max
	}
	return lo == hi && p.admits(lo, hi)
}
