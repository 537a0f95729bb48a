package pgtypes

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/fuzztest"
	"github.com/mvd/mvd/internal/vector"
)

func ints(t vector.Type, x int64) *vector.Vector { return &vector.Vector{Type: t, Ints: []int64{x}} }

func of(k vector.Kind, x int64) *vector.Vector { return ints(vector.Of(k), x) }

func float(k vector.Kind, x float64) *vector.Vector { return of(k, int64(math.Float64bits(x))) }

func raw(t vector.Type, b string) *vector.Vector {
	v := vector.New(t)
	v.AppendBytes([]byte(b))
	return v
}

func text(s string) *vector.Vector { return raw(vector.Of(vector.String), s) }

func opaque(name, s string) *vector.Vector {
	return raw(vector.Type{Kind: vector.Opaque, Name: name}, s)
}

func null(k vector.Kind) *vector.Vector {
	v := vector.New(vector.Of(k))
	v.AppendNull()
	return v
}

func span(months, days int32, micros int64) *vector.Vector {
	le := binary.LittleEndian
	return raw(vector.Of(vector.Interval), string(le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, uint32(months)), uint32(days)), uint64(micros))))
}

func list(items ...*vector.Vector) *vector.Vector {
	t := vector.Type{Kind: vector.List, Fields: []vector.Field{{Type: vector.Of(vector.Int)}}}
	if len(items) > 0 {
		t.Fields[0].Type = items[0].Type
	}
	return raw(t, string(vector.AppendRow([]byte{byte(len(items))}, items, 0)))
}

func record(members ...*vector.Vector) *vector.Vector {
	t := vector.Of(vector.Struct)
	for i, m := range members {
		t.Fields = append(t.Fields, vector.Field{Name: string(rune('a' + i)), Type: m.Type})
	}
	return raw(t, string(vector.AppendRow(nil, members, 0)))
}

func unhex(s string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	return b
}

func encode(t require.TestingT, v *vector.Vector, format int16) []byte {
	message, err := NewEncoder([]vector.Field{{Type: v.Type}}, []int16{format}).AppendRow(nil, []*vector.Vector{v}, 0)
	require.NoError(t, err)
	require.EqualValues(t, len(message)-1, be.Uint32(message[1:]))
	var row pgproto3.DataRow
	require.NoError(t, row.Decode(message[5:]))
	return row.Values[0]
}

// known has values with their forms. The binary one is in hex, and empty if it is the text.
var known = []struct {
	value              *vector.Vector
	name, text, binary string
}{
	{of(vector.Bool, 0), "boolean", "f", "00"},
	{of(vector.TinyInt, -2), "smallint", "-2", "fffe"},
	{of(vector.Int, 258), "integer", "258", "00000102"},
	{of(vector.BigInt, math.MinInt64), "bigint", "-9223372036854775808", "8000000000000000"},
	{float(vector.Float, 1e6), "real", "1e+06", "49742400"},
	{float(vector.Float, float64(float32(1e-4))), "real", "0.0001", "38d1b717"},
	{float(vector.Double, 1e14), "double precision", "100000000000000", "42d6bcc41e900000"},
	{float(vector.Double, 1e15), "double precision", "1e+15", "430c6bf526340000"},
	{float(vector.Double, 1e-5), "double precision", "1e-05", "3ee4f8b588e368f1"},
	{float(vector.Double, math.Copysign(0, -1)), "double precision", "-0", "8000000000000000"},
	{float(vector.Double, math.Inf(1)), "double precision", "Infinity", "7ff0000000000000"},
	{ints(vector.DecimalOf(12, 2), -1234560), "numeric(12,2)", "-12345.60", "0003 0001 4000 0002 0001 0929 1770"},
	{ints(vector.DecimalOf(5, 5), 1), "numeric(5,5)", "0.00001", "0001 fffe 0000 0005 03e8"},
	{ints(vector.DecimalOf(5, 2), 0), "numeric(5,2)", "0.00", "0000 0000 0000 0002"},
	{ints(vector.DecimalOf(9, 0), 1e8), "numeric(9,0)", "100000000", "0001 0002 0000 0000 0001"},
	{text("a\x00b\xffé"), "text", "a\ufffdb\ufffdé", ""},
	{raw(vector.Of(vector.Binary), "\x00\xff"), "bytea", `\x00ff`, "00ff"},
	{raw(vector.Of(vector.UUID), "0123456789abcdef"), "uuid", "30313233-3435-3637-3839-616263646566", "30313233343536373839616263646566"},
	{of(vector.Date, 10956), "date", "1999-12-31", "ffffffff"},
	{of(vector.Date, -719163), "date", "0001-12-31 BC", "fff4dbf8"},
	{of(vector.Date, -math.MaxInt32), "date", "-infinity", "80000000"},
	{of(vector.Time, dayMicros), "time without time zone", "24:00:00", "000000141dd76000"},
	{of(vector.Timestamp, epochMicros+10), "timestamp without time zone", "2000-01-01 00:00:00.00001", "000000000000000a"},
	{of(vector.TimestampNS, -1), "timestamp without time zone", "1969-12-31 23:59:59.999999", "fffca2fec4c81fff"},
	{of(vector.TimestampTZ, -719163*dayMicros), "timestamp with time zone", "0001-12-31 00:00:00+00 BC", "ff1fe2eba7c50000"},
	{of(vector.TimestampTZNS, math.MaxInt64), "timestamp with time zone", "infinity", "7fffffffffffffff"},
	{span(0, 0, 0), "interval", "00:00:00", "0000000000000000 00000000 00000000"},
	{span(-13, 1, -1), "interval", "-1 years -1 mons +1 day -00:00:00.000001", "ffffffffffffffff 00000001 fffffff3"},
	{list(), "integer[]", "{}", "00000000 00000000 00000017"},
	{list(of(vector.Int, 7), null(vector.Int)), "integer[]", "{7,NULL}", "00000001 00000001 00000017 00000002 00000001 00000004 00000007 ffffffff"},
	{list(text(`\`), text("")), "text[]", `{"\\",""}`, "00000001 00000000 00000019 00000002 00000001 00000001 5c 00000000"},
	{list(list(of(vector.Int, 1)), list()), "json", "[[1],[]]", ""},
	{
		record(of(vector.Bool, 1), float(vector.Double, math.NaN()), text("\"\n\x01"), of(vector.TimestampTZ, 0), null(vector.Date)),
		"json", `{"a":true,"b":"NaN","c":"\"\n\u0001","d":"1970-01-01T00:00:00+00:00","e":null}`, "",
	},
	{raw(vector.Of(vector.Variant), "\x01\x00\x00\x04"), "json", "true", ""},
	{raw(vector.Of(vector.Geometry), string(unhex("01 01000000 000000000000f03f 0000000000000040"))), "text", "POINT (1 2)", ""},
	{opaque("oid", "4294967295"), "oid", "4294967295", "ffffffff"},
	{opaque("char", "m"), `"char"`, "m", ""},
	{opaque("UBIGINT", "10001"), "numeric", "10001", "0002 0001 0000 0000 0001 0001"},
}

func TestKnownValues(t *testing.T) {
	for _, c := range known {
		t.Run(c.text, func(t *testing.T) {
			want := []byte(c.text)
			if c.binary != "" {
				want = unhex(c.binary)
			}
			require.Equal(t, c.name, Of(c.value.Type).Name)
			require.Equal(t, c.text, string(encode(t, c.value, 0)))
			require.Equal(t, want, encode(t, c.value, 1))
			back, err := ParameterText(Of(c.value.Type).OID, want, true)
			require.NoError(t, err)
			require.Equal(t, c.text, back)
		})
	}
	require.Nil(t, encode(t, null(vector.Null), 1))
	require.EqualValues(t, 786438, Of(vector.DecimalOf(12, 2)).Modifier)
}

func TestNoAllocation(t *testing.T) {
	wide := &vector.Vector{Type: vector.DecimalOf(38, 4), Wides: []vector.Int128{{Hi: 1 << 50}}}
	values := []*vector.Vector{wide}
	for _, c := range known {
		if k := c.value.Type.Kind; k != vector.Variant && k != vector.Geometry { // other packages write these
			values = append(values, c.value)
		}
	}
	out := make([]byte, 0, 1000)
	for i, v := range values {
		for format := range int16(2) {
			e := NewEncoder([]vector.Field{{Type: v.Type}}, []int16{format})
			require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = e.AppendRow(out, values[i:i+1], 0) }), "%s in format %d", v.Type, format)
		}
	}
}

func TestDecimalsAgreeWithPgtype(t *testing.T) {
	types := pgtype.NewMap()
	rapid.Check(t, func(t *rapid.T) {
		unscaled, _ := new(big.Int).SetString(rapid.StringMatching(`-?[0-9]{1,19}0{0,9}[0-9]{0,10}`).Draw(t, "digits"), 10)
		scale := rapid.IntRange(0, 38).Draw(t, "scale")
		x, _ := vector.FromBig(unscaled)
		v := &vector.Vector{Type: vector.DecimalOf(38, scale), Wides: []vector.Int128{x}}
		want := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
		require.Equal(t, want, string(encode(t, v, 0)))

		var n pgtype.Numeric
		require.NoError(t, types.Scan(pgtype.NumericOID, 1, encode(t, v, 1), &n))
		read, err := n.Value()
		require.NoError(t, err)
		exact, _ := new(big.Rat).SetString(read.(string))
		require.Equal(t, want, exact.FloatString(scale))

		sent, err := types.Encode(pgtype.NumericOID, 1, pgtype.Numeric{Int: unscaled, Exp: int32(-scale), Valid: true}, nil)
		require.NoError(t, err)
		got, err := ParameterText(pgtype.NumericOID, sent, true)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestTimestampTooEarlyForBinary(t *testing.T) {
	v := of(vector.Timestamp, -math.MaxInt64+1)
	out, err := NewEncoder([]vector.Field{{Type: v.Type}}, []int16{1}).AppendRow([]byte("x"), []*vector.Vector{v}, 0)
	require.Equal(t, fault.OutOfRange, fault.CodeOf(err))
	require.Equal(t, "x", string(out))
}

func TestBadParameters(t *testing.T) {
	for _, c := range []struct {
		oid  uint32
		data string
		want fault.Code
	}{
		{pgtype.Int4OID, "01", invalidBinary},
		{pgtype.TextOID, "6100", fault.BadEncoding},
		{pgtype.TimeOID, "ffffffffffffffff", invalidBinary},
		{pgtype.TimestampOID, "7ffffffffffffffe", fault.OutOfRange},
		{pgtype.NumericOID, "0001 0000 0000 0000 2710", invalidBinary},
		{pgtype.NumericOID, "0001 7fff 0000 0000 0001", fault.OutOfRange},
		{pgtype.Int4ArrayOID, "00000001 00000000 00000017 7fffffff 00000001", invalidBinary},
		{pgtype.Int4ArrayOID, "00000000 00000000 000002bc", fault.TypeMismatch},
		{pgtype.PointOID, "", fault.Unsupported},
	} {
		_, err := ParameterText(c.oid, unhex(c.data), true)
		require.Equal(t, c.want, fault.CodeOf(err), "%v", c)
	}
}

func FuzzParameterText(f *testing.F) {
	for _, c := range known {
		f.Add(uint16(Of(c.value.Type).OID), unhex(c.binary), true)
	}
	f.Add(uint16(pgtype.TextArrayOID), []byte(`[0:2]={a,"b \"c",NULL}`), false)
	f.Fuzz(func(t *testing.T, oid uint16, data []byte, binary bool) {
		_ = fuzztest.Decode(t, len(data), func() error {
			text, err := ParameterText(uint32(oid), data, binary)
			if err != nil {
				return err
			}
			require.True(t, IsClean([]byte(text)))
			if Declared(uint32(oid)).Kind == vector.List {
				if _, err := Elements(text); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
