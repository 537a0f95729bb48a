package engine

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/testhook"
)

const (
	salesTable = `CREATE TABLE s.sales (region STRING, day DATE, n INT, secret STRING);
		INSERT INTO s.sales VALUES ('east', DATE '2024-01-01', 1, 'x'), ('east', DATE '2024-01-01', 2, 'x'),
			('east', DATE '2024-01-02', 6, 'y'), ('west', DATE '2024-01-02', 10, 'y'), (NULL, DATE '2024-01-03', 100, 'z')`
	dailySelect = "SELECT region, day, SUM(n) AS total, AVG(n) AS mean FROM s.sales GROUP BY region, day"
	grandTotal  = "SELECT SUM(n) FROM s.sales"
	newSale     = "INSERT INTO s.sales VALUES ('west', DATE '2024-01-04', 1000, 'z')"
)

// newSales returns a fixture that also has s.sales and its view daily, and an admin.
func newSales(t *testing.T) (*fixture, *client) {
	f := newFixture(t)
	f.write(salesTable)
	c := f.connect(SessionConfig{})
	c.ask("CREATE MATERIALIZED VIEW daily AS " + dailySelect)
	return f, c
}

var scans = regexp.MustCompile(`(?:^|; )Seq Scan on mv_tbl__(\w+)`)

func scanned(plan string) string {
	var views []string
	for _, m := range scans.FindAllStringSubmatch(plan, -1) {
		views = append(views, m[1])
	}
	return strings.Join(views, " ")
}

// routes requires a query's rows, and that both its plan and its run use those views. It returns the plan.
func (c *client) routes(ctx context.Context, sql, views, rows string) string {
	c.Helper()
	plan, err := c.try(ctx, "EXPLAIN "+sql)
	require.NoError(c.TB, err, sql)
	require.Equal(c.TB, views, scanned(plan), "%s\n%.600s", sql, plan)
	before := c.engine.Rewrites.Answered.Load()
	got, err := c.try(ctx, sql)
	require.NoError(c.TB, err, sql)
	require.Equal(c.TB, rows, got, sql)
	require.Equal(c.TB, views != "", c.engine.Rewrites.Answered.Load() > before, sql)
	return plan
}

func (c *client) uses(views, sql, rows string) {
	c.Helper()
	c.routes(c.Context(), sql, views, rows)
}

// passes requires a query to use no view, for a reason that has why in it.
func (c *client) passes(why, sql, rows string) {
	c.Helper()
	require.Contains(c.TB, c.routes(c.Context(), sql, "", rows), why)
}

func TestRewriteSettings(t *testing.T) {
	f, c := newSales(t)
	c.uses("daily", "SELECT region, SUM(n), AVG(n) FROM s.sales GROUP BY 1 ORDER BY 1", "east,9,3.0; west,10,10.0; NULL,100,100.0")
	c.expect("SHOW mv_enable_aqmv_for_session", "on", "SHOW mv_max_staleness", "0", "SET mv_max_staleness = 'soon'", "!22023",
		"SET mv_max_staleness = '60s'; SHOW mv_max_staleness", "1min", "RESET mv_max_staleness; SHOW mv_max_staleness", "0")
	c.ask("SET mv_enable_aqmv_for_session TO false")
	c.passes("No view is used: mv_enable_aqmv_for_session is off", grandTotal, "119")
	c.ask("BEGIN; SET LOCAL mv_enable_aqmv_for_session = on")
	c.uses("daily", grandTotal, "119")
	c.ask("COMMIT")
	c.uses("", grandTotal, "119")
	c.ask("RESET ALL; ALTER MATERIALIZED VIEW daily SET (autorewrite = false)")
	c.passes("View daily is not used: it has autorewrite = false", grandTotal, "119")
	c.ask("ALTER MATERIALIZED VIEW daily SET (autorewrite = true); ALTER MATERIALIZED VIEW daily RENAME TO renamed")
	c.uses("renamed", grandTotal, "119")
	c.ask("CREATE OR REPLACE MATERIALIZED VIEW renamed AS SELECT SUM(n) FROM s.sales WHERE region = 'east'")
	c.passes("View renamed is not used", grandTotal, "119")

	c.ask("CREATE MATERIALIZED VIEW daily AS " + dailySelect)
	f.write(newSale)
	lax := f.connect(SessionConfig{})
	require.NoError(t, lax.Startup(map[string]string{"options": "-c mv_max_staleness=1h"}))
	lax.ask("RESET ALL")
	lax.uses("daily", grandTotal, "119")
}

func TestRewrittenQueriesEnd(t *testing.T) {
	f, _ := newSales(t)
	ended := 0
	c := f.connect(SessionConfig{Observe: func(Outcome) { ended++ }})
	for condition, rows := range map[string]string{"region = 'north'": "", "region = 'west'": "10"} {
		c.uses("daily", grandTotal+" WHERE "+condition+" GROUP BY region", rows)
		unread, err := c.Query(t.Context(), grandTotal+" WHERE "+condition+" GROUP BY region")
		require.NoError(t, err)
		unread.Close()
	}
	require.Equal(t, 6, ended)
	require.NoError(t, f.engine.Close(), "it waits for every query")
}

func TestViewsThatAnswerNothing(t *testing.T) {
	_, c := newSales(t)
	c.ask(`CREATE MATERIALIZED VIEW above AS SELECT SUM(n) FROM s.sales WHERE region IN (SELECT region FROM daily);
		CREATE MATERIALIZED VIEW lucky AS SELECT SUM(n) FROM s.sales WHERE random() < 2;
		CREATE MATERIALIZED VIEW past AS SELECT MAX(n) FROM s.sales WHERE day < current_date;
		CREATE MATERIALIZED VIEW shy WITH (autorewrite = false) AS SELECT SUM(n) FROM s.sales`)
	c.expect("SELECT name, autorewrite FROM stv_mv_info WHERE name <> 'v' ORDER BY 1", "above,false; daily,true; lucky,false; past,false; shy,false")
	c.passes("View past is not used: it reads the clock", "SELECT MAX(n) FROM s.sales WHERE day < current_date", "100")
	c.uses("daily", grandTotal+" WHERE day < current_date", "119")
	c.passes("View lucky is not used: its rows are not settled", "SELECT SUM(n) FROM s.sales WHERE random() < 2 AND secret <> ''", "119")
}

func TestFreshness(t *testing.T) {
	f, c := newSales(t)
	f.write(newSale)
	c.passes("s.sales has changed", grandTotal, "1119")
	require.EqualValues(t, 1, f.engine.Rewrites.Stale.Load())
	c.ask("SET mv_max_staleness = '1h'")
	c.uses("daily", grandTotal, "119")
	for _, now := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		plan := c.routes(testhook.WithClock(t.Context(), time.Now().Add(now)), grandTotal, "", "1119")
		require.Regexp(t, `stale by [12]h\w+, and mv_max_staleness is 1h`, plan)
	}

	// It is the oldest missing change that counts.
	between := time.Now()
	time.Sleep(20 * time.Millisecond)
	f.write(newSale)
	c.routes(testhook.WithClock(t.Context(), between.Add(time.Hour+10*time.Millisecond)), grandTotal, "", "2119")

	c.ask("REFRESH MATERIALIZED VIEW daily; RESET ALL")
	f.write("OPTIMIZE s.sales")
	c.uses("daily", grandTotal, "2119")
	c.ask("ALTER MATERIALIZED VIEW daily SET (trust_compaction = false)")
	c.passes("s.sales has changed", grandTotal, "2119")

	// No limit lets in a view whose age cannot be told.
	c.ask("SET mv_max_staleness = '1h'")
	f.write("ALTER TABLE s.sales ROLLBACK 2")
	c.passes("rolled back", grandTotal, "1119")
	c.ask("REFRESH MATERIALIZED VIEW daily")
	f.write(newSale + ";" + newSale + "; VACUUM s.sales")
	c.passes("its history has expired", grandTotal, "3119")
	f.write("DROP TABLE s.sales; " + salesTable)
	c.passes("it has to be rebuilt", grandTotal, "119")
	c.ask("REFRESH MATERIALIZED VIEW daily")
	c.uses("daily", grandTotal, "119")
}

func TestViewOfABranchAnswersOnlyForIt(t *testing.T) {
	f, c := newSales(t)
	f.write("ALTER TABLE s.sales CREATE TAG closed; " + newSale)
	const closed = grandTotal + " FOR VERSION AS OF 'closed'"
	c.uses("", closed, "119")
	c.ask("CREATE MATERIALIZED VIEW tagged AS " + closed)
	c.uses("tagged", closed, "119")
	c.uses("", grandTotal, "1119")
	c.ask("REFRESH MATERIALIZED VIEW daily")
	c.uses("tagged daily", "SELECT ("+closed+"), ("+grandTotal+")", "119,1119")
}

func TestChangedColumnsAreNotTakenForTheViews(t *testing.T) {
	f, c := newSales(t)
	c.ask("SET mv_max_staleness = '1h'")
	f.write("ALTER TABLE s.sales DROP COLUMN secret; ALTER TABLE s.sales ADD COLUMN other INT")
	c.uses("daily", grandTotal, "119")

	// The view follows its column through a rename, and the query follows the name.
	f.write("ALTER TABLE s.sales RENAME COLUMN n TO old; ALTER TABLE s.sales RENAME COLUMN other TO n")
	c.passes("the column s.sales.n is not what it was", grandTotal, "NULL")
	c.ask("REFRESH MATERIALIZED VIEW daily")
	c.passes("the column s.sales.n is not what it was", grandTotal, "NULL")
	f.write("ALTER TABLE s.sales DROP COLUMN n; ALTER TABLE s.sales RENAME COLUMN old TO n")
	c.uses("daily", grandTotal, "119")

	f.write("ALTER TABLE s.sales ALTER COLUMN n TYPE BIGINT")
	c.uses("", grandTotal, "119")
	c.ask("REFRESH MATERIALIZED VIEW daily")
	c.uses("daily", grandTotal, "119")

	f.write("ALTER TABLE s.sales DROP COLUMN n")
	c.expect(grandTotal, "!42703")
	f.write("ALTER TABLE s.sales ADD COLUMN n BIGINT")
	c.expect("REFRESH MATERIALIZED VIEW daily", "!42703")
	c.passes("have changed, and its last refresh failed", grandTotal, "NULL")
}

func TestRewriteFollowsTheSessionsVersion(t *testing.T) {
	f, c := newSales(t)
	other := f.connect(SessionConfig{})
	c.ask("BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR " + grandTotal)
	require.EqualValues(t, 1, f.engine.Rewrites.Answered.Load())
	f.write(newSale)
	other.ask("REFRESH MATERIALIZED VIEW daily")
	other.uses("daily", grandTotal, "1119")
	c.uses("daily", grandTotal, "119")
	c.uses("daily", "SELECT AVG(n) FROM s.sales WHERE region = 'west'", "10.0")
	c.expect("FETCH c", "119", "COMMIT", "COMMIT")

	// Here the views are pinned first, and the table only after its next commit.
	c.ask("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM daily")
	f.write(newSale)
	other.ask("REFRESH MATERIALIZED VIEW daily")
	c.passes("stale", grandTotal, "2119")
}

func TestRewriteResolvesNamesAsTheQueryDoes(t *testing.T) {
	f, c := newSales(t)
	f.write("CREATE DATABASE o; CREATE TABLE o.sales (n INT); INSERT INTO o.sales VALUES (7); CREATE TABLE s.daily (total INT); INSERT INTO s.daily VALUES (5)")
	c.ask("CREATE EXTERNAL SCHEMA o FROM ICEBERG CATALOG 'sandbox' DATABASE 'o'; SET search_path = o, s")
	c.uses("", "SELECT SUM(n) FROM sales", "7")
	c.ask("SET search_path = s, o")
	c.uses("daily", "SELECT SUM(sales.n) FROM sales", "119")
	c.uses("daily", "SELECT x, total FROM (SELECT SUM(n) AS x FROM sales), daily", "119,5")
	c.uses("daily", "WITH daily AS (SELECT 1 AS total), sales AS (SELECT 2 AS n) SELECT (SELECT SUM(n) FROM mvd.s.sales), total, n FROM daily, sales", "119,1,2")
	c.uses("daily", "SELECT current_user, SUM(n) FROM sales", "mvd,119")
	c.uses("", "SELECT SUM(n) FROM s.sales FOR TIMESTAMP AS OF '2999-01-01'", "119")
	c.uses("daily", `SELECT "sysdate" FROM (SELECT SUM(n) AS "sysdate" FROM s.sales)`, "119")
	c.passes("No view is used: the query uses DISTINCT ON", "SELECT DISTINCT ON (1) SUM(n) FROM s.sales", "119")
}

// What surrounds a rewritten block is printed from the tree, and must keep its meaning.
func TestRewriteKeepsTheRestOfTheQuery(t *testing.T) {
	f, c := newSales(t)
	plain := f.connect(SessionConfig{})
	plain.ask("SET mv_enable_aqmv_for_session = off")
	sql := `SELECT TOP 2 -x ^ 2, - -x, 2 ^ x % 3, x - (1 - x), x / 2, x IS TRUE, NOT x = 9 IS NULL, x NOT BETWEEN 1 AND 9 AND x > 0, r || 'a' LIKE '%a',
			r SIMILAR TO 'e%', r ~ 'as', DECODE(r, NULL, 'none', 'east', 'it''s'), r NOT IN ('east', NULL), x::VARCHAR(MAX), DATEDIFF(d, d, DATE '2024-02-01'),
			EXTRACT(dow FROM d), d + INTERVAL '1' MONTH, TRIM(LEADING 'e' FROM r), SUBSTRING(r FROM 2 FOR 2), RATIO_TO_REPORT(x) OVER (), LAG(r) IGNORE NULLS OVER w, 'a\b'
		FROM (SELECT region AS r, day AS d, SUM(n)::INT AS x FROM s.sales GROUP BY 1, 2) WINDOW w AS (ORDER BY x) ORDER BY r DESC, d`
	c.uses("daily", sql, plain.ask(sql))
}

func TestRewriteWithParameters(t *testing.T) {
	f, c := newSales(t)
	c.ask("CREATE MATERIALIZED VIEW recent AS SELECT day, MAX(n) AS most FROM s.sales WHERE day >= DATE '2024-01-02' GROUP BY day")
	for _, test := range [][]string{
		{"SELECT SUM(n), $2::INT FROM s.sales WHERE region = $1", "daily", "9,4", "east", "4"},
		{"SELECT SUM(n), $2::INT FROM s.sales WHERE region = $1", "daily", "NULL,4", "x' OR 'a' = 'a", "4"},
		{"SELECT SUM(n) FROM s.sales WHERE region = ANY($1)", "daily", "19", "{east,west,NULL}"},
		{"SELECT SUM(n) FROM s.sales WHERE region<>ALL($1)", "daily", "10", "{east}"},
		{"SELECT SUM(n) FROM s.sales WHERE region <> ALL($1)", "", "119", "{}"},
		{"SELECT MAX(n) FROM s.sales WHERE day >= $1 AND day < DATE '2024-01-03'", "recent", "10", "2024-01-02"},
		{"SELECT MIN(day), MAX(n) FROM s.sales WHERE day >= $1", "", "2024-01-01,100", "2024-01-01"},
	} {
		sql, views, rows, args := test[0], test[1], test[2], test[3:]
		run := func(sql string) string {
			p, err := c.Prepare(t.Context(), sql, nil)
			require.NoError(t, err, sql)
			return c.execute(p, args...)
		}
		before := f.engine.Rewrites.Answered.Load()
		require.Equal(t, rows, run(sql), sql)
		require.Equal(t, views != "", f.engine.Rewrites.Answered.Load() > before, sql)
		require.Equal(t, views, scanned(run("EXPLAIN "+sql)), sql)
	}
}

func TestDescriptionsFollowTheColumnsOfTables(t *testing.T) {
	f, c := newSales(t)
	prepare := func() *Prepared {
		p, err := c.Prepare(t.Context(), "SELECT MAX(n) FROM s.sales JOIN s.t ON id = n WHERE n < $1", nil)
		require.NoError(t, err)
		return p
	}
	first := prepare()
	f.write(newSale)
	require.Same(t, first, prepare())
	f.write("ALTER TABLE s.sales ALTER COLUMN n TYPE BIGINT")
	require.Equal(t, "BIGINT", prepare().Fields[0].Type.String())
}

func TestGuard(t *testing.T) {
	f, c := newSales(t)
	for _, day := range []string{"2024-01-01", "2024-01-02", "2024-01-03"} {
		c.ask("SELECT SUM(n) FROM s.sales WHERE day >= DATE '" + day + "' AND region IN ('a', '" + day + "')")
	}
	require.EqualValues(t, 3, f.engine.Rewrites.Answered.Load())
	require.Equal(t, 1, f.engine.columns.Len(), "the constants of filters do not make another shape")

	c.uses("daily", "SELECT SUM(n) * 1.5 FROM s.sales", "178.5")
	c.uses("daily", "SELECT SUM(n) * 1.55 FROM s.sales", "184.45")
	c.uses("daily", "SELECT day > DATE '2024-01-01', SUM(n) FROM s.sales GROUP BY day > DATE '2024-01-01' ORDER BY 1", "false,3; true,116")
	c.expect("SELECT day > DATE '2024-01-02', SUM(n) FROM s.sales GROUP BY day > DATE '2024-01-01' ORDER BY 1", "!42803")
	require.Zero(t, f.engine.Rewrites.Abandoned.Load())

	// A rewritten query whose columns are not the original's is not what runs, nor what EXPLAIN shows.
	f.engine.columns.Purge()
	c.uses("daily", grandTotal, "119")
	key := f.engine.columns.Keys()[0]
	columns, _ := f.engine.columns.Get(key)
	columns[0].Name = "other"
	c.passes(`abandoned: it gives other columns: "sum" DECIMAL(38,0) instead of "other"`, grandTotal, "119")
	require.EqualValues(t, 1, f.engine.Rewrites.Abandoned.Load())
}

func TestErrorsAreThoseOfTheOriginal(t *testing.T) {
	f, c := newSales(t)
	plain := f.connect(SessionConfig{})
	plain.ask("SET mv_enable_aqmv_for_session = off")
	c.uses("daily", "SELECT SUM(n) FROM s.sales WHERE day = '2024-01-01'", "3")
	for _, sql := range []string{
		"SELECT 1; SELECT totl FROM (SELECT SUM(n) AS total FROM s.sales)", "SELECT SUM(n) FROM s.sales WHERE day = 'never'",
		"SELECT CAST(region AS INT), SUM(n) FROM s.sales WHERE region = 'east' GROUP BY region", "SELECT 1 / (SUM(n) - 119) FROM s.sales",
	} {
		_, want := plain.try(t.Context(), sql)
		_, got := c.try(t.Context(), sql)
		require.Error(t, want, sql)
		require.Equal(t, fault.Render(want), fault.Render(got))
	}
}

func TestLargeAndDamagedViewsGiveWayToTheirTables(t *testing.T) {
	dir := t.TempDir()
	f := newFixtureIn(t, dir)
	f.write("CREATE TABLE s.wide (k INT); INSERT INTO s.wide SELECT * FROM range(100000)")
	c := f.connect(SessionConfig{})
	c.ask("CREATE MATERIALIZED VIEW twin AS SELECT k FROM s.wide")
	c.passes("it only copies most of s.wide", "SELECT MAX(k) FROM s.wide", "99999")
	f.connect(SessionConfig{Reader: true}).uses("twin", "SELECT MAX(k) FROM s.wide", "99999")

	c.ask("CREATE MATERIALIZED VIEW each AS SELECT k, COUNT(*) AS n FROM s.wide GROUP BY k")
	require.NoError(t, f.engine.Close())
	segments, err := filepath.Glob(filepath.Join(dir, "segments", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, segments)
	for _, path := range segments {
		require.NoError(t, os.Truncate(path, 10))
	}
	f.engine, err = Open(Config{Dir: dir, Workers: 1})
	require.NoError(t, err)
	c = f.connect(SessionConfig{})
	c.passes("abandoned", "SELECT COUNT(*) FROM s.wide", "100000")
	c.warned("the base tables were read instead of a view")
}

func TestReadersReachBaseTablesOnlyThroughViews(t *testing.T) {
	f, admin := newSales(t)
	f.write("CREATE TABLE s.private (salary INT)")
	admin.ask("CREATE MATERIALIZED VIEW large AS SELECT MAX(n) AS most FROM s.sales GROUP BY secret HAVING MAX(n) > 5")
	c := f.connect(SessionConfig{User: "bi", Reader: true})
	c.uses("daily", "SELECT region, SUM(n) FROM s.sales WHERE region < 'f' GROUP BY 1", "east,9")
	c.ask("SET search_path = s")
	c.uses("daily", "SELECT SUM(n) FROM sales", "119")
	c.expect("SELECT * FROM private", "!42P01")
	p, err := c.Prepare(t.Context(), "SELECT SUM(n) FROM s.sales WHERE region = $1", nil)
	require.NoError(t, err)
	require.Equal(t, "10", c.execute(p, "west"))

	refusal := func(sql string) string {
		for _, form := range []string{"EXPLAIN ", "DECLARE c CURSOR WITH HOLD FOR "} {
			c.expect(form+sql, "!42501")
		}
		p, err := c.Prepare(t.Context(), sql, nil)
		if err == nil {
			_, err = joined(c.Execute(t.Context(), p, nil))
		}
		require.Equal(t, fault.NotAllowed, SQLState(err), sql)
		_, err = c.try(t.Context(), sql)
		require.Equal(t, fault.NotAllowed, SQLState(err), sql)
		return fault.Render(err)
	}
	// These are in the stored groups, and not in the rows of any view.
	for sql, want := range map[string][2]string{
		"SELECT AVG(n) FROM s.sales":                               {"daily", "23.8"},
		"SELECT COUNT(*) FROM s.sales WHERE region = 'east'":       {"daily", "3"},
		"SELECT secret, MAX(n) FROM s.sales GROUP BY 1 ORDER BY 1": {"large", "x,2; y,10; z,100"},
	} {
		admin.uses(want[0], sql, want[1])
		refusal(sql)
	}
	for _, sql := range []string{
		"SELECT * FROM s.sales", "SELECT * FROM mv_groups.large", "SELECT (SELECT SUM(n) FROM s.sales), (SELECT MIN(secret) FROM s.sales)",
		"SELECT (SELECT SUM(n) FROM s.sales), (SELECT COUNT(*) FROM s.private)", "SELECT SUM(n) FROM s.sales FOR TIMESTAMP AS OF '2999-01-01'", "FROM s.sales",
	} {
		refusal(sql)
	}
	require.Equal(t, strings.ReplaceAll(refusal("SELECT * FROM s.private"), "private", "missing"), refusal("SELECT * FROM s.missing"))

	admin.ask("DROP MATERIALIZED VIEW large; CREATE MATERIALIZED VIEW most AS SELECT region, day, n FROM s.sales")
	require.Contains(t, admin.ask("EXPLAIN SELECT * FROM s.sales"), "View most is not used")
	require.Contains(t, refusal("SELECT * FROM s.sales"), "View most is not used: it does not hold all")
	require.NotContains(t, refusal("SELECT d FROM s.sales t(a, b, c, d)"), "secret")
	require.NotContains(t, refusal("SELECT SUM(n) FROM s.sales WHERE secre = 'x'"), "secret")
	p, err = c.Prepare(t.Context(), "SELECT * FROM s.sales", nil)
	require.NoError(t, err)
	require.Len(t, p.Fields, 3, "no view names the fourth column")

	f.write(newSale)
	require.Contains(t, refusal(grandTotal), "View daily is not used: it is stale")
	c.ask("SET mv_max_staleness = '1h'")
	c.uses("daily", grandTotal, "119")
	c.ask("SET mv_enable_aqmv_for_session = off")
	refusal(grandTotal)
}

func TestUnansweredQueriesAreLogged(t *testing.T) {
	f, c := newSales(t)
	const unanswered = "SELECT secret, MIN(n) FROM s.sales GROUP BY secret"
	c.ask(unanswered + ";" + unanswered + "; EXPLAIN SELECT MAX(n) FROM s.sales; SELECT * FROM s.sales;" + grandTotal)
	c.expect("SELECT 1 / (MIN(n) - 1) FROM s.sales", "!22012")
	c.ask("SET search_path = s")
	p, err := c.Prepare(t.Context(), "SELECT MAX(n) FROM sales WHERE secret = $1", nil)
	require.NoError(t, err)
	require.Equal(t, "2", c.execute(p, "x"))
	f.write(newSale)
	c.ask(grandTotal + "; SET mv_enable_aqmv_for_session = off; SELECT MIN(n) FROM s.sales")

	entries, err := f.engine.log.Entries()
	require.NoError(t, err)
	runs := map[string]int64{}
	for _, e := range entries {
		runs[e.SQL] = e.Runs
		require.Positive(t, e.Took)
	}
	require.Equal(t, map[string]int64{unanswered: 2, `SELECT MAX(n) AS "max" FROM s.sales AS "sales" WHERE secret = CAST('x' AS VARCHAR)`: 1}, runs)
}
