package exec

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

// codebook numbers the distinct values that some columns have in a dimension.
type codebook struct {
	// values has the columns by code, each at its position in the dimension.
	values []*vector.Vector
	len    int
	// codes has the code of each key from low on if the keys are dense, and
	// otherwise of each row. It holds −1 for an absent key, and ends with −1.
	codes []int32
	dense bool
	low   int64
}

// codebook returns the codebook of some columns, making it the first time. No
// key of x may repeat.
func (x *index) codebook(cols []int) *codebook {
	book, _ := x.derived.LoadOrStore(fmt.Sprint(cols), sync.OnceValue(func() *codebook { return x.newCodebook(cols) }))
	return book.(func() *codebook)()
}

func (x *index) newCodebook(cols []int) *codebook {
	b := &codebook{values: make([]*vector.Vector, len(x.cols)), codes: make([]int32, x.keys.Len(), x.keys.Len()+1)}
	var types []vector.Type
	for _, c := range cols {
		t := x.cols[c].Type
		if b.values[c] = vector.New(t); t.Layout() == vector.BytesLayout {
			t = vector.Of(vector.BigInt) // an index has each string once, so its code stands for it
		}
		types = append(types, t)
	}
	distinct, window := keymap.New(types), make([]*vector.Vector, len(cols))
	for from := 0; from < len(b.codes); from += vector.BatchRows {
		to := min(from+vector.BatchRows, len(b.codes))
		for i, c := range cols {
			window[i] = x.cols[c].Window(from, to)
		}
		distinct.Add(window, b.codes[from:to])
	}
	b.len = distinct.Len()
	distinct.Keys(0, b.len, plan.Pick(b.values, cols))

	if low, numbers, ok := x.keys.Dense(); ok {
		for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
			numbers = numbers[:len(numbers)-1]
		}
		byKey := make([]int32, len(numbers), len(numbers)+1)
		for i, number := range numbers {
			if byKey[i] = -1; number > 0 {
				byKey[i] = b.codes[number-1]
			}
		}
		b.codes, b.dense, b.low = byKey, true, low
	}
	b.codes = append(b.codes, -1)
	size := 4 * len(b.codes)
	for _, c := range cols {
		size += b.values[c].Size()
		b.values[c].Dict = x.cols[c].Dict
	}
	x.extra.Add(int64(size))
	return b
}

// starFolder is one worker's instance of a star.
type starFolder struct {
	*star
	w        *worker
	lookups  []*armLookup
	joinKeys *projector
	inputs   *projector
	// factKeys are the aggregate's keys that come from the facts, and args the
	// columns that its calls take.
	factKeys, args []int
	partial        *partial

	// codes holds the arms' codes side by side, or −1 for a row that joins nothing.
	codes vector.Vector
	kept  frame
	batch vector.Batch
	keys  []*vector.Vector
	rows  []int32
}

// armLookup is an arm with the place of its code.
type armLookup struct {
	*arm
	book   *codebook
	shift  uint
	finder *keymap.Finder
	picks  []int32
}

// maxCodeBits leaves the sign free, and keeps codes within what keymap packs.
const maxCodeBits = 59

// maxMeasuredSpread is how many codes for one group the columns that only
// arguments read may bring about. With more, the partial state would swell.
const maxMeasuredSpread = 4

func (s *star) step(ordinary []step, partials *folder) step {
	return func(w *worker, next operator) operator {
		var fallback operator
		f := s.newFolder(w, partials)
		return func(in *frame) error {
			// An expression may fail on a row that the joins would have removed.
			if f != nil && f.fold(in) == nil {
				return nil
			}
			if fallback == nil {
				fallback = chain(w, ordinary, next)
			}
			return fallback(in)
		}
	}
}

// newFolder returns nil if the dimensions, as they have turned out, do not suit a star.
func (s *star) newFolder(w *worker, partials *folder) *starFolder {
	f := &starFolder{star: s, w: w, codes: vector.Vector{Type: vector.Of(vector.BigInt)}}
	var joinKeys []expr.Expr
	for _, a := range s.arms {
		l := a.lookup()
		if l == nil {
			return nil
		}
		f.lookups, joinKeys = append(f.lookups, l), append(joinKeys, a.keys...)
	}
	shift := uint(0)
	for _, l := range f.lookups {
		l.shift, shift = shift, shift+l.bits()
	}
	if shift > maxCodeBits {
		return nil
	}
	inputs, keyTypes := make([]expr.Expr, len(s.exprs)), []vector.Type{f.codes.Type}
	for _, k := range s.node.Keys {
		if s.onFacts(s.exprs[k]) {
			f.factKeys, keyTypes = append(f.factKeys, k), append(keyTypes, s.exprs[k].Type())
		}
	}
	for _, call := range s.node.Calls {
		f.args = appendNew(f.args, call.Args...)
	}
	for _, col := range slices.Concat(f.factKeys, f.args) {
		inputs[col] = s.exprs[col]
	}
	f.joinKeys, f.inputs = newProjector(w, joinKeys), newProjector(w, inputs)
	f.partial = partials.newPartial(keyTypes)
	f.partial.translate = f.translate
	return f
}

func (a *arm) lookup() *armLookup {
	x := a.dimension.index
	if x == nil || x.starts != nil || len(x.weights) > 0 || x.keys.Len() == 0 {
		return nil
	}
	// A code does not keep the sign of a zero.
	if slices.ContainsFunc(a.measured, func(c int) bool { return x.cols[c].Type.Layout() == vector.FloatLayout }) {
		return nil
	}
	l := &armLookup{arm: a, book: x.codebook(appendNew(slices.Clone(a.grouped), a.measured...))}
	if l.book.len > maxMeasuredSpread*x.codebook(a.grouped).len {
		return nil
	}
	if !l.book.dense {
		l.finder = x.keys.NewFinder()
	}
	return l
}

func (l *armLookup) bits() uint { return uint(bits.Len(uint(l.book.len - 1))) }

// probe adds the arm's code to codes, making them negative where it has none.
func (l *armLookup) probe(codes []int64, keys []*vector.Vector) {
	book := l.book
	if !book.dense {
		l.picks = vector.Grow(l.picks, len(codes))
		l.finder.Find(keys, l.picks)
		for i, row := range l.picks {
			codes[i] |= int64(book.codes[min(uint32(row), uint32(len(book.codes)-1))]) << l.shift
		}
		return
	}
	simd.Probe(codes, keys[0].Ints, book.low, book.codes, l.shift)
	// The slot of a NULL holds zero, which is seldom a key.
	if zero := uint64(-book.low); zero < uint64(len(book.codes)) && book.codes[zero] >= 0 {
		for i, null := range vector.Flags(keys[0].Nulls) {
			codes[i] |= -int64(null)
		}
	}
}

// pick returns the arm's part of each code. A row that joins nothing gets any.
func (l *armLookup) pick(codes []int64) []int32 {
	l.picks = vector.Grow(l.picks, len(codes))
	mask, last := int64(1)<<l.bits()-1, int64(l.book.len-1)
	for i, code := range codes {
		l.picks[i] = int32(min(code>>l.shift&mask, last))
	}
	return l.picks
}

// fold adds a frame of facts to the partial state, or on an error changes nothing.
func (f *starFolder) fold(in *frame) error {
	joined, err := f.join(in)
	if err != nil || joined == 0 {
		return err
	}
	// Rows that join nothing go to a group that is never written, unless there
	// are so many that gathering the others is cheaper.
	var rows []int32
	if joined < in.len/2 {
		f.rows = vector.Grow(f.rows, in.len)
		codes, kept := f.codes.Ints, 0
		for i, code := range codes {
			codes[kept], f.rows[kept] = code, int32(i)
			kept += int(code>>63) + 1
		}
		f.codes.Ints, rows = codes[:kept], f.rows[:kept]
	}
	f.w.pick(&f.kept, in, rows)
	for _, l := range f.lookups {
		f.kept.cols = append(f.kept.cols, make([]*column, len(l.book.values))...)
		if len(l.measured) > 0 {
			picks := f.w.selection(nil, l.pick(f.codes.Ints))
			for _, c := range l.measured {
				f.kept.cols[l.first+c] = f.w.column(l.book.values[c], picks)
			}
		}
	}
	inputs, err := f.inputs.project(&f.kept)
	if err != nil {
		return err
	}
	f.keys = append(f.keys[:0], &f.codes)
	for _, k := range f.factKeys {
		f.keys = append(f.keys, inputs.cols[k].get())
	}
	f.partial.add(f.keys, inputs.batch(&f.batch, f.args), (*aggstate.Partial).Add)
	return nil
}

// join sets f.codes, and returns how many rows found all their dimensions.
func (f *starFolder) join(in *frame) (joined int, _ error) {
	keys, err := f.joinKeys.project(in)
	if err != nil {
		return 0, err
	}
	f.codes.Resize(in.len)
	codes, cols := f.codes.Ints, keys.cols
	clear(codes)
	for _, l := range f.lookups {
		f.keys = f.keys[:0]
		for range l.keys {
			f.keys, cols = append(f.keys, cols[0].get()), cols[1:]
		}
		l.probe(codes, f.keys)
	}
	joined = len(codes)
	for i, code := range codes {
		codes[i] = code | code>>63
		joined += int(code >> 63)
	}
	return joined, nil
}

// translate turns the partial state's keys into the aggregate's.
func (f *starFolder) translate(keys []*vector.Vector, n int) (cols []*vector.Vector, void []bool) {
	codes, factKeys := keys[0].Ints, keys[1:]
	void = make([]bool, n)
	for i, code := range codes {
		void[i] = code < 0
	}
	for _, k := range f.node.Keys {
		if f.onFacts(f.exprs[k]) {
			cols, factKeys = append(cols, factKeys[0]), factKeys[1:]
			continue
		}
		at := f.exprs[k].(*expr.Column).Index
		l := f.lookups[slices.Index(f.arms, f.armOf(at))]
		col := &vector.Vector{}
		col.Gather(l.book.values[at-l.first], l.pick(codes))
		cols = append(cols, col)
	}
	return cols, void
}
