package exec

import (
	"slices"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// restriction asks for only the rows whose columns cols hold one of a set of
// keys. It travels down a plan as far as the columns do, and at a table prunes
// files, row groups and pages.
type restriction struct {
	cols []int
	// keys may be called once stage has ended. Nil lets every row through.
	keys  func() *keymap.Map
	stage *stage
}

// below returns the restriction on a projection's input, or nil if it computes
// one of the columns.
func (r *restriction) below(exprs []expr.Expr) *restriction {
	if r == nil {
		return nil
	}
	moved := *r
	moved.cols = nil
	for _, c := range r.cols {
		col, plain := exprs[c].(*expr.Column)
		if !plain {
			return nil
		}
		moved.cols = append(moved.cols, col.Index)
	}
	return &moved
}

// within returns r if it concerns only the first n columns, or else nil.
func (r *restriction) within(n int) *restriction {
	if r == nil || slices.ContainsFunc(r.cols, func(c int) bool { return c >= n }) {
		return nil
	}
	return r
}

// apply adds the restriction to streams as a step.
func (r *restriction) apply(streams []*stream) []*stream {
	if r == nil {
		return streams
	}
	streams = then(streams, func(w *worker, next operator) operator {
		if r.keys() == nil {
			return next
		}
		return selecting(r.newChooser)(w, next)
	}, r.stage)
	for _, st := range streams {
		st.idle = func() bool { return r.keys() != nil && r.keys().Len() == 0 }
	}
	return streams
}

func (r *restriction) newChooser() func(*frame) ([]int32, error) {
	search := newSearch(r.keys())
	var keys []*vector.Vector
	return func(in *frame) ([]int32, error) {
		keys = in.list(keys, r.cols)
		rows, _ := search.find(keys, in.len)
		return rows, nil
	}
}

// predicates returns what the restriction says about each integer field of a scan.
func (r *restriction) predicates(fields []vector.Field) []delta.Predicate {
	if r.keys() == nil {
		return nil
	}
	fields = plan.Pick(fields, r.cols)
	keys := vector.NewBatch(vector.Types(fields)).Cols
	r.keys().Keys(0, r.keys().Len(), keys)
	var predicates []delta.Predicate
	for i, col := range keys {
		if col.Type.Layout() == vector.IntLayout && len(col.Nulls) == 0 && col.Len() > 0 {
			slices.Sort(col.Ints)
			values := slices.Compact(col.Ints)
			predicates = append(predicates, delta.Predicate{Field: fields[i], Min: values[0], Max: values[len(values)-1], Values: values})
		}
	}
	return predicates
}

// search looks batches of keys up in a map, for one goroutine.
type search struct {
	finder *keymap.Finder
	// numbers is the map as an array from low on, if it has that form.
	numbers   []int32
	low       int64
	rows, ids []int32
}

func newSearch(m *keymap.Map) *search {
	s := &search{finder: m.NewFinder()}
	if low, numbers, ok := m.Dense(); ok {
		s.low, s.numbers = low, numbers
	}
	return s
}

// find returns the rows whose key is in the map, and their keys' numbers.
func (s *search) find(keys []*vector.Vector, n int) (rows, ids []int32) {
	s.rows, s.ids = vector.Grow(s.rows, n), vector.Grow(s.ids, n)
	rows, ids = s.rows, s.ids
	if s.numbers != nil {
		found := findDense(keys[0], s.low, s.numbers, rows, ids)
		return rows[:found], ids[:found]
	}
	s.finder.Find(keys, ids)
	found := 0
	for i, id := range ids {
		rows[found], ids[found] = int32(i), id
		found += int(uint32(^id) >> 31)
	}
	return rows[:found], ids[:found]
}

// findDense is the inner loop of a star join. It has no branch that depends on
// whether a row matches.
func findDense(key *vector.Vector, low int64, numbers, rows, ids []int32) (found int) {
	nulls := vector.Flags(key.Nulls)
	ids = ids[:len(rows)]
	for i, v := range key.Ints {
		var number int32
		at, limit := uint64(v-low), uint64(len(numbers))
		if len(nulls) > 0 {
			keep := int64(nulls[i]) - 1
			number = numbers[min(at, limit-1)] & int32(keep)
		} else {
			number = numbers[min(at, limit-1)]
		}
		if at >= limit {
			number = 0
		}
		rows[found], ids[found] = int32(i), number-1
		found += int(uint32(-number) >> 31)
	}
	return found
}
