package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/mvd/mvd"
)

// setup is one way to build the views.
type setup struct {
	name string
	// oneCore keeps a local build to one core. workers, if there are any, have one each.
	oneCore bool
	workers int
}

var (
	local        = setup{name: "local"}
	localOneCore = setup{name: "local_one_core", oneCore: true}
	oneWorker    = setup{name: "one_worker", workers: 1}
	twoWorkers   = setup{name: "two_workers", workers: 2}
	setups       = []setup{local, localOneCore, oneWorker, twoWorkers}
)

// probes is how many views of next to no work are timed, after one that warms up.
const probes = 7

// clusterBench builds the views of a trial in each setup.
type clusterBench struct {
	trial
	temporal temporal
	// scratch is a folder for the exchange and the workers.
	scratch string
	queues  int
}

// runCluster times the build locally and on workers.
func (r *runner) runCluster(ctx context.Context) error {
	if !r.cluster {
		return nil
	}
	return r.withTPCDS(ctx, func(cache string, tables []table) error {
		b, err := openBench(ctx, r.config, cache, "lake", tables, usualLayout)
		if err != nil {
			return err
		}
		return b.try(ctx, scenario{name: "build"}, func(t trial) error {
			scratch := filepath.Join(cache, workDir, "cluster")
			if err := os.MkdirAll(scratch, 0o755); err != nil {
				return err
			}
			return withTemporal(ctx, scratch, func(server temporal) error {
				return r.recordCluster(ctx, &clusterBench{trial: t, temporal: server, scratch: scratch})
			})
		})
	})
}

func (r *runner) recordCluster(ctx context.Context, c *clusterBench) (err error) {
	result := &clusterResult{}
	if err := c.measureInput(result); err != nil {
		return err
	}
	if result.Overhead, err = c.measureOverhead(ctx); err != nil {
		return err
	}
	// The setups take turns, so that a slow spell of the machine falls on all alike.
	for run := range c.runs {
		for _, s := range setups {
			b, err := c.measureBuild(ctx, s, run)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			result.add(b, c.verdict)
			r.report.Cluster = result
			if err := r.announce(buildHeads, b.cells()); err != nil {
				return err
			}
		}
	}
	return nil
}

// measureInput counts the data files of the views' tables.
func (c *clusterBench) measureInput(result *clusterResult) error {
	for _, t := range c.lake.tables {
		if !slices.ContainsFunc(c.views, func(v view) bool { return slices.Contains(v.tables, t.name) }) {
			continue
		}
		result.Rows += t.loaded()
		for _, path := range c.lake.Loaded.Files[t.name] {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			result.Files, result.ParquetBytes = result.Files+1, result.ParquetBytes+info.Size()
		}
	}
	return nil
}

// measureOverhead creates views of a table of a few rows, locally and on two workers.
func (c *clusterBench) measureOverhead(ctx context.Context) (o overhead, err error) {
	log.Print("timing workflows with next to no work")
	var scripts []string
	for i := range probes + 1 {
		// Each differs from the others, lest it join their workflow.
		scripts = append(scripts, fmt.Sprintf("CREATE MATERIALIZED VIEW probe_%d AS SELECT r_reason_id, SUM(r_reason_sk + %[1]d) AS total FROM %s.reason GROUP BY r_reason_id", i, namespace))
	}
	scripts[0] = createSchema + ";\n" + scripts[0]
	alone, err := c.execute(ctx, local, "", scripts)
	if err != nil {
		return o, err
	}
	spread, err := c.execute(ctx, twoWorkers, "", scripts)
	if err != nil {
		return o, err
	}
	seconds := func(s scriptTimes) float64 { return s.Seconds }
	return overhead{
		LocalSeconds:    median(each(alone.server.Scripts[1:], seconds)),
		SpreadSeconds:   median(each(spread.server.Scripts[1:], seconds)),
		WorkflowSeconds: median(each(spread.server.Scripts[1:], func(s scriptTimes) float64 { return s.WorkflowSeconds })),
	}, nil
}

// measureBuild builds the views once, and verifies them.
func (c *clusterBench) measureBuild(ctx context.Context, s setup, run int) (b clusterBuild, err error) {
	if err := c.preload(); err != nil {
		return b, err
	}
	profile := ""
	if c.cpuProfile != "" {
		profile = fmt.Sprintf("%s.%s.%d", c.cpuProfile, s.name, run+1)
	}
	e, err := c.execute(ctx, s, profile, []string{c.buildScript()})
	if err != nil {
		return b, err
	}
	b = e.build(s.name)
	if b.StateBytes, err = stateBytes(c.dir); err != nil {
		return b, err
	}
	if s.workers > 0 {
		if b.LocalViews, err = localViews(ctx, c.dir); err != nil {
			return b, err
		}
	}
	return b, c.check(ctx, c.dir, c.views)
}

// execution is what the processes of one setup measured.
type execution struct {
	server             outcome
	workers            []outcome
	temporalCPUSeconds float64
	pinned             bool
}

// execute has new processes run scripts on an empty state directory.
func (c *clusterBench) execute(ctx context.Context, s setup, profile string, scripts []string) (e execution, err error) {
	if err := errors.Join(clearState(c.dir), publish(ctx, filepath.Join(c.dir, sandboxDir), c.lake.Loaded.Metadata)); err != nil {
		return e, err
	}
	newTask := func(name string, threads int, m member) task {
		t := task{Threads: threads, MemoryLimit: int64(c.memoryLimit), Member: &m}
		if profile != "" {
			t.CPUProfile = profile + "." + name
		}
		return t
	}
	var shared member
	if s.workers > 0 {
		// Temporal remembers a queue's workers for minutes after they have gone.
		c.queues++
		shared = member{Temporal: c.temporal.address, Queue: fmt.Sprint("bench-", c.queues), Exchange: filepath.Join(c.scratch, "exchange"), Shares: c.shares}
	}
	e.pinned = s.oneCore || s.workers > 0
	start := func(t task, core int) (*process, error) {
		p, err := startProcess(ctx, t, core)
		if err == nil && core != anyCore && !p.pinned {
			e.pinned = false
		}
		return p, err
	}

	var workers []*process
	defer func() {
		for _, p := range workers {
			o, failure := p.finish()
			e.workers, err = append(e.workers, o), errors.Join(err, failure)
		}
	}()
	for i := range s.workers {
		t := newTask(fmt.Sprint("worker", i+1), 1, shared)
		t.Dir, t.Member.Worker = c.scratch, true
		p, err := start(t, i)
		if err != nil {
			return e, err
		}
		workers = append(workers, p)
	}

	t, core := newTask("server", c.threads, shared), anyCore
	if s.oneCore {
		t.Threads, core = 1, 0
	}
	t.Dir, t.Member.Scripts = c.dir, scripts
	before, err := c.temporal.cpuSeconds()
	if err != nil {
		return e, err
	}
	server, err := start(t, core)
	if err != nil {
		return e, err
	}
	if e.server, err = server.finish(); err != nil || s.workers == 0 {
		return e, err
	}
	after, err := c.temporal.cpuSeconds()
	e.temporalCPUSeconds = after - before
	return e, err
}

// stateBytes adds up the files of a state directory, without its lake.
func stateBytes(dir string) (bytes int64, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == sandboxDir:
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	})
	return bytes, err
}

// localViews names the views that the history does not credit to workers.
func localViews(ctx context.Context, dir string) (names []string, err error) {
	db, err := mvd.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	rows, err := db.Query(ctx, "SELECT mv_name FROM sys_mv_refresh_history WHERE ran_on <> 'workers' ORDER BY mv_name")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
