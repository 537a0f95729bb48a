package sqlparse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
)

func mustQuery(t require.TestingT, text string) *ast.Query {
	q, err := ParseQuery(text)
	require.NoError(t, err, text)
	return q
}

func TestExpressionTrees(t *testing.T) {
	for text, want := range map[string]string{
		"a || b + 1 = c":                      "(a || (b + 1)) = c",
		"NOT a = b AND c":                     "(NOT (a = b)) AND c",
		"a LIKE b || '%' ESCAPE '!'":          "a LIKE (b || '%') ESCAPE '!'",
		"a NOT ILIKE b = c":                   "(NOT (a ILIKE b)) = c",
		"-2 ^ 2 * 3":                          "(-2 ^ 2) * 3",
		"- -1":                                "1",
		"-1::int":                             "- CAST(1 AS INT)",
		"a<-1":                                "a < -1",
		"a = b IS NOT DISTINCT FROM c":        "NOT ((a = b) IS DISTINCT FROM c)",
		"a::numeric(12, 2)::double precision": "CAST(CAST(a AS NUMERIC(12,2)) AS DOUBLE PRECISION)",
		"a::varchar(max)":                     "CAST(a AS VARCHAR)",
		"timestamp with time zone '2020'":     "CAST('2020' AS TIMESTAMP WITH TIME ZONE)",
		"d + interval '3' days":               "d + INTERVAL ('3') DAY",
		"d AT TIME ZONE 'UTC' + x":            "timezone('UTC', d) + x",
		`'a\' || E'\'\n' || $x$'$x$`:          "('a\\' || '''\n') || ''''",
		"sum (rank) + key.range.usage.a.end":  `sum(rank) + key.range.usage.a."end"`,
		"extract(dow FROM d)":                 "date_part('dayofweek', d)",
		"DATEDIFF(s, a, sysdate)":             "datediff('second', a, getdate())",
		"dateadd(mon, 1, d)":                  "dateadd('month', 1, d)",
		"position('a' IN x)":                  "strpos(x, 'a')",
		"trim(leading 'x' from y)":            "ltrim(y, 'x')",
		"a NOT IN (SELECT b FROM u)":          "NOT (a = ANY (SELECT b FROM u))",
		"(SELECT b).c":                        "(SELECT b).c",
		"lag(a) IGNORE NULLS OVER ()":         "lag(a IGNORE NULLS) OVER ()",
		`"current_user" || "SysDate"`:         `"current_user" || "SysDate"`,
		"approximate count(distinct a)":       "count(DISTINCT a)",
		strings.Repeat("9", 500):              strings.Repeat("9", 500),

		"listagg(DISTINCT a)":                                   "listagg(DISTINCT a, '')",
		"a NOT SIMILAR TO b || 'c' ESCAPE '!' AND d":            "(NOT (a SIMILAR TO similar_to_escape(b || 'c', '!'))) AND d",
		"ratio_to_report(a + 1) OVER (PARTITION BY b)":          "ratio_to_report(a + 1, sum(a + 1) OVER (PARTITION BY b))",
		"lag(abs(a) IGNORE NULLS) OVER ()":                      "lag(abs(a) IGNORE NULLS) OVER ()",
		"percentile_disc(.5) WITHIN GROUP (ORDER BY a) OVER ()": "quantile_disc(a, .5) OVER ()",
		"listagg(a) WITHIN GROUP (ORDER BY b DESC)":             "listagg(a, '' ORDER BY b DESC)",
	} {
		q := mustQuery(t, "SELECT "+text+" AS x")
		require.Empty(t, q.Why, text)
		require.Equal(t, want, ast.Format(q.Tree.Body.(*ast.Core).Items[0].Expr), text)
	}
}

func TestQueryTrees(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT * FROM a FULL JOIN b ON x = y":                 "SELECT * FROM a FULL JOIN b ON x = y",
		"SELECT * FROM a CROSS JOIN b RIGHT JOIN c USING (k)":  "SELECT * FROM a CROSS JOIN b RIGHT JOIN c USING (k)",
		"SELECT * FROM a, b LEFT OUTER JOIN c.d.e f(g) ON x":   "SELECT * FROM a CROSS JOIN (b LEFT JOIN c.d.e AS f(g) ON x)",
		"SELECT a FROM t GROUP BY CUBE(a, (b, c)), 1":          "SELECT a FROM t GROUP BY CUBE (a, (b, c)), 1",
		"SELECT a UNION SELECT b INTERSECT SELECT c LIMIT 1":   "(SELECT a) UNION ((SELECT b) INTERSECT (SELECT c)) LIMIT 1",
		"SELECT a MINUS SELECT b UNION ALL (SELECT c LIMIT 1)": "((SELECT a) EXCEPT (SELECT b)) UNION ALL (SELECT c LIMIT 1)",
		"SELECT TOP 3 a FROM t ORDER BY a DESC NULLS LAST":     "SELECT a FROM t ORDER BY a DESC NULLS LAST LIMIT 3",
		"SELECT TOP 3 a UNION SELECT b":                        "(SELECT a LIMIT 3) UNION (SELECT b)",
		"SELECT a FETCH FIRST ROW ONLY":                        "SELECT a LIMIT 1",
		"SELECT * FROM t, LATERAL (SELECT a) u":                "SELECT * FROM t CROSS JOIN LATERAL (SELECT a) AS u",
		"SELECT a OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY":       "SELECT a LIMIT 3 OFFSET 2",
	} {
		q := mustQuery(t, text)
		require.Empty(t, q.Why, text)
		require.Equal(t, want, ast.Format(q.Tree), text)
	}
}

func TestDoubtLeavesNoTree(t *testing.T) {
	for text, why := range map[string]string{
		"SELECT a # b":                                "the operator #",
		"SELECT a | b || c":                           "a bitwise operator",
		"SELECT a -> b = c":                           "the operator ->",
		"VALUES (1), (2, 3)":                          "different lengths",
		"SELECT a && b":                               "the operator &&",
		"SELECT a[1:2]":                               "slice",
		"SELECT a IS DISTINCT FROM b = c":             "a chain of comparisons",
		"SELECT a = b < c":                            "a chain of comparisons",
		"SELECT a AS é FROM t GROUP BY É":             "non-ASCII",
		"SELECT a BETWEEN b AND c = ANY (SELECT 1)":   "a chain of comparisons",
		"SELECT a ESCAPE b":                           "unusual place",
		"SELECT * EXCLUDE (a) FROM t":                 "EXCLUDE",
		"SELECT DISTINCT ON (a) b FROM t":             "DISTINCT ON",
		"SELECT * FROM t SEMI JOIN u ON x":            "SEMI",
		"SELECT * FROM t ASOF JOIN u ON x":            "ASOF",
		"SELECT * FROM t JOIN u JOIN v ON x ON y":     "condition",
		"SELECT * FROM t USING SAMPLE 5":              "USING",
		"SELECT * FROM range(3)":                      "the table function range",
		"SELECT a FROM t LIMIT 1, 2":                  ",",
		"SELECT a FROM t FOR UPDATE":                  "FOR",
		"SELECT a FROM t ORDER BY ALL":                "ALL",
		"SELECT a UNION BY NAME SELECT b":             "UNION BY NAME",
		"(SELECT a FROM t LIMIT 3) ORDER BY a":        "inside and outside",
		"WITH RECURSIVE r AS (SELECT 1) TABLE r":      "WITH RECURSIVE",
		"SELECT 1" + strings.Repeat(" + 1", 1000):     "depth",
		"SELECT 1" + strings.Repeat(" OR 1", 110_000): "size",
	} {
		q := mustQuery(t, text)
		require.Nil(t, q.Tree, "%.60s", text)
		require.Contains(t, q.Why, why, "%.60s", text)
	}
}

func TestTables(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT * FROM s.a, S.A x JOIN (b CROSS JOIN c) ON left(x, 1) = y, d":        "[s.a b c d]",
		"SELECT extract(year FROM d), trim(FROM e), a IS DISTINCT FROM b FROM t":     "[t]",
		"WITH a AS (SELECT * FROM a), b(x) AS (FROM a) SELECT * FROM b, s.b":         "[a s.b]",
		"WITH RECURSIVE r AS (SELECT 1 UNION FROM r, t) FROM r":                      "[t]",
		"SELECT (WITH c AS (SELECT 1) FROM c), [x IN (FROM u)] FROM c":               "[u c]",
		"SELECT t.from, 1 AS from FROM t, range(3), LATERAL (TABLE u) GROUP BY a, b": "[t u]",
		"SELECT CASE WHEN EXISTS (SELECT 1 FROM c.s.t) THEN 1 END ORDER BY a, b":     "[c.s.t]",
		"FROM x: t SELECT a, b": "[t]",
	} {
		require.Equal(t, want, fmt.Sprint(mustQuery(t, text).Tables), text)
	}
}

func TestFunctions(t *testing.T) {
	q := mustQuery(t, "SELECT {a: RANDOM(), b: random()}, t.current_time, sysdate, a::char(2) FROM t u(a) WHERE d < CURRENT_DATE")
	require.Nil(t, q.Tree)
	require.Equal(t, []string{"current_date", "getdate", "random"}, q.Functions)
}

func TestToDuckDB(t *testing.T) {
	rewrite := ast.Rewrite{
		Table:    func(n ast.TableName) string { return "scan('" + n.Key() + "')" },
		Function: func(name string) string { return map[string]string{"len": "length"}[name] },
	}
	for text, want := range map[string]string{
		"SELECT s.t.a, LEN(len) FROM s.t -- s.t":  `SELECT "t"."a", length(len) AS "len" FROM scan('s.t') AS "t"`,
		"SELECT 'FROM v' x FROM v len(a)":         `SELECT 'FROM v' x FROM scan('v') len(a)`,
		"SELECT a.t.x, b.t.x FROM a.t, b.t":       `SELECT "a.t"."x", "b.t"."x" FROM scan('a.t') AS "a.t", scan('b.t') AS "b.t"`,
		`SELECT TOP 1 * FROM"a""b"WHERE x!=-1`:    `SELECT * FROM scan('"a""b"') AS "a""b"WHERE x!= -1 LIMIT 1`,
		"SELECT a/**/b, 1-/**/-1 c FROM (FROM v)": `SELECT a b, 1- -1 c FROM (FROM scan('v') AS "v")`,
	} {
		require.Equal(t, want, ast.ToDuckDB(mustQuery(t, text), rewrite), text)
	}

	text := "\n\nSELECT count(*)\nFROM s.t WHERE wrong"
	sql, locate := ast.ToDuckDBMapped(mustQuery(t, text), rewrite)
	require.Equal(t, strings.Index(text, "wrong"), locate(strings.Index(sql, "wrong")))
}

func TestPositionsPointIntoTheScript(t *testing.T) {
	script := "\ufeffSELECT 'é';\nCREATE MATERIALIZED VIEW v AS SELECT total(amount::int) FROM lake.sales;"
	statements, err := Parse(script)
	require.NoError(t, err)
	q := statements[1].(*ast.CreateView).Query
	require.Equal(t, "SELECT total(amount::int) FROM lake.sales", q.Text)
	var found []string
	ast.Walk(q.Tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case ast.Expr:
			found = append(found, script[n.Position():][:5])
		case *ast.TableRef:
			found = append(found, script[n.Name.Pos:][:5])
		}
		return true
	})
	require.Equal(t, []string{"total", "amoun", "amoun", "lake."}, found)
}
