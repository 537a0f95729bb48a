package sqlparse

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

func connect(t *testing.T, setup string) *duck.Conn {
	db, err := duck.Open(duck.Config{Threads: 1})
	require.NoError(t, err)
	conn, err := db.Connect()
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(); db.Close() })
	require.NoError(t, conn.Exec(t.Context(), setup))
	return conn
}

// requireSameRows has DuckDB run the text, its tree printed, and its terms printed.
func requireSameRows(t *testing.T, conn *duck.Conn, text string) (rows int) {
	q := mustQuery(t, text)
	require.Empty(t, q.Why, text)
	want, err := conn.Text(t.Context(), text)
	require.NoError(t, err, text)
	for _, sql := range []string{ast.Format(q.Tree), ast.ToDuckDB(q, ast.Rewrite{})} {
		got, err := conn.Text(t.Context(), sql)
		require.NoError(t, err, sql)
		require.ElementsMatch(t, want, got, sql)
	}
	return len(want)
}

func TestTPCDS(t *testing.T) {
	conn := connect(t, "CALL dsdgen(sf = 0.01)")
	queries, err := conn.Text(t.Context(), "SELECT query FROM tpcds_queries()")
	require.NoError(t, err)
	require.Len(t, queries, 99)
	answered := 0
	for _, query := range queries {
		answered += min(requireSameRows(t, conn, query[0]), 1)
	}
	require.Greater(t, answered, 50, "empty results prove little")
}

const sample = `CREATE TABLE t AS FROM (VALUES (1, 2, 'x%', DATE '2020-01-31'), (1, NULL, ' y ', NULL), (3, 3, NULL, DATE '2021-03-01'),
	(NULL, 0, 'X', DATE '2020-01-01')) v(a, b, s, d); CREATE TABLE u AS FROM (VALUES (1, 10), (4, 40), (NULL, 50)) v(a, c)`

var sampleQueries = []string{
	"SELECT * FROM t FULL OUTER JOIN u ON t.a = u.a",
	"SELECT * FROM t NATURAL LEFT JOIN u",
	"SELECT * FROM t CROSS JOIN u x RIGHT JOIN u y ON t.a = y.a",
	"SELECT * FROM t, u x RIGHT JOIN u y ON x.a = y.a + 3",
	"SELECT t.*, x.c FROM t LEFT JOIN (u x JOIN u y USING (a)) ON t.a = x.a",
	"SELECT a, b, grouping(a, b), count(*) FILTER (WHERE b > 0) FROM t GROUP BY GROUPING SETS ((a, b), ROLLUP (b), ())",
	"SELECT a, sum(DISTINCT b) FROM t GROUP BY ALL HAVING count(*) > 0",
	"SELECT a, sum(b) OVER (w ORDER BY b DESC NULLS LAST ROWS 1 PRECEDING) FROM t WINDOW w AS (PARTITION BY a) QUALIFY rank() OVER w = 1",
	"SELECT count(*) OVER (ORDER BY d RANGE BETWEEN INTERVAL '40 days' PRECEDING AND UNBOUNDED FOLLOWING) FROM t",
	"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY b), string_agg(s, '-' ORDER BY b) FROM t",
	"SELECT a FROM t EXCEPT ALL SELECT a FROM u INTERSECT SELECT 1 UNION ALL (SELECT c FROM u ORDER BY c LIMIT 1) ORDER BY 1 LIMIT 3",
	"WITH w(k) AS MATERIALIZED (SELECT a FROM u) SELECT a > ALL (SELECT k FROM w), a IN ((SELECT k FROM w)), NOT EXISTS (SELECT 1 FROM w WHERE k = a) FROM t",
	"SELECT substring(s FROM 2 FOR 1), trim(BOTH FROM s), trim(TRAILING '%' FROM s), position('%' IN s), s LIKE 'x!' || '%' ESCAPE '!' FROM t",
	"SELECT extract(month FROM d), d + INTERVAL 1 MONTH, d - INTERVAL (b) DAYS, d::timestamp AT TIME ZONE 'Asia/Tokyo', try_cast(s AS int) FROM t",
	"SELECT b IS TRUE, b IS NOT FALSE, b ISNULL, b NOTNULL n, CASE a WHEN 1 THEN 'one' ELSE s END, (a, b) = (1, 2) FROM t",
	"SELECT k, a IN (VALUES (1), (4)), [a, b], [s]::text[], (a, b) IN ((1, 2)), '[5]' -> 0 FROM t, (VALUES (1, 'x'), (-2, NULL)) v(k, n)",
	"SELECT current_timestamp IS NULL, current_time IS NULL, localtime IS NULL, localtimestamp IS NULL, current_user, session_user, current_role, current_schema, current_catalog",
	"SELECT current_date > d AS current_date_1, current_date - current_date, a::text, (SELECT max(c)::int + b FROM u) FROM t WHERE d < current_date",
}

func TestConstructsMeanTheSameToDuckDB(t *testing.T) {
	conn := connect(t, sample)
	for _, text := range sampleQueries {
		require.NotZero(t, requireSameRows(t, conn, text), text)
	}
}

func TestColumnNames(t *testing.T) {
	conn := connect(t, sample)
	for text, want := range map[string]string{
		"SELECT count(*), SUM(a), sum(b), max(a) sum_1, 1, -1 FROM t":                                 "count sum sum_2 sum_1 ?column? ?column?_1",
		"SELECT a::text, a, t.b::double precision, (a + b)::int, '1'::double precision x FROM t":      "a_1 a b int4 x",
		"SELECT CASE WHEN true THEN 1 END, (SELECT max(c) FROM u), DATE '2020-01-01', INTERVAL 1 day": "case max date interval",
		"SELECT count FROM (SELECT count(*) FROM t UNION SELECT 1)":                                   "count",
		"SELECT *, [a][1], x: a + 1, rank() OVER w, COLUMNS('c') + 1 AS y FROM u WINDOW w AS ()":      "a c ?column? x rank y",
		"SELECT current_date, s LIKE s ESCAPE s, d AT TIME ZONE s FROM t":                             "current_date ?column? timezone",
	} {
		fields, err := conn.Describe(t.Context(), ast.ToDuckDB(mustQuery(t, text), ast.Rewrite{}))
		require.NoError(t, err, text)
		var names []string
		for _, f := range fields {
			names = append(names, f.Name)
		}
		require.Equal(t, want, strings.Join(names, " "), text)
	}
}

func TestWindowPercentilesEqualTheAggregates(t *testing.T) {
	conn := connect(t, sample)
	for _, call := range []string{"percentile_cont(0.25)", "percentile_disc(0.4)", "percentile_disc(0)", "percentile_cont(1)"} {
		for _, order := range []string{"b", "b DESC NULLS LAST"} {
			text := "SELECT DISTINCT " + call + " WITHIN GROUP (ORDER BY " + order + ")"
			want, err := conn.Text(t.Context(), text+" FROM t")
			require.NoError(t, err, text)
			got, err := conn.Text(t.Context(), ast.ToDuckDB(mustQuery(t, text+" OVER () FROM t"), ast.Rewrite{}))
			require.NoError(t, err, text)
			require.Equal(t, want, got, text)
		}
	}
}

// These operators take so few types that DuckDB's parse is compared, not its answer.
func TestRareOperatorsGroupAsInDuckDB(t *testing.T) {
	conn := connect(t, "SELECT 1")
	parse := func(sql string) (string, error) {
		rows, err := conn.Text(t.Context(), "SELECT json_deserialize_sql(json_serialize_sql("+duck.Literal(sql)+"))")
		if err != nil {
			return "", err
		}
		return rows[0][0], nil
	}
	compared := 0
	for _, rare := range []string{"//", "&", "<<", "->>", "~", "!~*", "SIMILAR TO"} {
		for _, other := range []string{"^", "/", "-", "|", "||", "LIKE", "<", "OR"} {
			for _, text := range []string{"a " + rare + " b " + other + " c", "a " + other + " b " + rare + " c"} {
				q := mustQuery(t, "SELECT "+text+" AS x")
				if want, err := parse(ast.ToDuckDB(q, ast.Rewrite{})); err == nil && q.Tree != nil {
					got, err := parse(ast.Format(q.Tree))
					require.NoError(t, err, text)
					require.Equal(t, want, got, text)
					compared++
				}
			}
		}
	}
	require.Greater(t, compared, 80)
}

// Operators are strung together without parentheses. Wherever DuckDB answers and
// we have a tree, the tree, printed with all its parentheses, must answer alike.
func TestPrecedence(t *testing.T) {
	conn := connect(t, `CREATE TABLE n AS FROM (VALUES (0), (1), (2), (NULL)) a(a), (VALUES (0), (1), (3), (NULL)) b(b),
		(VALUES (true), (false), (NULL)) p(p), (VALUES ('1'), ('%'), ('true')) s(s)`)
	links := []string{
		"+ a", "- b", "* b", "/ 2", "% 2", "^ 2", "^ - b", "|| s", "|| a", "= p", "= s", "<> a", "< b", "AND p", "OR p", "AND NOT a",
		"LIKE s", "NOT LIKE s", "IS NULL", "IS NOT NULL", "IS TRUE", "IS DISTINCT FROM p", "IS NOT DISTINCT FROM a",
		"BETWEEN a AND b", "NOT BETWEEN p AND p", "IN (1, 2)", "NOT IN (p)", "= ANY (SELECT 1)", "::int",
	}
	answer := func(sql string) (string, error) {
		rows, err := conn.Text(t.Context(), "SELECT list(x ORDER BY id)::text FROM ("+sql+")")
		if err != nil {
			return "", err
		}
		return rows[0][0], nil
	}
	compared := 0
	for _, first := range []string{"- a", "NOT p", "s"} {
		for _, second := range links {
			for _, third := range links {
				text := "SELECT rowid AS id, " + first + " " + second + " " + third + " AS x FROM n"
				q := mustQuery(t, text)
				if want, err := answer(text); err == nil && q.Tree != nil {
					got, err := answer(ast.Format(q.Tree))
					if err != nil || got != want {
						t.Errorf("%s\nis not %s (error: %v)", text, ast.Format(q.Tree), err)
					}
					compared++
				}
			}
		}
	}
	require.Greater(t, compared, 500)
}

// A few tokens of each sample are changed at random. The parser must not panic,
// and whatever DuckDB still answers must mean the same after parsing.
func TestMutatedQueries(t *testing.T) {
	conn := connect(t, sample)
	var texts [][]string
	for _, text := range sampleQueries {
		tokens, err := token.Scan(text)
		require.NoError(t, err)
		var words []string
		for _, t := range tokens {
			words = append(words, t.Text)
		}
		texts = append(texts, words)
	}
	vocabulary := append(slices.Concat(texts...), "TOP", "TABLE", "sysdate", ":", "VALUES", "RECURSIVE")
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 1500 {
		words := slices.Clone(texts[random.IntN(len(texts))])
		for range 1 + random.IntN(2) {
			i, put := random.IntN(len(words)), random.IntN(len(vocabulary))
			words = slices.Replace(words, i, min(len(words), i+random.IntN(3)), vocabulary[put:put+random.IntN(2)]...)
		}
		text := strings.Join(words, " ")
		q, err := ParseQuery(text)
		if err != nil {
			require.NotEqual(t, fault.Internal, fault.CodeOf(err), "%s\n%s", text, fault.Render(err))
			continue
		}
		require.Equal(t, q.Tree == nil, q.Why != "", text)
		want, err := conn.Text(t.Context(), text)
		// Unlike DuckDB, Redshift reserves BETWEEN, SYSDATE, CURRENT_USER and their kind.
		if err != nil || q.Why == "this use of BETWEEN" ||
			slices.ContainsFunc(q.Functions, expr.IsVolatile) || slices.ContainsFunc(q.Functions, ast.IsBareFunction) {
			continue
		}
		printed := []string{ast.ToDuckDB(q, ast.Rewrite{})}
		if q.Tree != nil {
			printed = append(printed, ast.Format(q.Tree))
			compared++
		}
		for _, sql := range printed {
			got, err := conn.Text(t.Context(), sql)
			slices.SortFunc(got, slices.Compare)
			slices.SortFunc(want, slices.Compare)
			if err != nil || !slices.EqualFunc(want, got, slices.Equal) {
				t.Errorf("%s\nis not %s (error: %v)", text, sql, err)
			}
		}
	}
	require.Greater(t, compared, 100)
}

func TestReservedWordsAreDuckDBs(t *testing.T) {
	conn := connect(t, sample)
	keywords, err := conn.Text(t.Context(), "SELECT keyword_name FROM duckdb_keywords()")
	require.NoError(t, err)
	for _, keyword := range keywords {
		// Redshift reserves BETWEEN too.
		if name := keyword[0]; word(name, 0).IsReserved() && name != "between" {
			require.Error(t, conn.Exec(t.Context(), "SELECT "+name+".a FROM t AS "+name), name)
		}
	}
}
