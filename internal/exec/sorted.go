package exec

import (
	"encoding/binary"
	"math"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// The store keeps the values of a key in byte order. A sorted value is a row's
// sort key, then the row, then the length of the sort key, so rows are read
// back in order, and ties fall by the rows' bytes.

// longSortKey, as a value's last byte, says that the length is in the four before it.
const longSortKey = math.MaxUint8

// finishSorted makes a sorted value of dst, which holds a sort key.
func finishSorted(dst, row []byte) []byte {
	size := len(dst)
	if dst = append(dst, row...); size < longSortKey {
		return append(dst, byte(size))
	}
	return append(binary.LittleEndian.AppendUint32(dst, uint32(size)), longSortKey)
}

// splitSorted returns the parts of a stored value that has the given weight.
func splitSorted(value []byte, weight int64) (sortKey, row []byte, err error) {
	end, size := len(value)-1, 0
	if end >= 0 {
		if size = int(value[end]); size == longSortKey && end >= 4 {
			end -= 4
			size = int(binary.LittleEndian.Uint32(value[end:]))
		}
	}
	switch {
	case size > end:
		return nil, nil, fault.New(fault.DamagedState, "a stored row is cut short")
	case weight < 0:
		return nil, nil, fault.New(fault.DamagedState, "a change removes a row that the view's state does not hold")
	}
	return value[:size], value[size:end], nil
}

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
