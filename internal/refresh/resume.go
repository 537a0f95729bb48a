package refresh

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// A view that resumes keeps a file list for each table, as part of its state: a
// Replace collection with a copy of each manifest under its path, and a listHead
// under listHeadKey. A refresh writes only the manifests that are new.
const (
	listPrefix  = "files of "
	listHeadKey = "\x00"
	// listBatch is the number of manifests that are fetched together.
	listBatch = 32
)

type listHead struct {
	Snapshot int64           `json:"snapshot"`
	Record   json.RawMessage `json:"record"`
	Paths    []string        `json:"paths"`
}

func resumes(def *store.Definition) bool {
	return def.Options[ast.OptionOnSnapshotExpiry] == "resume" && def.Fingerprint != "" && mode(def) != modeFull
}

func lookUp(list *store.Collection, key string) (value []byte, err error) {
	var keys vector.Strings
	keys.Add([]byte(key))
	err = list.Lookup(&keys, func(_ int, found []byte, _ int64) error {
		value = bytes.Clone(found)
		return nil
	})
	return value, err
}

// headOf returns the zero head for an empty list.
func headOf(list *store.Collection) (head listHead, err error) {
	encoded, err := lookUp(list, listHeadKey)
	if encoded != nil && json.Unmarshal(encoded, &head) != nil {
		err = fault.New(fault.DamagedState, "a saved file list is invalid")
	}
	return head, err
}

// restore returns the expired snapshot of a table that t's view reflects, or nil
// if the view has not saved it.
func (t *task) restore(table *table, id int64) (*lake.Snapshot, error) {
	list := t.old.State[listPrefix+table.key]
	head, err := headOf(list)
	if err != nil || head.Snapshot != id || !resumes(t.def) {
		return nil, err
	}
	return table.Restore(head.Record, func(path string) ([]byte, error) { return lookUp(list, path) })
}

// saveLists brings the file lists of t's fresh view to the snapshots that it reflects.
func (r *run) saveLists(ctx context.Context, t *task) error {
	v := t.fresh
	state := map[string]*store.Collection{}
	maps.Copy(state, v.State)
	for _, table := range t.tables {
		name := listPrefix + table.key
		if !resumes(t.def) || table.current.ID == 0 {
			delete(state, name)
			continue
		}
		patch := r.store.NewChange(store.Replace)
		t.releases = append(t.releases, patch.Discard)
		if err := patchList(ctx, patch.Writer(), state[name], table); err != nil {
			return err
		}
		sealed, err := patch.Seal(ctx)
		if err != nil {
			return err
		}
		state[name] = state[name].With(sealed)
	}
	v.State = state
	return nil
}

// patchList writes what turns list into that of a table's current snapshot.
func patchList(ctx context.Context, w *store.Writer, list *store.Collection, table *table) error {
	old, err := headOf(list)
	if err != nil || old.Snapshot == table.current.ID {
		return err
	}
	head := listHead{Snapshot: table.current.ID}
	if head.Record, head.Paths, err = table.current.Save(ctx); err != nil {
		return err
	}
	obsolete := make(map[string]bool, len(old.Paths))
	for _, path := range old.Paths {
		obsolete[path] = true
	}
	var added []string
	for _, path := range head.Paths {
		if !obsolete[path] {
			added = append(added, path)
		}
		delete(obsolete, path)
	}
	for path := range obsolete {
		w.Add([]byte(path), nil, 0)
	}
	for paths := range slices.Chunk(added, listBatch) {
		copies := make([][]byte, len(paths))
		err := lake.Parallel(ctx, len(paths), func(i int) (err error) {
			copies[i], err = table.ReadForSaving(ctx, paths[i])
			return err
		})
		if err != nil {
			return err
		}
		for i, path := range paths {
			w.Add([]byte(path), copies[i], 1)
		}
	}
	encoded, err := json.Marshal(head)
	w.Add([]byte(listHeadKey), encoded, 1)
	return err
}
