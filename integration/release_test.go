//go:build integration

package integration

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// runIn runs a program in a folder, and returns its standard output.
func runIn(t *testing.T, dir string, command ...string) string {
	t.Helper()
	var errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &errs
	out, err := cmd.Output()
	require.NoError(t, err, "%q\n%s%s", command, out, &errs)
	return string(out)
}

// Both programs are built from this checkout, so that they are only linked anew.
func TestReleaseArchiveAndImportingModule(t *testing.T) {
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	home := filepath.Join(t.TempDir(), "a user")
	archive := strings.TrimSpace(runIn(t, checkout, "scripts/release", "--devel", home))
	runIn(t, home, "sha256sum", "--check", archive+".sha256")
	runIn(t, home, "tar", "-xzf", archive)
	unpacked := strings.TrimSuffix(archive, ".tar.gz")
	for _, name := range []string{
		"README.md", "docs/tutorial.md", "deploy/systemd/mvd.service", "completions/mvd.bash", "completions/_mvd", "completions/mvd.fish",
		"licenses/github.com/apache/iceberg-go/NOTICE",
	} {
		require.FileExists(t, filepath.Join(unpacked, name))
	}
	require.Contains(t, runIn(t, home, filepath.Join(unpacked, "mvd"), "demo", "--dir", "tour"), "sales_summary: OK")

	module := t.TempDir()
	require.NoError(t, os.CopyFS(module, os.DirFS("testdata/importer")))
	runIn(t, module, "go", "mod", "init", "example.com/importer")
	runIn(t, module, "go", "work", "init", ".", checkout)
	require.Equal(t, `views: [dice sales_summary]
refresh: sales_summary None
differences: 0
volatile: true
SELECT [{total DECIMAL(38,2)}] 111.50
changes: 999903
files: true
error: 42P01 25 Did you mean "dice"?
closed: true
`, runIn(t, module, "go", "run", ".", filepath.Join(home, "tour")))
}
