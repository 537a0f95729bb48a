package write

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// File is a live data file.
type File struct {
	// Path is the location as manifests spell it.
	Path string
	// Rows counts the deleted rows too.
	Rows int64
	// Deleted holds the positions already deleted. It must not be changed.
	Deleted *roaring64.Bitmap
	// FirstRowID is nil when the rows have no lineage.
	FirstRowID *int64

	partition string // equal for the files of one partition of one spec
	entry     iceberg.ManifestEntry
	deletes   []fileKey             // the position delete files or the vector that apply to it
	keyed     []fileKey             // the equality delete files that match a row of it
	vector    iceberg.ManifestEntry // nil if it has no deletion vector
}

// Vector returns the bytes of the file's deletion vector, and the commits from the
// file's to the vector's. Both are 0 if it has none.
func (f *File) Vector() (size, commits int64) {
	if f.vector == nil {
		return 0, 0
	}
	return orUnset(f.vector.DataFile().ContentSizeInBytes()), f.vector.SequenceNum() - f.entry.SequenceNum()
}

// Partition returns a text that is equal for the files of one partition of one spec.
func (f *File) Partition() string { return f.partition }

// Size returns the file's bytes.
func (f *File) Size() int64 { return f.entry.DataFile().FileSizeBytes() }

// Live returns the number of rows that are not deleted.
func (f *File) Live() int64 { return f.Rows - int64(f.Deleted.Rank(uint64(max(f.Rows, 1)-1))) }

// DeletedByKey reports whether an equality delete matches one of the file's rows.
func (f *File) DeletedByKey() bool { return len(f.keyed) > 0 }

// fileKey identifies a manifest entry. One Puffin file holds many vectors.
type fileKey struct {
	path   string
	offset int64
}

func keyOf(f iceberg.DataFile) fileKey {
	if offset := f.ContentOffset(); offset != nil {
		return fileKey{f.FilePath(), *offset}
	}
	return fileKey{path: f.FilePath()}
}

// manifestKey includes the first row id, which entries inherit, and which each
// branch of an upgraded table assigns for itself.
type manifestKey struct {
	path       string
	firstRowID int64 // −1 for none
}

// positionsByFile maps the path of a data file to positions in it.
type positionsByFile map[string]*roaring64.Bitmap

// manifest is a manifest with its live entries.
type manifest struct {
	iceberg.ManifestFile
	live []iceberg.ManifestEntry
}

func (m manifest) key() manifestKey { return manifestKey{m.FilePath(), orUnset(m.FirstRowID())} }

// listing is a manifest list that has been read.
type listing struct {
	path      string
	manifests []manifest
}

// manifests reads the current snapshot.
func (t *Table) manifests() ([]manifest, error) {
	snapshot := t.head()
	if snapshot == nil {
		return nil, nil
	}
	if t.listed.path == snapshot.ManifestList {
		return t.listed.manifests, nil
	}
	list, err := snapshot.Manifests(t.fs)
	if err != nil {
		return nil, decodeError(snapshot.ManifestList, err)
	}
	known := make(map[manifestKey][]iceberg.ManifestEntry, len(t.listed.manifests))
	for _, m := range t.listed.manifests {
		known[m.key()] = m.live
	}
	manifests := make([]manifest, len(list))
	var unread []*manifest
	for i, m := range list {
		manifests[i].ManifestFile = m
		var cached bool
		if manifests[i].live, cached = known[manifests[i].key()]; !cached {
			unread = append(unread, &manifests[i])
		}
	}
	// The file system has a context of its own.
	err = inParallel(context.Background(), unread, func(m *manifest) (err error) {
		m.live, err = ReadEntries(m.ManifestFile, t.fs, true)
		return decodeError(m.FilePath(), err)
	})
	if err != nil {
		return nil, err
	}
	t.listed = listing{snapshot.ManifestList, manifests}
	return manifests, nil
}

// Files lists the data files of the current snapshot, oldest first.
func (t *Table) Files(ctx context.Context) ([]*File, error) {
	if err := t.checkReadable(); err != nil {
		return nil, err
	}
	manifests, err := t.manifests()
	if err != nil {
		return nil, err
	}
	var files []*File
	var deletes, keyed []iceberg.ManifestEntry
	for _, m := range manifests {
		for _, entry := range m.live {
			switch f := entry.DataFile(); {
			case f.FileFormat() != iceberg.ParquetFile && f.FileFormat() != iceberg.PuffinFile:
				return nil, t.foreign(string(f.FileFormat()) + " files")
			case f.ContentType() == iceberg.EntryContentEqDeletes:
				keyed = append(keyed, entry)
			case f.ContentType() == iceberg.EntryContentPosDeletes:
				deletes = append(deletes, entry)
			default:
				files = append(files, &File{
					Path: f.FilePath(), Rows: f.Count(), FirstRowID: f.FirstRowID(), Deleted: roaring64.New(),
					partition: partitionOf(f), entry: entry,
				})
			}
		}
	}
	slices.SortFunc(files, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.entry.SequenceNum(), b.entry.SequenceNum()), strings.Compare(a.Path, b.Path))
	})
	if err := t.attachDeletes(ctx, files, deletes); err != nil {
		return nil, err
	}
	return files, t.attachKeys(ctx, files, keyed)
}

// checkReadable refuses tables whose files may lack field ids.
func (t *Table) checkReadable() error {
	if t.meta.Properties()[table.DefaultNameMappingKey] != "" {
		return t.foreign("a name mapping")
	}
	return nil
}

func (t *Table) foreign(feature string) error {
	return fault.New(fault.Unsupported, "%s has %s, so mvd cannot change its rows", t.Name(), feature).
		WithHint("Change it with the program that wrote it.")
}

func (t *Table) attachDeletes(ctx context.Context, files []*File, deletes []iceberg.ManifestEntry) error {
	byPath := make(map[string]*File, len(files))
	for _, f := range files {
		byPath[f.Path] = f
	}
	read, err := t.readDeletes(ctx, deletes)
	if err != nil {
		return err
	}
	for _, entry := range deletes {
		key := keyOf(entry.DataFile())
		for path, positions := range read[key] {
			if f := byPath[path]; f != nil && f.entry.SequenceNum() <= entry.SequenceNum() {
				f.deletes = append(f.deletes, key)
				f.Deleted.Or(positions)
				if entry.DataFile().FileFormat() == iceberg.PuffinFile {
					f.vector = entry
				}
			}
		}
	}
	for _, f := range files {
		if f.vector != nil { // it hides the position delete files
			key := keyOf(f.vector.DataFile())
			f.Deleted, f.deletes = read[key][f.Path], []fileKey{key}
		}
	}
	t.positions = read
	return nil
}

func (t *Table) readDeletes(ctx context.Context, deletes []iceberg.ManifestEntry) (map[fileKey]positionsByFile, error) {
	read := make(map[fileKey]positionsByFile, len(deletes))
	var unread []iceberg.DataFile
	for _, entry := range deletes {
		key := keyOf(entry.DataFile())
		if read[key] = t.positions[key]; read[key] == nil {
			unread = append(unread, entry.DataFile())
		}
	}
	var mu sync.Mutex
	return read, inParallel(ctx, unread, func(f iceberg.DataFile) error {
		positions, err := t.readPositions(ctx, f)
		mu.Lock()
		defer mu.Unlock()
		read[keyOf(f)] = positions
		return decodeError(f.FilePath(), err)
	})
}

func (t *Table) readPositions(ctx context.Context, f iceberg.DataFile) (positionsByFile, error) {
	if f.FileFormat() == iceberg.PuffinFile {
		stored, err := dv.ReadDV(t.fs, f)
		if err != nil {
			return nil, err
		}
		positions := roaring64.New()
		for p := range stored.Positions() {
			positions.Add(p)
		}
		return positionsByFile{*f.ReferencedDataFile(): positions}, nil
	}
	found := positionsByFile{}
	return found, t.scan(ctx, f, positionColumns, func(cols []*vector.Vector, n int) error {
		for i := range n {
			path := cols[0].Bytes(i)
			positions := found[string(path)]
			if positions == nil {
				positions = roaring64.New()
				found[string(path)] = positions
			}
			positions.Add(uint64(cols[1].Ints[i]))
		}
		return nil
	})
}
