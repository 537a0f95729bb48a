package mvd_test

import (
	"context"
	"database/sql"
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
)

// fixture is a state directory with the sandbox's database s attached.
type fixture struct {
	*testing.T
	*mvd.DB
	dir     string
	lake    *sandbox.Lake
	notices []string
}

func newFixture(t *testing.T, tables string) *fixture {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := &fixture{T: t, dir: t.TempDir()}
	var err error
	f.lake, err = sandbox.Open(filepath.Join(f.dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.lake.Close()) })
	f.DB, err = mvd.Open(f.dir, mvd.WithNotices(func(n string) { f.notices = append(f.notices, n) }))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	f.write("CREATE DATABASE s;" + tables)
	f.run("CREATE EXTERNAL SCHEMA s FROM ICEBERG CATALOG 'sandbox' DATABASE 's'")
	return f
}

func (f *fixture) write(script string) {
	f.Helper()
	_, err := f.lake.Exec(f.Context(), script)
	require.NoError(f, err)
}

func (f *fixture) run(script string) {
	f.Helper()
	require.NoError(f, f.Exec(f.Context(), script))
}

// joined returns rows as "a,b; c,d".
func joined(rows *mvd.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	all, err := result.Behind(rows).Text()
	lines := make([]string, len(all))
	for i, row := range all {
		lines[i] = strings.Join(row, ",")
	}
	return strings.Join(lines, "; "), err
}

func (f *fixture) text(rows *mvd.Rows, err error) string {
	f.Helper()
	text, err := joined(rows, err)
	require.NoError(f, err)
	return text
}

// ask reads what a query names, so that a view is never compared with itself.
func (f *fixture) ask(sql string) (text string) {
	f.Helper()
	for rows, err := range f.Script(f.Context(), "SET mv_enable_aqmv_for_session = off; "+sql) {
		text = f.text(rows, err)
	}
	return text
}

func (f *fixture) dataFiles() (paths []string) {
	require.NoError(f, filepath.WalkDir(filepath.Join(f.dir, "sandbox"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestStatements(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (g STRING, v INT); INSERT INTO s.t VALUES ('a', 1), ('a', 2), ('b', 3)")
	f.run(`CREATE MATERIALIZED VIEW sums AS SELECT g, SUM(v) FROM s.t GROUP BY g;
		CREATE MATERIALIZED VIEW ranked AS SELECT g, RANK() OVER (ORDER BY sum DESC, g) AS r FROM sums;
		CREATE MATERIALIZED VIEW middle AS SELECT MAD(v) FROM s.t`)
	require.Contains(t, strings.ToLower(f.notices[len(f.notices)-1]), "mad")

	f.write("INSERT INTO s.t VALUES ('b', 4)")
	require.Equal(t, "middle,0; sums,0", f.ask("SELECT name, state FROM STV_MV_INFO WHERE name <> 'ranked' ORDER BY name"))
	f.run("REFRESH MATERIALIZED VIEW ranked CASCADE")
	require.Equal(t, "b,1,7,2; a,2,3,2", f.ask("SELECT g, r, MIN(sum), COUNT(*) FROM ranked JOIN public.sums USING (g) JOIN s.t USING (g) GROUP BY 1, 2 ORDER BY r"))
	require.Equal(t, "Success,Incremental,1,1,true", f.ask(`SELECT status, refresh_type, rows_inserted, rows_deleted, DATEDIFF(second, start_time, end_time) >= 0
		FROM SYS_MV_REFRESH_HISTORY WHERE mv_name = 'sums' ORDER BY start_time DESC LIMIT 1`))
	for _, view := range []string{"sums", "ranked", "middle"} {
		require.Empty(t, f.text(f.Verify(t.Context(), view)), view)
	}

	rows, err := f.Query(t.Context(), "SELECT * FROM sums")
	require.NoError(t, err)
	require.Equal(t, []mvd.Column{{Name: "g", Type: "VARCHAR"}, {Name: "sum", Type: "DECIMAL(38,0)"}}, rows.Columns())
	require.NoError(t, rows.Close())

	require.Contains(t, f.ask("SHOW CREATE MATERIALIZED VIEW sums"), "SELECT g, SUM(v) FROM s.t GROUP BY g")
	require.Contains(t, f.ask("SHOW MATERIALIZED VIEWS"), "ranked")
	require.Contains(t, strings.ToLower(f.ask("EXPLAIN SELECT g FROM sums ORDER BY g")), "order")
	require.Contains(t, f.ask("EXPLAIN REFRESH MATERIALIZED VIEW sums"), "s.t")
	require.Contains(t, f.ask("EXPLAIN CREATE MATERIALIZED VIEW w AS SELECT v FROM s.t"), "s.t")

	f.run("ALTER MATERIALIZED VIEW middle RENAME TO m; DROP MATERIALIZED VIEW sums CASCADE")
	require.Contains(t, f.notices[len(f.notices)-1], "ranked")
	views, err := f.Views(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"m"}, views)
	require.Equal(t, "1.0", f.ask("SELECT * FROM m"))
}

func TestScriptStopsAtTheFirstFailure(t *testing.T) {
	f := newFixture(t, "")
	for _, failing := range []string{"SELECT * FROM nowhere", "SELECT 1 / (i - 900000) FROM range(1000000) r(i)"} {
		require.Error(t, f.Exec(t.Context(), "CREATE OR REPLACE MATERIALIZED VIEW a AS SELECT 1 AS x; "+failing+"; DROP MATERIALIZED VIEW a"))
		require.Equal(t, "1", f.ask("SELECT x FROM a"))
	}
	_, err := f.Query(t.Context(), "DROP MATERIALIZED VIEW a; SELECT 1")
	require.Equal(t, fault.Syntax, fault.CodeOf(err))
	require.Equal(t, "1", f.ask("SELECT x FROM a"))
}

func TestConsecutiveCreatesEndAsIfOneByOne(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (v INT); INSERT INTO s.t VALUES (0), (2)")
	const two = "CREATE MATERIALIZED VIEW a AS SELECT SUM(v) AS n FROM s.t; CREATE MATERIALIZED VIEW b AS SELECT MAD(v) AS n FROM s.t;"
	for third, want := range map[string]struct {
		code  fault.Code
		views string
	}{
		"c AS SELECT v FROM s.t":       {"", "a; b; c; d"},
		"c AS SELECT n FROM a":         {"", "a; b; c; d"},
		"IF NOT EXISTS A AS SELECT 1":  {"", "a; b; d"},
		"A AS SELECT 1":                {fault.Duplicate, "a; b"},
		"c AS SELECT nothing FROM s.t": {fault.UndefinedColumn, "a; b"},
		"c AS SELECT 1 / v FROM s.t":   {fault.DivisionByZero, "a; b"},
	} {
		err := f.Exec(t.Context(), two+"CREATE MATERIALIZED VIEW "+third+"; CREATE MATERIALIZED VIEW d AS SELECT v FROM s.t")
		require.Equal(t, want.code, fault.CodeOf(err), "%s: %v", third, err)
		require.Equal(t, want.views, f.ask("SELECT name FROM STV_MV_INFO ORDER BY name"), third)
		require.Equal(t, "2,1.0", f.ask("SELECT * FROM a, b"))
		f.run("DROP MATERIALIZED VIEW IF EXISTS c, a, b, d")
	}
	f.notices = nil
	f.run(two)
	require.Len(t, f.notices, 3, "two builds, and why b is recomputed")
	require.Equal(t, "2", f.ask("SELECT COUNT(*) FROM SYS_MV_REFRESH_HISTORY GROUP BY start_time ORDER BY start_time DESC LIMIT 1"))
}

func TestScan(t *testing.T) {
	f := newFixture(t, "")
	rows, err := f.Query(t.Context(), "SELECT 1.50, SUM(2), DATE '2026-01-02', DATE '2026-01-02', NULL, 0.5::DOUBLE, true")
	require.NoError(t, err)
	var (
		decimal, dateText string
		sum               int
		date              time.Time
		null              sql.NullInt64
		half              any
		yes               bool
	)
	require.Error(t, rows.Scan(&decimal))
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&decimal, &sum, &date, &dateText, &null, &half, &yes))
	require.Equal(t, []any{"1.50", 2, time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC), "2026-01-02", false, 0.5, true},
		[]any{decimal, sum, date, dateText, null.Valid, half, yes})
	require.Error(t, rows.Scan(&sum, &sum, &date, &dateText, &null, &half, &yes), "1.50 is no integer")
	require.ErrorContains(t, rows.Scan(&decimal, &sum, &date, &dateText, &sum, &half, &yes), "NULL")
	require.False(t, rows.Next())
	require.NoError(t, rows.Close())

	nines := strings.Repeat("9", 38)
	require.Equal(t, nines, f.ask("SELECT '"+nines+"'::HUGEINT"))
	require.Equal(t, fault.OutOfRange, fault.CodeOf(f.Exec(t.Context(), "SELECT '"+nines+"'::HUGEINT + 1")))
}

func TestCancelAndCloseEndOpenRows(t *testing.T) {
	f := newFixture(t, "")
	const endless = "SELECT * FROM range(1000000000000)"
	ctx, cancel := context.WithCancel(t.Context())
	rows, err := f.Query(ctx, endless)
	cancel()
	_, err = joined(rows, err)
	require.ErrorIs(t, err, context.Canceled)

	rows, err = f.Query(t.Context(), endless)
	require.NoError(t, f.Close())
	_, err = joined(rows, err)
	require.ErrorIs(t, err, mvd.ErrClosed)
	require.ErrorIs(t, f.Exec(t.Context(), "SELECT 1"), mvd.ErrClosed)
}

func TestChanges(t *testing.T) {
	f := newFixture(t, `CREATE TABLE s.t (id INT, v STRING) TBLPROPERTIES ('write.delete.mode' = 'copy-on-write');
		INSERT INTO s.t VALUES (1, 'a'), (2, 'b'), (2, 'b'), (3, NULL)`)
	require.Equal(t, "1,a,1; 2,b,2; 3,NULL,1", f.text(f.Changes(t.Context(), "s.t", mvd.SnapshotRange{})))

	_, err := f.Changes(t.Context(), "s.t", mvd.SnapshotRange{From: 7})
	require.Equal(t, fault.UndefinedObject, fault.CodeOf(err))
	rendered := strings.TrimSuffix(fault.Render(err), ".")
	first, err := strconv.ParseInt(rendered[strings.LastIndex(rendered, " ")+1:], 10, 64)
	require.NoError(t, err, "the hint ends with the latest snapshot")

	f.write("DELETE FROM s.t WHERE id = 2")
	since := mvd.SnapshotRange{From: first}
	require.Equal(t, "2,b,-2", f.text(f.Changes(t.Context(), `S."t"`, since)))
	require.Empty(t, f.text(f.Changes(t.Context(), "s.t", mvd.SnapshotRange{From: first, To: first})))
	files := f.text(f.ChangedFiles(t.Context(), "s.t", since))
	require.Contains(t, files, ".parquet,removed,0,4")
	require.Contains(t, files, ".parquet,added,2,0")
	for _, name := range []string{"t", "s.u", "s.t; SELECT 1", ""} {
		_, err = f.Changes(t.Context(), name, since)
		require.Equal(t, fault.UndefinedTable, fault.CodeOf(err), name)
	}
}

// Swapping a data file behind the catalog's back makes a view differ from its SELECT.
func TestVerifyFindsDifferences(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (g INT, x DOUBLE); INSERT INTO s.t VALUES (1, 0.1), (1, 0.2), (1, 0.3), (2, 5), (3, 'NaN')")
	original := f.dataFiles()[0]
	f.run(`CREATE MATERIALIZED VIEW v AS SELECT g, SUM(x) FROM s.t GROUP BY g;
		CREATE MATERIALIZED VIEW nested AS SELECT g, [SUM(x)] AS l FROM s.t GROUP BY g;
		CREATE MATERIALIZED VIEW dice AS SELECT RANDOM()`)
	require.Empty(t, f.text(f.Verify(t.Context(), "v")))
	_, err := f.Verify(t.Context(), "dice")
	require.ErrorIs(t, err, mvd.ErrVolatile)

	f.write("CREATE TABLE s.u (g INT, x DOUBLE); INSERT INTO s.u VALUES (1, 0.3), (1, 0.2), (1, 0.1000000000001), (2, 5.0001), (3, 'NaN')")
	other := slices.DeleteFunc(f.dataFiles(), func(path string) bool { return path == original })[0]
	require.NoError(t, os.Rename(other, original))
	require.Equal(t, "2,5.0,1; 2,5.0001,-1", f.text(f.Verify(t.Context(), "v")))
	require.Equal(t, "2,[5.0],1; 2,[5.0001],-1", f.text(f.Verify(t.Context(), "nested")))
}
