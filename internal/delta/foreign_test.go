package delta_test

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/testenv"
	"github.com/mvd/mvd/internal/vector"
)

type expectedSnapshot struct {
	ID             int64  `json:"snapshot_id"`
	Parent         int64  `json:"parent_id"`
	SchemaID       int    `json:"schema_id"`
	Rows           int64  `json:"row_count"`
	NotEstablished string `json:"not_established"`
	Columns        map[string]struct {
		ID      int      `json:"field_id"`
		NonNull int64    `json:"non_null"`
		Sum     string   `json:"sum"`
		Approx  *float64 `json:"sum_approx"`
		Bytes   *int     `json:"sum_utf8_bytes"`
	}
	Diff *struct {
		Added    int64 `json:"positions_added"`
		Removed  int64 `json:"positions_removed"`
		Inserted int64 `json:"net_rows_inserted"`
		Deleted  int64 `json:"net_rows_deleted"`
	} `json:"diff_from_parent"`
	Lineage *struct {
		RowIDs    *int64 `json:"sum_row_id"`
		Sequences *int64 `json:"sum_last_updated_sequence_number"`
	}
}

// TestForeignTables reads tables by Spark, Trino, Impala and others, each with
// figures from an independent reader.
func TestForeignTables(t *testing.T) {
	foreignTables := testenv.Tables(t)
	paths, err := filepath.Glob(foreignTables + "/*/*/expected.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		dir := filepath.Dir(path)
		t.Run(strings.TrimPrefix(dir, foreignTables+"/"), func(t *testing.T) { checkForeignTable(t, dir) })
	}
}

func checkForeignTable(t *testing.T, dir string) {
	var expected struct {
		Metadata  string
		Snapshots []expectedSnapshot
		Current   expectedSnapshot
	}
	text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &expected))
	table, err := lake.New(lake.Config{}).Load(t.Context(), lake.Location{Path: filepath.Join(dir, expected.Metadata)}, "")
	require.NoError(t, err)
	require.Equal(t, expected.Current.ID, table.Current().ID)
	fields := table.Fields()

	contents := map[int64]multiset{}
	for i, want := range append(expected.Snapshots, expected.Current) {
		snapshot, ok := table.Snapshot(want.ID)
		require.True(t, ok)
		change, err := delta.Between(t.Context(), nil, snapshot, delta.Options{})
		switch {
		case want.NotEstablished != "":
			require.Equal(t, fault.MissingFile, fault.CodeOf(err))
			continue
		case err != nil && strings.Contains(dir, "mixed_file_format"):
			require.ErrorContains(t, err, "format ORC")
			continue
		}
		require.NoError(t, err)
		require.Equal(t, want.Rows, change.Rows())
		contents[want.ID] = read(t, change, fields)
		if want.SchemaID == expected.Current.SchemaID {
			checkFigures(t, want, fields, contents[want.ID])
		}
		if i < len(expected.Snapshots) {
			checkLineage(t, want, change)
		}
		checkStats(t, snapshot, fields, contents[want.ID])
		if snapshot == table.Current() {
			checkPlain(t, dir, snapshot)
		}

		if _, readable := contents[want.Parent]; readable && want.Diff != nil {
			parent, _ := table.Snapshot(want.Parent)
			var added, removed int64
			for _, f := range betweenWith(t, parent, snapshot, distrust).Files() {
				added, removed = added+f.Inserted, removed+f.Deleted
			}
			require.Equal(t, [2]int64{want.Diff.Added, want.Diff.Removed}, [2]int64{added, removed}, "snapshot %d", want.ID)
			parentHasSchema := slices.ContainsFunc(expected.Snapshots, func(s expectedSnapshot) bool {
				return s.ID == want.Parent && s.SchemaID == expected.Current.SchemaID
			})
			if parentHasSchema && want.SchemaID == expected.Current.SchemaID {
				var inserted, deleted int64
				for _, weight := range read(t, between(t, parent, snapshot), fields) {
					inserted, deleted = inserted+max(weight, 0), deleted+max(-weight, 0)
				}
				require.Equal(t, [2]int64{want.Diff.Inserted, want.Diff.Deleted}, [2]int64{inserted, deleted}, "snapshot %d", want.ID)
			}
		}
	}
	for from := range contents {
		for to := range contents {
			a, _ := table.Snapshot(from)
			b, _ := table.Snapshot(to)
			if len(contents[from])+len(contents[to]) < 10_000 || b.ParentID == from {
				require.Equal(t, contents[to].minus(contents[from]), read(t, between(t, a, b), fields), "from %d to %d", from, to)
			}
		}
	}
}

func checkLineage(t *testing.T, want expectedSnapshot, all *delta.Change) {
	var wanted, sums [2]*int64
	if want.Lineage != nil {
		wanted = [2]*int64{want.Lineage.RowIDs, want.Lineage.Sequences}
	}
	for c, v := range read(t, all, lineage).columns(t, lineage) {
		for i, x := range v.Ints {
			if !v.IsNull(i) {
				sums[c] = new(*cmp.Or(sums[c], new(int64)) + x)
			}
		}
	}
	if want.Rows > 0 {
		require.Equal(t, wanted, sums, "snapshot %d", want.ID)
	}
}

func checkFigures(t *testing.T, want expectedSnapshot, fields []vector.Field, rows multiset) {
	cols := rows.columns(t, fields)
	for name, figures := range want.Columns {
		at := slices.IndexFunc(fields, func(f vector.Field) bool { return f.ID == figures.ID })
		require.GreaterOrEqual(t, at, 0, name)
		v, sum := cols[at], new(big.Int)
		var nonNull int64
		var approx float64
		var bytes int
		for i := range v.Len() {
			if v.IsNull(i) {
				continue
			}
			nonNull++
			switch v.Type.Layout() {
			case vector.IntLayout:
				sum.Add(sum, big.NewInt(v.Ints[i]))
			case vector.WideLayout:
				sum.Add(sum, v.Wides[i].Big())
			case vector.FloatLayout:
				approx += v.Floats()[i]
			case vector.BytesLayout:
				bytes += len(v.Bytes(i))
			}
		}
		require.Equal(t, figures.NonNull, nonNull, name)
		if figures.Sum != "" {
			exact, ok := new(big.Rat).SetString(figures.Sum + "e" + strconv.Itoa(int(v.Type.Scale)))
			require.True(t, ok, figures.Sum)
			require.Equal(t, exact.RatString(), sum.String(), name)
		}
		if figures.Approx != nil {
			require.InDelta(t, *figures.Approx, approx, 1e-9*math.Abs(approx), name)
		}
		if figures.Bytes != nil {
			require.Equal(t, *figures.Bytes, bytes, name)
		}
	}
}

// checkStats checks that bounds hold, and that pruning by them loses no row.
func checkStats(t *testing.T, s *lake.Snapshot, fields []vector.Field, rows multiset) {
	stats, err := s.Stats(t.Context())
	require.NoError(t, err)
	for at, v := range rows.columns(t, fields) {
		bounds, counts := stats.Fields[fields[at].ID], map[int64]int64{}
		for i := 0; i < v.Len() && v.Type.Layout() == vector.IntLayout; i++ {
			if !v.IsNull(i) {
				counts[v.Ints[i]]++
			}
		}
		tried := 0
		for x, count := range counts {
			require.False(t, bounds.Bounded && (x < bounds.Min || x > bounds.Max), "%s: %d", fields[at].Name, x)
			if tried++; tried <= 2 {
				kept := read(t, between(t, nil, s), fields[at:at+1], delta.Predicate{Field: fields[at], Min: x, Max: x})
				require.Equal(t, count, kept[string(vector.AppendInt(nil, x))], fields[at].Name)
			}
		}
	}
}

// checkPlain checks Plain against the features that the tables' index lists.
func checkPlain(t *testing.T, dir string, s *lake.Snapshot) {
	foreignTables := testenv.Tables(t)
	index, err := os.ReadFile(foreignTables + "/INDEX.tsv")
	require.NoError(t, err)
	_, line, found := strings.Cut(string(index), "\n"+strings.TrimPrefix(dir, foreignTables+"/")+"\t")
	require.True(t, found)
	features := strings.Split(line, "\t")[4]
	special := regexp.MustCompile("absent-from-files|without-field-ids|initial-default").MatchString(features)
	plain, err := s.Plain(t.Context(), s.Table.Fields())
	require.NoError(t, err)
	require.Equal(t, !special, plain, features)
}
