package query

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/vector"
)

func testSession(t *testing.T, files ...string) *session {
	e := New(Config{})
	t.Cleanup(e.Close)
	s := &session{engine: e, files: files}
	require.NoError(t, s.connect())
	t.Cleanup(s.close)
	return s
}

func TestRenamedMembersAreNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.parquet")
	s := testSession(t, path)
	require.NoError(t, s.conn.Exec(t.Context(), fmt.Sprintf(
		"COPY (SELECT {'p': 1, 'q': 2} AS s) TO %s (FIELD_IDS {s: {__duckdb_field_id: 1, p: 2, q: 3}})", duck.Literal(path))))
	for _, c := range []struct {
		members map[string]int
		renamed bool
	}{
		{map[string]int{"p": 2, "q": 3}, false},
		{map[string]int{"p": 2, "added": 4}, false},
		{map[string]int{"p": 3, "q": 2}, true},
		{map[string]int{"p": 2, "r": 3}, true},
		{map[string]int{"p": 2, "q": 4}, true},
	} {
		column := vector.Field{Name: "renamed_at_the_top", ID: 1, Type: vector.Of(vector.Struct)}
		for name, id := range c.members {
			column.Type.Fields = append(column.Type.Fields, vector.Field{Name: name, ID: id, Type: vector.Of(vector.Int)})
		}
		rows, err := s.conn.Text(t.Context(), renamedMembers([]string{path}, []vector.Field{column}))
		require.NoError(t, err)
		require.Equal(t, c.renamed, len(rows) > 0, c.members)
	}
}

func TestASuccessorLeavesRunningSessionsAlone(t *testing.T) {
	lake := t.TempDir()
	first := testSession(t, filepath.Join(lake, "db", "a", "data", "1.parquet"))
	for file, same := range map[string]bool{
		filepath.Join(lake, "db", "b", "data", "x=1", "1.parquet"): true,
		filepath.Join(lake, "db2", "a", "data", "1.parquet"):       false,
	} {
		require.Equal(t, same, within(first.instance.dirs, file), file)
	}
	next := &session{engine: first.engine, files: []string{filepath.Join(lake, "elsewhere", "1.parquet")}}
	require.NoError(t, next.connect())
	defer next.close()
	require.NotSame(t, first.instance, next.instance)
	require.Len(t, next.instance.dirs, 2)
	require.NoError(t, first.conn.Exec(t.Context(), "SELECT 1"))

	require.Error(t, next.reword((&duck.Error{Class: "FATAL", Message: "invalidated"}).Fault("")))
	require.Nil(t, next.engine.current)
}

func TestPairOff(t *testing.T) {
	row := func(weight int64, values ...float64) (c candidate) {
		for _, x := range values {
			c.floats = append(c.floats, approximate{value: x, tolerance: tolerances[vector.Double]})
		}
		c.weight = weight
		return c
	}
	for name, c := range map[string]struct {
		group []candidate
		left  []int64
	}{
		"rounding":               {[]candidate{row(2, 1e20), row(-2, 1e20+1e5)}, []int64{0, 0}},
		"very small values":      {[]candidate{row(1, 1e-30), row(-1, 2e-30)}, []int64{1, -1}},
		"within the slack":       {[]candidate{{floats: []approximate{{0, 1e-9, 1e-16}}, weight: 1}, row(-1, 5e-17)}, []int64{0, 0}},
		"one copy too few":       {[]candidate{row(1, 1), row(-2, 1+1e-12)}, []int64{0, -1}},
		"a cent in a million":    {[]candidate{row(1, 1e6), row(-1, 1e6+0.01)}, []int64{1, -1}},
		"infinity":               {[]candidate{row(1, 1e308), row(-1, math.Inf(1))}, []int64{1, -1}},
		"NaN":                    {[]candidate{row(1, math.NaN()), row(-1, 1)}, []int64{1, -1}},
		"the same side":          {[]candidate{row(1, 1), row(1, 1+1e-12)}, []int64{1, 1}},
		"sorted apart by a hair": {[]candidate{row(1, 1, 7), row(1, 1+2e-12, 5), row(-1, 1+1e-12, 5), row(-1, 1+3e-12, 7)}, []int64{0, 0, 0, 0}},
	} {
		pairOff(c.group)
		for i, left := range c.left {
			require.Equal(t, left, c.group[i].weight, name)
		}
	}
}
