package exec

import (
	"context"
	"slices"
	"sync"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// aggregate is the groups of a GROUP BY.
//
// Workers fold the input's change into partial states. One stage adds those to
// the stored groups. A second reads the input again for the groups whose MIN or
// MAX has run out of remembered values, which are usually none.
type aggregate struct {
	state
	run      *run
	node     *plan.Aggregate
	layout   *aggstate.Layout
	reads    []int
	distinct []*state

	// moves has each changed group's earlier state with weight −1 and its new
	// one with +1. It is nil in a full refresh.
	moves *collector

	mu        sync.Mutex
	exhausted *keymap.Map
	rescanned *collector
}

// StoredGroups returns the name and the layout of the collection that holds n's groups.
func StoredGroups(n *plan.Aggregate, prints plan.Fingerprints) (name string, _ *aggstate.Layout, _ error) {
	layout, err := layoutOf(n)
	return groupsName(n, prints), layout, err
}

func groupsName(n *plan.Aggregate, prints plan.Fingerprints) string { return "groups " + prints.Of(n) }

func layoutOf(n *plan.Aggregate) (*aggstate.Layout, error) {
	layout := aggstate.NewLayout(n.Input.Types(), n.Keys)
	for _, call := range n.Calls {
		if err := layout.AddCall(call.Func, call.Args, call.Distinct, call.Type); err != nil {
			return nil, err
		}
	}
	return layout, nil
}

func (c *compiler) aggregate(n *plan.Aggregate) *aggregate {
	key := c.nodeKey(n)
	if a := c.run.aggregates[key]; a != nil {
		return a
	}
	a := &aggregate{state: c.newState(groupsName(n, c.run.fingerprints)), run: c.run, node: n, layout: c.layouts[n], reads: slices.Clone(n.Keys)}
	for _, call := range n.Calls {
		a.reads = append(a.reads, call.Args...)
	}
	c.run.aggregates[key] = a
	if !c.changed(n) {
		return a
	}
	cut := c.cutOf(key)
	if c.job.Full {
		a.change = c.collectorOf(cut, "groups", store.Replace, cut.result(forAll))
	} else {
		a.change, a.moves = c.run.newCollector(store.Replace), c.run.newCollector(store.Sum)
	}
	fold := a.fold(c, cut)
	rescan := a.newFolder(nil)
	a.stage = c.run.add(&stage{
		after: []*stage{fold},
		expand: func() []*stream {
			if a.exhausted == nil {
				return nil
			}
			rescan.into = a.rescanned
			return c.streams(n.Input, after, &restriction{cols: n.Keys, keys: func() *keymap.Map { return a.exhausted }})
		},
		sink:   func(w *worker) operator { return rescan.sink(w, (*aggstate.Partial).AddRescanned) },
		finish: func(ctx context.Context) error { return a.finish(ctx, rescan) },
	})
	for _, d := range a.distinct {
		d.stage = a.stage
	}
	return a
}

// duties says which steps of a fold are this run's.
type duties struct {
	reads    bool // the input
	crosses  bool // finds the DISTINCT values that appear or vanish
	combines bool // adds up the partial states for the server
	applies  bool // adds them to the stored groups
}

// dutiesOf divides the steps of a fold. Those that need stored state are the server's.
func (c *compiler) dutiesOf(cut *cut) duties {
	if cut == nil {
		return duties{reads: true, crosses: true, applies: true}
	}
	round := c.run.spread.round
	if c.job.Full {
		return duties{reads: round == cut.gathered, crosses: round == cut.gathered+1, applies: round == cut.ready}
	}
	return duties{reads: round == cut.gathered, combines: round == cut.ready, crosses: round == atServer, applies: round == atServer}
}

// fold adds the stage that applies the input's change to the stored groups.
func (a *aggregate) fold(c *compiler, cut *cut) *stage {
	duties := c.dutiesOf(cut)
	partials := a.newFolder(c.collectorOf(cut, "partials", store.Sum, cut.throughout()))
	var combined *collector
	if cut != nil && !c.job.Full {
		combined = c.collectorOf(cut, "combined", store.Sum, cut.result(forServer))
	}
	var counters []*valueCounter
	for _, col := range a.layout.DistinctColumns() {
		counter := c.newValueCounter(a, col, cut)
		counters, a.distinct = append(counters, counter), append(a.distinct, &counter.state)
	}
	var streams []*stream
	if duties.reads {
		streams = c.foldedChange(a.node, partials)
	}
	return a.run.add(&stage{
		streams: streams,
		sink: func(w *worker) operator {
			sinks := []operator{partials.sink(w, (*aggstate.Partial).Add)}
			for _, counter := range counters {
				sinks = append(sinks, counter.sink(w))
			}
			return func(f *frame) error {
				for _, sink := range sinks {
					if err := sink(f); err != nil {
						return err
					}
				}
				return nil
			}
		},
		finish: func(ctx context.Context) error {
			for _, counter := range counters {
				err := counter.seal(ctx)
				if err == nil && duties.crosses {
					err = counter.cross(ctx, partials)
				}
				if err != nil {
					return err
				}
			}
			if len(a.node.Keys) == 0 && duties.reads { // there is a group even if there are no rows
				partials.into.change.Writer().Add(nil, a.layout.NewPartial().Encode(nil, 0), 1)
			}
			err := partials.seal(ctx)
			if err == nil && duties.combines {
				err = a.combine(ctx, partials.into.sealed, combined)
			}
			if err == nil && combined != nil {
				err = combined.seal(ctx)
			}
			if err != nil || !duties.applies {
				return err
			}
			return a.apply(ctx, a.stored, combined.collection().With(partials.into.sealed))
		},
	})
}

// combine leaves one partial state for each group.
func (a *aggregate) combine(ctx context.Context, partials *store.Collection, into *collector) error {
	writers, parts := make([]*store.Writer, len(a.run.workers)), partitions(partials)
	return parallel(ctx, len(writers), parts, func(lane, part int) error {
		if writers[lane] == nil {
			writers[lane] = into.change.Writer()
		}
		return a.layout.Combine(partials, part, parts, func(key, state []byte) { writers[lane].Add(key, state, 1) })
	})
}

func (a *aggregate) finish(ctx context.Context, rescan *folder) error {
	if a.exhausted != nil {
		if err := rescan.seal(ctx); err != nil {
			return err
		}
		if err := a.apply(ctx, nil, rescan.into.sealed); err != nil {
			return err
		}
	}
	if a.moves != nil {
		if err := a.moves.seal(ctx); err != nil {
			return err
		}
	}
	return a.change.seal(ctx)
}

// apply adds partial states to stored ones and records the results.
func (a *aggregate) apply(ctx context.Context, stored, partials *store.Collection) error {
	type writers struct{ groups, moves *store.Writer }
	lanes, parts := make([]writers, len(a.run.workers)), partitions(partials)
	return parallel(ctx, len(lanes), parts, func(lane, part int) error {
		w := &lanes[lane]
		if w.groups == nil {
			w.groups = a.change.change.Writer()
			if a.moves != nil {
				w.moves = a.moves.change.Writer()
			}
		}
		var keys, states vector.Strings
		err := a.layout.Apply(stored, partials, part, parts, func(key, before, after []byte, rescan bool) {
			if before != nil {
				w.moves.Add(key, before, -1)
			}
			switch {
			case rescan:
				keys.Add(key)
				states.Add(after)
			case after == nil:
				w.groups.Add(key, nil, 0)
			default:
				w.groups.Add(key, after, 1)
				if w.moves != nil {
					w.moves.Add(key, after, 1)
				}
			}
		})
		if err != nil || keys.Len() == 0 {
			return err
		}
		return a.setAside(&keys, &states)
	})
}

// setAside keeps groups for the rescan.
func (a *aggregate) setAside(keys, states *vector.Strings) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	types := plan.Pick(a.node.Input.Types(), a.node.Keys)
	if a.exhausted == nil {
		a.exhausted, a.rescanned = keymap.New(types), a.run.newCollector(store.Sum)
	}
	cols, w := vector.NewBatch(types).Cols, a.rescanned.change.Writer()
	for i := range keys.Len() {
		if err := vector.DecodeRow(cols, keys.At(i)); err != nil {
			return err
		}
		w.Add(keys.At(i), states.At(i), 1)
	}
	w.Flush()
	a.exhausted.Add(cols, make([]int32, keys.Len()))
	return nil
}

// streams returns a version of the aggregate's rows.
func (a *aggregate) streams(v version) []*stream {
	return []*stream{{needs: []*stage{a.needed(v)}, tasks: func() []task {
		groups := a.at(v)
		if v == difference {
			groups = a.moves.sealed
		}
		return partitionTasks(groups, func(part, parts int, emit func(*vector.Batch) error) error {
			return a.layout.Rows(groups, part, parts, emit)
		})
	}}}
}
