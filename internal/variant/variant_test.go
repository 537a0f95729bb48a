package variant

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	arrow "github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/testenv"
)

func parse(t require.TestingT, text string) []byte {
	b, err := FromJSON(nil, []byte(text))
	require.NoError(t, err, text)
	return b
}

func show(t require.TestingT, canonical []byte) string {
	text, err := AppendJSON(nil, canonical)
	require.NoError(t, err)
	return string(text)
}

func unhex(t *testing.T, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return b
}

func TestParquetSamples(t *testing.T) {
	dir := filepath.Join(testenv.Tables(t), "parquet-testing", "variant")
	listing, err := os.ReadFile(filepath.Join(dir, "data_dictionary.json"))
	require.NoError(t, err)
	var want map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(strings.TrimRight(string(listing), ",}\n")+"}"), &want)) // it has a trailing comma
	// The listing spells these otherwise, or with fewer digits.
	exact := map[string]string{
		"primitive_decimal16": "12345678912345678.9", "primitive_int64": "1234567890123456789", "primitive_float": "1234567936.0",
		"primitive_time": `"12:33:54.123456"`, "primitive_timestamp": `"2025-04-16T16:34:56.78Z"`,
		"primitive_timestampntz": `"2025-04-16T12:34:56.78"`, "primitive_timestamp_nanos": `"2024-11-07T12:33:54.123456789Z"`,
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.value"))
	require.NoError(t, err)
	require.Len(t, files, 29)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".value")
		value, err := os.ReadFile(file)
		require.NoError(t, err)
		metadata, err := os.ReadFile(filepath.Join(dir, name+".metadata"))
		require.NoError(t, err)
		canonical, err := Canonical(nil, metadata, value)
		require.NoError(t, err, name)
		switch got := show(t, canonical); {
		case name == "primitive_float":
			v, _ := Read(canonical)
			require.Equal(t, exact[name], fmt.Sprintf("%.1f", v.Float()))
		case exact[name] != "":
			require.Equal(t, exact[name], got)
		case want[name] == nil: // not listed: a header, a length and the text
			require.Equal(t, `"`+string(value[5:])+`"`, got, name)
		default:
			require.JSONEq(t, string(want[name]), got, name)
		}
	}
}

// These bytes are in users' stored views.
func TestCanonicalBytes(t *testing.T) {
	require.Equal(t, unhex(t, "11 02 000102 6162  02 02 0001 000c12  03 03 00020306 0578 00 102c01  20 01 f1ffffff"), parse(t, `{"b":-1.5,"a":["x",null,300]}`))
}

func TestEqualValuesHaveEqualBytes(t *testing.T) {
	for text, spelling := range map[string][2]string{
		`7`:             {"01 00 00", "18 0700000000000000"},
		`-7`:            {"01 00", "28 02 44fdffffffffffffffffffffffffffff"},
		`1.5`:           {"01 01 0001 7a", "24 03 dc05000000000000"},
		`"a"`:           {"41 0000 0000", "40 01000000 61"},
		`{"a":1,"b":2}`: {"01 03 00010203 627a61", "42 02000000 0200 020004 0c02 0c01"},
	} {
		got, err := Canonical(nil, unhex(t, spelling[0]), unhex(t, spelling[1]))
		require.NoError(t, err, text)
		require.Equal(t, parse(t, text), got, text)
	}
	build := func(add func(b *Builder)) []byte {
		var b Builder
		add(&b)
		out, err := b.Finish(nil)
		require.NoError(t, err)
		return out
	}
	require.Equal(t, build(func(b *Builder) { b.Moment(TimestampTZ, -5) }), build(func(b *Builder) { b.Moment(TimestampTZNS, -5000) }))
	require.Equal(t, build(func(b *Builder) { b.Double(math.NaN()) }), build(func(b *Builder) { b.Double(-math.NaN()) }))
	require.NotEqual(t, parse(t, "1"), parse(t, "1e0"))
	for _, number := range []string{"-" + strings.Repeat("9", 38), "0." + strings.Repeat("0", 37) + "1", "9223372036854775808", "-9223372036854775808"} {
		require.Equal(t, number, show(t, parse(t, number)))
	}
}

func document(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 3+2*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return nil
	case 1:
		return rapid.Bool().Draw(t, "bool")
	case 2:
		return rapid.Int32().Draw(t, "int")
	case 3:
		return strings.Repeat(rapid.String().Draw(t, "string"), rapid.IntRange(1, 30).Draw(t, "times"))
	default:
		object, array := map[string]any{}, []any{}
		for i := range rapid.SampledFrom([]int{0, 1, 2, 5, 300 / depth / depth / depth / depth}).Draw(t, "members") {
			member := document(t, depth-1)
			object[fmt.Sprint("k", i*7%301)], array = member, append(array, member)
		}
		return [...]any{object, array}[kind-4]
	}
}

// Arrow's implementation reads what this one writes, and the reverse.
func TestAgreesWithArrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, err := json.Marshal(document(t, 2))
		require.NoError(t, err)
		canonical := parse(t, string(text))
		require.JSONEq(t, string(text), show(t, canonical))

		metadata, value, err := Split(canonical)
		require.NoError(t, err)
		theirs, err := arrow.New(metadata, value)
		require.NoError(t, err)
		read, err := json.Marshal(theirs)
		require.NoError(t, err)
		// Arrow writes an empty array as null.
		require.JSONEq(t, strings.ReplaceAll(string(text), "[]", "null"), strings.ReplaceAll(string(read), "[]", "null"))

		theirs, err = arrow.ParseJSON(string(text), false)
		require.NoError(t, err)
		again, err := Canonical(nil, theirs.Metadata().Bytes(), theirs.Bytes())
		require.NoError(t, err)
		require.Equal(t, canonical, again)
	})
}

func TestDamageIsRefusedOrReadAsAValue(t *testing.T) {
	whole := parse(t, `{"a":[1,2.5,{"b":"text"}],"c":1e3,"d":null}`)
	for at := range whole {
		for x := range 256 {
			damaged := append([]byte(nil), whole...)
			damaged[at] = byte(x)
			metadata, value, err := Split(damaged)
			if err == nil {
				damaged, err = Canonical(nil, metadata, value)
			}
			if err != nil {
				require.Contains(t, []fault.Code{fault.BadData, fault.Unsupported}, fault.CodeOf(err), err)
			} else {
				require.True(t, json.Valid([]byte(show(t, damaged))))
			}
		}
	}
	// Each array holds the one before it twice over, in the same bytes.
	bomb := []byte{0}
	for range 40 {
		bomb = append([]byte{3, 2, 0, 0, byte(len(bomb))}, bomb...)
	}
	_, err := Canonical(nil, []byte{1, 0, 0}, bomb)
	require.ErrorContains(t, err, "overlap")
	// Each of 200 members is the one object, whose key has 60,000 bytes.
	longKey := append([]byte{0x41, 1, 0, 0, 0, 0x60, 0xea}, make([]byte, 60000)...)
	_, err = Canonical(nil, longKey, append(append([]byte{3, 200}, make([]byte, 200)...), 6, 2, 1, 0, 0, 1, 0))
	require.ErrorContains(t, err, "overlap")
	for text, want := range map[string]string{
		`{"a":1,"a":2}`: "twice", `1 2`: "as JSON", `1e999`: "too large", strings.Repeat("[", 2000) + strings.Repeat("]", 2000): "levels deep",
	} {
		_, err := FromJSON(nil, []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestBadPaths(t *testing.T) {
	for _, text := range []string{"", "a", "$a", "$.", "$..a", "$[", "$[-1]", "$[*]", "$['a]", "$[99999999999]"} {
		_, err := ParsePath(text)
		require.Equal(t, fault.InvalidParameter, fault.CodeOf(err), text)
	}
}
