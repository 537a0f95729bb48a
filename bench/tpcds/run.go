package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/mvd/mvd/internal/fault"
)

// workDir is the folder of a cache that lasts for one run.
const workDir = "work"

// runner gathers the results of one run.
type runner struct {
	config
	report report
}

// run measures what cfg chooses. With an error it returns what had ended before.
func run(ctx context.Context, cfg config) (report, error) {
	r := &runner{config: cfg, report: report{
		Scale: cfg.scale, Views: len(cfg.views) + len(cfg.queries), Threads: cfg.threads, Runs: cfg.runs,
		MemoryLimitBytes: int64(cfg.memoryLimit), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}}
	for _, part := range []func(context.Context) error{r.runTPCDS, r.runQueries, r.runDashboard, r.runRewrite, r.runCluster, r.runScaling, r.runLargeView, r.runLatestRow} {
		if err := part(ctx); err != nil {
			return r.report, err
		}
	}
	return r.report, nil
}

// inCache calls fn with a folder of the cache, which no other run may use meanwhile.
func (r *runner) inCache(name string, fn func(cache string) error) (err error) {
	cache := filepath.Join(r.cacheRoot, name)
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	if free, err := lock.TryLock(); err != nil {
		return err
	} else if !free {
		return fault.New(fault.Busy, "another run is using %s", cache).WithHint("Wait for it: two runs would spoil each other's times.")
	}
	work := filepath.Join(cache, workDir)
	defer func() { err = errors.Join(err, os.RemoveAll(work), lock.Close()) }()
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	return fn(cache)
}

// withTPCDS calls fn with the folder of the cache for the scale, and its generated tables.
func (r *runner) withTPCDS(ctx context.Context, fn func(cache string, tables []table) error) error {
	return r.inCache(fmt.Sprintf("scale-%g", r.scale), func(cache string) error {
		tables, err := generated(ctx, cache, r.scale)
		if err != nil {
			return err
		}
		return fn(cache, tables)
	})
}

// runTPCDS runs the scenarios and the sweep.
func (r *runner) runTPCDS(ctx context.Context) error {
	if len(r.scenarios)+len(r.sweep) == 0 {
		return nil
	}
	return r.withTPCDS(ctx, func(cache string, tables []table) error {
		cfg, benches := r.config, map[string]*bench{}
		try := func(s scenario, fn func(trial) error) (err error) {
			name, layout := "lake", usualLayout
			if s.trino {
				name, layout = "lake-trino", trinoLayout
			}
			if benches[name] == nil {
				if benches[name], err = openBench(ctx, cfg, cache, name, tables, layout); err != nil {
					return err
				}
				cfg.keep = "" // the directory has room for one lake
			}
			return benches[name].try(ctx, s, fn)
		}
		for _, s := range r.scenarios {
			if err := try(s, func(t trial) error { return r.record(ctx, t, &r.report.Scenarios) }); err != nil {
				return err
			}
		}
		for _, step := range r.sweep {
			if err := try(step.scenario, func(t trial) error { return r.recordChoice(ctx, t, step) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// record measures a trial into one of the report's lists.
func (r *runner) record(ctx context.Context, t trial, list *[]measurement) error {
	m, err := t.measure(ctx)
	if err != nil {
		return err
	}
	*list = append(*list, m)
	return r.announce(measurementHeads, m.cells())
}

// announce logs a result and rewrites the files, so that a run cut short keeps it.
func (r *runner) announce(heads, cells []string) (err error) {
	line := cells[0] + ":"
	for i := 1; i < len(cells); i++ {
		line += fmt.Sprintf("  %s=%s", heads[i], cells[i])
	}
	log.Print(line)
	if r.jsonPath != "" {
		err = writeJSON(r.jsonPath, r.report)
	}
	if r.chartPath != "" {
		err = errors.Join(err, os.WriteFile(r.chartPath, r.report.chart(), 0o644))
	}
	if r.markdownPath != "" {
		err = errors.Join(err, os.WriteFile(r.markdownPath, queriesMarkdown(r.report.Queries), 0o644))
	}
	return err
}
