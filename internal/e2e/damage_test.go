package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

var flips = flag.Int("flips", 1, "how many times to change a random byte of each file of a table")

// ruins are ways to damage a file that must not pass, whatever its kind.
var ruins = map[string]func(content []byte) []byte{
	"cut short": func(content []byte) []byte { return content[:min(len(content)/2, 20)] },
	// This spares a Parquet file's footer, so DuckDB gets as far as the first page.
	"garbled start": func(content []byte) []byte {
		return slices.Concat(content[:4], make([]byte, 12), content[16:])
	},
	"absurd lengths": func(content []byte) []byte {
		return slices.Concat(content[:4], bytes.Repeat([]byte{0xfe, 0xff, 0xff, 0x7f}, len(content)/4), content[len(content)-4:])
	},
}

// latestFiles updates t, and returns the files that this adds.
func (f *faraway) latestFiles() map[string][]byte {
	_, older := f.tableFiles("t")
	f.change()
	folder, files := f.tableFiles("t")
	added := map[string][]byte{}
	for path, content := range files {
		if older[path] == nil {
			added[folder+path] = content
		}
	}
	return added
}

// whileDamaged runs a statement while a file has other contents.
func (w *world) whileDamaged(path string, good, bad []byte, sql string) error {
	require.NoError(w.t, os.WriteFile(path, bad, 0o644))
	defer func() { require.NoError(w.t, os.WriteFile(path, good, 0o644)) }()
	return w.db.Exec(w.ctx(), sql)
}

func TestRuinedFilesFailTheRefresh(t *testing.T) {
	t.Parallel()
	for _, mode := range briefModes() {
		t.Run(mode, func(t *testing.T) {
			f := newFaraway(t, mode, patient)
			before := map[string][]string{}
			for view, query := range farViews {
				f.exec("CREATE MATERIALIZED VIEW " + view + " AS " + fmt.Sprintf(query, "s", "s"))
				before[view] = f.rowsOf(view)
			}
			f.exec("CREATE MATERIALIZED VIEW other AS SELECT COUNT(*) FROM s.d")
			for path, good := range f.latestFiles() {
				f.restart()
				for how, ruin := range ruins {
					for view := range farViews {
						err := f.whileDamaged(path, good, ruin(good), "REFRESH MATERIALIZED VIEW "+view)
						t.Logf("%s, %s: %v", how, view, err)
						requireExplained(t, err, "")
						if !strings.Contains(err.Error(), "TProtocolException") { // DuckDB does not say whose page it was
							assert.ErrorContains(t, err, filepath.Base(path))
						}
						assert.Equal(t, fault.DamagedFile, fault.CodeOf(err))
					}
				}
				require.NoError(t, f.whileDamaged(path, good, nil, "REFRESH MATERIALIZED VIEW other FULL"))
			}
			for view, query := range farViews {
				require.Equal(t, before[view], f.rowsOf(view))
				f.exec("REFRESH MATERIALIZED VIEW " + view)
				require.Equal(t, f.truth(query), f.rowsOf(view))
			}
		})
	}
}

// A changed byte may leave a file that is valid, so a refresh need not fail. If it
// does, it says why, and putting the file back is enough. The recomputed view has
// DuckDB read the data files.
func TestChangedBytesAreSurvived(t *testing.T) {
	t.Parallel()
	for _, mode := range briefModes() {
		t.Run(mode, func(t *testing.T) {
			f, random := newFaraway(t, mode, patient), rand.New(rand.NewPCG(1, 2))
			files, want := f.latestFiles(), map[string][]string{}
			for view, query := range farViews {
				f.exec("CREATE MATERIALIZED VIEW " + view + " AS " + fmt.Sprintf(query, "s", "s"))
				want[view] = f.truth(query)
			}
			for _, path := range slices.Repeat(slices.Sorted(maps.Keys(files)), *flips) {
				bad := slices.Clone(files[path])
				at, view := random.IntN(len(bad)), []string{"maintained", "recomputed"}[random.IntN(2)]
				bad[at] ^= 1 << random.IntN(8)
				f.restart()
				refresh := "REFRESH MATERIALIZED VIEW " + view + " FULL"
				err := f.whileDamaged(path, files[path], bad, refresh)
				t.Logf("byte %d of %s, %s: %s %v", at, filepath.Base(path), view, fault.CodeOf(err), err)
				if err == nil {
					f.restart()
				} else {
					requireExplained(t, err, "")
					require.Equal(t, want[view], f.rowsOf(view))
				}
				f.exec(refresh)
				require.Equal(t, want[view], f.rowsOf(view))
			}
		})
	}
}

// The manifest list is valid Avro, and names a manifest that there never was.
func TestDamageThatDecodesIsNotKept(t *testing.T) {
	t.Parallel()
	f, query := newFaraway(t, "deletion_vectors", patient), farViews["maintained"]
	f.exec("CREATE MATERIALIZED VIEW v AS " + fmt.Sprintf(query, "s", "s"))
	for path, good := range f.latestFiles() {
		if strings.HasPrefix(filepath.Base(path), "snap-") {
			f.rewriteAvro(path, func(manifest map[string]any) bool {
				manifest["manifest_path"] = fmt.Sprint(manifest["manifest_path"], "x")
				return true
			})
			requireExplained(t, f.db.Exec(f.ctx(), "REFRESH MATERIALIZED VIEW v"), ".avrox is missing")
			require.NoError(t, os.WriteFile(path, good, 0o644))
		}
	}
	f.refresh("v=Incremental")
}

// Publishing reads a table's manifests with iceberg-go.
func TestDamageToAPublishedTable(t *testing.T) {
	t.Parallel()
	f, query, random := newFaraway(t, "deletion_vectors", patient), farViews["recomputed"], rand.New(rand.NewPCG(3, 4))
	f.exec("CREATE MATERIALIZED VIEW rest.v USING ICEBERG TABLE PROPERTIES ('format-version' = '3') AS " + fmt.Sprintf(query, "s", "s"))
	f.change()
	f.exec("REFRESH MATERIALIZED VIEW v")
	damages := append(slices.Repeat([]func([]byte) []byte{func(content []byte) []byte {
		content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		return content
	}}, *flips-1), ruins["absurd lengths"])
	want, tables, files := f.truth(query), maps.Clone(f.tables), map[string][]byte{}
	for _, key := range f.store.Paths() {
		if strings.HasPrefix(key, "b/published/") {
			files[key] = f.store.Get(key)
		}
	}
	restore := func() {
		for key, content := range files {
			f.store.Put(key, content)
		}
	}
	for key := range files {
		for _, damage := range damages {
			f.mu.Lock()
			f.tables = maps.Clone(tables)
			f.mu.Unlock()
			f.restart()
			f.store.Put(key, damage(f.store.Get(key)))
			err := f.db.Exec(f.ctx(), "REFRESH MATERIALIZED VIEW v FULL")
			t.Logf("%s: %v", key, err)
			if err != nil {
				requireExplained(t, err, "cannot publish")
			}
			if *flips == 1 {
				require.NoError(t, err, "the table is written anew")
				require.Equal(t, want, f.rowsOf("rest.v"))
				restore()
				continue
			}
			restore()
			f.exec("REFRESH MATERIALIZED VIEW v FULL")
			require.Equal(t, want, f.rowsOf("rest.v"))
		}
	}
}
