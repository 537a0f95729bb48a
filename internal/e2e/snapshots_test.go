package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/vector"
)

// rollback makes a table's nth snapshot, counted from 1, the current one.
func (w *world) rollback(name string, n int) {
	t, table := w.t, w.load(name)
	tx := table.Iceberg().NewTransaction()
	require.NoError(t, tx.RollbackToSnapshot(table.Iceberg().Metadata().Snapshots()[n-1].SnapshotID))
	_, err := tx.Commit(t.Context())
	require.NoError(t, err)
}

// rewriteAvro passes the records of an Avro file through edit.
func (w *world) rewriteAvro(location string, edit func(record map[string]any) (keep bool)) (size int64) {
	t := w.t
	path, err := write.LocalPath(location)
	require.NoError(t, err)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	in, err := ocf.NewReader(bytes.NewReader(content))
	require.NoError(t, err)
	header := maps.Clone(in.Metadata())
	schema := string(header["avro.schema"])
	maps.DeleteFunc(header, func(key string, _ []byte) bool { return strings.HasPrefix(key, "avro.") })
	var edited bytes.Buffer
	out, err := ocf.NewWriter(&edited, in.Schema(), ocf.WithMetadata(header), ocf.WithSchema(schema))
	require.NoError(t, err)
	for {
		var record map[string]any
		if err := in.Decode(&record); errors.Is(err, io.EOF) {
			break
		} else {
			require.NoError(t, err)
		}
		if edit(record) {
			require.NoError(t, out.Encode(record))
		}
	}
	require.NoError(t, errors.Join(out.Close(), os.WriteFile(path, edited.Bytes(), 0o644)))
	return int64(edited.Len())
}

// unlist rewrites the manifests of a table's current snapshot as a writer would
// that leaves removed files out, and does not mark them as deleted.
func (w *world) unlist(name string) {
	t, current := w.t, w.load(name).Iceberg().CurrentSnapshot()
	dropped := 0
	w.rewriteAvro(current.ManifestList, func(manifest map[string]any) bool {
		manifest["manifest_length"] = w.rewriteAvro(manifest["manifest_path"].(string), func(entry map[string]any) bool {
			deleted := fmt.Sprint(entry["status"]) == "2"
			if deleted {
				dropped++
			}
			return !deleted
		})
		manifest["deleted_files_count"], manifest["deleted_rows_count"] = int32(0), int64(0)
		return true
	})
	require.NotZero(t, dropped)
}

// The snapshot that a refresh records must be the one that it read.
func TestCommitDuringRefresh(t *testing.T) {
	t.Parallel()
	var w *world
	var armed atomic.Bool
	var once sync.Once
	var writeErr error
	w = newWorld(t, deleteModes["deletion_vectors"], mvd.WithProgress(func(_, _ int64) {
		if armed.Load() {
			once.Do(func() { _, writeErr = w.lake.Exec(t.Context(), "INSERT INTO db.t VALUES (30)") })
		}
	}))
	w.createTable("t (v INT)")
	w.write("INSERT INTO db.t VALUES (10)")
	w.createView("copied", "SELECT v FROM s.t", true)
	w.write("INSERT INTO db.t VALUES (20)")

	armed.Store(true)
	w.exec("REFRESH MATERIALIZED VIEW copied")
	require.NoError(t, writeErr)
	require.ElementsMatch(t, []string{"10", "20"}, w.query("SELECT v FROM copied"))
	require.Equal(t, []string{"0"}, w.query("SELECT state FROM STV_MV_INFO"))
	w.verify("copied")

	w.refresh("copied=Incremental")
	w.refresh("copied=None")
	require.ElementsMatch(t, []string{"10", "20", "30"}, w.query("SELECT v FROM copied"))
}

// The limit is on positions newly deleted in one file, and rewrites do not count.
func TestDeletedPositionLimit(t *testing.T) {
	t.Parallel()
	for mode, properties := range deleteModes {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, properties)
			w.createTable("t (v INT)")
			w.write("INSERT INTO db.t SELECT * FROM range(20); INSERT INTO db.t SELECT * FROM range(100, 120)")
			w.createView("total", "SELECT SUM(v) FROM s.t", true)
			w.exec("ALTER MATERIALIZED VIEW total SET (max_deleted_positions = 3)")
			for _, end := range []int{3, 6} {
				w.write(fmt.Sprintf("DELETE FROM db.t WHERE v %% 100 < %d", end))
				w.refresh("total=Incremental")
			}
			w.write("DELETE FROM db.t WHERE v < 10")
			if mode == "copy_on_write" {
				w.refresh("total=Incremental")
			} else {
				w.refresh("total=Full:too_many_deleted_positions")
			}
			w.write("DELETE FROM db.t WHERE v = 10")
			w.refresh("total=Incremental")
			require.Equal(t, []string{"1710"}, w.query("SELECT * FROM total"))
		})
	}
}

func TestDeletedPositionLimitAtItsDefault(t *testing.T) {
	t.Parallel()
	const limit = 4_000_000
	w := newWorld(t, deleteModes["deletion_vectors"])
	w.createTable("t (v INT)")
	ones := vector.New(vector.Of(vector.Int))
	for range 100_000 {
		ones.AppendInt(1)
	}
	w.change("t", func(_ *write.Table, c *write.Change) {
		for range 81 {
			require.NoError(t, c.Append(t.Context(), []*vector.Vector{ones}, ones.Len()))
		}
	})
	w.createView("total", "SELECT SUM(v) FROM s.t", true)

	deleteRange := func(start, end uint64) {
		w.change("t", func(table *write.Table, c *write.Change) {
			files, err := table.Files(t.Context())
			require.NoError(t, err)
			require.Len(t, files, 1)
			c.DeleteRange(files[0], start, end)
		})
	}
	deleteRange(0, limit)
	w.refresh("total=Incremental")
	deleteRange(limit, 2*limit+1)
	w.refresh("total=Full:too_many_deleted_positions")
	require.Equal(t, []string{"99999"}, w.query("SELECT * FROM total"))
}

// change commits what edit does to a table, in files of any size.
func (w *world) change(name string, edit func(*write.Table, *write.Change)) {
	table := w.load(name)
	c := table.Begin(write.Options{RowsPerFile: 1 << 30})
	defer c.Abort()
	edit(table, c)
	require.NoError(w.t, c.Commit(w.t.Context()))
}

func (w *world) load(name string) *write.Table {
	local, err := write.OpenLocal(filepath.Join(w.dir, "sandbox"))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, local.Close()) })
	table, err := local.Load(w.t.Context(), "db", name)
	require.NoError(w.t, err)
	return table
}
