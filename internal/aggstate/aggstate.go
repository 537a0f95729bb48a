// Package aggstate keeps the state of GROUP BY: accumulators that take rows
// with signed weights, so that removing a row undoes adding it exactly.
//
// A refresh folds its rows into any number of [Partial] states, which may hold
// negative counts, since one term of a join can retract what another adds.
// [Layout.Apply] adds them all to the stored groups at once. Only then does a
// negative count mean damage.
//
// A group is stored under its key in the row encoding. Its value is the number
// of its rows and then each accumulator, and a partial state has the same form.
package aggstate

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// Layout is the set of accumulators that a list of aggregate calls needs.
// Calls share them where they can, as SUM(x) and AVG(x) do.
type Layout struct {
	input   []vector.Type
	keys    []int
	slots   []slot
	results []result
}

// class is a kind of accumulator.
type class uint8

const (
	counting class = iota
	summing
	totalling
	spreading
	covarying
	// The rest are forgetful.
	least
	greatest
	leastBy
	greatestBy
)

// slot is one accumulator of a layout.
type slot struct {
	class    class
	arg      int
	second   int // the other argument, of the classes that take two
	distinct bool
}

// result is one call: a function of a slot, or with slot −1 the row count.
type result struct {
	fn   expr.Aggregate
	slot int
	// counts is the slot that adds up the counts of a Mean.
	counts int
	typ    vector.Type
}

// NewLayout starts the layout for rows of the input types, grouped by the
// columns keys.
func NewLayout(input []vector.Type, keys []int) *Layout {
	return &Layout{input: input, keys: keys}
}

// AddCall adds a call of fn on the columns args, with a result of type t. A
// distinct call takes its rows from [Partial.AddDistinct].
func (l *Layout) AddCall(fn expr.Aggregate, args []int, distinct bool, t vector.Type) error {
	r := result{fn: fn, slot: -1, typ: t}
	if fn != expr.CountStar {
		s := slot{arg: args[0], distinct: distinct}
		switch fn {
		case expr.Count:
			s.class = counting
		case expr.Sum, expr.Avg:
			s.class = summing
		case expr.Total:
			s.class = totalling
		case expr.Mean:
			s.class, r.counts = totalling, l.slotFor(slot{class: totalling, arg: args[1]})
		case expr.VarSamp, expr.VarPop, expr.StddevSamp, expr.StddevPop:
			s.class = spreading
		case expr.Corr, expr.CovarPop, expr.CovarSamp:
			s.class, s.second = covarying, args[1]
		case expr.MinBy:
			s.class, s.second = leastBy, args[1]
		case expr.MaxBy:
			s.class, s.second = greatestBy, args[1]
		case expr.Min:
			s.class, s.distinct = least, false
		case expr.Max:
			s.class, s.distinct = greatest, false
		default:
			return fault.New(fault.Unsupported, "the aggregate %s has no accumulator", fn)
		}
		r.slot = l.slotFor(s)
	}
	l.results = append(l.results, r)
	return nil
}

// Reading returns a layout of the same state, whose results are readings instead.
func (l *Layout) Reading(readings []plan.Reading) *Layout {
	other := &Layout{input: l.input, keys: l.keys, slots: l.slots}
	for _, r := range readings {
		slot := -1
		if r.Func != expr.CountStar {
			slot = l.results[r.Call].slot
		}
		other.results = append(other.results, result{fn: r.Func, slot: slot, typ: r.Type})
	}
	return other
}

// slotFor returns the position of s, adding it if it is new.
func (l *Layout) slotFor(s slot) int {
	if !slices.Contains(l.slots, s) {
		l.slots = append(l.slots, s)
	}
	return slices.Index(l.slots, s)
}

// DistinctColumns returns the input columns whose distinct values some call takes.
func (l *Layout) DistinctColumns() []int {
	var cols []int
	for _, s := range l.slots {
		if s.distinct && !slices.Contains(cols, s.arg) {
			cols = append(cols, s.arg)
		}
	}
	return cols
}

func (l *Layout) keyTypes() []vector.Type {
	types := make([]vector.Type, len(l.keys))
	for i, k := range l.keys {
		types[i] = l.input[k]
	}
	return types
}

// accumulator is one aggregate's state for groups numbered from 0.
type accumulator interface {
	// resize keeps the first n groups, adding empty ones as needed.
	resize(n int)
	// update folds in rows: row i of arg belongs to groups[i].
	update(groups []int32, arg *vector.Vector, rows *vector.Batch)
	// encode appends the state of group g. Equal states have equal bytes.
	encode(dst []byte, g int) []byte
	// absorb adds an encoded state to group g.
	absorb(g int, c *vector.Cursor)
	// count returns the net number of values in group g that are not NULL.
	count(g int) int64
	// result appends fn of group g, whose count is positive, to out.
	result(fn expr.Aggregate, g int, out *vector.Vector) error
	// size estimates the bytes held.
	size() int
}

func newAccumulator(s slot, arg vector.Type) accumulator {
	c, layout := s.class, arg.Layout()
	switch {
	case c == covarying:
		return &covariance{second: s.second}
	case c == leastBy || c == greatestBy:
		return &extremeBy{rank: s.second, descending: c == greatestBy}
	case c == counting:
		return &counter{}
	case c == spreading:
		return &exactSum{squares: true, arg: arg}
	case c == totalling, c == summing && layout == vector.IntLayout:
		return &intSum{arg: arg}
	case c == summing:
		return &exactSum{arg: arg}
	case layout == vector.IntLayout || layout == vector.FloatLayout:
		return &numberExtreme{extreme: extreme[int64]{greatest: c == greatest}, floats: layout == vector.FloatLayout}
	default:
		return &textExtreme{extreme: extreme[string]{greatest: c == greatest}}
	}
}

// table is the state of a number of groups, a column per accumulator.
type table struct {
	rows []int64
	accs []accumulator
}

func (l *Layout) newTable() *table {
	t := &table{}
	for _, s := range l.slots {
		t.accs = append(t.accs, newAccumulator(s, l.input[s.arg]))
	}
	return t
}

func (t *table) resize(n int) {
	if n == len(t.rows) {
		return
	}
	t.rows = resized(t.rows, n)
	for _, a := range t.accs {
		a.resize(n)
	}
}

func (t *table) encode(dst []byte, g int) []byte {
	dst = vector.AppendInt(dst, t.rows[g])
	for _, a := range t.accs {
		dst = a.encode(dst, g)
	}
	return dst
}

func (t *table) absorb(g int, state []byte, c *vector.Cursor) error {
	c.Rest = state
	t.rows[g] += c.Int()
	for _, a := range t.accs {
		a.absorb(g, c)
	}
	return c.Err()
}

// impossible is the error for a stored state that no rows could have made.
func impossible(aggregate string) error {
	return fault.New(fault.DamagedState, "the stored state of a %s contradicts itself", aggregate)
}

// resized returns s cut or extended with zeros to length n.
func resized[T any](s []T, n int) []T {
	if n <= len(s) {
		return s[:n]
	}
	if n > cap(s) {
		s = slices.Grow(s, max(n, 2*len(s))-len(s))
	}
	clear(s[len(s):n])
	return s[:n]
}
