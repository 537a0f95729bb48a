package crash

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// onDatabase runs a statement on a directory's mvd.db, and returns its one column.
func onDatabase(t *testing.T, dir, statement string, args ...any) (values []string) {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(dir, "mvd.db")+"?_busy_timeout=30000")
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	rows, err := db.Query(statement, args...)
	require.NoError(t, err)
	for rows.Next() {
		var value string
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// unneeded returns all that a state directory holds and no view needs.
func unneeded(t *testing.T, dir string) []string {
	t.Helper()
	needed := append(onDatabase(t, dir, "SELECT value FROM contents, json_tree(CAST(record AS TEXT)) WHERE key = 'pack'"),
		"mvd.db", "mvd.db-wal", "mvd.db-shm", "write.lock", "work.lock", "reserve", "segments", "sandbox")
	held := slices.Concat(namesIn(t, dir), namesIn(t, filepath.Join(dir, "segments")), onDatabase(t, dir, "SELECT name FROM packs"))
	return slices.DeleteFunc(held, func(name string) bool { return slices.Contains(needed, name) })
}

func TestSpillOfAKilledQueryIsRemoved(t *testing.T) {
	w := newWorkload(t, 10)
	own := filepath.Join(w.dir, "spill-notes")
	require.NoError(t, os.Mkdir(own, 0o777))
	victim, run := startChild(t, w.dir), openHere(t, w.dir)
	run.must(t, attach+createAll())
	ended := make(chan error, 1)
	go func() {
		_, err := victim.run("SELECT count(DISTINCT repeat('x', 500) || i) FROM range(1000000000) r(i)")
		ended <- err
	}()
	var spilled []string
	for len(spilled) == 0 {
		select {
		case err := <-ended:
			require.FailNow(t, "the query did not spill", "%v", err)
		case <-time.After(5 * time.Millisecond):
			spilled, _ = filepath.Glob(filepath.Join(w.dir, "spill-*", "*"))
		}
	}
	require.NoError(t, victim.cmd.Process.Signal(syscall.SIGSTOP))
	run.must(t, refreshAll)
	require.DirExists(t, filepath.Dir(spilled[0]), "its process lives")
	victim.kill()
	run.must(t, refreshAll)
	require.Equal(t, []string{filepath.Base(own)}, unneeded(t, w.dir))
}
