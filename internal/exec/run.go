package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
)

// run is the work of a set of jobs. Its maps hold what has been compiled, under
// keys that name a plan and the snapshots under it, so that jobs share it.
type run struct {
	engine       *Engine
	fingerprints plan.Fingerprints
	scans        map[string]*tableScan
	views        map[[2]store.Stamp]*viewScan
	dimensions   map[string]*dimension
	aggregates   map[stateKey]*aggregate
	sides        map[stateKey]*side
	evaluated    map[stateKey]*evaluated
	// spread is nil unless workers have a part in the jobs.
	spread *spreading

	stages   []*stage
	workers  []*worker
	progress progress
	// entangled is set when a job may have failed because of another: a file or
	// column that stops a shared scan may be of use to one view only, and so may
	// the change that a shared index is built from.
	entangled bool

	// charged is what the run's partial states have taken of the engine's budget.
	charged atomic.Int64
	joins   lease

	mu         sync.Mutex
	collectors []*collector
}

func (e *Engine) newRun(report func(done, total int64)) *run {
	return &run{
		engine:       e,
		joins:        lease{cache: &e.dimensions},
		fingerprints: plan.Fingerprints{},
		scans:        map[string]*tableScan{},
		views:        map[[2]store.Stamp]*viewScan{},
		dimensions:   map[string]*dimension{},
		aggregates:   map[stateKey]*aggregate{},
		sides:        map[stateKey]*side{},
		evaluated:    map[stateKey]*evaluated{},
		progress:     progress{report: report},
	}
}

// begin returns a compiler for each job. The caller must call [run.end].
func (r *run) begin(ctx context.Context, jobs []*Job) []*compiler {
	r.workers = r.engine.idle.take(r.engine.workers)
	compilers := make([]*compiler, len(jobs))
	for i, job := range jobs {
		compilers[i] = r.newCompiler(job)
	}
	r.diffTables(ctx)
	return compilers
}

// end gives back all but the run's results.
func (r *run) end() {
	r.engine.overBudget(-int(r.charged.Swap(0))) // what failed stages still hold
	r.joins.settle()
	r.engine.idle.give(r.workers)
}

// do runs the jobs, or what workers have left of them. It fails only in fetching their results.
func (r *run) do(ctx context.Context, jobs []*Job) ([]Result, error) {
	compilers := r.begin(ctx, jobs)
	defer r.end()
	if err := r.spread.findCuts(compilers); err != nil {
		return nil, err
	}
	results := make([]Result, len(jobs))
	for i, c := range compilers {
		results[i].Err = c.compile()
	}
	elsewhere, err := r.spread.fetch(ctx, len(jobs))
	if err != nil {
		return nil, err
	}
	err = r.schedule(ctx)
	for i, c := range compilers {
		switch {
		case results[i].Err != nil:
		case err != nil:
			results[i].Err = err
		default:
			results[i] = c.result()
			results[i].add(elsewhere[i])
		}
	}
	return results, nil
}

func (r *run) release() {
	for _, c := range r.collectors {
		c.change.Discard()
		c.arriving.Discard()
	}
	r.collectors = nil
}

// progress adds up the table rows of a run.
type progress struct {
	report      func(done, total int64)
	mu          sync.Mutex
	done, total int64
}

func (p *progress) add(done, total int64) {
	if p.report == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = p.done+done, p.total+total
	p.report(p.done, max(p.done, p.total))
}
