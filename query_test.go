package mvd_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

func TestBaseTablesReadAlikeBothWays(t *testing.T) {
	for _, properties := range []string{
		"'format-version' = '2', 'write.delete.mode' = 'merge-on-read'",
		"'format-version' = '3', 'write.delete.mode' = 'merge-on-read'",
	} {
		f := newFixture(t, `CREATE TABLE s.t (id INT, "it's" STRING, d DECIMAL(20,2), x DOUBLE, ts TIMESTAMP) PARTITIONED BY ("it's") TBLPROPERTIES (`+properties+`)`)
		require.Equal(t, "0", f.ask("SELECT COUNT(*) FROM s.t"))
		f.write(`INSERT INTO s.t VALUES (1, 'a=b', 1.5, 1, '2026-01-02 03:04:05'), (2, 'a=b', 2, 2, NULL), (3, '*', 3, 3, NULL), (4, '*', 4, 4, NULL),
			(5, NULL, NULL, 'NaN', NULL), (6, NULL, 6, 6, NULL); DELETE FROM s.t WHERE id IN (2, 3)`)
		const want = "1,a=b,1.50,1.0,2026-01-02 03:04:05; 4,*,4.00,4.0,NULL; 5,NULL,NULL,nan,NULL; 6,NULL,6.00,6.0,NULL"
		require.Equal(t, want, f.ask("SELECT * FROM s.t ORDER BY id"))
		require.Equal(t, want, f.ask("SELECT * FROM (SELECT * FROM s.t LIMIT 100) ORDER BY id"))
		require.Equal(t, "4", f.ask("SELECT COUNT(*) FROM s.t"))
		require.Equal(t, "5", f.ask("SELECT s.t.id FROM s.t WHERE x > 100"))
		require.Contains(t, strings.ToLower(f.ask("EXPLAIN SELECT * FROM s.t")), "parquet")
	}
}

func TestLimitReadsOneFile(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (part INT, id BIGINT)")
	parts := map[string]string{} // by file
	for part := range 6 {
		f.write(fmt.Sprintf("INSERT INTO s.t SELECT %d, i FROM range(100) r(i)", part))
		for _, path := range f.dataFiles() {
			parts[path] = cmp.Or(parts[path], strconv.Itoa(part))
		}
	}
	first := f.ask("SELECT part FROM s.t LIMIT 1")
	var kept string
	for path, part := range parts {
		if part == first {
			kept = path
		} else {
			require.NoError(t, os.Truncate(path, 10))
		}
	}
	require.Len(t, strings.Split(f.ask("SELECT * FROM s.t LIMIT 10"), "; "), 10)
	require.Equal(t, fault.DamagedFile, fault.CodeOf(f.Exec(t.Context(), "SELECT SUM(id) FROM s.t")))
	require.NoError(t, os.Remove(kept))
	require.ErrorContains(t, f.Exec(t.Context(), "SELECT * FROM s.t LIMIT 10"), filepath.Base(kept))
}

func TestCopyFollowsTheView(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (k INT, x DOUBLE); INSERT INTO s.t SELECT 100 - i % 50, i % 2 FROM range(200) r(i)")
	f.run("CREATE MATERIALIZED VIEW sorted SORTKEY (k, x) AS SELECT * FROM s.t; CREATE MATERIALIZED VIEW plain AS SELECT * FROM s.t")
	// Another process refreshes, so that this one learns of it from the store alone.
	other, err := mvd.Open(f.dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, other.Close()) }()
	for i, change := range []string{
		"INSERT INTO s.t VALUES (1, 0), (1, 0), (1, 0), (NULL, NULL)",
		"DELETE FROM s.t WHERE k = 1; INSERT INTO s.t VALUES (1, 0)",
		"UPDATE s.t SET k = 2 WHERE k IS NULL OR k = 70",
		"INSERT INTO s.t VALUES (3, 3)",
		"DELETE FROM s.t",
	} {
		f.write(change)
		_, err := other.Refresh(t.Context(), mvd.RefreshOptions{All: true, Full: i == 3})
		require.NoError(t, err)
		want := f.ask("SELECT * FROM s.t ORDER BY k, x")
		require.Equal(t, want, f.ask("SELECT * FROM sorted"))
		require.Equal(t, want, f.ask("SELECT * FROM plain ORDER BY k, x"))
	}
	f.run("CREATE OR REPLACE MATERIALIZED VIEW plain AS SELECT 'new' AS word")
	require.Equal(t, "new", f.ask("SELECT word FROM plain"))
}

func TestQueriesSeeOneVersion(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (id BIGINT); INSERT INTO s.t SELECT * FROM range(300000)")
	f.run("CREATE MATERIALIZED VIEW each AS SELECT id FROM s.t; CREATE MATERIALIZED VIEW total AS SELECT SUM(id) AS n FROM s.t")
	early, err := f.Query(t.Context(), "SELECT id FROM each")
	require.NoError(t, err)

	done := make(chan struct{})
	var readers errgroup.Group
	for range 3 {
		readers.Go(func() error {
			for {
				got, err := joined(f.Query(t.Context(), "SELECT (SELECT SUM(id) FROM each) - n FROM total"))
				if err != nil || got != "0" {
					return fmt.Errorf("the views differ by %q: %w", got, err)
				}
				select {
				case <-done:
					return nil
				default:
				}
			}
		})
	}
	for i := range 5 {
		f.write(fmt.Sprintf("INSERT INTO s.t VALUES (%d)", -1-i))
		_, err := f.Refresh(t.Context(), mvd.RefreshOptions{All: true})
		require.NoError(t, err)
	}
	close(done)
	require.NoError(t, readers.Wait())
	require.Equal(t, "300005", f.ask("SELECT COUNT(*) FROM each"))
	require.Equal(t, 300000-1, strings.Count(f.text(early, nil), ";"))
}

func TestQueriesCannotLeaveTheDatabase(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (id INT); INSERT INTO s.t VALUES (1)")
	f.run("CREATE MATERIALIZED VIEW v AS SELECT id FROM s.t; SELECT * FROM v, s.t")
	// DuckDB itself may read this folder now, so only the check of the SQL protects it.
	data := f.dataFiles()[0]
	out := filepath.Join(filepath.Dir(data), "out.csv")
	fill := strings.NewReplacer("$FILE", token.QuoteString(data), "$NAME", token.QuoteName(data), "$OUT", token.QuoteString(out))
	for _, sql := range []string{
		"SELECT * FROM read_parquet($FILE)",
		"SELECT (SELECT size FROM read_blob($FILE))",
		"SELECT * FROM range((SELECT COUNT(*) FROM glob($FILE)))",
		"SELECT * FROM $FILE",
		"SELECT * FROM $NAME",
		"SELECT * FROM (WITH $NAME AS (SELECT 1) SELECT 1) a, $NAME",
		"WITH $NAME AS (SELECT * FROM $NAME) SELECT * FROM $NAME",
		"WITH RECURSIVE $NAME AS (SELECT * FROM $NAME UNION SELECT 2) SELECT * FROM $NAME",
		"SELECT * FROM (DESCRIBE $FILE)",
		"SELECT * FROM query('SELECT 1')",
		"SELECT * FROM mvd_scan(1)",
		"SELECT * FROM memory.main.view_1",
		"SELECT json_serialize_plan('SELECT 1')",
		"WITH gone AS (DELETE FROM view_1 RETURNING *) SELECT * FROM gone",
		"WITH a AS (SELECT 1) INSERT INTO view_1 SELECT 2, 2",
		"WITH a AS (COPY (SELECT 1) TO $OUT) SELECT 1",
		"COPY (SELECT 1) TO $OUT",
		"ATTACH $OUT",
		"LOAD httpfs",
		"SET integer_division = false",
	} {
		for _, prefix := range []string{"", "EXPLAIN ", "CREATE MATERIALIZED VIEW w AS "} {
			err := f.Exec(t.Context(), prefix+fill.Replace(sql))
			require.Contains(t, []fault.Code{fault.NotAllowed, fault.UndefinedTable, fault.UndefinedSchema, fault.Syntax, fault.Unsupported, fault.UndefinedObject},
				fault.CodeOf(err), "%s%s: %v", prefix, sql, err)
		}
	}
	require.NoFileExists(t, out)
	require.Equal(t, "1,3", f.ask("SELECT id, 7 / 2 FROM v"))
	require.Equal(t, "6", f.ask("WITH RECURSIVE N(i) AS (SELECT id FROM v UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT SUM(i) FROM n"))
}

func TestErrorsPointAtTheUsersText(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (amount INT, region STRING); INSERT INTO s.t VALUES (0, 'é')")
	for _, c := range []struct {
		sql  string // ‸ marks the place
		code fault.Code
		says string
	}{
		{"SELECT 1;\nSELECT 'é', DATEDIFF(day, GETDATE(), GETDATE()),\n  ‸amuont FROM s.t", fault.UndefinedColumn, `Did you mean "amount"?`},
		{"SELECT a.region FROM s.t a WHERE ‸a.regoin = 'x'", fault.UndefinedColumn, `Did you mean "region"?`},
		{"SELECT amount FROM s.t WHERE EXISTS (SELECT 1 FROM (SELECT 1) b WHERE ‸b.amount = 1)", fault.UndefinedColumn, `"b.amount"`},
		{"SELECT ‸lenght(region) FROM s.t", fault.UndefinedFunc, `Did you mean "length"?`},
		{"SELECT * FROM ‸stv_mv_inf", fault.UndefinedTable, `stv_mv_info`},
		{"SELECT ‸region, SUM(amount) FROM s.t", fault.Grouping, "GROUP BY"},
		{"SELECT 'é' FROM s.t WHERE amount = ‸ORDER BY 1", fault.Syntax, "ORDER"},
	} {
		sql := strings.Replace(c.sql, "‸", "", 1)
		var e *fault.Error
		require.ErrorAs(t, f.Exec(t.Context(), sql), &e)
		require.Equal(t, []any{c.code, sql, strings.Index(c.sql, "‸")}, []any{e.Code, e.Source, e.Offset}, fault.Render(e))
		require.Contains(t, fault.Render(e), c.says)
	}
	require.Equal(t, fault.DivisionByZero, fault.CodeOf(f.Exec(t.Context(), "SELECT 1 / amount FROM s.t")))
}

func TestQueriesAreAnsweredFromViewsAndVerifyIsNot(t *testing.T) {
	f := newFixture(t, "CREATE TABLE s.t (k INT, x INT); INSERT INTO s.t VALUES (1, 10), (1, 20), (2, 5)")
	const sums = "SELECT k, SUM(x) AS total FROM s.t GROUP BY k"
	f.run("CREATE MATERIALIZED VIEW v AS " + sums)
	for _, path := range f.dataFiles() {
		require.NoError(t, os.Remove(path))
	}
	require.Equal(t, "35", f.text(f.Query(t.Context(), "SELECT SUM(x) FROM s.t")))

	_, err := joined(f.Verify(t.Context(), "v"))
	require.ErrorContains(t, err, ".parquet")
	for _, sql := range []string{
		"SET mv_enable_aqmv_for_session = off; " + sums, "CREATE MATERIALIZED VIEW twin AS " + sums, "REFRESH MATERIALIZED VIEW v FULL",
		"CREATE MATERIALIZED VIEW recomputed AS SELECT k, (random() < 2) AS yes FROM (" + sums + ")",
	} {
		require.ErrorContains(t, f.Exec(t.Context(), sql), ".parquet", sql)
	}
}
