package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/vector"
)

// run is n neighbouring rows of a file that have consecutive ids and were last
// updated together. A rewrite keeps most rows in order, so runs are long.
type run struct {
	sequence, id, position, n int64
	// of is the set that the rows belong to.
	of *positions
}

// mostRuns bounds the memory that rewrites which shuffle their rows can take.
// Beyond it nothing is cancelled, which is slower but as right.
const mostRuns = 4 << 20

var errScattered = errors.New("too many runs of row ids")

// sameRowIDs reports whether one version of the metadata has both snapshots, so
// that one counter gave out their row ids. A snapshot that it lacks may be of a
// fork with the same UUID, in which the same lineage stands for other rows.
func sameRowIDs(from, to *lake.Snapshot) bool {
	hasBoth := func(t *lake.Table) bool {
		_, hasFrom := t.Snapshot(from.ID)
		_, hasTo := t.Snapshot(to.ID)
		return hasFrom && hasTo
	}
	return from != nil && (hasBoth(to.Table) || hasBoth(from.Table))
}

// cancelCarried takes out of the change each pair of a deleted and an inserted
// row that have the same lineage. It decodes no other column.
func (c *Change) cancelCarried(ctx context.Context) error {
	var parts []*part
	var gone, come bool
	for _, p := range c.parts {
		if _, _, ok := p.file.Lineage(); ok && p.inserted.count+p.deleted.count > 0 {
			parts = append(parts, p)
			// Within one step, only a file that is rewritten hands rows on.
			gone = gone || p.status == removed || c.stepwise && p.deleted.count > 0
			come = come || p.status == added
		}
	}
	if !gone || !come {
		return nil
	}
	deleted, inserted, err := c.findRuns(ctx, parts)
	if errors.Is(err, errScattered) {
		return nil
	} else if err != nil {
		return err
	}
	for _, p := range parts {
		p.inserted, p.deleted = only(roaring64.New()), only(roaring64.New())
	}
	keepUnmatched(deleted, inserted)
	return nil
}

// findRuns returns the runs of either weight, in the order of their lineage.
func (c *Change) findRuns(ctx context.Context, parts []*part) (deleted, inserted []run, _ error) {
	byPart := make([][]*Split, len(parts))
	err := c.table.Parallel(ctx, len(parts), func(i int) (err error) {
		byPart[i], err = parts[i].splits(ctx, c.meter, []vector.Field{lake.RowID, lake.LastUpdated}, nil)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	var splits []*Split
	var sets []*positions
	for i, p := range parts {
		for _, s := range byPart[i] {
			if splits = append(splits, s); s.weight < 0 {
				sets = append(sets, &p.deleted)
			} else {
				sets = append(sets, &p.inserted)
			}
		}
	}
	runs := make([][]run, len(splits))
	var total atomic.Int64
	err = c.table.Parallel(ctx, len(splits), func(i int) (err error) {
		r := probes.Get().(*Reader)
		defer probes.Put(r)
		runs[i], err = r.runs(ctx, splits[i], sets[i])
		if err == nil && total.Add(int64(len(runs[i]))) > mostRuns {
			return errScattered
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	var sides [2][]run
	err = lake.Parallel(ctx, len(sides), func(side int) error {
		for i, s := range splits {
			if s.weight == int64(2*side-1) {
				sides[side] = append(sides[side], runs[i]...)
			}
		}
		slices.SortFunc(sides[side], compareRuns)
		return nil
	})
	return sides[0], sides[1], err
}

var probes = sync.Pool{New: func() any { return NewReader() }}

func compareRuns(a, b run) int {
	if a.sequence != b.sequence {
		return cmp.Compare(a.sequence, b.sequence)
	}
	return cmp.Compare(a.id, b.id)
}

// runs reads a split of the two lineage columns.
func (r *Reader) runs(ctx context.Context, s *Split, of *positions) (runs []run, _ error) {
	if len(s.scan.wants) == 0 {
		first, sequence, _ := s.scan.file.Lineage()
		for _, in := range s.positions.appendIn(nil, s.scan.span(s.group)) {
			runs = append(runs, run{sequence, first + in.Start, in.Start, in.End - in.Start, of})
		}
		return runs, nil
	}
	s.probe = true
	var last run
	err := r.Read(ctx, s, func(b *vector.Batch) error {
		ids, sequences := b.Cols[0].Ints, b.Cols[1].Ints
		for _, in := range r.at {
			for position := in.Start; position < in.End; {
				n := runLength(ids[:in.End-position], sequences)
				if last.n > 0 && last.position+last.n == position && last.id+last.n == ids[0] && last.sequence == sequences[0] {
					last.n += n
				} else {
					if last.n > 0 {
						runs = append(runs, last)
					}
					last = run{sequences[0], ids[0], position, n, of}
				}
				ids, sequences, position = ids[n:], sequences[n:], position+n
			}
		}
		return nil
	})
	return append(runs, last), err
}

// runLength returns how many of the rows, of which there is at least one, form a run with the first.
func runLength(ids, sequences []int64) int64 {
	first, sequence := ids[0], sequences[0]
	sequences = sequences[:len(ids)]
	for i, id := range ids {
		if id-int64(i) != first || sequences[i] != sequence {
			return int64(i)
		}
	}
	return int64(len(ids))
}

// keepUnmatched pairs off the rows of two sorted lists, and puts the rest back in their sets.
func keepUnmatched(a, b []run) {
	for len(a) > 0 && len(b) > 0 {
		x, y := &a[0], &b[0]
		if compareRuns(*x, *y) > 0 {
			x, y = y, x
		}
		switch {
		case x.sequence != y.sequence:
			x.keep(x.n)
		case x.id != y.id:
			x.keep(int64(min(uint64(x.n), uint64(y.id-x.id))))
		default:
			n := min(x.n, y.n)
			x.skip(n)
			y.skip(n)
		}
		if a[0].n == 0 {
			a = a[1:]
		}
		if b[0].n == 0 {
			b = b[1:]
		}
	}
	for _, rest := range [2][]run{a, b} {
		for _, r := range rest {
			r.keep(r.n)
		}
	}
}

func (r *run) skip(n int64) { r.id, r.position, r.n = r.id+n, r.position+n, r.n-n }

// keep puts the first n rows of r back in the change.
func (r *run) keep(n int64) {
	if n == 1 {
		r.of.set.Add(uint64(r.position))
	} else {
		r.of.set.AddRange(uint64(r.position), uint64(r.position+n))
	}
	r.of.count += n
	r.skip(n)
}
