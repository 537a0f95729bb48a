package publish

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Values are drawn from few, so that rows repeat.
func TestRandomChanges(t *testing.T) {
	inBothFormats(t, func(f *fixture, version int) {
		list := vector.Type{Kind: vector.List, Fields: []vector.Field{{Name: "element", Type: vector.Of(vector.SmallInt)}}}
		pair := vector.Type{Kind: vector.Struct, Fields: []vector.Field{{Name: "a", Type: text}, {Name: "b", Type: vector.Of(vector.Double)}}}
		dict := vector.Type{Kind: vector.Map, Fields: []vector.Field{{Name: "key", Type: text}, {Name: "value", Type: bigint}}}
		f.replace(rows{}, func(def *store.Definition) {
			def.SQL, def.SortKey = "SELECT k, sum(1), max(x), list(l), max(p), max(m) FROM lake.t GROUP BY 1", []string{"x"}
			def.Columns = []vector.Field{
				{Name: "k", Type: vector.Of(vector.TinyInt)}, {Name: "n", Type: vector.Of(vector.HugeInt)}, {Name: "x", Type: vector.Of(vector.Double)},
				{Name: "l", Type: list}, {Name: "p", Type: pair}, {Name: "m", Type: dict},
			}
			def.Target.Partitioning = []store.PartitionField{{Column: "k", Transform: "bucket[2]"}}
			def.Target.Properties["write.target-file-rows"] = "40"
		})
		require.True(f, f.sync().Committed, "an empty view has a snapshot too")
		counted := func(n int, values ...any) string {
			return string(binary.AppendUvarint(nil, uint64(n))) + row(values...)
		}
		choices := [][]any{
			{nil, 1, 2, -3}, {nil, vector.Int128{Hi: 1 << 40}}, {nil, math.NaN(), 0.0, math.Copysign(0, -1), math.Inf(1)},
			{nil, counted(0), counted(2, 7, nil)}, {nil, row(nil, nil), row("", math.NaN())}, {nil, counted(1, "a", nil)},
		}
		random := rand.New(rand.NewPCG(7, uint64(version)))
		compactions := 0
		for step := range 30 {
			change := rows{}
			for range random.IntN(12) {
				var values []any
				for _, among := range choices {
					values = append(values, among[random.IntN(len(among))])
				}
				change[row(values...)] += 1 + random.Int64N(3)
			}
			for _, old := range slices.Sorted(maps.Keys(f.model)) {
				if random.IntN(12) == 0 {
					change[old] -= 1 + random.Int64N(f.model[old])
				}
			}
			if step%7 == 3 {
				f.refresh(change) // two versions go into the next snapshot
				continue
			}
			require.Zero(f, f.publish(change).Read)
			if f.head().Operation == table.OpReplace {
				compactions++
			}
		}
		require.NotZero(f, compactions)
		require.Empty(f, f.orphans())

		// Without the index, every row is read back as it was written.
		f.loseIndex()
		outcome := f.sync()
		require.NotZero(f, outcome.Read)
		require.False(f, outcome.Committed)
		if version == 3 {
			ids := map[int64]bool{}
			f.read([]vector.Field{lake.RowID}, func(cols []*vector.Vector, i int) {
				require.False(f, cols[6].IsNull(i) || ids[cols[6].Ints[i]])
				ids[cols[6].Ints[i]] = true
			})
		}
	})
}

func TestOnlyChangedRowsAreWritten(t *testing.T) {
	inBothFormats(t, func(f *fixture, version int) {
		f.publish(numbered(0, 100, "a", 1))
		outcome := f.publish(updated(10, 13, "a", "b"))
		require.Equal(f, Outcome{Snapshot: f.metadata().CurrentSnapshot().SnapshotID, Committed: true, Inserted: 3, Deleted: 3}, outcome)
		require.Subset(f, f.head().Properties, map[string]string{"added-records": "3", "added-position-deletes": "3", "total-records": "103"})
		puffin := slices.ContainsFunc(slices.Collect(maps.Keys(f.stored())), func(path string) bool { return strings.HasSuffix(path, ".puffin") })
		require.Equal(f, version == 3, puffin)

		before, at := f.stored(), f.at()
		require.False(f, f.sync().Committed)
		require.Equal(f, before, f.stored())

		// A full refresh leaves no log. The index is enough to compare with.
		f.model.add(updated(50, 52, "a", "c"))
		f.alter(func(v *store.View) { v.Advance(f.seal(f.model), nil) })
		outcome = f.sync()
		require.Equal(f, [3]int64{2, 2, 0}, [3]int64{outcome.Inserted, outcome.Deleted, outcome.Read})
		require.Equal(f, at.Version+1, f.at().Version, "publishing commits nothing beside the views")

		// A file that loses all its rows goes, with its deletes.
		gone := rows{}
		for row := range f.model {
			gone[row] = -1
		}
		f.publish(gone)
		require.Subset(f, f.head().Properties, map[string]string{"total-data-files": "0", "total-delete-files": "0"})
	})
}

// lineage returns the id and the last update of each row, by its key.
func (f *fixture) lineage() map[int64][2]int64 {
	found := map[int64][2]int64{}
	f.read([]vector.Field{lake.RowID, lake.LastUpdated}, func(cols []*vector.Vector, i int) {
		found[cols[0].Ints[i]] = [2]int64{cols[2].Ints[i], cols[3].Ints[i]}
	})
	return found
}

func TestUpdatedRowsKeepTheirIDs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.publish(numbered(0, 20, "0", 1))
	want := f.lineage()
	for step := 1; f.head().Operation != table.OpReplace; step++ {
		require.Less(t, step, 20, "there was no compaction")
		sequence := f.metadata().LastSequenceNumber() + 1
		change := updated(0, 2, fmt.Sprint(step-1), fmt.Sprint(step))
		change.add(updated(step+2, step+3, "0", "once"))
		f.publish(change)
		for _, k := range []int64{0, 1, int64(step + 2)} {
			want[k] = [2]int64{want[k][0], sequence}
		}
		require.Equal(t, want, f.lineage())
	}
	next := f.metadata().NextRowID()
	f.publish(rows{row(19, "0"): -1, row(99, "0"): 1})
	require.GreaterOrEqual(t, f.lineage()[99][0], next, "another key is another row")
}

func TestGroupKey(t *testing.T) {
	for sql, want := range map[string][]bool{
		"SELECT a, sum(b) FROM t GROUP BY a":                   {true, false},
		"SELECT count(*), t.a FROM t GROUP BY A":               {false, true},
		"SELECT a + 1 AS x, sum(b) FROM t GROUP BY x":          {true, false},
		"SELECT a + 1, sum(b) FROM t GROUP BY a + 1":           {true, false},
		"SELECT sum(b) + 1, a FROM t GROUP BY ALL":             {false, true},
		"SELECT a, sum(b) FROM t GROUP BY ROLLUP (a)":          {true, false},
		"SELECT a = 'x', a = 'X' FROM t GROUP BY 1, a = 'X'":   {true, true},
		"SELECT min(a), max(a) FROM t":                         {false, false},
		"SELECT a, sum(b) FROM t GROUP BY a, c":                nil,
		"SELECT t.a, sum(b) FROM t, u GROUP BY t.a, u.a":       nil,
		"SELECT a, sum(b) OVER () FROM t":                      nil,
		"SELECT a, (SELECT max(b) FROM u) FROM t":              nil,
		"SELECT a, b FROM t UNION ALL SELECT a, sum(b) FROM t": nil,
	} {
		require.Equal(t, want, groupKey(&store.Definition{SQL: sql, Columns: make([]vector.Field, 2)}), sql)
	}
}

func TestFilesAreSortedAndPartitioned(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.store.SetMemoryLimit(256 << 10) // the rows are sorted in several runs
	f.replace(numbered(0, 3000, "x", 1), func(def *store.Definition) {
		def.SortKey, def.Target.Partitioning = []string{"k"}, []store.PartitionField{{Column: "k", Transform: "truncate[1000]"}}
	})
	f.sync()
	written, files := f.table()
	require.Len(t, files, 3)
	for _, file := range files {
		var keys []int64
		require.NoError(t, written.EachRow(f.ctx, file, livePositions(file), func(cols []*vector.Vector, i int, _ int64, _ write.Lineage) error {
			keys = append(keys, cols[0].Ints[i])
			return nil
		}))
		require.True(t, slices.IsSorted(keys) && len(keys) == 1000 && keys[0]%1000 == 0 && keys[999] == keys[0]+999)
	}
	order := f.metadata().SortOrder()
	require.Equal(t, []int{1}, order.Field(0).SourceIDs)
	io, err := written.Iceberg().FS(f.ctx)
	require.NoError(t, err)
	manifests, err := f.metadata().CurrentSnapshot().Manifests(io)
	require.NoError(t, err)
	for entry, err := range manifests[0].Entries(io, true) {
		require.NoError(t, err)
		require.Equal(t, order.OrderID(), *entry.DataFile().SortOrderID())
	}
	f.publish(updated(995, 1005, "x", "y"))
}

func TestTheTableFollowsTheDefinition(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.replace(numbered(0, 10, "a", 1), func(def *store.Definition) {
		def.Columns = []vector.Field{{Name: "k", Type: vector.Of(vector.Int)}, {Name: "s", Type: text}}
		def.Target.Properties["comment"] = "first"
		def.Target.Partitioning = []store.PartitionField{{Column: "k", Transform: "truncate[5]"}}
	})
	f.sync()
	uuid := f.metadata().TableUUID()
	step := func(inserted int64) {
		t.Helper()
		before := len(f.metadata().Snapshots())
		outcome := f.sync()
		require.Empty(t, outcome.Notices)
		require.Equal(t, inserted, outcome.Inserted)
		require.Len(t, f.metadata().Snapshots(), before+1)
		require.Equal(t, uuid, f.metadata().TableUUID())
		require.False(t, f.sync().Committed)
	}

	// A source's column is promoted.
	f.alter(func(v *store.View) {
		v.Columns = []vector.Field{{Name: "k", Type: bigint}, {Name: "s", Type: text}}
		v.Advance(v.Rows, nil)
	})
	step(0)
	require.Equal(t, "1: k: optional long", f.metadata().CurrentSchema().Field(0).String())
	f.publish(updated(3, 4, "a", "b"))
	f.publish(updated(3, 4, "b", "a"))

	f.replace(numbered(0, 11, "a", 1), func(def *store.Definition) { def.Target.Properties = map[string]string{formatVersionKey: "3"} })
	step(1)
	require.Equal(t, 3, f.metadata().Version())
	require.NotContains(t, f.metadata().Properties(), "comment")
	ids := f.lineage()
	f.publish(updated(0, 1, "a", "b"))
	require.Equal(t, ids[0][0], f.lineage()[0][0])

	f.replace(numbered(0, 11, "a", 1), func(def *store.Definition) {
		def.SortKey, def.Target.Partitioning = []string{"k"}, []store.PartitionField{{Column: "s", Transform: "identity"}}
	})
	step(11)

	// The column that the table is partitioned by gets a type that it cannot be promoted to.
	f.replace(rows{row(5, 1): 2, row(6, nil): 1}, func(def *store.Definition) {
		def.Columns = []vector.Field{{Name: "j", Type: bigint}, {Name: "s", Type: vector.Of(vector.Date)}}
		def.SortKey = []string{"j"}
	})
	step(3)
	f.publish(rows{row(5, 1): -1})

	f.replace(rows{row("z"): 1}, func(def *store.Definition) {
		def.Columns, def.SortKey, def.Target.Partitioning = []vector.Field{{Name: "j", Type: text}}, nil, nil
	})
	step(1)
	require.Empty(t, f.orphans())
}

func TestRefreshState(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	start := time.UnixMilli(1_700_000_000_000)
	putInput := func(snapshot, version int64) {
		f.update(func(tx *store.Tx) {
			v := &store.View{Definition: &store.Definition{Name: "u", Tables: map[string]store.Table{"lake.b": {Schema: "lake", Name: "b", Ref: "audit"}}}}
			if old := tx.Base().View("u"); old != nil {
				v.ID = old.ID
			}
			v.Version, v.Started, v.Positions = version, start, map[string]store.Position{"lake.b": {UUID: "uuid-b", Snapshot: snapshot}}
			tx.PutView(v)
		})
	}
	trace := func(snapshot int64) {
		f.alter(func(v *store.View) {
			v.Tables = map[string]store.Table{"lake.a": {Schema: "lake", Name: "a"}}
			v.Positions = map[string]store.Position{"lake.a": {UUID: "uuid-a", Snapshot: snapshot}}
			v.Inputs = map[string]store.Stamp{"u": f.at().View("u").Stamp}
			v.Trace(f.at(), time.Now())
		})
	}
	requireState := func(a, b int64) {
		t.Helper()
		require.JSONEq(t, fmt.Sprintf(`{"view-version-id": 1, "refresh-start-timestamp-ms": 1700000000000, "source-states": [
			{"type": "table", "namespace": ["db"], "name": "a", "uuid": "uuid-a", "snapshot-id": %d},
			{"type": "table", "namespace": ["db"], "name": "b", "uuid": "uuid-b", "snapshot-id": %d, "ref": "audit"}]}`, a, b),
			f.head().Properties[refreshStateKey])
	}
	putInput(20, 1)
	trace(0)
	putInput(21, 2) // which v has not read
	f.sync()
	requireState(-1, 20)

	trace(11)
	require.True(t, f.sync().Committed, "the sources have moved, though no row has")
	requireState(11, 21)
	trace(11)
	require.False(t, f.sync().Committed)
}

func TestCheck(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	column := func(t vector.Type) func(*store.Definition) {
		return func(def *store.Definition) { def.Columns = []vector.Field{{Name: "c", Type: t}} }
	}
	property := func(key, value string) func(*store.Definition) {
		return func(def *store.Definition) { def.Target.Properties = map[string]string{key: value} }
	}
	for want, redefine := range map[string]func(*store.Definition){
		"Cast it":                column(vector.Of(vector.Interval)),
		"needs format version 3": column(vector.Of(vector.TimestampNS)),
		"Use 2 or 3":             property(formatVersionKey, "1"),
		"mvd's own":              property(ownerKey, "you"),
		"whole number":           property(maxAgeKey, "soon"),
		"snappy":                 property(redshiftCodecKey, "zip"),
		"cannot partition by day": func(def *store.Definition) {
			def.Target.Partitioning = []store.PartitionField{{Column: "s", Transform: "day"}}
		},
		"cannot be sorted": func(def *store.Definition) {
			column(vector.Type{Kind: vector.List, Fields: []vector.Field{{Name: "element", Type: text}}})(def)
			def.SortKey = []string{"c"}
		},
	} {
		def := *f.at().View("v").Definition
		def.Target = new(*def.Target)
		redefine(&def)
		err := f.Check(f.ctx, f.at(), &def)
		require.Error(t, err, want)
		require.Contains(t, fault.Render(err), want)
	}
	require.Empty(t, f.stored())
}

func TestASumBeyond38DigitsIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.replace(rows{row(tooLong.Sub(vector.Widen(1))): 1}, func(def *store.Definition) {
		def.Columns = []vector.Field{{Name: "n", Type: vector.Of(vector.HugeInt)}}
	})
	f.sync()
	require.Equal(t, "decimal(38, 0)", f.metadata().CurrentSchema().Field(0).Type.String())
	f.refresh(rows{row(tooLong.Neg()): 1})
	_, err := f.Sync(f.ctx, "v")
	require.Equal(t, fault.OutOfRange, fault.CodeOf(err))
}
