package exec

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
)

// Spread jobs are cut wherever rows are gathered by key. In one round every task
// reads its share of a cut's input, and sends the entries on by hash. In the next,
// each task merges one range of hashes, and may go on to read the result as its
// share of a later cut's input. The two sides of a join have the same keys, so they
// meet in the same task. The server takes the merged collections in place of
// the streams below them, and runs whatever has no cut.
//
// Every process finds the cuts for itself, from the plans and the snapshots.

// atServer is the round after all those of the workers.
const atServer = math.MaxInt32

// spreading is one process's part in spread jobs.
type spreading struct {
	Spread
	round int
	share store.Share

	cuts   []*cut // those of the jobs that have not failed, inputs first
	byKey  map[string]*cut
	rounds int

	outgoing []shipment
	incoming map[source]map[string]receiver
}

// cut is an operator, or a view's rows, whose input workers read.
type cut struct {
	id string
	// gathered is the round that reads the input, and ready the one that ends the work on it.
	gathered, ready int
	jobs            []int
	// compile adds the stages of the present round, of which stage is then the last.
	compile func(*compiler) *stage
	stage   *stage
}

// divided reports whether c reads only a task's share of tables and states.
func (c *compiler) divided() bool { return c.whole != c }

// cutOf returns the cut of a state, or nil if the run does all the work on it.
func (c *compiler) cutOf(key stateKey) *cut {
	if c.run.spread == nil {
		return nil
	}
	return c.run.spread.byKey[key.change]
}

// input is [compiler.change] for the input of a cut, which may be nil.
func (c *compiler) input(cut *cut, n plan.Node) []*stream {
	if cut != nil && cut.gathered != c.run.spread.round {
		return nil
	}
	return c.change(n)
}

// compileTask adds the stages of the cuts that are under way in the task's round.
func (s *spreading) compileTask(compilers []*compiler) error {
	if err := s.findCuts(compilers); err != nil {
		return err
	}
	for _, cut := range s.cuts {
		if cut.gathered <= s.round && s.round <= cut.ready {
			divided := *compilers[cut.jobs[0]]
			cut.stage = cut.compile(&divided)
		}
	}
	return nil
}

// findCuts does nothing if s is nil.
func (s *spreading) findCuts(compilers []*compiler) (err error) {
	if s == nil {
		return nil
	}
	defer fault.Recover(&err)
	s.byKey, s.incoming = map[string]*cut{}, map[source]map[string]receiver{}
	for job, c := range compilers {
		if len(c.views) > 0 || len(c.changes) == 0 || slices.Contains(s.Failed, job) {
			continue
		}
		if err := c.check(); err != nil {
			return err
		}
		(&cutter{spreading: s, compiler: c, job: job, known: map[reading]int{}}).cutPlan()
	}
	return nil
}

// cutter finds the cuts of one job.
type cutter struct {
	*spreading
	*compiler
	job   int
	known map[reading]int
}

// reading is the rows of a node: all of them, or a task's share.
type reading struct {
	node  plan.Node
	whole bool
}

func (c *cutter) cutPlan() {
	job := c.compiler.job
	plan.Walk(job.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Aggregate:
			rounds := 1
			if job.Full && len(c.layouts[n].DistinctColumns()) > 0 {
				rounds = 2 // values meet by their own hash, and then by their group's
			}
			c.add(c.nodeKey(n), n.Input, rounds, func(c *compiler) *stage { return c.aggregate(n).stage })
		case *plan.PerKey:
			c.add(c.keyOf(c.sortedName(n), n.Input), n.Input, 1, func(c *compiler) *stage { return c.sortedSide(n).stage })
		case *plan.TopN:
			if job.Full { // a change is wanted only up to the stored cutoff
				c.add(c.nodeKey(n), n.Input, 1, func(c *compiler) *stage { return c.topN(n).stage })
			}
		case *plan.Join:
			if n.Strategy == plan.Indexed {
				c.cutSide(n, false)
				c.cutSide(n, true)
			}
		}
	})
	c.add(c.viewRowsKey(), job.Root, 1, func(c *compiler) *stage { return c.viewRows().stage })
}

func (c *cutter) cutSide(n *plan.Join, right bool) {
	key, input := c.sideKey(n, right)
	c.add(key, input, 1, func(c *compiler) *stage { return c.side(n, right).stage })
}

func (c *cutter) sideKey(n *plan.Join, right bool) (stateKey, plan.Node) {
	name, input, _ := c.sideOf(n, right)
	return c.keyOf(name, input), input
}

// add makes a cut that is ready some rounds after input has been read, if workers can read that.
func (c *cutter) add(key stateKey, input plan.Node, rounds int, compile func(*compiler) *stage) {
	gathered := c.readable(reading{node: input})
	if gathered == atServer || !c.changed(input) {
		return
	}
	found := c.byKey[key.change]
	if found == nil {
		digest := sha256.Sum256([]byte(key.change))
		found = &cut{id: hex.EncodeToString(digest[:12]), gathered: gathered, ready: gathered + rounds, compile: compile}
		c.byKey[key.change], c.cuts, c.rounds = found, append(c.cuts, found), max(c.rounds, found.ready+1)
	}
	found.jobs = appendNew(found.jobs, c.job)
}

// readable returns the first round in which a task can have some rows.
func (c *cutter) readable(r reading) int {
	round, known := c.known[r]
	if known {
		return round
	}
	switch n := r.node.(type) {
	case *plan.Aggregate:
		round = c.stateReadable(c.nodeKey(n), r.whole)
	case *plan.PerKey:
		if round = atServer; len(n.Keys) > 0 || r.whole { // every share would have the one group
			round = c.stateReadable(c.keyOf(c.sortedName(n), n.Input), r.whole)
		}
	case *plan.TopN:
		round = atServer
	case *plan.Join:
		if n.Strategy == plan.Dimension {
			round = max(c.readable(reading{n.Left, r.whole}), c.readable(reading{n.Right, true}))
			break
		}
		left, _ := c.sideKey(n, false)
		right, _ := c.sideKey(n, true)
		round = max(c.stateReadable(left, r.whole), c.stateReadable(right, r.whole))
	default:
		for _, in := range n.Inputs() {
			round = max(round, c.readable(reading{in, r.whole}))
		}
	}
	c.known[r] = round
	return round
}

// stateReadable is readable for an operator's state. Workers have none but what they make afresh.
func (c *cutter) stateReadable(key stateKey, whole bool) int {
	switch cut := c.byKey[key.change]; {
	case cut == nil || !c.compiler.job.Full:
		return atServer
	case whole:
		return cut.ready + 1
	default:
		return cut.ready
	}
}
