package pq

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mvd/mvd/internal/vector"
)

// IntBounds returns limits on the values that are not NULL in one row group of
// a column of the int layout, in the units of want.Type.
func (f *File) IntBounds(group int, want Want) (lo, hi int64, ok bool) {
	conv, c := f.bounded(group, want)
	if c == nil {
		return 0, 0, false
	}
	return conv.bounds(c.min, c.max)
}

// bounded returns a column's chunk, or nil if its statistics are of no use.
func (f *File) bounded(group int, want Want) (conversion, *chunk) {
	col := &f.columns[want.Ref]
	conv, err := newConversion(col, want.Type)
	// INT96 has no defined order.
	if err != nil || !col.flat || conv.source == allNull || want.Type.Layout() != vector.IntLayout ||
		col.Type.V == format.Int96 || col.Type.V == format.ByteArray {
		return conv, nil
	}
	return conv, &f.RowGroups[group].chunks[col.leaf]
}

func (c *conversion) bounds(least, greatest []byte) (lo, hi int64, ok bool) {
	var both [2]int64
	if c.width == 0 || len(least) != c.width || len(greatest) != c.width ||
		c.ints(both[:1], least) != nil || c.ints(both[1:], greatest) != nil {
		return 0, 0, false
	}
	return both[0], both[1], both[0] <= both[1]
}

// MatchingPages returns the rows of a row group that lie in pages for whose
// bounds, as in [File.IntBounds], keep returns true. A page that holds only NULLs
// is left out. A page without bounds is kept, as is the whole group if the file
// has no page index.
func (rd *Reader) MatchingPages(r io.ReaderAt, f *File, group int, want Want, keep func(lo, hi int64) bool) (_ Rows, err error) {
	defer f.blame(&err)
	g := &f.RowGroups[group]
	conv, c := f.bounded(group, want)
	if c == nil || g.Rows == 0 || !f.holds(c.offsetIndex) || !f.holds(c.columnIndex) {
		return Rows{}.Add(g.FirstRow, g.FirstRow+g.Rows), nil
	}
	rd.use(r)
	defer rd.use(nil)
	if err := rd.load(merge([]extent{c.offsetIndex, c.columnIndex}, rd.gap())); err != nil {
		return nil, err
	}
	if err := rd.readOffsets(c, g.Rows); err != nil {
		return nil, err
	}
	var index format.ColumnIndex
	if _, err := rd.thrift.decode(rd.from(c.columnIndex.start)[:c.columnIndex.len()], &index); err != nil {
		return nil, fmt.Errorf("column index: %w", err)
	}
	pages := rd.offsets
	if len(index.NullPages) != len(pages) || len(index.MinValues) != len(pages) || len(index.MaxValues) != len(pages) {
		return nil, errors.New("its column index and offset index disagree")
	}
	var rows Rows
	for i := range pages {
		in := pageRows(pages, i, g.Rows)
		// Some writers also flag a page for which they kept no statistics.
		if index.NullPages[i] && i < len(index.NullCounts) && index.NullCounts[i] == in.End-in.Start {
			continue
		}
		if lo, hi, ok := conv.bounds(index.MinValues[i], index.MaxValues[i]); !ok || index.NullPages[i] || keep(lo, hi) {
			rows = rows.Add(g.FirstRow+in.Start, g.FirstRow+in.End)
		}
	}
	return rows, nil
}

// readOffsets decodes a chunk's offset index, which is loaded, into rd.offsets.
func (rd *Reader) readOffsets(c *chunk, groupRows int64) (err error) {
	if rd.offsets, err = decodeLocations(rd.offsets[:0], rd.from(c.offsetIndex.start)[:c.offsetIndex.len()]); err != nil {
		return fmt.Errorf("offset index: %w", err)
	}
	pages := rd.offsets
	sound := len(pages) > 0 && pages[0].FirstRowIndex == 0
	next := c.pages.start
	for i, page := range pages {
		in, size := pageRows(pages, i, groupRows), int64(page.CompressedPageSize)
		sound = sound && in.Start <= in.End && page.Offset >= next && size > 0 && page.Offset <= c.pages.end-size
		next = page.Offset + size
	}
	if !sound {
		return fmt.Errorf("offset index: %w", errMalformed)
	}
	return nil
}

// pageRows returns the rows of page i, counted from the start of its group.
func pageRows(pages []format.PageLocation, i int, groupRows int64) Range {
	if i+1 < len(pages) {
		return Range{pages[i].FirstRowIndex, pages[i+1].FirstRowIndex}
	}
	return Range{pages[i].FirstRowIndex, groupRows}
}
