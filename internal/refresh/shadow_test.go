package refresh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

func (f *fixture) shadow(view string) *shadow.View {
	at := f.snapshot()
	return f.Shadow(f.Context(), at.View(view), at)
}

// answer returns the columns and rows of a query.
func (f *fixture) answer(q *ast.Query, in query.Inputs) (string, [][]string) {
	f.Helper()
	rows, err := f.duck.Select(f.Context(), q, in)
	require.NoError(f, err, q.Text)
	defer rows.Close()
	text, err := rows.Text()
	require.NoError(f, err, q.Text)
	return duck.Columns(rows.Fields()), text
}

func (f *fixture) readShadow(view string) (string, [][]string) {
	q, err := sqlparse.ParseQuery("SELECT * FROM groups")
	require.NoError(f, err)
	return f.answer(q, query.Inputs{Views: f.snapshot(), Shadows: map[string]*shadow.View{q.Tables[0].Key(): f.shadow(view)}, CacheResults: true})
}

// requireShadow requires a view's shadow to have the columns and rows that DuckDB gets from its SELECT.
func (f *fixture) requireShadow(view string) {
	f.Helper()
	at := f.snapshot()
	s := f.Shadow(f.Context(), at.View(view), at)
	require.NotNil(f, s, at.View(view).SQL)
	onTables, err := sqlparse.ParseQuery(ast.Format(s.Select))
	require.NoError(f, err)
	record, err := f.Recorded(f.Context(), s.Of, at)
	require.NoError(f, err)
	defer record.Close()
	wantColumns, want := f.answer(onTables, query.Inputs{Tables: record.Tables, Views: record.Views})
	columns, got := f.readShadow(view)
	require.Equal(f, wantColumns, columns, onTables.Text)
	require.ElementsMatch(f, want, got, onTables.Text)
	require.GreaterOrEqual(f, s.RowCount, int64(len(want)), onTables.Text)
}

// shadowCases pairs a view with the items of its shadow, and the shadow's filter if it has one.
var shadowCases = [][2]string{
	{"SELECT g, AVG(n) FROM lake.m GROUP BY g", "g, count(*), sum(n), count(n)"},
	{"SELECT SUM(d) / 2 FROM lake.m GROUP BY g, day", "g, day, count(*), sum(d), count(d)"},
	{"SELECT AVG(x), AVG(r), AVG(d), SUM(d) FROM lake.m", "count(*), sum(x), count(x), sum(r), count(r), sum(d), count(d)"},
	{"SELECT g, AVG(w) FROM lake.m GROUP BY 1", "g, count(*), avg(w), count(w)"},
	{"SELECT g, AVG(w), SUM(w) FROM lake.m GROUP BY 1", "g, count(*), avg(w), count(w), sum(w)"},
	{"SELECT g, MAX(n) AS top, SUM(x) AS total FROM lake.m GROUP BY g HAVING total > 4 AND MIN(day) IS NOT NULL",
		"g, count(*), sum(x), count(x), min(day), count(day), max(n), count(n)"},
	{"SELECT g, COUNT(*) FROM lake.m WHERE n < 9 GROUP BY g HAVING g <> 'b' AND COUNT(*) > 1", "g, count(*) WHERE (n < 9) AND (g <> 'b')"},
	{"SELECT n, COUNT(1) FROM lake.m GROUP BY n HAVING 6 / n > 1", "n, count(*), count(1)"},
	{"SELECT DATE_TRUNC('month', day) AS month, UPPER(g) AS g2, MIN(g) FROM lake.m GROUP BY month, 2, upper(g)", "date_trunc('month', day), upper(g), count(*), min(g), count(g)"},
	{"SELECT -n AS n, COUNT(x) FROM lake.m GROUP BY n", "n, count(*), count(x)"},
	{"SELECT g, n + 1, BOOL_OR(x > 1) FROM lake.m GROUP BY ALL", "g, n + 1, count(*), bool_or(x > 1), count(x > 1)"},
	{"SELECT g, AVG(n) FILTER (WHERE x > 1), COUNT(*) FILTER (WHERE n = 1) FROM lake.m GROUP BY g",
		"g, count(*), sum(n) FILTER (WHERE x > 1), count(n) FILTER (WHERE x > 1), count(*) FILTER (WHERE n = 1)"},
	{"SELECT g, AVG(DISTINCT n), COUNT(DISTINCT day), MAX(DISTINCT d) FROM lake.m GROUP BY g",
		"g, count(*), sum(DISTINCT n), count(DISTINCT n), count(DISTINCT day), max(DISTINCT d), count(d)"},
	{"SELECT n, VAR_POP(n), MAX_BY(n, n) FROM lake.m GROUP BY n", "n, count(*), var_pop(n), count(n), max_by(n, n)"},
	{"SELECT n, VAR_POP(DISTINCT n) FROM lake.m GROUP BY n", "n, count(*), var_pop(DISTINCT n)"},
	{"SELECT g, MEDIAN(d), AVG(n) FROM lake.m GROUP BY g", "g, count(*), sum(n), count(n)"},
	{"SELECT t.v, AVG(d) FROM lake.m JOIN lake.t USING (g) GROUP BY t.v", "t.v, count(*), sum(d), count(d)"},
	{"SELECT a.g, COUNT(b.v) FROM lake.m a LEFT JOIN lake.t b ON b.v = a.n GROUP BY a.g", "a.g, count(*), count(b.v)"},
	{"SELECT g, SUM(n) FROM lake.m GROUP BY g ORDER BY MAX(d), g LIMIT 1", "g, count(*), sum(n), count(n), max(d), count(d)"},
	{"SELECT g, RANK() OVER (ORDER BY SUM(n)) FROM lake.m GROUP BY g", "g, count(*), sum(n), count(n)"},
	{"SELECT DISTINCT COUNT(*) FROM lake.m GROUP BY g", "g, count(*)"},
	{"SELECT g, n, SUM(d) FROM lake.m GROUP BY ROLLUP (g, n)", "g, n, count(*), sum(d), count(d)"},
	{"WITH m AS (SELECT g, SUM(n) AS s FROM lake.m GROUP BY g) SELECT MAX(s) FROM m", "g, count(*), sum(n), count(n)"},
	{"SELECT g FROM lake.m GROUP BY g HAVING COUNT(*) > (SELECT MIN(v) FROM lake.t)", "g, count(*)"},
	{"SELECT COUNT(*) FROM lake.m WHERE n IN (SELECT v FROM lake.t)", "count(*) WHERE n = ANY (SELECT v FROM lake.t)"},
	{"SELECT SUM(avg) FROM v0 WHERE g = 'c'", "count(*), sum(avg), count(avg) WHERE g = 'c'"},

	{"SELECT g, n FROM lake.m", ""},
	{"SELECT g, MEDIAN(n) FROM lake.m GROUP BY g", ""},
	{"SELECT g, MODE(1) FROM lake.m GROUP BY g", ""},
	{"SELECT 2, g, COUNT(*) FROM lake.m GROUP BY 1, 2", ""},
	{"SELECT n + 1 AS next, COUNT(*) FROM lake.m WHERE next > 2 GROUP BY next", ""},
	// The outer filter goes below the aggregate, whose groups are then not those of its own text.
	{"SELECT * FROM (SELECT g, SUM(n) FROM lake.m GROUP BY g) q WHERE g = 'a'", ""},
}

func TestShadowsEqualTheirSelect(t *testing.T) {
	f := newFixture(t)
	f.write(`CREATE TABLE db.m (g string, n int, d decimal(9, 2), w decimal(38, 0), x double, r float, day date);
		INSERT INTO db.m VALUES ('a', 1, 1.25, 2, 0.5, 1.5, DATE '2024-01-31'), ('a', 1, NULL, 4, 8, NULL, DATE '2024-02-01'),
			('b', 4, -3, NULL, NULL, 2, NULL), (NULL, NULL, NULL, NULL, NULL, NULL, NULL)`)
	var shadowed []string
	for i, c := range shadowCases {
		name := fmt.Sprint("v", i)
		f.must("CREATE MATERIALIZED VIEW " + name + " AS " + c[0])
		var got string
		if s := f.shadow(name); s != nil {
			core := s.Select.Body.(*ast.Core)
			var items []string
			for _, item := range core.Items {
				items = append(items, ast.Format(item.Expr))
			}
			if got, shadowed = strings.Join(items, ", "), append(shadowed, name); core.Where != nil {
				got += " WHERE " + ast.Format(core.Where)
			}
		}
		assert.Equal(t, c[1], got, c[0])
	}
	for step, change := range []string{
		"INSERT INTO db.m VALUES ('b', 2, 7, 6, 0.25, 4, DATE '2023-12-01'), ('c', 2, 0.01, 1, 2, 2, DATE '2024-01-01'), (NULL, 3, 1, 1, 1, 1, NULL)",
		"DELETE FROM db.m WHERE x = 8 OR n = 4; UPDATE db.t SET v = 3 WHERE v = 1",
		"DELETE FROM db.m",
	} {
		f.write(change)
		_, err := f.Refresh(t.Context(), refresh.Request{All: true})
		require.NoError(t, err)
		if step == 1 {
			f.restart()
		}
		for _, name := range shadowed {
			f.requireShadow(name)
		}
	}
}

func TestShadowFollowsGroupsThatTheViewHides(t *testing.T) {
	f := newFixture(t)
	f.must(createSums + " HAVING SUM(v) > 3")
	f.requireShadow("sums")
	version := f.snapshot().View("sums").Version
	f.write("INSERT INTO db.t VALUES ('c', 1); ALTER TABLE db.t RENAME COLUMN v TO renamed")
	f.refresh("sums", history.Incremental, "")
	require.Equal(t, version, f.snapshot().View("sums").Version)
	f.requireShadow("sums")
}

func TestShadowIsSortedLikeItsView(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW sorted SORTKEY (negated, n, g) AS SELECT COUNT(*) AS n, -v AS negated, g FROM lake.t GROUP BY g, -v HAVING n < 2")
	require.Equal(t, []string{"key_2"}, f.shadow("sorted").SortKey())
	_, rows := f.readShadow("sorted")
	require.Equal(t, [][]string{{"b", "-4", "1"}, {"a", "-2", "1"}, {"a", "-1", "1"}}, rows)
}

func TestNoShadowWithoutItsState(t *testing.T) {
	f := newFixture(t)
	for name, spoil := range map[string]func(*store.View){
		"stateless": func(v *store.View) { v.Stateless = true },
		"replanned": func(v *store.View) { v.Fingerprint = "of an older planner" },
		"lost":      func(v *store.View) { v.State = nil },
	} {
		f.must("CREATE MATERIALIZED VIEW " + name + sumsSelect)
		require.EqualValues(t, 2, f.shadow(name).RowCount)
		f.edit(name, spoil)
		require.Nil(t, f.shadow(name), name)
	}
}
