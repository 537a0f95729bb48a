package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

// completes returns what the shells' scripts are offered for the last of words, and then cobra's directive.
func (s *shell) completes(words ...string) []string {
	s.Helper()
	return strings.Split(strings.TrimSpace(s.prints(append([]string{"__completeNoDesc"}, words...)...)), "\n")
}

const anyFile, noFile, folders = ":0", ":4", ":16"

func TestCompletionNeedsNoDirectory(t *testing.T) {
	s := newShell(t)
	for line, want := range map[string][]string{
		"ref":                 {"refresh", noFile},
		"refresh --c":         {"--cascade", noFile},
		"refresh ":            {noFile},
		"status ":             {noFile},
		"status --format ":    {"table", "csv", "json", "arrow", noFile},
		"advise --format ":    {"sql", "table", "csv", "json", "arrow", noFile},
		"user add x --role ":  {"reader", "admin", noFile},
		"user list --config ": {anyFile},
		"sql -f ":             {anyFile},
		"sql -c ":             {noFile},
		"sql --dir ":          {folders},
	} {
		require.Equal(t, want, s.completes(strings.Split(line, " ")...), line)
	}
	for _, name := range []string{"bash", "zsh", "fish"} {
		require.Contains(t, s.prints("completion", name), "__complete")
	}
	require.Contains(t, s.fails(exitUsage, "completion", "csh"), "bash, zsh")
	require.NoDirExists(t, s.dir)

	require.NoError(t, os.Mkdir(s.dir, 0o777))
	require.Equal(t, []string{noFile}, s.completes("refresh", ""))
	require.NoError(t, os.Remove(s.dir), "it must still be empty")
}

func TestCompletionOfViewsNeedsNoCatalog(t *testing.T) {
	s := newShop(t)
	s.prints("sql", "-c", "CREATE MATERIALIZED VIEW \"top ten\" AS SELECT 1; CREATE MATERIALIZED VIEW \"t\x1b[2J\" AS SELECT 1")
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "sandbox")))
	before, err := filepath.Glob(filepath.Join(s.dir, "*"))
	require.NoError(t, err)
	t.Setenv("MVD_DIR", t.TempDir())
	for line, want := range map[string][]string{
		"explain ":        {"top ten", "totals", noFile},
		"history tot":     {"totals", noFile},
		"explain totals ": {noFile},
		"refresh totals ": {"top ten", noFile},
		"verify x":        {noFile},
	} {
		require.Equal(t, want, s.completes(append([]string{"--dir", s.dir}, strings.Split(line, " ")...)...), line)
	}
	after, err := filepath.Glob(filepath.Join(s.dir, "*"))
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestCommandsAndFlagsAreTheListedOnes(t *testing.T) {
	var lines []string
	for _, cmd := range commandsUnder(new(app).rootCommand()) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, strings.TrimSuffix(cmd.CommandPath()+" --"+flag.Name+" -"+flag.Shorthand, " -"))
		})
	}
	slices.Sort(lines)
	listed, err := os.ReadFile("testdata/commands.txt")
	require.NoError(t, err)
	require.Equal(t, string(listed), strings.Join(lines, "\n")+"\n",
		"A line may be added to testdata/commands.txt, and is then permanent. None may change or go.")
}
