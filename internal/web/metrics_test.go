package web

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMetrics(t *testing.T) {
	s := newSite(t)
	at, err := s.snapshot(t.Context())
	require.NoError(t, err)
	s.cfg.Health.Tables(at, transferTime)
	expect := func(lines ...string) string {
		t.Helper()
		text := s.call(200, "reader", "GET /metrics", "").Body.String()
		for _, line := range lines {
			require.Contains(t, text, "\n"+line+"\n")
		}
		return text
	}
	text := expect(
		`mvd_refreshes_total{reason="initial",status="success",type="full",view="revenue"} 1`,
		`mvd_refreshes_total{reason="",status="failed",type="incremental",view="revenue"} 0`,
		`mvd_view_lag_seconds{view="revenue"} 60`,
		`mvd_view_target_lag_misses_total{view="revenue"} 2`,
		`mvd_table_small_files{table="shop.sales"} 1`,
		`mvd_queries_total{outcome="failed",protocol="http"} 0`,
		`mvd_rewrites_total{outcome="answered"} 0`,
		`mvd_sql_connections 3`)

	for _, file := range []string{"../../deploy/prometheus/alerts.yml", "../../docs/monitoring.md"} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		names := regexp.MustCompile(`\bmvd_\w+`).FindAllString(string(content), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			require.Regexp(t, `(?m)^(# TYPE )?`+name+`[{ ]`, text, "%s names it", file)
		}
	}

	s.write(`INSERT INTO shop.sales VALUES ('north', 1)`)
	s.exec(`REFRESH MATERIALIZED VIEW revenue; DROP MATERIALIZED VIEW top`)
	s.sql(400, "reader", `SELECT * FROM top`)
	s.sql(200, "reader", `SELECT SUM(amount) FROM shop.sales`)
	require.NotContains(t, expect(
		`mvd_refreshes_total{reason="",status="success",type="incremental",view="revenue"} 1`,
		`mvd_refresh_duration_seconds_count{type="incremental",view="revenue"} 1`,
		`mvd_view_read_rows_total{view="revenue"} 3`,
		`mvd_view_rows{view="revenue"} 3`,
		`mvd_rewrites_total{outcome="answered"} 1`,
		`mvd_queries_total{outcome="failed",protocol="http"} 1`), `view="top"`)

	s.write(`DROP TABLE shop.sales`)
	s.await(s.start("admin", "k", `{"all": true}`))
	require.Regexp(t, `status="failed",type="\w+",view="revenue"} 1`, expect(`mvd_view_error{view="revenue"} 1`))
}

func TestAnswerOverTheCapCountsAsFailed(t *testing.T) {
	s := newSite(t, func(c *Config) { c.Limits.ResultBytes = 10_000 })
	s.sql(422, "admin", `SELECT REPEAT('"', 6000)`) // within the limit until it is JSON
	text := s.call(200, "reader", "GET /metrics", "").Body.String()
	require.Contains(t, text, `mvd_queries_total{outcome="failed",protocol="http"} 1`)
	require.Contains(t, text, `mvd_queries_total{outcome="success",protocol="http"} 0`)
}
