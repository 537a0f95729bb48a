package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/spreadtest"
	"github.com/mvd/mvd/internal/testhook"
)

// world is a state directory with its sandbox, which a script acts on.
type world struct {
	t          *testing.T
	dir        string
	properties string
	db         *mvd.DB
	lake       *sandbox.Lake
	cluster    *spreadtest.Cluster // nil unless refreshes are spread

	clock     time.Time // which stands still until a script sets it
	notices   []string
	refreshed map[string]mvd.Refresh
	older     []string          // the Parquet files there were before the last lake command
	saved     map[string][]byte // the files that are hidden or damaged
}

func newWorld(t *testing.T, properties string, options ...mvd.Option) *world {
	w := &world{t: t, dir: t.TempDir(), properties: properties, clock: time.Now(), saved: map[string][]byte{}}
	var err error
	w.lake, err = sandbox.Open(filepath.Join(w.dir, "sandbox"))
	require.NoError(t, err)
	w.open(options...)
	t.Cleanup(func() { require.NoError(t, errors.Join(w.db.Close(), w.lake.Close())) })
	if *onWorkers {
		w.hireWorkers()
	}
	w.write("CREATE DATABASE db")
	w.exec("CREATE EXTERNAL SCHEMA s FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'")
	return w
}

func (w *world) open(options ...mvd.Option) {
	var err error
	w.db, err = mvd.Open(w.dir, append(options, mvd.WithNotices(w.notice))...)
	require.NoError(w.t, err)
}

func (w *world) ctx() context.Context {
	ctx := testhook.WithClock(w.t.Context(), w.clock)
	if w.cluster != nil {
		ctx = spread.WithCluster(ctx, w.cluster)
	}
	return ctx
}

func (w *world) run(path string, commands []command) {
	var at command
	defer func() {
		if w.t.Failed() {
			w.t.Logf("at %s:%d: %s %s", path, at.line, at.verb, at.arg)
		}
	}()
	for _, at = range commands {
		w.do(at)
	}
}

func (w *world) do(c command) {
	t := w.t
	if w.cluster != nil && (c.verb == "read" || c.verb == "query" && strings.Contains(c.arg, "files_read")) {
		return // each worker counts what it reads
	}
	name, rest, _ := strings.Cut(c.arg, " ")
	switch c.verb {
	case "table":
		w.createTable(c.arg)
	case "lake":
		w.write(c.arg)
	case "sql":
		w.exec(c.arg)
	case "view":
		w.createView(name, rest, true)
	case "recomputed":
		require.Contains(t, w.createView(name, rest, false), c.want)
	case "refresh":
		w.refresh(strings.Fields(c.arg)...)
	case "explain":
		require.Contains(t, w.explain(name), c.want)
	case "rows":
		require.ElementsMatch(t, tuples(c.want), w.query("SELECT * FROM "+name))
	case "query":
		require.Equal(t, tuples(c.want), w.query(c.arg))
	case "net":
		require.Equal(t, c.want, fmt.Sprintf("+%d -%d", w.refreshed[name].RowsInserted, w.refreshed[name].RowsDeleted))
	case "read":
		require.Equal(t, c.want, fmt.Sprintf("%d files, %d rows", w.refreshed[name].FilesRead, w.refreshed[name].RowsRead))
	case "verify":
		w.verify(name)
	case "clock":
		var err error
		w.clock, err = time.Parse(time.DateTime, c.arg)
		require.NoError(t, err)
	case "fails":
		err := w.db.Exec(w.ctx(), c.arg)
		require.Error(t, err)
		require.NotContains(t, []fault.Code{"", fault.Internal}, fault.CodeOf(err), "%v", err)
		require.Contains(t, strings.ToLower(fault.Render(err)), strings.ToLower(c.want))
	case "restart":
		require.NoError(t, w.db.Close())
		w.open()
	case "rollback":
		n, err := strconv.Atoi(rest)
		require.NoError(t, err)
		w.rollback(name, n)
	case "unlist":
		w.unlist(name)
	case "hide", "damage":
		w.spoil(c.verb == "hide", c.arg == "all")
	case "restore":
		for path, content := range w.saved {
			require.NoError(t, os.WriteFile(path, content, 0o644))
		}
		clear(w.saved)
	default:
		t.Fatalf("unknown command %q", c.verb)
	}
}

// tuples splits "(a, 1) (b, 2)" into its rows.
func tuples(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(text, "("), ")"), ") (")
}

func (w *world) write(sql string) {
	w.older = w.parquetFiles()
	_, err := w.lake.Exec(w.t.Context(), sql)
	require.NoError(w.t, err)
}

func (w *world) exec(sql string) { require.NoError(w.t, w.db.Exec(w.ctx(), sql)) }

func (w *world) createTable(definition string) {
	w.write("CREATE TABLE db." + definition + " TBLPROPERTIES (" + w.properties + ")")
}

// createView returns the notices that it gave.
func (w *world) createView(name, query string, maintained bool) string {
	w.notices = nil
	w.exec("CREATE MATERIALIZED VIEW " + name + " AS " + query)
	notices := strings.Join(w.notices, "\n")
	plan := w.explain(name)
	require.Equal(w.t, maintained, strings.Contains(plan, "Maintained incrementally."), plan)
	w.verify(name)
	return notices
}

func (w *world) explain(view string) string {
	return strings.Join(w.query("EXPLAIN REFRESH MATERIALIZED VIEW "+view), "\n")
}

func (w *world) query(sql string) []string { return w.text(w.db.Query(w.ctx(), sql)) }

func (w *world) text(rows *mvd.Rows, err error) []string {
	require.NoError(w.t, err)
	defer func() { require.NoError(w.t, rows.Close()) }()
	table, err := result.Behind(rows).Text()
	require.NoError(w.t, err)
	var lines []string
	for _, row := range table {
		lines = append(lines, strings.Join(row, ", "))
	}
	return lines
}

// verify compares a view with its SELECT, unless that is volatile.
func (w *world) verify(view string) {
	if rows, err := w.db.Verify(w.ctx(), view); !errors.Is(err, mvd.ErrVolatile) {
		require.Empty(w.t, w.text(rows, err), "%s differs from its SELECT", view)
	}
}

func (w *world) refresh(expectations ...string) {
	done, err := w.db.Refresh(w.ctx(), mvd.RefreshOptions{All: true})
	require.NoError(w.t, err)
	want := map[string]string{}
	for _, e := range expectations {
		view, kind, _ := strings.Cut(e, "=")
		want[view] = kind
	}
	w.refreshed = map[string]mvd.Refresh{}
	for _, r := range done {
		w.refreshed[r.View] = r
		if kind, ok := want[r.View]; ok {
			require.Equal(w.t, kind, strings.TrimSuffix(r.Type+":"+r.Reason, ":"), r.String())
		} else {
			require.Contains(w.t, []string{"Incremental", "None"}, r.Type, r.String())
		}
		delete(want, r.View)
		if len(w.saved) == 0 {
			w.verify(r.View)
		}
	}
	require.Empty(w.t, want, "views that were not refreshed")
	// A view is compared at the snapshots that it records, so those must be the newest.
	for _, stale := range w.query("SELECT name FROM STV_MV_INFO WHERE state = 0") {
		require.Equal(w.t, "not_incremental", w.refreshed[stale].Reason, "%s is still stale", stale)
	}
}

func (w *world) parquetFiles() []string {
	var paths []string
	require.NoError(w.t, filepath.WalkDir(filepath.Join(w.dir, "sandbox"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// spoil removes or cuts short the newest Parquet files, or all of them.
func (w *world) spoil(remove, all bool) {
	for _, path := range w.parquetFiles() {
		if !all && slices.Contains(w.older, path) {
			continue
		}
		content, err := os.ReadFile(path)
		require.NoError(w.t, err)
		w.saved[path] = content
		require.NoError(w.t, os.Remove(path))
		if !remove {
			require.NoError(w.t, os.WriteFile(path, content[:len(content)/2], 0o644))
		}
	}
	require.NotEmpty(w.t, w.saved)
}
