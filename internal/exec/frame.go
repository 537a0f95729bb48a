package exec

import (
	"sync"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/vector"
)

// frame is a batch on its way through a stream. A filter or a join does not
// copy values: it notes which rows remain, and a column is gathered only when
// something reads it.
type frame struct {
	cols []*column
	len  int
	// weights and weight are as in [vector.Batch].
	weights []int64
	weight  int64

	weightBuffer []int64
}

// column is some rows of a vector.
type column struct {
	from *vector.Vector
	// rows is nil when from is the column itself.
	rows   *selection
	buffer vector.Vector
}

// selection is a list of row numbers: picks itself, or if there is an earlier
// selection, the entries of that one which picks names.
type selection struct {
	earlier *selection
	picks   []int32
	buffer  []int32
}

func (s *selection) get() []int32 {
	if s.earlier != nil {
		s.buffer = vector.Grow(s.buffer, len(s.picks))
		vector.Take(s.buffer, s.earlier.get(), s.picks)
		s.earlier, s.picks = nil, s.buffer
	}
	return s.picks
}

func (c *column) get() *vector.Vector {
	if c.rows != nil {
		c.buffer.Gather(c.from, c.rows.get())
		c.from, c.rows = &c.buffer, nil
	}
	return c.from
}

// gather makes dst as long as the frame is wide, and fills in the wanted columns.
func (f *frame) gather(dst []*vector.Vector, wanted []int) []*vector.Vector {
	dst = vector.Grow(dst, len(f.cols))
	for _, c := range wanted {
		dst[c] = f.cols[c].get()
	}
	return dst
}

// list returns the wanted columns, in that order, in the memory of dst.
func (f *frame) list(dst []*vector.Vector, wanted []int) []*vector.Vector {
	dst = dst[:0]
	for _, c := range wanted {
		dst = append(dst, f.cols[c].get())
	}
	return dst
}

// batch makes b the frame, with only the wanted columns filled in.
func (f *frame) batch(b *vector.Batch, wanted []int) *vector.Batch {
	b.Cols, b.Len, b.Weights, b.Weight = f.gather(b.Cols, wanted), f.len, f.weights, f.weight
	return b
}

func (f *frame) weightAt(i int) int64 {
	if len(f.weights) > 0 {
		return f.weights[i]
	}
	return f.weight
}

// reset gives f the rows and weights of in, and no columns.
func (f *frame) reset(in *frame) {
	f.cols, f.len, f.weights, f.weight = f.cols[:0], in.len, in.weights, in.weight
}

// worker is the working memory of one goroutine. Columns and selections come
// from stacks that all streams share, so the same few buffers stay in the
// processor's cache however many views a batch visits.
type worker struct {
	lane   int
	reader *delta.Reader
	// encoder is for sinks, which call no other operator.
	encoder vector.Encoder

	columns    []*column
	selections []*selection
	used       mark
	composed   [][2]*selection
}

// mark is a height of a worker's stacks. Setting worker.used back to it frees
// what was taken since.
type mark struct{ columns, selections int }

func (w *worker) column(from *vector.Vector, rows *selection) *column {
	if w.used.columns == len(w.columns) {
		w.columns = append(w.columns, &column{})
	}
	c := w.columns[w.used.columns]
	w.used.columns++
	c.from, c.rows = from, rows
	return c
}

func (w *worker) selection(earlier *selection, picks []int32) *selection {
	if w.used.selections == len(w.selections) {
		w.selections = append(w.selections, &selection{})
	}
	s := w.selections[w.used.selections]
	w.used.selections++
	s.earlier, s.picks = earlier, picks
	return s
}

// pick makes out the given rows of in; nil stands for all of them.
func (w *worker) pick(out, in *frame, rows []int32) {
	out.reset(in)
	if rows == nil {
		out.cols = append(out.cols, in.cols...)
		return
	}
	out.len = len(rows)
	if len(in.weights) > 0 {
		out.weightBuffer = vector.Grow(out.weightBuffer, len(rows))
		vector.Take(out.weightBuffer, in.weights, rows)
		out.weights = out.weightBuffer
	}
	w.composed = w.composed[:0]
	for _, c := range in.cols {
		out.cols = append(out.cols, w.column(c.from, w.compose(c.rows, rows)))
	}
}

// compose returns the selection of rows after earlier, made once for all the
// columns of a pick.
func (w *worker) compose(earlier *selection, rows []int32) *selection {
	for _, pair := range w.composed {
		if pair[0] == earlier {
			return pair[1]
		}
	}
	s := w.selection(earlier, rows)
	w.composed = append(w.composed, [2]*selection{earlier, s})
	return s
}

// workerPool keeps workers, and so their buffers, between runs.
type workerPool struct {
	mu   sync.Mutex
	idle []*worker
}

func (p *workerPool) take(n int) []*worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	workers := p.idle
	p.idle = nil
	for len(workers) < n {
		workers = append(workers, &worker{lane: len(workers), reader: delta.NewReader()})
	}
	return workers
}

func (p *workerPool) give(workers []*worker) {
	for _, w := range workers {
		for _, c := range w.columns {
			c.from, c.buffer.Dict = nil, nil
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = workers
}
