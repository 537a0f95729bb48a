package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// report is the JSON file. docs/benchmark.md defines its fields.
type report struct {
	Scale            float64          `json:"scale"`
	Views            int              `json:"views"`
	Threads          int              `json:"threads"`
	Runs             int              `json:"runs"`
	MemoryLimitBytes int64            `json:"memory_limit_bytes,omitempty"`
	Platform         string           `json:"platform"`
	Scenarios        []measurement    `json:"scenarios,omitempty"`
	Queries          []queryResult    `json:"queries,omitempty"`
	Sweep            []choice         `json:"sweep,omitempty"`
	Scaling          []measurement    `json:"scaling,omitempty"`
	LargeView        []measurement    `json:"large_view,omitempty"`
	LatestRow        []measurement    `json:"latest_row,omitempty"`
	Dashboard        *dashboardResult `json:"dashboard,omitempty"`
	Rewrite          *rewriteResult   `json:"rewrite,omitempty"`
	Cluster          *clusterResult   `json:"cluster,omitempty"`
}

// verdict is neither verified nor wrong if no view was refreshed.
type verdict struct {
	Verified   bool     `json:"verified"`
	WrongViews []string `json:"wrong_views,omitempty"`
}

// measurement is the result of a scenario. A time that was not taken is zero.
type measurement struct {
	Name                     string           `json:"name"`
	ChangedRows              map[string]int64 `json:"changed_rows"`
	Rounds                   int              `json:"rounds,omitempty"`
	DuckDBSeconds            float64          `json:"duckdb_seconds,omitempty"`
	FullSeconds              float64          `json:"full_seconds,omitempty"`
	WarmSeconds              float64          `json:"warm_seconds,omitempty"`
	ColdSeconds              float64          `json:"cold_seconds,omitempty"`
	FirstReadSeconds         float64          `json:"first_read_seconds,omitempty"`
	BytesRead                int64            `json:"bytes_read"`
	DataFilesRead            *int64           `json:"data_files_read,omitempty"`
	PeakMemoryBytes          int64            `json:"peak_memory_bytes"`
	FullPeakMemoryBytes      int64            `json:"full_peak_memory_bytes"`
	FirstReadPeakMemoryBytes int64            `json:"first_read_peak_memory_bytes"`
	ViewsRefreshed           int              `json:"views_refreshed"`
	Recomputed               []string         `json:"recomputed_views,omitempty"`
	PerView                  *perView         `json:"per_view,omitempty"`
	verdict
}

type perView struct {
	AgainstDuckDB spread      `json:"against_duckdb,omitzero"`
	AgainstFull   spread      `json:"against_full,omitzero"`
	Views         []viewTimes `json:"views"`
}

type viewTimes struct {
	Name          string  `json:"name"`
	DuckDBSeconds float64 `json:"duckdb_seconds,omitempty"`
	FullSeconds   float64 `json:"full_seconds,omitempty"`
	WarmSeconds   float64 `json:"warm_seconds"`
}

// spread sums up ratios.
type spread struct {
	Mean     float64 `json:"mean"`
	Least    float64 `json:"least"`
	Greatest float64 `json:"greatest"`
}

// choice is the result of one step of the sweep.
type choice struct {
	Name               string  `json:"name"`
	Percent            float64 `json:"percent"`
	AutoSeconds        float64 `json:"auto_seconds"`
	IncrementalSeconds float64 `json:"incremental_seconds"`
	FullSeconds        float64 `json:"full_seconds"`
	AutoFullViews      int     `json:"auto_full_views"`
	verdict
}

func spreadOf(ratios []float64) (s spread) {
	if len(ratios) == 0 {
		return s
	}
	for _, r := range ratios {
		s.Mean += r / float64(len(ratios))
	}
	s.Least, s.Greatest = slices.Min(ratios), slices.Max(ratios)
	return s
}

func (s spread) String() string {
	return fmt.Sprintf("mean %s, least %s, greatest %s", figure(s.Mean), figure(s.Least), figure(s.Greatest))
}

// ratio is zero if either time was not taken.
func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// figure gives at least three digits of x, or a dash for what was not measured.
func figure(x float64) string {
	if x <= 0 {
		return "-"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

func megabytes(bytes int64) string { return figure(float64(bytes) / 1e6) }

var measurementHeads = []string{"scenario", "rows", "DuckDB", "full", "warm", "cold", "first read", "DuckDB/warm", "DuckDB/cold", "files", "read MB", "peak MB", "with read", "verified"}

func (m measurement) cells() []string {
	var rows int64
	for _, n := range m.ChangedRows {
		rows += n
	}
	files := "-"
	if m.DataFilesRead != nil {
		files = fmt.Sprint(*m.DataFilesRead)
	}
	return []string{
		m.Name, fmt.Sprint(rows), figure(m.DuckDBSeconds), figure(m.FullSeconds), figure(m.WarmSeconds), figure(m.ColdSeconds), figure(m.FirstReadSeconds),
		figure(ratio(m.DuckDBSeconds, m.WarmSeconds)), figure(ratio(m.DuckDBSeconds, m.ColdSeconds)), files, megabytes(m.BytesRead),
		megabytes(max(m.PeakMemoryBytes, m.FullPeakMemoryBytes)), megabytes(m.FirstReadPeakMemoryBytes), fmt.Sprint(m.Verified),
	}
}

var choiceHeads = []string{"change", "percent", "auto", "incremental", "full", "auto/better", "views in full", "verified"}

func (c choice) cells() []string {
	return []string{
		c.Name, fmt.Sprint(c.Percent), figure(c.AutoSeconds), figure(c.IncrementalSeconds), figure(c.FullSeconds),
		figure(ratio(c.AutoSeconds, min(c.IncrementalSeconds, c.FullSeconds))), fmt.Sprint(c.AutoFullViews), fmt.Sprint(c.Verified),
	}
}

var viewHeads = []string{"view", "DuckDB", "full", "warm", "DuckDB/warm", "full/warm"}

func (v viewTimes) cells() []string {
	return []string{
		v.Name, figure(v.DuckDBSeconds), figure(v.FullSeconds), figure(v.WarmSeconds),
		figure(ratio(v.DuckDBSeconds, v.WarmSeconds)), figure(ratio(v.FullSeconds, v.WarmSeconds)),
	}
}

// verdicts returns the verdict of every result, by name.
func (r report) verdicts() map[string]verdict {
	all := map[string]verdict{}
	for _, m := range slices.Concat(r.Scenarios, r.Scaling, r.LargeView, r.LatestRow) {
		all[m.Name] = m.verdict
	}
	for _, q := range r.Queries {
		all[q.Name] = q.verdict
	}
	for _, c := range r.Sweep {
		all[c.Name] = c.verdict
	}
	if r.Dashboard != nil {
		all["dashboard"] = r.Dashboard.verdict
	}
	if r.Rewrite != nil {
		all["rewrite"] = r.Rewrite.verdict
	}
	if r.Cluster != nil {
		all["cluster"] = r.Cluster.verdict
	}
	return all
}

func (r report) print(out io.Writer) error {
	var text strings.Builder
	section := func(title string, heads []string, rows [][]string) {
		if len(rows) == 0 {
			return
		}
		fmt.Fprintf(&text, "\n%s\n", title)
		for _, cells := range append([][]string{heads}, rows...) {
			text.WriteString(strings.Join(cells, "\t") + "\t\n")
		}
	}
	measurements := func(title string, list []measurement) {
		section(title, measurementHeads, each(list, measurement.cells))
		for _, m := range list {
			if len(m.Recomputed) > 0 {
				fmt.Fprintf(&text, "%s recomputed %s\n", m.Name, strings.Join(m.Recomputed, ", "))
			}
		}
	}
	for _, m := range r.Scenarios {
		if m.PerView != nil {
			section(m.Name+", each view alone", viewHeads, each(m.PerView.Views, viewTimes.cells))
			fmt.Fprintf(&text, "DuckDB/warm: %s\nfull/warm: %s\n", m.PerView.AgainstDuckDB, m.PerView.AgainstFull)
		}
	}
	measurements(fmt.Sprintf("Scale %g, %d views", r.Scale, r.Views), r.Scenarios)
	if len(r.Queries) > 0 {
		section(fmt.Sprintf("The TPC-DS queries at scale %g, each alone", r.Scale), queryHeads, each(r.Queries, queryResult.cells))
		for _, q := range r.Queries {
			if why := cmp.Or(q.Insert.Recomputed, q.Delete.Recomputed); why != "" {
				fmt.Fprintln(&text, "recomputed", why)
			}
		}
		fmt.Fprintln(&text, summarizeQueries(r.Queries))
	}
	section(fmt.Sprintf("Choosing full, at scale %g", r.Scale), choiceHeads, each(r.Sweep, choice.cells))
	measurements("Scaling", r.Scaling)
	for _, m := range r.Scaling[min(1, len(r.Scaling)):] {
		base := r.Scaling[0]
		fmt.Fprintf(&text, "%s/%s: %s warm, %s cold\n", m.Name, base.Name, figure(ratio(m.WarmSeconds, base.WarmSeconds)), figure(ratio(m.ColdSeconds, base.ColdSeconds)))
	}
	measurements("A large view", r.LargeView)
	measurements("The latest row per key", r.LatestRow)
	if d := r.Dashboard; d != nil {
		section(fmt.Sprintf("Dashboard queries at scale %g, one at a time", r.Scale), panelHeads, each(d.Queries, panelTimes.cells))
		fmt.Fprintf(&text, "median DuckDB/mvd: %s\n", figure(d.MedianRatio))
		section("With a commit every second", loadHeads, [][]string{d.Load.cells()})
		section("Under that load", percentileHeads, [][]string{d.Load.Latency.cells("query"), d.Load.Lag.cells("commit to visible")})
		fmt.Fprintf(&text, "peak MB: %s, verified: %t\n", megabytes(d.PeakMemoryBytes), d.Verified)
	}
	if d := r.Rewrite; d != nil {
		section(fmt.Sprintf("Queries on the base tables at scale %g, one at a time", r.Scale), rewrittenHeads, each(d.Queries, rewrittenTimes.cells))
		fmt.Fprintf(&text, "rewritten: %d of %d, median DuckDB/mvd: %s (%s with new constants), verified: %t\n",
			d.Rewritten, len(d.Queries), figure(d.MedianRatio), figure(d.MedianNewRatio), d.Verified)
	}
	if c := r.Cluster; c != nil {
		section(fmt.Sprintf("Building %d views at scale %g", r.Views, r.Scale), buildHeads, each(c.Builds, clusterBuild.cells))
		section("The workers' rounds", roundHeads, c.roundRows())
		fmt.Fprintf(&text, "\n%s", c.summary())
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	if _, err := fmt.Fprintf(w, "Seconds, on %d threads\n%s", r.Threads, &text); err != nil {
		return err
	}
	return w.Flush()
}
