package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/avro"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/vector"
)

// keyColumns is the columns that an equality delete compares.
type keyColumns struct {
	fields []vector.Field
	// table also has the defaults of those that have been dropped.
	table *Table
	// digest is the same only for columns that give the same values.
	digest string
}

// equalityDelete is an equality delete file, with its columns looked up.
type equalityDelete struct {
	*entry
	columns *keyColumns
	stats   []keyStats // by column
}

// keyResolver looks up each set of key columns, and each file's statistics, once.
type keyResolver struct {
	table   *Table
	columns map[string]*keyColumns
	deletes map[*entry]*equalityDelete
}

func newKeyResolver(t *Table) *keyResolver {
	return &keyResolver{t, map[string]*keyColumns{}, map[*entry]*equalityDelete{}}
}

func (r *keyResolver) resolve(e *entry) (_ *equalityDelete, err error) {
	if d := r.deletes[e]; d != nil {
		return d, nil
	}
	if err := e.checkReadable(deleteFile); err != nil {
		return nil, err
	}
	ids := fmt.Sprint(e.keys)
	columns := r.columns[ids]
	if columns == nil {
		if columns, err = r.table.keyColumns(e); err != nil {
			return nil, err
		}
		r.columns[ids] = columns
	}
	r.deletes[e] = &equalityDelete{e, columns, columns.statsOf(e)}
	return r.deletes[e], nil
}

// applying returns those of deletes that may remove rows of a data file. They
// must all be of its partition, or of none.
func (r *keyResolver) applying(data *entry, deletes ...[]*entry) (found []*equalityDelete, _ error) {
	var columns *keyColumns
	var stats []keyStats
	for _, list := range deletes {
		for _, e := range list {
			if data.sequence >= e.sequence {
				continue
			}
			d, err := r.resolve(e)
			if err != nil {
				return nil, err
			}
			if d.columns != columns {
				columns, stats = d.columns, d.columns.statsOf(data)
			}
			if slices.EqualFunc(stats, d.stats, keyStats.mayMeet) {
				found = append(found, d)
			}
		}
	}
	return found, nil
}

// keyColumns finds each column of an equality delete in the latest schema that has it.
func (t *Table) keyColumns(e *entry) (*keyColumns, error) {
	if len(e.keys) == 0 {
		return nil, damaged("the manifest entry of", e.path, errors.New("it is an equality delete that names no columns"))
	}
	c := &keyColumns{table: new(*t)}
	c.table.defaults = maps.Clone(t.defaults)
	for _, id := range e.keys {
		field, ok := findMember(t.fields, id)
		for i := len(t.schemas) - 1; !ok && i >= 0; i-- {
			if t.schemas[i] == nil {
				continue
			}
			past := *t
			past.defaults = map[int]json.RawMessage{}
			fields, err := past.parseFields(t.schemas[i].Fields, 0)
			if err != nil {
				return nil, damaged(metadataFile, t.MetadataLocation, err)
			}
			if field, ok = findMember(fields, id); ok && past.defaults[id] != nil {
				c.table.defaults[id] = past.defaults[id]
			}
		}
		if !ok || field.Type.IsNested() {
			return nil, fault.New(fault.DamagedFile, "delete file %s compares field %d, which no schema of the table has as a primitive column", e.path, id).
				WithHint("Compact the table with an engine that can read it, which applies its deletes.")
		}
		c.fields = append(c.fields, field)
	}
	c.digest = fmt.Sprint(vector.Types(c.fields), c.table.Binding(c.fields))
	return c, nil
}

// findMember finds a field outside lists and maps.
func findMember(fields []vector.Field, id int) (vector.Field, bool) {
	for _, f := range fields {
		if f.ID == id {
			return f, true
		}
		if f.Type.Kind == vector.Struct {
			if member, ok := findMember(f.Type.Fields, id); ok {
				return member, true
			}
		}
	}
	return vector.Field{}, false
}

// keyStats is what a manifest entry says about a key column.
type keyStats struct {
	FieldStats
	// lower and upper, unless nil, limit a column that is ordered by its bytes.
	lower, upper []byte
}

func (c *keyColumns) statsOf(e *entry) []keyStats {
	stats := make([]keyStats, len(c.fields))
	for i, f := range c.fields {
		raw := columnStats{e.nullCounts.Get(f.ID), e.lower.Get(f.ID), e.upper.Get(f.ID)}
		stats[i].FieldStats = raw.decode(f.Type)
		// UUIDs are left out: some writers order them as signed numbers.
		if (f.Type.Kind == vector.String || f.Type.Kind == vector.Binary) && raw.lower.Kind == avro.Bytes && len(raw.upper.Bytes) > 0 {
			stats[i].lower, stats[i].upper = raw.lower.Bytes, raw.upper.Bytes
		}
	}
	return stats
}

// mayMeet reports whether two files may share a value, which may be NULL.
func (a keyStats) mayMeet(b keyStats) bool {
	switch {
	case a.Nulls != 0 && b.Nulls != 0:
		return true
	case a.Bounded && b.Bounded:
		return a.Min <= b.Max && b.Min <= a.Max
	case a.upper != nil && b.upper != nil:
		return !beyond(a.lower, b.upper) && !beyond(b.lower, a.upper)
	default:
		return true
	}
}

// beyond reports whether value follows all that an upper bound admits, even one
// that was cut short without being rounded up.
func beyond(value, upper []byte) bool {
	return bytes.Compare(value[:min(len(value), len(upper))], upper) > 0
}

// matching returns the positions, among rows, whose keys are in one of deletes.
func (f *File) matching(ctx context.Context, deletes []*equalityDelete, rows pq.Rows) (*roaring64.Bitmap, error) {
	found := roaring64.New()
	for len(deletes) > 0 && len(rows) > 0 {
		columns := deletes[0].columns
		var sets []*keySet
		var others []*equalityDelete
		for _, d := range deletes {
			if d.columns != columns {
				others = append(others, d)
				continue
			}
			set, err := d.keySet(ctx)
			if err != nil {
				return nil, err
			}
			if set.mayHit(f, columns) {
				sets = append(sets, set)
			}
		}
		if len(sets) > 0 {
			if err := f.scanKeys(ctx, columns, sets, rows, found); err != nil {
				return nil, err
			}
		}
		deletes = others
	}
	return found, nil
}

// keyReader reads the key columns of one file, stored or not.
type keyReader struct {
	blob    *Blob
	footer  *pq.File
	columns []Column
	wants   []pq.Want
}

func (c *keyColumns) bind(e *entry, blob *Blob, footer *pq.File) (*keyReader, error) {
	r, file := &keyReader{blob: blob, footer: footer}, File{Path: e.path, Rows: e.rows, table: c.table, entry: e}
	for _, field := range c.fields {
		col, err := file.Bind(footer, field)
		if err != nil {
			return nil, err
		}
		if r.columns = append(r.columns, col); col.Constant == nil {
			r.wants = append(r.wants, col.Want)
		} else if _, partitioned := file.identity(field.ID); e.content == contentEquality && !partitioned && field.Type.Kind != vector.Null {
			return nil, damaged(deleteFile, footer.Name, fmt.Errorf("it lacks its key column %q", field.Name))
		}
	}
	return r, nil
}

// read calls emit with the keys of rows, which lie in one row group.
func (r *keyReader) read(ctx context.Context, pages *pq.Reader, group int, rows pq.Rows, emit func(cols []*vector.Vector, n int)) error {
	cols := make([]*vector.Vector, len(r.columns))
	var first []int32
	return pages.Read(ctx, r.blob, r.footer, group, r.wants, rows, func(stored []*vector.Vector, n int) error {
		for i, col := range r.columns {
			if col.Constant == nil {
				cols[i], stored = stored[0], stored[1:]
				continue
			}
			if len(first) < n {
				first = make([]int32, n)
			}
			cols[i] = &vector.Vector{}
			cols[i].Gather(col.Constant, first[:n])
		}
		emit(cols, n)
		return nil
	})
}

// scanKeys adds to found the positions, among rows, whose keys are in one of sets.
func (f *File) scanKeys(ctx context.Context, columns *keyColumns, sets []*keySet, rows pq.Rows, found *roaring64.Bitmap) error {
	blob, footer, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer release(blob)
	reader, err := columns.bind(f.entry, blob, footer)
	if err != nil {
		return err
	}
	sets = mergeIfCheaper(sets, countRows(rows))
	hits := make([][]uint64, len(footer.RowGroups))
	err = f.table.Parallel(ctx, len(hits), func(group int) error {
		pages := pq.NewReader()
		wanted, err := reader.narrow(pages, group, sets, rows)
		if err != nil || len(wanted) == 0 {
			return err
		}
		var probe prober
		walk := Walk{Rest: wanted}
		return reader.read(ctx, pages, group, wanted, func(cols []*vector.Vector, n int) {
			matched := probe.match(sets, cols, n)
			walk.Next(n, func(at int, in pq.Range) {
				for i, hit := range matched[at:][:in.End-in.Start] {
					if hit {
						hits[group] = append(hits[group], uint64(in.Start)+uint64(i))
					}
				}
			})
		})
	})
	for _, positions := range hits {
		found.AddMany(positions)
	}
	return err
}

// narrow returns those of rows that lie in a row group, and in pages whose bounds admit a key.
func (r *keyReader) narrow(pages *pq.Reader, group int, sets []*keySet, rows pq.Rows) (pq.Rows, error) {
	g := &r.footer.RowGroups[group]
	rows = Intersect(rows, pq.Rows{}.Add(g.FirstRow, g.FirstRow+g.Rows))
	for i, col := range r.columns {
		if len(rows) == 0 || col.Constant != nil || slices.ContainsFunc(sets, func(s *keySet) bool { return !s.columns[i].listed() }) {
			continue
		}
		admits := func(lo, hi int64) bool {
			return slices.ContainsFunc(sets, func(s *keySet) bool { return s.columns[i].admits(lo, hi) })
		}
		if lo, hi, ok := r.footer.IntBounds(group, col.Want); ok && !admits(lo, hi) {
			return nil, nil
		}
		matching, err := pages.MatchingPages(r.blob, r.footer, group, col.Want, admits)
		if err != nil {
			return nil, err
		}
		rows = Intersect(rows, matching)
	}
	return rows, nil
}
