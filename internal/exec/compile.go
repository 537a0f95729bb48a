package exec

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// version says which rows of a node are wanted.
type version uint8

const (
	before     version = iota // at the snapshots that the view last saw
	after                     // at the new snapshots
	difference                // after minus before
)

// compiler turns one job into stages of its run.
type compiler struct {
	run     *run
	job     *Job
	changes map[string]*tableScan // by source
	views   map[string]*viewScan  // by source
	sources map[plan.Node]*sources
	layouts map[*plan.Aggregate]*aggstate.Layout // see [compiler.check]
	// whole is the compiler itself, unless that reads only a task's share of everything.
	whole *compiler

	rows   *collector
	states map[string]*state
	stages []*stage
}

// state is a stored collection and what the run does to it.
type state struct {
	name   string
	stored *store.Collection
	// change and stage are nil when the collection stays as it is.
	change *collector
	stage  *stage
}

// at returns a version of the collection, which for any but before is there
// once the stage has ended.
func (s *state) at(v version) *store.Collection {
	switch {
	case v == difference:
		return s.change.collection()
	case v == before || s.change == nil:
		return s.stored
	case s.stored == nil:
		return s.change.sealed
	default:
		return s.stored.With(s.change.sealed)
	}
}

// needed returns the stage to wait for before calling at.
func (s *state) needed(v version) *stage {
	if v == before {
		return nil
	}
	return s.stage
}

// check returns what keeps the job from being compiled: a table whose change
// could not be found, or an aggregate that has no accumulator.
func (c *compiler) check() (err error) {
	for _, name := range c.sourcesOf(c.job.Root).tables {
		if err := c.changes[name].err; err != nil {
			return err
		}
	}
	plan.Walk(c.job.Root, func(n plan.Node) {
		if n, ok := n.(*plan.Aggregate); ok && err == nil {
			c.layouts[n], err = layoutOf(n)
		}
	})
	return err
}

func (c *compiler) compile() (err error) {
	defer fault.Recover(&err)
	if err := c.check(); err != nil {
		return err
	}
	// Every stateful node is kept up to date, whether or not its output is read.
	var states []*state
	plan.Walk(c.job.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Aggregate:
			a := c.aggregate(n)
			states = append(append(states, &a.state), a.distinct...)
		case *plan.PerKey:
			states = append(states, &c.perKey(n).state)
		case *plan.TopN:
			states = append(states, &c.topN(n).state)
		case *plan.Join:
			if n.Strategy == plan.Indexed {
				states = append(states, &c.side(n, false).state, &c.side(n, true).state)
			}
		}
	})
	for _, s := range states {
		if s.change != nil {
			c.states[s.name], c.stages = s, append(c.stages, s.stage)
		}
	}
	rows := c.viewRows()
	c.rows, c.stages = rows.change, append(c.stages, rows.stage)
	return nil
}

func (c *compiler) viewRowsKey() stateKey {
	return c.keyOf("rows "+c.run.fingerprints.Of(c.job.Root), c.job.Root)
}

// viewRows returns the change to the view's rows. Equal views share it if workers make it.
func (c *compiler) viewRows() *state {
	var key stateKey
	if c.run.spread != nil {
		key = c.viewRowsKey()
	}
	cut := c.cutOf(key)
	if cut != nil && c.run.sides[key] != nil {
		return &c.run.sides[key].state
	}
	s := &side{state: state{change: c.collectorOf(cut, "rows", store.Sum, cut.flow(forServer))}}
	s.stage = c.run.collectRows(s.change, c.input(cut, c.job.Root), len(c.job.Root.Types()))
	c.run.sides[key] = s
	return &s.state
}

func (c *compiler) result() Result {
	result := Result{Rows: c.rows.sealed, State: map[string]*store.Collection{}, Reads: readsOf(c.stages)}
	for name, s := range c.states {
		if !s.change.sealed.Empty() {
			result.State[name] = s.change.sealed
		}
	}
	for _, s := range c.stages {
		result.Err = cmp.Or(result.Err, s.failure())
	}
	return result
}

// readsOf counts the reading that stages rest on.
func readsOf(stages []*stage) (reads Reads) {
	seen, scans, viewRows := map[*stage]bool{}, map[*tableScan]bool{}, map[*atomic.Int64]bool{}
	for _, s := range stages {
		s.reaches(seen, func(s *stage) {
			for _, st := range s.streams {
				if st.scan != nil && st.scan.change != nil {
					scans[st.scan] = true
				} else if st.viewRows != nil {
					viewRows[st.viewRows] = true
				}
			}
		})
	}
	for s := range scans {
		counters := s.change.Counters()
		reads.add(Reads{counters.Files, counters.Rows, counters.Bytes})
	}
	for read := range viewRows {
		reads.RowsRead += read.Load()
	}
	return reads
}

func firstColumns(n int) []int {
	cols := make([]int, n)
	for i := range cols {
		cols[i] = i
	}
	return cols
}

func (c *compiler) newState(name string) state {
	s := state{name: name}
	if !c.job.Full && !c.run.inTask() {
		s.stored = c.job.State(name)
	}
	return s
}

// change returns the streams of what the job adds to n.
func (c *compiler) change(n plan.Node) []*stream {
	if c.job.Full {
		return c.streams(n, after, nil)
	}
	return c.streams(n, difference, nil)
}

// streams returns streams whose rows add up to a version of n, less those that
// only excludes.
func (c *compiler) streams(n plan.Node, v version, only *restriction) []*stream {
	if v == difference && !c.changed(n) {
		return nil
	}
	switch n := n.(type) {
	case *plan.Scan:
		return only.apply([]*stream{c.scan(n, v, only)})
	case *plan.Values:
		if c.divided() && c.run.spread.share.Index > 0 {
			return only.apply([]*stream{{tasks: func() []task { return nil }}})
		}
		values := func(_ context.Context, _ *worker, emit func(*vector.Batch) error) error { return emit(n.Rows) }
		return only.apply([]*stream{{tasks: func() []task { return []task{values} }}})
	case *plan.Filter:
		return c.filter(n, v, only)
	case *plan.Project:
		return c.project(n, v, only)
	case *plan.UnionAll:
		var streams []*stream
		for _, branch := range n.Branches {
			streams = append(streams, c.streams(branch, v, only)...)
		}
		return streams
	case *plan.Join:
		if n.Strategy == plan.Indexed {
			return only.apply(c.indexedJoin(n, v))
		}
		return c.dimensionJoin(n, v, only)
	case *plan.Aggregate:
		return only.apply(c.aggregate(n).streams(v))
	case *plan.PerKey:
		return only.apply(c.perKey(n).streams(v))
	case *plan.TopN:
		return only.apply(c.topN(n).streams(v))
	default:
		panic(fmt.Sprintf("no operator for %T", n))
	}
}
