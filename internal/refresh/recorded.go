package refresh

import (
	"context"
	"fmt"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// Record is all that a view's rows reflect.
type Record struct {
	// Query is the view's SELECT, with the time that it last saw in place of the clock.
	Query *ast.Query
	// Tables holds the snapshots, by [ast.TableName.Key].
	Tables map[string]*lake.Snapshot
	// Views has each view that Query reads, with the rows that it had then.
	Views *store.Snapshot

	releases []func()
}

// Close frees the record.
func (r *Record) Close() {
	for _, release := range r.releases {
		release()
	}
}

// Recorded returns what a view last read, and fails if that can no longer be
// read. The caller closes the record.
func (m *Manager) Recorded(ctx context.Context, v *store.View, at *store.Snapshot) (*Record, error) {
	w := m.worldAt(ctx, at)
	p, err := w.planOf(ctx, v.Definition)
	if err != nil {
		return nil, err
	}
	r := &Record{Query: atTime(p.query, v.Clock), Views: at}
	if r.Tables, err = w.recordedTables(ctx, v); err == nil {
		err = w.rewindInputs(ctx, v, r)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (w *world) recordedTables(ctx context.Context, v *store.View) (map[string]*lake.Snapshot, error) {
	tables, err := w.tablesOf(ctx, v.Definition)
	if err != nil {
		return nil, err
	}
	snapshots := map[string]*lake.Snapshot{}
	for _, t := range tables {
		seen := v.Positions[t.key]
		snapshot, kept := t.Snapshot(seen.Snapshot)
		if seen.UUID != t.UUID {
			return nil, recordGone(v, "table %s has been replaced", t.key)
		} else if !kept {
			return nil, recordGone(v, "snapshot %d of %s has expired", seen.Snapshot, t.key)
		}
		snapshots[t.key] = snapshot.WithFields(v.Tables[t.key].Fields)
	}
	return snapshots, nil
}

// rewindInputs takes the views of r back to the versions that v saw.
func (w *world) rewindInputs(ctx context.Context, v *store.View, r *Record) error {
	for _, name := range sortedKeys(v.Inputs) {
		seen, now := v.Inputs[name], w.at.View(name)
		if now == nil || now.ID != seen.ID {
			return recordGone(v, "the view %s has been replaced", name)
		}
		change, logged := now.Since(seen.Version)
		if !logged {
			return recordGone(v, "the view %s no longer keeps its changes since then", name)
		}
		rewound, release, err := w.store.Rewind(ctx, r.Views, name, change)
		if err != nil {
			return err
		}
		r.Views, r.releases = rewound, append(r.releases, release)
	}
	return nil
}

func recordGone(v *store.View, format string, args ...any) error {
	return fault.New(fault.WrongState, "what %s last read is gone: %s", v.Name, fmt.Sprintf(format, args...)).WithHint("Refresh the view first.")
}
