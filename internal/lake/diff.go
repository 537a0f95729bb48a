package lake

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/mvd/mvd/internal/fault"
)

// FileChange is a data file as two snapshots have it. Old is nil for a file that
// was added, and New for one that was removed. With both, its deletes differ,
// though they may come to the same positions.
type FileChange struct{ Old, New *File }

// Diff compares the live files of two snapshots of a table, which need not
// descend from one another. A nil from is the empty table. Files of both sides
// are read under the schema of to's table.
//
// The data manifests that the snapshots share are read only if a delete has come
// or gone, and the delete manifests only if they may bear on a changed file.
func Diff(ctx context.Context, from, to *Snapshot) ([]FileChange, error) {
	return diff(ctx, from, to, false)
}

// DiffLineage is [Diff] for a reader of row lineage: a file whose rows have been
// given other ids is removed and added again.
func DiffLineage(ctx context.Context, from, to *Snapshot) ([]FileChange, error) {
	return diff(ctx, from, to, true)
}

func diff(ctx context.Context, from, to *Snapshot, lineage bool) (_ []FileChange, err error) {
	defer fault.Recover(&err)
	t := to.Table
	relisted := false
	defer func() {
		if !relisted { // which only the cached manifests show, so they must stay
			t.doubt(&err)
		}
	}()
	if from == nil {
		from = t.empty
	}
	if from.Table.UUID != t.UUID && from != from.Table.empty {
		return nil, fault.New(fault.WrongState, "snapshots %d and %d belong to different tables", from.ID, to.ID).
			WithHint("The table was dropped and made again. Read it in full.")
	}
	gone, shared, come, err := compareLists(ctx, from, to)
	if err != nil {
		return nil, err
	}
	if len(gone.data)+len(gone.deletes)+len(come.data)+len(come.deletes) == 0 {
		return nil, nil
	}
	// An old manifest's partition spec may since have left the metadata.
	before, err := from.Table.loadSide(ctx, gone)
	if err != nil {
		return nil, err
	}
	after, err := t.loadSide(ctx, come)
	if err != nil {
		return nil, err
	}
	same := func(a, b *entry) bool {
		return b != nil && a.id() == b.id() && (!lineage || a.firstRowID == b.firstRowID)
	}
	var kept, removed, added []*entry
	for _, e := range before.data {
		if other := after.byPath[e.path]; same(e, other) {
			kept = append(kept, other)
		} else {
			removed = append(removed, e)
		}
	}
	for _, e := range after.data {
		if !same(e, before.byPath[e.path]) {
			added = append(added, e)
		}
	}
	if err := t.checkNotListed(added, shared.data); err != nil {
		relisted = true
		return nil, err
	}
	var hit []*entry
	keys := newKeyResolver(t)
	if len(kept)+len(shared.data) > 0 {
		hit, err = t.filesHit(ctx, keys, changedDeletes(before.deletes, after.deletes), kept, shared.data, before.byPath, after.byPath)
		if err != nil {
			return nil, err
		}
	}
	sharedDeletes, err := t.deletesAbout(ctx, slices.Concat(removed, added, hit), shared.deletes)
	if err != nil {
		return nil, err
	}
	d := differ{table: t, old: indexDeletes(keys, sharedDeletes, before.deletes), new: indexDeletes(keys, sharedDeletes, after.deletes)}
	if err := cmp.Or(d.add(removed, true, false), d.add(added, false, true), d.add(hit, true, true)); err != nil {
		return nil, err
	}
	return d.changes, nil
}

// compareLists divides the manifests of two snapshots into those of from alone,
// of both, and of to alone.
func compareLists(ctx context.Context, from, to *Snapshot) (gone, shared, come manifestSet, err error) {
	if from.ID == to.ID && from.list == to.list {
		return gone, shared, come, nil
	}
	before, err := from.manifests(ctx)
	if err != nil {
		return gone, shared, come, err
	}
	after, err := to.manifests(ctx)
	if err != nil {
		return gone, shared, come, err
	}
	unmatched := make(map[manifestID]bool, len(before))
	for _, ref := range before {
		unmatched[ref.manifestID] = true
	}
	for _, ref := range after {
		if unmatched[ref.manifestID] {
			delete(unmatched, ref.manifestID)
			shared.add(ref)
		} else {
			come.add(ref)
		}
	}
	for _, ref := range before {
		if unmatched[ref.manifestID] {
			gone.add(ref)
		}
	}
	return gone, shared, come, nil
}

// side holds the entries of the manifests that only one snapshot has.
type side struct {
	data, deletes []*entry
	byPath        map[string]*entry
}

func (t *Table) loadSide(ctx context.Context, set manifestSet) (s side, err error) {
	if s.data, err = t.entries(ctx, set.data); err != nil {
		return s, err
	}
	s.byPath = make(map[string]*entry, len(s.data))
	for _, e := range s.data {
		if s.byPath[e.path] != nil {
			return s, listedTwice(e.path)
		}
		s.byPath[e.path] = e
	}
	s.deletes, err = t.entries(ctx, set.deletes)
	return s, err
}

// fileID is all that decides what an entry contributes to a snapshot. A path
// that is removed and added again is another file, to which other deletes apply.
type fileID struct {
	path, partition, target  string
	spec                     int
	sequence, offset, length int64
}

func (e *entry) id() fileID {
	return fileID{e.path, e.partition, e.target, e.spec.id, e.sequence, e.offset, e.length}
}

// changedDeletes returns the deletes that are in just one of two lists.
func changedDeletes(before, after []*entry) []*entry {
	const inBefore, inAfter = 1, 2
	sides := make(map[fileID]uint8, len(after))
	for _, e := range before {
		sides[e.id()] |= inBefore
	}
	for _, e := range after {
		sides[e.id()] |= inAfter
	}
	return slices.DeleteFunc(slices.Concat(before, after), func(e *entry) bool { return sides[e.id()] == inBefore|inAfter })
}

// filesHit returns the data files, among kept and the shared manifests, to which
// the changed deletes may apply. The maps hold the files of the other manifests.
func (t *Table) filesHit(ctx context.Context, keys *keyResolver, changed, kept []*entry, shared []manifestRef, before, after map[string]*entry) ([]*entry, error) {
	paths, all := map[string]bool{}, false
	named := make([]positionsByPath, len(changed))
	err := t.Parallel(ctx, len(changed), func(i int) (err error) {
		if e := changed[i]; e.target == "" && e.content == contentPositions {
			named[i], err = t.positionDeletes(ctx, e)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, e := range changed {
		all = all || e.content == contentEquality
		if e.target != "" {
			paths[e.target] = true
		}
		for path := range named[i] {
			paths[path] = true
		}
	}
	if all {
		rest, err := t.entries(ctx, shared)
		if err != nil {
			return nil, err
		}
		var hit []*entry
		index := indexDeletes(keys, changed)
		for _, e := range append(kept, rest...) {
			byKey, err := index.applyingByKey(e)
			if err != nil {
				return nil, err
			}
			if len(byKey) > 0 || paths[e.path] {
				hit = append(hit, e)
			}
		}
		return hit, nil
	}
	hit := slices.DeleteFunc(kept, func(e *entry) bool { return !paths[e.path] })
	maps.DeleteFunc(paths, func(path string, _ bool) bool { return before[path] != nil || after[path] != nil })
	if len(paths) == 0 {
		return hit, nil
	}
	manifests, err := t.loadManifests(ctx, shared)
	if err != nil {
		return nil, err
	}
	for _, m := range manifests {
		hit = append(hit, m.find(paths)...)
	}
	return hit, nil
}

func pathsOf(files []*entry) map[string]bool {
	paths := make(map[string]bool, len(files))
	for _, e := range files {
		paths[e.path] = true
	}
	return paths
}

// deletesAbout returns the deletes in some manifests that may apply to files. No
// delete is newer than its manifest, so one older than all the files is not read.
func (t *Table) deletesAbout(ctx context.Context, files []*entry, refs []manifestRef) ([]*entry, error) {
	if len(files) == 0 || len(refs) == 0 {
		return nil, nil
	}
	oldest := slices.MinFunc(files, func(a, b *entry) int { return cmp.Compare(a.sequence, b.sequence) }).sequence
	manifests, err := t.loadManifests(ctx, slices.DeleteFunc(slices.Clone(refs), func(ref manifestRef) bool { return ref.sequence < oldest }))
	if err != nil {
		return nil, err
	}
	var deletes []*entry
	paths := pathsOf(files)
	for _, m := range manifests {
		deletes = append(append(deletes, m.broad...), m.find(paths)...)
	}
	return deletes, nil
}

// checkNotListed fails if an added file is also in a shared manifest. It looks
// only in those at hand: reading the others would cost the size of the table.
func (t *Table) checkNotListed(added []*entry, shared []manifestRef) error {
	if len(added) == 0 || len(shared) == 0 {
		return nil
	}
	paths := pathsOf(added)
	for _, ref := range shared {
		if m, ok := peek[*manifest](t.lake.cache, t.manifestKey(ref)); ok {
			if twice := m.find(paths); len(twice) > 0 {
				return listedTwice(twice[0].path)
			}
		}
	}
	return nil
}

func (c FileChange) sameDeletes() bool {
	gone, _ := divideDeletes(c.Old.byKey, c.New.byKey)
	return len(gone) == 0 && len(c.Old.byKey) == len(c.New.byKey) && len(changedDeletes(c.Old.deletes, c.New.deletes)) == 0
}

type differ struct {
	table    *Table
	old, new deleteIndex
	changes  []FileChange
}

// add records data files that are live on the given sides, except those about
// which nothing has changed.
func (d *differ) add(files []*entry, before, after bool) (err error) {
	for _, e := range files {
		var c FileChange
		if before {
			if c.Old, err = d.table.newFile(e, d.old); err != nil {
				return err
			}
		}
		if after {
			if c.New, err = d.table.newFile(e, d.new); err != nil {
				return err
			}
		}
		if before && after && c.sameDeletes() {
			continue
		}
		if err := e.checkReadable(dataFile); err != nil {
			return err
		}
		d.changes = append(d.changes, c)
	}
	return nil
}
