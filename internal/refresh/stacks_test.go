package refresh_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/testhook"
)

func TestUpperViewCatchesUpAsFarAsTheLogReaches(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW near AS SELECT SUM(total) FROM sums", "CREATE MATERIALIZED VIEW far AS SELECT SUM(total) FROM sums")
	advance := func() {
		f.write("INSERT INTO db.t VALUES ('b', 1)")
		f.refresh("sums", history.Incremental, "")
	}
	for range 16 {
		advance()
	}
	f.restart()
	e := f.refresh("near", history.Incremental, "")
	require.EqualValues(t, 2, e.RowsRead, "the versions in between cancel")
	require.Empty(t, f.opened)
	f.requireRows("near", "23")

	advance()
	_, err := f.Recorded(t.Context(), f.snapshot().View("far"), f.snapshot())
	require.Equal(t, fault.WrongState, fault.CodeOf(err))
	require.Contains(t, f.refresh("far", history.Full, history.SnapshotExpired).Detail, "sums no longer keeps its changes")
	f.requireRows("far", "24")
	advance()
	f.refresh("far", history.Incremental, "")
	f.requireRows("far", "25")
}

func TestTheLogWaitsForViewsThatAreRefreshedAutomatically(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW middle AS SELECT SUM(total) AS total FROM sums",
		"CREATE MATERIALIZED VIEW top WITH (target_lag = '1h') AS SELECT total FROM middle")
	advance := func() {
		f.write("INSERT INTO db.t VALUES ('b', 1)")
		f.refresh("sums", history.Incremental, "")
	}
	start := f.snapshot().View("sums").Version
	for range 20 {
		advance()
	}
	f.restart()
	f.refresh("middle", history.Incremental, "")
	f.requireRows("middle", "27")

	advance()
	_, logged := f.snapshot().View("sums").Since(start + 4)
	require.False(t, logged, "the log shrinks once nobody waits")
}

func TestStackSeesOneSetOfSnapshots(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW gap AS SELECT SUM(x) FROM (SELECT total AS x FROM sums UNION ALL SELECT -v FROM lake.t) u")
	f.write("INSERT INTO db.t VALUES ('c', 8)")
	var writeErr error
	f.onOpen = func() { _, writeErr = f.sandbox.Exec(t.Context(), "INSERT INTO db.t VALUES ('d', 16)") }
	entries, err := f.Refresh(t.Context(), refresh.Request{Views: []string{"gap"}, Cascade: true})
	require.NoError(t, err)
	require.NoError(t, writeErr)
	require.Equal(t, history.Incremental, entries[1].Type)
	require.Equal(t, entries[0].Snapshots, entries[1].Snapshots)
	f.requireRows("gap", "0")
	require.True(t, f.status()["gap"].Stale)
}

// Two views share a plan, and a cached index of it, but not the time that they last saw.
func TestViewsOfOnePlanKeepTheirOwnClocks(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.ends (g string, day date); INSERT INTO db.ends VALUES ('a', DATE '2100-01-01'), ('b', DATE '2100-01-02')")
	for _, name := range []string{"x", "y"} {
		f.must(fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT SUM(v) FROM lake.t JOIN lake.ends USING (g) WHERE day >= CURRENT_DATE", name))
	}
	refreshOn := func(day int, views ...string) {
		ctx := testhook.WithClock(t.Context(), time.Date(2100, time.January, day, 0, 0, 0, 0, time.UTC))
		entries, err := f.Refresh(ctx, refresh.Request{Views: views})
		require.NoError(t, err)
		for _, e := range entries {
			require.Equal(t, history.Incremental, e.Type)
		}
	}
	refreshOn(2, "x")
	f.requireRows("x", "4")
	f.write("INSERT INTO db.t VALUES ('a', 8), ('b', 16)")
	refreshOn(1, "x", "y")
	f.requireRows("x", "31")
	f.requireRows("y", "31")
	f.write("INSERT INTO db.t VALUES ('a', 32)")
	refreshOn(2, "x", "y")
	f.requireRows("x", "20")
	f.requireRows("y", "20")
}

func TestViewOfTheInstantIsNeverCurrent(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v AS SELECT g FROM lake.t WHERE TIMESTAMP '2000-01-01' + v * INTERVAL '1 day' < NOW()")
	f.refresh("v", history.Incremental, "")
	require.True(t, f.status()["v"].Stale)
	f.requireRows("v", "a", "a", "b")
}

func TestExplainQueryBuildsNothing(t *testing.T) {
	f := newFixture(t)
	f.must(createSums)
	f.write("CREATE TABLE db.visits (g string, day date); INSERT INTO db.visits VALUES ('a', DATE '2026-01-01')")
	f.restart()
	before := f.snapshot().Version
	q, err := sqlparse.ParseQuery(`SELECT g, MAX(total), SUM(CURRENT_DATE - day) FROM lake.visits JOIN sums USING (g)
		WHERE day > CURRENT_DATE - 30 GROUP BY g`)
	require.NoError(t, err)
	lines, err := f.ExplainQuery(t.Context(), q)
	require.NoError(t, err)
	for _, want := range []string{
		"Maintained incrementally.", "state: per group", "Scan materialized view sums (", "that view's log",
		"only the rows whose day it has passed", "the whole input is evaluated at the old and the new time",
	} {
		require.Contains(t, strings.Join(lines, "\n"), want)
	}
	require.Empty(t, f.opened)
	require.Equal(t, before, f.snapshot().Version)
}
