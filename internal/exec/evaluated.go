package exec

import (
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// netted returns a maker of streams that give the rows of streams, less those
// that cancel. The work is done once, and only if the result is asked for.
func (r *run) netted(types []vector.Type, streams func() []*stream) func() []*stream {
	var (
		rows    *collector
		netting *stage
	)
	whole := newCodec(types, firstColumns(len(types)), nil)
	return func() []*stream {
		if netting == nil {
			rows = r.newCollector(store.Sum)
			netting = r.collectRows(rows, streams(), len(types))
		}
		return []*stream{{needs: []*stage{netting}, tasks: func() []task { return whole.scanTasks(rows.sealed) }}}
	}
}

// evaluated is a stateful operator whose rows are computed from its state when
// they are wanted.
type evaluated struct {
	state
	// whole gives the rows before or after the change.
	whole func(version) []*stream
	// moved gives the difference. It is for an input that has changed.
	moved func() []*stream
}

func (e *evaluated) streams(v version) []*stream {
	if v == difference {
		return e.moved()
	}
	return e.whole(v)
}

// subtract returns the streams of rows(after) − rows(before).
func subtract(rows func(version) []*stream) []*stream {
	return append(rows(after), then(rows(before), negating)...)
}
