package refresh

import (
	"cmp"
	"context"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// Pin returns the snapshot that q reads of each base table, by key. Its
// other names must be views or system views.
func (m *Manager) Pin(ctx context.Context, q *ast.Query, at *store.Snapshot) (map[string]*lake.Snapshot, error) {
	c := m.worldAt(ctx, at).newCatalog(ctx, nil, nil)
	snapshots := map[string]*lake.Snapshot{}
	if len(q.Tables) > 1 {
		c.world.loadTogether(ctx, q.Tables)
	}
	for _, name := range q.Tables {
		if _, ok := c.local(name); ok {
			continue
		}
		t, err := c.world.table(ctx, name)
		if fault.CodeOf(err) == fault.UndefinedTable {
			hint := cmp.Or(fault.Suggest(name.String(), append(c.candidates(), history.SystemViews()...)),
				"Name a table as schema.table, after CREATE EXTERNAL SCHEMA. SHOW MATERIALIZED VIEWS lists the views.")
			return nil, fault.New(fault.UndefinedTable, "table or view %q does not exist", name.String()).WithHint("%s", hint).At(q.Source, name.Pos)
		} else if err != nil {
			return nil, err
		}
		snapshots[t.key] = t.current
	}
	return snapshots, nil
}
