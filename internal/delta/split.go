package delta

import (
	"context"
	"errors"
	"slices"

	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/vector"
)

// Split is a unit of reading: the rows of one weight in one row group.
type Split struct {
	scan      *fileScan
	group     int
	positions positions
	rows      int64
	weight    int64
	// filters has the predicates that may rule out some of the group's pages.
	filters []filter
	// probe is set if the rows are read only to compare their lineage.
	probe bool
}

// Rows returns the most rows that reading s can give.
func (s *Split) Rows() int64 { return s.rows }

// fileScan is what the splits of one file share.
type fileScan struct {
	file   *lake.File
	blob   *lake.Blob // closed: a split opens the file again
	footer *pq.File
	meter  *meter
	// constants has an item per column: its one value, or nil if it is the next of wants.
	constants []*vector.Vector
	wants     []pq.Want
	inherited []inherited
}

// filter is a predicate on a column that a file stores.
type filter struct {
	Predicate
	want pq.Want
}

// Splits divides the reading of some columns, found by their field ids, into
// independent pieces. It opens the files that the manifests do not rule out.
func (c *Change) Splits(ctx context.Context, cols []vector.Field, keep []Predicate) ([]*Split, error) {
	if !c.exactLineage && slices.ContainsFunc(cols, lake.IsLineage) {
		return nil, errors.New("row lineage was asked of a change that was made without Options.Lineage")
	}
	// Statistics say nothing of the lineage that rows inherit.
	keep = slices.DeleteFunc(slices.Clone(keep), func(p Predicate) bool {
		return p.Field.Type.Layout() != vector.IntLayout || lake.IsLineage(p.Field)
	})
	splits := make([][]*Split, len(c.parts))
	err := c.table.Parallel(ctx, len(c.parts), func(i int) (err error) {
		splits[i], err = c.parts[i].splits(ctx, c.meter, cols, keep)
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(splits...), nil
}

func (p *part) splits(ctx context.Context, m *meter, cols []vector.Field, keep []Predicate) ([]*Split, error) {
	for _, k := range keep {
		if s := p.file.Stats(k.Field); s.Bounded && !k.admits(s.Min, s.Max) || !s.Bounded && s.Nulls == p.file.Rows {
			return nil, nil
		}
	}
	blob, footer, err := p.file.Open(ctx)
	if err != nil {
		return nil, err
	}
	if !p.opened.Swap(true) {
		m.files.Add(1)
	}
	if err := blob.Close(); err != nil {
		return nil, err
	}
	var filters []filter
	for _, k := range keep {
		switch col, err := p.file.Bind(footer, k.Field); {
		case err != nil:
			return nil, err
		case col.Constant == nil:
			filters = append(filters, filter{k, col.Want})
		case col.Constant.IsNull(0) || !k.admits(col.Constant.Ints[0], col.Constant.Ints[0]):
			return nil, nil
		}
	}
	scan := &fileScan{file: p.file, blob: blob, footer: footer, meter: m}
	for _, field := range cols {
		col, err := scan.bind(field)
		if err != nil {
			return nil, err
		}
		if scan.constants = append(scan.constants, col.Constant); col.Constant == nil {
			scan.wants = append(scan.wants, col.Want)
		}
	}
	var splits []*Split
	for group := range footer.RowGroups {
		partial, ok := scan.prune(group, filters)
		if !ok || !p.owns(scan.span(group)) {
			continue
		}
		for i, set := range [2]positions{p.deleted, p.inserted} {
			if rows := set.countIn(scan.span(group)); rows > 0 {
				splits = append(splits, &Split{scan: scan, group: group, positions: set, rows: rows, weight: int64(2*i - 1), filters: partial})
			}
		}
	}
	return splits, nil
}

// span returns the positions of a row group.
func (s *fileScan) span(group int) pq.Range {
	g := &s.footer.RowGroups[group]
	return pq.Range{Start: g.FirstRow, End: g.FirstRow + g.Rows}
}

// prune reports whether a row group may hold wanted rows, and returns the filters
// that some of its rows may fail.
func (s *fileScan) prune(group int, filters []filter) (partial []filter, ok bool) {
	for _, f := range filters {
		lo, hi, bounded := s.footer.IntBounds(group, f.want)
		if bounded && !f.admits(lo, hi) {
			return nil, false
		}
		if !bounded || !f.covers(lo, hi) {
			partial = append(partial, f)
		}
	}
	return partial, true
}
