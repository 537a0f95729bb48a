package sqlparse

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

func TestReferences(t *testing.T) {
	for clause, want := range map[string]string{
		"FOR VERSION AS OF 9223372036854775807":                   " FOR VERSION AS OF 9223372036854775807",
		"version as of -5":                                        " FOR VERSION AS OF -5",
		"FOR SYSTEM_VERSION AS OF 'It''s'":                        " FOR VERSION AS OF 'It''s'",
		"FOR TIMESTAMP AS OF TIMESTAMP '2026-01-02 03:04:05 UTC'": " FOR TIMESTAMP AS OF '2026-01-02 03:04:05'",
		"TIMESTAMP AS OF '2026-01-02T03:04:05.25+02:00'":          " FOR TIMESTAMP AS OF '2026-01-02 01:04:05.25'",
		"FOR SYSTEM_TIME AS OF DATE '2026-01-02'":                 " FOR TIMESTAMP AS OF '2026-01-02 00:00:00'",
	} {
		q := mustQuery(t, "SELECT a.x FROM S.T "+clause+" a JOIN s.t USING (x) WHERE x > 0")
		require.Len(t, q.Tables, 2, clause)
		require.Equal(t, "s.t"+want, q.Tables[0].Key())
		require.Equal(t, "s.t", q.Tables[1].Key())
		require.Equal(t, q.Tables[0].Ref, mustQuery(t, ast.Format(q.Tree)).Tables[0].Ref)
		require.Equal(t, `SELECT a."x" FROM S."T" a JOIN s."t" AS "t" USING (x) WHERE x > 0`, ast.ToDuckDB(q, ast.Rewrite{}))
	}
	require.NotNil(t, mustQuery(t, "SELECT version AS of FROM t").Tree)
}

func TestMalformedQueries(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT * FROM s.t FOR VERSION AS OF":                          "needs a snapshot id",
		"SELECT * FROM s.t FOR VERSION AS OF 1.5":                      "needs a snapshot id",
		"SELECT * FROM s.t FOR VERSION AS OF 9223372036854775808":      "needs a snapshot id",
		"SELECT * FROM s.t FOR VERSION AS OF main":                     "needs a snapshot id",
		"SELECT * FROM s.t FOR VERSION AS OF 1 + 1":                    "takes a constant",
		"SELECT * FROM s.t FOR TIMESTAMP AS OF now()":                  "needs a time",
		"SELECT * FROM s.t FOR TIMESTAMP AS OF '2026-02-30'":           "needs a time",
		"SELECT * FROM s.t a FOR VERSION AS OF 1":                      "directly follow",
		"SELECT * FROM s.t FOR VERSION AS OF 1 FOR VERSION AS OF 2":    "directly follow",
		"SELECT * FROM (SELECT 1) FOR VERSION AS OF 1":                 "directly follow",
		"WITH c AS (SELECT 1) SELECT * FROM c FOR VERSION AS OF 'tag'": "directly follow",
		"SELECT * FROM s.t WHERE":                                      "ends early, after WHERE",
		"CREATE MATERIALIZED VIEW v AS SELECT * FROM s.t WHERE a AND;": "ends early, after AND",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		require.Equal(t, fault.Syntax, fault.CodeOf(err), text)
	}
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]string{
		"a.b[1].c":         "((a.b)[1]).c AS c",
		"-m['k'][i + 1]":   `- ((m)['k'])[i + 1] AS "?column?"`,
		"(s).x::int":       "CAST((s).x AS INT) AS x",
		"tags[1]":          "(tags)[1] AS tags",
		"f(x).order first": `(f(x))."order" AS first`,
	} {
		q := mustQuery(t, "SELECT "+text)
		require.NotNil(t, q.Tree, "%s: %s", text, q.Why)
		require.Equal(t, "SELECT "+want, ast.Format(q.Tree))
	}
}

func TestDefaultRole(t *testing.T) {
	statements, err := Parse("ALTER CLUSTER SET DEFAULT IAM_ROLE 'arn:aws:iam::1:role/r'; alter cluster set default iam_role none")
	require.NoError(t, err)
	require.Equal(t, "arn:aws:iam::1:role/r", statements[0].(*ast.SetDefaultRole).Role)
	require.Empty(t, statements[1].(*ast.SetDefaultRole).Role)
}

func TestErrorsKeepPropertiesToThemselves(t *testing.T) {
	const create = "CREATE EXTERNAL SCHEMA s FROM ICEBERG CATALOG 'c' DATABASE 'd' PROPERTIES "
	for _, text := range []string{
		create + "('token' 'hunter2')", create + "(\n'token' = hunter2)", create + "(\n'token' = 'hunter2)",
		create + "(\n'token' = 'hunter2', 'token' = 'x')", create + "('token' = 'hunter2'); SELECT (",
		"CREATE EXTERNAL SCHEMA FROM PROPERTIES ('token' = 'hunter2')",
	} {
		_, err := Parse(text)
		f, ok := errors.AsType[*fault.Error](err)
		require.True(t, ok, text)
		require.NotContains(t, f.Error()+f.Hint+f.Source, "hunter2")
	}
}
