//go:build integration

package integration

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// binary is the path of the mvd under test.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	// No test may ask a cloud's metadata service for credentials.
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mvd-integration")
	if err != nil {
		return err
	}
	binary = filepath.Join(dir, "mvd")
	// With no commit stamped in, its version among workers is a hash of the file, which a test can change.
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/mvd").CombinedOutput(); err != nil {
		return fmt.Errorf("build mvd: %w\n%s", err, out)
	}
	m.Run() // returning from TestMain exits with its result
	return os.RemoveAll(dir)
}

// user runs mvd on one state directory, a new process for each command.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user { return &user{t: t, dir: t.TempDir()} }

func (u *user) try(args ...string) (stdout, stderr string, code int) {
	u.t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(u.t.Context(), binary, append([]string{"--dir", u.dir}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &out, &errs, append(os.Environ(), u.env...)
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(u.t, err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	stdout, stderr, code := u.try(args...)
	require.Zero(u.t, code, "mvd %q\n%s%s", args, stdout, stderr)
	return stdout
}

// sql runs a script, and returns the rows it prints, without the header.
func (u *user) sql(script string) [][]string {
	u.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(u.run("sql", "--format", "csv", "-c", script))).ReadAll()
	require.NoError(u.t, err)
	return rows[min(1, len(rows)):]
}
