// Package puffin decodes deletion vectors. A manifest says where in a Puffin file
// each one lies, so the file's footer is never read.
package puffin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const magic = "\xd1\xd3\x39\x64"

// DecodeVector decodes a blob of type deletion-vector-v1 that has count positions:
// a length, a magic number, a portable bitmap, and a checksum of those two.
func DecodeVector(blob []byte, count int64) (*roaring64.Bitmap, error) {
	if len(blob) < 12 || int64(binary.BigEndian.Uint32(blob)) != int64(len(blob)-8) || string(blob[4:8]) != magic {
		return nil, errors.New("there is no deletion vector where its manifest says")
	}
	body, sum := blob[4:len(blob)-4], binary.BigEndian.Uint32(blob[len(blob)-4:])
	if crc32.ChecksumIEEE(body) != sum {
		return nil, errors.New("a deletion vector fails its checksum")
	}
	bitmap, set := body[len(magic):], roaring64.New()
	if !wellFormed(bitmap) {
		return nil, errors.New("a deletion vector is malformed")
	}
	if _, err := set.ReadPortableFrom(bytes.NewReader(bitmap)); err != nil {
		return nil, fmt.Errorf("a deletion vector is malformed: %w", err)
	}
	if n := set.GetCardinality(); n != uint64(count) {
		return nil, fmt.Errorf("a deletion vector has %d positions, but its manifest says %d", n, count)
	}
	return set, nil
}

// wellFormed reports whether a portable bitmap is whole, in order, and counts its
// positions rightly. The library takes all that on trust when it reads, and its own
// validation is quadratic in the runs of a container.
func wellFormed(bitmap []byte) bool {
	w := walk{rest: bitmap}
	buckets := w.take(8)
	if w.bad {
		return false
	}
	for n := binary.LittleEndian.Uint64(buckets); n > 0 && !w.bad; n-- {
		w.take(4) // the high halves, whose order the library does check
		w.bucket()
	}
	return !w.bad
}

// The constants of Roaring's format.
const (
	cookieWithoutRuns = 12346
	cookieWithRuns    = 12347
	offsetsFrom       = 4 // containers
	maxArray          = 4096
	containerBits     = 1 << 16
)

// walk steps through a bitmap. Once it is bad it reads only zeros.
type walk struct {
	rest []byte
	bad  bool
}

func (w *walk) require(ok bool) {
	if !ok {
		w.rest, w.bad = nil, true
	}
}

func (w *walk) take(n int) (b []byte) {
	if w.require(n <= len(w.rest)); !w.bad {
		b, w.rest = w.rest[:n], w.rest[n:]
	}
	return b
}

func (w *walk) uint16() int {
	if b := w.take(2); !w.bad {
		return int(binary.LittleEndian.Uint16(b))
	}
	return 0
}

// bucket passes over a 32-bit bitmap.
func (w *walk) bucket() {
	var isRun []byte
	cookie, containers := w.uint16(), w.uint16()+1
	if cookie == cookieWithRuns {
		isRun = w.take((containers + 7) / 8)
	} else {
		w.require(cookie == cookieWithoutRuns && containers == 1)
		containers = w.uint16() | w.uint16()<<16
	}
	header := walk{rest: w.take(4 * containers)}
	if isRun == nil || containers >= offsetsFrom {
		w.take(4 * containers)
	}
	for i, last := 0, -1; i < containers && !w.bad; i++ {
		key, count := header.uint16(), header.uint16()+1
		w.require(key > last)
		switch last = key; {
		case isRun != nil && isRun[i/8]>>(i%8)&1 == 1:
			w.runs(count)
		case count > maxArray:
			w.bitset(count)
		default:
			w.array(count)
		}
	}
}

func (w *walk) runs(count int) {
	for n, end := w.uint16(), -1; n > 0 && !w.bad; n-- {
		start, length := w.uint16(), w.uint16()+1
		w.require(start > end && start+length <= containerBits)
		end, count = start+length, count-length
	}
	w.require(count == 0)
}

func (w *walk) bitset(count int) {
	for b := w.take(containerBits / 8); len(b) > 0; b = b[8:] {
		count -= bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	w.require(count == 0)
}

func (w *walk) array(count int) {
	for last := -1; count > 0 && !w.bad; count-- {
		position := w.uint16()
		w.require(position > last)
		last = position
	}
}
