package aggstate

import (
	"bytes"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Apply adds one of parts partitions of the flushed partial states to the
// stored groups, and calls changed for each group that they alter. That includes
// one whose MIN or MAX may have changed only beyond its cutoff: the result also
// serves other views, whose copies of the group may remember more.
//
// before is nil for a new group, and after for one that has lost its last row.
// With rescan, the group has lost every value that a MIN or MAX remembered:
// after is then a partial state that lacks them, to be applied to nothing
// together with [Partial.AddRescanned] of the group's rows.
func (l *Layout) Apply(stored, partials *store.Collection, part, parts int, changed func(key, before, after []byte, rescan bool)) error {
	a := applier{adder: adder{table: l.newTable()}, layout: l, stored: stored, changed: changed}
	return a.add(partials, part, parts, a.flush)
}

// Combine adds up the partial states of each group in one of parts partitions,
// and gives emit the sum, which is a partial state too.
func (l *Layout) Combine(partials *store.Collection, part, parts int, emit func(key, state []byte)) error {
	a := adder{table: l.newTable()}
	var state []byte
	return a.add(partials, part, parts, func() error {
		for g := range a.keys.Len() {
			state = a.table.encode(state[:0], g)
			emit(a.keys.At(g), state)
		}
		return nil
	})
}

// adder adds up the states of a batch of groups.
type adder struct {
	keys   vector.Strings
	table  *table
	cursor vector.Cursor
}

// add calls flush for each batch of a partition's groups.
func (a *adder) add(partials *store.Collection, part, parts int, flush func() error) error {
	err := partials.Scan(part, parts, func(key, state []byte, copies int64) error {
		if n := a.keys.Len(); n == 0 || !bytes.Equal(key, a.keys.At(n-1)) {
			if n == vector.BatchRows {
				if err := flush(); err != nil {
					return err
				}
				a.keys.Reset()
				a.table.resize(0)
			}
			a.keys.Add(key)
			if a.keys.Len() > len(a.table.rows) {
				a.table.resize(2 * a.keys.Len())
			}
		}
		for range copies { // workers whose states were the same
			if err := a.table.absorb(a.keys.Len()-1, state, &a.cursor); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// applier looks up each batch of groups, and adds the stored states too.
type applier struct {
	adder
	layout  *Layout
	stored  *store.Collection
	changed func(key, before, after []byte, rescan bool)

	olds  vector.Strings
	oldAt []int // by group, its place in olds plus one
	after []byte
}

func (a *applier) flush() error {
	a.olds.Reset()
	a.oldAt = resized(a.oldAt[:0], a.keys.Len())
	err := a.stored.Lookup(&a.keys, func(g int, state []byte, _ int64) error {
		a.oldAt[g] = a.olds.Add(state) + 1
		return a.table.absorb(g, state, &a.cursor)
	})
	if err != nil {
		return err
	}
	for g := range a.keys.Len() {
		if err := a.finish(g); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) finish(g int) error {
	rows := a.table.rows[g]
	sound, rescan, complete := rows >= 0, false, true
	for _, acc := range a.table.accs {
		sound = sound && acc.count(g) >= 0 && acc.count(g) <= rows
		if e, ok := acc.(forgetful); ok {
			consistent, exhausted := e.settle(g)
			sound, rescan, complete = sound && consistent, rescan || exhausted, complete && e.complete(g)
		}
	}
	if !sound {
		return fault.New(fault.DamagedState, "a change removes rows that the view's state does not hold")
	}
	if rescan {
		for _, acc := range a.table.accs {
			if e, ok := acc.(forgetful); ok {
				e.forget(g)
			}
		}
	}
	var before, after []byte
	if at := a.oldAt[g]; at > 0 {
		before = a.olds.At(at - 1)
	}
	if rows > 0 || len(a.layout.keys) == 0 {
		a.after = a.table.encode(a.after[:0], g)
		after = a.after
	}
	if rescan || !complete || !bytes.Equal(before, after) {
		a.changed(a.keys.At(g), before, after, rescan)
	}
	return nil
}

// Rows emits a row for each group in one of parts partitions of groups: its
// keys and then each call's result, with the group's weight.
func (l *Layout) Rows(groups *store.Collection, part, parts int, emit func(*vector.Batch) error) error {
	types := l.keyTypes()
	for _, r := range l.results {
		types = append(types, r.typ)
	}
	out, t := vector.NewBatch(types), l.newTable()
	flush := func() error {
		if out.Len == 0 {
			return nil
		}
		for i, r := range l.results {
			if err := t.results(r, out.Len, out.Cols[len(l.keys)+i]); err != nil {
				return err
			}
		}
		err := emit(out)
		out.Reset()
		t.resize(0)
		return err
	}
	var cursor vector.Cursor
	err := groups.Scan(part, parts, func(key, state []byte, weight int64) error {
		if err := vector.DecodeRow(out.Cols[:len(l.keys)], key); err != nil {
			return err
		}
		if out.Len == len(t.rows) {
			t.resize(2*out.Len + 2)
		}
		if err := t.absorb(out.Len, state, &cursor); err != nil {
			return err
		}
		out.Weights = append(out.Weights, weight)
		if out.Len++; out.Len == vector.BatchRows {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// results appends r for the first n groups to out.
func (t *table) results(r result, n int, out *vector.Vector) error {
	for g := range n {
		switch {
		case r.fn == expr.CountStar:
			out.AppendInt(t.rows[g])
		case r.fn == expr.Count:
			out.AppendInt(t.accs[r.slot].count(g))
		case t.accs[r.slot].count(g) == 0:
			out.AppendNull()
		case r.fn == expr.Mean:
			values, _ := t.accs[r.counts].(*intSum).totals[g].sum.Int64()
			if values == 0 {
				return impossible("rolled-up AVG")
			}
			out.AppendFloat(t.accs[r.slot].(*intSum).mean(g, values))
		default:
			if err := t.accs[r.slot].result(r.fn, g, out); err != nil {
				return err
			}
		}
	}
	return nil
}
