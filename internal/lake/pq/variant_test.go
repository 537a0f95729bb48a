package pq

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/geo"
	"github.com/mvd/mvd/internal/testenv"
	"github.com/mvd/mvd/internal/variant"
	"github.com/mvd/mvd/internal/vector"
)

// sample returns a file of Parquet's own test data.
func sample(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(testenv.Tables(t), "parquet-testing", filepath.Join(path...)))
	require.NoError(t, err)
	return data
}

// narrowed returns the variant type with only the given dotted paths.
func narrowed(paths ...string) vector.Type {
	t := vector.Of(vector.Variant)
	for _, path := range paths {
		key, rest, deeper := strings.Cut(path, ".")
		field := vector.Field{Name: key, Type: narrowed()}
		if deeper {
			field.Type = narrowed(rest)
		}
		t.Fields = append(t.Fields, field)
	}
	return t
}

// requireNarrowAgrees checks that each path leads to the same in a narrowed read as in the whole.
func requireNarrowAgrees(t *testing.T, data []byte, ref ColumnRef, whole []any, paths ...string) {
	got, err := readAll(NewReader(), bytes.NewReader(data), open(t, data), []Want{{Ref: ref, Type: narrowed(paths...)}}, All)
	require.NoError(t, err)
	for _, text := range paths {
		path, err := variant.ParsePath("$." + text)
		require.NoError(t, err)
		at := func(value any) string {
			if value == nil {
				return "NULL"
			}
			part, found, err := path.Find([]byte(value.(string)))
			if require.NoError(t, err); !found {
				return "missing"
			}
			out, err := part.AppendJSON(nil)
			require.NoError(t, err)
			return string(out)
		}
		for i := range whole {
			require.Equal(t, at(whole[i]), at(got[0][i]), text)
		}
	}
}

func TestShreddedVariantSamples(t *testing.T) {
	var cases []struct {
		File   string    `json:"parquet_file"`
		Value  *string   `json:"variant_file"`
		Values []*string `json:"variant_files"`
		Error  string    `json:"error_message"`
	}
	require.NoError(t, json.Unmarshal(sample(t, "shredded_variant", "cases.json"), &cases))
	random, read := rand.New(rand.NewPCG(7, 7)), 0
	for _, c := range cases {
		if c.File == "" || c.Error != "" || strings.Contains(c.File, "INVALID") {
			continue // the samples leave out the files that break the format
		}
		t.Run(c.File, func(t *testing.T) {
			data := sample(t, "shredded_variant", c.File)
			f := open(t, data)
			ref, ok := f.ColumnByName("var")
			require.True(t, ok)
			want := Want{Ref: ref, Type: narrowed()}
			got, err := readAll(NewReader(), bytes.NewReader(data), f, []Want{want}, All)
			require.NoError(t, err)
			if c.Value != nil {
				c.Values = []*string{c.Value}
			}
			expected := make([]any, len(c.Values))
			for i, name := range c.Values {
				if name != nil {
					metadata, value, err := variant.Split(sample(t, "shredded_variant", *name))
					require.NoError(t, err)
					canonical, err := variant.Canonical(nil, metadata, value)
					require.NoError(t, err)
					expected[i] = string(canonical)
				}
			}
			require.Equal(t, expected, got[0])
			for _, paths := range [][]string{{"a"}, {"b", "d"}, {"c.a"}, {"c.b", "a.x"}, {"c"}} {
				requireNarrowAgrees(t, data, ref, expected, paths...)
			}
			damage(t, data, want, random)
			read++
		})
	}
	require.Equal(t, 128, read)
}

func fromJSON(t testing.TB, text string) (canonical string, metadata, value parquet.ByteArray) {
	whole, err := variant.FromJSON(nil, []byte(text))
	require.NoError(t, err)
	metadata, value, err = variant.Split(whole)
	require.NoError(t, err)
	return string(whole), metadata, value
}

func bytesLeaf(name string, repetition parquet.Repetition) schema.Node {
	return schema.NewByteArrayNode(name, repetition, -1)
}

// shreddedAmount is a variant, without its annotation, whose key "amount" is shredded.
func shreddedAmount(name string) schema.Node {
	return groupOf(name, optional, unmarked, bytesLeaf("metadata", required), bytesLeaf("value", optional),
		groupOf("typed_value", optional, unmarked,
			groupOf("amount", required, unmarked, bytesLeaf("value", optional), int64Leaf("typed_value", optional))))
}

func TestNarrowedVariantReadsOnlyItsShreddedColumn(t *testing.T) {
	const rows = 3000
	shredded, plain := []*stripe{{}, {}, {}, {}}, []*stripe{{}, {}}
	var whole, amounts, notes []any
	for i := range int64(rows) {
		note := fmt.Sprintf(`"note%d": 0, "note": "%0200d"`, i, i)
		all, metadata, value := fromJSON(t, fmt.Sprintf(`{"amount": %d, %s}`, i, note))
		plain[0].add(1, 0, metadata)
		plain[1].add(1, 0, value)
		_, metadata, value = fromJSON(t, "{"+note+"}")
		shredded[0].add(1, 0, metadata)
		shredded[1].add(2, 0, value)
		shredded[2].add(2, 0, nil)
		shredded[3].add(3, 0, i)
		amount, _, _ := fromJSON(t, fmt.Sprintf(`{"amount": %d}`, i))
		noted, _, _ := fromJSON(t, fmt.Sprintf(`{"note": "%0200d"}`, i))
		whole, amounts, notes = append(whole, all), append(amounts, amount), append(notes, noted)
	}
	data := writeStripes(t, shreddedAmount("v"), shredded, rows)
	unshredded := writeStripes(t, groupOf("v", optional, unmarked, bytesLeaf("metadata", required), bytesLeaf("value", required)), plain, rows)
	// Equal values have equal bytes, however they are stored.
	for _, data := range [][]byte{data, unshredded} {
		requireReads(t, NewReader(), data, []Want{{Type: narrowed()}, {Type: narrowed("amount")}, {Type: narrowed("note")}}, [][]any{whole, amounts, notes}, 1)
	}

	f, rd := open(t, data), NewReader()
	_, err := readAll(rd, bytes.NewReader(data), f, []Want{{Type: narrowed("amount")}}, All)
	require.NoError(t, err)
	chunks := f.RowGroups[0].chunks
	require.EqualValues(t, chunks[2].pages.len()+chunks[3].pages.len(), rd.BytesRead())
	require.Less(t, rd.BytesRead(), int64(len(data)/10))
}

func TestVariantsThatBreakTheFormat(t *testing.T) {
	_, metadata, object := fromJSON(t, `{"amount": 1}`)
	_, _, number := fromJSON(t, `2`)
	read := func(node schema.Node, defs []int16, values ...any) ([][]any, error) {
		stripes := make([]*stripe, len(defs))
		for i := range stripes {
			stripes[i] = new(stripe)
			stripes[i].add(defs[i], 0, values[i])
		}
		data := writeStripes(t, node, stripes, 1)
		return readAll(NewReader(), bytes.NewReader(data), open(t, data), []Want{{Type: narrowed()}}, All)
	}
	for why, c := range map[string]struct {
		defs   []int16
		values []any
	}{
		"both a value and a typed_value": {[]int16{1, 1, 3, 3}, []any{metadata, nil, number, int64(2)}},
		"the rest of it is not one":      {[]int16{1, 2, 2, 3}, []any{metadata, number, nil, int64(2)}},
		"cut short":                      {[]int16{1, 2, 1, 1}, []any{metadata, object[:3], nil, nil}},
		"no metadata":                    {[]int16{1, 2, 1, 1}, []any{parquet.ByteArray{}, object, nil, nil}},
	} {
		_, err := read(shreddedAmount("v"), c.defs, c.values...)
		require.Equal(t, fault.DamagedFile, fault.CodeOf(err), why)
		require.ErrorContains(t, err, why)
	}

	// Of a key that is in both places, the shredded value counts.
	got, err := read(shreddedAmount("v"), []int16{1, 2, 2, 3}, metadata, object, nil, int64(2))
	require.NoError(t, err)
	two, _, _ := fromJSON(t, `{"amount": 2}`)
	require.Equal(t, two, got[0][0])

	unsigned := schema.MustPrimitive(schema.NewPrimitiveNodeLogical("typed_value", optional, schema.NewIntLogicalType(32, false), parquet.Types.Int32, -1, -1))
	_, err = read(groupOf("v", optional, unmarked, bytesLeaf("metadata", required), unsigned), []int16{1, 2}, metadata, int32(1))
	require.Equal(t, fault.TypeMismatch, fault.CodeOf(err))
}

func TestVariantsInAList(t *testing.T) {
	stripes := []*stripe{{}, {}, {}, {}}
	add := func(rep int16, defs [4]int16, values ...any) {
		for i, s := range stripes {
			s.add(defs[i], rep, values[i])
		}
	}
	null, empty, nullValue := fromJSON(t, `null`)
	_, _, text := fromJSON(t, `"many"`)
	five, _, _ := fromJSON(t, `{"amount": 5}`)
	many, _, _ := fromJSON(t, `{"amount": "many"}`)
	nothing, _, _ := fromJSON(t, `{}`)
	add(0, [4]int16{2, 2, 3, 4}, empty, nil, nil, int64(5))
	add(1, [4]int16{1, 1, 1, 1}, nil, nil, nil, nil)
	add(1, [4]int16{2, 3, 2, 2}, empty, nullValue, nil, nil)
	add(0, [4]int16{0, 0, 0, 0}, nil, nil, nil, nil)
	add(0, [4]int16{2, 2, 4, 3}, empty, nil, text, nil)
	data := writeStripes(t, groupOf("l", required, schema.NewListLogicalType(), groupOf("list", repeated, unmarked, shreddedAmount("element"))), stripes, 3)

	list := func(elements ...string) any {
		encoded := []byte{byte(len(elements))}
		for _, e := range elements {
			if e == "" {
				encoded = append(encoded, 0)
			} else {
				encoded = vector.AppendBytes(encoded, []byte(e))
			}
		}
		return string(encoded)
	}
	of := func(element vector.Type) Want {
		return Want{Type: vector.Type{Kind: vector.List, Fields: []vector.Field{{Type: element}}}, Members: []Member{{Want: Want{Ref: 2, Type: element}}}}
	}
	requireReads(t, NewReader(), data, []Want{of(narrowed()), of(narrowed("amount"))}, [][]any{
		{list(five, "", null), list(), list(many)},
		{list(five, "", nothing), list(), list(many)},
	}, 1)
}

func TestGeospatialSamples(t *testing.T) {
	names := []string{
		"geospatial", "geospatial-with-nan", "crs-default", "crs-geography", "crs-srid", "crs-projjson",
		"crs-arbitrary-value", "geography-points", "geography-lines", "geography-polygons",
	}
	compared := 0
	for _, name := range names {
		data := sample(t, "geospatial", name+".parquet")
		f := open(t, data)
		shapes := Want{Ref: ColumnRef(len(f.columns) - 1), Type: vector.Of(vector.Geometry)}
		if strings.Contains(name, "geography") {
			shapes.Type = vector.Of(vector.Geography)
		}
		wants := []Want{shapes, {Ref: shapes.Ref, Type: vector.Of(vector.Binary)}}
		if ref, ok := f.ColumnByName("wkt"); ok {
			wants = append(wants, Want{Ref: ref, Type: vector.Of(vector.String)})
		}
		got, err := readAll(NewReader(), bytes.NewReader(data), f, wants, All)
		require.NoError(t, err, name)
		require.Equal(t, got[1], got[0], "%s is little-endian already", name)
		for i := 0; len(got) > 2 && i < len(got[2]); i++ {
			if got[2][i] == nil {
				require.Nil(t, got[0][i])
				continue
			}
			text, err := geo.AppendText(nil, []byte(got[0][i].(string)))
			require.NoError(t, err)
			require.Equal(t, wktWords(got[2][i].(string)), wktWords(string(text)), name)
			compared++
		}
	}
	require.Greater(t, compared, 150)
}

// wktWords drops what spellings of a shape differ in: the brackets round the
// points of a MULTIPOINT, spaces, and the form of numbers.
func wktWords(text string) []string {
	words := strings.Fields(strings.NewReplacer("(", " ", ")", " ", ",", " , ").Replace(strings.ToUpper(text)))
	for i, word := range words {
		if x, err := json.Number(word).Float64(); err == nil {
			words[i] = fmt.Sprint(x)
		}
	}
	return words
}

func TestShapesHaveOneSpelling(t *testing.T) {
	const one, two = "\x3f\xf0\x00\x00\x00\x00\x00\x00", "\x40\x00\x00\x00\x00\x00\x00\x00"
	read := func(wkb string) ([][]any, error) {
		var s stripe
		s.add(1, 0, parquet.ByteArray(wkb))
		data := writeStripes(t, bytesLeaf("g", optional), []*stripe{&s}, 1)
		return readAll(NewReader(), bytes.NewReader(data), open(t, data), []Want{{Type: vector.Of(vector.Geometry)}}, All)
	}
	got, err := read("\x00\x00\x00\x00\x01" + one + two)
	require.NoError(t, err)
	require.Equal(t, "\x01\x01\x00\x00\x00"+"\x00\x00\x00\x00\x00\x00\xf0\x3f"+"\x00\x00\x00\x00\x00\x00\x00\x40", got[0][0])
	_, err = read("\x00\x00\x00\x00\x01" + one)
	require.Equal(t, fault.DamagedFile, fault.CodeOf(err))
}
