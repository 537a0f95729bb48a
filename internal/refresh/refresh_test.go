package refresh_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
)

const (
	sumsSelect = " AS SELECT g, SUM(v) AS total FROM lake.t GROUP BY g"
	createSums = "CREATE MATERIALIZED VIEW sums" + sumsSelect
)

func TestIncrementalRefreshReadsOnlyTheChange(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	require.Equal(t, history.Initial, f.lastEntry().Reason)
	f.refresh("sums", history.None, "")
	require.False(t, f.status()["sums"].Stale)

	f.write("INSERT INTO db.t VALUES ('a', 10), ('c', 7)")
	f.restart()
	require.True(t, f.status()["sums"].Stale)
	e := f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 13", "b 4", "c 7")
	require.Equal(t, []int64{2, 1, 1, 2}, []int64{e.RowsInserted, e.RowsDeleted, e.FilesRead, e.RowsRead})
	require.Equal(t, f.snapshot().View("sums").Positions["lake.t"].Snapshot, e.Snapshots[0].To)
	e.ID = 3 // after the creation and the idle refresh
	require.Equal(t, e, f.lastEntry())
	require.Zero(t, f.duck.calls.Load(), "a maintained view needs no DuckDB")
}

func TestFullRefreshCountsNetRows(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	for _, changed := range []int64{1, 0} {
		before := f.snapshot().View("sums").Version
		entries, err := f.Refresh(t.Context(), refresh.Request{All: true, Full: true})
		require.NoError(t, err)
		require.Equal(t, history.Requested, entries[0].Reason)
		require.Equal(t, []int64{changed, changed}, []int64{entries[0].RowsInserted, entries[0].RowsDeleted})
		require.Equal(t, before+changed, f.snapshot().View("sums").Version)
	}
}

func TestReasonsForFullRefresh(t *testing.T) {
	for reason, cause := range map[history.Reason]func(*fixture){
		history.Requested:               func(f *fixture) { f.must("ALTER MATERIALIZED VIEW sums SET (refresh_mode = 'full')") },
		history.TooManyDeletedPositions: func(f *fixture) { f.must("ALTER MATERIALIZED VIEW sums SET (max_deleted_positions = 1)") },
		history.SnapshotExpired:         func(f *fixture) { f.write("VACUUM db.t") },
		history.TableReplaced: func(f *fixture) {
			f.write("DROP TABLE db.t; CREATE TABLE db.t (v int, g string); INSERT INTO db.t VALUES (4, 'b')")
		},
		history.PlanChanged:  func(f *fixture) { f.edit("sums", func(v *store.View) { v.Fingerprint = "of an older planner" }) },
		history.StateDamaged: func(f *fixture) { f.edit("sums", func(v *store.View) { v.State = nil }) },
	} {
		t.Run(string(reason), func(t *testing.T) {
			f := newFixture(t)
			f.must(createSums, "CREATE MATERIALIZED VIEW strict WITH (refresh_mode = 'incremental', max_deleted_positions = 2)"+sumsSelect)
			f.write("DELETE FROM db.t WHERE g = 'a'")
			cause(f)
			require.NotEmpty(t, f.refresh("sums", history.Full, reason).Detail)
			f.requireRows("sums", "b 4")

			if reason == history.SnapshotExpired || reason == history.TableReplaced {
				_, err := f.Refresh(t.Context(), refresh.Request{Views: []string{"strict"}})
				require.ErrorContains(t, err, string(reason))
				f.requireRows("strict", "a 3", "b 4")
				_, err = f.Refresh(t.Context(), refresh.Request{Views: []string{"strict"}, Full: true})
				require.NoError(t, err)
			} else {
				f.refresh("strict", history.Incremental, "")
			}
			f.requireRows("strict", "b 4")

			f.must("ALTER MATERIALIZED VIEW sums SET (refresh_mode = 'auto')")
			f.write("INSERT INTO db.t (g, v) VALUES ('b', 1)")
			f.restart()
			f.refresh("sums", history.Incremental, "")
			f.requireRows("sums", "b 5")
		})
	}
}

func TestRewriteOfALargeTableIsCheaperInFull(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.big (v int) TBLPROPERTIES ('write.delete.mode' = 'copy-on-write'); INSERT INTO db.big SELECT range::int FROM range(1010000)")
	f.must("CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) FROM lake.big")
	f.write("DELETE FROM db.big WHERE v % 1000 = 7")
	f.refresh("v", history.Full, history.Cheaper)
	f.requireRows("v", "1008990")
}

func TestErrorOnRowsThatNeverMetIsNotTheUsers(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.u (g string, w int); INSERT INTO db.u VALUES ('b', 2)")
	f.must("CREATE MATERIALIZED VIEW v AS SELECT 8 / (v - w) FROM lake.t JOIN lake.u USING (g)")
	// Each old row would divide by zero with the other table's new one.
	f.write("UPDATE db.t SET v = 2 WHERE g = 'b'; UPDATE db.u SET w = 4")
	f.refresh("v", history.Full, history.EvaluationError)
	f.requireRows("v", "-4")
}

func TestFailedViewIsLeftOutOfTheCommit(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW ratios AS SELECT 4 / v FROM lake.t")
	f.write("INSERT INTO db.t VALUES ('z', 0)")
	version := f.snapshot().Version
	entries, err := f.Refresh(t.Context(), refresh.Request{All: true})
	require.Equal(t, fault.DivisionByZero, fault.CodeOf(err))
	require.Equal(t, []history.Status{history.Failed, history.Success}, []history.Status{entries[0].Status, entries[1].Status})
	require.Equal(t, version+1, f.snapshot().Version)
	f.requireRows("ratios", "4", "2", "1")
	f.requireRows("sums", "a 3", "b 4", "z 0")
	require.NotEmpty(t, f.status()["ratios"].Error)

	f.write("UPDATE db.t SET v = 4 WHERE v = 0")
	f.refresh("ratios", history.Incremental, "")
	f.requireRows("ratios", "4", "2", "1", "1")
	require.Empty(t, f.status()["ratios"].Error)
}

func (f *fixture) files(pattern string) []string {
	var found []string
	require.NoError(f, filepath.WalkDir(f.dir, func(path string, _ os.DirEntry, err error) error {
		if matches, _ := filepath.Match(pattern, filepath.Base(path)); matches {
			found = append(found, path)
		}
		return err
	}))
	require.NotEmpty(f, found)
	return found
}

func TestMissingFiles(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	first := f.files("*.parquet")[0]
	f.write("DELETE FROM db.t WHERE v = 1")
	require.NoError(t, os.Rename(first, first+".away"))
	f.restart()
	_, err := f.Refresh(t.Context(), refresh.Request{All: true})
	require.Equal(t, fault.MissingFile, fault.CodeOf(err))
	e := f.lastEntry()
	require.Equal(t, history.Failed, e.Status)
	require.Equal(t, history.Incremental, e.Type)
	require.Contains(t, e.Detail, filepath.Base(first))

	// A file that only the recorded snapshot needs can be done without.
	require.NoError(t, os.Rename(first+".away", first))
	f.write("OPTIMIZE db.t REWRITE DATA USING BIN_PACK")
	require.NoError(t, os.Remove(first))
	f.refresh("sums", history.Full, history.SnapshotExpired)
	f.requireRows("sums", "a 2", "b 4")
}

func TestLostSegmentIsRebuilt(t *testing.T) {
	f := newFixture(t)
	f.write("INSERT INTO db.t SELECT 'n', range::int + 10 FROM range(20000)")
	f.must("CREATE MATERIALIZED VIEW v AS SELECT v FROM lake.t")
	require.NoError(t, os.Remove(f.files("*.seg")[0]))
	f.restart()
	require.True(t, f.status()["v"].Stale)
	require.EqualValues(t, 20003, f.refresh("v", history.Full, history.StateDamaged).RowsInserted)
	f.refresh("v", history.None, "")
}

func TestCommitDuringRefreshIsLeftForTheNext(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW top AS SELECT SUM(total) - (SELECT SUM(v) FROM lake.t) FROM sums")
	f.write("INSERT INTO db.t VALUES ('b', 20)")
	f.onOpen = func() {
		_, err := f.sandbox.Exec(t.Context(), "INSERT INTO db.t VALUES ('b', 300)")
		assert.NoError(t, err)
	}
	_, err := f.Refresh(t.Context(), refresh.Request{All: true})
	require.NoError(t, err)
	f.requireRows("sums", "a 3", "b 24")
	f.requireRows("top", "0")
	require.True(t, f.status()["sums"].Stale)
	f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 3", "b 324")
}

func TestCancelledRefreshIsOnRecord(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.onOpen = cancel
	_, err := f.Refresh(ctx, refresh.Request{All: true})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, history.Failed, f.lastEntry().Status)
	f.requireRows("sums", "a 3", "b 4")
	f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 3", "b 5")
}

func TestChangedColumns(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	// The view is made to remember other columns than the table has.
	remember := func(change func(*store.Table)) {
		f.restart()
		f.edit("sums", func(v *store.View) {
			table := v.Tables["lake.t"]
			change(&table)
			v.Tables = map[string]store.Table{"lake.t": table}
		})
	}
	remember(func(table *store.Table) {
		unused := table.Fields[0]
		unused.Name, unused.ID = "dropped", 99
		table.Fields = append(table.Fields, unused)
	})
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 3", "b 5")

	f.write("DROP TABLE db.t; CREATE TABLE db.t (g string, other int)")
	_, err := f.Refresh(t.Context(), refresh.Request{All: true})
	require.Equal(t, fault.UndefinedColumn, fault.CodeOf(err))
	require.Contains(t, f.status()["sums"].Error, `column "v", which the view uses, was dropped from lake.t`)
	f.requireRows("sums", "a 3", "b 5")

	f.write("DROP TABLE db.t; CREATE TABLE db.t (g string, v double); INSERT INTO db.t VALUES ('x', 0.5)")
	f.refresh("sums", history.Full, history.TableReplaced)
	f.requireRows("sums", "x 0.5")
}
