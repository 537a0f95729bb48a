package refresh

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/testhook"
)

// world is what one statement sees: the schemas and views of one version, and
// each base table as it was when first asked for. All the views of a refresh
// therefore reflect the same snapshots, whatever is committed to the lake meanwhile.
type world struct {
	*Manager
	at *store.Snapshot
	// now is the one time that all its views see.
	now time.Time
	// earlier holds the snapshots that a resumed statement goes back to, by [table.key].
	earlier map[string]*lake.Snapshot

	tables  memo[string, *lake.Table]
	sizes   memo[string, lake.Size]
	changes memo[changeKey, *delta.Change]
}

func (m *Manager) worldAt(ctx context.Context, at *store.Snapshot) *world {
	return &world{Manager: m, at: at, now: testhook.Now(ctx).UTC().Truncate(time.Microsecond)}
}

// latestWorld is for statements that only read.
func (m *Manager) latestWorld(ctx context.Context) (*world, error) {
	at, err := m.store.Snapshot(ctx)
	return m.worldAt(ctx, at), err
}

// table is a base table at one snapshot.
type table struct {
	*lake.Table
	key     string // the [ast.TableName.Key] that names it
	current *lake.Snapshot
}

// locate returns where to look for a table.
func (w *world) locate(name ast.TableName) (lake.Location, error) {
	if s := w.at.Schema(name.Schema); s != nil {
		if at, found := s.Locate(name.Name); found {
			return locationAt(w.at, at), nil
		}
	}
	return lake.Location{}, fault.New(fault.UndefinedTable, "table %q does not exist", name.TableKey())
}

// load returns a table's metadata, which all references to the table share.
func (w *world) load(ctx context.Context, name ast.TableName) (*lake.Table, error) {
	return w.tables.get(name.TableKey(), func() (*lake.Table, error) {
		at, err := w.locate(name)
		if err != nil {
			return nil, err
		}
		return w.lake.Load(ctx, at, name.Name)
	})
}

// preload loads the tables that views read, asking each catalog for its own together.
// A failure is kept for the views of that table.
func (w *world) preload(ctx context.Context, views []*store.View) {
	w.loadTogether(ctx, tablesRead(views))
}

func tablesRead(views []*store.View) (names []ast.TableName) {
	for _, v := range views {
		for _, t := range v.Tables {
			names = append(names, nameOf(t))
		}
	}
	return names
}

func (w *world) loadTogether(ctx context.Context, wanted []ast.TableName) {
	bySchema, seen := map[*store.Schema][]ast.TableName{}, map[[2]string]bool{}
	for _, t := range wanted {
		if id := [2]string{t.Schema, t.Name}; !seen[id] {
			seen[id] = true
			if at, err := w.locate(t); err == nil && at.Path == "" {
				s := w.at.Schema(t.Schema)
				bySchema[s] = append(bySchema[s], t)
			}
		}
	}
	var group sync.WaitGroup
	for s, tables := range bySchema {
		group.Go(func() {
			names := make([]string, len(tables))
			for i, t := range tables {
				names[i] = t.Name
			}
			for i, loaded := range w.lake.LoadAll(ctx, locationAt(w.at, *s.Catalog), names) {
				_, _ = w.tables.get(tables[i].TableKey(), func() (*lake.Table, error) { return loaded.Table, loaded.Err })
			}
		})
	}
	group.Wait()
}

// size returns what the manifests say of a table's rows.
func (w *world) size(ctx context.Context, t *table) (lake.Size, error) {
	return w.sizes.get(t.key, func() (lake.Size, error) { return t.current.Size(ctx) })
}

// table returns the named table at the snapshot that the name refers to.
func (w *world) table(ctx context.Context, name ast.TableName) (*table, error) {
	loaded, err := w.load(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &table{Table: loaded, key: name.Key()}
	if t.current = w.earlier[t.key]; t.current != nil {
		return t, nil
	}
	switch ref := name.Ref; ref.Kind {
	case ast.SnapshotRef:
		t.current, err = loaded.Version(ref.Snapshot)
	case ast.NamedRef:
		t.current, err = loaded.Ref(ref.Name)
	case ast.TimeRef:
		t.current, err = loaded.AsOf(ref.Time)
	default:
		t.current = loaded.Current()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return t, nil
}

// nameOf returns a view's table as its SELECT names it.
func nameOf(t store.Table) ast.TableName {
	name := ast.TableName{Schema: t.Schema, Name: t.Name}
	if t.Ref != "" {
		name.Ref = ast.Ref{Kind: ast.NamedRef, Name: t.Ref}
	}
	return name
}

// tablesOf pins a view's base tables, and returns them in order of key.
func (w *world) tablesOf(ctx context.Context, def *store.Definition) ([]*table, error) {
	var tables []*table
	for _, key := range sortedKeys(def.Tables) {
		t, err := w.table(ctx, nameOf(def.Tables[key]))
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// boundSnapshots returns the tables' snapshots under the fields that a view has for them.
func boundSnapshots(def *store.Definition, tables []*table) map[string]*lake.Snapshot {
	snapshots := make(map[string]*lake.Snapshot, len(tables))
	for _, t := range tables {
		snapshots[t.key] = t.current.WithFields(def.Tables[t.key].Fields)
	}
	return snapshots
}

type changeKey struct {
	table   string
	from    int64
	options delta.Options
}

// change returns what has happened to t since a snapshot.
func (w *world) change(ctx context.Context, t *table, from *lake.Snapshot, options delta.Options) (*delta.Change, error) {
	return w.changes.get(changeKey{t.key, from.ID, options}, func() (*delta.Change, error) {
		return delta.Between(ctx, from, t.current, options)
	})
}

// memo computes each value once, however many goroutines ask for it.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil {
			m.values = map[K]func() (V, error){}
		}
		value = sync.OnceValues(compute)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}
