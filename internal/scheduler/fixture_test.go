package scheduler_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const quickPoll = 50 * time.Millisecond

// fixture is a state directory over a practice lake with lake.t(g, v) = ('a', 1).
// Statements reach the directory as another process's would.
type fixture struct {
	*testing.T
	dir     string
	sandbox *sandbox.Lake
	user    *engine.Engine

	scheduler *scheduler.Scheduler
	stop      func()
	// polls and otherFiles count what the scheduler has opened.
	polls, otherFiles atomic.Int64
	// onOpen, if set, is called when it opens a data file.
	onOpen atomic.Pointer[func(path string)]
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir()}
	var err error
	f.sandbox, err = sandbox.Open(filepath.Join(f.dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.sandbox.Close()) })
	f.write("CREATE DATABASE db; CREATE TABLE db.t (g string, v int); INSERT INTO db.t VALUES ('a', 1)")
	f.user, err = engine.Open(engine.Config{Dir: f.dir, Workers: 2})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.user.Close()) })
	f.must("CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'")
	return f
}

// start runs a scheduler with nothing cached, until stop or the end of the test.
func (f *fixture) start(c scheduler.Config) {
	var err error
	c.Store, err = store.Open(f.dir)
	require.NoError(f, err)
	l := lake.New(lake.Config{
		SandboxDir: filepath.Join(f.dir, "sandbox"),
		OnOpen: func(path string) {
			if f.otherFiles.Add(1); f.onOpen.Load() != nil {
				(*f.onOpen.Load())(path)
			}
		},
		OnOpenMetadata: func(path string) {
			if strings.HasSuffix(path, ".json") {
				f.polls.Add(1)
			} else {
				f.otherFiles.Add(1)
			}
		},
	})
	duck := query.New(query.Config{Store: c.Store})
	c.Views = refresh.New(refresh.Config{Store: c.Store, Lake: l, Recomputer: duck, Workers: 2})
	if c.LocalPoll == 0 {
		c.LocalPoll = quickPoll
	}
	s := scheduler.New(c)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	f.scheduler, f.stop = s, sync.OnceFunc(func() {
		cancel()
		require.NoError(f, <-done)
		duck.Close()
		require.NoError(f, l.Close())
		require.NoError(f, c.Store.Close())
	})
	f.Cleanup(f.stop)
}

func (f *fixture) write(script string) {
	f.Helper()
	_, err := f.sandbox.Exec(f.Context(), script)
	require.NoError(f, err)
}

func (f *fixture) try(script string) error {
	for rows, err := range f.user.NewSession(engine.SessionConfig{}).Script(f.Context(), script) {
		if err != nil {
			return err
		}
		rows.Close()
	}
	return nil
}

func (f *fixture) must(script string) {
	f.Helper()
	require.NoError(f, f.try(script))
}

func (f *fixture) snapshot() *store.Snapshot {
	at, err := f.user.Store.Snapshot(f.Context())
	require.NoError(f, err)
	return at
}

// value returns the one value of a view.
func (f *fixture) value(view string) (value string) {
	v := f.snapshot().View(view)
	require.NoError(f, v.Rows.Batches(vector.Types(v.Columns), 0, 1, func(b *vector.Batch) error {
		value = vector.Text(b.Cols[0], 0)
		return nil
	}))
	return value
}

func (f *fixture) status(view string) scheduler.ViewStatus {
	all := f.scheduler.Status()
	if i := slices.IndexFunc(all, func(s scheduler.ViewStatus) bool { return s.Name == view }); i >= 0 {
		return all[i]
	}
	return scheduler.ViewStatus{}
}

// automatic returns the history of the refreshes that a scheduler started.
func (f *fixture) automatic() []history.Entry {
	entries, err := history.After(f.Context(), f.user.Store, 0, 0)
	require.NoError(f, err)
	return slices.DeleteFunc(entries, func(e history.Entry) bool { return e.StartedBy != history.Auto })
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("waited in vain for %s: %+v", what, f.scheduler.Status())
		}
	}
}

func (f *fixture) awaitValue(view, want string) {
	f.Helper()
	f.await(view+" = "+want, func() bool { return f.value(view) == want })
}

// awaitPolls waits until a view's tables have been polled a few more times.
func (f *fixture) awaitPolls(view string) {
	f.Helper()
	for range 3 {
		now := time.Now()
		f.await("a poll for "+view, func() bool { return f.status(view).Checked.After(now) })
	}
}
