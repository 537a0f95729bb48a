package avro

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/mvd/mvd/internal/alloctest"
)

func sized(b []byte) []byte { return append(binary.AppendVarint(nil, int64(len(b))), b...) }

// container returns a file whose blocks each claim count values.
func container(schema, codec string, count int64, blocks ...[]byte) []byte {
	sync := make([]byte, syncSize)
	file := slices.Concat([]byte(magic), []byte{4}, sized([]byte("avro.schema")), sized([]byte(schema)),
		sized([]byte("avro.codec")), sized([]byte(codec)), []byte{0}, sync)
	for _, block := range blocks {
		file = slices.Concat(binary.AppendVarint(file, count), sized(block), sync)
	}
	return file
}

// walk reads every value of a file in each way that its type allows.
func walk(data []byte) error {
	f, err := Open(data)
	if err != nil {
		return err
	}
	var read func(d *Decoder, t *Type)
	read = func(d *Decoder, t *Type) {
		switch t = d.branch(t); t.Kind {
		case Record:
			for _, field := range d.Fields(t) {
				read(d, field.Type)
			}
		case Array:
			aside := *d
			aside.IntMap(t).Get(2)
			d.Each(t, func(element *Type) { read(d, element) })
		case Map:
			d.Skip(t)
		default:
			d.Scalar(t)
		}
	}
	return f.Each(func(d *Decoder, t *Type) error {
		read(d, t)
		return nil
	})
}

const everyType = `{"type":"record","name":"r","fields":[{"name":"a","field-id":1,"type":["null",{"type":"int","logicalType":"date"}]},
{"name":"b","type":{"type":"array","items":{"type":"record","name":"e","fields":[{"name":"key","type":"int"},{"name":"value","type":"bytes"}]}}},
{"name":"c","type":{"type":"map","values":"e"}},{"name":"d","type":{"type":"fixed","name":"f","size":2}},
{"name":"e","type":"boolean"},{"name":"f","type":"float"},{"name":"g","type":"double"},{"name":"h","type":{"type":"enum","name":"n"}}]}`

func FuzzContainer(f *testing.F) {
	value := slices.Concat([]byte{2, 6, 2, 4, 2, 'x', 0, 1, 8, 2, 'k', 2, 0, 0, 'a', 'b', 1}, make([]byte, 4+8+1))
	seeds := [][]byte{container(everyType, "null", 1, value, value)}
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		packed, err := codec.Compress(bytes.Repeat(value, 3))
		require.NoError(f, err)
		seeds = append(seeds, container(everyType, codec.Name(), 3, packed))
	}
	for _, seed := range seeds {
		require.NoError(f, walk(seed))
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Within(t, 6*maxBlockBytes, func() { _ = walk(data) }) // any error is a refusal
	})
}

func TestLimits(t *testing.T) {
	doubling := `{"type":"record","name":"r0","fields":[]}`
	for i := 1; i < 30; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"r%d","fields":[{"type":%s},{"type":"r%d"}]}`, i, doubling, i-1)
	}
	// Pieces of a deflate stream that were flushed can be repeated.
	var piece bytes.Buffer
	w, err := flate.NewWriter(&piece, flate.BestCompression)
	require.NoError(t, err)
	_, err = w.Write(make([]byte, 1<<20))
	require.NoError(t, err)
	require.NoError(t, w.Flush())
	zstdZeros := append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 0x38}, bytes.Repeat([]byte{2, 0, 0x10, 0}, 1<<15)...)
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"deep schema":      {container(strings.Repeat("[", 5000)+`"int"`+strings.Repeat("]", 5000), "null", 0), "levels deep"},
		"long schema":      {container(`"`+strings.Repeat("x", maxSchemaBytes)+`"`, "null", 0), "larger than"},
		"doubling schema":  {container(doubling, "null", 1, []byte{0}), "types"},
		"empty elements":   {container(`{"type":"array","items":"null"}`, "null", 1, []byte{2, 0}), "malformed"},
		"too many records": {container(`"int"`, "null", maxValues/2+1, make([]byte, maxValues/2+1), make([]byte, maxValues/2+1)), "entries"},
		"4 GB of deflate":  {container(`"int"`, "deflate", 1, bytes.Repeat(piece.Bytes(), 4<<10)), "larger than"},
		"4 GB of zstd":     {container(`"int"`, "zstandard", 1, zstdZeros), "larger than"},
		"4 GB of snappy":   {container(`"int"`, "snappy", 1, []byte{0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0, 0, 0}), "larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			alloctest.Within(t, 3*maxBlockBytes, func() { require.ErrorContains(t, walk(c.file), c.want) })
		})
	}
}
