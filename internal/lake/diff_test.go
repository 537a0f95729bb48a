package lake

import (
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/puffin"
)

func TestAppendReadsOnlyItsOwnManifest(t *testing.T) {
	b := newBuilder(t)
	var manifests []testList
	for m := range 20 {
		var entries []testEntry
		for i := range 500 {
			entries = append(entries, data(fmt.Sprint(m, "-", i)))
		}
		manifests = append(manifests, b.manifest(1, entries...))
	}
	manifests = append(manifests, b.manifest(1, b.vector("0-0", 1)))
	from := b.commit(manifests...)
	files, err := from.Files(t.Context())
	require.NoError(t, err)
	require.Len(t, files, 10_000)

	appended := b.manifest(2, data("new"))
	b.opened = nil
	to := b.commit(append(manifests, appended)...)
	require.Equal(t, []string{"new: none -> []"}, b.diff(from, to))
	require.Equal(t, []string{to.Table.MetadataLocation, to.list, *appended.Path}, b.opened)
	require.Less(t, testing.AllocsPerRun(1, func() { b.diff(from, to) }), 300.0, "the work must not grow with the files")

	b.restart()
	table, err := b.load()
	require.NoError(t, err)
	from, _ = table.Snapshot(from.ID)
	b.opened = nil
	require.Equal(t, []string{"new: none -> []"}, b.diff(from, table.Current()))
	require.Equal(t, []string{from.list, to.list, *appended.Path}, b.opened, "nor in a new process")
}

func TestEntriesCancelAcrossManifests(t *testing.T) {
	b := newBuilder(t)
	first := b.commit(b.manifest(1, data("a"), data("b")), b.manifest(2, data("c")))
	gone := data("b").existing(1)
	gone.Status = statusDeleted
	merged := b.commit(b.manifest(3, data("a").existing(1), gone, data("c").existing(2)))
	require.Equal(t, []string{"b: [] -> none"}, b.diff(first, merged))
	require.Equal(t, []string{"b: none -> []"}, b.diff(merged, first))

	empty, _ := merged.Table.Snapshot(0)
	require.Equal(t, []string{"a: [] -> none", "c: [] -> none"}, b.diff(merged, empty))
}

func TestPathAddedAgainIsAnotherFile(t *testing.T) {
	b := newBuilder(t)
	deletes := b.manifest(2, b.vector("a", 1))
	from := b.commit(b.manifest(1, data("a")), deletes)
	to := b.commit(b.manifest(3, data("a")), deletes)
	require.Equal(t, []string{"a: [1] -> none", "a: none -> []"}, b.diff(from, to))
}

func (b *builder) positionDeletes(positions map[string][]int64) testEntry {
	type row struct {
		Path string `parquet:"file_path"`
		Pos  int64  `parquet:"pos"`
	}
	var rows []row
	for path, list := range positions {
		for _, at := range list {
			rows = append(rows, row{path, at})
		}
	}
	path := b.write(nil)
	require.NoError(b.t, parquet.WriteFile(path, rows))
	return testEntry{Status: statusAdded, File: testFile{Path: path, Format: "PARQUET", Content: contentPositions, Rows: int64(len(rows))}}
}

func TestPositionDeletesAndVectors(t *testing.T) {
	b := newBuilder(t)
	files := b.manifest(1, data("a"), data("b"), data("c"))
	clean := b.commit(files)
	one := b.manifest(2, b.positionDeletes(map[string][]int64{"a": {1, 2, 2}, "b": {0}, "dangling": {0}}))
	two := b.manifest(3, b.positionDeletes(map[string][]int64{"a": {2, 3, 10}}))
	overlapping := b.commit(files, one, two)
	require.Equal(t, []string{"a: [] -> [1 2 3]", "b: [] -> [0]"}, b.diff(clean, overlapping))
	require.Equal(t, []string{"a: [1 2 3] -> [1 2]"}, b.diff(overlapping, b.commit(files, one)), "a union must not alter what is cached")

	vector := b.manifest(4, b.vector("a", 3, 4, 1<<40))
	hidden := b.commit(files, one, two, vector)
	require.Equal(t, []string{"a: [1 2 3] -> [3 4]"}, b.diff(overlapping, hidden), "a vector hides delete files")

	dropped := b.commit(b.manifest(5, data("b").existing(1), data("c").existing(1)), one, two, vector)
	require.Equal(t, []string{"a: [3 4] -> none"}, b.diff(hidden, dropped))
}

func TestScopeOfDeletes(t *testing.T) {
	b := newBuilder(t)
	s := b.commit(
		b.manifest(2, data("same sequence").in(1), data("other partition").in(1), data("older").in(1).existing(1)),
		b.manifest(2, data("other spec")),
		b.manifest(3, data("newer").in(1)),
		b.manifest(2, b.vector("same sequence", 1).in(1), b.vector("other partition", 1).in(2), b.vector("older", 1).in(1),
			b.vector("other spec", 1).in(1), b.vector("newer", 1).in(1)),
	)
	require.Equal(t, []string{
		"newer: none -> []", "older: none -> [1]", "other partition: none -> []", "other spec: none -> []", "same sequence: none -> [1]",
	}, b.diff(nil, s))
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	b := newBuilder(t)
	files := b.manifest(1, data("a").in(1))
	from := b.commit(files)
	with := func(edit func(*testFile)) testEntry {
		e := data("x")
		edit(&e.File)
		return e
	}
	equality := with(func(f *testFile) { f.Content = contentEquality })
	unsequenced := data("x")
	unsequenced.Status = statusExisting
	for _, c := range []struct {
		message string
		entries []testEntry
	}{
		{"names no columns", []testEntry{equality}},
		{"compares field 9", []testEntry{with(func(f *testFile) { f.Content, f.Keys = contentEquality, []int{9} }).in(1)}},
		{"format ORC", []testEntry{with(func(f *testFile) { f.Content, f.Keys, f.Format = contentEquality, []int{1}, "Orc" })}},
		{"format ORC", []testEntry{with(func(f *testFile) { f.Format = "orc" })}},
		{"format AVRO", []testEntry{with(func(f *testFile) { f.Format, f.Content = "avro", contentPositions }).in(1)}},
		{"encrypted", []testEntry{with(func(f *testFile) { f.Key = []byte("k") })}},
		{"two deletion vectors", []testEntry{b.vector("a", 1).in(1), b.vector("a", 2).in(1)}},
		{"listed twice", []testEntry{data("x"), data("x")}},
		{"listed twice", []testEntry{data("a").in(1)}},
		{"no sequence number", []testEntry{unsequenced}},
		{"does not match", []testEntry{data("y"), equality}},
	} {
		to := b.commit(files, b.manifest(2, c.entries...))
		_, err := from.Files(t.Context())
		require.NoError(t, err)
		for _, start := range []*Snapshot{from, from, nil} {
			_, err := Diff(t.Context(), start, to)
			require.ErrorContains(t, err, c.message)
			require.NotEmpty(t, fault.CodeOf(err))
		}
	}

	harmless := b.commit(files, b.manifest(2, equality.in(2)), b.manifest(1, equality))
	require.Empty(t, b.diff(from, harmless), "equality deletes that apply to no file")

	b.metadata["table-uuid"] = "another"
	_, err := Diff(t.Context(), from, b.commit(files))
	require.ErrorContains(t, err, "different tables")
}

func TestManifestCutAnywhereIsAnError(t *testing.T) {
	b := newBuilder(t)
	m := b.manifest(1, data("a"), data("b"))
	s := b.commit(m)
	whole, err := os.ReadFile(*m.Path)
	require.NoError(t, err)
	for n := range whole {
		writeFile(t, *m.Path, whole[:n])
		_, err := s.Files(t.Context())
		require.Equal(t, fault.DamagedFile, fault.CodeOf(err), "cut at %d: %v", n, err)
	}
}

func TestDamagedVector(t *testing.T) {
	blob := vectorBlob(t, 1, 5)
	_, err := puffin.DecodeVector(blob, 3)
	require.ErrorContains(t, err, "has 2 positions")
	for i := range blob {
		blob[i] ^= 1
		_, err = puffin.DecodeVector(blob, 2)
		require.Error(t, err, "byte %d", i)
		blob[i] ^= 1
	}
}

func TestStats(t *testing.T) {
	b := newBuilder(t)
	asInt, asLong := data("int").in(7), data("long").in(-3)
	asInt.File.Lower = []testBound{{1, []byte{0xfe, 0xff, 0xff, 0xff}}}
	asInt.File.Upper = []testBound{{1, []byte{9, 0, 0, 0}}}
	asLong.File.Lower = []testBound{{1, binary.LittleEndian.AppendUint64(nil, 5)}}
	asLong.File.Upper = []testBound{{1, binary.LittleEndian.AppendUint64(nil, 1<<40)}}
	bounded := b.manifest(1, asInt, asLong)
	stats, err := b.commit(bounded).Stats(t.Context())
	require.NoError(t, err)
	require.Equal(t, Stats{Rows: 20, Files: 2, Fields: map[int]FieldStats{
		1: {Bounded: true, Min: -2, Max: 1 << 40, Nulls: -1},
		2: {Bounded: true, Min: -3, Max: 7},
	}}, stats)

	stats, err = b.commit(bounded, b.manifest(2, data("no statistics"))).Stats(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[int]FieldStats{1: {Nulls: -1}, 2: {Nulls: -1}}, stats.Fields)
}
