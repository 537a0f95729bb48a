// Package exec runs plans on changes. A full refresh is the change from empty
// tables, so there is one engine for both.
//
// A plan is compiled into stages. Each stage collects rows into something that
// lasts (an index, groups, the view's rows) from a number of streams, and a
// stream is a source followed by stateless steps. Stages that several views
// need run once, and the streams that read the same change of a table share one
// scan of it.
package exec

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
)

// Config holds an engine's settings.
type Config struct {
	Store *store.Store
	// Workers is the number of goroutines that do the work; 0 means one per core.
	Workers int
	// Memory bounds join tables and groups; the zero value means the default limit.
	Memory memory.Shares
}

// Engine runs jobs, and keeps the indexes of dimensions between runs. It is
// safe for concurrent use.
type Engine struct {
	store      *store.Store
	workers    int
	dimensions dimensionCache
	idle       workerPool
	// partials is the bytes of aggregates' partial states, which share partialShare.
	partials     atomic.Int64
	partialShare int64
}

// New returns an engine.
func New(c Config) *Engine {
	if c.Workers <= 0 {
		c.Workers = runtime.GOMAXPROCS(0)
	}
	if c.Memory == (memory.Shares{}) {
		c.Memory = memory.Divide(0)
	}
	return &Engine{store: c.Store, workers: c.Workers, dimensions: dimensionCache{budget: int(c.Memory.Joins)}, partialShare: c.Memory.Groups}
}

// overBudget adds grown bytes, negative on release, to the account of partial
// states, and reports whether together they exceed their share.
func (e *Engine) overBudget(grown int) bool { return e.partials.Add(int64(grown)) > e.partialShare }

// Source is a table as a view last saw it, and as it is to see it now.
type Source struct {
	// Old is nil in a full refresh.
	Old, New *lake.Snapshot
	Options  delta.Options
	// Change is the difference between Old and New, if the caller has it already.
	Change *delta.Change
}

// Job is the refresh of one view.
type Job struct {
	Root plan.Node
	Full bool
	// Each [plan.Scan]'s Source is a key of Sources, for a table, or of Inputs.
	Sources map[string]Source
	Inputs  map[string]Input
	Clock   Clock
	// State returns the view's stored collection of that name, or nil. A full
	// refresh does not call it.
	State func(name string) *store.Collection
}

// Result is what a job asks to have committed.
type Result struct {
	// Rows is the change to the view's rows; in a full refresh, all of them.
	Rows *store.Collection
	// State has the change to each named collection; in a full refresh, all of it.
	State map[string]*store.Collection
	Err   error
	Reads
}

// Reads counts the reads of data files that served a job, whether or not they
// served others too. RowsRead includes inputs.
type Reads struct {
	Files, RowsRead, BytesRead int64
}

func (r *Reads) add(more Reads) {
	r.Files, r.RowsRead, r.BytesRead = r.Files+more.Files, r.RowsRead+more.RowsRead, r.BytesRead+more.BytesRead
}

// Run does the jobs together. The results are valid until release is called,
// which the caller must do once it has committed them or given them up.
// progress, if not nil, is told of the table rows read and to be read.
func (e *Engine) Run(ctx context.Context, jobs []*Job, progress func(done, total int64)) (results []Result, release func()) {
	results, release, _ = e.complete(ctx, e.newRun(progress), jobs) // there is nothing to fetch
	return results, release
}

// complete does jobs in one run, and then alone each that may have failed because of another.
func (e *Engine) complete(ctx context.Context, together *run, jobs []*Job) (results []Result, release func(), err error) {
	if results, err = together.do(ctx, jobs); err != nil {
		together.release()
		return nil, nil, err
	}
	releases := []func(){together.release}
	for i := range results {
		if together.entangled && len(jobs) > 1 && results[i].Err != nil && ctx.Err() == nil {
			alone, release := e.Run(ctx, jobs[i:i+1], nil)
			results[i], releases = alone[0], append(releases, release)
		}
	}
	return results, func() {
		for _, release := range releases {
			release()
		}
	}, nil
}
