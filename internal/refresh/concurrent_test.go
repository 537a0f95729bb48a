package refresh_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

const (
	totalsByGroup = " AS SELECT g, sum(v) AS total FROM lake.t GROUP BY g"
	addRow        = "INSERT INTO db.t VALUES ('c', 8)"
)

// another opens the directory again, as a second process would.
func (f *fixture) another() *fixture {
	other := &fixture{T: f.T, dir: f.dir, sandbox: f.sandbox}
	other.restart()
	return other
}

// stall starts work and holds it in the middle of its scan. finish lets it end.
func (f *fixture) stall(work func(refresh.Progress) error) (finish func() error) {
	stalled, resume, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		hold := sync.OnceFunc(func() {
			close(stalled)
			<-resume
		})
		done <- work(func(int64, int64) { hold() })
	}()
	select {
	case <-stalled:
	case err := <-done:
		f.Fatalf("it ended without a scan: %v", err)
	}
	finish = sync.OnceValue(func() error {
		close(resume)
		return <-done
	})
	f.Cleanup(func() { _ = finish() }) // for a test that has already failed
	return finish
}

func (f *fixture) stallRefresh(ctx context.Context, req refresh.Request) (finish func() error) {
	return f.stall(func(progress refresh.Progress) error {
		req.Progress = progress
		_, err := f.Refresh(ctx, req)
		return err
	})
}

func (f *fixture) stallCreate(statement string) (finish func() error) {
	parsed, err := sqlparse.Parse(statement)
	require.NoError(f, err)
	return f.stall(func(progress refresh.Progress) error {
		_, _, err := f.Create(f.Context(), parsed[0].(*ast.CreateView), progress)
		return err
	})
}

// refreshSome returns the views that a request refreshed, and those that it left out.
func (f *fixture) refreshSome(req refresh.Request) (done []string, left map[string]refresh.Omission) {
	left = map[string]refresh.Omission{}
	req.LeftOut = func(view string, why refresh.Omission) { left[view] = why }
	entries, err := f.Refresh(f.Context(), req)
	require.NoError(f, err)
	for _, e := range entries {
		done = append(done, e.View)
	}
	return done, left
}

// verify requires a view to equal its SELECT at what it records.
func (f *fixture) verify(view string) {
	f.Helper()
	at := f.snapshot()
	record, err := f.Recorded(f.Context(), at.View(view), at)
	require.NoError(f, err)
	defer record.Close()
	rows, err := f.duck.Verify(f.Context(), at.View(view), record.Query, query.Inputs{Tables: record.Tables, Views: record.Views})
	require.NoError(f, err)
	defer rows.Close()
	differences, err := rows.Text()
	require.NoError(f, err)
	require.Empty(f, differences, view)
}

func only(views ...string) refresh.Request { return refresh.Request{Views: views} }

func TestStalledWorkHoldsUpNothingElse(t *testing.T) {
	f := newFixture(t)
	other := f.another()
	f.must("CREATE MATERIALIZED VIEW slow"+totalsByGroup, "CREATE MATERIALIZED VIEW quick"+totalsByGroup,
		"CREATE MATERIALIZED VIEW top AS SELECT sum(total) FROM slow")
	f.write(addRow)
	finishRefresh := f.stallRefresh(t.Context(), only("slow"))
	finishCreate := f.stallCreate("CREATE MATERIALIZED VIEW late" + totalsByGroup)

	for i, handle := range []*fixture{f, other} {
		f.write(addRow)
		handle.refresh("quick", history.Incremental, "")
		handle.must(fmt.Sprint("CREATE MATERIALIZED VIEW made", i, totalsByGroup), "ALTER MATERIALIZED VIEW quick AUTO REFRESH YES",
			fmt.Sprint("CREATE EXTERNAL SCHEMA lake", i, " FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'"))
		done, left := handle.refreshSome(refresh.Request{Views: []string{"top", "slow", "quick"}, SkipBusy: true})
		require.Equal(t, []string{"quick"}, done)
		require.Equal(t, map[string]refresh.Omission{"slow": refresh.Busy, "top": refresh.Busy}, left)

		impatient, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		_, err := handle.Refresh(impatient, only("slow"))
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}

	require.NoError(t, finishRefresh())
	require.NoError(t, finishCreate())
	for view, want := range map[string]string{"slow": "c 8", "late": "c 8", "made0": "c 16", "made1": "c 24", "quick": "c 24"} {
		other.requireRows(view, "a 3", "b 4", want)
	}
}

func TestViewChangesDuringItsRefresh(t *testing.T) {
	gone := func(f *fixture, err error) { require.Equal(f, fault.UndefinedTable, fault.CodeOf(err)) }
	for statement, check := range map[string]func(f *fixture, err error){
		"DROP MATERIALIZED VIEW v": func(f *fixture, err error) {
			gone(f, err)
			require.Empty(f, f.snapshot().Views())
			require.Empty(f, f.tags())
		},
		"ALTER MATERIALIZED VIEW v RENAME TO w": func(f *fixture, err error) {
			gone(f, err)
			f.refresh("w", history.Incremental, "")
			f.requireRows("w", "a 3", "b 4", "c 8")
			require.Len(f, f.tags(), 1)
		},
		"ALTER MATERIALIZED VIEW v SET (pin_snapshots = false)": func(f *fixture, err error) {
			require.NoError(f, err)
			f.requireRows("v", "a 3", "b 4", "c 8")
			require.Equal(f, "false", f.snapshot().View("v").Options[ast.OptionPinSnapshots])
			require.Empty(f, f.tags())
		},
		"CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT count(*) FROM lake.t": func(f *fixture, err error) {
			require.NoError(f, err)
			f.requireRows("v", "4")
			require.Empty(f, f.tags())
		},
	} {
		t.Run(statement, func(t *testing.T) {
			f := newFixture(t)
			f.must("CREATE MATERIALIZED VIEW v WITH (pin_snapshots = true)" + totalsByGroup)
			f.write(addRow)
			finish := f.stallRefresh(t.Context(), only("v"))
			f.another().must(statement)
			check(f, finish())
		})
	}
}

func TestCancellationIsRecordedInWords(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v" + totalsByGroup)
	f.write(addRow)
	ctx, cancel := context.WithCancel(t.Context())
	finish := f.stallRefresh(ctx, only("v"))
	cancel()
	require.ErrorIs(t, finish(), context.Canceled)
	require.Equal(t, "the refresh was cancelled before its end", f.lastEntry().Detail)
	require.Empty(t, f.snapshot().View("v").Error, "nothing is wrong with the view")
}

func TestCancelledRefreshOfADroppedViewLeavesNoTag(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v WITH (pin_snapshots = true)"+totalsByGroup,
		"CREATE MATERIALIZED VIEW top AS SELECT sum(x.total + t.v) FROM v x JOIN lake.t t ON t.g = x.g")
	f.write(addRow)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	finish := f.stall(func(hold refresh.Progress) error {
		_, err := f.Refresh(ctx, refresh.Request{All: true, Auto: true, Progress: func(done, total int64) {
			if hold(done, total); len(f.tags()) > 0 { // v has its new tag, and top is under way
				cancel()
			}
		}})
		return err
	})
	f.another().must("DROP MATERIALIZED VIEW v CASCADE")
	require.ErrorIs(t, finish(), context.Canceled)
	require.Empty(t, f.tags())
}

func TestSourcesChangeDuringACreation(t *testing.T) {
	f := newFixture(t)
	const joined = " AS SELECT t.g FROM lake.t JOIN %s i ON t.g = i.g"
	for _, c := range []struct{ create, meanwhile, failure string }{
		{"CREATE MATERIALIZED VIEW v" + totalsByGroup, "CREATE MATERIALIZED VIEW v" + totalsByGroup, "already exists"},
		{"CREATE MATERIALIZED VIEW w" + fmt.Sprintf(joined, "v"), "ALTER MATERIALIZED VIEW v RENAME TO x", "does not exist"},
		{"CREATE MATERIALIZED VIEW y" + totalsByGroup, "CREATE MATERIALIZED VIEW z" + fmt.Sprintf(joined, "x"), ""},
		{"CREATE OR REPLACE MATERIALIZED VIEW y" + fmt.Sprintf(joined, "z"), "CREATE OR REPLACE MATERIALIZED VIEW x" + fmt.Sprintf(joined, "y"), "would read itself"},
		{"CREATE MATERIALIZED VIEW w" + totalsByGroup, "DROP SCHEMA lake CASCADE", "does not exist"},
	} {
		finish := f.stallCreate(c.create)
		f.must(c.meanwhile)
		if err := finish(); c.failure == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.failure)
		}
	}
	require.Empty(t, f.snapshot().Views())
}

func TestReaderRecordsTheInputThatItRead(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW low"+totalsByGroup, "CREATE MATERIALIZED VIEW top AS SELECT t.g, sum(total) FROM lake.t JOIN low ON t.g = low.g GROUP BY t.g")
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	finish := f.stallRefresh(t.Context(), only("top"))
	f.refresh("low", history.Incremental, "")
	require.NoError(t, finish())
	f.requireRows("top", "a 6", "b 8")
	f.verify("top")
	require.True(t, f.status()["top"].Stale)
	f.refresh("top", history.Incremental, "")
	f.requireRows("top", "a 6", "b 10")
}

func TestRebuildsCanBeDeferred(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW heavy WITH (refresh_mode = 'full')"+totalsByGroup, "CREATE MATERIALIZED VIEW light"+totalsByGroup,
		"CREATE MATERIALIZED VIEW top AS SELECT sum(total) FROM heavy", "CREATE MATERIALIZED VIEW damaged AS SELECT g, max(v) FROM lake.t GROUP BY g")
	f.edit("damaged", func(v *store.View) { v.State = nil }) // found out only by applying the change
	f.write("DELETE FROM db.t WHERE v = 4")
	done, left := f.refreshSome(refresh.Request{All: true, Defer: true})
	require.Equal(t, []string{"light"}, done)
	require.Equal(t, map[string]refresh.Omission{"heavy": refresh.Deferred, "top": refresh.Deferred, "damaged": refresh.Deferred}, left)
	f.requireRows("light", "a 3")
	f.requireRows("heavy", "a 3", "b 4")
	require.Empty(t, f.snapshot().View("damaged").Error)
}

func TestAutomaticRefreshRecordsOnlyWhatMatters(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v" + totalsByGroup)
	auto := refresh.Request{Views: []string{"v", "dropped"}, Auto: true}
	cutShort := func(cause error) {
		ctx, cancel := context.WithCancelCause(t.Context())
		finish := f.stallRefresh(ctx, auto)
		cancel(cause)
		require.Error(t, finish())
	}
	version := f.snapshot().Version
	f.refreshSome(auto)
	f.write(addRow)
	cutShort(nil)
	require.Equal(t, version, f.snapshot().Version)

	cutShort(context.DeadlineExceeded)
	require.Equal(t, history.Failed, f.lastEntry().Status)

	f.refreshSome(auto)
	last := f.lastEntry()
	f.edit("v", func(v *store.View) { v.Error = "the catalog was away" })
	f.refreshSome(auto)
	require.Empty(t, f.snapshot().View("v").Error)
	require.Equal(t, last, f.lastEntry())
}

func TestRandomStatementsSideBySide(t *testing.T) {
	f := newFixture(t)
	handles := []*fixture{f, f.another()}
	// The rows of wide are too many to be kept in the database.
	var values []string
	for i := range 100 {
		values = append(values, fmt.Sprintf("('%s%d', %d)", strings.Repeat("x", 1500), i, i))
	}
	f.write("INSERT INTO db.t VALUES " + strings.Join(values, ", "))
	const wide = " AS SELECT g, v AS total FROM lake.t"
	f.must("CREATE MATERIALIZED VIEW sums"+totalsByGroup, "CREATE MATERIALIZED VIEW wide"+wide,
		"CREATE MATERIALIZED VIEW pairs AS SELECT s.total, count(*) FROM sums s JOIN wide w ON s.g = w.g GROUP BY 1")

	var writing sync.Mutex
	var group sync.WaitGroup
	for seed := range 4 {
		group.Go(func() {
			h, random := handles[seed%2], rand.New(rand.NewPCG(uint64(seed), 0))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			for range 20 {
				var err error
				switch spare := pick("x", "y"); random.IntN(8) {
				case 0, 1:
					writing.Lock()
					_, err = f.sandbox.Exec(t.Context(), fmt.Sprintf(pick("INSERT INTO db.t VALUES ('a', %d)", "DELETE FROM db.t WHERE v = %d"), random.IntN(100)))
					writing.Unlock()
				case 2:
					_, err = h.Refresh(t.Context(), refresh.Request{All: true, Auto: true, SkipBusy: true, Defer: true})
				case 3, 4:
					_, err = h.Refresh(t.Context(), refresh.Request{
						Views: []string{pick("sums", "wide", "pairs", spare)}, Cascade: random.IntN(2) == 0, Full: random.IntN(6) == 0,
					})
				case 5:
					err = h.try("CREATE OR REPLACE MATERIALIZED VIEW " + spare + pick(wide, " AS SELECT * FROM wide", " AS SELECT * FROM "+pick("x", "y")))
				default:
					err = h.try(pick("DROP MATERIALIZED VIEW "+spare+" CASCADE", "ALTER MATERIALIZED VIEW x RENAME TO y",
						"ALTER MATERIALIZED VIEW sums AUTO REFRESH YES", "CREATE OR REPLACE MATERIALIZED VIEW wide"+wide))
				}
				if err != nil {
					assert.Contains(t, []fault.Code{fault.UndefinedTable, fault.Duplicate, fault.InvalidStatement}, fault.CodeOf(err), err)
				}
			}
		})
	}
	group.Wait()

	last := f.another()
	last.verify("sums")
	last.verify("wide")
	last.refreshSome(refresh.Request{All: true})
	var names []string
	for _, v := range last.snapshot().Views() {
		last.verify(v.Name)
		names = append(names, v.Name)
	}
	entries, err := history.After(t.Context(), last.store, 0, 0)
	require.NoError(t, err)
	require.False(t, slices.ContainsFunc(entries, func(e history.Entry) bool {
		return e.Status == history.Failed || e.Reason == history.StateDamaged || e.Reason == history.EvaluationError
	}), entries)

	files := func() int {
		found, err := os.ReadDir(filepath.Join(f.dir, "segments"))
		require.NoError(t, err)
		return len(found)
	}
	require.Positive(t, files())
	last.must("DROP MATERIALIZED VIEW " + strings.Join(names, ", "))
	require.Zero(t, files())
}
