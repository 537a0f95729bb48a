package refresh_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/spreadtest"
	"github.com/mvd/mvd/internal/testhook"
)

// watchedCluster notes its orders, and lets a test act around them.
type watchedCluster struct {
	*spreadtest.Cluster
	above  int64
	orders []string
	before func(*spread.Work) error
	after  func(*spread.Outcome)
}

func (c *watchedCluster) Takes(rows int64) bool { return rows > c.above }

func (c *watchedCluster) Run(ctx context.Context, w spread.Work, progress func(done, total int64)) (*spread.Outcome, error) {
	if c.orders = append(c.orders, string(w.Order)); c.before != nil {
		if err := c.before(&w); err != nil {
			return nil, err
		}
	}
	outcome, err := c.Cluster.Run(ctx, w, progress)
	if err == nil && c.after != nil {
		c.after(outcome)
	}
	return outcome, err
}

// withWorkers returns a fixture with the view sums, a cluster, and a context that uses it.
func withWorkers(t *testing.T) (*fixture, *watchedCluster, context.Context) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW sums AS SELECT g, sum(v) FROM lake.t GROUP BY g")
	workers, err := spreadtest.Open(filepath.Join(f.dir, "workers"), 1)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, workers.Close()) })
	c := &watchedCluster{Cluster: workers}
	return f, c, spread.WithCluster(t.Context(), c)
}

// ranOn refreshes views, and returns where each ran, and the detail.
func (f *fixture) ranOn(ctx context.Context, full bool, views ...string) (places []string) {
	f.Helper()
	entries, err := f.Refresh(ctx, refresh.Request{Views: views, Full: full})
	require.NoError(f, err)
	for _, e := range entries {
		places = append(places, e.RanOn()+": "+e.RanOnDetail)
	}
	return places
}

func TestHistorySaysWhereARefreshRan(t *testing.T) {
	f, c, ctx := withWorkers(t)
	f.must("CREATE MATERIALIZED VIEW stacked AS SELECT count(*) FROM sums JOIN lake.t USING (g)",
		"CREATE MATERIALIZED VIEW dice AS SELECT random() FROM lake.t")
	require.Equal(t, []string{
		"workers: in-process",
		"local: DuckDB recomputes it, which workers cannot share.",
		"local: It reads a view, and workers read only tables.",
	}, f.ranOn(ctx, true, "sums", "dice", "stacked"))

	c.above = 1
	f.write("INSERT INTO db.t VALUES ('b', 8)")
	require.Equal(t, []string{"local: "}, f.ranOn(ctx, false, "sums"))
	f.write("INSERT INTO db.t VALUES ('c', 16); DELETE FROM db.t WHERE v = 1")
	require.Equal(t, []string{"workers: in-process"}, f.ranOn(ctx, false, "sums"))
	require.Equal(t, history.Incremental, f.lastEntry().Type)
	require.True(t, f.lastEntry().OnWorkers)
	f.requireRows("sums", "a 2", "b 12", "c 16")
	require.Len(t, c.orders, 2)
}

func TestFactsThatAChangedDimensionReadsAgainCount(t *testing.T) {
	f, c, ctx := withWorkers(t)
	f.write("CREATE TABLE db.names (g VARCHAR, name VARCHAR); INSERT INTO db.names VALUES ('a', 'first'), ('b', 'second')")
	f.write("INSERT INTO db.t SELECT 'a', 1 FROM range(100)")
	f.must("CREATE MATERIALIZED VIEW named AS SELECT name, count(*) FROM lake.t JOIN lake.names USING (g) GROUP BY name")
	c.above = 50
	f.write("INSERT INTO db.names VALUES ('z', 'last')")
	require.Equal(t, []string{"local: "}, f.ranOn(ctx, false, "named"))
	f.write("UPDATE db.names SET name = 'renamed' WHERE g = 'a'")
	require.Equal(t, []string{"workers: in-process"}, f.ranOn(ctx, false, "named"))
	f.requireRows("named", "renamed 102", "second 1")
}

func TestAnOrderDependsOnlyOnViewsSnapshotsAndClock(t *testing.T) {
	f, c, ctx := withWorkers(t)
	f.must("CREATE MATERIALIZED VIEW counts WITH (pin_snapshots = true) AS SELECT v, count(*) FROM lake.t GROUP BY v",
		"CREATE MATERIALIZED VIEW dated AS SELECT count(*) FROM lake.t WHERE v < day(current_date)")
	f.ranOn(ctx, true, "sums", "counts")
	f.must("DROP MATERIALIZED VIEW counts", "CREATE MATERIALIZED VIEW counts AS SELECT v, count(*) FROM lake.t GROUP BY v") // which removes a tag
	f.restart()
	f.ranOn(ctx, true, "counts", "sums")
	require.Equal(t, c.orders[0], c.orders[1])

	for _, day := range []int{2, 2, 3} {
		require.Equal(t, []string{"workers: in-process"}, f.ranOn(testhook.WithClock(ctx, time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)), true, "dated"))
	}
	f.requireRows("dated", "2")
	require.Equal(t, c.orders[2], c.orders[3])
	require.NotEqual(t, c.orders[3], c.orders[4])
}

func TestWorkersReadThePinnedSnapshot(t *testing.T) {
	f, c, ctx := withWorkers(t)
	f.write("INSERT INTO db.t VALUES ('b', 8)")
	c.before = func(*spread.Work) error {
		f.write("ALTER TABLE db.t ADD COLUMN w int; DELETE FROM db.t WHERE v = 8")
		return nil
	}
	require.Equal(t, []string{"workers: in-process"}, f.ranOn(ctx, false, "sums"))
	f.requireRows("sums", "a 3", "b 12")
}

type lostInbox struct{}

func (lostInbox) Receive(context.Context, exec.Task, int, func(string) bool, func(string, io.Reader) error) error {
	return fault.New(fault.MissingFile, "the parcel is lost")
}

func TestWhatWorkersCannotDoIsDoneLocally(t *testing.T) {
	f, c, ctx := withWorkers(t)
	altering := func(old, text string) func(*spread.Work) error {
		return func(w *spread.Work) error {
			require.Contains(t, string(w.Order), old)
			w.Order = []byte(strings.Replace(string(w.Order), old, text, 1))
			return nil
		}
	}
	sum := 4
	for why, before := range map[string]func(*spread.Work) error{
		"nobody is there":             func(*spread.Work) error { return errors.New("nobody is there") },
		"is invalid. Check that":      altering("{", ""),
		"plans a view in another way": altering("sum(v)", "min(v)"),
		"does not find snapshot":      altering(`"rows":"`, `"rows":"x`),
		"finds another change":        altering(`"digest":"`, `"digest":"x`),
		"the parcel is lost":          nil,
	} {
		c.before, c.after = before, func(o *spread.Outcome) { o.Inbox = lostInbox{} }
		f.write("INSERT INTO db.t VALUES ('b', 1)")
		sum++
		require.Regexp(t, "^local: Workers could not do it: .*"+why, f.ranOn(ctx, false, "sums")[0])
		require.Equal(t, history.Incremental, f.lastEntry().Type)
		f.requireRows("sums", "a 3", "b "+strconv.Itoa(sum))
	}
}

func TestCancellingSpreadWorkDoesNotStartItLocally(t *testing.T) {
	f, c, ctx := withWorkers(t)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.write("INSERT INTO db.t VALUES ('b', 8)")
	c.after = func(*spread.Outcome) { cancel() }
	_, err := f.Refresh(ctx, refresh.Request{All: true})
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, f.lastEntry().RanOnDetail)
	f.requireRows("sums", "a 3", "b 4")
}
