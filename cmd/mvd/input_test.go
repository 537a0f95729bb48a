package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPathsAndNamesOfAnySpelling(t *testing.T) {
	s := newShell(t)
	folder := filepath.Join(t.TempDir(), "Mes données 100%41 #1?x=%zz")
	t.Setenv("MVD_DIR", filepath.Join(folder, "state"))
	s.prints("sandbox", "-c", `CREATE DATABASE s; CREATE TABLE s.t ("größe" bigint, "地域 #1" string) PARTITIONED BY ("地域 #1");
		INSERT INTO s.t VALUES (1, '東/京?%41'), (2, 'é')`)
	script := filepath.Join(folder, "views #?%.sql")
	require.NoError(t, os.WriteFile(script, []byte(`CREATE EXTERNAL SCHEMA "Схема" FROM ICEBERG CATALOG 'sandbox' DATABASE 's'; -- attach`+"\r"+
		`create materialized view схема."Été #?%41" using iceberg as select "地域 #1" AS k, sum(Größe) AS n from СХЕМА.T group by 1`), 0o600))
	s.prints("sql", "-f", script)
	s.prints("sandbox", "-c", "INSERT INTO s.t VALUES (5, 'é'); DELETE FROM s.t WHERE größe = 2")
	s.prints("refresh", "ÉTÉ #?%41")
	for _, name := range []string{`"été #?%41"`, `схема."Été #?%41"`} {
		require.Equal(t, "k,n\n東/京?%41,1\né,5\n", s.prints("sql", "--format", "csv", "-c", "SELECT * FROM "+name+" ORDER BY n"))
	}
	require.Contains(t, s.prints("history", "été #?%41"), "Incremental")
	s.prints("verify")
}

func TestPasswordMustBeText(t *testing.T) {
	s := newShell(t)
	s.stdin = "caf\xe9\n"
	require.Contains(t, s.fails(exitFailure, "user", "add", "ana"), "not UTF-8")
}

func TestErrorsCountLinesThatEndWithCR(t *testing.T) {
	require.Contains(t, newShell(t).fails(exitFailure, "sql", "-c", "SELECT 1;\r\r\nSELECT ‘a’\r"), "at line 3, column 8")
}

func TestNestedCallsAnswerOrAreRefused(t *testing.T) {
	s := newShell(t)
	nested := func(open, closer string) string { return strings.Repeat(open, 40) + "'a'" + strings.Repeat(closer, 40) }
	require.Equal(t, "x\nb\n", s.prints("sql", "--format", "csv", "-c", "SELECT "+nested("regexp_replace(", ", 'a', 'b')")+" AS x"))
	for _, from := range []string{"", " FROM pg_catalog.pg_class"} {
		require.Contains(t, s.fails(exitFailure, "sql", "-c", "SELECT "+nested("nullif(", ", 'b')")+from), "written out")
	}
}
