package crash

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/server"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/testhook"
)

// serveHere runs a server until the test ends.
func serveHere(t *testing.T, dir string) *server.Server {
	t.Helper()
	settings := server.DefaultSettings(dir)
	settings.SQLAddr, settings.HTTPAddr, settings.QueryLog = "127.0.0.1:0", "127.0.0.1:0", false
	s, err := server.Start(t.Context(), settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Wait()) })
	return s
}

// await waits until a query gives the one value.
func (run runner) await(t *testing.T, query, want string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := run.must(t, query)
		if slices.Equal(got, []string{want}) {
			return
		}
		require.True(t, time.Now().Before(deadline), "%s gives %v, not %s", query, got, want)
	}
}

func TestRaceToMakeADirectory(t *testing.T) {
	for range 20 {
		dir := filepath.Join(t.TempDir(), "new")
		var group errgroup.Group
		for range 4 {
			group.Go(func() error {
				s, err := store.Open(dir)
				if err != nil {
					return err
				}
				return s.Close()
			})
		}
		require.NoError(t, group.Wait())
	}
}

// Two processes make the directory together, and then create, refresh, query and drop beside a writer.
func TestProcessesShareADirectory(t *testing.T) {
	const rounds, rows, step = 4, 3000, 1500
	w := newWorkload(t, rows)
	children := []*child{startChild(t, w.dir), startChild(t, w.dir)}
	// The table grows by one commit a round, so a query must see all the views at one of these.
	var whole []string
	for i := range rounds + 1 {
		s := span{0, rows + i*step}
		whole = append(whole, fmt.Sprintf("%d,%d,%d,%[3]d", s.hi, total(s.sales()), s.hi/5*4))
	}
	const totals = "SELECT (SELECT count(*) FROM running), (SELECT sum(total) FROM shops), (SELECT count(*) FROM notes), (SELECT sum(n) FROM stacked)"
	together := func(work func(i int, c *child) error, meanwhile func()) {
		var group errgroup.Group
		for i, c := range children {
			group.Go(func() error { return work(i, c) })
		}
		meanwhile()
		require.NoError(t, group.Wait())
	}
	together(func(_ int, c *child) error {
		_, err := c.run(attach + strings.ReplaceAll(createAll(), "VIEW ", "VIEW IF NOT EXISTS "))
		return err
	}, func() {})
	for round := range rounds {
		together(func(i int, c *child) error {
			scripts := []string{refreshAll, "CREATE MATERIALIZED VIEW IF NOT EXISTS brief AS SELECT id, note FROM s.sales;", "DROP MATERIALIZED VIEW IF EXISTS brief;", rebuilding.script + ";"}
			for j := range scripts {
				got, err := c.run(scripts[(j+i*round)%len(scripts)] + totals)
				if err != nil {
					return err
				} else if !slices.Contains(whole, got[0]) {
					return fmt.Errorf("%s is none of %v", got[0], whole)
				}
			}
			return nil
		}, func() { w.insert(step) })
	}
	run := runner(children[0].run)
	run.must(t, refreshAll)
	for _, c := range children {
		requireViews(t, c.run, w.now)
	}
	require.Equal(t, []string{"4"}, run.must(t, "SELECT count(*) FROM sys_mv_refresh_history WHERE reason = 'initial' AND mv_name <> 'brief'"))
	require.Empty(t, run.must(t, "SELECT mv_name, detail FROM sys_mv_refresh_history WHERE status <> 'Success' OR reason = 'state_damaged'"))
	require.Empty(t, unneeded(t, w.dir))
}

func TestTwoServersApplyEachCommitOnce(t *testing.T) {
	w := newWorkload(t, 100)
	run := openHere(t, w.dir)
	run.must(t, attach+strings.ReplaceAll(createAll(), " AS SELECT", " AUTO REFRESH YES AS SELECT"))
	serveHere(t, w.dir)
	serveHere(t, w.dir)
	for i := range 3 {
		w.insert(10)
		run.await(t, "SELECT count(*) FROM sys_mv_refresh_history WHERE started_by = 'Auto'", fmt.Sprint((i+1)*len(views)))
		requireViews(t, run, w.now)
	}
}

// A process that is suspended in its commit keeps the write lock.
func TestCancelledRefreshGivesUpOnTheWriteLock(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, 10)
	db, err := mvd.Open(w.dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	run, old := inProcess(db), w.now
	run.must(t, attach+createAll())
	w.insert(10)
	lock := flock.New(filepath.Join(w.dir, "write.lock"))
	require.NoError(t, lock.Lock())
	rescue := time.AfterFunc(time.Minute, func() { _ = lock.Unlock() })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.ErrorIs(t, db.Exec(testhook.WithPoints(ctx, func(testhook.Point) { cancel() }), refreshAll), context.Canceled)
	require.True(t, rescue.Stop(), "it waited for the lock")
	require.NoError(t, lock.Unlock())
	requireViews(t, run, old)
}
