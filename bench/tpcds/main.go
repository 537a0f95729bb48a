// Tpcds measures how fast mvd refreshes 34 views over TPC-DS data in Iceberg
// tables, against DuckDB recomputing them, and verifies every result. With
// --queries, the views are the 99 TPC-DS queries. With --dashboard, it times
// queries on a server that keeps the views fresh, and with --rewrite, queries on
// the base tables that the server answers from the views. With --cluster, it
// times the build on one worker and on two.
//
//	go run ./bench/tpcds --scale 1 [--json FILE] [--keep DIR]
//	go run ./bench/tpcds --queries [--markdown FILE]
//	go run ./bench/tpcds --dashboard [--think DURATION] [--duration DURATION]
//	go run ./bench/tpcds --rewrite
//	go run ./bench/tpcds --cluster [--runs N]
//
// docs/benchmark.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/bits"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/memory"
)

// leastScale is the smallest scale at which 1% of every fact table is some rows.
const leastScale = 0.01

// notForDashboard are the flags that --dashboard and --rewrite refuse.
var notForDashboard = []string{"scenario", "view", "queries", "sweep", "scaling", "large-view", "latest-row", "per-view", "chart", "only", "runs"}

// notForCluster are the flags that --cluster refuses.
var notForCluster = []string{"scenario", "queries", "dashboard", "rewrite", "sweep", "scaling", "large-view", "latest-row", "per-view", "chart", "only"}

// config is what the flags choose.
type config struct {
	scale        float64
	cacheRoot    string
	keep         string
	jsonPath     string
	chartPath    string
	markdownPath string
	cpuProfile   string
	threads      int
	runs         int
	memoryLimit  memory.Size
	times        []string
	prepareOnly  bool
	perView      bool
	cluster      bool
	shares       int
	views        []view

	scenarios []scenario
	queries   []view
	sweep     []sweepStep
	scaling   []shape
	largeView []shape
	latestRow []shape
	dashboard dashboard
	rewrites  []panel
}

func (c config) wants(time string) bool { return slices.Contains(c.times, time) }

func main() {
	serveIfChild()
	log.SetFlags(log.Ltime)
	cfg, err := parseFlags(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, fault.Render(err))
		os.Exit(2)
	}
	if err := runAndReport(cfg); err != nil {
		fmt.Fprintln(os.Stderr, fault.Render(err))
		os.Exit(1)
	}
}

func runAndReport(cfg config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := run(ctx, cfg)
	if cfg.prepareOnly || len(r.verdicts()) == 0 {
		return err
	}
	if cfg.keep != "" {
		log.Printf("kept the lake and the views; try: mvd --dir %s status", cfg.keep)
	}
	err = errors.Join(err, r.print(os.Stdout))
	for name, v := range r.verdicts() {
		if len(v.WrongViews) > 0 {
			err = errors.Join(err, fmt.Errorf("%s: not verified: %s", name, strings.Join(v.WrongViews, ", ")))
		}
	}
	if d := r.Dashboard; d != nil && d.Load.Errors > 0 {
		err = errors.Join(err, fmt.Errorf("dashboard: %d queries failed, the first with: %s", d.Load.Errors, d.Load.FirstError))
	}
	return err
}

func parseFlags(args []string) (cfg config, err error) {
	scenarioName := func(s scenario) string { return s.name }
	flags := pflag.NewFlagSet("tpcds", pflag.ContinueOnError)
	flags.Float64Var(&cfg.scale, "scale", 1, "the TPC-DS scale factor")
	flags.StringVar(&cfg.jsonPath, "json", "", "write the results to this `file`")
	flags.StringVar(&cfg.chartPath, "chart", "", "draw the scenarios in this SVG `file`")
	flags.StringVar(&cfg.keep, "keep", "", "leave the lake and the views in this new `directory`, for mvd --dir")
	flags.StringVar(&cfg.cacheRoot, "cache", "", "keep data between runs in this `directory` (default: mvd/tpcds in the user's cache)")
	flags.StringVar(&cfg.cpuProfile, "cpuprofile", "", "profile the warm refresh or the build into `file`, or file.SCENARIO.RUN if there are several")
	flags.IntVar(&cfg.threads, "threads", runtime.GOMAXPROCS(0), "the cores that mvd and DuckDB each get")
	flags.IntVar(&cfg.runs, "runs", 1, "time everything this often, and report medians")
	flags.BoolVar(&cfg.prepareOnly, "prepare", false, "fill the cache with the changes and the expected rows, and time nothing")
	flags.BoolVar(&cfg.perView, "per-view", false, "also refresh each view alone")
	flags.Var(&cfg.memoryLimit, "memory-limit", "mvd's memory limit, such as 1GB")
	times := flags.StringSlice("only", nil, "take only these `times`, of "+strings.Join(allTimes, ", "))
	scenarioNames := flags.StringSlice("scenario", nil, "run only these `names`, of "+strings.Join(each(scenarios, scenarioName), ", "))
	viewNames := flags.StringSlice("view", nil, "create only the views with these `names`")
	queries := flags.Bool("queries", false, "make a view of each TPC-DS query, q01 to q99, and refresh it after an insert and a delete")
	flags.StringVar(&cfg.markdownPath, "markdown", "", "write the results of --queries to this `file` as a table")
	sweep := flags.Bool("sweep", false, "compare auto with incremental and full refreshes, for changes of 0.01% to 100%")
	percents := flags.Float64Slice("sweep-percent", sweepPercents, "the `sizes` of the sweep's changes")
	scaling := flags.Bool("scaling", false, "time a small append with ten times the rows, the files and the groups")
	largeView := flags.Bool("large-view", false, "build and refresh a view of 30 million groups, under a memory limit of 1GB by default")
	latestRow := flags.Bool("latest-row", false, "build and refresh a view of the latest row per key of a log of changes")
	serves := flags.Bool("dashboard", false, "time queries on a server against DuckDB on the base tables, and the lag of its views under load")
	rewrites := flags.Bool("rewrite", false, "time queries on the base tables that a server answers from the views, against DuckDB")
	flags.BoolVar(&cfg.cluster, "cluster", false, "time the build locally, on one single-core worker and on two; needs the temporal command")
	flags.IntVar(&cfg.shares, "shares", 0, "the tasks in each of --cluster's rounds, a power of two (default: as the server chooses)")
	flags.IntVar(&cfg.dashboard.clients, "clients", 50, "the connections that query under --dashboard's load")
	flags.DurationVar(&cfg.dashboard.think, "think", 250*time.Millisecond, "their mean pause between queries")
	flags.DurationVar(&cfg.dashboard.duration, "duration", 2*time.Minute, "how long that load lasts")
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	switch {
	case flags.NArg() > 0:
		return cfg, fault.New(fault.InvalidParameter, "unexpected argument %q", flags.Arg(0)).WithHint("--help lists the flags.")
	case cfg.scale < leastScale || math.IsNaN(cfg.scale) || math.IsInf(cfg.scale, 0):
		return cfg, fault.New(fault.InvalidParameter, "--scale must be a number from %g up", leastScale)
	case cfg.threads < 1 || cfg.runs < 1:
		return cfg, fault.New(fault.InvalidParameter, "--threads and --runs must be at least 1")
	case slices.ContainsFunc(*percents, func(p float64) bool { return !(p > 0 && p <= 100) }):
		return cfg, fault.New(fault.InvalidParameter, "--sweep-percent must be above 0 and at most 100")
	case cfg.cluster && slices.ContainsFunc(notForCluster, flags.Changed):
		return cfg, fault.New(fault.InvalidParameter, "--cluster times only the build").WithHint("Leave out --%s.", strings.Join(notForCluster, ", --"))
	case cfg.shares != 0 && (!cfg.cluster || cfg.shares < 2 || cfg.shares > exec.MaxShares || bits.OnesCount(uint(cfg.shares)) != 1):
		return cfg, fault.New(fault.InvalidParameter, "--shares needs --cluster, and must be a power of two from 2 to %d", exec.MaxShares)
	case *queries && (len(*scenarioNames) > 0 || *sweep || *scaling || *largeView || *latestRow || cfg.perView || cfg.chartPath != ""):
		return cfg, fault.New(fault.InvalidParameter, "--queries has views and changes of its own").
			WithHint("Leave out --scenario, --sweep, --scaling, --large-view, --latest-row, --per-view and --chart.")
	case *serves && *rewrites:
		return cfg, fault.New(fault.InvalidParameter, "--dashboard and --rewrite each need the server to themselves").WithHint("Run one after the other.")
	case (*serves || *rewrites) && slices.ContainsFunc(notForDashboard, flags.Changed):
		return cfg, fault.New(fault.InvalidParameter, "--dashboard and --rewrite have views, changes and times of their own").
			WithHint("Leave out --%s.", strings.Join(notForDashboard, ", --"))
	case !*serves && slices.ContainsFunc([]string{"clients", "think", "duration"}, flags.Changed):
		return cfg, fault.New(fault.InvalidParameter, "--clients, --think and --duration need --dashboard")
	case cfg.dashboard.clients < 1 || cfg.dashboard.think < 0 || cfg.dashboard.commits() < 1:
		return cfg, fault.New(fault.InvalidParameter, "--clients must be at least 1, --think at least 0, and --duration at least 1s")
	case !*queries && cfg.markdownPath != "":
		return cfg, fault.New(fault.InvalidParameter, "--markdown needs --queries")
	}
	if err := memory.Check(cfg.memoryLimit); err != nil {
		return cfg, err
	}
	if err := cfg.resolvePaths(); err != nil {
		return cfg, err
	}
	if cfg.times, err = choose("time", allTimes, func(name string) string { return name }, *times); err != nil {
		return cfg, err
	}
	if *queries {
		all, err := queryViews(context.Background())
		if err == nil {
			cfg.queries, err = choose("query", all, viewName, *viewNames)
		}
		return cfg, err
	}
	views, err := parseViews(viewsSQL)
	if err != nil {
		return cfg, err
	}
	if cfg.views, err = choose("view", views, viewName, *viewNames); err != nil {
		return cfg, err
	}
	if cfg.cluster {
		return cfg, findTemporal()
	}
	if *serves {
		cfg.dashboard.panels, cfg.dashboard.draws = parsePanels(dashboardSQL), panelDraws
		return cfg, nil
	}
	if *rewrites {
		cfg.rewrites, cfg.dashboard.draws = parsePanels(rewriteSQL), panelDraws
		return cfg, nil
	}
	if *sweep {
		cfg.sweep = sweepSteps(*percents)
	}
	if *scaling {
		cfg.scaling = scalingShapes(scalingBase)
	}
	if *largeView {
		cfg.largeView = []shape{largeShape}
	}
	if *latestRow {
		cfg.latestRow = []shape{latestShape}
	}
	if len(*scenarioNames) > 0 || !*sweep && !*scaling && !*largeView && !*latestRow {
		cfg.scenarios, err = choose("scenario", scenarios, scenarioName, *scenarioNames)
	}
	return cfg, err
}

// resolvePaths makes absolute the directories that Iceberg's files will name.
func (c *config) resolvePaths() (err error) {
	if c.cacheRoot == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return fault.New(fault.IO, "%w", err).WithHint("Name a directory with --cache.")
		}
		c.cacheRoot = filepath.Join(userCache, "mvd", "tpcds")
	}
	for _, path := range []*string{&c.cacheRoot, &c.keep} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	return nil
}

// choose returns the items with the given names, or all if there are none.
func choose[T any](kind string, all []T, nameOf func(T) string, names []string) ([]T, error) {
	known := each(all, nameOf)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fault.New(fault.UndefinedObject, "there is no %s %q", kind, name).WithHint("Choose from %s.", strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return len(names) > 0 && !slices.Contains(names, nameOf(item)) }), nil
}
