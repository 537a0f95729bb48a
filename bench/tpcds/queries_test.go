package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/result"
)

func TestQueries(t *testing.T) {
	cache := t.TempDir()
	t.Run("views are timed and verified", func(t *testing.T) {
		// A star, a rollup under a window, subqueries, a join of facts, and a query of dimensions alone.
		cfg := flagged(t, cache, "--queries", "--view=q03,q36,q41,q88,q97", "--markdown", filepath.Join(t.TempDir(), "md"))
		r := verified(t, cfg, 5)
		s := summarizeQueries(r.Queries)
		require.Equal(t, querySummary{all: 5, right: 5, maintained: 5, changeOnly: 5, timed: 4, mean: s.mean}, s)
		require.Positive(t, min(s.mean, float64(r.Queries[0].Insert.RowsRead), float64(r.Queries[0].Delete.RowsRead)))
		table, err := os.ReadFile(cfg.markdownPath)
		require.NoError(t, err)
		require.Contains(t, string(table), "| q97 | "+figure(1e3*r.Queries[4].DuckDBSeconds))

		// DuckDB's rows are made to differ from the view's, and a view is made that is not maintained.
		cfg = flagged(t, cache, "--queries", "--view=q03,q97", "--only=warm")
		cfg.queries[0], err = queryView("spread", "SELECT entropy(ss_quantity) FROM store_sales")
		require.NoError(t, err)
		cfg.queries[1].query, cfg.queries[1].limited = cfg.queries[1].query+" WHERE false", false
		r, err = run(t.Context(), cfg)
		require.NoError(t, err)
		require.Equal(t, querySummary{all: 2, right: 1, maintained: 1, changeOnly: 1}, summarizeQueries(r.Queries))
		require.ErrorContains(t, runAndReport(cfg), "q97")
	})

	t.Run("every query is maintained", func(t *testing.T) {
		cfg := flagged(t, cache, "--queries")
		require.Len(t, cfg.queries, 99)
		tables, err := generated(t.Context(), filepath.Join(cache, "scale-0.01"), 0.01)
		require.NoError(t, err)
		b, err := openBench(t.Context(), cfg, filepath.Join(cache, "scale-0.01"), "lake", tables, usualLayout)
		require.NoError(t, err)
		_, err = b.build(t.Context(), task{})
		require.NoError(t, err)
		db, err := mvd.Open(b.dir)
		require.NoError(t, err)
		defer func() { require.NoError(t, db.Close()) }()
		for _, v := range cfg.queries {
			rows, err := db.Query(t.Context(), "EXPLAIN "+v.create)
			require.NoError(t, err, v.name)
			lines, err := result.Behind(rows).Text()
			require.NoError(t, err, v.name)
			require.Equal(t, "Maintained incrementally.", lines[0][0], v.name)
		}
	})
}
