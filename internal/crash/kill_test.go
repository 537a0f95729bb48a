package crash

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/testhook"
)

var kills = flag.Int("kills", 6, "how many times TestKills kills a process at work")

const (
	dropAll = "DROP MATERIALIZED VIEW IF EXISTS notes, shops, running CASCADE;"
	// killsPerLake keeps the table's history, and so each round, short.
	killsPerLake = 20
)

// phase is a kind of work to be killed in.
type phase struct{ name, script string }

var (
	creating    = phase{"create", createAll()}
	incremental = phase{"incremental refresh", refreshAll}
	rebuilding  = phase{"full refresh", strings.TrimSuffix(refreshAll, ";") + " FULL"}
	merging     = phase{"merge", refreshAll}
	dropping    = phase{"drop", dropAll}
	phases      = []phase{creating, incremental, rebuilding, merging, dropping}
)

// aim is a stretch of work: from a point of a phase to its end.
type aim struct {
	phase
	from testhook.Point
}

// nextAim takes the phases in turn. A commit is brief, so it is aimed at as well as the whole.
func nextAim(kill int) aim {
	p := phases[kill%len(phases)]
	if p == merging {
		return aim{p, testhook.MergeBegun}
	}
	points := []testhook.Point{scriptBegun, testhook.CommitBegun, testhook.Committed}
	return aim{p, points[kill%len(points)]}
}

// campaign is a series of kills. Each child checks what the last left, and is the next to die.
type campaign struct {
	// lengths holds how long each stretch took when last it was not cut short.
	lengths map[aim]time.Duration
	landed  map[string]int // by phase and outcome
	done    int
	swept   int // kills that left files

	*workload
	t     *testing.T
	child *child
}

func TestKills(t *testing.T) {
	c := &campaign{lengths: map[aim]time.Duration{}, landed: map[string]int{}}
	for c.done < *kills && t.Run(fmt.Sprint("from ", c.done), c.onNewLake) {
	}
	outcomes := slices.Sorted(maps.Keys(c.landed))
	for _, outcome := range outcomes {
		t.Logf("%4d in %s", c.landed[outcome], outcome)
	}
	t.Logf("%4d kills, of which %d left files for the next commit to remove", c.done, c.swept)
	all := strings.Join(outcomes, "\n")
	for _, p := range phases {
		require.Contains(t, all, p.name+":")
	}
	require.Contains(t, all, ": old")
	require.Contains(t, all, ": new")
}

func (c *campaign) onNewLake(t *testing.T) {
	c.t, c.workload = t, newWorkload(t, 3000)
	c.child = startChild(t, c.dir)
	c.must(attach + createAll())
	for last, misses := min(*kills, c.done+killsPerLake), 0; c.done < last; {
		// A stretch that has not been timed is not cut short. One that is hard to hit is killed at its start.
		a, delay := nextAim(c.done), time.Hour
		if misses >= 3 {
			delay = 0
		} else if length := c.lengths[a]; length > 0 {
			delay = rand.N(length)
		}
		if c.round(a, delay) {
			c.done, misses = c.done+1, 0
		} else {
			misses++
			require.Less(t, misses, 20, "no kill lands in %s", a.name)
		}
	}
	require.NoError(t, c.child.stop())
}

func (c *campaign) must(script string) []string {
	c.t.Helper()
	return runner(c.child.run).must(c.t, script)
}

// round runs a phase with a fuse, checks what it leaves, and reports whether it was killed at work.
func (c *campaign) round(a aim, delay time.Duration) bool {
	t, old := c.t, c.now
	switch a.phase {
	case creating:
		c.must(dropAll)
	case dropping:
	case merging:
		c.advance(2000)
	default:
		c.advance([]int{10, 2000}[rand.N(2)]) // an inline pack, or a file
	}
	logged := c.successes()
	l := fuse{a.script, a.from, delay, filepath.Join(t.TempDir(), "trail")}.light(t, c.child)
	if l.killed {
		c.child = startChild(t, c.dir)
	} else {
		c.lengths[a] = l.took
	}
	left := unneeded(t, c.dir)
	outcome := c.outcome(a.phase, old, logged)
	require.True(t, l.killed || outcome == "new", "%s has ended, and its outcome is %s", a.name, outcome)

	c.must(strings.ReplaceAll(createAll(), "VIEW ", "VIEW IF NOT EXISTS ") + refreshAll)
	requireViews(t, c.child.run, c.now)
	require.Empty(t, c.must("SELECT mv_name, detail FROM sys_mv_refresh_history WHERE status <> 'Success' OR reason NOT IN ('', 'initial', 'requested')"))
	require.Empty(t, unneeded(t, c.dir))

	if !l.inScript || a.phase == merging && !l.inMerge {
		return false
	}
	c.landed[a.name+": "+outcome]++
	if len(left) > 0 {
		c.swept++
	}
	return true
}

// successes counts each view's entries in the history.
func (c *campaign) successes() map[string]int {
	counts := map[string]int{}
	for _, name := range c.must("SELECT mv_name FROM sys_mv_refresh_history WHERE status = 'Success'") {
		counts[name]++
	}
	return counts
}

// outcome requires each view to be wholly old or wholly new, as its history says.
func (c *campaign) outcome(p phase, old span, before map[string]int) string {
	existing, after, changed := c.must("SELECT name FROM stv_mv_info"), c.successes(), 0
	for _, v := range views {
		exists, entries := slices.Contains(existing, v.name), after[v.name]-before[v.name]
		want := []span{old, c.now}[entries]
		switch p {
		case dropping:
			require.Zero(c.t, entries, v.name)
			if !exists {
				changed++
			}
		case creating:
			require.Equal(c.t, entries == 1, exists, v.name)
		default:
			require.True(c.t, exists, v.name)
		}
		if changed += entries; exists {
			rows, err := v.read(c.child.run)
			require.NoError(c.t, err)
			require.True(c.t, slices.Equal(v.expected(want), rows), "after %s, %s has %d new entries in the history, but not the rows of %v", p.name, v.name, entries, want)
		}
	}
	switch changed {
	case 0:
		return "old"
	case len(views):
		return "new"
	}
	require.Equal(c.t, creating, p, "one statement has changed %d views of %d", changed, len(views))
	return "some statements done"
}
