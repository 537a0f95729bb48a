package sqlparse

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

func TestStatements(t *testing.T) {
	id := func(name string, pos int) ast.Ident { return ast.Ident{Name: name, Pos: pos} }
	view := func(name string, pos int) ast.ViewName { return ast.ViewName{Ident: id(name, pos)} }
	for text, want := range map[string]ast.Statement{
		"CREATE EXTERNAL SCHEMA IF NOT EXISTS s FROM DATA CATALOG IAM_ROLE 'arn' CATALOG_ID '1' DATABASE 'd' REGION 'r'": &ast.CreateSchema{
			Name: id("s", 37), IfNotExists: true, Glue: true, Database: "d", Region: "r", IAMRole: "arn", CatalogID: "1",
		},
		"create external schema s from iceberg catalog 'c' database 'it''s' properties ('type' = 'sql', 'uri' = 'a;b')": &ast.CreateSchema{
			Name: id("s", 23), Catalog: "c", Database: "it's", Properties: map[string]string{"type": "sql", "uri": "a;b"},
		},
		`CREATE EXTERNAL TABLE s."T 1" LOCATION 'C:\t'`: &ast.CreateExternalTable{
			Name: ast.TableName{Schema: "s", Name: "T 1", Pos: 22}, Location: `C:\t`,
		},
		"DROP SCHEMA IF EXISTS s CASCADE":                      &ast.DropSchema{Name: id("s", 22), IfExists: true, Cascade: true},
		"DROP TABLE s.t":                                       &ast.DropTable{Name: ast.TableName{Schema: "s", Name: "t", Pos: 11}},
		"DROP MATERIALIZED VIEW a, public.b RESTRICT":          &ast.DropView{Names: []ast.ViewName{view("a", 23), view("b", 33)}},
		"REFRESH MATERIALIZED VIEW a FULL CASCADE":             &ast.Refresh{Names: []ast.ViewName{view("a", 26)}, Full: true, Cascade: true},
		"ALTER MATERIALIZED VIEW v AUTO REFRESH NO":            &ast.AlterView{Name: view("v", 24), AutoRefresh: &ast.AutoRefresh{}},
		"ALTER MATERIALIZED VIEW v RENAME TO w":                &ast.AlterView{Name: view("v", 24), RenameTo: id("w", 36)},
		"ALTER MATERIALIZED VIEW v SET (target_lag='2 hours')": &ast.AlterView{Name: view("v", 24), Options: ast.Options{"target_lag": "2h0m0s"}},
		"DROP MATERIALIZED VIEW s.a CASCADE PURGE":             &ast.DropView{Names: []ast.ViewName{{Schema: "s", Ident: id("a", 23)}}, Cascade: true, Purge: true},
		"SHOW MATERIALIZED VIEWS":                              &ast.ShowViews{},
		"SHOW CREATE MATERIALIZED VIEW v":                      &ast.ShowCreateView{Name: view("v", 30)},
	} {
		script := text + "; -- done\n;"
		*want.Where() = ast.Span{Source: script, Text: text}
		got, err := Parse(script)
		require.NoError(t, err, text)
		require.Equal(t, []ast.Statement{want}, got)
	}
}

func TestCreateView(t *testing.T) {
	got, err := Parse(`EXPLAIN CREATE OR REPLACE MATERIALIZED VIEW v BACKUP NO DISTSTYLE KEY DISTKEY(a) COMPOUND SORTKEY(a, "B")
		AUTO REFRESH YES INTERVAL 30 WITH (Refresh_Mode = 'Full', pin_snapshots = on, max_deleted_positions = 1_000, schedule = '@daily')
		AS (SELECT 1)`)
	require.NoError(t, err)
	v := got[0].(*ast.Explain).Statement.(*ast.CreateView)
	require.True(t, v.OrReplace)
	require.False(t, v.Backup)
	require.Equal(t, []string{"KEY", "a", "a", "B"}, []string{v.DistStyle, v.DistKey.Name, v.SortKey[0].Name, v.SortKey[1].Name})
	require.Equal(t, ast.AutoRefresh{Enabled: true, Seconds: 30}, v.AutoRefresh)
	require.Equal(t, ast.Options{
		"refresh_mode": "full", "pin_snapshots": "true", "max_deleted_positions": "1000", "schedule": "@daily",
	}, v.Options)
	require.Equal(t, "(SELECT 1)", v.Query.Text)
}

func TestCreatePublishedView(t *testing.T) {
	got, err := Parse(`CREATE MATERIALIZED VIEW s.v PARTITIONED BY (day, Bucket(16, "B"), truncate(4, c), hours(d)) SORTKEY (c)
		USING ICEBERG TABLE PROPERTIES ('K' = 'it''s') AUTO REFRESH YES LOCATION 's3://b/v' AS SELECT 1`)
	require.NoError(t, err)
	v := got[0].(*ast.CreateView)
	require.Equal(t, []string{"s", "v", "s3://b/v"}, []string{v.Name.Schema, v.Name.Name, v.Iceberg.Location})
	require.Equal(t, map[string]string{"K": "it's"}, v.Iceberg.Properties)
	var fields []string
	for _, p := range v.Iceberg.Partitioning {
		fields = append(fields, p.Transform+" "+p.Column.Name)
	}
	require.Equal(t, []string{"identity day", "bucket[16] B", "truncate[4] c", "hour d"}, fields)
}

// In each script, ¦ marks where the error must point.
func TestErrors(t *testing.T) {
	const create, set = "CREATE MATERIALIZED VIEW v ", "ALTER MATERIALIZED VIEW v SET "
	const published = "CREATE MATERIALIZED VIEW s.v USING ICEBERG "
	for marked, want := range map[string]string{
		"SELECT 1; ¦SELCT 1":                                                                  `Did you mean "select"?`,
		"CREATE ¦MATERIALISED VIEW v AS SELECT 1":                                             `Did you mean "materialized"?`,
		"CREATE MATERIALIZED VIEW ¦order AS SELECT 1":                                         `quote it: "order"`,
		"CREATE MATERIALIZED VIEW ¦lake.v AS SELECT 1":                                        "add USING ICEBERG",
		"CREATE MATERIALIZED VIEW ¦public2.v LOCATION 'x' AS SELECT 1":                        "add USING ICEBERG",
		"CREATE MATERIALIZED VIEW ¦v USING ICEBERG AS SELECT 1":                               "Name the view schema.v",
		create + "¦LOCATION 'x' AS SELECT 1":                                                  "need USING ICEBERG",
		published + "¦USING ICEBERG AS SELECT 1":                                              "USING is given twice",
		published + "LOCATION ¦'' AS SELECT 1":                                                "empty string",
		published + "PARTITIONED BY (¦week(d)) AS SELECT 1":                                   "bucket(16, c)",
		published + "PARTITIONED BY (bucket(¦c, 4)) AS SELECT 1":                              "takes first a whole number",
		published + "PARTITIONED BY (truncate(¦0, c)) AS SELECT 1":                            "takes first a whole number",
		published + "TABLE PROPERTIES ('a' = 'it''s')\nPARTITIONED BY (¦week(d)) AS SELECT 1": "unknown partition transform",
		published + "¦TBLPROPERTIES ('a' = '1') AS SELECT 1":                                  "Write TABLE PROPERTIES",
		"ALTER MATERIALIZED VIEW v RENAME TO ¦s.w":                                            "cannot publish",
		create + "¦SELECT 1":                                                                  "expected AS",
		create + "AS¦":                                                                        "at the end of the statement",
		create + "BACKUP NO ¦BACKUP YES AS SELECT 1":                                          "BACKUP is given twice",
		create + "AUTO REFRESH YES INTERVAL ¦0 AS SELECT 1":                                   "1 or more",
		set + "(¦refresh_mod = 'full')":                                                       `Did you mean "refresh_mode"?`,
		set + "(refresh_mode = ¦'fast')":                                                      "auto, incremental or full",
		set + "(max_deleted_positions = ¦-1)":                                                 "0 or more",
		set + "(max_deleted_positions = ¦1e99)":                                               "whole number",
		set + "(target_lag = ¦'9999999999999 days')":                                          "a duration",
		set + "(schedule = ¦'61 * * * *')":                                                    "cron",
		set + "(schedule = ¦'0 0 30 2 *')":                                                    "comes due",
		"SET a ¦1":                                                                            "expected TO or =",
		"SET a = ¦$1":                                                                         "set_config",
		"BEGIN ISOLATION LEVEL READ ¦ONLY":                                                    "COMMITTED or UNCOMMITTED",
		"DECLARE c ¦SCROLL CURSOR FOR SELECT 1":                                               "only moves forward",
		"DECLARE c CURSOR FOR ¦DROP SCHEMA s":                                                 "expected SELECT",
		"FETCH ¦1.5 FROM c":                                                                   "whole number",
		"SELECT set_config('a', ¦b, false) FROM t":                                            "only constants",
		set + "(schedule = ¦'TZ=UTC')":                                                        "cron",
		set + "(pin_snapshots = no, ¦pin_snapshots = no)":                                     "given twice",
		"CREATE EXTERNAL SCHEMA s FROM DATA CATALOG¦":                                         "expected DATABASE",
		"CREATE EXTERNAL TABLE ¦t LOCATION 'x'":                                               "needs a schema",
		"REFRESH MATERIALIZED VIEW v\n¦SELECT 1":                                              "semicolons",
		"EXPLAIN ¦DROP SCHEMA s":                                                              "expected SELECT, CREATE or REFRESH",
		"¦INSERT INTO t VALUES (1)":                                                           "mvd sandbox",
		"WITH a AS (SELECT 1) ¦DELETE FROM t":                                                 "only reads",
		"¦COPY (SELECT a FROM t) TO STDOUT":                                                   "--format csv",
		"¦UNLOAD ('SELECT 1') TO 's3://b/'":                                                   "--format csv",
		"¦COPY t (a) FROM STDIN":                                                              "only reads",
		"SELECT 1 ¦INTO t":                                                                    "only reads",
		"SELECT sum¦(a FROM t":                                                                "never closed",
		"SELECT a¦) FROM t":                                                                   "nothing for it to close",
		"SELECT (CASE WHEN a THEN b¦)":                                                        "expected END",
		"WITH a AS (SELECT 1), ¦SELECT 2":                                                     "WITH clause",
		"SELECT ¦TOP 1 a FROM t LIMIT 2":                                                      "both TOP and LIMIT",
		"SELECT a SIMILAR TO 0 ¦'b'":                                                          "follows the pattern",
		"SELECT dateadd(¦fortnight, 1, d)":                                                    "not a unit of time",
		"SELECT * FROM ¦a.b.c.d":                                                              "three parts",
		"SELECT ¦‘a’":                                                                         "curly quote",
	} {
		statements, err := Parse(strings.Replace(marked, "¦", "", 1))
		require.Empty(t, statements)
		var e *fault.Error
		require.ErrorAs(t, err, &e, marked)
		require.Contains(t, fault.Render(err), want, marked)
		require.Equal(t, strings.Index(marked, "¦"), e.Offset, marked)
	}
}
