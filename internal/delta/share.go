package delta

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/pq"
)

// Share returns one of a number of nearly equal parts of c, with counters of its own.
// A part is a run of files, of which the first and the last may be cut between row
// groups. Changes with the same [Change.Digest] are divided in the same way.
func (c *Change) Share(index, of int) *Change {
	share := &Change{table: c.table, meter: &meter{}, exactLineage: c.exactLineage, stepwise: c.stepwise}
	parts := c.inOrder()
	size := func(i int) (weight, rows int64) { return parts[i].rows(), parts[i].file.Rows }
	divide(len(parts), size, index, of, func(i int, owned *pq.Range) {
		p := parts[i]
		share.parts = append(share.parts, &part{file: p.file, status: p.status, inserted: p.inserted, deleted: p.deleted, owned: owned})
	})
	return share
}

// ShareOf is [Change.Share] for all the rows of a snapshot, but reads no deletes of other shares' files.
func ShareOf(ctx context.Context, s *lake.Snapshot, index, of int) (*Change, error) {
	files, err := lake.Diff(ctx, nil, s)
	if err != nil {
		return nil, err
	}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b lake.FileChange) int { return strings.Compare(a.New.Path, b.New.Path) })
	var own []lake.FileChange
	var ranges []*pq.Range
	size := func(i int) (weight, rows int64) { return files[i].New.Rows, files[i].New.Rows }
	divide(len(files), size, index, of, func(i int, owned *pq.Range) { own, ranges = append(own, files[i]), append(ranges, owned) })
	c := &Change{table: s.Table, parts: make([]*part, len(own)), meter: &meter{}, exactLineage: true}
	err = s.Table.Parallel(ctx, len(own), func(i int) (err error) {
		if c.parts[i], err = compare(ctx, own[i]); err == nil {
			c.parts[i].owned = ranges[i]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.parts = slices.DeleteFunc(c.parts, (*part).empty)
	return c, nil
}

// divide lays n files end to end by their weights, and gives take those that
// reach into a share, with the positions that do.
func divide(n int, size func(i int) (weight, rows int64), index, of int, take func(i int, owned *pq.Range)) {
	var total, start int64
	for i := range n {
		weight, _ := size(i)
		total += weight
	}
	from, to := scale(total, int64(index), int64(of)), scale(total, int64(index+1), int64(of))
	for i := range n {
		weight, rows := size(i)
		if first, end := max(from-start, 0), min(to-start, weight); first < end {
			take(i, &pq.Range{Start: scale(rows, first, weight), End: scale(rows, end, weight)})
		}
		start += weight
	}
}

// scale returns x·part/whole, rounded down, where part is at most whole.
func scale(x, part, whole int64) int64 {
	high, low := bits.Mul64(uint64(x), uint64(part))
	scaled, _ := bits.Div64(high, low, uint64(whole))
	return int64(scaled)
}

// owns reports whether a row group is p's to read.
func (p *part) owns(group pq.Range) bool {
	middle := (group.Start + group.End) / 2
	return p.owned == nil || p.owned.Start <= middle && middle < p.owned.End
}

func (c *Change) inOrder() []*part {
	parts := slices.Clone(c.parts)
	slices.SortStableFunc(parts, func(a, b *part) int {
		return cmp.Or(strings.Compare(a.file.Path, b.file.Path), strings.Compare(a.status, b.status))
	})
	return parts
}

// Digest identifies c's files, and the number of changed rows in each.
func (c *Change) Digest() string {
	h := sha256.New()
	for _, p := range c.inOrder() {
		_, _ = fmt.Fprintf(h, "%q %s %d %d\n", p.file.Path, p.status, p.inserted.count, p.deleted.count) // a hash takes all
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
