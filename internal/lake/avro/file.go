package avro

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"
)

const (
	magic    = "Obj\x01"
	syncSize = 16
	// The limits on bytes are on what a block, and a whole file, decompress to.
	maxBlockBytes = 64 << 20
	maxFileBytes  = 1 << 30
	maxValues     = 2_000_000
	maxHeaderKeys = 1000
)

var errMalformed = errors.New("its Avro data is cut short or malformed")

// ErrLimit is wrapped by the error for a file that may be sound, but is too large.
var ErrLimit = errors.New("it is past a limit")

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%w: %s is larger than %d MiB", ErrLimit, what, limit>>20)
}

// schemas remembers parsed schemas by their text. A table's manifests share a
// few, and parsing one costs more than reading a small manifest.
var schemas, _ = lru.New[string, *Type](256) // fails only for a size below 1

// File is an Avro container.
type File struct {
	Header map[string][]byte
	// Decoded is the size of the blocks read so far, once decompressed.
	Decoded int

	schema     *Type
	sync, body []byte
}

// Open reads the header of a container.
func Open(data []byte) (*File, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return nil, errors.New("it is not an Avro file")
	}
	d, f := Decoder{rest: rest}, &File{Header: map[string][]byte{}}
	d.blocks(func() {
		key := string(d.bytes())
		if f.Header[key] = d.bytes(); len(f.Header) > maxHeaderKeys {
			d.fail()
		}
	})
	f.sync = d.take(syncSize)
	if f.body = d.rest; d.bad {
		return nil, errMalformed
	}
	text := bytes.TrimSpace(f.Header["avro.schema"])
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("its Avro schema is larger than %d KiB", maxSchemaBytes>>10)
	}
	if f.schema, ok = schemas.Get(string(text)); !ok {
		var err error
		if f.schema, err = (names{}).parse(text, 0); err != nil {
			return nil, fmt.Errorf("its Avro schema is invalid: %w", err)
		}
		schemas.Add(string(text), f.schema)
	}
	return f, nil
}

// Each calls read for each value of the file. The bytes that read gets from
// the decoder stay valid.
func (f *File) Each(read func(d *Decoder, t *Type) error) error {
	file := Decoder{rest: f.body}
	for values := int64(0); len(file.rest) > 0; {
		count, packed := file.long(), file.bytes()
		if !bytes.Equal(file.take(syncSize), f.sync) || count < 0 {
			return errMalformed
		}
		block, err := decompress(string(f.Header["avro.codec"]), packed)
		if err != nil {
			return fmt.Errorf("an Avro block cannot be decompressed: %w", err)
		}
		if count > int64(len(block)) {
			return errMalformed
		}
		if f.Decoded += len(block); f.Decoded > maxFileBytes {
			return tooLarge("its content", maxFileBytes)
		}
		if values += count; values > maxValues {
			return fmt.Errorf("%w: it has more than %d entries", ErrLimit, maxValues)
		}
		d := Decoder{rest: block}
		for range count {
			err := read(&d, f.schema)
			if d.bad {
				return errMalformed
			}
			if err != nil {
				return err
			}
		}
		if len(d.rest) > 0 {
			return errMalformed
		}
	}
	return nil
}

var (
	// Some writers make a block of every record, so inflaters are reused.
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
	// With one thread a decoder starts no goroutine, and needs no Close.
	zstdReaders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2*maxBlockBytes)) // the options are valid
		return r
	}}
)

func decompress(codec string, packed []byte) ([]byte, error) {
	switch codec {
	case "", "null":
		return packed, nil
	case "deflate":
		r := inflaters.Get().(io.Reader)
		defer inflaters.Put(r)
		if err := r.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
			return nil, err
		}
		return readBlock(r)
	case "snappy":
		if size, n := binary.Uvarint(packed); n > 0 && size > maxBlockBytes {
			return nil, tooLarge("a block", maxBlockBytes)
		}
		return ocf.SnappyCodec().(ocf.BoundedDecompressor).DecompressBounded(packed, maxBlockBytes)
	case "zstandard":
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		if err := r.Reset(bytes.NewReader(packed)); err != nil {
			return nil, err
		}
		return readBlock(r)
	default:
		return nil, fmt.Errorf("the codec %q is not supported", codec)
	}
}

func readBlock(r io.Reader) ([]byte, error) {
	block, err := io.ReadAll(io.LimitReader(r, maxBlockBytes+1))
	if len(block) > maxBlockBytes {
		return nil, tooLarge("a block", maxBlockBytes)
	}
	return block, err
}
