package main

import (
	"bytes"
	"encoding/json"
	"go/format"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mvd/mvd/internal/config"
	"github.com/mvd/mvd/internal/sqlparse"
)

// unsubstituted expands words without running the commands within them.
var unsubstituted = &expand.Config{
	CmdSubst:  func(io.Writer, *syntax.CmdSubst) error { return nil },
	ProcSubst: func(*syntax.ProcSubst) (string, error) { return os.DevNull, nil },
}

// calls returns the words of each command of a shell script.
func calls(t *testing.T, script string) (all [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	require.NoError(t, err)
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words, err := expand.Fields(unsubstituted, call.Args...)
			require.NoError(t, err)
			all = append(all, words)
		}
		return true
	})
	return all
}

// exchange is a command of a console block, and what it prints.
type exchange struct{ typed, shown string }

func exchanges(console string) (all []exchange) {
	for _, part := range strings.Split("\n"+strings.TrimSuffix(console, "\n"), "\n$ ")[1:] {
		var e exchange
		open := true
		for line := range strings.Lines(part + "\n") {
			if open {
				e.typed += line
				_, err := syntax.NewParser().Parse(strings.NewReader(e.typed), "")
				open = syntax.IsIncomplete(err)
			} else {
				e.shown += line
			}
		}
		all = append(all, e)
	}
	return all
}

// checkScript checks a shell script's mvd commands against the real flags, and that its packages exist.
func checkScript(t *testing.T, script string) {
	for _, words := range calls(t, script) {
		switch at := slices.Index(words, "mvd"); {
		case at == 0, at > 0 && words[0] == "docker" && words[1] == "run":
			checkCommandLine(t, words[at+1:])
		case words[0] == "go":
			for i, word := range words {
				if strings.HasPrefix(word, "./") {
					require.DirExists(t, filepath.Join(repository, strings.TrimSuffix(word, "...")))
				}
				if word == "./cmd/mvd" && words[1] == "run" {
					checkCommandLine(t, words[i+1:])
				}
			}
		}
	}
}

func checkCommandLine(t *testing.T, args []string) {
	cmd, rest, err := new(app).rootCommand().Find(args)
	require.NoError(t, err)
	require.NoError(t, cmd.ParseFlags(rest), args)
	require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), args)
	require.NoError(t, cmd.ValidateRequiredFlags(), args)
	if cmd.Name() == "sql" {
		scripts, err := cmd.Flags().GetStringArray("command")
		require.NoError(t, err)
		_, err = sqlparse.Parse(strings.Join(scripts, ";"))
		require.NoError(t, err)
	}
}

func checkSettings(t *testing.T, settings string) {
	path := filepath.Join(t.TempDir(), config.DefaultName)
	require.NoError(t, os.WriteFile(path, []byte(settings), 0o600))
	file, err := config.Read(path, true)
	require.NoError(t, err)
	serve, _, err := new(app).rootCommand().Find([]string{"serve"})
	require.NoError(t, err)
	require.NoError(t, serve.ParseFlags(nil))
	require.NoError(t, file.Apply(serve.Flags(), "config"))
}

func TestDocsExamplesAreWellFormed(t *testing.T) {
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			t.Run(b.place, func(t *testing.T) {
				switch b.language {
				case "sh":
					checkScript(t, b.text)
				case "console":
					for _, e := range exchanges(b.text) {
						checkScript(t, e.typed)
					}
				case "sql":
					_, err := sqlparse.Parse(b.text)
					require.NoError(t, err, "the fence of a statement's general form says `sql synopsis`")
				case "yaml":
					checkSettings(t, b.text)
				case "yaml prometheus":
					require.NoError(t, yaml.Unmarshal([]byte(b.text), new(yaml.Node)))
				case "json":
					require.True(t, json.Valid([]byte(b.text)))
				case "go":
					_, err := format.Source([]byte(b.text))
					require.NoError(t, err)
				case "sql sandbox":
					require.True(t, strings.HasPrefix(b.place, "docs/sandbox.md"), "only that page's are run")
				default:
					require.Contains(t, []string{"", "text", "python", "sql synopsis"}, b.language)
				}
			})
		}
	}
}

func TestHelpExamplesAreWellFormed(t *testing.T) {
	for _, cmd := range commandsUnder(new(app).rootCommand()) {
		t.Run(cmd.CommandPath(), func(t *testing.T) { checkScript(t, cmd.Example) })
	}
}

func TestDocsMentionRealCommands(t *testing.T) {
	flags := regexp.MustCompile(`--([a-z][a-z-]*)`)
	for name, p := range readPages(t) {
		for _, span := range p.spans {
			line, ok := strings.CutPrefix(span, "mvd ")
			if !ok {
				continue
			}
			cmd, _, err := new(app).rootCommand().Find(strings.Fields(line))
			if !assert.NoError(t, err, "%s: %s", name, span) {
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, flag := range flags.FindAllStringSubmatch(line, -1) {
				assert.NotNil(t, cmd.Flag(flag[1]), "%s: %s", name, span)
			}
		}
	}
}

var timings = regexp.MustCompile(`(?m) in [0-9.]+[µm]?s$| +$`)

// steady removes what differs from run to run, or cannot be seen.
func steady(output string) string { return timings.ReplaceAllString(output, "") }

// screen runs one mvd command, and returns both its streams as a terminal would show them.
func (s *shell) screen(words []string) (output string, code int) {
	require.Equal(s, "mvd", words[0])
	var both bytes.Buffer
	code = (&app{stdin: strings.NewReader(""), stdout: &both, stderr: &both}).run(s.Context(), words[1:])
	return steady(both.String()), code
}

func TestDocsTutorial(t *testing.T) {
	s, commands := newShell(t), 0
	for _, b := range readPage(t, "docs/tutorial.md").blocks {
		for _, e := range exchanges(b.text) {
			got, code := s.screen(calls(t, e.typed)[0])
			require.Equal(t, steady(e.shown), got, "%s: %s", b.place, e.typed)
			require.Equal(t, strings.HasPrefix(got, "Error:"), code != 0, "%s: %s", b.place, e.typed)
			commands++
		}
	}
	require.NotZero(t, commands)
}

// requireReadmeQuotes checks the README's excerpt against what the demo printed.
func requireReadmeQuotes(t *testing.T, demo string) {
	blocks := readPage(t, "README.md").blocks
	excerpt := blocks[slices.IndexFunc(blocks, func(b block) bool { return b.language == "text" })].text
	rest := steady(demo)
	for passage := range strings.SplitSeq(steady(excerpt), "\n\n") {
		require.Contains(t, rest, passage)
		_, rest, _ = strings.Cut(rest, passage)
	}
}

func TestDocsSandbox(t *testing.T) {
	s := newShell(t)
	for _, b := range readPage(t, "docs/sandbox.md").blocks {
		switch b.language {
		case "sh":
			for _, words := range calls(t, b.text) {
				output, code := s.screen(words)
				require.Zero(t, code, output)
			}
		case "sql sandbox":
			s.prints("sandbox", "-c", b.text)
		}
	}
	// The MERGE changes sale 10, adds sale 5000, and deletes those above 800.
	require.Equal(t, "n,ten\n792,9.50\n", s.prints("sql", "--format", "csv", "-c",
		"SELECT count(*) AS n, sum(amount) FILTER (WHERE sale_id = 10) AS ten FROM shop.sales"))
}

// The statements of these pages run on one small lake, but for those that name
// a service or a moment of somebody else's.
func TestDocsStatementsRun(t *testing.T) {
	s := newShell(t)
	s.prints("sandbox", "-c", `CREATE DATABASE shop;
		CREATE TABLE shop.orders AS SELECT CURRENT_DATE AS day, DATE '2025-08-01' AS sold_on, 1 AS store, 1 AS store_id, 2.50 AS amount;
		CREATE TABLE shop.stores AS SELECT 1 AS store_id, 'north' AS region;
		CREATE TABLE shop.order_changes AS SELECT 1 AS order_id, 'paid' AS status, 2.50 AS total, 1 AS seq, 'I' AS op;
		ALTER TABLE shop.orders CREATE TAG audit`)
	s.prints("sql", "-c", `CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
		CREATE EXTERNAL SCHEMA shop FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
		CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM shop.stores`)
	foreign := regexp.MustCompile(`://|DATA CATALOG|AS OF '?\d`)
	for _, name := range []string{"lifecycle", "maintained", "rewrite", "scaling", "scheduling"} {
		args := []string{"sql"}
		for _, b := range readPage(t, "docs/"+name+".md").blocks {
			if b.language != "sql" {
				continue
			}
			statements, err := sqlparse.Parse(b.text)
			require.NoError(t, err, b.place)
			for _, statement := range statements {
				if sql := statement.Where().Text; !foreign.MatchString(sql) {
					args = append(args, "-c", sql)
				}
			}
		}
		require.Greater(t, len(args), 1, name)
		s.prints(args...)
		if at := slices.IndexFunc(args, func(sql string) bool { return strings.HasPrefix(sql, "SELECT") }); name == "rewrite" {
			require.Contains(t, s.prints("sql", "-c", "EXPLAIN "+args[at]), "mv_tbl__monthly")
		}
	}
	s.prints("verify")
}
