package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/testhook"
)

// The ends of a script, as points.
const (
	scriptBegun testhook.Point = "begun"
	scriptEnded testhook.Point = "ended"
)

// fuse is a script during which a child is sent SIGKILL, some time after it reaches
// a point. The child times that itself, since on a busy machine its parent would be late.
type fuse struct {
	Script string
	From   testhook.Point
	Delay  time.Duration
	// Trail is a file that is given each point reached, which shows where the kill landed.
	Trail string
}

// burn runs in the child. If the script ends first, the child lives, and returns how long
// the work that followed the point took: for a merge that is the merge, else the script.
func (f fuse) burn(db *mvd.DB) ([]string, error) {
	trail, err := os.Create(f.Trail)
	if err != nil {
		return nil, err
	}
	until := scriptEnded
	if f.From == testhook.MergeBegun {
		until = testhook.MergeEnded
	}
	var mu sync.Mutex
	var timer *time.Timer
	var lit time.Time
	var took time.Duration
	var trailErr error
	die := func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
		select {}
	}
	reached := func(p testhook.Point) {
		mu.Lock()
		defer mu.Unlock()
		_, err := fmt.Fprintln(trail, p)
		switch trailErr = errors.Join(trailErr, err); {
		case p == f.From && f.Delay == 0:
			die()
		case p == f.From && timer == nil:
			lit, timer = time.Now(), time.AfterFunc(f.Delay, die)
		case p == until && timer != nil:
			if !timer.Stop() {
				die()
			}
			timer, took = nil, max(took, time.Since(lit))
		}
	}
	reached(scriptBegun)
	_, err = inContext(testhook.WithPoints(context.Background(), reached), db)(f.Script)
	reached(scriptEnded)
	return []string{took.String()}, errors.Join(err, trailErr, trail.Close())
}

// landing is what came of a fuse.
type landing struct {
	killed bool
	// inScript and inMerge say what was under way at the kill.
	inScript, inMerge bool
	// took is what [fuse.burn] returned, if the child lives.
	took time.Duration
}

func (f fuse) light(t *testing.T, c *child) landing {
	t.Helper()
	order, err := json.Marshal(f)
	require.NoError(t, err)
	rows, err := c.run(string(order))
	if !errors.Is(err, errGone) {
		require.NoError(t, err)
		took, err := time.ParseDuration(rows[0])
		require.NoError(t, err)
		return landing{took: took}
	}
	require.EqualError(t, c.cmd.Wait(), "signal: killed")
	trail, err := os.ReadFile(f.Trail)
	require.NoError(t, err)
	count := func(p testhook.Point) int { return strings.Count("\n"+string(trail), "\n"+string(p)) }
	return landing{killed: true, inScript: count(scriptEnded) == 0, inMerge: count(testhook.MergeBegun) > count(testhook.MergeEnded)}
}
