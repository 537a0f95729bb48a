package mvd_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/store"
)

var keepFormat = flag.Bool("keep-format", false, "write testdata/formats/N.zip for the present format, which must have none yet")

// keptDir is the state directory in an unpacked archive. Iceberg's paths are
// absolute, and this one leads to the working directory wherever that is.
const keptDir = "/proc/self/cwd/state"

// kept is an archive's directory, which is the working one. Beside state/ it has
// each view's rows/NAME, and next.sql, the commits that the views are to follow.
type kept struct {
	*testing.T
	db   *mvd.DB
	lake *sandbox.Lake
}

func openKept(t *testing.T) kept {
	db, err := mvd.Open(keptDir)
	require.NoError(t, err)
	lake, err := sandbox.Open(keptDir + "/sandbox")
	require.NoError(t, err)
	return kept{t, db, lake}
}

func (k kept) close() { require.NoError(k, errors.Join(k.db.Close(), k.lake.Close())) }

func (k kept) commit(script string) {
	_, err := k.lake.Exec(k.Context(), script)
	require.NoError(k, err)
}

func (k kept) rows(relation string) string {
	text, err := joined(k.db.Query(k.Context(), "SELECT * FROM "+relation+" ORDER BY ALL"))
	require.NoError(k, err, relation)
	return text
}

func (k kept) refresh() []mvd.Refresh {
	done, err := k.db.Refresh(k.Context(), mvd.RefreshOptions{All: true})
	require.NoError(k, err)
	return done
}

const keptHistory = "(SELECT mv_name, status, refresh_type, reason, start_time, rows_inserted, rows_deleted, snapshots FROM sys_mv_refresh_history)"

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// keptFull has the reasons of the kept views whose next refresh is full. A change
// that has to rebuild one adds it here, as plan_changed.
var keptFull = map[string]string{"recomputed": "not_incremental"}

// TestKeptDirectories is the promise that an upgrade loses nothing, and rebuilds
// nothing by accident. If it fails, change the code: an archive is never written again.
func TestKeptDirectories(t *testing.T) {
	if _, err := os.Stat(filepath.Dir(keptDir)); err != nil {
		t.Skip("the archives' paths need Linux's /proc")
	}
	formats, err := filepath.Abs("testdata/formats")
	require.NoError(t, err)
	archive := func(format int) string { return filepath.Join(formats, fmt.Sprint(format, ".zip")) }
	if *keepFormat {
		require.NoFileExists(t, archive(store.Format), "a kept directory is never replaced")
		writeKept(t, formats, archive(store.Format))
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { checkKept(t, archive(format)) })
	}
}

func checkKept(t *testing.T, archive string) {
	packed, err := zip.OpenReader(archive)
	require.NoError(t, err, "for a new format, run this test with -keep-format")
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.CopyFS(".", packed), packed.Close()))
	k := openKept(t)
	defer k.close()

	views, err := os.ReadDir("rows")
	require.NoError(t, err)
	for _, view := range views {
		require.Equal(t, readText(t, "rows/"+view.Name()), k.rows(view.Name()), view.Name())
	}
	require.Equal(t, readText(t, "history"), k.rows(keptHistory))

	k.commit(readText(t, "next.sql"))
	refreshed := map[string]string{}
	for _, r := range k.refresh() {
		refreshed[r.View] += r.String()
	}
	for _, view := range views {
		name, how := view.Name(), "incremental refresh"
		if reason, full := keptFull[name]; full {
			how = "full refresh (" + reason + ")"
		}
		require.Contains(t, refreshed[name], how)
		require.NotEqual(t, readText(t, "rows/"+name), k.rows(name), name)
		differences, err := joined(k.db.Verify(t.Context(), name))
		require.NoError(t, err, name)
		require.Empty(t, differences, name)
	}
	require.Equal(t, k.rows("published"), k.rows("lake.published"))
}

func writeKept(t *testing.T, formats, archive string) {
	script := func(name string) string { return readText(t, filepath.Join(formats, name+".sql")) }
	t.Chdir(t.TempDir())
	k := openKept(t)
	k.commit(script("tables"))
	require.NoError(t, k.db.Exec(t.Context(), script("views")))
	views, err := k.db.Views(t.Context())
	require.NoError(t, err)

	// The view that lags is left to catch up from its input's log.
	k.commit(script("earlier"))
	_, err = k.db.Refresh(t.Context(), mvd.RefreshOptions{Views: slices.DeleteFunc(slices.Clone(views), func(name string) bool { return name == "lagging" })})
	require.NoError(t, err)

	files := map[string]string{"history": k.rows(keptHistory), "next.sql": script("next")}
	for _, view := range views {
		files["rows/"+view] = k.rows(view)
	}
	k.close()
	requireEveryKindOfState(t)
	require.NoError(t, os.Mkdir("rows", 0o777))
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}

	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	require.NoError(t, errors.Join(w.AddFS(os.DirFS(".")), w.Close()))
	require.NoError(t, os.WriteFile(archive, packed.Bytes(), 0o666))
}

func requireEveryKindOfState(t *testing.T) {
	state, err := store.Open(keptDir)
	require.NoError(t, err)
	at, err := state.Snapshot(t.Context())
	require.NoError(t, errors.Join(err, state.Close()))
	for view, kind := range map[string]string{
		"sums": "groups ", "distincts": " distinct ", "stored_join": "index ", "windows": "sorted ", "top": "top ", "resuming": "files of ",
	} {
		require.Contains(t, strings.Join(slices.Collect(maps.Keys(at.View(view).State)), ", "), kind, view)
	}
	packs, err := os.ReadDir(keptDir + "/segments")
	require.NoError(t, err)
	require.NotEmpty(t, packs, "no pack is large enough for a file")
}
