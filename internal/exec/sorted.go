package exec

import (
	"encoding/binary"
	"math"

	"github.com/mvd/mvd/internal/fault"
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
