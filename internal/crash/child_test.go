package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
)

// runner runs a script, and returns the rows of its last statement with commas between the values.
type runner func(script string) ([]string, error)

// inProcess runs scripts on db. No view answers a query that does not name it.
func inProcess(db *mvd.DB) runner { return inContext(context.Background(), db) }

func inContext(ctx context.Context, db *mvd.DB) runner {
	return func(script string) (lines []string, _ error) {
		for rows, err := range db.Script(ctx, "SET mv_enable_aqmv_for_session = off; "+script) {
			if err != nil {
				return nil, err
			}
			all, err := result.Behind(rows).Text()
			if err != nil {
				return nil, err
			}
			lines = nil
			for _, row := range all {
				lines = append(lines, strings.Join(row, ","))
			}
		}
		return lines, nil
	}
}

func (run runner) must(t testing.TB, script string) []string {
	t.Helper()
	rows, err := run(script)
	require.NoError(t, err, script)
	return rows
}

type answer struct {
	Rows  []string
	Error string
}

// closeDirectory, in place of a script, has a child close the directory until its next script.
const closeDirectory = "close"

// obey is the child: it answers scripts, and [fuse]s in JSON, until its input ends. The first script opens the directory.
func obey(dir string) {
	var db *mvd.DB
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for script := ""; in.Decode(&script) == nil; {
		var a answer
		var err error
		if script == closeDirectory && db != nil {
			err, db = db.Close(), nil
		} else if script != closeDirectory && db == nil {
			db, err = mvd.Open(dir, mvd.WithThreads(2), mvd.WithMemoryLimit(256<<20))
		}
		if f := (fuse{}); db != nil && json.Unmarshal([]byte(script), &f) == nil {
			a.Rows, err = f.burn(db)
		} else if db != nil {
			a.Rows, err = inProcess(db)(script)
		}
		if err != nil {
			a.Error = fault.Render(err)
		}
		if out.Encode(a) != nil {
			break
		}
	}
	if db != nil {
		if err := db.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

// errGone is the answer of a child that has died.
var errGone = errors.New("the child has gone")

// child is another process on a state directory.
type child struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *json.Decoder
}

// startChild starts a child with more variables in its environment. It does not outlive the test.
func startChild(t testing.TB, dir string, env ...string) *child {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	c := &child{cmd: exec.Command(self)}
	c.cmd.Env = append(append(os.Environ(), childDir+"="+dir), env...)
	c.cmd.Stderr = os.Stderr
	c.in, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	out, err := c.cmd.StdoutPipe()
	require.NoError(t, err)
	c.out = json.NewDecoder(out)
	require.NoError(t, c.cmd.Start())
	t.Cleanup(c.kill)
	return c
}

// run is a [runner].
func (c *child) run(script string) ([]string, error) {
	var a answer
	if json.NewEncoder(c.in).Encode(script) != nil || c.out.Decode(&a) != nil {
		return nil, errGone
	}
	if a.Error != "" {
		return nil, errors.New(a.Error)
	}
	return a.Rows, nil
}

// kill sends SIGKILL, and waits until the child has gone.
func (c *child) kill() {
	_ = c.cmd.Process.Kill() // it may have gone already
	_ = c.cmd.Wait()
}

// stop has the child close the directory and exit.
func (c *child) stop() error { return errors.Join(c.in.Close(), c.cmd.Wait()) }

// openHere opens a directory in this process, as a new process would, until the test ends.
func openHere(t testing.TB, dir string) runner {
	t.Helper()
	db, err := mvd.Open(dir, mvd.WithThreads(2))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return inProcess(db)
}
