package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/vector"
)

func (f *fixture) openedFiles() (n int) {
	for range f.opened.Range {
		n++
	}
	f.opened.Clear()
	return n
}

func TestCompactionIsNotRead(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		f := newFixture(t, version)
		start := f.insert(write.Options{RowsPerFile: 100}, 0, 500)
		appended := f.insert(write.Options{}, 500, 502)
		compacted := f.compact()
		deleted := f.commit(write.Options{Mode: write.MergeOnRead}, func(c *write.Change, files []*write.File) { c.Delete(files[0], 7) })
		last := f.compact()

		require.True(t, between(t, appended, compacted).Empty())
		require.True(t, between(t, compacted, appended).Empty(), "a rollback of it")
		require.Zero(t, f.openedFiles())
		require.Equal(t, int64(1004), betweenWith(t, appended, compacted, distrust).Rows())

		for _, end := range []*lake.Snapshot{deleted, last} {
			mixed := between(t, start, end)
			require.True(t, mixed.Stepwise())
			require.Equal(t, int64(3), mixed.Rows())
			require.Equal(t, multiset{row(7): -1, row(500): 1, row(501): 1}, read(t, mixed, f.table.Fields()))
			require.Equal(t, 2, f.openedFiles())
		}
		rolledBack, _ := last.Table.Snapshot(start.ID)
		require.Equal(t, int64(3), between(t, last, rolledBack).Rows())
	}
}

func TestStepsThatReadMoreAreNotTaken(t *testing.T) {
	f := newFixture(t, "2")
	start := f.insert(write.Options{}, 0, 100)
	for i := range int64(3) {
		f.commit(write.Options{}, func(c *write.Change, files []*write.File) { c.Delete(files[0], 0) })
		f.insert(write.Options{}, 100+i, 101+i)
		f.compact()
	}
	change := between(t, start, f.insert(write.Options{}, 200, 201))
	require.False(t, change.Stepwise())
	require.Equal(t, int64(201), change.Rows())
}

func TestCarriedRowsCancelByLineage(t *testing.T) {
	f := newFixture(t, "3")
	options := write.Options{RowsPerRowGroup: 3000, RowsPerPage: 500}
	from := f.insert(options, 0, 10_000)
	// The first rewrite is of a file that inherits its lineage, the second of one that stores it.
	for round := range int64(2) {
		want := multiset{row(20_000 + round): 1}
		to := f.commit(options, func(c *write.Change, files []*write.File) {
			file := files[0]
			for _, other := range files {
				if other.Rows > file.Rows {
					file = other
				}
			}
			ids := idsByPosition(t, file.Path)
			for at := 1; at < 9000; at += 100 {
				c.Delete(file, uint64(at))
				want[row(ids[at])] = -1
			}
			kept := vector.New(lake.RowID.Type)
			kept.AppendInt(ids[1]) // row ids equal ids here
			require.NoError(t, c.Update(t.Context(), rowsOf(20_000+round, 20_001+round), kept, 1))
		})
		change := between(t, from, to)
		require.Equal(t, int64(91), change.Rows(), "an updated row keeps its id, and does not cancel")
		require.Equal(t, want, read(t, change, f.table.Fields()))
		require.Equal(t, int64(91), change.Counters().Rows)
		require.Equal(t, int64(91), between(t, to, from).Rows())
		require.Greater(t, betweenWith(t, from, to, distrust).Rows(), int64(19_000))
		from = to
	}
}

func TestUpgradeChangesLineageAlone(t *testing.T) {
	f := newFixture(t, "2")
	old := f.insert(write.Options{}, 0, 2)
	require.NoError(t, f.table.SetProperties(t.Context(), map[string]string{"format-version": "3"}))
	upgraded := f.insert(write.Options{}, 2, 3)

	change := between(t, old, upgraded)
	require.Equal(t, int64(1), change.Rows())
	_, err := scan(t.Context(), change, lineage)
	require.ErrorContains(t, err, "Options.Lineage")

	id := func(x int64) string { return string(vector.AppendInt(nil, x)) }
	traced := betweenWith(t, old, upgraded, delta.Options{Lineage: true})
	require.Equal(t, multiset{"\x00": -2, id(0): 1, id(1): 1, id(2): 1}, read(t, traced, lineage[:1]))
	require.Equal(t, int64(1), read(t, traced, lineage[:1], delta.Predicate{Field: lake.RowID, Min: 1, Max: 1})[id(1)])
}

// BenchmarkRewrite finds the hundredth of a million rows that a rewrite left out.
func BenchmarkRewrite(b *testing.B) {
	local, dir := newWriter(b)
	f := createFixture(b, local, dir, "t", "3")
	defer func() { require.NoError(b, f.lake.Close()) }()
	from := f.insert(write.Options{}, 0, 1_000_000)
	to := f.commit(write.Options{}, func(c *write.Change, files []*write.File) {
		for at := uint64(0); at < 1_000_000; at += 100 {
			c.Delete(files[0], at)
		}
	})
	b.Run("cancel", func(b *testing.B) {
		for b.Loop() {
			require.Equal(b, int64(10_000), between(b, from, to).Rows())
		}
	})
	b.Run("read lineage", func(b *testing.B) {
		reader := delta.NewReader()
		for b.Loop() {
			splits, err := between(b, nil, to).Splits(b.Context(), lineage, nil)
			require.NoError(b, err)
			for _, s := range splits {
				require.NoError(b, reader.Read(b.Context(), s, func(*vector.Batch) error { return nil }))
			}
		}
	})
}

// A copy of a table, or one registered again at older metadata, hands out the
// same row ids and sequence numbers for other rows.
func TestLineageOfAForkDoesNotCancel(t *testing.T) {
	from := newFixture(t, "3").insert(write.Options{}, 0, 2)
	to := newFixture(t, "3").insert(write.Options{}, 10, 12)
	from.Table.UUID = to.Table.UUID
	require.Equal(t, multiset{row(0): -1, row(1): -1, row(10): 1, row(11): 1}, read(t, between(t, from, to), to.Table.Fields()))
}
