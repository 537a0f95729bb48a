package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/mvd/mvd/internal/fault"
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

// collector builds one collection from any number of goroutines.
type collector struct {
	change *store.Change
	sealed *store.Collection
	// leaving is set if the entries are for other tasks to seal, and arriving
	// takes the place of change if other tasks have sealed them.
	leaving  bool
	arriving *store.Assembly
}

func (r *run) newCollector(mode store.Mode) *collector {
	c := &collector{change: r.engine.store.NewChange(mode)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collectors = append(r.collectors, c)
	return c
}

func (c *collector) seal(ctx context.Context) (err error) {
	switch {
	case c.arriving != nil:
		c.sealed, err = c.arriving.Seal()
	case !c.leaving:
		c.sealed, err = c.change.Seal(ctx)
	}
	return err
}

// collection returns what was sealed, or nil if there is no collector.
func (c *collector) collection() *store.Collection {
	if c == nil {
		return nil
	}
	return c.sealed
}

// partitions returns the number of tasks into which work on c is cut.
func partitions(c *store.Collection) int {
	const entriesPerTask, most = 4096, 256
	parts := 1
	for parts < most && int64(parts)*entriesPerTask < c.Len() {
		parts *= 2
	}
	return parts
}

// parallel calls fn for 0 to n−1 on at most lanes goroutines, and returns the
// first error. lane tells the goroutines apart.
func parallel(ctx context.Context, lanes, n int, fn func(lane, i int) error) error {
	var (
		mu    sync.Mutex
		next  int
		first error
		wg    sync.WaitGroup
	)
	claim := func(err error) (i int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if first == nil {
			first = err
		}
		if first == nil && next < n {
			first = ctx.Err()
		}
		next++
		return next - 1, first == nil && next <= n
	}
	call := func(lane, i int) (err error) {
		defer fault.Recover(&err)
		return fn(lane, i)
	}
	work := func(lane int) {
		for i, ok := claim(nil); ok; {
			i, ok = claim(call(lane, i))
		}
	}
	for lane := 1; lane < min(lanes, n); lane++ {
		wg.Go(func() { work(lane) })
	}
	work(0)
	wg.Wait()
	return first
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
