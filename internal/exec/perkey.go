package exec

import (
	"bytes"
	"context"
	"fmt"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// perKey returns the operator of n, whose state is its input, sorted within each key.
func (c *compiler) perKey(n *plan.PerKey) *evaluated {
	key := c.nodeKey(n)
	if e := c.run.evaluated[key]; e != nil {
		return e
	}
	s := c.sortedSide(n)
	e := &evaluated{state: s.state}
	c.run.evaluated[key] = e
	e.whole = func(v version) []*stream {
		return []*stream{{needs: []*stage{s.needed(v)}, tasks: func() []task { return allGroups(n, s.codec, s.at(v)) }}}
	}
	e.moved = c.run.netted(n.Types(), func() []*stream {
		if len(n.Keys) == 0 {
			streams := subtract(e.whole)
			for _, st := range streams {
				st.needs, st.idle = []*stage{s.stage}, func() bool { return s.at(difference).Empty() }
			}
			return streams
		}
		return []*stream{{needs: []*stage{s.stage}, tasks: func() []task { return touchedGroups(n, s) }}}
	})
	return e
}

// sortedSide returns the stored input of n. Functions of the same groups share it.
func (c *compiler) sortedSide(n *plan.PerKey) *side {
	return c.stored(c.sortedName(n), n.Input, n.Keys, func(s *side, _ *worker) operator {
		return s.codec.sortedWriter(s.change.change.Writer(), n.Order)
	})
}

func (c *compiler) sortedName(n *plan.PerKey) string {
	return fmt.Sprintf("sorted %s %v %v", c.run.fingerprints.Of(n.Input), n.Keys, n.Order)
}

// sortedWriter is writer for a collection of sorted values.
func (c *codec) sortedWriter(w *store.Writer, order []vector.SortKey) operator {
	var (
		cols         []*vector.Vector
		keys, values vector.Encoder
		value        []byte
		all          = firstColumns(len(c.types))
	)
	return func(f *frame) error {
		cols = f.list(cols, c.keys)
		keys.Keys(cols, f.len)
		cols = f.list(cols, c.values)
		values.Rows(cols, f.len)
		cols = f.list(cols, all)
		for i := range f.len {
			value = finishSorted(vector.AppendSortKey(value[:0], cols, order, i), values.At(i))
			w.Add(keys.At(i), value, f.weightAt(i))
		}
		return nil
	}
}

// allGroups returns tasks that apply n's function to every group in rows.
func allGroups(n *plan.PerKey, c *codec, rows *store.Collection) []task {
	if len(n.Keys) == 0 {
		return []task{onlyGroup(n, c, rows)}
	}
	return partitionTasks(rows, func(part, parts int, emit func(*vector.Batch) error) error {
		g := newGrouper(n, c, emit)
		if err := rows.Scan(part, parts, g.add); err != nil {
			return err
		}
		return g.flush()
	})
}

// touchedGroups returns tasks that give n's rows after the change, less those
// before, for the keys that it has. A batch of keys is looked up both ways in
// turn, so the second finds the stored rows in the processor's cache.
func touchedGroups(n *plan.PerKey, s *side) []task {
	change, rows := s.at(difference), [...]*store.Collection{before: s.at(before), after: s.at(after)}
	return partitionTasks(change, func(part, parts int, emit func(*vector.Batch) error) error {
		groupers := [...]*grouper{before: newGrouper(n, s.codec, retracting(emit)), after: newGrouper(n, s.codec, emit)}
		return eachKey(change, part, parts, func(keys *vector.Strings) error {
			for v, g := range groupers {
				err := rows[v].Lookup(keys, func(i int, value []byte, weight int64) error { return g.add(keys.At(i), value, weight) })
				if err == nil {
					err = g.flush()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// retracting returns a function that emits the retractions of a batch's rows.
func retracting(emit func(*vector.Batch) error) func(*vector.Batch) error {
	var out vector.Batch
	return func(in *vector.Batch) error {
		out.Cols, out.Len, out.Weight, out.Weights = in.Cols, in.Len, -in.Weight, out.Weights[:0]
		for _, weight := range in.Weights {
			out.Weights = append(out.Weights, -weight)
		}
		return emit(&out)
	}
}

// onlyGroup is the task of an operator without keys, whose group may be empty.
func onlyGroup(n *plan.PerKey, c *codec, rows *store.Collection) task {
	return func(_ context.Context, _ *worker, emit func(*vector.Batch) error) error {
		g := newGrouper(n, c, emit)
		g.groups.Starts = []int{0}
		if err := rows.Scan(0, 1, g.addToGroup); err != nil {
			return err
		}
		return g.flush()
	}
}

// eachKey calls fn with the keys of one partition of c, a batch at a time.
func eachKey(c *store.Collection, part, parts int, fn func(*vector.Strings) error) error {
	var keys vector.Strings
	err := c.Scan(part, parts, func(key, _ []byte, _ int64) error {
		if n := keys.Len(); n > 0 && bytes.Equal(key, keys.At(n-1)) {
			return nil
		} else if n == vector.BatchRows {
			if err := fn(&keys); err != nil {
				return err
			}
			keys.Reset()
		}
		keys.Add(key)
		return nil
	})
	if err != nil {
		return err
	}
	return fn(&keys)
}

// grouper gathers sorted entries into whole groups for a function.
type grouper struct {
	node    *plan.PerKey
	decoder *decoder
	groups  plan.Groups
	emit    func(*vector.Batch) error

	// key is the present group's. Of its rows, kept have been taken, the last
	// with the sort key last.
	key, last []byte
	kept      int64
}

func newGrouper(n *plan.PerKey, c *codec, emit func(*vector.Batch) error) *grouper {
	d := c.newDecoder(nil)
	return &grouper{node: n, decoder: d, groups: plan.Groups{Rows: d.batch}, emit: emit}
}

func (g *grouper) add(key, value []byte, weight int64) error {
	if len(g.groups.Starts) == 0 || !bytes.Equal(key, g.key) {
		if g.groups.Rows.Len >= vector.BatchRows {
			if err := g.flush(); err != nil {
				return err
			}
		}
		g.groups.Starts = append(g.groups.Starts, g.groups.Rows.Len)
		g.key, g.kept = append(g.key[:0], key...), 0
	}
	return g.addToGroup(key, value, weight)
}

func (g *grouper) addToGroup(key, value []byte, weight int64) error {
	sortKey, row, err := splitSorted(value, weight)
	if err != nil {
		return err
	}
	if keep := g.node.Keep; keep > 0 {
		if g.kept >= keep && !bytes.Equal(sortKey, g.last) {
			return nil
		}
		g.kept, g.last = g.kept+weight, append(g.last[:0], sortKey...)
	}
	return g.decoder.append(key, row, weight)
}

func (g *grouper) flush() error {
	if len(g.groups.Starts) == 0 {
		return nil
	}
	g.groups.Starts = append(g.groups.Starts, g.groups.Rows.Len)
	err := g.node.Func.Apply(&g.groups, func(b *vector.Batch) error { return inPieces(b, g.emit) })
	g.decoder.reset()
	g.groups.Starts = g.groups.Starts[:0]
	return err
}

// inPieces emits b in batches of the usual size.
func inPieces(b *vector.Batch, emit func(*vector.Batch) error) error {
	if b.Len <= 2*vector.BatchRows {
		return emit(b)
	}
	piece := &vector.Batch{Cols: make([]*vector.Vector, len(b.Cols)), Weight: b.Weight}
	for start := 0; start < b.Len; start += vector.BatchRows {
		end := min(start+vector.BatchRows, b.Len)
		for i, col := range b.Cols {
			piece.Cols[i] = col.Window(start, end)
		}
		if piece.Len = end - start; len(b.Weights) > 0 {
			piece.Weights = b.Weights[start:end]
		}
		if err := emit(piece); err != nil {
			return err
		}
	}
	return nil
}
