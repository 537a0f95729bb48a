package aggstate

import (
	"encoding/binary"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// extremeBy is the state of MIN_BY or MAX_BY: a MIN of strings, one for each row in
// which neither argument is NULL. A string is the sort key of the rank, that of
// the value, which settles ties, the value's encoding, and where that starts.
type extremeBy struct {
	textExtreme
	rank       int // the column of the second argument
	descending bool
	entry      []byte
}

const offsetBytes = 4

func (a *extremeBy) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	cols := []*vector.Vector{rows.Cols[a.rank], arg}
	byRank, byValue := []vector.SortKey{{Col: 0, Desc: a.descending}}, []vector.SortKey{{Col: 1}}
	for i, g := range groups {
		if arg.IsNull(i) || cols[0].IsNull(i) {
			continue
		}
		r, weight := &a.groups[g], rows.WeightAt(i)
		r.n += weight
		// The rank alone rules out most rows.
		if a.entry = vector.AppendSortKey(a.entry[:0], cols, byRank, i); r.cut && string(a.entry) > r.cutoff {
			continue
		}
		a.entry = vector.AppendSortKey(a.entry, cols, byValue, i)
		start := len(a.entry)
		a.entry = binary.BigEndian.AppendUint32(vector.AppendValue(a.entry, arg, i), uint32(start))
		a.add(r, string(a.entry), weight)
	}
}

func (a *extremeBy) result(_ expr.Aggregate, g int, out *vector.Vector) error {
	best, err := a.first(g)
	a.entry = append(a.entry[:0], best...)
	end := len(a.entry) - offsetBytes
	if err != nil || end < 0 || int(binary.BigEndian.Uint32(a.entry[end:])) > end {
		return impossible("MIN_BY or MAX_BY")
	}
	return vector.DecodeRow([]*vector.Vector{out}, a.entry[binary.BigEndian.Uint32(a.entry[end:]):end])
}
