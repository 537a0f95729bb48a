package scheduler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
)

const total = " AS SELECT sum(v) AS n FROM lake.t;"

func TestViewsOnViewsFollowACommit(t *testing.T) {
	f := newFixture(t)
	var told atomic.Bool
	f.start(scheduler.Config{Refreshed: func(views []string) { told.Store(slices.Contains(views, "top")) }})
	f.must(`CREATE MATERIALIZED VIEW low AUTO REFRESH YES AS SELECT g, sum(v) AS s FROM lake.t GROUP BY g;
		CREATE MATERIALIZED VIEW top AUTO REFRESH YES AS SELECT sum(s) AS n FROM low`)
	f.awaitPolls("top")
	told.Store(false)
	f.write("INSERT INTO db.t VALUES ('b', 2)")
	f.awaitValue("top", "3")
	f.await("the hook", told.Load)
	entries := f.automatic()
	require.Len(t, entries, 2)
	require.Equal(t, entries[0].Start, entries[1].Start, "they share a refresh")

	f.must("ALTER MATERIALIZED VIEW low RENAME TO lower")
	f.write("INSERT INTO db.t VALUES ('b', 4)")
	f.awaitValue("top", "7")
	require.ErrorContains(t, f.try("DROP MATERIALIZED VIEW lower"), "top")
	f.must("DROP MATERIALIZED VIEW lower CASCADE")
	f.await("no views", func() bool { return len(f.scheduler.Status()) == 0 })
}

func TestTargetLagUnderSteadyCommits(t *testing.T) {
	f := newFixture(t)
	f.must(`CREATE MATERIALIZED VIEW low AS SELECT g, count(*) AS c FROM lake.t GROUP BY g;
		CREATE MATERIALIZED VIEW top WITH (target_lag = '1s') AS SELECT sum(c) AS n FROM low`)
	f.start(scheduler.Config{})
	const commits = 12
	seen := 1
	for rows := 2; rows <= commits; rows++ {
		f.write("INSERT INTO db.t VALUES ('a', 1)")
		f.awaitPolls("top")
		count, err := strconv.Atoi(f.value("top"))
		require.NoError(t, err)
		require.True(t, seen <= count && count <= rows, "%d after %d, with %d rows", count, seen, rows)
		s := f.status("top")
		require.Equal(t, s.Lag > time.Second, s.Missed)
		seen = count
	}
	f.awaitValue("top", strconv.Itoa(commits))
	require.Equal(t, "manual", f.status("low").Policy)
}

func TestOnePollServesAllViews(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE EXTERNAL SCHEMA again FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'")
	for i, schema := range []string{"lake", "again", "lake", "again"} {
		f.must(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AUTO REFRESH YES AS SELECT sum(v) + %d AS n FROM %s.t", i, i, schema))
	}
	f.start(scheduler.Config{LocalPoll: 100_000 * time.Hour})
	f.await("the poll", func() bool { return !f.status("v0").Checked.IsZero() && !f.status("v3").Checked.IsZero() })
	f.stop()
	require.EqualValues(t, 1, f.polls.Load())
}

func TestIdlePollsWriteNothing(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW soon AUTO REFRESH YES" + total +
		"CREATE MATERIALIZED VIEW often AUTO REFRESH YES INTERVAL 1" + total +
		"CREATE MATERIALIZED VIEW lagging WITH (target_lag = '1s')" + total +
		"CREATE MATERIALIZED VIEW lucky AUTO REFRESH YES AS SELECT sum(v) + random() AS n FROM lake.t;" +
		"CREATE MATERIALIZED VIEW timely AUTO REFRESH YES AS SELECT sum(v) AS n, now() AS t FROM lake.t")
	// Polls go on while another holds the write lock.
	before := f.snapshot().Version
	tx, err := f.user.Store.Begin(t.Context())
	require.NoError(t, err)
	defer tx.Close()
	f.start(scheduler.Config{})
	f.awaitPolls("soon")
	tx.Close()
	f.write("ALTER TABLE db.t ADD COLUMN extra int")
	due := f.status("often").NextRefresh
	f.await("a fixed time", func() bool { return f.status("often").Checked.After(due) })
	f.awaitPolls("soon")
	require.True(t, f.status("timely").Stale)
	f.stop()
	require.Equal(t, before, f.snapshot().Version)
	require.Zero(t, f.otherFiles.Load())
}

func TestManualViewHasALag(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v" + total)
	f.start(scheduler.Config{LocalPoll: quickPoll / 5})
	before := time.Now()
	f.write("INSERT INTO db.t VALUES ('b', 2)")
	after := time.Now()
	f.write("INSERT INTO db.t VALUES ('b', 2)")
	f.awaitPolls("v")
	s := f.status("v")
	require.True(t, s.Stale)
	require.GreaterOrEqual(t, s.Lag, s.Checked.Sub(after))
	require.LessOrEqual(t, s.Lag, time.Since(before)+time.Second)
	f.must("REFRESH MATERIALIZED VIEW v")
	f.await("no lag", func() bool { return !f.status("v").Stale })
	require.Empty(t, f.automatic())
}

func TestPauseResumeAndClear(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v AUTO REFRESH NO WITH (target_lag = '100ms')" + total)
	f.start(scheduler.Config{LocalPoll: quickPoll / 5})
	expect := func(policy string, automatic bool) {
		t.Helper()
		f.await(policy, func() bool { return f.status("v").Policy == policy })
		infos, err := f.user.Views.Status(t.Context())
		require.NoError(t, err)
		require.Equal(t, automatic, infos[0].AutoRefresh)
	}
	expect("paused", false)
	create, err := f.user.Views.ShowCreate(t.Context(), "v")
	require.NoError(t, err)
	require.Contains(t, create, "AUTO REFRESH NO")
	f.write("INSERT INTO db.t VALUES ('b', 2)")
	f.awaitPolls("v")
	require.Equal(t, "1", f.value("v"))

	f.must("ALTER MATERIALIZED VIEW v AUTO REFRESH YES")
	f.awaitValue("v", "3")
	f.await("a miss", func() bool { return f.status("v").Misses > 0 })
	f.must("ALTER MATERIALIZED VIEW v SET (target_lag = '')")
	expect("on commit", true)
	f.must("ALTER MATERIALIZED VIEW v AUTO REFRESH NO")
	expect("manual", false)
	f.must("ALTER MATERIALIZED VIEW v SET (schedule = '@daily')")
	expect("schedule @daily", true)
}

func TestSchemaChangesReplacementsAndBranches(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.u (v int); INSERT INTO db.u VALUES (1); ALTER TABLE db.u CREATE BRANCH b")
	f.must("CREATE MATERIALIZED VIEW v AUTO REFRESH YES AS SELECT max(v) AS n FROM lake.t;" +
		"CREATE MATERIALIZED VIEW branch AUTO REFRESH YES AS SELECT sum(v) AS n FROM lake.u FOR VERSION AS OF 'b'")
	f.start(scheduler.Config{})
	f.write("INSERT INTO db.u VALUES (2)")
	f.awaitPolls("branch")
	require.Empty(t, f.automatic())
	f.write("ALTER TABLE db.u CREATE OR REPLACE BRANCH b")
	f.awaitValue("branch", "3")

	f.write("ALTER TABLE db.t ALTER COLUMN v TYPE bigint")
	f.await("a rebuild", func() bool { return len(f.automatic()) == 2 })
	f.awaitPolls("v")
	require.Equal(t, history.SchemaChanged, f.automatic()[1].Reason)
	require.Len(t, f.automatic(), 2)

	f.write("DROP TABLE db.t")
	f.await("the failure", func() bool { return f.status("v").Failures > 0 })
	require.Contains(t, f.snapshot().View("v").Error, "does not exist")
	f.write("CREATE TABLE db.t (g string, v int); INSERT INTO db.t VALUES ('a', 9)")
	f.awaitValue("v", "9")
}

func TestFailureIsClearedWhenTheCatalogReturns(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v AUTO REFRESH YES" + total)
	f.start(scheduler.Config{})
	catalog := filepath.Join(f.dir, "sandbox", "catalog.db")
	require.NoError(t, os.Rename(catalog, catalog+".away"))
	f.await("the failure", func() bool { return f.status("v").Failures > 0 })
	require.NoError(t, os.Rename(catalog+".away", catalog))
	f.await("health", func() bool { s := f.status("v"); return s.Error == "" && s.Failures == 0 && !s.Stale })
	require.Empty(t, f.snapshot().View("v").Error)
}

// edit changes the stored record of a view.
func (f *fixture) edit(view string, change func(*store.Tx, *store.View)) {
	tx, err := f.user.Store.Begin(f.Context())
	require.NoError(f, err)
	defer tx.Close()
	v := *tx.Snapshot().View(view)
	change(tx, &v)
	tx.PutView(&v)
	require.NoError(f, tx.Commit(f.Context()))
}

func TestRestartRunsOnlyWhatWasMissed(t *testing.T) {
	f := newFixture(t)
	notSoon := fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24)
	f.must("CREATE MATERIALIZED VIEW missed AUTO REFRESH YES INTERVAL 1" + total +
		"CREATE MATERIALIZED VIEW nightly WITH (schedule = '" + notSoon + "')" + total +
		"CREATE MATERIALIZED VIEW dated WITH (schedule = '" + notSoon + "') AS SELECT sum(v) AS n, current_date AS d FROM lake.t")
	// Since then, nightly has had nothing to do at its times, and dated has.
	f.edit("nightly", func(_ *store.Tx, v *store.View) { v.LastRefresh = v.LastRefresh.AddDate(0, 0, -3) })
	f.edit("dated", func(_ *store.Tx, v *store.View) {
		v.LastRefresh, v.Clock = v.LastRefresh.AddDate(0, 0, -3), v.Clock.AddDate(0, 0, -3)
	})
	f.write("INSERT INTO db.t VALUES ('b', 2)")
	f.start(scheduler.Config{})
	f.awaitValue("missed", "3")
	f.await("two refreshes", func() bool { return len(f.automatic()) >= 2 })
	f.awaitPolls("nightly")
	require.Len(t, f.automatic(), 2)
	require.Equal(t, "1", f.value("nightly"))
	require.Greater(t, time.Until(f.status("nightly").NextRefresh), 10*time.Hour)
}

func TestRetentionTrimsHistory(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v" + total + "REFRESH MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW v")
	f.start(scheduler.Config{Retention: time.Millisecond})
	f.await("a shorter history", func() bool {
		entries, err := history.After(t.Context(), f.user.Store, 0, 0)
		require.NoError(t, err)
		return len(entries) < 3
	})
}
