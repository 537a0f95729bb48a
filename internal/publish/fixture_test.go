package publish

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

func init() { s3test.Isolate() }

var (
	bigint = vector.Of(vector.BigInt)
	text   = vector.Of(vector.String)
	atDB   = store.Location{Catalog: lake.SandboxCatalog, Namespace: "db"}
)

// row encodes integers, strings, floats and NULLs.
func row(values ...any) string {
	var encoded []byte
	for _, value := range values {
		switch value := value.(type) {
		case int:
			encoded = vector.AppendInt(encoded, int64(value))
		case string:
			encoded = vector.AppendBytes(encoded, []byte(value))
		case vector.Int128:
			encoded = vector.AppendWide(encoded, value)
		case float64:
			v := vector.New(vector.Of(vector.Double))
			v.AppendFloat(value)
			encoded = vector.AppendValue(encoded, v, 0)
		default:
			v := vector.New(bigint)
			v.AppendNull()
			encoded = vector.AppendValue(encoded, v, 0)
		}
	}
	return string(encoded)
}

// rows counts encoded rows.
type rows map[string]int64

func (r rows) add(change rows) {
	for row, n := range change {
		if r[row] += n; r[row] == 0 {
			delete(r, row)
		}
	}
}

// numbered returns the rows (k, value) for k from start up to end.
func numbered(start, end int, value string, weight int64) rows {
	r := rows{}
	for k := start; k < end; k++ {
		r[row(k, value)] = weight
	}
	return r
}

func updated(start, end int, from, to string) rows {
	r := numbered(start, end, from, -1)
	r.add(numbered(start, end, to, 1))
	return r
}

// fixture is a state directory with a view v(k, s), published as lake.v in a practice lake.
type fixture struct {
	testing.TB
	*Publisher
	ctx   context.Context
	dir   string
	local *write.Local
	model rows
}

func inBothFormats(t *testing.T, test func(f *fixture, version int)) {
	t.Parallel()
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, version), version)
		})
	}
}

func newFixture(t testing.TB, version int) *fixture {
	f := &fixture{TB: t, ctx: t.Context(), dir: filepath.Join(t.TempDir(), "state"), model: rows{}}
	f.open()
	t.Cleanup(f.close)
	require.NoError(t, f.local.CreateNamespace(f.ctx, "db"))
	f.update(func(tx *store.Tx) {
		tx.PutSchema(&store.Schema{Name: "lake", Catalog: &atDB})
		tx.PutView(&store.View{Definition: &store.Definition{
			Name: "v", SQL: "SELECT k, max(s) AS s FROM lake.t GROUP BY k",
			Columns: []vector.Field{{Name: "k", Type: bigint}, {Name: "s", Type: text}},
			Target:  &store.Target{Schema: "lake", Owner: "me", Properties: map[string]string{formatVersionKey: fmt.Sprint(version)}},
		}})
	})
	return f
}

func (f *fixture) open() {
	st, err := store.Open(f.dir)
	require.NoError(f, err)
	f.local, err = write.OpenLocal(filepath.Join(f.dir, "sandbox"))
	require.NoError(f, err)
	f.Publisher = New(st, lake.New(lake.Config{SandboxDir: filepath.Join(f.dir, "sandbox")}))
}

func (f *fixture) close() {
	require.NoError(f, f.lake.Close())
	require.NoError(f, f.store.Close())
	require.NoError(f, f.local.Close())
}

func (f *fixture) update(change func(tx *store.Tx)) {
	tx, err := f.store.Draft(f.ctx)
	require.NoError(f, err)
	change(tx)
	require.NoError(f, tx.Commit(f.ctx))
}

func (f *fixture) at() *store.Snapshot {
	at, err := f.store.Snapshot(f.ctx)
	require.NoError(f, err)
	return at
}

// alter commits a change to a copy of the view, whose definition and target are copies too.
func (f *fixture) alter(change func(v *store.View)) {
	f.update(func(tx *store.Tx) {
		v := *tx.Base().View("v")
		v.Definition = new(*v.Definition)
		v.Target = new(*v.Target)
		v.Target.Properties = maps.Clone(v.Target.Properties)
		change(&v)
		require.NoError(f, tx.Compact(f.ctx, &v))
		tx.PutView(&v)
	})
}

func (f *fixture) seal(r rows) *store.Collection {
	change := f.store.NewChange(store.Sum)
	w := change.Writer()
	for row, n := range r {
		w.Add([]byte(row), nil, n)
	}
	sealed, err := change.Seal(f.ctx)
	require.NoError(f, err)
	return sealed
}

// refresh changes the view's rows, and not the table's.
func (f *fixture) refresh(change rows) {
	f.model.add(change)
	f.alter(func(v *store.View) {
		sealed := f.seal(change)
		v.Advance(v.Rows.With(sealed), sealed)
		v.Started = time.Now()
	})
}

// replace is CREATE OR REPLACE.
func (f *fixture) replace(r rows, redefine func(def *store.Definition)) {
	f.model = r
	f.alter(func(v *store.View) {
		redefine(v.Definition)
		require.NoError(f, f.Check(f.ctx, f.at(), v.Definition))
		*v = store.View{Definition: v.Definition}
		v.Advance(f.seal(r), nil)
	})
}

// sync publishes the view, and requires the table to have its rows.
func (f *fixture) sync() Outcome {
	f.Helper()
	outcome, err := f.Sync(f.ctx, "v")
	require.NoError(f, err)
	found := rows{}
	f.read(nil, func(cols []*vector.Vector, i int) { found[string(vector.AppendRow(nil, cols, i))]++ })
	if !maps.Equal(f.model, found) {
		require.Equal(f, f.model, found)
	}
	return outcome
}

// publish is a refresh and a sync that has nothing to report.
func (f *fixture) publish(change rows) Outcome {
	f.Helper()
	f.refresh(change)
	outcome := f.sync()
	require.Empty(f, outcome.Notices)
	return outcome
}

// read visits the table's rows with mvd's reader, which shares no code with the writer's.
func (f *fixture) read(extra []vector.Field, visit func(cols []*vector.Vector, i int)) {
	t, err := f.lake.Load(f.ctx, lake.Location(*f.at().Schema("lake").Catalog), "v")
	require.NoError(f, err)
	all, err := delta.Between(f.ctx, nil, t.Current(), delta.Options{})
	require.NoError(f, err)
	splits, err := all.Splits(f.ctx, slices.Concat(t.Fields(), extra), nil)
	require.NoError(f, err)
	reader := delta.NewReader()
	for _, split := range splits {
		require.NoError(f, reader.Read(f.ctx, split, func(b *vector.Batch) error {
			for i := range b.Len {
				visit(b.Cols, i)
			}
			return nil
		}))
	}
}

// table returns the table as another writer has it.
func (f *fixture) table() (*write.Table, []*write.File) {
	t, err := f.local.Load(f.ctx, "db", "v")
	require.NoError(f, err)
	files, err := t.Files(f.ctx)
	require.NoError(f, err)
	return t, files
}

func (f *fixture) metadata() table.Metadata {
	t, err := f.local.Load(f.ctx, "db", "v")
	require.NoError(f, err)
	return t.Metadata()
}

func (f *fixture) head() *table.Summary { return f.metadata().CurrentSnapshot().Summary }

// meddle commits a change as another engine would.
func (f *fixture) meddle(mode write.Mode, change func(c *write.Change, files []*write.File)) {
	t, files := f.table()
	c := t.Begin(write.Options{Mode: mode})
	change(c, files)
	require.NoError(f, c.Commit(f.ctx))
}

func (f *fixture) insertForeign(c *write.Change, _ []*write.File) {
	b := vector.NewBatch([]vector.Type{bigint, text})
	require.NoError(f, vector.DecodeRow(b.Cols, []byte(row(-1, "foreign"))))
	require.NoError(f, c.Append(f.ctx, b.Cols, 1))
}

// stored returns the size of each file in the warehouse, by location.
func (f *fixture) stored() map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.WalkDir(filepath.Join(f.dir, "sandbox", "warehouse"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			info, err := os.Stat(path)
			require.NoError(f, err)
			sizes["file://"+path] = info.Size()
		}
		return nil
	})
	return sizes
}

// orphans returns the stored files, metadata versions apart, that no snapshot has.
// It requires all those of the snapshots to be there.
func (f *fixture) orphans() []string {
	t, _ := f.table()
	io, err := t.Iceberg().FS(f.ctx)
	require.NoError(f, err)
	stored, used := f.stored(), map[string]bool{}
	for _, s := range t.Metadata().Snapshots() {
		manifests, err := s.Manifests(io)
		require.NoError(f, err)
		used[s.ManifestList] = true
		for _, m := range manifests {
			if used[m.FilePath()] {
				continue
			}
			used[m.FilePath()] = true
			for entry, err := range m.Entries(io, true) {
				require.NoError(f, err)
				require.Contains(f, stored, entry.DataFile().FilePath())
				used[entry.DataFile().FilePath()] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(path string) bool { return used[path] || strings.HasSuffix(path, ".metadata.json") })
}
