package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/inert"
)

// hostile clears the screen in two ways, overwrites its line, and reverses what follows.
const hostile = "<\x1b[2J\u009b2J\r\b\x7f\u202e>"

// onTerminal runs a command line as if its output were shown, and checks that nothing in it is a command.
func (s *shell) onTerminal(code int, args ...string) string {
	s.Helper()
	var screen bytes.Buffer
	a := &app{stdin: strings.NewReader(""), stdout: &screen, stderr: &screen, terminal: true}
	require.Equal(s, code, a.run(s.Context(), args), "%q\n%q", args, &screen)
	require.Equal(s, inert.Lines(screen.String()), screen.String(), "%q", args)
	require.Contains(s, screen.String(), "[2J", "%q shows none of the text", args)
	return screen.String()
}

func TestNothingDrivesTheTerminal(t *testing.T) {
	s := newShop(t)
	s.prints("sandbox", "-c", "INSERT INTO shop.sales VALUES ('"+hostile+"', 1)")
	s.onTerminal(0, "sql", "-c", `CREATE MATERIALIZED VIEW "`+hostile+`" AS SELECT region AS "`+hostile+`" FROM lake.sales WHERE region = '`+hostile+`'`)
	all := `SELECT * FROM "` + hostile + `"`
	for _, format := range []string{"table", "csv", "json"} {
		for _, args := range [][]string{{"sql", "-c", all}, {"status"}, {"history"}, {"explain", hostile}, {"changes", "lake.sales", "--from", "0"}} {
			s.onTerminal(0, append(args, "--format", format)...)
		}
	}
	s.onTerminal(0, "sql", "-c", `SHOW CREATE MATERIALIZED VIEW "`+hostile+`"`)
	s.onTerminal(0, "refresh", "--all")
	s.onTerminal(0, "verify")
	s.prints("sql", "-c", "SELECT MAX(n) FROM lake.sales WHERE region <> '"+hostile+"'")
	s.onTerminal(0, "advise", "--verbose")
	s.onTerminal(0, "advise", "--show-log", "--format", "csv")
	s.onTerminal(1, "sql", "-c", "SELECT '"+strings.ReplaceAll(hostile, "\r", "")+"', FROM FROM") // only the last line is shown
	s.onTerminal(1, "sql", "-c", "SELECT region::INT FROM lake.sales WHERE region LIKE '<%'")
	s.onTerminal(1, "sql", "-f", hostile+"\x9b")
	s.onTerminal(1, "status", "--dir", filepath.Join(t.TempDir(), hostile))
	s.onTerminal(2, "status", "--"+hostile)
	s.onTerminal(2, hostile)

	require.Equal(t, `"`+hostile+"\"\n\""+hostile+"\"\n", s.prints("sql", "-c", all, "--format", "csv"))
	piped := s.prints("sql", "-c", all, "--format", "json")
	require.Contains(t, piped, "\u202e")
	require.JSONEq(t, piped, s.onTerminal(0, "sql", "-c", all, "--format", "json"))
}

func TestLogsAreInert(t *testing.T) {
	for _, format := range []logFormat{false, true} {
		var log bytes.Buffer
		(&logFlags{json: format}).logger(&log).Info(hostile, hostile, hostile, "raw", "\x9b", "delete", "\x7f")
		require.Equal(t, inert.Lines(log.String()), log.String())
		require.Equal(t, 1, strings.Count(log.String(), "\n"))
		if format {
			var record struct{ Msg string }
			require.NoError(t, json.Unmarshal(log.Bytes(), &record))
			require.Equal(t, hostile, record.Msg)
		}
	}
}

func TestEscapeFormulas(t *testing.T) {
	s := newShell(t)
	require.Equal(t, "'@a,n\n'=1+1,-1\n", s.prints("sql", "-c", `SELECT '=1+1' AS "@a", -1 AS n`, "--format", "csv", "--escape-formulas"))
	require.Contains(t, s.fails(2, "advise", "--escape-formulas"), "needs --format csv")
}

type failingWriter struct{ syscall.Errno }

func (w failingWriter) Write([]byte) (int, error) {
	return 0, &os.PathError{Op: "write", Path: "/dev/stdout", Err: w.Errno}
}

func TestFailureOfStandardOutput(t *testing.T) {
	newShell(t)
	run := func(stdout io.Writer, args []string) (int, string) {
		var stderr bytes.Buffer
		return (&app{stdin: strings.NewReader(""), stdout: stdout, stderr: &stderr}).run(t.Context(), args), stderr.String()
	}
	for _, args := range [][]string{{"sql", "-c", "SELECT 1"}, {"version"}, {"--version"}, {"help"}, {"sql", "--help"}, {"completion", "bash"}} {
		code, said := run(failingWriter{syscall.ENOSPC}, args)
		require.Equal(t, exitFailure, code, args)
		require.Equal(t, 1, strings.Count(said, "no space left"), "%q: %s", args, said)
		code, said = run(failingWriter{syscall.EPIPE}, args)
		require.Equal(t, exitClosedPipe, code, args)
		require.Empty(t, said, args)
	}
}

func TestUserListNamesAFaultyUser(t *testing.T) {
	s, path := newShell(t), filepath.Join(t.TempDir(), "mvd.yaml")
	require.NoError(t, os.WriteFile(path, []byte("users:\n  - {name: ann, role: owner}\n"), 0o600))
	stdout, stderr := s.exits(1, "user", "list", "--config", path)
	require.Contains(t, stdout, "ann")
	require.Contains(t, stderr, `user "ann" has the role "owner"`)
}
