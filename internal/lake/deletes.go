package lake

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/lake/puffin"
	"github.com/mvd/mvd/internal/vector"
)

// Field ids of a position delete file.
const (
	idDeletedPath     = 2147483546
	idDeletedPosition = 2147483545
)

func (e *entry) isVector() bool { return e.content == contentPositions && e.format == "PUFFIN" }

// findTarget completes the entry of a delete file. Equal bounds on the path
// column name its one data file, for a bound that is cut short equals no other.
func (e *entry) findTarget() error {
	switch {
	case e.content != contentPositions:
		e.target = ""
	case e.isVector() && (e.target == "" || e.offset < 0):
		return fmt.Errorf("the entry of deletion vector %s lacks its data file or offset", e.path)
	case e.target == "":
		if lower := e.lower.Get(idDeletedPath).Bytes; bytes.Equal(lower, e.upper.Get(idDeletedPath).Bytes) {
			e.target = string(lower)
		}
	}
	return nil
}

// mayName reports whether a position delete file's bounds admit a path.
func (e *entry) mayName(path string) bool {
	lower, upper := e.lower.Get(idDeletedPath).Bytes, e.upper.Get(idDeletedPath).Bytes
	return path >= string(lower) && path[:min(len(path), len(upper))] <= string(upper)
}

// deleteIndex finds the deletes of a snapshot that apply to a data file.
type deleteIndex struct {
	byTarget map[string][]*entry
	// byPartition has the position deletes without a target.
	byPartition map[string][]*entry
	// equality has the equality deletes, by partition.
	equality map[string][]*entry
	keys     *keyResolver
}

func indexDeletes(keys *keyResolver, lists ...[]*entry) deleteIndex {
	x := deleteIndex{map[string][]*entry{}, map[string][]*entry{}, map[string][]*entry{}, keys}
	for _, list := range lists {
		for _, e := range list {
			switch {
			case e.content == contentEquality:
				x.equality[e.partition] = append(x.equality[e.partition], e)
			case e.target != "":
				x.byTarget[e.target] = append(x.byTarget[e.target], e)
			default:
				x.byPartition[e.partition] = append(x.byPartition[e.partition], e)
			}
		}
	}
	return x
}

// applyingByKey returns the equality deletes that may remove rows of a data file.
// Those of an unpartitioned spec cover every partition.
func (x deleteIndex) applyingByKey(data *entry) ([]*equalityDelete, error) {
	if data.partition == "" {
		return x.keys.applying(data, x.equality[""])
	}
	return x.keys.applying(data, x.equality[""], x.equality[data.partition])
}

// applying returns the position deletes of a data file: its deletion vector,
// which hides all others, or else the delete files that may name it.
func (x deleteIndex) applying(data *entry) ([]*entry, error) {
	var vectors, files []*entry
	for _, list := range [2][]*entry{x.byTarget[data.path], x.byPartition[data.partition]} {
		for _, e := range list {
			switch {
			case data.sequence > e.sequence || data.partition != e.partition:
			case e.isVector():
				vectors = append(vectors, e)
			case e.target != "" || e.mayName(data.path):
				files = append(files, e)
			}
		}
	}
	if len(vectors) > 1 {
		return nil, fault.New(fault.DamagedFile, "data file %s has two deletion vectors, in %s and %s", data.path, vectors[0].path, vectors[1].path).
			WithHint("Iceberg allows one. Roll the table back to before the second was committed.")
	}
	if len(vectors) == 1 {
		files = vectors
	}
	for _, e := range files {
		if err := e.checkReadable(deleteFile); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkReadable fails for a file that mvd has no decoder for.
func (e *entry) checkReadable(kind string) error {
	if e.encrypted {
		return encrypted(kind, e.path)
	}
	if e.format != "PARQUET" && !e.isVector() {
		return fault.New(fault.Unsupported, "%s %s has the format %s, which mvd cannot read", kind, e.path, e.format).
			WithHint("Rewrite the table's files as Parquet.")
	}
	return nil
}

// HasDeletes reports whether some of the file's rows may be deleted.
func (f *File) HasDeletes() bool { return len(f.deletes)+len(f.byKey) > 0 }

// Deleted returns the positions of the file's deleted rows, all below f.Rows.
// The caller must not change them. Equality deletes make it read the file's keys.
func (f *File) Deleted(ctx context.Context) (*roaring64.Bitmap, error) {
	return f.deletedBy(ctx, f.byKey)
}

// deletedBy returns the positions that the file's position deletes, and the given equality deletes, remove.
func (f *File) deletedBy(ctx context.Context, byKey []*equalityDelete) (_ *roaring64.Bitmap, err error) {
	defer f.table.doubt(&err)
	byPosition, err := f.deletedByPosition(ctx)
	if err != nil || len(byKey) == 0 {
		return byPosition, err
	}
	h := sha256.New()
	for _, d := range byKey {
		h.Write(fmt.Appendf(nil, "%q %q %q\n", d.path, d.partition, d.columns.digest))
	}
	t := f.table
	key := cacheKey{"rows deleted by " + string(h.Sum(nil)) + f.entry.partition, t.UUID, t.resolve(f.Path), f.Size, f.Rows}
	matched, err := cached(ctx, t.lake.cache, key, func() (*roaring64.Bitmap, int, error) {
		set, err := f.matching(ctx, byKey, pq.Rows{}.Add(0, f.Rows))
		if err != nil {
			return nil, 0, err
		}
		return set, int(set.GetSizeInBytes()), nil
	})
	if err != nil {
		return nil, err
	}
	return roaring64.Or(byPosition, matched), nil
}

// Toggled returns, for a file that is live on both sides, the positions that are
// live only on the new side and only on the old. The equality deletes that the
// sides share are tried on no other rows than those.
func (c FileChange) Toggled(ctx context.Context) (revived, deleted *roaring64.Bitmap, _ error) {
	oldOnly, shared := divideDeletes(c.Old.byKey, c.New.byKey)
	newOnly, _ := divideDeletes(c.New.byKey, c.Old.byKey)
	before, err := c.Old.deletedBy(ctx, oldOnly)
	if err != nil {
		return nil, nil, err
	}
	after, err := c.New.deletedBy(ctx, newOnly)
	if err != nil {
		return nil, nil, err
	}
	revived, deleted = roaring64.AndNot(before, after), roaring64.AndNot(after, before)
	if len(shared) > 0 {
		dead, err := c.New.matching(ctx, shared, rowsOf(roaring64.Or(revived, deleted)))
		if err != nil {
			return nil, nil, err
		}
		revived.AndNot(dead)
		deleted.AndNot(dead)
	}
	return revived, deleted, nil
}

// divideDeletes returns those of a that b lacks, and those that it has.
func divideDeletes(a, b []*equalityDelete) (own, shared []*equalityDelete) {
	inB := make(map[fileID]bool, len(b))
	for _, d := range b {
		inB[d.id()] = true
	}
	for _, d := range a {
		if inB[d.id()] {
			shared = append(shared, d)
		} else {
			own = append(own, d)
		}
	}
	return own, shared
}

func (f *File) deletedByPosition(ctx context.Context) (*roaring64.Bitmap, error) {
	var sets []*roaring64.Bitmap
	for _, e := range f.deletes {
		if e.isVector() {
			set, err := f.table.deletionVector(ctx, e)
			if err != nil {
				return nil, err
			}
			sets = append(sets, set)
			continue
		}
		byPath, err := f.table.positionDeletes(ctx, e)
		if err != nil {
			return nil, err
		}
		if set := byPath[f.Path]; set != nil {
			sets = append(sets, set)
		}
	}
	if len(sets) == 1 && (sets[0].IsEmpty() || sets[0].Maximum() < uint64(f.Rows)) {
		return sets[0], nil
	}
	union := roaring64.New()
	if len(sets) > 0 {
		union = roaring64.FastOr(sets...)
		rows := roaring64.New()
		rows.AddRange(0, uint64(f.Rows))
		union.And(rows)
	}
	return union, nil
}

func (t *Table) deletionVector(ctx context.Context, e *entry) (*roaring64.Bitmap, error) {
	location := t.resolve(e.path)
	return cached(ctx, t.lake.cache, cacheKey{"deletion vector", t.UUID, location, e.offset, e.length}, func() (*roaring64.Bitmap, int, error) {
		data, err := t.lake.readPart(ctx, deleteFile, location, e.offset, e.length)
		if err != nil {
			return nil, 0, err
		}
		set, err := puffin.DecodeVector(data, e.rows)
		if err != nil {
			return nil, 0, damaged(deleteFile, location, err)
		}
		return set, 2 * len(data), nil
	})
}

// positionsByPath is the content of a position delete file.
type positionsByPath map[string]*roaring64.Bitmap

func (t *Table) positionDeletes(ctx context.Context, e *entry) (positionsByPath, error) {
	if err := e.checkReadable(deleteFile); err != nil {
		return nil, err
	}
	location := t.resolve(e.path)
	return cached(ctx, t.lake.cache, cacheKey{deleteFile, t.UUID, location, e.size, e.rows}, func() (positionsByPath, int, error) {
		blob, err := t.lake.open(ctx, deleteFile, location)
		if err != nil {
			return nil, 0, err
		}
		defer release(blob)
		byPath, err := readPositions(ctx, blob, location)
		size := 0
		for path, set := range byPath {
			set.RunOptimize()
			size += 256 + len(path) + int(set.GetSizeInBytes())
		}
		return byPath, size, err
	})
}

func readPositions(ctx context.Context, blob *Blob, location string) (positionsByPath, error) {
	footer, err := pq.Open(blob, blob.Size, location)
	if err != nil {
		return nil, err
	}
	var wants []pq.Want
	for _, f := range []vector.Field{
		{Name: "file_path", Type: vector.Of(vector.String), ID: idDeletedPath},
		{Name: "pos", Type: vector.Of(vector.BigInt), ID: idDeletedPosition},
	} {
		ref, ok := footer.Column(f.ID)
		if !ok {
			ref, ok = footer.ColumnByName(f.Name)
		}
		if !ok {
			return nil, damaged(deleteFile, location, fmt.Errorf("it has no column %s", f.Name))
		}
		wants = append(wants, pq.Want{Ref: ref, Type: f.Type})
	}
	byPath, reader := positionsByPath{}, pq.NewReader()
	collect := func(cols []*vector.Vector, n int) error {
		paths, positions := cols[0], cols[1]
		var set *roaring64.Bitmap
		for i := range n {
			if paths.IsNull(i) || positions.IsNull(i) || positions.Ints[i] < 0 {
				return damaged(deleteFile, location, errors.New("a row has no path or no valid position"))
			}
			if i == 0 || paths.Ints[i] != paths.Ints[i-1] {
				if set = byPath[string(paths.Bytes(i))]; set == nil {
					set = roaring64.New()
					byPath[string(paths.Bytes(i))] = set
				}
			}
			set.Add(uint64(positions.Ints[i]))
		}
		return nil
	}
	for group := range footer.RowGroups {
		if err := reader.Read(ctx, blob, footer, group, wants, pq.All, collect); err != nil {
			return nil, err
		}
	}
	return byPath, nil
}
