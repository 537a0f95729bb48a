package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// valueCounter serves the DISTINCT calls on one column. It stores each pair of
// a group and a value as a key whose weight is the number of its rows, and
// passes on only the pairs that appear or vanish.
type valueCounter struct {
	state
	run    *run
	column int
	codec  *codec
	lanes  []*pairCounts
}

// pairCounts is one worker's share of the change.
type pairCounts struct {
	pairs   *keymap.Map
	counts  []int64
	charged int
}

func (c *compiler) newValueCounter(a *aggregate, column int, cut *cut) *valueCounter {
	v := &valueCounter{
		state:  c.newState(fmt.Sprintf("%s distinct %d", a.name, column)),
		run:    c.run,
		column: column,
		codec:  newCodec(a.node.Input.Types(), append(slices.Clone(a.node.Keys), column), nil),
		lanes:  make([]*pairCounts, len(c.run.workers)),
	}
	v.change = c.collectorOf(cut, fmt.Sprint("distinct ", column), store.Sum, cut.flow(forServer))
	return v
}

func (v *valueCounter) sink(w *worker) operator {
	var cols []*vector.Vector
	var ids []int32
	return withoutNulls([]int{v.column})(w, func(f *frame) error {
		if v.lanes[w.lane] == nil {
			v.lanes[w.lane] = &pairCounts{pairs: keymap.New(plan.Pick(v.codec.types, v.codec.keys))}
		}
		p := v.lanes[w.lane]
		cols, ids = f.list(cols, v.codec.keys), vector.Grow(ids, f.len)
		p.pairs.Add(cols, ids)
		p.counts = append(p.counts, make([]int64, p.pairs.Len()-len(p.counts))...)
		for i, id := range ids {
			p.counts[id] += f.weightAt(i)
		}
		if v.run.charge(&p.charged, p.pairs.Size()+8*cap(p.counts)) {
			v.flush(w.lane)
		}
		return nil
	})
}

func (v *valueCounter) flush(lane int) {
	if p := v.lanes[lane]; p != nil {
		w := v.change.change.Writer()
		var keys vector.Encoder
		p.pairs.EachBatch(func(from, n int, cols []*vector.Vector) {
			keys.Rows(cols, n)
			for i := range n {
				w.Add(keys.At(i), nil, p.counts[from+i])
			}
		})
		w.Flush()
		v.run.charge(&p.charged, 0)
		v.lanes[lane] = nil
	}
}

func (v *valueCounter) seal(ctx context.Context) error {
	err := parallel(ctx, len(v.lanes), len(v.lanes), func(_, lane int) error {
		v.flush(lane)
		return nil
	})
	if err != nil {
		return err
	}
	return v.change.seal(ctx)
}

// cross folds the sealed pairs that appear or vanish into partials.
func (v *valueCounter) cross(ctx context.Context, partials *folder) error {
	parts := partitions(v.change.sealed)
	add := func(p *aggstate.Partial, groups []int32, count int, rows *vector.Batch) {
		p.AddDistinct(v.column, groups, count, rows)
	}
	return parallel(ctx, len(v.lanes), parts, func(lane, part int) error {
		return v.crossings(part, parts, v.codec.newDecoder(func(rows *vector.Batch) error {
			partials.add(lane, rows, add)
			return nil
		}))
	})
}

// crossings gives out the pairs of a partition whose count leaves or reaches zero.
func (v *valueCounter) crossings(part, parts int, out *decoder) error {
	var keys vector.Strings
	var changes, counts []int64
	flush := func() error {
		counts = vector.Grow(counts, keys.Len())
		clear(counts)
		err := v.stored.Lookup(&keys, func(i int, _ []byte, weight int64) error {
			counts[i] = weight
			return nil
		})
		for i := 0; i < len(counts) && err == nil; i++ {
			switch now := counts[i] + changes[i]; {
			case now < 0:
				err = fault.New(fault.DamagedState, "a change removes a DISTINCT value that the view's state does not hold")
			case now == 0:
				err = out.add(keys.At(i), nil, -1)
			case counts[i] == 0:
				err = out.add(keys.At(i), nil, 1)
			}
		}
		keys.Reset()
		changes = changes[:0]
		return err
	}
	err := v.change.sealed.Scan(part, parts, func(key, _ []byte, weight int64) error {
		keys.Add(key)
		if changes = append(changes, weight); len(changes) == vector.BatchRows {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return err
	}
	return out.flush()
}
