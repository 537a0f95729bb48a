package pq

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/testenv"
	"github.com/mvd/mvd/internal/vector"
)

// unchanged returns a type under which a column reads as it is stored, and the
// way to get that value from parquet-go's.
func unchanged(col *column) (vector.Type, func(parquetgo.Value) any) {
	note := annotationOf(col)
	number := func(v parquetgo.Value) int64 {
		switch {
		case v.Kind() == parquetgo.Int64:
			return v.Int64()
		case note.unsigned:
			return int64(v.Uint32())
		default:
			return int64(v.Int32())
		}
	}
	switch physical := col.Type.V; {
	case note.decimal:
		return vector.DecimalOf(38, note.scale), func(v parquetgo.Value) any {
			if physical == format.Int32 || physical == format.Int64 {
				return vector.Widen(number(v))
			}
			b := v.ByteArray()
			x := new(big.Int).SetBytes(b)
			wide, _ := vector.FromBig(x.Sub(x, new(big.Int).Lsh(big.NewInt(int64(b[0]>>7)), uint(8*len(b)))))
			return wide
		}
	case physical == format.Boolean:
		return vector.Of(vector.Bool), func(v parquetgo.Value) any { return int64(v.Byte()) }
	case physical == format.Float:
		return vector.Of(vector.Float), func(v parquetgo.Value) any { return int64(math.Float64bits(float64(v.Float()))) }
	case physical == format.Double:
		return vector.Of(vector.Double), func(v parquetgo.Value) any { return int64(math.Float64bits(v.Double())) }
	case physical == format.Int96:
		return vector.Of(vector.Timestamp), func(v parquetgo.Value) any {
			x := v.Int96()
			return (int64(x[2])-2440588)*86400e6 + (int64(x[1])<<32|int64(x[0]))/1000
		}
	case physical == format.Int32 || physical == format.Int64:
		return vector.Of(vector.BigInt), func(v parquetgo.Value) any { return number(v) }
	default:
		return vector.Of(vector.Binary), func(v parquetgo.Value) any { return string(v.ByteArray()) }
	}
}

// TestFilesOfOtherPrograms compares every flat column of the tables written by
// Spark, Impala, DuckDB and others with parquet-go's reading of it.
func TestFilesOfOtherPrograms(t *testing.T) {
	corpus := testenv.Tables(t)
	rd, columns := NewReader(), 0
	require.NoError(t, fs.WalkDir(os.DirFS(corpus), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".parquet", ".parq"}, filepath.Ext(name)) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(corpus, name))
		require.NoError(t, err)
		theirs, err := parquetgo.OpenFile(bytes.NewReader(data), int64(len(data)), parquetgo.SkipPageIndex(true))
		if err != nil {
			t.Logf("parquet-go cannot open %s: %v", name, err)
			return nil
		}
		t.Run(name, func(t *testing.T) {
			f := open(t, data)
			var wants []Want
			var want [][]any
			for ref, col := range f.columns {
				if !col.flat || f.NumRows == 0 {
					continue
				}
				as, convert := unchanged(&col)
				wants, want = append(wants, Want{Ref: ColumnRef(ref), Type: as}), append(want, theirValues(t, theirs, col.leaf, convert))
			}
			if columns += len(wants); len(wants) > 0 {
				requireReads(t, rd, data, wants, want, 1)
			}
		})
		return nil
	}))
	require.Greater(t, columns, 800)
}

func theirValues(t *testing.T, f *parquetgo.File, leaf int, convert func(parquetgo.Value) any) (values []any) {
	buffer := make([]parquetgo.Value, 512)
	for _, group := range f.RowGroups() {
		r := parquetgo.NewColumnChunkValueReader(group.ColumnChunks()[leaf])
		for {
			n, err := r.ReadValues(buffer)
			for _, v := range buffer[:n] {
				if v.IsNull() {
					values = append(values, nil)
				} else {
					values = append(values, convert(v))
				}
			}
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err)
		}
		require.NoError(t, r.Close())
	}
	return values
}
