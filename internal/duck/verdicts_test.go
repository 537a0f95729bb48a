package duck

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

func TestVerdicts(t *testing.T) {
	db, err := Open(Config{Threads: 1})
	require.NoError(t, err)
	defer db.Close()
	c, err := db.Connect()
	require.NoError(t, err)
	defer c.Close()
	only := func(name string) Rules {
		return Rules{Relation: func(path []string) bool { return slices.Equal(path, []string{name}) }}
	}
	vs := NewVerdicts()

	t.Run("constants do not matter", func(t *testing.T) {
		_, err := vs.Vet(t.Context(), c, "SELECT a - 1.5 FROM t WHERE b = 'x' AND d > DATE '2000-01-01' ORDER BY 1", only("t"))
		require.NoError(t, err)
		again := "SELECT a - 7 FROM t WHERE b = 'y z' AND d > DATE '2001-02-03' ORDER BY 1"
		_, err = vs.Vet(t.Context(), nil, again, only("t")) // without DuckDB
		require.NoError(t, err)
		_, err = vs.Vet(t.Context(), c, again, only("u"))
		require.Equal(t, fault.UndefinedTable, fault.CodeOf(err), "the relations are checked each time")
	})

	t.Run("what only looks like a constant does", func(t *testing.T) {
		for allowed, refused := range map[string]string{
			`WITH "a.csv" AS (SELECT 1) FROM 'a.csv'`:   `WITH "a.csv" AS (SELECT 1) FROM 'b.csv'`,
			`WITH "a 1" AS (SELECT 1) FROM /*"*/ "a 1"`: `WITH "a 1" AS (SELECT 1) FROM /*"*/ "a 2"`,
			`SELECT $$'$$, 1, $$'$$`:                    `SELECT $$'$$, 1 FROM u, $$'$$`,
			`SELECT E'\'', 1, '' FROM t`:                `SELECT E'\'', (FROM u), '' FROM t`,
		} {
			_, err := vs.Vet(t.Context(), c, allowed, only("t"))
			require.NoError(t, err, allowed)
			_, err = vs.Vet(t.Context(), c, refused, only("t"))
			require.Error(t, err, refused)
		}
	})

	type facts struct {
		stable, narrowing bool
		limit             int64
	}
	for sql, want := range map[string]facts{
		"SELECT a, sum(b) FROM t GROUP BY 1 LIMIT 5": {true, true, 5},
		"SELECT a, sum(b) FROM t GROUP BY 1 LIMIT 6": {true, true, 6},
		"FROM (FROM t LIMIT 5), t":                   {true, false, -1},
		"SELECT unnest(a) FROM t LIMIT 5 + 99":       {true, false, -1},
		"SELECT a FROM t GROUP BY CUBE (a, b)":       {true, false, -1},
		"SELECT setseed(0.5) FROM t":                 {false, true, -1},
		"SELECT current_date FROM t":                 {false, true, -1},
		"FROM t USING SAMPLE 5":                      {false, true, -1},
		"FROM t WHERE a = $1":                        {false, true, -1},
	} {
		v, err := vs.Vet(t.Context(), c, sql, only("t"))
		require.NoError(t, err, sql)
		require.Equal(t, want, facts{v.Stable, v.Narrowing, v.Limit}, sql)
	}
}

// A function that is wrongly taken for stable would be answered from the result cache.
func TestEveryUnstableFunctionIsKnown(t *testing.T) {
	var calculator Calculator
	defer calculator.Close()
	c, err := calculator.connect()
	require.NoError(t, err)
	defer c.Close()
	catalog, err := readFunctions(c)
	require.NoError(t, err)
	// These are volatile only so that DuckDB does not fold them.
	pure := []string{"error"}
	words := regexp.MustCompile(`\w+\(|\bcurrent_\w+`)
	for name, overloads := range catalog.definitions {
		for _, d := range overloads {
			callsUnstable := slices.ContainsFunc(words.FindAllString(ast.FoldName(d.body), -1), func(word string) bool { return isUnstable(strings.TrimSuffix(word, "(")) })
			if callsUnstable || d.kind == "scalar" && !d.consistent && !slices.Contains(pure, name) {
				assert.True(t, isUnstable(name), "%s %s", name, d.body)
			}
		}
	}
}
