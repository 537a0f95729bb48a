package exec

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// stage gathers the rows of its streams into something that later stages read.
type stage struct {
	streams []*stream
	// sink makes one worker's consumer of rows, which all the streams share.
	sink func(*worker) operator
	// finish runs once the streams have.
	finish func(context.Context) error
	// after are stages that must end first, besides those that the streams need.
	after []*stage
	// expand, if set, gives the streams once the stages in after have ended.
	expand func() []*stream

	sinks []operator // by lane
	done  bool
	err   atomic.Pointer[error]
}

func (r *run) add(s *stage) *stage {
	s.sinks = make([]operator, len(r.workers))
	s.adopt(s.streams)
	r.stages = append(r.stages, s)
	return s
}

func (s *stage) adopt(streams []*stream) {
	s.streams = streams
	for _, st := range streams {
		st.stage = s
	}
}

// fail records the stage's first error.
func (s *stage) fail(err error) {
	if err != nil {
		s.err.CompareAndSwap(nil, &err)
	}
}

func (s *stage) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

// reaches calls visit for s and every stage that it rests on, once each.
func (s *stage) reaches(seen map[*stage]bool, visit func(*stage)) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	visit(s)
	for _, earlier := range s.after {
		earlier.reaches(seen, visit)
	}
	for _, st := range s.streams {
		for _, earlier := range st.needs {
			earlier.reaches(seen, visit)
		}
	}
}

// task is a piece of a source that one worker reads.
type task func(ctx context.Context, w *worker, emit func(*vector.Batch) error) error

// stream is a source of rows and the steps that they take to a stage.
type stream struct {
	// The source is either the fields of scan, or tasks.
	scan   *tableScan
	fields []vector.Field
	tasks  func() []task
	// viewRows, if the tasks read a view, counts its rows.
	viewRows *atomic.Int64
	// bounds and restriction say which rows of a scan can matter.
	bounds      []delta.Predicate
	restriction *restriction

	steps []step
	// needs are the stages whose results the source and the steps read; nil
	// entries stand for results that are there already.
	needs []*stage
	// idle, if set, says once the needs are met that there will be no rows.
	idle func() bool

	stage     *stage
	done      bool
	positions []int // of fields in the shared scan's batches
	heads     []head
}

// head is one worker's instance of a stream.
type head struct {
	first operator
	frame frame
}

// then returns the streams with a further step, which reads the results of needs.
func then(streams []*stream, next step, needs ...*stage) []*stream {
	extended := make([]*stream, len(streams))
	for i, st := range streams {
		longer := *st
		longer.steps = append(slices.Clip(st.steps), next)
		longer.needs = append(slices.Clip(st.needs), needs...)
		extended[i] = &longer
	}
	return extended
}

// push sends a batch down the stream. An error fails the stream's stage alone.
func (st *stream) push(w *worker, b *vector.Batch) {
	if b.Len > 0 && st.stage.err.Load() == nil {
		st.stage.fail(st.run(w, b))
	}
}

func (st *stream) run(w *worker, b *vector.Batch) (err error) {
	defer fault.Recover(&err)
	h := &st.heads[w.lane]
	if h.first == nil {
		sink := &st.stage.sinks[w.lane]
		if *sink == nil {
			*sink = st.stage.sink(w)
		}
		h.first = chain(w, st.steps, *sink)
	}
	w.used = mark{}
	f := &h.frame
	f.cols, f.len, f.weights, f.weight = f.cols[:0], b.Len, b.Weights, b.Weight
	if st.scan != nil {
		for _, p := range st.positions {
			f.cols = append(f.cols, w.column(b.Cols[p], nil))
		}
	} else {
		for _, col := range b.Cols {
			f.cols = append(f.cols, w.column(col, nil))
		}
	}
	return h.first(f)
}
