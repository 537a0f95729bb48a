package sqlparse

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

// parseOrRefuse returns the statements of script, or none if it is refused for a cause that lies in it.
func parseOrRefuse(t *testing.T, script string) []ast.Statement {
	statements, err := Parse(script)
	if err != nil {
		var e *fault.Error
		require.ErrorAs(t, err, &e)
		require.NotEqual(t, fault.Internal, e.Code, fault.Render(err))
		require.Contains(t, []string{script, ""}, e.Source)
		require.Empty(t, statements)
	}
	return statements
}

// FuzzStatements holds that each statement knows its place in the script, and is
// the same kind of statement when that place is parsed alone.
func FuzzStatements(f *testing.F) {
	for _, seed := range []string{
		"CREATE EXTERNAL SCHEMA IF NOT EXISTS s FROM DATA CATALOG IAM_ROLE 'arn' CATALOG_ID '1' DATABASE 'd' REGION 'r'",
		"create external schema s from iceberg catalog 'c' database 'it''s' properties ('type' = 'sql', 'uri' = 'a;b');",
		`CREATE EXTERNAL TABLE s."T 1" LOCATION 'C:\t'; DROP TABLE s.t; DROP SCHEMA IF EXISTS s CASCADE`,
		`EXPLAIN CREATE OR REPLACE MATERIALIZED VIEW v BACKUP NO DISTSTYLE KEY DISTKEY(a) COMPOUND SORTKEY(a, "B") AUTO REFRESH YES INTERVAL 30
			WITH (refresh_mode = 'Full', pin_snapshots = on, max_deleted_positions = 1_000, schedule = '*/5 * * * *') AS (SELECT 1)`,
		`CREATE MATERIALIZED VIEW s.v USING ICEBERG LOCATION 's3://b/v' PARTITIONED BY (day, bucket(16, "B"), truncate(4, c), hours(d))
			TABLE PROPERTIES ('K' = 'v') AS SELECT a FROM s.t FOR VERSION AS OF 'main'`,
		"ALTER MATERIALIZED VIEW v SET (target_lag = '2 hours'); ALTER MATERIALIZED VIEW v RENAME TO 売上; ALTER MATERIALIZED VIEW v AUTO REFRESH NO",
		"REFRESH MATERIALIZED VIEW a, public.b FULL CASCADE;\r\nDROP MATERIALIZED VIEW IF EXISTS s.a PURGE -- done",
		"\ufeffSHOW MATERIALIZED VIEWS; SHOW CREATE MATERIALIZED VIEW v; SHOW ALL; ALTER CLUSTER SET DEFAULT IAM_ROLE NONE",
		"BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; SAVEPOINT a; ROLLBACK TO a; RELEASE a; COMMIT",
		"DECLARE c CURSOR WITH HOLD FOR SELECT $1; FETCH FORWARD 10 FROM c; CLOSE ALL; DEALLOCATE ALL; DISCARD ALL",
		"SET LOCAL search_path TO a, 'b'; SET TIME ZONE 'UTC'; RESET ALL; SELECT set_config('a', 'b', false)",
	} {
		_, err := Parse(seed)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		end := 0
		for _, statement := range parseOrRefuse(t, script) {
			span := statement.Where()
			require.GreaterOrEqual(t, span.Pos, end)
			end = span.Pos + len(span.Text)
			require.Equal(t, script[span.Pos:end], span.Text)
			alone, err := Parse(span.Text)
			require.NoError(t, err)
			require.Len(t, alone, 1)
			require.Equal(t, reflect.TypeOf(statement), reflect.TypeOf(alone[0]))
		}
	})
}

// FuzzQuery holds that a SELECT has a tree or a reason for none, that all its
// positions lie within it, and that a printed tree parses to the same tree.
func FuzzQuery(f *testing.F) {
	for _, seed := range append([]string{
		"SELECT TOP 3 decode(a, 1, 'x', 'y'), sysdate, dateadd(mon, 1, d), a::varchar(max) FROM s.t MINUS SELECT 1, 2, 3, 4",
		"SELECT listagg(DISTINCT a) WITHIN GROUP (ORDER BY b), ratio_to_report(a) OVER (), lag(a) IGNORE NULLS OVER (ORDER BY b) FROM t",
		"SELECT percentile_disc(.5) WITHIN GROUP (ORDER BY a DESC) OVER (), approximate count(DISTINCT a) FROM t GROUP BY CUBE (a, (b, c))",
		`SELECT a NOT SIMILAR TO b || 'c' ESCAPE '!', a = ANY('{1,"b",NULL}'), -2 ^ $1 BETWEEN 1 AND 2, "É""" FROM c.s.t FOR TIMESTAMP AS OF '2026-01-02'`,
		"SELECT * FROM t, LATERAL (SELECT a) u(b) OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY",
		"WITH RECURSIVE r AS (SELECT 1 UNION FROM r, x: t) SELECT {a: [1][1:2]}, * EXCLUDE (a) FROM r, range(3)",
	}, sampleQueries...) {
		mustQuery(f, seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		for _, statement := range parseOrRefuse(t, script) {
			if q, ok := statement.(*ast.Query); ok {
				requireSoundQuery(t, q)
			}
		}
	})
}

func requireSoundQuery(t *testing.T, q *ast.Query) {
	require.Equal(t, q.Tree == nil, q.Why != "")
	requireWithin := func(pos int) {
		require.True(t, q.Pos <= pos && pos <= q.Pos+len(q.Text), "position %d is outside the query", pos)
	}
	sql, locate := ast.ToDuckDBMapped(q, ast.Rewrite{})
	requireWithin(locate(len(sql) / 2))
	ast.WalkTerms(q.Terms, func(rest []ast.Term) { requireWithin(rest[0].Pos) })
	if q.Tree == nil {
		return
	}
	ast.Walk(q.Tree, func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok {
			requireWithin(e.Position())
		}
		return true
	})
	printed := ast.Format(q.Tree)
	again, err := ParseQuery(printed)
	if fault.CodeOf(err) == fault.LimitExceeded {
		return // The printer's parentheses count as nesting.
	}
	require.NoError(t, err, printed)
	require.Empty(t, again.Why, printed)
	require.Equal(t, printed, ast.Format(again.Tree))
}
