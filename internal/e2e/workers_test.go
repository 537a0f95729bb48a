package e2e

import (
	"flag"
	"hash/crc32"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/spreadtest"
	"github.com/mvd/mvd/internal/testhook"
)

var onWorkers = flag.Bool("on-workers", false, "spread the refreshes of every script over workers in the process")

func TestJoinScriptsOnWorkers(t *testing.T) {
	testhook.StoredJoinRows.Store(-1)
	t.Cleanup(func() { testhook.StoredJoinRows.Store(0) })
	const path = "testdata/joins.test"
	for _, s := range readScripts(t, path) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, deleteModes["deletion_vectors"])
			w.hireWorkers()
			w.run(path, s.commands)
			require.NotEmpty(t, w.query("SELECT mv_name FROM sys_mv_refresh_history WHERE ran_on = 'workers'"))
		})
	}
}

// hireWorkers spreads the world's refreshes from now on.
func (w *world) hireWorkers() {
	if w.cluster != nil {
		return
	}
	var err error
	w.cluster, err = spreadtest.Open(filepath.Join(w.dir, "workers"), uint64(crc32.ChecksumIEEE([]byte(w.t.Name()))))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, w.cluster.Close()) })
}

// notice keeps a notice. A refresh makes up for workers that fail, so that would
// otherwise go unseen: they may only for a file that the script has spoilt.
func (w *world) notice(text string) {
	w.notices = append(w.notices, text)
	if strings.Contains(text, "workers could not") && len(w.saved) == 0 {
		w.t.Error(text)
	}
}
