package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
)

// The times that --only chooses from.
const (
	warmTime   = "warm"
	coldTime   = "cold"
	fullTime   = "full"
	duckDBTime = "duckdb"
)

var allTimes = []string{warmTime, coldTime, fullTime, duckDBTime}

// bench is a lake, and the views that are measured on it.
type bench struct {
	config
	cache string // the folder of cacheRoot for the lake's data
	lake  *lake
	dir   string // the state directory that mvd works in
	saved string // the state that every change starts from
	built bool   // whether saved has been made
}

// openBench gets the lake called name, and gives a state directory a catalog of it.
func openBench(ctx context.Context, cfg config, cache, name string, tables []table, layout write.Options) (b *bench, err error) {
	work, lakeDir := filepath.Join(cache, workDir, name), filepath.Join(cache, name)
	b = &bench{config: cfg, cache: cache, dir: filepath.Join(work, "state"), saved: filepath.Join(work, "saved")}
	if b.keep != "" {
		// Iceberg's paths are absolute, and what is kept may be changed by its
		// owner, so it gets a lake of its own.
		b.dir, lakeDir = b.keep, filepath.Join(b.keep, sandboxDir)
		if entries, err := os.ReadDir(b.keep); len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, fault.New(fault.InvalidParameter, "%s is not an empty directory", b.keep).WithHint("Give --keep a new one.")
		}
	}
	if err := os.MkdirAll(filepath.Join(b.dir, sandboxDir), 0o755); err != nil {
		return nil, err
	}
	if b.lake, err = openLake(ctx, lakeDir, tables, layout); err != nil || b.keep != "" {
		return b, err
	}
	return b, copyFile(filepath.Join(b.dir, sandboxDir, catalogFile), filepath.Join(lakeDir, catalogFile))
}

// trial is a scenario whose change is written and whose expected rows are known.
type trial struct {
	*bench
	*verifier
	scenario scenario
	after    version
	// touched are the views that read a changed table.
	touched []view
}

// try readies a scenario and, unless that is all that is wanted, calls fn.
func (b *bench) try(ctx context.Context, s scenario, fn func(trial) error) error {
	after, err := b.lake.after(ctx, s)
	if err == nil {
		err = b.withVerifier(ctx, s, func(v *verifier) error {
			if b.prepareOnly {
				log.Printf("%s: prepared", s.name)
				return nil
			}
			return fn(trial{bench: b, verifier: v, scenario: s, after: after, touched: affected(b.views, s, after)})
		})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// timed repeats a measurement, and checks the views that the last one leaves.
func (t trial) timed(ctx context.Context, what string, views []view, fn func(run int) (outcome, error)) (outcome, error) {
	log.Printf("%s: %s", t.scenario.name, what)
	if err := t.preload(); err != nil {
		return outcome{}, err
	}
	o, err := t.repeat(fn)
	if err != nil {
		return o, err
	}
	return o, t.check(ctx, t.dir, views)
}

// preload reads the data files and the saved state, so that neither engine waits
// for the disk because the system has dropped them from its cache.
func (t trial) preload() error {
	paths, err := filepath.Glob(filepath.Join(t.saved, segmentsDir, "*"))
	for _, v := range t.views {
		for _, name := range v.tables {
			paths = slices.Concat(paths, t.lake.Loaded.Files[name], t.after.Files[name])
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		err = errors.Join(err, copyContents(io.Discard, path))
	}
	return err
}

// warm has an engine that is already running do work after each round of the change.
func (t trial) warm(ctx context.Context, work task) (outcome, error) {
	work.Rounds = append(slices.Clone(t.after.Earlier), t.after.Metadata)
	return t.warmedUp(ctx, work)
}

// warmFull has an engine that is already running recompute views after the last round.
func (t trial) warmFull(ctx context.Context, views []view) (outcome, error) {
	return t.warmedUp(ctx, task{
		Rounds:  []map[string]string{t.after.Metadata},
		Refresh: mvd.RefreshOptions{Views: each(views, viewName), Full: true},
	})
}

func (t trial) warmedUp(ctx context.Context, work task) (outcome, error) {
	work.WarmUp = []map[string]string{t.lake.WarmUp[0].Metadata, t.lake.WarmUp[1].Metadata}
	return t.fromSaved(ctx, t.lake.Loaded.Metadata, work)
}

// cold has a new process refresh after the last round of the change.
func (t trial) cold(ctx context.Context) (outcome, error) {
	if len(t.after.Earlier) == 0 {
		return t.fromSaved(ctx, t.after.Metadata, task{})
	}
	if o, err := t.fromSaved(ctx, t.after.Earlier[len(t.after.Earlier)-1], task{}); err != nil {
		return o, err
	}
	return t.start(ctx, t.after.Metadata, task{})
}

func (t trial) full(ctx context.Context, views []view) (outcome, error) {
	return t.fromSaved(ctx, t.after.Metadata, task{Refresh: mvd.RefreshOptions{Views: each(views, viewName), Full: true}})
}

// measure takes the chosen times, and verifies the views after each kind of refresh.
func (t trial) measure(ctx context.Context) (m measurement, err error) {
	s, names := t.scenario, each(t.views, viewName)
	m = measurement{Name: s.name, ChangedRows: t.after.Changed, Rounds: len(s.rounds), ViewsRefreshed: len(t.touched)}
	var rival, warm, cold, full outcome
	var rivalByView [][]float64
	if t.wants(duckDBTime) {
		log.Printf("%s: DuckDB", s.name)
		if err := t.preload(); err != nil {
			return m, err
		}
		rival, err = t.repeat(func(int) (outcome, error) {
			o, byView, err := t.recompute(ctx, t.touched, t.rivalRows)
			rivalByView = append(rivalByView, byView)
			return o, err
		})
		if err != nil {
			return m, err
		}
	}
	// This comes early, for it leaves all views but one behind, and --keep must not.
	if t.perView && !s.isBuild() {
		if m.PerView, err = t.measureViews(ctx, rivalByView); err != nil {
			return m, err
		}
	}
	switch {
	case s.isBuild() && (t.wants(warmTime) || t.wants(coldTime)):
		warm, err = t.timed(ctx, "creating the views", t.views, func(run int) (outcome, error) {
			return t.build(ctx, task{CPUProfile: t.profilePath(s, run), Read: names})
		})
		cold.ProcessSeconds = warm.Seconds
	case t.wants(warmTime):
		warm, err = t.timed(ctx, "warm refresh", t.views, func(run int) (outcome, error) {
			return t.warm(ctx, task{CPUProfile: t.profilePath(s, run), Read: names})
		})
	}
	if err == nil && warm.Seconds > 0 {
		err = t.readHistory(ctx, &m, t.touched)
	}
	if err == nil && t.wants(fullTime) {
		full, err = t.timed(ctx, "full refresh", t.views, func(int) (outcome, error) { return t.full(ctx, t.touched) })
	}
	if err == nil && t.wants(coldTime) && !s.isBuild() {
		cold, err = t.timed(ctx, "cold refresh", t.views, func(int) (outcome, error) { return t.cold(ctx) })
	}
	m.DuckDBSeconds, m.FullSeconds, m.WarmSeconds, m.ColdSeconds = rival.Seconds, full.Seconds, warm.Seconds, cold.ProcessSeconds
	m.PeakMemoryBytes, m.FullPeakMemoryBytes = max(warm.PeakMemoryBytes, cold.PeakMemoryBytes), full.PeakMemoryBytes
	m.FirstReadSeconds, m.FirstReadPeakMemoryBytes = warm.ReadSeconds, warm.ReadPeakMemoryBytes
	m.BytesRead, m.verdict = warm.BytesRead, t.verdict
	if !s.isBuild() && t.wants(warmTime) {
		m.DataFilesRead = &warm.FilesRead
	}
	return m, err
}

// measureViews refreshes each view alone, in a process of its own so that none
// gains from what another has read. rival has DuckDB's times by run, then view.
func (t trial) measureViews(ctx context.Context, rival [][]float64) (*perView, error) {
	var all []viewTimes
	for i, v := range t.touched {
		alone := []view{v}
		warm, err := t.timed(ctx, v.name+" alone", alone, func(int) (outcome, error) {
			return t.warm(ctx, task{Refresh: mvd.RefreshOptions{Views: []string{v.name}}})
		})
		if err != nil {
			return nil, err
		}
		times := viewTimes{Name: v.name, WarmSeconds: warm.Seconds}
		if t.wants(fullTime) {
			full, err := t.timed(ctx, v.name+" alone, in full", alone, func(int) (outcome, error) { return t.warmFull(ctx, alone) })
			if err != nil {
				return nil, err
			}
			times.FullSeconds = full.Seconds
		}
		if len(rival) > 0 {
			times.DuckDBSeconds = median(each(rival, func(run []float64) float64 { return run[i] }))
		}
		all = append(all, times)
	}
	return &perView{
		Views:         all,
		AgainstDuckDB: spreadOf(each(all, func(v viewTimes) float64 { return ratio(v.DuckDBSeconds, v.WarmSeconds) })),
		AgainstFull:   spreadOf(each(all, func(v viewTimes) float64 { return ratio(v.FullSeconds, v.WarmSeconds) })),
	}, nil
}

// repeat returns the median times and the greatest sizes of b.runs measurements.
func (b *bench) repeat(fn func(run int) (outcome, error)) (o outcome, err error) {
	all := make([]outcome, b.runs)
	for run := range all {
		if all[run], err = fn(run); err != nil {
			return o, err
		}
		one := all[run]
		o.PeakMemoryBytes, o.ReadPeakMemoryBytes = max(o.PeakMemoryBytes, one.PeakMemoryBytes), max(o.ReadPeakMemoryBytes, one.ReadPeakMemoryBytes)
		o.BytesRead, o.FilesRead, o.FullRefreshes = max(o.BytesRead, one.BytesRead), max(o.FilesRead, one.FilesRead), max(o.FullRefreshes, one.FullRefreshes)
		o.RowsRead = max(o.RowsRead, one.RowsRead)
	}
	o.Seconds = median(each(all, func(o outcome) float64 { return o.Seconds }))
	o.ProcessSeconds = median(each(all, func(o outcome) float64 { return o.ProcessSeconds }))
	o.ReadSeconds = median(each(all, func(o outcome) float64 { return o.ReadSeconds }))
	return o, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (b *bench) profilePath(s scenario, run int) string {
	if b.cpuProfile == "" || len(b.scenarios)*b.runs == 1 {
		return b.cpuProfile
	}
	return fmt.Sprintf("%s.%s.%d", b.cpuProfile, s.name, run+1)
}

const createSchema = "CREATE EXTERNAL SCHEMA " + namespace + " FROM ICEBERG CATALOG 'sandbox' DATABASE '" + namespace + "'"

func (b *bench) buildScript() string {
	return strings.Join(append([]string{createSchema}, each(b.views, func(v view) string { return v.create })...), ";\n")
}

// build creates the views in an empty state directory, and saves the result.
func (b *bench) build(ctx context.Context, t task) (o outcome, err error) {
	if err := clearState(b.dir); err != nil {
		return o, err
	}
	t.Script = b.buildScript()
	if o, err = b.start(ctx, b.lake.Loaded.Metadata, t); err != nil {
		return o, err
	}
	b.built = true
	return o, copyState(b.saved, b.dir)
}

// fromSaved has a child do t from the saved state, with the catalog at metadata.
func (b *bench) fromSaved(ctx context.Context, metadata map[string]string, t task) (o outcome, err error) {
	if !b.built {
		if _, err := b.build(ctx, task{}); err != nil {
			return o, err
		}
	}
	if err := copyState(b.dir, b.saved); err != nil {
		return o, err
	}
	return b.start(ctx, metadata, t)
}

// start has a child do t from the present state, with the catalog at metadata.
func (b *bench) start(ctx context.Context, metadata map[string]string, t task) (outcome, error) {
	if err := publish(ctx, filepath.Join(b.dir, sandboxDir), metadata); err != nil {
		return outcome{}, err
	}
	t.Dir, t.Threads, t.MemoryLimit = b.dir, b.threads, int64(b.memoryLimit)
	return inChild(ctx, t)
}

// readHistory records the views that the timed part did not maintain.
func (b *bench) readHistory(ctx context.Context, m *measurement, views []view) (err error) {
	db, err := mvd.Open(b.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	rows, err := db.Query(ctx, `
		SELECT mv_name, refresh_type, coalesce(reason, ''), incremental
		FROM sys_mv_refresh_history JOIN stv_mv_info ON name = mv_name
		QUALIFY row_number() OVER (PARTITION BY mv_name ORDER BY start_time DESC) = 1`)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var name, kind, reason string
		var maintained bool
		if err := rows.Scan(&name, &kind, &reason, &maintained); err != nil {
			return err
		}
		if !slices.Contains(each(views, viewName), name) {
			continue
		}
		if !maintained {
			reason = "not_incremental"
		}
		if !maintained || kind == "Full" && reason != "initial" {
			m.Recomputed = append(m.Recomputed, name+" ("+reason+")")
		}
	}
	slices.Sort(m.Recomputed)
	return rows.Err()
}
