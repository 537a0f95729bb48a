package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/peterh/liner"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/mvd/mvd/internal/memory"
)

// shell runs command lines on one state directory.
type shell struct {
	*testing.T
	dir, stdin string
}

func newShell(t *testing.T) *shell {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	s := &shell{T: t, dir: filepath.Join(t.TempDir(), "state")}
	t.Setenv("MVD_DIR", s.dir)
	return s
}

func (s *shell) exits(code int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	a := &app{stdin: strings.NewReader(s.stdin), stdout: &out, stderr: &errs}
	require.Equal(s, code, a.run(s.Context(), append([]string{}, args...)), "%q\n%s%s", args, &out, &errs)
	return out.String(), errs.String()
}

func (s *shell) prints(args ...string) string {
	s.Helper()
	stdout, _ := s.exits(0, args...)
	return stdout
}

func (s *shell) fails(code int, args ...string) string {
	s.Helper()
	stdout, stderr := s.exits(code, args...)
	require.Empty(s, stdout)
	return stderr
}

func newShop(t *testing.T) *shell {
	s := newShell(t)
	s.prints("sandbox", "-c", "CREATE DATABASE shop; CREATE TABLE shop.sales (region string, n int)",
		"-c", "INSERT INTO shop.sales VALUES ('north', 1), ('north', 2), ('south', 5)")
	require.Empty(t, s.prints("sql", "-c", `CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
		CREATE MATERIALIZED VIEW totals AS SELECT region, SUM(10 / n) FROM lake.sales GROUP BY region`))
	return s
}

func TestLifeOfAView(t *testing.T) {
	s := newShop(t)
	s.prints("sandbox", "-c", "UPDATE shop.sales SET n = 10 WHERE n = 5")
	require.Contains(t, s.prints("status", "--format", "json"), `"name":"totals","state":0`)
	_, notices := s.exits(0, "refresh", "--all")
	require.Contains(t, notices, "incremental")
	require.Contains(t, s.prints("status", "--format", "json"), `"name":"totals","state":1`)
	require.Equal(t, "region,sum\nnorth,15\nsouth,1\n", s.prints("sql", "--format", "csv", "-c", "SELECT * FROM totals ORDER BY 1"))
	require.Contains(t, s.prints("explain", "TOTALS"), "lake.sales")
	require.Empty(t, s.prints("verify"))

	var entry struct{ Snapshots string }
	require.NoError(t, json.Unmarshal([]byte(s.prints("history", "totals", "--limit", "1", "--format", "json")), &entry))
	var steps []struct{ From string }
	require.NoError(t, json.Unmarshal([]byte(entry.Snapshots), &steps))
	from := steps[0].From
	require.ElementsMatch(t, []string{"region,n,_weight", "south,5,-1", "south,10,1"},
		strings.Fields(s.prints("changes", "lake.sales", "--from", from, "--format", "csv")))
	require.Contains(t, s.prints("changes", "lake.sales", "--from", from, "--files"), ".parquet")

	s.prints("sql", "-c", "DROP MATERIALIZED VIEW totals")
	require.Contains(t, s.prints("history", "totals"), "(2 rows)")
}

func TestFailedRefreshLeavesTheOthers(t *testing.T) {
	s := newShop(t)
	s.prints("sql", "-c", `CREATE MATERIALIZED VIEW "it's ""odd""" AS SELECT count(*) FROM lake.sales`)
	s.prints("sandbox", "-c", "INSERT INTO shop.sales VALUES ('west', 0)")
	stderr := s.fails(exitFailure, "refresh", "totals", `it's "odd"`)
	require.Contains(t, strings.ToLower(stderr), "division by zero")
	require.Contains(t, s.prints("history", "totals"), "Failed")
	require.Contains(t, s.prints("history", `it's "odd"`), "Incremental")
	require.NotEmpty(t, s.prints("explain", `it's "odd"`))
}

func TestVerifyPrintsDifferences(t *testing.T) {
	s := newShop(t)
	s.prints("sandbox", "-c", "CREATE TABLE shop.other (region string, n int); INSERT INTO shop.other VALUES ('north', 1), ('north', 2), ('south', 2)")
	s.prints("sql", "-c", "CREATE MATERIALIZED VIEW dice AS SELECT random()")
	// Swapping a data file behind Iceberg's back changes the table at the recorded snapshot.
	dataFile := func(table string) string {
		var file struct{ Path string }
		require.NoError(t, json.Unmarshal([]byte(s.prints("changes", table, "--from", "0", "--files", "--format", "json")), &file))
		return strings.TrimPrefix(file.Path, "file://")
	}
	require.NoError(t, os.Rename(dataFile("lake.other"), dataFile("lake.sales")))

	stdout, stderr := s.exits(exitFailure, "verify", "--format", "csv")
	require.ElementsMatch(t, []string{"region,sum,_weight", "south,2,1", "south,5,-1"}, strings.Fields(stdout))
	require.Contains(t, stderr, "dice: skipped")
	require.Contains(t, stderr, "1 of 2 views failed")
}

func TestBadUsage(t *testing.T) {
	s := newShell(t)
	for _, line := range []string{
		"refesh", "refresh", "refresh v --all", "sql --format xml", "sql SELECT", "sql -c x -f y", "sql --nope", "explain",
		"history a b", "history --limit -1", "changes t", "changes t --from x", "status --dir=", "version x", "demo x",
	} {
		require.Contains(t, s.fails(exitUsage, strings.Fields(line)...), "--help", line)
	}
	require.Contains(t, s.fails(exitFailure, "sql", "-f", "missing.sql"), "missing.sql")
	require.Contains(t, s.fails(exitUsage, "changes", "t", "--from", "2026-01-01"), `"--from" flag: expected a whole number`)
	for _, line := range []string{"verify", "refresh --all", "status", "history", "explain v", "changes s.t --from 0", "advise", "advise --show-log"} {
		require.Contains(t, s.fails(exitFailure, strings.Fields(line)...), "is not a state directory", line)
	}
	require.Contains(t, s.prints(), "demo")
	require.Contains(t, s.prints("version"), "mvd ")
	require.NoDirExists(t, s.dir)
}

func TestErrorsNameTheirCause(t *testing.T) {
	s := newShop(t)
	for _, command := range []string{"refresh", "explain", "history", "verify"} {
		require.Contains(t, s.fails(exitFailure, command, "total"), `Did you mean "totals"?`, command)
		require.Contains(t, s.fails(exitFailure, command, "unheard_of"), "lists the views", command)
	}
	for _, sql := range []string{"SELECT * FROM sales", "SELECT * FROM shop.sales", "CREATE MATERIALIZED VIEW v AS SELECT n FROM Sales"} {
		require.Contains(t, s.fails(exitFailure, "sql", "-c", sql), `Did you mean "lake.sales"?`, sql)
	}
	require.Contains(t, s.fails(exitFailure, "sql", "-c", `SELECT n FROM lake.sales WHERE region = "north"`), "single quotes")
	require.Equal(t, "n\n2\n", s.prints("sql", "--format", "csv", "-c",
		`CREATE MATERIALIZED VIEW "É" AS SELECT * FROM totals; WITH "é" AS (SELECT 1) SELECT count(*) AS n FROM "É"`))
	require.Contains(t, s.fails(exitFailure, "sql", "-c", "SELECT 2147483647 + n FROM lake.sales"), "Cast to a wider type")
	require.Contains(t, s.fails(exitFailure, "sql", "-c", "SELECT count(*)\nFROM lake.sales WHERE regoin = 'x'"), "line 2, column 23")
	require.Contains(t, s.fails(exitFailure, "sql", "-c", "CREATE MATERIALIZED VIEW v AS\nSELECT n FROM lake.sales WHERE n > > 1"), "line 2, column")
}

func TestScriptEncodings(t *testing.T) {
	s := newShell(t)
	const script = "-- a comment\r\nSELECT 'é𝄞' AS a;\r\n"
	texts := []string{script, "\ufeff" + script}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(script)
		require.NoError(t, err)
		texts = append(texts, text)
	}
	file := filepath.Join(t.TempDir(), "script.sql")
	for _, s.stdin = range texts {
		require.NoError(t, os.WriteFile(file, []byte(s.stdin), 0o600))
		require.Equal(t, "a\né𝄞\na\né𝄞\n", s.prints("sql", "--format", "csv", "-f", file, "-f", "-"))
	}
	s.stdin = "SELECT '\xe9'"
	require.Contains(t, s.fails(exitFailure, "sql"), "UTF-8")
}

// cancelling cancels a context at the first write.
type cancelling struct{ cancel context.CancelFunc }

func (c cancelling) Write(b []byte) (int, error) {
	c.cancel()
	return len(b), nil
}

func TestCancellationStopsAQuery(t *testing.T) {
	newShell(t)
	ctx, cancel := context.WithCancel(t.Context())
	var stderr bytes.Buffer
	a := &app{stdout: cancelling{cancel}, stderr: &stderr}
	require.Equal(t, exitFailure, a.run(ctx, []string{"sql", "-c", "FROM range(1000000000000)"}))
	require.Equal(t, "Error: interrupted\n", stderr.String())
}

func TestDemo(t *testing.T) {
	s := newShell(t)
	s.prints("demo", "--dir", s.dir)
	const kinds = "SELECT refresh_type, reason FROM sys_mv_refresh_history ORDER BY start_time"
	const want = "refresh_type,reason\nFull,initial\nIncremental,\nIncremental,\nIncremental,\nFull,snapshot_expired\n"
	require.Equal(t, want, s.prints("sql", "--format", "csv", "-c", kinds))

	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	stdout, stderr := s.exits(0, "demo", "--dir", s.dir)
	requireReadmeQuotes(t, stdout)
	require.Contains(t, stderr, "not empty")
	require.Equal(t, want, s.prints("sql", "--format", "csv", "-c", kinds))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

// typist types lines, with "^C" for Ctrl-C.
type typist struct{ lines, history []string }

func (y *typist) AppendHistory(line string) { y.history = append(y.history, line) }

func (y *typist) Prompt(string) (line string, err error) {
	if line, y.lines = y.lines[0], y.lines[1:]; line == "^C" {
		return "", liner.ErrPromptAborted
	}
	return line, nil
}

func TestPromptReadsUpToASemicolon(t *testing.T) {
	a := &app{stderr: io.Discard}
	y := &typist{lines: []string{"DROP", "^C", "-- a;", "SELECT 'a;", "exit', -- b;", "2; -- c", `\q`}}
	script, err := a.readStatement(y, "mvd")
	require.NoError(t, err)
	require.Equal(t, "SELECT 'a;\nexit', -- b;\n2; -- c\n", script)
	require.Equal(t, []string{"SELECT 'a;\nexit', 2;"}, y.history)
	_, err = a.readStatement(y, "mvd")
	require.ErrorIs(t, err, io.EOF)
}

func TestProgressShowsOnlyForLongWork(t *testing.T) {
	var screen bytes.Buffer
	p := progress{out: &screen, since: time.Now().Add(time.Hour)}
	p.update(1, 4)
	require.Empty(t, screen.String())
	p.since = time.Now().Add(-time.Hour)
	p.update(2, 4)
	require.Contains(t, screen.String(), "50%")
	p.clear()
	require.True(t, strings.HasSuffix(screen.String(), "\r"))
}

func TestMemoryLimit(t *testing.T) {
	s := newShell(t)
	s.prints("sql", "-c", "SELECT 1")
	t.Setenv("GOMEMLIMIT", "")
	heapLimit := func(args ...string) int64 {
		s.prints(args...)
		return debug.SetMemoryLimit(-1)
	}
	require.Contains(t, s.fails(exitUsage, "status", "--memory-limit", "lots"), "such as 1GB")
	require.Contains(t, s.fails(exitUsage, "status", "--memory-limit", "10MB"), "below the minimum of 256MB")
	t.Setenv("MVD_MEMORY_LIMIT", "lots")
	require.Contains(t, s.fails(exitUsage, "status"), "$MVD_MEMORY_LIMIT")
	require.Equal(t, memory.Divide(1e9).Heap, heapLimit("status", "--memory-limit", "1GB"))
	t.Setenv("MVD_MEMORY_LIMIT", "2GiB")
	require.Equal(t, memory.Divide(2<<30).Heap, heapLimit("status"))
	t.Setenv("GOMEMLIMIT", "1GiB")
	require.Equal(t, memory.Divide(2<<30).Heap, heapLimit("status", "--memory-limit", "8GB"))
}
