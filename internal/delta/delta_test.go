package delta_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/vector"
)

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Context() context.Context
}

// multiset maps encoded rows to their weights, none of which is zero.
type multiset map[string]int64

func (m multiset) add(row string, weight int64) {
	if m[row] += weight; m[row] == 0 {
		delete(m, row)
	}
}

func (m multiset) minus(other multiset) multiset {
	difference := maps.Clone(m)
	for row, weight := range other {
		difference.add(row, -weight)
	}
	return difference
}

func (m multiset) columns(t tester, fields []vector.Field) []*vector.Vector {
	cols := vector.NewBatch(vector.Types(fields)).Cols
	for row, weight := range m {
		for range weight {
			require.NoError(t, vector.DecodeRow(cols, []byte(row)))
		}
	}
	return cols
}

var (
	distrust = delta.Options{DistrustCompaction: true}
	lineage  = []vector.Field{lake.RowID, lake.LastUpdated}
)

func between(t tester, from, to *lake.Snapshot) *delta.Change {
	return betweenWith(t, from, to, delta.Options{})
}

func betweenWith(t tester, from, to *lake.Snapshot, options delta.Options) *delta.Change {
	change, err := delta.Between(t.Context(), from, to, options)
	require.NoError(t, err)
	return change
}

func scan(ctx context.Context, change *delta.Change, fields []vector.Field, keep ...delta.Predicate) (multiset, error) {
	splits, err := change.Splits(ctx, fields, keep)
	rows, reader := multiset{}, delta.NewReader()
	for i := 0; i < len(splits) && err == nil; i++ {
		err = reader.Read(ctx, splits[i], func(b *vector.Batch) error {
			for row := range b.Len {
				rows.add(string(vector.AppendRow(nil, b.Cols, row)), b.WeightAt(row))
			}
			return nil
		})
	}
	return rows, err
}

func read(t tester, change *delta.Change, fields []vector.Field, keep ...delta.Predicate) multiset {
	rows, err := scan(t.Context(), change, fields, keep...)
	require.NoError(t, err)
	return rows
}

// fixture is a table (id, region), whose region follows from its id.
type fixture struct {
	t      tester
	name   string
	table  *write.Table
	lake   *lake.Lake
	opened sync.Map
}

func newWriter(t testing.TB) (*write.Local, string) {
	dir := t.TempDir()
	local, err := write.OpenLocal(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, local.Close()) })
	require.NoError(t, local.CreateNamespace(t.Context(), "db"))
	return local, dir
}

func createFixture(t tester, local *write.Local, dir, name, version string, partitioning ...write.Partition) *fixture {
	table, err := local.CreateTable(t.Context(), "db", name, write.Definition{
		Fields:       []vector.Field{{Name: "id", Type: vector.Of(vector.BigInt)}, {Name: "region", Type: vector.Of(vector.String)}},
		Partitioning: partitioning,
		Properties:   map[string]string{"format-version": version},
	})
	require.NoError(t, err)
	f := &fixture{t: t, name: name, table: table}
	f.lake = lake.New(lake.Config{SandboxDir: dir, OnOpen: func(path string) { f.opened.Store(path, true) }})
	return f
}

func newFixture(t *testing.T, version string) *fixture {
	local, dir := newWriter(t)
	f := createFixture(t, local, dir, "t", version)
	t.Cleanup(func() { require.NoError(t, f.lake.Close()) })
	return f
}

func rowsOf(start, end int64) []*vector.Vector {
	id, region := vector.New(vector.Of(vector.BigInt)), vector.New(vector.Of(vector.String))
	for i := start; i < end; i++ {
		id.AppendInt(i)
		if i%3 == 0 {
			region.AppendNull()
		} else {
			region.AppendBytes(fmt.Append(nil, "r", i%3))
		}
	}
	return []*vector.Vector{id, region}
}

func row(id int64) string { return string(vector.AppendRow(nil, rowsOf(id, id+1), 0)) }

func (f *fixture) commit(options write.Options, edit func(*write.Change, []*write.File)) *lake.Snapshot {
	files, err := f.table.Files(f.t.Context())
	require.NoError(f.t, err)
	change := f.table.Begin(options)
	edit(change, files)
	require.NoError(f.t, change.Commit(f.t.Context()))
	table, err := f.lake.Load(f.t.Context(), lake.Location{Catalog: "sandbox", Namespace: "db"}, f.name)
	require.NoError(f.t, err)
	return table.Current()
}

func (f *fixture) compact() *lake.Snapshot {
	return f.commit(write.Options{}, func(c *write.Change, files []*write.File) { c.Compact(files) })
}

func (f *fixture) insert(options write.Options, start, end int64) *lake.Snapshot {
	return f.commit(options, func(c *write.Change, _ []*write.File) {
		require.NoError(f.t, c.Append(f.t.Context(), rowsOf(start, end), int(end-start)))
	})
}

// idsByPosition reads a whole file with parquet-go, apart from the code under test.
func idsByPosition(t tester, path string) []int64 {
	rows, err := parquet.ReadFile[struct {
		ID *int64 `parquet:"id,optional"`
	}](strings.TrimPrefix(path, "file://"))
	require.NoError(t, err)
	ids := make([]int64, len(rows))
	for i, r := range rows {
		ids[i] = *r.ID
	}
	return ids
}

// Between any two snapshots of a random history, in either direction, the change
// is the difference of a model's rows.
func TestChangeIsTheDifferenceOfStates(t *testing.T) {
	local, dir := newWriter(t)
	tables := 0
	rapid.Check(t, func(t *rapid.T) {
		tables++
		version := rapid.IntRange(1, 3).Draw(t, "version")
		partitioning := rapid.SampledFrom([][]write.Partition{
			nil, {{Column: "region", Transform: "identity"}}, {{Column: "id", Transform: "bucket[2]"}},
		}).Draw(t, "partitioning")
		f := createFixture(t, local, dir, fmt.Sprint("t", tables), fmt.Sprint(version), partitioning...)
		defer func() { require.NoError(t, f.lake.Close()) }()

		snapshots, states, next := []*lake.Snapshot{nil}, []multiset{{}}, int64(0)
		for range 5 {
			if version < 3 && rapid.IntRange(0, 5).Draw(t, "upgrade") == 5 {
				version++
				require.NoError(t, f.table.SetProperties(t.Context(), map[string]string{"format-version": fmt.Sprint(version)}))
			}
			state := maps.Clone(states[len(states)-1])
			if rapid.IntRange(0, 3).Draw(t, "compact") == 3 {
				snapshots, states = append(snapshots, f.compact()), append(states, state)
				continue
			}
			mode := rapid.SampledFrom([]write.Mode{write.MergeOnRead, write.MergeOnRead, write.CopyOnWrite}).Draw(t, "mode")
			snapshots = append(snapshots, f.commit(write.Options{Mode: mode, RowsPerRowGroup: 8, RowsPerPage: 3, NoPageIndex: rapid.Bool().Draw(t, "no page index")}, func(c *write.Change, files []*write.File) {
				for _, file := range files {
					ids := idsByPosition(t, file.Path)
					for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(ids)-1), 0, 4).Draw(t, "delete") {
						c.Delete(file, uint64(at))
						delete(state, row(ids[at]))
					}
				}
				n := rapid.SampledFrom([]int64{30, 0, 1, 9}).Draw(t, "insert")
				require.NoError(t, c.Append(t.Context(), rowsOf(next, next+n), int(n)))
				for range n {
					state.add(row(next), 1)
					next++
				}
			}))
			states = append(states, state)
		}

		fields := f.table.Fields()
		low := rapid.Int64Range(0, next).Draw(t, "low")
		keep := delta.Predicate{Field: fields[0], Min: low, Max: low + 10}
		withLineage := slices.Concat(fields, lineage)
		traced := []multiset{{}}
		for _, s := range snapshots[1:] {
			traced = append(traced, read(t, between(t, nil, s), withLineage))
		}
		for i, from := range snapshots {
			for j := 1; j < len(snapshots); j++ {
				change, want := between(t, from, snapshots[j]), states[j].minus(states[i])
				require.Equal(t, want, read(t, change, fields), "from %d to %d", i, j)
				require.Equal(t, int64(len(states[j])-len(states[i])), read(t, change, nil)[""])
				require.Equal(t, want, read(t, betweenWith(t, from, snapshots[j], distrust), fields))
				require.Equal(t, traced[j].minus(traced[i]), read(t, betweenWith(t, from, snapshots[j], delta.Options{Lineage: true}), withLineage))
				pruned := read(t, change, fields, keep)
				for id := keep.Min; id <= keep.Max; id++ {
					require.Equal(t, want[row(id)], pruned[row(id)])
				}
			}
		}
	})
}

func TestOnlyChangedRowsAreRead(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		f := newFixture(t, version)
		options := write.Options{Mode: write.MergeOnRead, RowsPerFile: 100}
		f.insert(options, 0, 300)
		var path string
		from := f.commit(options, func(c *write.Change, files []*write.File) { c.DeleteRange(files[1], 0, 50) })
		to := f.commit(options, func(c *write.Change, files []*write.File) {
			c.DeleteRange(files[1], 48, 52)
			path = files[1].Path
		})

		change := between(t, from, to)
		require.Equal(t, []delta.File{{Path: path, Status: "changed", Deleted: 2}}, change.Files())
		most, where := change.MostDeleted()
		require.Equal(t, int64(2), most)
		require.Equal(t, path, where)
		require.Equal(t, multiset{row(150): -1, row(151): -1}, read(t, change, f.table.Fields()))
		require.Equal(t, int64(1), change.Counters().Files)
		require.Equal(t, int64(2), change.Counters().Rows)
		require.Positive(t, change.Counters().Bytes)
		for opened := range f.opened.Range {
			require.Equal(t, path, opened)
		}
		require.True(t, between(t, to, to).Empty())

		rewritten := f.commit(write.Options{}, func(c *write.Change, files []*write.File) { c.DeleteRange(files[0], 0, 90) })
		most, _ = between(t, to, rewritten).MostDeleted()
		require.Zero(t, most, "copy-on-write does not count")
	}
}

func TestPredicatesPruneFilesGroupsAndPages(t *testing.T) {
	f := newFixture(t, "2")
	s := f.insert(write.Options{RowsPerFile: 1000, RowsPerRowGroup: 100, RowsPerPage: 10}, 0, 5000)
	id := f.table.Fields()[0]
	for _, c := range []struct {
		keep        delta.Predicate
		files, rows int64
	}{
		{delta.Predicate{Field: id, Min: 1234, Max: 1236}, 1, 10},
		{delta.Predicate{Field: id, Min: 995, Max: 1104}, 2, 120},
		{delta.Predicate{Field: id, Min: 5, Max: 4999, Values: []int64{5, 4999}}, 2, 20},
		{delta.Predicate{Field: id, Max: 4999, Values: []int64{}}, 0, 0},
		{delta.Predicate{Field: id, Min: 5000, Max: 6000}, 0, 0},
		{delta.Predicate{Field: f.table.Fields()[1], Min: -1, Max: -1}, 5, 5000},
	} {
		change := between(t, nil, s)
		require.Len(t, read(t, change, []vector.Field{id}, c.keep), int(c.rows))
		require.Equal(t, c.files, change.Counters().Files)
	}

	change := between(t, nil, s)
	require.Len(t, read(t, change.ByFile()[0], []vector.Field{id}), 1000)
	require.Equal(t, int64(1), change.Counters().Files)
}

func TestColumnsBindByFieldID(t *testing.T) {
	f := newFixture(t, "2")
	change := between(t, nil, f.insert(write.Options{}, 7, 8))
	renamed := vector.Field{Name: "region", Type: vector.Of(vector.BigInt), ID: 1}
	addedAgain := vector.Field{Name: "id", Type: vector.Of(vector.BigInt), ID: 3}
	want := append(vector.AppendInt([]byte{0}, 7), vector.AppendInt(nil, 7)...)
	require.Equal(t, multiset{string(want): 1}, read(t, change, []vector.Field{addedAgain, renamed, renamed}))
}

// Each file that a change needs, when missing or damaged, gives an error that
// names it, and the same Lake reads the change once the file is back.
func TestLostFilesAreErrors(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		local, dir := newWriter(t)
		f := createFixture(t, local, dir, "t", version)
		f.insert(write.Options{}, 0, 10)
		location := f.commit(write.Options{Mode: write.MergeOnRead}, func(c *write.Change, files []*write.File) {
			c.Delete(files[0], 3)
		}).Table.MetadataLocation
		require.NoError(t, f.lake.Close())
		readAll := func(l *lake.Lake) (multiset, error) {
			table, err := l.Load(t.Context(), lake.Location{Path: location}, "")
			if err != nil {
				return nil, err
			}
			change, err := delta.Between(t.Context(), nil, table.Current(), delta.Options{})
			if err != nil {
				return nil, err
			}
			return scan(t.Context(), change, table.Fields())
		}
		var needed sync.Map
		note := func(path string) { needed.Store(strings.TrimPrefix(path, "file://"), true) }
		want, err := readAll(lake.New(lake.Config{OnOpen: note, OnOpenMetadata: note}))
		require.NoError(t, err)
		require.Len(t, want, 9)

		for key := range needed.Range {
			path := key.(string)
			good, err := os.ReadFile(path)
			require.NoError(t, err)
			for _, bad := range [][]byte{nil, {}, good[:min(20, len(good)/2)], slices.Repeat([]byte{0xff}, len(good))} {
				code := fault.DamagedFile
				if bad == nil {
					code = fault.MissingFile
					require.NoError(t, os.Remove(path))
				} else {
					require.NoError(t, os.WriteFile(path, bad, 0o600))
				}
				l := lake.New(lake.Config{})
				_, err = readAll(l)
				require.ErrorContains(t, err, path)
				require.Equal(t, code, fault.CodeOf(err), "%v", err)

				require.NoError(t, os.WriteFile(path, good, 0o600))
				got, err := readAll(l)
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
		}
	}
}

func TestCancellation(t *testing.T) {
	f := newFixture(t, "2")
	s := f.insert(write.Options{}, 0, 10)
	splits, err := between(t, nil, s).Splits(t.Context(), f.table.Fields(), nil)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = delta.Between(ctx, nil, s, delta.Options{})
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, delta.NewReader().Read(ctx, splits[0], func(*vector.Batch) error { return nil }), context.Canceled)
}
