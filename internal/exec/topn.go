package exec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// The keys of a top-N's state. The rows, as sorted values, are all those of the
// input up to the cutoff, which is one too. Without a cutoff they are the whole input.
var cutoffKey, rowsKey = []byte{0}, []byte{1}

// spareRows is the number of rows that a top-N holds beyond twice those it needs.
const spareRows = 256

// topN keeps the best rows of its input.
//
// One stage adds the part of the input's change that is within the cutoff. If
// that leaves too few rows, a second reads the whole input for new ones.
type topN struct {
	evaluated
	node *plan.TopN
	// wanted counts copies up to the last row that is shown, and room the
	// different rows that are held.
	wanted, room int64
}

func (c *compiler) topN(n *plan.TopN) *evaluated {
	// The cutoff depends on a view's history, so views share the operator only when they start afresh.
	key := c.nodeKey(n)
	if !c.job.Full {
		key.change += fmt.Sprintf(" %p", c.job)
	}
	if e := c.run.evaluated[key]; e != nil {
		return e
	}
	t := &topN{node: n, wanted: math.MaxInt64, room: math.MaxInt64}
	if n.Limit >= 0 && max(n.Limit, n.Offset) < math.MaxInt64/8 {
		t.wanted = n.Offset + n.Limit
		t.room = 2*t.wanted + spareRows
	}
	t.state = c.newState("top " + c.run.fingerprints.Of(n))
	t.whole = func(v version) []*stream {
		shown := func(_ context.Context, _ *worker, emit func(*vector.Batch) error) error { return t.show(t.at(v), emit) }
		return []*stream{{needs: []*stage{t.needed(v)}, tasks: func() []task { return []task{shown} }}}
	}
	t.moved = c.run.netted(n.Types(), func() []*stream { return subtract(t.whole) })
	c.run.evaluated[key] = &t.evaluated
	if c.changed(n) {
		t.update(c, c.cutOf(key))
	}
	return &t.evaluated
}

// update adds the stages that bring the state up to date.
func (t *topN) update(c *compiler, cut *cut) {
	t.change = c.run.newCollector(store.Sum)
	refill, patched := c.job.Full, []*stage(nil)
	if !refill {
		arrivals := c.run.newCollector(store.Sum)
		cutoff, err := cutoffOf(t.stored)
		patched = append(patched, c.run.add(&stage{
			streams: c.change(t.node.Input),
			sink: func(w *worker) operator {
				writer := arrivals.change.Writer()
				return t.sink(&cutoff, func(value []byte, weight int64) { writer.Add(rowsKey, value, weight) })
			},
			finish: func(ctx context.Context) error {
				if err := errors.Join(err, arrivals.seal(ctx)); err != nil || arrivals.sealed.Empty() {
					return err
				}
				rows := arrivals.sealed
				if t.stored != nil {
					rows = t.stored.With(rows)
				}
				enough, err := t.hold(rows, cutoff)
				refill = !enough
				return err
			},
		}))
	}

	candidates, lists := c.collectorOf(cut, "candidates", store.Sum, cut.flow(forServer)), make([]*shortlist, len(c.run.workers))
	t.stage = c.run.add(&stage{
		after: patched,
		sink: func(w *worker) operator {
			list := &shortlist{room: t.room, writer: candidates.change.Writer()}
			lists[w.lane] = list
			return t.sink(&list.cutoff, list.add)
		},
		finish: func(ctx context.Context) error {
			if refill {
				for _, list := range lists {
					list.flush()
				}
				if err := candidates.seal(ctx); err != nil || c.run.inTask() {
					return err
				}
				if _, err := t.hold(candidates.sealed, nil); err != nil {
					return err
				}
			}
			return t.change.seal(ctx)
		},
	})
	if c.job.Full {
		t.stage.adopt(c.input(cut, t.node.Input))
		return
	}
	t.stage.expand = func() []*stream {
		if !refill {
			return nil
		}
		return c.streams(t.node.Input, after, nil)
	}
}

// sink returns an operator that gives add the sorted values up to a cutoff.
func (t *topN) sink(cutoff *[]byte, add func(value []byte, weight int64)) operator {
	var (
		cols       []*vector.Vector
		sorting    []int
		value, row []byte
		all        = firstColumns(len(t.node.Types()))
	)
	for _, k := range t.node.Order {
		sorting = append(sorting, k.Col)
	}
	return func(f *frame) error {
		cols = f.gather(cols, sorting)
		gathered := false
		for i := range f.len {
			value = vector.AppendSortKey(value[:0], cols, t.node.Order, i)
			if *cutoff != nil && bytes.Compare(value, *cutoff) > 0 {
				continue
			}
			if !gathered {
				cols, gathered = f.gather(cols, all), true
			}
			row = vector.AppendRow(row[:0], cols, i)
			if value = finishSorted(value, row); *cutoff == nil || bytes.Compare(value, *cutoff) <= 0 {
				add(value, f.weightAt(i))
			}
		}
		return nil
	}
}

// errEnough ends a lookup early.
var errEnough = errors.New("enough rows have been read")

// valuesOf calls fn with the values of a key, in order, until it returns errEnough.
func valuesOf(c *store.Collection, key []byte, fn func(value []byte, weight int64) error) error {
	var keys vector.Strings
	keys.Add(key)
	err := c.Lookup(&keys, func(_ int, value []byte, weight int64) error { return fn(value, weight) })
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func cutoffOf(state *store.Collection) (cutoff []byte, err error) {
	err = valuesOf(state, cutoffKey, func(value []byte, _ int64) error {
		cutoff = slices.Clone(value)
		return nil
	})
	return cutoff, err
}

// hold makes the best of rows the new state, unless they are too few. They are
// all of the input up to cutoff.
func (t *topN) hold(rows *store.Collection, cutoff []byte) (enough bool, err error) {
	var different, copies int64
	err = valuesOf(rows, rowsKey, func(value []byte, weight int64) error {
		if _, _, err := splitSorted(value, weight); err != nil {
			return err
		}
		if different, copies = different+1, copies+weight; different == t.room {
			cutoff = slices.Clone(value)
			return errEnough
		}
		return nil
	})
	if err != nil || cutoff != nil && copies < t.wanted {
		return false, err
	}

	// What is both taken away and added cancels when the change is sealed.
	w := t.change.change.Writer()
	if cutoff != nil {
		w.Add(cutoffKey, cutoff, 1)
	}
	err = valuesOf(rows, rowsKey, func(value []byte, weight int64) error {
		if different--; different < 0 {
			return errEnough
		}
		w.Add(rowsKey, value, weight)
		return nil
	})
	if err != nil || t.stored == nil {
		return true, err
	}
	return true, t.stored.Scan(0, 1, func(key, value []byte, weight int64) error {
		w.Add(key, value, -weight)
		return nil
	})
}

// show emits the rows between the offset and the limit.
func (t *topN) show(state *store.Collection, emit func(*vector.Batch) error) error {
	types := t.node.Types()
	d := newCodec(types, nil, firstColumns(len(types))).newDecoder(emit)
	var seen int64
	err := valuesOf(state, rowsKey, func(value []byte, weight int64) error {
		_, row, err := splitSorted(value, weight)
		copies := min(seen+weight, t.wanted) - max(seen, t.node.Offset)
		switch seen += weight; {
		case err != nil:
			return err
		case copies > 0:
			return d.add(nil, row, copies)
		case seen >= t.wanted:
			return errEnough
		default:
			return nil
		}
	})
	if err != nil {
		return err
	}
	return d.flush()
}
