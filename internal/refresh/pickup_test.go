package refresh_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/spreadtest"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/testhook"
)

const (
	sumsOfT     = "CREATE MATERIALIZED VIEW sums AS SELECT g, sum(v) AS s FROM lake.t GROUP BY g"
	countsOfT   = "CREATE MATERIALIZED VIEW counts AS SELECT g, count(*) AS n FROM lake.t GROUP BY g"
	maxesAsSums = "CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT g, max(v) AS s FROM lake.t GROUP BY g"
)

// lasting is a cluster that outlasts its servers: it keeps an order's outcome until that is released.
type lasting struct {
	*fixture
	workers         *spreadtest.Cluster
	outcomes        map[string]*spread.Outcome
	started, joined int
	detached        bool
	// onDone, if set, is called once, when work is done and before the server is told.
	onDone func()
}

func newLasting(t *testing.T) *lasting {
	c := &lasting{fixture: newFixture(t), outcomes: map[string]*spread.Outcome{}}
	var err error
	c.workers, err = spreadtest.Open(t.TempDir(), 1)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, outcome := range c.outcomes {
			outcome.Release()
		}
		require.NoError(t, c.workers.Close())
	})
	return c
}

func (*lasting) Takes(int64) bool { return true }
func (c *lasting) Detached() bool { return c.detached }

func (c *lasting) Run(ctx context.Context, w spread.Work, progress func(done, total int64)) (*spread.Outcome, error) {
	key := string(w.Order)
	if c.outcomes[key] != nil {
		c.joined++
	} else {
		outcome, err := c.workers.Run(ctx, w, progress)
		if err != nil {
			return nil, err
		}
		release := outcome.Release
		outcome.Release = func() {
			release()
			delete(c.outcomes, key)
		}
		c.outcomes[key] = outcome
		c.started++
	}
	if onDone := c.onDone; onDone != nil {
		c.onDone = nil
		onDone()
	}
	return c.outcomes[key], ctx.Err()
}

func (c *lasting) ctx() context.Context { return spread.WithCluster(c.Context(), c) }

func (c *lasting) notes() []string {
	paths, err := filepath.Glob(filepath.Join(c.dir, "pending", "*"))
	require.NoError(c, err)
	return paths
}

// stopDuring shuts the server down while a statement waits for the workers.
func (c *lasting) stopDuring(statement func(context.Context) error) {
	c.Helper()
	ctx, cancel := context.WithCancel(c.ctx())
	defer cancel()
	c.onDone = func() {
		c.detached = true
		cancel()
	}
	version := c.snapshot().Version
	require.Equal(c, fault.Shutdown, fault.CodeOf(statement(ctx)))
	require.Equal(c, version, c.snapshot().Version, "a shutdown commits nothing, not even a failure")
	require.Len(c, c.notes(), 1)
	c.detached = false
	c.restart()
}

// crashAfter lets a statement commit, and puts its note back.
func (c *lasting) crashAfter(statement func(context.Context) error) {
	c.Helper()
	var path string
	var content []byte
	c.onDone = func() {
		var err error
		path = c.notes()[0]
		content, err = os.ReadFile(path)
		require.NoError(c, err)
	}
	require.NoError(c, statement(c.ctx()))
	require.Empty(c, c.notes())
	require.NoError(c, os.WriteFile(path, content, 0o600))
	c.restart()
}

// resume returns the log, and the number of commits.
func (c *lasting) resume(ctx context.Context) (string, int) {
	var log bytes.Buffer
	version := c.snapshot().Version
	c.Resume(ctx, slog.New(slog.NewTextHandler(&log, nil)))()
	return log.String(), int(c.snapshot().Version - version)
}

func (c *lasting) requireResumed(commits, joined int) {
	c.Helper()
	log, made := c.resume(c.ctx())
	require.NotContains(c, log, "WARN")
	require.Equal(c, []int{commits, joined}, []int{made, c.joined}, "commits and joins\n%s", log)
	require.Empty(c, c.notes())
}

func (c *lasting) refreshing(req refresh.Request) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := c.Refresh(ctx, req)
		return err
	}
}

func (c *lasting) creating(script string) func(context.Context) error {
	parsed, err := sqlparse.Parse(script)
	require.NoError(c, err)
	var statements []*ast.CreateView
	for _, s := range parsed {
		statements = append(statements, s.(*ast.CreateView))
	}
	return func(ctx context.Context) (err error) {
		if len(statements) > 1 {
			_, err = c.CreateTogether(ctx, statements, nil, func(*history.Entry, []string) {})
		} else {
			_, _, err = c.Create(ctx, statements[0], nil)
		}
		return err
	}
}

// stoppedRefresh leaves a refresh of sums and counts that adds ('b', 8), and then adds ('c', 16).
func stoppedRefresh(t *testing.T, req refresh.Request) *lasting {
	c := newLasting(t)
	c.must(sumsOfT, countsOfT, "ALTER MATERIALIZED VIEW sums AUTO REFRESH YES")
	c.write("INSERT INTO db.t VALUES ('b', 8)")
	req.All = true
	c.stopDuring(c.refreshing(req))
	c.write("INSERT INTO db.t VALUES ('c', 16)")
	return c
}

func TestResumedRefreshJoinsItsWork(t *testing.T) {
	for name, req := range map[string]refresh.Request{"incremental": {}, "full": {Full: true}, "automatic": {Auto: true, SkipBusy: true, Defer: true}} {
		t.Run(name, func(t *testing.T) {
			c := stoppedRefresh(t, req)
			c.requireResumed(1, 1)
			require.Equal(t, 1, c.started)
			require.Empty(t, c.outcomes)
			c.requireRows("sums", "a 3", "b 12")
			c.requireRows("counts", "a 2", "b 2")
			e := c.lastEntry()
			require.Equal(t, []bool{true, req.Full, req.Auto}, []bool{e.OnWorkers, e.Type == history.Full, e.StartedBy == history.Auto})
			c.refresh("sums", history.Incremental, "")
			c.requireRows("sums", "a 3", "b 12", "c 16")
		})
	}
}

func TestResumedCreationsJoinAtTheirClock(t *testing.T) {
	c := newLasting(t)
	then := time.Date(2002, 3, 4, 0, 0, 0, 0, time.UTC)
	script := c.creating(sumsOfT + "; CREATE MATERIALIZED VIEW due AS SELECT g, count(*) AS n FROM lake.t WHERE 2000 + v <= year(current_date) GROUP BY g")
	c.stopDuring(func(ctx context.Context) error { return script(testhook.WithClock(ctx, then)) })
	c.write("INSERT INTO db.t VALUES ('c', 1)")
	c.requireResumed(1, 1)
	c.requireRows("sums", "a 3", "b 4")
	c.requireRows("due", "a 2")
	require.Equal(t, then, c.snapshot().View("due").Clock)
}

func TestResumedStatementCanBeStoppedAgain(t *testing.T) {
	c := newLasting(t)
	c.must(sumsOfT)
	c.stopDuring(c.creating(maxesAsSums))
	c.write("INSERT INTO db.t VALUES ('c', 16)")
	for _, atOnce := range []bool{true, false} {
		ctx, cancel := context.WithCancel(c.ctx())
		if c.onDone = cancel; atOnce {
			cancel()
		}
		_, commits := c.resume(ctx)
		cancel()
		require.Zero(t, commits)
		require.Len(t, c.notes(), 1)
	}
	c.requireResumed(1, 2)
	c.requireRows("sums", "a 2", "b 4")
}

func TestResumedRefreshYieldsToWhatCameBetween(t *testing.T) {
	for name, test := range map[string]struct {
		between func(*lasting)
		auto    bool
		sums    []string
	}{
		"refreshed":    {between: func(c *lasting) { c.refresh("sums", history.Incremental, "") }, sums: []string{"a 3", "b 12", "c 16"}},
		"replaced":     {between: func(c *lasting) { c.must(maxesAsSums) }, sums: []string{"a 2", "b 8", "c 16"}},
		"dropped":      {between: func(c *lasting) { c.must("DROP MATERIALIZED VIEW sums") }},
		"switched off": {between: func(c *lasting) { c.must("ALTER MATERIALIZED VIEW sums AUTO REFRESH NO") }, auto: true, sums: []string{"a 3", "b 4"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := stoppedRefresh(t, refresh.Request{Full: true, Auto: test.auto})
			test.between(c)
			before := c.snapshot().View("sums")
			c.requireResumed(1, 0)
			require.True(t, before == c.snapshot().View("sums"), "sums was written")
			if test.sums != nil {
				c.requireRows("sums", test.sums...)
			}
			if !test.auto {
				c.requireRows("counts", "a 2", "b 2", "c 1")
			}
		})
	}
}

func TestResumedRefreshFollowsARename(t *testing.T) {
	c := stoppedRefresh(t, refresh.Request{})
	c.must("ALTER MATERIALIZED VIEW sums RENAME TO totals")
	c.requireResumed(1, 1)
	c.requireRows("totals", "a 3", "b 12")
}

func TestResumedRefreshYieldsToACommitDuringItsWork(t *testing.T) {
	c := stoppedRefresh(t, refresh.Request{})
	c.onDone = func() { c.must(maxesAsSums) }
	c.requireResumed(2, 1)
	c.requireRows("sums", "a 2", "b 8", "c 16")
	c.requireRows("counts", "a 2", "b 2", "c 1")
}

func TestResumedReplacementIsNoOlderThanTheViewItReplaces(t *testing.T) {
	c := newLasting(t)
	c.must(sumsOfT)
	c.stopDuring(c.creating(maxesAsSums))
	c.write("INSERT INTO db.t VALUES ('c', 16)")
	c.refresh("sums", history.Incremental, "")
	c.requireResumed(1, 0)
	c.requireRows("sums", "a 2", "b 4", "c 16")
}

func TestResumedCreationMakesOnlyWhatIsMissing(t *testing.T) {
	c := newLasting(t)
	c.stopDuring(c.creating(sumsOfT + ";" + countsOfT))
	c.must(maxesAsSums)
	c.requireResumed(1, 0)
	c.requireRows("sums", "a 2", "b 4")
	c.requireRows("counts", "a 2", "b 1")
}

func TestCommittedStatementIsNotRepeated(t *testing.T) {
	c := newLasting(t)
	c.crashAfter(c.creating(sumsOfT))
	c.requireResumed(0, 0)
	c.crashAfter(c.refreshing(refresh.Request{All: true, Full: true})) // which changes no row
	c.requireResumed(0, 0)
	c.crashAfter(c.creating(maxesAsSums))
	c.requireResumed(0, 0)
	for _, trimmed := range []bool{false, true} {
		c.crashAfter(c.creating(countsOfT))
		c.must("DROP MATERIALIZED VIEW counts")
		if trimmed {
			require.NoError(t, history.Trim(t.Context(), c.store, time.Now().Add(time.Hour)))
		}
		c.requireResumed(0, 0)
	}
}

func TestNoteOfALivingStatementIsLeftAlone(t *testing.T) {
	c := newLasting(t)
	create := c.creating(sumsOfT)
	c.onDone = func() {
		c.restart()
		log, _ := c.resume(c.ctx())
		require.Empty(t, log)
		require.Len(t, c.notes(), 1)
	}
	require.NoError(t, create(c.ctx()))
	require.Equal(t, 1, c.started)
	require.Empty(t, c.notes())
}

func TestCanceledStatementLeavesNoNote(t *testing.T) {
	c := newLasting(t)
	ctx, cancel := context.WithCancel(c.ctx())
	defer cancel()
	c.onDone = cancel
	require.ErrorIs(t, c.creating(sumsOfT)(ctx), context.Canceled)
	require.Empty(t, c.notes())
}

func TestDamagedNotesAreRemoved(t *testing.T) {
	c := newLasting(t)
	c.stopDuring(c.creating(sumsOfT))
	path := c.notes()[0]
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, damaged := range [][]byte{nil, content[:len(content)/2], bytes.Replace(content, []byte("sum(v)"), []byte("max(v)"), 1)} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		log, commits := c.resume(c.ctx())
		require.Contains(t, log, "its checksum is wrong")
		require.Zero(t, commits)
		require.Empty(t, c.notes())
	}
	require.NoError(t, os.WriteFile(path+".new", content, 0o600)) // never renamed
	c.requireResumed(0, 0)
}

func TestResumingWithoutAClusterIsLocal(t *testing.T) {
	c := stoppedRefresh(t, refresh.Request{})
	_, commits := c.resume(t.Context())
	require.Equal(t, 1, commits)
	require.False(t, c.lastEntry().OnWorkers)
	require.Empty(t, c.notes())
	c.requireRows("sums", "a 3", "b 12", "c 16")
}

func TestResumingStartsAfreshWithoutItsSnapshot(t *testing.T) {
	c := newLasting(t)
	c.stopDuring(c.creating(sumsOfT))
	c.write("DROP TABLE db.t; CREATE TABLE db.t (g string, v int); INSERT INTO db.t VALUES ('z', 9)")
	c.requireResumed(1, 0)
	c.requireRows("sums", "z 9")
}

func TestResumeHoldsItsViewsAndWaitsForNobody(t *testing.T) {
	c := stoppedRefresh(t, refresh.Request{})
	ids, log := []int64{c.snapshot().View("sums").ID}, slog.New(slog.DiscardHandler)

	unlock, err := c.store.LockViews(t.Context(), ids)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(c.ctx())
	wait := c.Resume(ctx, log)
	cancel()
	wait()
	unlock()
	require.Len(t, c.notes(), 1)

	proceed := make(chan struct{})
	c.onDone = func() { <-proceed }
	wait = c.Resume(c.ctx(), log)
	busy, unlock, err := c.store.TryLockViews(ids)
	close(proceed)
	require.NoError(t, err)
	unlock()
	wait()
	require.Equal(t, ids, busy)
	c.requireRows("sums", "a 3", "b 12")
}

func TestResumedRefreshGoesOnToReadersOfPublishedViews(t *testing.T) {
	c := newLasting(t)
	c.must("CREATE MATERIALIZED VIEW lake.sums USING ICEBERG AS SELECT g, sum(v) AS s FROM lake.t GROUP BY g",
		"CREATE MATERIALIZED VIEW top AS SELECT max(s) AS s FROM lake.sums")
	c.write("INSERT INTO db.t VALUES ('b', 8)")
	c.stopDuring(c.refreshing(refresh.Request{Views: []string{"top"}, Cascade: true}))
	log, _ := c.resume(c.ctx())
	require.Contains(t, log, "resumed statement done")
	require.Equal(t, 1, c.joined)
	c.requireRows("top", "12")
}
