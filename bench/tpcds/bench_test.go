package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/duck"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

func flagged(t *testing.T, cache string, flags ...string) config {
	cfg, err := parseFlags(append([]string{"--scale=0.01", "--cache", cache}, flags...))
	require.NoError(t, err)
	// A few rounds show as much as a hundred.
	if i := slices.IndexFunc(cfg.scenarios, func(s scenario) bool { return s.name == "trickle" }); i >= 0 {
		cfg.scenarios[i] = trickle("store_sales", 3)
	}
	return cfg
}

// verified runs cfg, and requires that many results, all of them right.
func verified(t *testing.T, cfg config, results int) report {
	r, err := run(t.Context(), cfg)
	require.NoError(t, err)
	require.Len(t, r.verdicts(), results)
	for name, v := range r.verdicts() {
		require.Equal(t, verdict{Verified: true}, v, name)
	}
	return r
}

func TestSmallScale(t *testing.T) {
	cache := t.TempDir()
	r := verified(t, flagged(t, cache, "--only=warm", "--scenario=build,insert,update,dimension"), 4)
	require.Equal(t, 34, r.Views)
	// To save time, the other scenarios have a view of each kind of state.
	rest := verified(t, flagged(t, cache, "--only=warm", "--scenario=delete_cow,delete_dv,delete_scattered,trickle,compaction,insert_trino,delete_dv_trino",
		"--view=store_daily,class_price_range,web_buyers_monthly,store_return_delay,large_store_sales"), len(scenarios)-4)
	tables, err := generated(t.Context(), filepath.Join(cache, "scale-0.01"), 0.01)
	require.NoError(t, err)
	for _, m := range append(r.Scenarios, rest.Scenarios...) {
		require.Empty(t, m.Recomputed, m.Name)
		require.Equal(t, runtime.GOOS == "linux", m.BytesRead > 0, m.Name)
		require.Positive(t, m.PeakMemoryBytes, m.Name)
		require.Positive(t, m.FirstReadSeconds, m.Name)
		require.Zero(t, m.DuckDBSeconds+m.FullSeconds, m.Name)
		if m.Name != "build" {
			require.Equal(t, m.Name == "compaction", *m.DataFilesRead == 0, m.Name)
		}
		switch strings.TrimSuffix(m.Name, "_trino") {
		case "insert", "delete_cow", "delete_dv":
			require.Len(t, m.ChangedRows, 7, m.Name)
			for _, table := range tables {
				if table.isFact() {
					require.InDelta(t, float64(table.rows)/100, m.ChangedRows[table.name], 0.5, "%s: %s", m.Name, table.name)
				}
			}
		case "update":
			require.Equal(t, 34, m.ViewsRefreshed)
			require.InEpsilon(t, 2*288, m.ChangedRows["store_sales"], 0.2)
		case "delete_scattered":
			require.InEpsilon(t, 288, m.ChangedRows["store_sales"], 0.2)
		case "dimension":
			require.Equal(t, map[string]int64{"item": 2 * 2, "customer": 2 * 10}, m.ChangedRows)
		case "trickle":
			require.Equal(t, map[string]int64{"store_sales": 288 / 3}, m.ChangedRows)
		}
	}

	t.Run("every time is taken, printed, saved and drawn", func(t *testing.T) {
		out := t.TempDir()
		cfg := flagged(t, cache, "--scenario=build,trickle", "--view=store_daily,web_daily", "--per-view",
			"--memory-limit=300MB", "--json", filepath.Join(out, "json"), "--chart", filepath.Join(out, "svg"))
		r := verified(t, cfg, 2)
		m := r.Scenarios[1]
		require.Positive(t, min(m.DuckDBSeconds, m.FullSeconds, m.WarmSeconds, m.ColdSeconds, m.PerView.AgainstDuckDB.Least, m.PerView.AgainstFull.Least))
		require.Len(t, m.PerView.Views, 1)

		var printed strings.Builder
		require.NoError(t, r.print(&printed))
		require.Contains(t, printed.String(), "trickle, each view alone")
		data, err := os.ReadFile(cfg.jsonPath)
		require.NoError(t, err)
		var saved report
		require.NoError(t, json.Unmarshal(data, &saved))
		require.Equal(t, r, saved)
		data, err = os.ReadFile(cfg.chartPath)
		require.NoError(t, err)
		var chart struct {
			Texts []string `xml:"text"`
		}
		require.NoError(t, xml.Unmarshal(data, &chart))
		require.Contains(t, chart.Texts, figure(m.DuckDBSeconds/m.WarmSeconds)+"×")
	})

	t.Run("what a refresh is compared with has no handicap", func(t *testing.T) {
		ctx, cfg := t.Context(), flagged(t, cache, "--scenario=dimension", "--view=store_weekend_share")
		b, err := openBench(ctx, cfg, filepath.Join(cache, "scale-0.01"), "lake", tables, usualLayout)
		require.NoError(t, err)
		require.NoError(t, b.try(ctx, cfg.scenarios[0], func(tr trial) error {
			cold, err := tr.full(ctx, cfg.views)
			require.NoError(t, err)
			warm, err := tr.warmFull(ctx, cfg.views)
			require.NoError(t, err)
			require.Equal(t, 1, warm.FullRefreshes)
			require.Less(t, warm.FilesRead, cold.FilesRead, "the dimensions are indexed already")
			return b.withTables(ctx, tr.rivalRows, func(conn *duck.Conn) error {
				rows, err := conn.Text(ctx, "SELECT count(*) - count(DISTINCT i_item_sk) FROM tpcds.item")
				require.Equal(t, [][]string{{"0"}}, rows)
				return err
			})
		}))
	})

	t.Run("the sweep", func(t *testing.T) {
		r := verified(t, flagged(t, cache, "--sweep", "--sweep-percent=100", "--view=store_totals"), 2)
		require.Equal(t, []string{"delete_100", "update_100"}, each(r.Sweep, func(c choice) string { return c.Name }))
	})

	t.Run("preparing times nothing", func(t *testing.T) {
		verified(t, flagged(t, cache, "--prepare", "--scenario=insert", "--view=store_daily"), 0)
	})

	t.Run("facts are in date order with their NULLs spread", func(t *testing.T) {
		sales, err := choose("table", tables, func(t table) string { return t.name }, []string{"store_sales"})
		require.NoError(t, err)
		require.NoError(t, withDuck(cache, 1, func(conn *duck.Conn) error {
			rows, err := conn.Text(t.Context(), fmt.Sprintf(`
				SELECT DISTINCT avg((ss_sold_date_sk IS NULL)::INT) BETWEEN 0.02 AND 0.07,
					min(ss_sold_date_sk) >= lag(max(ss_sold_date_sk), 1, 0) OVER (ORDER BY min(n))
				FROM %s GROUP BY n * 10 // %d`, sales[0].source(), sales[0].rows))
			require.Equal(t, [][]string{{"true", "true"}}, rows)
			return err
		}))
	})

	t.Run("a kept directory verifies against its own scenario only", func(t *testing.T) {
		keep := filepath.Join(t.TempDir(), "kept")
		views := []string{"store_totals", "store_daily", "catalog_demand_spread"}
		cfg := flagged(t, cache, "--keep", keep, "--scenario=insert", "--only=warm", "--view", strings.Join(views, ","))
		verified(t, cfg, 1)
		b := &bench{config: cfg, cache: filepath.Join(cache, "scale-0.01"), lake: &lake{tables: tables}}
		judge := func(s scenario) (v verdict) {
			require.NoError(t, b.withVerifier(t.Context(), s, func(c *verifier) error {
				err := c.check(t.Context(), keep, cfg.views)
				v = c.verdict
				return err
			}))
			return v
		}
		require.Equal(t, verdict{Verified: true}, judge(cfg.scenarios[0]))
		require.Equal(t, verdict{WrongViews: views}, judge(scenarios[0]))

		_, err = run(t.Context(), cfg)
		require.ErrorContains(t, err, "not an empty directory")
	})
}

func TestSyntheticTables(t *testing.T) {
	cfg := flagged(t, t.TempDir(), "--scaling", "--large-view", "--latest-row", "--only=warm")
	cfg.scaling = scalingShapes(shape{name: "base", rows: 4000, files: 2, groups: 100, rounds: 2})[1:3]
	cfg.largeView = []shape{{name: "large", rows: 3000, files: 1, groups: 3000, rounds: 2}}
	cfg.latestRow = []shape{{name: "latest", rows: 3000, files: 1, groups: 3000, rounds: 2}}
	r := verified(t, cfg, 7)
	for _, m := range r.Scaling {
		require.Equal(t, map[string]int64{syntheticTable: trickleRows}, m.ChangedRows, m.Name)
	}
}

func TestBadFlags(t *testing.T) {
	for flag, message := range map[string]string{
		"--scale=0": "--scale", "--runs=0": "--runs", "--view=nope": `no view "nope"`, "--scenario=nope": `no scenario "nope"`, "1": "unexpected",
		"--only=hot": `no time "hot"`, "--sweep-percent=101": "at most 100", "--memory-limit=much": "much", "--markdown=x": "needs --queries",
		"--shares=4": "needs --cluster",
	} {
		_, err := parseFlags([]string{"--cache=unused", flag})
		require.ErrorContains(t, err, message)
	}
}
