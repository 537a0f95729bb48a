package scheduler_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/scheduler"
)

func TestDamagedFileStopsOnlyItsOwnView(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.broken (v int)")
	f.must("CREATE MATERIALIZED VIEW sound AUTO REFRESH YES" + total +
		"CREATE MATERIALIZED VIEW hurt AUTO REFRESH YES AS SELECT count(v) + coalesce(sum(v), 0) AS n FROM lake.broken")
	f.write("INSERT INTO db.broken VALUES (2), (4)")
	var file string
	require.NoError(t, filepath.WalkDir(filepath.Join(f.dir, "sandbox"), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, "/broken/") && strings.HasSuffix(path, ".parquet") {
			file = path
		}
		return err
	}))
	good, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, good[:len(good)/2], 0o644))

	f.start(scheduler.Config{})
	f.await("the failure", func() bool { return strings.Contains(f.snapshot().View("hurt").Error, "is damaged") })
	f.write("INSERT INTO db.t VALUES ('a', 1)")
	f.awaitValue("sound", "2")
	require.Equal(t, "0", f.value("hurt"))
	require.NoError(t, os.WriteFile(file, good, 0o644))
	f.awaitValue("hurt", "8")
}
