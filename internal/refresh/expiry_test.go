package refresh_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

func sumsWith(options string) string {
	return "CREATE OR REPLACE MATERIALIZED VIEW sums WITH (" + options + ") AS SELECT g, sum(v) FROM lake.t GROUP BY g"
}

// table returns the present metadata of lake.t, with the means to tag it.
func (f *fixture) table() (*lake.Table, *lake.Lake, lake.Location) {
	l := lake.New(lake.Config{SandboxDir: filepath.Join(f.dir, "sandbox")})
	f.Cleanup(func() { require.NoError(f, l.Close()) })
	at := lake.Location(*f.snapshot().Schema("lake").Catalog)
	table, err := l.Load(f.Context(), at, "t")
	require.NoError(f, err)
	return table, l, at
}

func (f *fixture) tags() map[string]lake.Tag {
	table, _, _ := f.table()
	return table.Tags()
}

// requirePinned requires the table's one tag to be on the snapshot that sums reflects.
func (f *fixture) requirePinned() (name string) {
	f.Helper()
	tags := f.tags()
	require.Len(f, tags, 1)
	name = slices.Collect(maps.Keys(tags))[0]
	require.Equal(f, f.snapshot().View("sums").Positions["lake.t"].Snapshot, tags[name].Snapshot)
	require.InDelta(f, 7*24, tags[name].MaxAge.Hours(), 1)
	return name
}

func TestCompactionIsSkippedUnlessDistrusted(t *testing.T) {
	f := newFixture(t)
	f.write("INSERT INTO db.t VALUES ('b', 1); DELETE FROM db.t WHERE v = 2")
	f.must(createSums, "CREATE MATERIALIZED VIEW wary WITH (trust_compaction = false) AS SELECT sum(v) FROM lake.t")
	f.write("OPTIMIZE db.t")
	f.restart()
	require.Zero(t, f.refresh("sums", history.Incremental, "").FilesRead)
	require.Empty(t, f.opened)
	require.Positive(t, f.refresh("wary", history.Incremental, "").FilesRead)

	f.write("INSERT INTO db.t VALUES ('c', 8); OPTIMIZE db.t")
	require.EqualValues(t, 1, f.refresh("sums", history.Incremental, "").RowsRead)
	f.requireRows("sums", "a 1", "b 5", "c 8")
	f.requireRows("wary", "6")
}

func TestRowThatCameAndWentAroundACompactionCannotFail(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW small WITH (refresh_mode = 'incremental') AS SELECT v::TINYINT FROM lake.t")
	f.write("INSERT INTO db.t VALUES ('c', 1000); OPTIMIZE db.t; DELETE FROM db.t WHERE v = 1000")
	f.refresh("small", history.Incremental, "")
	f.requireRows("small", "1", "2", "4")
}

func TestResumeAfterExpiry(t *testing.T) {
	f := newFixture(t)
	f.must(sumsWith("on_snapshot_expiry = 'resume'"))
	for _, step := range []struct {
		change string
		rows   []string
	}{
		{"INSERT INTO db.t VALUES ('b', 1)", []string{"a 3", "b 5"}},
		{"DELETE FROM db.t WHERE v = 2", []string{"a 1", "b 5"}},
		{"OPTIMIZE db.t REWRITE MANIFESTS; INSERT INTO db.t VALUES ('c', 8)", []string{"a 1", "b 5", "c 8"}},
	} {
		f.write(step.change + "; VACUUM db.t")
		f.restart()
		f.refresh("sums", history.Incremental, "")
		f.requireRows("sums", step.rows...)
	}

	// The deletion vector that this one replaces goes with its snapshot.
	f.write("DELETE FROM db.t WHERE v = 4; VACUUM db.t")
	f.restart()
	f.refresh("sums", history.Full, history.SnapshotExpired)
	f.requireRows("sums", "a 1", "b 1", "c 8")
	f.write("INSERT INTO db.t VALUES ('a', 16); VACUUM db.t")
	f.refresh("sums", history.Incremental, "")

	f.write("OPTIMIZE db.t; INSERT INTO db.t VALUES ('a', 32); VACUUM db.t")
	f.restart()
	f.refresh("sums", history.Full, history.SnapshotExpired)
	f.requireRows("sums", "a 49", "b 1", "c 8")
}

func TestSavedListFollowsTheOption(t *testing.T) {
	f := newFixture(t)
	list := func() *store.Collection { return f.snapshot().View("sums").State["files of lake.t"] }
	entries := func() (n int) {
		require.NoError(t, list().Scan(0, 1, func(_, _ []byte, _ int64) error { n++; return nil }))
		return n
	}
	f.must(createSums, "ALTER MATERIALIZED VIEW sums SET (on_snapshot_expiry = 'resume')")
	f.refresh("sums", history.None, "")
	require.Equal(t, 3, entries(), "the head, the manifest list and a manifest")

	// A manifest that is already saved is not fetched again.
	table, _, _ := f.table()
	_, paths, err := table.Current().Save(t.Context())
	require.NoError(t, err)
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	require.NoError(t, os.Remove(strings.TrimPrefix(paths[1], "file://")))
	f.restart()
	f.refresh("sums", history.Incremental, "")
	require.Equal(t, 4, entries())

	f.must("ALTER MATERIALIZED VIEW sums SET (on_snapshot_expiry = 'full')")
	f.refresh("sums", history.None, "")
	require.Nil(t, list())
}

func TestPinOutlastsExpiry(t *testing.T) {
	f := newFixture(t)
	f.must(sumsWith("pin_snapshots = true"))
	f.requirePinned()
	f.write("DELETE FROM db.t WHERE v = 2; OPTIMIZE db.t; INSERT INTO db.t VALUES ('b', 1); VACUUM db.t")
	f.restart()
	f.refresh("sums", history.Incremental, "")
	f.requireRows("sums", "a 1", "b 5")
	f.requirePinned()

	before, _, _ := f.table()
	f.refresh("sums", history.None, "")
	after, _, _ := f.table()
	require.Equal(t, before.MetadataLocation, after.MetadataLocation, "an idle refresh commits nothing")
}

func TestRefreshMendsTags(t *testing.T) {
	f := newFixture(t)
	f.must(sumsWith("pin_snapshots = true"))
	first := f.requirePinned()
	table, l, at := f.table()
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	f.refresh("sums", history.Incremental, "")
	second := f.requirePinned()

	// As after a crash between the commit and the removal, and a long pause.
	require.NoError(t, l.SetTag(t.Context(), at, "t", first, table.Current().ID, time.Hour))
	require.NoError(t, l.SetTag(t.Context(), at, "t", second, f.tags()[second].Snapshot, time.Hour))
	f.refresh("sums", history.None, "")
	require.Equal(t, second, f.requirePinned())

	require.NoError(t, l.RemoveTag(t.Context(), at, "t", second))
	f.refresh("sums", history.None, "")
	f.requirePinned()
}

func TestTagsGoWithTheirView(t *testing.T) {
	for _, statement := range []string{
		"DROP MATERIALIZED VIEW renamed",
		"DROP SCHEMA lake CASCADE",
		"ALTER MATERIALIZED VIEW renamed SET (pin_snapshots = false)",
		"CREATE OR REPLACE MATERIALIZED VIEW renamed AS SELECT v FROM lake.t",
	} {
		t.Run(statement, func(t *testing.T) {
			f := newFixture(t)
			f.must(createSums, "ALTER MATERIALIZED VIEW sums SET (pin_snapshots = true)")
			f.requirePinned()
			f.must("ALTER MATERIALIZED VIEW sums RENAME TO renamed")
			table, l, at := f.table()
			require.Len(t, table.Tags(), 1)
			require.NoError(t, l.SetTag(t.Context(), at, "t", "theirs", table.Current().ID, time.Hour))
			f.must(statement)
			table, err := l.Load(t.Context(), at, "t")
			require.NoError(t, err)
			require.Equal(t, []string{"theirs"}, slices.Collect(maps.Keys(table.Tags())))
		})
	}
}

func TestPinNeedsACatalog(t *testing.T) {
	f := newFixture(t)
	table, _, _ := f.table()
	f.must("CREATE EXTERNAL TABLE files.t LOCATION '" + table.MetadataLocation + "'")
	err := f.try("CREATE MATERIALIZED VIEW v WITH (pin_snapshots = true) AS SELECT 1 FROM lake.t, files.t u")
	require.ErrorContains(t, err, "cannot pin the snapshot of files.t")
	require.Nil(t, f.snapshot().View("v"))
	require.Empty(t, f.tags())
}
