package mvd

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// SnapshotRange names two states of a table by their snapshot ids. To need not
// descend from From.
type SnapshotRange struct {
	// From is the earlier state; 0 is the empty table.
	From int64
	// To is the later state; 0 is the current one.
	To int64
}

// Changes returns the net rows by which a base table, named "schema.table" as in
// SQL, differs between two snapshots. A last column, _weight, has the number of
// copies inserted, or if negative deleted. The columns are the table's present ones.
// Rewritten files are compared row by row, whatever their snapshots claim.
func (db *DB) Changes(ctx context.Context, table string, between SnapshotRange) (*Rows, error) {
	return db.stream(ctx, func(ctx context.Context) (*result.Rows, error) {
		t, change, err := db.diff(ctx, table, between)
		if err != nil {
			return nil, err
		}
		return db.engine.Queries.Changes(ctx, change, t.Fields())
	})
}

// ChangedFiles returns the data files behind [DB.Changes], without reading them.
// Its columns are path, status ("added", "removed", or "changed" for a file whose
// deleted positions differ), rows_inserted and rows_deleted.
func (db *DB) ChangedFiles(ctx context.Context, table string, between SnapshotRange) (*Rows, error) {
	return db.stream(ctx, func(ctx context.Context) (*result.Rows, error) {
		_, change, err := db.diff(ctx, table, between)
		if err != nil {
			return nil, err
		}
		text, count := vector.Of(vector.String), vector.Of(vector.BigInt)
		fields := []vector.Field{
			{Name: "path", Type: text}, {Name: "status", Type: text}, {Name: "rows_inserted", Type: count}, {Name: "rows_deleted", Type: count},
		}
		b := vector.NewBatch(vector.Types(fields))
		for _, f := range change.Files() {
			b.Cols[0].AppendBytes([]byte(f.Path))
			b.Cols[1].AppendBytes([]byte(f.Status))
			b.Cols[2].AppendInt(f.Inserted)
			b.Cols[3].AppendInt(f.Deleted)
			b.Len++
		}
		return result.Of("SELECT", fields, b), nil
	})
}

func (db *DB) diff(ctx context.Context, table string, between SnapshotRange) (*lake.Table, *delta.Change, error) {
	to, err := db.currentSnapshot(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	t := to.Table
	from, err := findSnapshot(t, table, between.From)
	if err == nil && between.To != 0 {
		to, err = findSnapshot(t, table, between.To)
	}
	if err != nil {
		return nil, nil, err
	}
	change, err := delta.Between(ctx, from, to, delta.Options{DistrustCompaction: true})
	return t, change, err
}

func (db *DB) currentSnapshot(ctx context.Context, table string) (*lake.Snapshot, error) {
	parts, err := token.Scan(table)
	if err != nil {
		return nil, err
	}
	notBase := fault.New(fault.UndefinedTable, "%q is not the name of a base table", table).
		WithHint("Write SCHEMA.TABLE, where SCHEMA is an external schema.")
	if len(parts) != 3 || !parts[0].IsName() || !parts[1].Is(".") || !parts[2].IsName() {
		return nil, notBase
	}
	at, err := db.engine.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	name := ast.TableName{Schema: parts[0].Value, Name: parts[2].Value}
	tables, err := db.engine.Views.Pin(ctx, &ast.Query{Tables: []ast.TableName{name}}, at)
	if err == nil && tables[name.Key()] == nil {
		err = notBase
	}
	return tables[name.Key()], err
}

// snapshotsListed is how many snapshot ids a hint offers.
const snapshotsListed = 10

func findSnapshot(t *lake.Table, name string, id int64) (*lake.Snapshot, error) {
	if s, ok := t.Snapshot(id); ok {
		return s, nil
	}
	ids := []string{"0 (the empty table)"}
	all := slices.SortedStableFunc(slices.Values(t.Snapshots()), func(a, b *lake.Snapshot) int { return a.Time.Compare(b.Time) })
	for _, s := range all[max(len(all)-snapshotsListed, 0):] {
		ids = append(ids, strconv.FormatInt(s.ID, 10))
	}
	return nil, fault.New(fault.UndefinedObject, "table %s has no snapshot %d; it may have expired", name, id).
		WithHint("Its snapshots include, oldest first: %s.", strings.Join(ids, ", "))
}
