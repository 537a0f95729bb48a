package histories

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/spreadtest"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/testhook"
	"github.com/mvd/mvd/internal/vector"
)

// testingT is what *testing.T and *rapid.T share.
type testingT interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
	Logf(format string, args ...any)
}

// world is a lake, an engine attached to it, and the model of its tables.
type world struct {
	t     testingT
	dir   string
	lake  *sandbox.Lake
	local *write.Local
	db    *mvd.DB
	// store reads the engine's state directory, as another process would.
	store *store.Store
	model *duck.Conn
	// versions counts the changes to each of the model's tables.
	versions map[string]int
	// listed holds the files of tables, until the lake changes.
	listed map[string][]fileState
	now    time.Time
	// cluster is nil unless refreshes are spread.
	cluster *spreadtest.Cluster
}

func newWorld(t testingT) *world {
	dir, err := scratchDir()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	w := &world{t: t, dir: dir, versions: map[string]int{}, listed: map[string][]fileState{}, now: time.Date(2026, 1, 30, 12, 0, 0, 0, time.UTC)}
	w.lake, err = sandbox.Open(filepath.Join(dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.lake.Close()) })
	w.local, err = write.OpenLocal(filepath.Join(dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.local.Close()) })
	model, err := duck.Open(duck.Config{Threads: 1})
	require.NoError(t, err)
	t.Cleanup(model.Close)
	w.model, err = model.Connect()
	require.NoError(t, err)
	t.Cleanup(w.model.Close)

	w.change("CREATE SCHEMA db")
	w.restart(2)
	t.Cleanup(func() { require.NoError(t, w.db.Close()) })
	w.exec("CREATE EXTERNAL SCHEMA db FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'")
	w.store, err = store.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.store.Close()) })
	return w
}

// ctx is a context in which views see the world's time.
func (w *world) ctx() context.Context {
	ctx := testhook.WithClock(w.t.Context(), w.now)
	if w.cluster != nil {
		ctx = spread.WithCluster(ctx, w.cluster)
	}
	return ctx
}

func (w *world) restart(workers int) {
	w.t.Logf("SQL -- restart with %d workers", workers)
	if w.db != nil {
		require.NoError(w.t, w.db.Close())
	}
	db, err := mvd.Open(w.dir, mvd.WithThreads(workers), mvd.WithNotices(w.notice))
	require.NoError(w.t, err)
	w.db = db
}

func (w *world) exec(sql string) {
	w.t.Logf("SQL %s;", sql)
	require.NoError(w.t, w.db.Exec(w.ctx(), sql), sql)
}

// maintain runs a statement that changes no rows, and so only in the lake.
func (w *world) maintain(sql string) {
	w.t.Logf("SQL %s;", sql)
	clear(w.listed)
	_, err := w.lake.Exec(w.t.Context(), sql)
	require.NoError(w.t, err, sql)
}

// change runs a statement in the lake and in the model.
func (w *world) change(sql string) {
	w.maintain(sql)
	w.inModel(sql)
}

// write runs a statement on a table, in the lake and in the model.
func (w *world) write(t *table, sql string) {
	w.maintain(t.inLake(sql))
	w.inModel(sql)
}

func (w *world) inModel(sql string) {
	require.NoError(w.t, w.model.Exec(w.t.Context(), sql), sql)
	for _, name := range tableNames {
		if strings.Contains(sql, "db."+name) {
			w.versions[name]++
		}
	}
}

func (w *world) createTable(name, columns, layout string) {
	sql := "CREATE TABLE db." + name + " " + columns
	w.maintain(sql + " " + layout)
	w.inModel(sql)
}

// fileState is a data file with the number of its deleted rows. Deletes only
// add up, so a file that has the same state twice was not touched in between.
type fileState struct {
	path    string
	deleted uint64
}

func (w *world) files(tables ...string) (states []fileState) {
	for _, name := range tables {
		if w.listed[name] == nil {
			w.listed[name] = w.list(name)
		}
		states = append(states, w.listed[name]...)
	}
	return states
}

func (w *world) list(name string) (states []fileState) {
	table, err := w.local.Load(w.t.Context(), "db", name)
	require.NoError(w.t, err)
	files, err := table.Files(w.t.Context())
	require.NoError(w.t, err)
	for _, f := range files {
		path, err := write.LocalPath(f.Path)
		require.NoError(w.t, err)
		states = append(states, fileState{path, f.Deleted.GetCardinality()})
	}
	return states
}

func common(a, b []fileState) []fileState {
	return slices.DeleteFunc(slices.Clone(a), func(f fileState) bool { return !slices.Contains(b, f) })
}

// refreshWithout refreshes views while some data files are moved away.
func (w *world) refreshWithout(hidden []fileState, options mvd.RefreshOptions) ([]mvd.Refresh, error) {
	w.t.Logf("SQL -- refresh %+v with %d files moved away", options, len(hidden))
	for _, f := range hidden {
		require.NoError(w.t, os.Rename(f.path, f.path+".away"))
		defer func() { require.NoError(w.t, os.Rename(f.path+".away", f.path)) }()
	}
	return w.db.Refresh(w.ctx(), options)
}

func (w *world) query(sql string) (a answer) {
	rows, err := w.db.Query(w.t.Context(), sql)
	require.NoError(w.t, err, sql)
	values := make([]any, len(rows.Columns()))
	var targets []any
	for i, c := range rows.Columns() {
		a.types, targets = append(a.types, c.Type), append(targets, &values[i])
	}
	for rows.Next() {
		require.NoError(w.t, rows.Scan(targets...))
		row := make([]string, len(values))
		for i, value := range values {
			switch value := value.(type) {
			case nil:
				row[i] = "NULL"
			case time.Time:
				row[i] = value.Format(time.DateOnly)
			default:
				row[i] = fmt.Sprint(value)
			}
		}
		a.rows = append(a.rows, row)
	}
	require.NoError(w.t, rows.Close())
	return a
}

func (w *world) modelAnswer(sql string) (a answer, _ error) {
	result, err := w.model.Query(w.t.Context(), sql)
	if err != nil {
		return a, err
	}
	defer result.Close()
	a.describe(result.Fields)
	for {
		b, err := result.Next()
		if b == nil {
			return a, err
		}
		if must(a.add(b)); len(a.rows) > 1_000_000 {
			return a, fmt.Errorf("more than %d rows, too many to compare as text", len(a.rows)-b.Len)
		}
	}
}

func (w *world) storedView(name string) *store.View {
	at, err := w.store.Snapshot(w.t.Context())
	require.NoError(w.t, err)
	return at.View(name)
}

func (w *world) storedAnswer(name string) (a answer, _ error) {
	v := w.storedView(name)
	a.describe(v.Columns)
	err := v.Rows.Batches(vector.Types(v.Columns), 0, 1, a.add)
	return a, err
}

// check requires a view to hold what its SELECT gives on the model.
func (w *world) check(view, sql string) {
	want, err := w.modelAnswer(sql)
	require.NoError(w.t, err, sql)
	require.Empty(w.t, want.differences(w.query("SELECT * FROM "+view)), sql)
}

// moveClock moves the time, mostly forwards, within the dates that the tables hold.
func (w *world) moveClock(g gen) {
	w.now = w.now.Add(time.Duration(pick(g, 1, 12, 24, 24, 14*24, 30*24, -20*24, -35*24)) * time.Hour)
	w.t.Logf("SQL -- the time is %s", w.now.Format(time.DateTime))
}

const alwaysStored = -1

// setHooks chooses how joins are run, and reports whether all with keys store
// their sides, which storeAll makes sure of.
func setHooks(t testingT, g gen, storeAll bool) (joinsStored bool) {
	t.Cleanup(func() { testhook.StoredJoinRows.Store(0); testhook.JoinBytes.Store(0) })
	threshold := pick[int64](g, 0, alwaysStored, alwaysStored, 6)
	if storeAll {
		threshold = alwaysStored
	}
	testhook.StoredJoinRows.Store(threshold)
	testhook.JoinBytes.Store(pick[int64](g, 0, 0, 1, 1000))
	t.Logf("SQL -- StoredJoinRows = %d, JoinBytes = %d", threshold, testhook.JoinBytes.Load())
	return threshold == alwaysStored
}
