package exec

import (
	"context"
	"fmt"

	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
)

// dimension is a version of a join's right side, indexed in memory if it fits.
type dimension struct {
	// Once the stage has ended, either index or spilled is set.
	index   *index
	spilled *side
	// stage is nil when the index came from the cache.
	stage *stage
	// origin names the changes of the job that first asked for the index, on
	// which the state under it rests.
	origin string
}

// keys returns the dimension's keys, or nil if it has spilled.
func (d *dimension) keys() *keymap.Map {
	if d.index == nil {
		return nil
	}
	return d.index.keys
}

func (d *dimension) newMatcher() matcher {
	if d.index == nil {
		return d.spilled.matcher(after)()
	}
	return d.index.newMatcher()
}

// dimensionJoin returns a version of L ⋈ R, with R in memory and nothing stored:
//
//	Δ(L ⋈ R) = ΔL ⋈ R(after) + L(before) ⋈ ΔR
//
// L(before) is read only for the keys in ΔR. An outer join is not linear in R,
// so for those rows its second term is L ⟕ R(after) − L ⟕ R(before). For other
// rows the term is empty, so a spilled ΔR, which restricts nothing, costs only time.
func (c *compiler) dimensionJoin(n *plan.Join, v version, only *restriction) []*stream {
	if v != difference {
		pushed := only.within(len(n.Left.Types()))
		streams := c.probeDimension(c.streams(n.Left, v, pushed), n, v)
		if pushed == nil {
			streams = only.apply(streams)
		}
		return streams
	}
	return append(c.probeDimension(c.streams(n.Left, difference, nil), n, after), c.rightChange(n)...)
}

// rightChange returns the terms of a join's change that come from its right side.
func (c *compiler) rightChange(n *plan.Join) []*stream {
	if !c.changed(n.Right) {
		return nil
	}
	change := c.dimension(n, difference)
	touched := c.streams(n.Left, before, &restriction{
		cols:  keysOf(n, false).cols,
		keys:  change.keys,
		stage: change.stage,
	})
	if n.Kind == plan.Inner {
		return c.probeDimension(touched, n, difference)
	}
	return append(c.probeDimension(touched, n, after), then(c.probeDimension(touched, n, before), negating)...)
}

func (c *compiler) probeDimension(left []*stream, n *plan.Join, v version) []*stream {
	if len(left) == 0 {
		return nil
	}
	d := c.dimension(n, v)
	return then(left, probing(n, d.newMatcher), d.stage)
}

// dimension returns the index of a version of n's right side.
func (c *compiler) dimension(n *plan.Join, v version) *dimension {
	c = c.whole // any share of the left side may match any row
	keys := keysOf(n, true)
	name, snapshots := fmt.Sprint(c.run.fingerprints.Of(n.Right), keys), c.snapshotsOf(n.Right, v)
	origin, stateful := c.snapshotsOf(n.Right, difference), keepsState(n.Right)
	// State is only as right as the compactions that its view trusted. An index
	// that may rest on it serves neither a wary view nor a full refresh.
	if stateful {
		for _, source := range c.sourcesOf(n.Right).tables {
			snapshots += fmt.Sprint(" ", c.changes[source].options.DistrustCompaction)
		}
	}
	if d := c.run.dimensions[name+snapshots]; d != nil {
		c.run.entangled = c.run.entangled || d.stage != nil && d.origin != origin
		return d
	}
	d, cache := &dimension{origin: origin}, &c.run.joins
	c.run.dimensions[name+snapshots] = d
	if !stateful || !c.job.Full {
		if d.index = cache.get(name, snapshots); d.index != nil {
			return d
		}
	}
	types := n.Right.Types()
	streams := then(c.streams(n.Right, v, nil), withoutNulls(keys.strict))
	if v == difference {
		// Netting by value drops the rows that a rewrite carried over, and
		// those that changed only in columns of no use to the view.
		streams = c.run.netted(types, func() []*stream { return streams })()
	}
	builder := c.run.newIndexBuilder(types, keys.cols)
	d.stage = c.run.add(&stage{
		streams: streams,
		sink:    func(w *worker) operator { return builder.sink(w, expectedRows(n.Right, streams[0])) },
		finish: func(ctx context.Context) error {
			err := builder.finish(ctx, d)
			if d.index != nil && v == after {
				cache.put(name, snapshots, d.index)
			}
			return err
		},
	})
	return d
}

// expectedRows returns the rows of the table that st is reading if n passes
// them all on, and otherwise 0.
func expectedRows(n plan.Node, st *stream) int {
	switch n := n.(type) {
	case *plan.Project:
		return expectedRows(n.Input, st)
	case *plan.Scan:
		if st.scan != nil {
			return int(st.scan.change.Rows())
		}
	}
	return 0
}

// keepsState reports whether some of n's rows may come from a view's stored state.
func keepsState(n plan.Node) (found bool) {
	plan.Walk(n, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Aggregate, *plan.PerKey, *plan.TopN:
			found = true
		case *plan.Join:
			found = found || n.Strategy == plan.Indexed
		}
	})
	return found
}
