package vector

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fuzztest"
	"github.com/mvd/mvd/internal/variant"
)

func nested(k Kind, members ...Type) Type {
	t := Of(k)
	for i, m := range members {
		t.Fields = append(t.Fields, Field{Name: string(rune('a' + i)), Type: m})
	}
	return t
}

// fuzzTypes has every kind, alone and inside others.
func fuzzTypes() []Type {
	types := []Type{DecimalOf(4, 4), DecimalOf(18, 2), DecimalOf(38, 38)}
	for k := Null; k <= Opaque; k++ {
		if k != Decimal && !Of(k).IsNested() {
			types = append(types, Of(k))
		}
	}
	for _, t := range slices.Clone(types) {
		types = append(types, nested(List, t), nested(Map, t, nested(Struct, t, nested(List, Of(String)))))
	}
	return types
}

// example returns the encoding of a value of type t.
func example(t testing.TB, typ Type) []byte {
	var value []byte
	switch typ.Kind {
	case Variant:
		var err error
		value, err = variant.FromJSON(nil, []byte(`{"a":[1,2.50,"x",{"b":null}],"c":1e100}`))
		require.NoError(t, err)
	case Geometry, Geography:
		value = append([]byte{1, 7, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 0}, make([]byte, 16)...)
	case List, Map:
		value = []byte{1}
	case Struct:
	default:
		value = []byte("sixteen bytes, é"[:16])
	}
	for _, f := range typ.Fields {
		value = append(value, example(t, f.Type)...)
	}
	switch typ.Layout() {
	case BytesLayout:
		return AppendBytes(nil, value)
	case WideLayout:
		return AppendWide(nil, Product(math.MinInt64, 12345))
	default:
		return AppendInt(nil, -1234567)
	}
}

// FuzzRow decodes a row, and then does all that looks inside its values.
func FuzzRow(f *testing.F) {
	types := fuzzTypes()
	for i, t := range types {
		f.Add(uint8(i), uint8(i), slices.Repeat(example(f, t), 2))
	}
	// Each level of this variant has the next as both its members.
	shared := []byte{0}
	for range 50 {
		shared = append([]byte{3, 2, 0, 0, byte(len(shared))}, shared...)
	}
	f.Add(uint8(slices.IndexFunc(types, Of(Variant).Equal)), uint8(0), append(AppendBytes(nil, append([]byte{0x11, 0, 0}, shared...)), 0))
	f.Add(uint8(len(types)-1), uint8(0), append(AppendBytes(nil, binary.AppendUvarint(nil, math.MaxInt64)), 0))
	// A real that only a double can hold.
	f.Add(uint8(slices.IndexFunc(types, Of(Float).Equal)), uint8(0), append(AppendInt(nil, int64(math.Float64bits(1e200))), 0))

	f.Fuzz(func(t *testing.T, first, second uint8, data []byte) {
		row := []Type{types[int(first)%len(types)], types[int(second)%len(types)]}
		_ = fuzztest.Decode(t, len(data), func() error {
			cols := NewBatch(row).Cols
			if err := DecodeRow(cols, data); err != nil {
				return err
			}
			skipper := Cursor{Rest: data}
			skipper.Skip(row[0])
			skipper.Skip(row[1])
			require.NoError(t, skipper.Err())
			require.Empty(t, skipper.Rest)

			require.NoError(t, DecodeRow(cols, AppendRow(nil, cols, 0)))
			order := []SortKey{{Col: 0}, {Col: 1, Desc: true}}
			require.Equal(t, RowText(cols, 0), RowText(cols, 1))
			require.Equal(t, AppendSortKey(nil, cols, order, 0), AppendSortKey(nil, cols, order, 1))
			require.Zero(t, CompareRows(cols, order, 0, 1))

			var b variant.Builder
			AddToVariant(&b, cols[0], 0)
			_, err := b.Finish(nil)
			return err
		})
	})
}
