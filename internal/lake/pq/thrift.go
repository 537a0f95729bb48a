package pq

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

var (
	errTruncated = errors.New("it is cut short")
	errMalformed = errors.New("it is malformed")
	errLongList  = fmt.Errorf("it has a list of more than %d items", maxThriftList)
)

// thriftDecoder decodes Parquet's metadata structures. The zero value is ready.
type thriftDecoder struct {
	reader  thrift.BytesReader
	decoder *thrift.Decoder
}

// decode fills the structure that into points at from the start of data, and
// returns the bytes used. Byte slices in the result may point into data.
//
// The library allocates whatever length a list claims, and recurses without
// limit, so the structure is first walked to see that it is all there.
func (d *thriftDecoder) decode(data []byte, into any) (int, error) {
	w := thriftWalk{rest: data}
	if w.value(compactStruct, 0); w.err != nil {
		return 0, w.err
	}
	if d.reader == nil {
		d.reader = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
		d.decoder = thrift.NewDecoder(d.reader)
	}
	n := len(data) - len(w.rest)
	d.reader.ResetBytes(data[:n])
	return n, d.decoder.Decode(into)
}

// The type codes of Thrift's compact protocol.
const (
	compactStop = iota
	compactTrue
	compactFalse
	compactByte
	compactI16
	compactI32
	compactI64
	compactDouble
	compactBinary
	compactList
	compactSet
	compactMap // Parquet has none
	compactStruct

	maxThriftDepth = 32
	// maxThriftList bounds the fields of a schema, the row groups of a file and
	// the pages of a chunk. An item of one byte can take a hundred in memory.
	maxThriftList = 1 << 20
)

// thriftWalk steps over values. After an error it reads only zeros.
type thriftWalk struct {
	rest []byte
	err  error
}

func (w *thriftWalk) fail(err error) {
	if w.err == nil {
		w.rest, w.err = nil, err
	}
}

func (w *thriftWalk) skip(n uint64) {
	if n > uint64(len(w.rest)) {
		w.fail(errTruncated)
		return
	}
	w.rest = w.rest[n:]
}

func (w *thriftWalk) nibbles() (high, low byte) {
	if len(w.rest) > 0 {
		high, low = w.rest[0]>>4, w.rest[0]&15
	}
	w.skip(1)
	return high, low
}

func (w *thriftWalk) uvarint() uint64 {
	x, n := binary.Uvarint(w.rest)
	if n <= 0 {
		w.fail(errTruncated)
		return 0
	}
	w.rest = w.rest[n:]
	return x
}

func (w *thriftWalk) value(kind byte, depth int) {
	if depth > maxThriftDepth {
		w.fail(errMalformed)
		return
	}
	switch kind {
	case compactTrue, compactFalse, compactByte:
		w.skip(1)
	case compactI16, compactI32, compactI64:
		w.uvarint()
	case compactDouble:
		w.skip(8)
	case compactBinary:
		w.skip(w.uvarint())
	case compactList, compactSet:
		for n, element := w.list(); n > 0 && w.err == nil; n-- {
			w.value(element, depth+1)
		}
	case compactStruct:
		for {
			step, field := w.nibbles()
			if step == 0 && field == compactStop {
				return
			}
			if step == 0 {
				w.uvarint()
			}
			if field != compactTrue && field != compactFalse { // a field's header holds its truth
				w.value(field, depth+1)
			}
		}
	default:
		w.fail(errMalformed)
	}
}

// list reads the length of a list and the type of its elements.
func (w *thriftWalk) list() (n uint64, element byte) {
	short, element := w.nibbles()
	if n = uint64(short); short == 15 {
		n = w.uvarint()
	}
	if n > maxThriftList {
		w.fail(errLongList)
	}
	return n, element
}

// fields offers each field of a structure to read, and steps over those that it
// declines. required has a bit for each id that must be there.
func (w *thriftWalk) fields(required uint64, read func(id int, kind byte) bool) {
	for id := 0; ; {
		step, kind := w.nibbles()
		if step == 0 && kind == compactStop {
			break
		}
		if id += int(step); step == 0 {
			id = int(w.int32(compactI16))
		}
		required &^= 1 << uint(id)
		if !read(id, kind) && kind != compactTrue && kind != compactFalse {
			w.value(kind, 1)
		}
	}
	if required != 0 {
		w.fail(errMalformed)
	}
}

// structs calls read at the start of each structure of a list.
func (w *thriftWalk) structs(kind byte, read func()) {
	w.expect(kind, compactList)
	for n, element := w.list(); n > 0 && w.err == nil; n-- {
		w.expect(element, compactStruct)
		read()
	}
}

func (w *thriftWalk) expect(kind, want byte) {
	if kind != want {
		w.fail(errMalformed)
	}
}

// int64 reads an integer of any size, since all are stored alike.
func (w *thriftWalk) int64(kind byte) int64 {
	if kind < compactI16 || kind > compactI64 {
		w.fail(errMalformed)
	}
	x := w.uvarint()
	return int64(x>>1) ^ -int64(x&1)
}

func (w *thriftWalk) int32(kind byte) int32 {
	x := w.int64(kind)
	if x != int64(int32(x)) {
		w.fail(errMalformed)
	}
	return int32(x)
}

func (w *thriftWalk) binary(kind byte) []byte {
	w.expect(kind, compactBinary)
	n := w.uvarint()
	value := w.rest[:min(n, uint64(len(w.rest)))]
	w.skip(n)
	return value
}
