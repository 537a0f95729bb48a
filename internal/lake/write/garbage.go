package write

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
)

// inParallel is for calls that each wait for storage.
func inParallel[T any](ctx context.Context, items []T, do func(T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(item)
		})
	}
	return group.Wait()
}

// reachable returns the manifest lists, manifests and live files of snapshots,
// without looking into the known manifests. If lenient, it passes over what is missing.
func (t *Table) reachable(ctx context.Context, snapshots []table.Snapshot, known map[string]bool, lenient bool) (map[string]bool, error) {
	var mu sync.Mutex
	paths, manifests := map[string]bool{}, map[string]iceberg.ManifestFile{}
	failure := func(path string, err error) error {
		if lenient && (errors.Is(err, os.ErrNotExist) || fault.CodeOf(err) == fault.MissingFile) {
			return nil
		}
		return ioError("read "+path, err)
	}
	err := inParallel(ctx, snapshots, func(s table.Snapshot) error {
		list, err := s.Manifests(t.fs)
		mu.Lock()
		defer mu.Unlock()
		paths[s.ManifestList] = true
		for _, m := range list {
			if path := m.FilePath(); !known[path] {
				paths[path], manifests[path] = true, m
			}
		}
		return failure(s.ManifestList, err)
	})
	if err != nil {
		return nil, err
	}
	return paths, inParallel(ctx, slices.Collect(maps.Values(manifests)), func(m iceberg.ManifestFile) error {
		entries, err := ReadEntries(m, t.fs, true)
		mu.Lock()
		defer mu.Unlock()
		for _, entry := range entries {
			paths[entry.DataFile().FilePath()] = true
		}
		return failure(m.FilePath(), err)
	})
}

// usedBy is reachable, for those who ask only about files that were written by a
// sequence number. A revision has only its parent's files and new ones, so a later
// one need not be read.
func (t *Table) usedBy(ctx context.Context, snapshots []table.Snapshot, sequence int64) (map[string]bool, error) {
	among := make(map[int64]bool, len(snapshots))
	for _, s := range snapshots {
		among[s.SnapshotID] = true
	}
	return t.reachable(ctx, slices.DeleteFunc(slices.Clone(snapshots), func(s table.Snapshot) bool {
		return s.SequenceNumber > sequence && s.ParentSnapshotID != nil && among[*s.ParentSnapshotID] &&
			s.Summary != nil && s.Summary.Properties[engineKey] == engineName
	}), nil, false)
}

// Garbage is files that a table may no longer need.
type Garbage struct {
	Paths []string
	// Sequence is a sequence number by which they had all been written.
	Sequence int64
}

// FilesOnlyOf returns the table's own files that some snapshots use and no others do.
func (t *Table) FilesOnlyOf(ctx context.Context, ids []int64) (g Garbage, _ error) {
	var going, staying []table.Snapshot
	for _, s := range t.meta.Snapshots() {
		if slices.Contains(ids, s.SnapshotID) {
			going, g.Sequence = append(going, s), max(g.Sequence, s.SequenceNumber)
		} else {
			staying = append(staying, s)
		}
	}
	kept, err := t.usedBy(ctx, staying, g.Sequence)
	if err != nil {
		return g, err
	}
	used, err := t.reachable(ctx, going, kept, true)
	g.Paths = t.ownExcept(slices.Sorted(maps.Keys(used)), kept)
	return g, err
}

// Unused returns those of the files that are the table's own and belong to none of its snapshots.
func (t *Table) Unused(ctx context.Context, g Garbage) ([]string, error) {
	used, err := t.usedBy(ctx, t.meta.Snapshots(), g.Sequence)
	if err != nil {
		return nil, err
	}
	return t.ownExcept(slices.Clone(g.Paths), used), nil
}

func (t *Table) ownExcept(paths []string, used map[string]bool) []string {
	return slices.DeleteFunc(paths, func(location string) bool { return used[location] || !t.owns(location) })
}

// owns reports whether a file is [lake.Kept] in the table's folder, and is spelled as mvd
// would. Under another spelling, a file that is in use would seem not to be.
func (t *Table) owns(location string) bool {
	rest, spelled := strings.CutPrefix(location, strings.TrimSuffix(t.meta.Location(), "/")+"/")
	return spelled && fs.ValidPath(rest) && lake.Kept(location, t.meta.Location())
}

// RemoveUnused deletes the [Table.Unused] files, of which some may be gone already.
// Whatever the caller knew may be past: a catalog can be set back, and a file added again.
func (t *Table) RemoveUnused(ctx context.Context, g Garbage) error {
	paths, err := t.Unused(ctx, g)
	if err != nil {
		return err
	}
	return inParallel(ctx, paths, func(path string) error { return ioError("remove "+path, forgivingIO{t.fs}.Remove(path)) })
}

// RemoveSnapshots drops refs and snapshots from the metadata, unless a ref has
// been made or moved since t was loaded. It leaves their files.
func (t *Table) RemoveSnapshots(ctx context.Context, refs []string, ids []int64) error {
	var updates []table.Update
	for _, name := range refs {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
	}
	requirements := t.unchanged()
	requirements[0] = noNewRefs{requirements[0], maps.Collect(t.meta.Refs())}
	return t.swap(ctx, requirements, append(updates, table.NewRemoveSnapshotsUpdate(ids, false)))
}

// noNewRefs adds to a requirement that the table has no refs but the known ones, since
// a ref would go with its snapshot. The REST protocol cannot say that, so there it is
// checked just before the request.
type noNewRefs struct {
	table.Requirement
	known map[string]table.SnapshotRef
}

func (r noNewRefs) MarshalJSON() ([]byte, error) { return json.Marshal(r.Requirement) }

func (r noNewRefs) Validate(meta table.Metadata) error {
	for name := range meta.Refs() {
		if _, ok := r.known[name]; !ok {
			return lake.ErrLostRace
		}
	}
	return r.Requirement.Validate(meta)
}
