package delta

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mvd/mvd/internal/lake/pq"
)

// positions is a set of a file's rows: those in set or, if inverted, all others.
// The zero value is empty.
type positions struct {
	set      *roaring64.Bitmap
	inverted bool
	count    int64
}

func only(set *roaring64.Bitmap) positions {
	return positions{set: set, count: int64(set.GetCardinality())}
}

func allBut(set *roaring64.Bitmap, rows int64) positions {
	return positions{set: set, inverted: true, count: rows - int64(set.GetCardinality())}
}

// countIn returns the number of positions in r.
func (p positions) countIn(r pq.Range) int64 {
	if p.count == 0 || r.Start >= r.End {
		return 0
	}
	n := int64(p.set.Rank(uint64(r.End - 1)))
	if r.Start > 0 {
		n -= int64(p.set.Rank(uint64(r.Start - 1)))
	}
	if p.inverted {
		return r.End - r.Start - n
	}
	return n
}

// appendIn appends the positions in r to rows.
func (p positions) appendIn(rows pq.Rows, r pq.Range) pq.Rows {
	switch p.countIn(r) {
	case 0:
		return rows
	case r.End - r.Start:
		return rows.Add(r.Start, r.End)
	}
	it, next := p.set.Iterator(), r.Start
	for it.AdvanceIfNeeded(uint64(r.Start)); it.HasNext(); {
		at := int64(it.Next())
		if at >= r.End {
			break
		}
		if !p.inverted {
			rows = rows.Add(at, at+1)
		} else if next < at {
			rows = rows.Add(next, at)
		}
		next = at + 1
	}
	if p.inverted && next < r.End {
		rows = rows.Add(next, r.End)
	}
	return rows
}

// pageRows is about the number of rows in a Parquet page.
const pageRows = 16384

// inPages estimates how many of a file's rows share a page with one of the positions.
func (p positions) inPages(rows int64) (n int64) {
	for start := int64(0); start < rows && p.count > 0; start += pageRows {
		if end := min(start+pageRows, rows); p.countIn(pq.Range{Start: start, End: end}) > 0 {
			n += end - start
		}
	}
	return n
}
