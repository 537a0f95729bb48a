package pq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"
)

// The encodings in this file cannot be entered in the middle, or are rare. A
// page of them is rewritten as PLAIN, and read as any other. parquet-go's own
// decoders of them trust the counts in their input.

var errDeltas = errors.New("a delta-encoded page is malformed")

// transcode returns the n values of src as PLAIN, in the memory of dst.
func (s *scratch) transcode(dst, src []byte, encoding format.Encoding, col *column, n int) ([]byte, error) {
	physical := col.Type.V
	_, width := storedForm(col, annotation{})
	switch {
	case n > maxPageBytes/8: // lengths and deltas are unpacked to 64 bits
		return nil, tooLarge("a page", maxPageBytes)
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		var err error
		if s.ints, _, err = appendDeltas(s.ints[:0], src, n); err != nil {
			return nil, err
		}
		dst = padded(dst, n*width)
		for i, x := range s.ints {
			// The high half of a 32-bit value is overwritten by the next one.
			binary.LittleEndian.PutUint64(dst[i*width:i*width+8], uint64(x))
		}
		return dst, nil
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray,
		encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		return s.deltaStrings(dst[:0], src, encoding == format.DeltaByteArray, width, n)
	case encoding == format.ByteStreamSplit && width > 0:
		if len(src) != n*width {
			return nil, errTooFewValues
		}
		dst = padded(dst, len(src))
		for stream := range width {
			for i, b := range src[stream*n : (stream+1)*n] {
				dst[i*width+stream] = b
			}
		}
		return dst, nil
	default:
		return nil, fmt.Errorf("encoding %d (%s) is not one of %s values", encoding, encoding, physical)
	}
}

// deltaStrings decodes strings stored as lengths and then bytes. If prefixed,
// each first repeats some bytes of the one before.
func (s *scratch) deltaStrings(dst, src []byte, prefixed bool, width, n int) (_ []byte, err error) {
	s.ints = s.ints[:0]
	if prefixed {
		if s.ints, src, err = appendDeltas(s.ints, src, n); err != nil {
			return nil, err
		}
	}
	if s.ints, src, err = appendDeltas(s.ints, src, n); err != nil {
		return nil, err
	}
	var previous []byte
	for i, stored := range s.ints[len(s.ints)-n:] {
		prefix, suffix := 0, int(uint32(stored))
		if prefixed {
			prefix = int(uint32(s.ints[i]))
		}
		length := prefix + suffix
		if prefix > len(previous) || suffix > len(src) || width > 0 && length != width {
			return nil, errDeltas
		}
		if len(dst)+length > maxPageBytes {
			return nil, tooLarge("a page", maxPageBytes)
		}
		if width == 0 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(length))
		}
		dst = append(append(dst, previous[:prefix]...), src[:suffix]...)
		previous, src = dst[len(dst)-length:], src[suffix:]
	}
	return dst, nil
}

// appendDeltas decodes exactly n DELTA_BINARY_PACKED values from padded input,
// and returns what follows them. Of a 32-bit value only the low half is right.
func appendDeltas(dst []int64, src []byte, n int) (values []int64, rest []byte, err error) {
	w := thriftWalk{rest: src}
	signed := func() int64 { u := w.uvarint(); return int64(u>>1) ^ -int64(u&1) }
	blockSize, miniBlocks, total, last := w.uvarint(), w.uvarint(), w.uvarint(), signed()
	if w.err != nil || total != uint64(n) || miniBlocks == 0 || blockSize > math.MaxInt32 ||
		blockSize < miniBlocks || blockSize%(8*miniBlocks) != 0 {
		return nil, nil, errDeltas
	}
	each := int(blockSize / miniBlocks)
	dst, n = append(dst, last), n-1
	for n > 0 {
		least, widths := signed(), w.rest
		if w.skip(miniBlocks); w.err != nil {
			return nil, nil, errDeltas
		}
		for i := 0; i < int(miniBlocks) && n > 0; i++ {
			width, count := int(widths[i]), min(each, n)
			if width > 64 || count*width > 8*len(w.rest) {
				return nil, nil, errDeltas
			}
			dst = slices.Grow(dst, count)[:len(dst)+count]
			block := dst[len(dst)-count:]
			if width == 0 {
				clear(block)
			} else {
				bitpack.Unpack(block, w.rest, uint(width))
			}
			for j, delta := range block {
				last += least + delta
				block[j] = last
			}
			w.rest, n = w.rest[min(each/8*width, len(w.rest)):], n-count
		}
	}
	return dst, w.rest, nil
}
