package pq

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/alloctest"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// The seeds are files of one small column, so that most changes land in something
// that is decoded.

// fuzzRead reads a column, and fails for a panic, an error that does not name the
// file, or an outsized allocation.
func fuzzRead(t *testing.T, rd *Reader, data []byte, columns int, want Want) {
	check := func(err error) {
		if err != nil {
			requireBlamed(t, err)
		}
	}
	alloctest.Within(t, 128<<20, func() {
		r := bytes.NewReader(data)
		f, err := Open(r, int64(len(data)), "bad.parquet")
		if check(err); err != nil || len(f.columns) != columns {
			return
		}
		for g, group := range f.RowGroups {
			// A few bytes can rightly hold a great many values.
			if slices.ContainsFunc(group.chunks, func(c chunk) bool { return c.values > 1<<16 || c.uncompressed > 16<<20 }) || group.Rows > 1<<16 {
				return
			}
			if !want.Type.IsNested() && want.Type.Kind != vector.Variant {
				_, err = rd.MatchingPages(r, f, g, want, func(lo, hi int64) bool { return lo < hi })
				check(err)
			}
			for _, rows := range []Rows{All, {{1, 2}, {17, 18}}, {{2, 4}, {5, 7}}, {{9, 20}}} {
				check(rd.Read(t.Context(), r, f, g, []Want{want}, rows, encodeRows))
			}
		}
	})
}

// FuzzRead starts from every form in every encoding. The codecs and the versions
// of pages take turns.
func FuzzRead(f *testing.F) {
	c, all, n := compress.Codecs, forms(), 0
	codecs := []compress.Compression{c.Snappy, c.Zstd, c.Lz4Raw, c.Gzip, c.Brotli}
	for i, form := range all {
		for _, encoding := range append(encodingsOf(form.physical), parquet.Encodings.RLEDict) {
			options := []parquet.WriterProperty{
				parquet.WithDataPageVersion([]parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}[n%2]),
				parquet.WithDictionaryDefault(encoding == parquet.Encodings.RLEDict), parquet.WithPageIndexEnabled(n%3 == 0),
				parquet.WithDataPageSize(40), parquet.WithBatchSize(12), parquet.WithCompressionLevel(1),
			}
			if encoding != parquet.Encodings.RLEDict {
				options = append(options, parquet.WithEncoding(encoding))
			}
			if n++; n%7 == 0 {
				options = append(options, parquet.WithCompression(codecs[n/7%len(codecs)]))
			}
			data, _ := writeArrow(f, all[i:i+1], shape{rows: 24, groupRows: 24, distinct: 9, nulls: []float64{-1, 0.2, 0.2, 0, 0.2}[n%5], seed: uint64(n)}, options...)
			f.Add(uint8(i), data)
		}
	}
	rd := NewReader()
	f.Fuzz(func(t *testing.T, form uint8, data []byte) {
		fuzzRead(t, rd, data, 1, Want{Type: all[int(form)%len(all)].as})
	})
}

// FuzzNested starts from lists, maps, structs and a shredded variant.
func FuzzNested(f *testing.F) {
	var wants []Want
	var columns []int
	add := func(data []byte, want Want) {
		f.Add(uint8(len(wants)), data)
		wants, columns = append(wants, want), append(columns, len(open(f, data).columns))
	}
	for seed := range uint64(24) {
		if data, want, _ := randomNestedFile(f, seed, 20); len(data) < 4<<10 {
			add(data, want)
		}
	}
	shredded := []*stripe{{}, {}, {}, {}}
	for i := range int64(20) {
		_, metadata, value := fromJSON(f, fmt.Sprintf(`{"note": [%d, "x"]}`, i))
		shredded[0].add(1, 0, metadata)
		shredded[1].add(2, 0, value)
		shredded[2].add(2, 0, nil)
		shredded[3].add(3, 0, i)
	}
	for _, as := range []vector.Type{narrowed(), narrowed("amount"), narrowed("note")} {
		add(writeStripes(f, shreddedAmount("v"), shredded, 20), Want{Type: as})
	}
	rd := NewReader()
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		i := int(which) % len(wants)
		fuzzRead(t, rd, data, columns[i], wants[i])
	})
}

// FuzzCodecs reaches the deprecated LZ4 too, which no writer at hand makes.
func FuzzCodecs(f *testing.F) {
	plain := bytes.Repeat([]byte("abcdefg"), 20)
	for _, kind := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Zstd, compress.Codecs.Lz4Raw, compress.Codecs.Gzip, compress.Codecs.Brotli} {
		codec, err := compress.GetCodec(kind)
		require.NoError(f, err)
		packed := codec.Encode(make([]byte, codec.CompressBound(int64(len(plain)))), plain)
		f.Add(uint8(kind), uint16(len(plain)), packed)
		if kind == compress.Codecs.Lz4Raw {
			f.Add(uint8(format.Lz4), uint16(len(plain)), append([]byte{0, 0, 0, byte(len(plain)), 0, 0, 0, byte(len(packed))}, packed...))
		}
	}
	var c codecs
	f.Fuzz(func(t *testing.T, codec uint8, size uint16, src []byte) {
		alloctest.Within(t, 64<<20, func() {
			err := c.decompress(format.CompressionCodec(codec%8), padded(nil, int(size)), src)
			require.NotEqual(t, fault.Internal, fault.CodeOf(err))
		})
	})
}
