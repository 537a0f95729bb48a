package histories

import (
	"context"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	refreshlog "github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/spreadtest"
)

var onWorkers = flag.Bool("on-workers", false, "spread the refreshes of every random test over workers in the process")

// TestRandomViewsOnWorkers is a brief [TestRandomViews] with spread refreshes.
func TestRandomViewsOnWorkers(t *testing.T) {
	if *onWorkers {
		t.Skip("TestRandomViews does this")
	}
	*onWorkers = true
	defer func() { *onWorkers = false }()
	seen := newTally()
	forSeeds(t, 2, func(seed uint64) bool { return tryViews(t, seed, viewsPerTrial/3, stepsPerTrial/2, seen) == 0 })
	t.Log(seen)
	require.NotZero(t, seen.onWorkers["Full"])
	require.NotZero(t, seen.onWorkers["Incremental"])
}

// hireWorkers spreads the world's refreshes, if the tests are to.
func (w *world) hireWorkers(seed uint64, seen *tally) {
	if !*onWorkers {
		return
	}
	var err error
	w.cluster, err = spreadtest.Open(filepath.Join(w.dir, "workers"), seed)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, w.cluster.Close()) })
	w.t.Cleanup(func() {
		entries, err := refreshlog.After(context.Background(), w.store, 0, 0)
		require.NoError(w.t, err)
		for _, e := range entries {
			if e.OnWorkers {
				seen.onWorkers[string(e.Type)]++
			}
		}
	})
}

// notice fails the test if workers have failed, which a refresh makes up for by itself.
func (w *world) notice(text string) {
	if strings.Contains(text, "workers could not") {
		w.t.Errorf("%s", text)
	}
}
