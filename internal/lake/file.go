package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/mvd/mvd/internal/lake/avro"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/vector"
)

// File is a data file that is live in a snapshot, with that snapshot's deletes.
type File struct {
	// Path is the file's location as the table records it.
	Path string
	// Rows counts deleted rows too. Size is in bytes.
	Rows, Size int64

	table   *Table
	entry   *entry
	deletes []*entry // by position
	byKey   []*equalityDelete
}

func (t *Table) newFile(e *entry, index deleteIndex) (*File, error) {
	deletes, err := index.applying(e)
	if err != nil {
		return nil, err
	}
	byKey, err := index.applyingByKey(e)
	return &File{Path: e.path, Rows: e.rows, Size: e.size, table: t, entry: e, deletes: deletes, byKey: byKey}, err
}

// LocalPath returns where the file now lies on this machine.
func (f *File) LocalPath() (string, error) { return pathToRead(f.table.resolve(f.Path)) }

// Open opens the file and returns its footer. The caller closes the blob.
func (f *File) Open(ctx context.Context) (_ *Blob, _ *pq.File, err error) {
	defer f.table.doubt(&err)
	l, location := f.table.lake, f.table.resolve(f.Path)
	blob, err := l.open(ctx, dataFile, location)
	if err != nil {
		return nil, nil, err
	}
	footer, err := cached(ctx, l.cache, cacheKey{dataFile, "", location, blob.Size, blob.version}, func() (*pq.File, int, error) {
		footer, err := pq.Open(blob, blob.Size, location)
		if err != nil {
			return nil, 0, err
		}
		return footer, footer.Size(), nil
	})
	if err == nil && footer.NumRows != f.Rows {
		err = damaged(dataFile, location, fmt.Errorf("it has %d rows, but its manifest says %d", footer.NumRows, f.Rows))
	}
	if err != nil {
		release(blob)
		return nil, nil, err
	}
	return blob, footer, nil
}

// Reopen opens the file again, to read it by a footer that [File.Open] returned.
// It fails if the file has been replaced since.
func (f *File) Reopen(ctx context.Context, first *Blob) (*Blob, error) {
	location := f.table.resolve(f.Path)
	if blob, ok := f.table.lake.share(ctx, location, first); ok {
		return blob, nil
	}
	blob, err := f.table.lake.open(ctx, dataFile, location)
	if err == nil && (blob.Size != first.Size || blob.version != first.version) {
		release(blob)
		return nil, damaged(dataFile, location, errors.New("it changed while it was being read"))
	}
	return blob, err
}

// identity returns the file's partition value for a column, if it is partitioned
// by that column as it stands.
func (f *File) identity(fieldID int) (avro.Scalar, bool) {
	for i, p := range f.entry.spec.fields {
		if p.SourceID == fieldID && p.Transform == "identity" {
			return f.entry.values[i], true
		}
	}
	return avro.Scalar{}, false
}

// Plain reports whether an ordinary Parquet reader gives the true values of
// fields if it finds columns by field id, casts them to the fields' types and
// takes absent ones as NULL. It does not speak of deleted rows.
//
// It reads every footer. Manifests cannot tell: some writers give statistics for
// columns that a file lacks.
func (s *Snapshot) Plain(ctx context.Context, fields []vector.Field) (bool, error) {
	files, err := s.Files(ctx)
	if err != nil {
		return false, err
	}
	var special atomic.Bool
	err = s.Table.Parallel(ctx, len(files), func(i int) error {
		if special.Load() {
			return nil
		}
		plain, err := files[i].plain(ctx, fields)
		if !plain {
			special.Store(true)
		}
		return err
	})
	return err == nil && !special.Load(), err
}

func (f *File) plain(ctx context.Context, fields []vector.Field) (bool, error) {
	blob, footer, err := f.Open(ctx)
	if err != nil {
		return false, err
	}
	release(blob)
	return footer.HasFieldIDs && !slices.ContainsFunc(fields, func(field vector.Field) bool {
		if ref, stored := footer.Column(field.ID); stored {
			return !storedAlike(footer, ref, field.Type)
		}
		_, partitioned := f.identity(field.ID)
		return partitioned || f.table.defaults[field.ID] != nil
	}), nil
}

// storedAlike reports whether a column's structs have just the members of t, so
// that their ids, names and order all lead to the same values.
func storedAlike(footer *pq.File, ref pq.ColumnRef, t vector.Type) bool {
	if !t.IsNested() {
		return true
	}
	parts, err := footer.Parts(ref, t)
	return err == nil && slices.EqualFunc(parts, t.Fields, func(part pq.Stored, member vector.Field) bool {
		return part.ID == member.ID && (t.Kind != vector.Struct || part.Name == member.Name) && storedAlike(footer, part.Ref, member.Type)
	})
}
