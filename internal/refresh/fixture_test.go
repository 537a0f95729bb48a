package refresh_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// fixture is a state directory over a practice lake, which starts with
// lake.t(g, v) = ('a', 1), ('a', 2), ('b', 4).
type fixture struct {
	*testing.T
	*refresh.Manager
	dir     string
	sandbox *sandbox.Lake
	store   *store.Store
	duck    *watchedDuck

	mu     sync.Mutex
	opened []string // data files
	onOpen func()
}

// watchedDuck counts the calls to DuckDB, and can misreport a column.
type watchedDuck struct {
	*query.Engine
	calls  atomic.Int32
	retype func([]vector.Field)
}

func (d *watchedDuck) Describe(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot) ([]vector.Field, error) {
	d.calls.Add(1)
	fields, err := d.Engine.Describe(ctx, q, tables, at)
	if err == nil && d.retype != nil {
		d.retype(fields)
	}
	return fields, err
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir()}
	var err error
	f.sandbox, err = sandbox.Open(filepath.Join(f.dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.sandbox.Close()) })
	f.write(`CREATE DATABASE db;
		CREATE TABLE db.t (g string, v int) TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read');
		INSERT INTO db.t VALUES ('a', 1), ('a', 2), ('b', 4)`)
	f.restart()
	f.must("CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'")
	return f
}

// restart goes on with nothing cached, as a new process would.
func (f *fixture) restart() {
	s, err := store.Open(f.dir)
	require.NoError(f, err)
	l := lake.New(lake.Config{SandboxDir: filepath.Join(f.dir, "sandbox"), OnOpen: func(path string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.opened = append(f.opened, path); f.onOpen != nil {
			f.onOpen()
			f.onOpen = nil
		}
	}})
	duck := &watchedDuck{Engine: query.New(query.Config{Store: s})}
	f.Cleanup(func() {
		duck.Close()
		require.NoError(f, l.Close())
		require.NoError(f, s.Close())
	})
	f.store, f.duck, f.opened = s, duck, nil
	f.Manager = refresh.New(refresh.Config{Store: s, Lake: l, Recomputer: duck})
}

func (f *fixture) write(script string) {
	f.Helper()
	_, err := f.sandbox.Exec(f.Context(), script)
	require.NoError(f, err)
}

func (f *fixture) try(statement string) (err error) {
	f.Helper()
	parsed, err := sqlparse.Parse(statement)
	require.NoError(f, err)
	switch s := parsed[0].(type) {
	case *ast.CreateSchema:
		err = f.CreateSchema(f.Context(), s)
	case *ast.CreateExternalTable:
		err = f.CreateTable(f.Context(), s)
	case *ast.DropSchema:
		err = f.DropSchema(f.Context(), s)
	case *ast.DropTable:
		err = f.DropTable(f.Context(), s)
	case *ast.CreateView:
		_, _, err = f.Create(f.Context(), s, nil)
	case *ast.AlterView:
		err = f.Alter(f.Context(), s)
	case *ast.DropView:
		_, err = f.Drop(f.Context(), s)
	default:
		f.Fatalf("unexpected statement %T", s)
	}
	return err
}

func (f *fixture) must(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		require.NoError(f, f.try(statement), statement)
	}
}

// refresh refreshes a view, and requires the given type and reason.
func (f *fixture) refresh(view string, kind history.Type, reason history.Reason) history.Entry {
	f.Helper()
	entries, err := f.Refresh(f.Context(), refresh.Request{Views: []string{view}})
	require.NoError(f, err)
	e := entries[0]
	require.Equal(f, []string{"Success", string(kind), string(reason)}, []string{string(e.Status), string(e.Type), string(e.Reason)}, e.Detail)
	return e
}

func (f *fixture) snapshot() *store.Snapshot {
	at, err := f.store.Snapshot(f.Context())
	require.NoError(f, err)
	return at
}

func (f *fixture) requireRows(view string, want ...string) {
	f.Helper()
	v := f.snapshot().View(view)
	var got []string
	require.NoError(f, v.Rows.Batches(vector.Types(v.Columns), 0, 1, func(b *vector.Batch) error {
		for i := range b.Len {
			values := make([]string, len(b.Cols))
			for j, c := range b.Cols {
				values[j] = vector.Text(c, i)
			}
			got = append(got, slices.Repeat([]string{strings.Join(values, " ")}, int(b.WeightAt(i)))...)
		}
		return nil
	}))
	require.ElementsMatch(f, want, got)
	require.EqualValues(f, len(want), v.RowCount)
}

func (f *fixture) status() map[string]history.ViewInfo {
	infos, err := f.Status(f.Context())
	require.NoError(f, err)
	byName := map[string]history.ViewInfo{}
	for _, info := range infos {
		byName[info.Name] = info
	}
	return byName
}

func (f *fixture) lastEntry() history.Entry {
	entries, err := history.After(f.Context(), f.store, 0, 0)
	require.NoError(f, err)
	return entries[len(entries)-1]
}

// edit changes a stored view behind the manager's back.
func (f *fixture) edit(view string, change func(*store.View)) {
	tx, err := f.store.Begin(f.Context())
	require.NoError(f, err)
	defer tx.Close()
	v := *tx.Snapshot().View(view)
	def := *v.Definition
	v.Definition = &def
	change(&v)
	tx.PutView(&v)
	require.NoError(f, tx.Commit(f.Context()))
}
