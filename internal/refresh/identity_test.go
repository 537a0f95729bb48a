package refresh_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

func TestReplacementThatKeepsTheUUID(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	// The view is made to remember other field ids, and another line of history.
	f.edit("sums", func(v *store.View) {
		table, seen := v.Tables["lake.t"], v.Positions["lake.t"]
		table.Fields = slices.Clone(table.Fields)
		for i := range table.Fields {
			table.Fields[i].ID += 100
		}
		seen.Snapshot++
		v.Tables, v.Positions = map[string]store.Table{"lake.t": table}, map[string]store.Position{"lake.t": seen}
	})
	f.refresh("sums", history.Full, history.TableReplaced)
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 3", "b 5")
}

func TestQueryReferencesAfterRollback(t *testing.T) {
	f := newFixture(t)
	f.write("INSERT INTO db.t VALUES ('b', 1); ALTER TABLE db.t ROLLBACK 1")
	table, _, _ := f.table()
	first, abandoned := table.Snapshots()[0].ID, table.Snapshots()[1].ID
	for clause, want := range map[string]int64{
		"FOR VERSION AS OF " + strconv.FormatInt(abandoned, 10): abandoned,
		"FOR VERSION AS OF 'main'":                              first,
		"FOR TIMESTAMP AS OF '2999-01-01 00:00:00'":             first,
	} {
		q, err := sqlparse.ParseQuery("SELECT * FROM lake.t " + clause)
		require.NoError(t, err)
		pinned, err := f.Pin(t.Context(), q, f.snapshot())
		require.NoError(t, err)
		require.Equal(t, want, pinned[q.Tables[0].Key()].ID, clause)
	}
}
