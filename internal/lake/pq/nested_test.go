package pq

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// stripe is the slots of one leaf, row by row.
type stripe struct{ rows []slots }

type slots struct {
	defs, reps []int16
	values     []any
}

func (s *stripe) add(def, rep int16, value any) {
	if rep == 0 {
		s.rows = append(s.rows, slots{})
	}
	row := &s.rows[len(s.rows)-1]
	row.defs, row.reps = append(row.defs, def), append(row.reps, rep)
	if value != nil {
		row.values = append(row.values, value)
	}
}

func writeSlots[T any](t testing.TB, write func([]T, []int16, []int16) (int64, error), rows []slots) {
	for some := range slices.Chunk(rows, 7) {
		values := []T{}
		var defs, reps []int16
		for _, row := range some {
			defs, reps = append(defs, row.defs...), append(reps, row.reps...)
			for _, v := range row.values {
				values = append(values, v.(T))
			}
		}
		_, err := write(values, defs, reps)
		require.NoError(t, err)
	}
}

func writeColumn(t testing.TB, column file.ColumnChunkWriter, rows []slots) {
	switch c := column.(type) {
	case *file.BooleanColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.Int32ColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.Int64ColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.Int96ColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.Float32ColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.Float64ColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.ByteArrayColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	case *file.FixedLenByteArrayColumnChunkWriter:
		writeSlots(t, c.WriteBatch, rows)
	}
}

// writeStripes has arrow-go write one column, in row groups of the given size.
func writeStripes(t testing.TB, node schema.Node, stripes []*stripe, groupRows int, options ...parquet.WriterProperty) []byte {
	root := schema.MustGroup(schema.NewGroupNode("table", parquet.Repetitions.Required, schema.FieldList{node}, -1))
	var buf bytes.Buffer
	w := file.NewParquetWriter(&buf, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))
	for start, n := 0, len(stripes[0].rows); start < n; start += groupRows {
		group, err := w.AppendRowGroupChecked()
		require.NoError(t, err)
		for _, s := range stripes {
			column, err := group.NextColumn()
			require.NoError(t, err)
			writeColumn(t, column, s.rows[start:min(start+groupRows, n)])
		}
		require.NoError(t, group.Close())
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func groupOf(name string, repetition parquet.Repetition, logical schema.LogicalType, fields ...schema.Node) schema.Node {
	if logical == unmarked {
		logical = nil
	}
	return schema.MustGroup(schema.NewGroupNodeLogical(name, repetition, fields, logical, -1))
}

// tree is a random nested field: how it is stored, and which parts are wanted.
type tree struct {
	kind     vector.Kind // Null for a leaf
	form     form
	optional bool
	wanted   bool
	added    bool // a struct has gained a member with a default
	parts    []*tree
	node     schema.Node
	stripes  []*stripe
}

var (
	required, optional, repeated = parquet.Repetitions.Required, parquet.Repetitions.Optional, parquet.Repetitions.Repeated
	unmarked                     = schema.NoLogicalType{}
)

func randomTree(random *rand.Rand, name string, repetition parquet.Repetition, kind vector.Kind, depth int) *tree {
	n := &tree{kind: kind, optional: repetition == optional, wanted: true}
	anyKind := func() vector.Kind {
		if depth == 0 {
			return vector.Null
		}
		return pick(random, vector.Null, vector.Null, vector.Struct, vector.List, vector.Map)
	}
	part := func(name string, repetition parquet.Repetition, kind vector.Kind) schema.Node {
		p := randomTree(random, name, repetition, kind, max(depth-1, 0))
		n.parts, n.stripes = append(n.parts, p), append(n.stripes, p.stripes...)
		return p.node
	}
	either := func() parquet.Repetition { return pick(random, optional, optional, required) }
	switch list := schema.NewListLogicalType(); kind {
	case vector.Struct:
		var members []schema.Node
		for i := range 1 + random.IntN(3) {
			members = append(members, part(fmt.Sprint("m", i), either(), anyKind()))
			n.parts[i].wanted = random.IntN(4) > 0
		}
		n.node, n.added = groupOf(name, repetition, unmarked, members...), random.IntN(3) == 0
	case vector.Map:
		n.node = groupOf(name, repetition, schema.MapLogicalType{},
			groupOf("key_value", repeated, unmarked, part("key", required, vector.Null), part("value", either(), anyKind())))
	case vector.List:
		switch layout := random.IntN(7); {
		case layout == 0 && repetition != repeated:
			n.node, n.optional = part(name, repeated, pick(random, vector.Null, vector.Struct)), false
		case layout == 1:
			n.node = groupOf(name, repetition, list, part("item", repeated, vector.Null))
		case layout == 2:
			n.node = groupOf(name, repetition, list, part(pick(random, "array", name+"_tuple"), repeated, vector.Struct))
		default:
			n.node = groupOf(name, repetition, list, groupOf(pick(random, "list", "bag"), repeated, unmarked, part("element", either(), anyKind())))
		}
	default:
		n.form, n.stripes = pick(random, forms()...), []*stripe{{}}
		n.node = schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, repetition, n.form.logical, n.form.physical, n.form.length, -1))
	}
	return n
}

const addedDefault = 42

// bind returns the request for the wanted parts of n.
func (n *tree) bind(t testing.TB, f *File, ref ColumnRef) Want {
	if n.kind == vector.Null {
		return Want{Ref: ref, Type: n.form.as}
	}
	parts, err := f.Parts(ref, vector.Type{Kind: n.kind, Fields: []vector.Field{{Type: vector.Of(n.parts[0].kind)}}})
	require.NoError(t, err)
	require.Len(t, parts, len(n.parts))
	want := Want{Ref: ref, Type: vector.Of(n.kind)}
	add := func(m Member) {
		want.Members, want.Type.Fields = append(want.Members, m), append(want.Type.Fields, vector.Field{Type: m.Type})
	}
	for i, p := range n.parts {
		if p.wanted {
			add(Member{Want: p.bind(t, f, parts[i].Ref)})
		}
	}
	if n.added {
		add(Member{Constant: &vector.Vector{Type: vector.Of(vector.Int), Ints: []int64{addedDefault}}})
	}
	return want
}

// generate stripes a random value, and returns the row encoding of its wanted parts.
func (n *tree) generate(random *rand.Rand, def, rep, depth int16) []byte {
	stop := func() {
		for _, s := range n.stripes {
			s.add(def, rep, nil)
		}
	}
	if n.optional {
		if random.IntN(5) == 0 {
			stop()
			return []byte{0}
		}
		def++
	}
	var body []byte
	switch n.kind {
	case vector.Null:
		stored, want := n.form.value(pick(random, random.Int64N(5), random.Int64()))
		n.stripes[0].add(def, rep, stored)
		switch want := want.(type) {
		case int64:
			return vector.AppendInt(nil, want)
		case vector.Int128:
			return vector.AppendWide(nil, want)
		default:
			body = []byte(want.(string))
		}
	case vector.Struct:
		for _, p := range n.parts {
			if value := p.generate(random, def, rep, depth); p.wanted {
				body = append(body, value...)
			}
		}
		if n.added {
			body = vector.AppendInt(body, addedDefault)
		}
	default:
		entries := random.IntN(4)
		if depth == 0 && random.IntN(100) == 0 {
			entries = 130 // its count takes two bytes
		}
		if body = binary.AppendUvarint(nil, uint64(entries)); entries == 0 {
			stop()
		}
		for range entries {
			for _, p := range n.parts {
				body = append(body, p.generate(random, def+1, rep, depth+1)...)
			}
			rep = depth + 1
		}
	}
	return vector.AppendBytes(nil, body)
}

func randomNestedFile(t testing.TB, seed uint64, rows int) (data []byte, want Want, values []any) {
	random := rand.New(rand.NewPCG(seed, 3))
	n := randomTree(random, "c", pick(random, optional, required), pick(random, vector.Struct, vector.List, vector.Map), random.IntN(4))
	values = make([]any, rows)
	for i := range values {
		if c := (vector.Cursor{Rest: n.generate(random, 0, 0, 0)}); !c.Null() {
			values[i] = string(c.Bytes())
		}
	}
	data = writeStripes(t, n.node, n.stripes, pick(random, rows, rows/3+1),
		parquet.WithDataPageVersion(pick(random, parquet.DataPageV1, parquet.DataPageV2)),
		parquet.WithPageIndexEnabled(random.IntN(2) == 0),
		parquet.WithDictionaryDefault(random.IntN(2) == 0), parquet.WithDictionaryPageSizeLimit(pick[int64](random, 200, 1<<20)),
		parquet.WithDataPageSize(pick[int64](random, 40, 1000, 1<<20)), parquet.WithBatchSize(pick[int64](random, 5, 1024)),
		parquet.WithCompression(pick(random, compress.Codecs.Uncompressed, compress.Codecs.Snappy)))
	return data, n.bind(t, open(t, data), 0), values
}

// The trees have every list layout, promotions in their leaves, members that are
// not wanted and members that the file lacks.
func TestNestedValues(t *testing.T) {
	rd := NewReader()
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows := 300
			if seed%50 == 0 {
				rows = vector.BatchRows + 100
			}
			data, want, values := randomNestedFile(t, seed, rows)
			requireReads(t, rd, data, []Want{want}, [][]any{values}, seed)
		})
	}
}

func int64Leaf(name string, repetition parquet.Repetition) schema.Node {
	return schema.NewInt64Node(name, repetition, -1)
}

func TestMemberOfAStructReadsFlat(t *testing.T) {
	var s stripe
	var stored, filled []any
	for i := range int64(1000) {
		def := int16(i * i % 7 % 4)
		stored, filled = append(stored, nil), append(filled, nil)
		if def == 3 {
			stored[i] = i
		}
		if def >= 2 {
			filled[i] = int64(addedDefault)
		}
		s.add(def, 0, stored[i])
	}
	s.add(3, 0, int64(7))
	stored, filled = append(stored, int64(7)), append(filled, int64(addedDefault))
	node := groupOf("a", optional, unmarked, groupOf("b", optional, unmarked, int64Leaf("c", optional)))
	big := vector.Of(vector.BigInt)
	wants := []Want{{Ref: 2, Type: big}, {Ref: 1, Type: big, Fill: &vector.Vector{Type: big, Ints: []int64{addedDefault}}}}
	for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		data := writeStripes(t, node, []*stripe{&s}, 600, parquet.WithDataPageVersion(version), parquet.WithDataPageSize(20))
		requireReads(t, NewReader(), data, wants, [][]any{stored, filled}, 1)
	}
}

func TestLeavesThatDisagreeAreDamage(t *testing.T) {
	big := vector.Of(vector.BigInt)
	node := groupOf("m", optional, schema.MapLogicalType{}, groupOf("key_value", repeated, unmarked, int64Leaf("key", required), int64Leaf("value", required)))
	want := Want{
		Type:    vector.Type{Kind: vector.Map, Fields: []vector.Field{{Type: big}, {Type: big}}},
		Members: []Member{{Want: Want{Ref: 2, Type: big}}, {Want: Want{Ref: 3, Type: big}}},
	}
	rows := map[string]slots{
		"null":  {[]int16{0}, []int16{0}, nil},
		"empty": {[]int16{1}, []int16{0}, nil},
		"one":   {[]int16{2}, []int16{0}, []any{int64(1)}},
		"two":   {[]int16{2, 2}, []int16{0, 1}, []any{int64(1), int64(2)}},
	}
	for a, keys := range rows {
		for b, values := range rows {
			data := writeStripes(t, node, []*stripe{{[]slots{keys, values}}, {[]slots{values, keys}}}, 2)
			_, err := readAll(NewReader(), bytes.NewReader(data), open(t, data), []Want{want}, All)
			if a == b {
				require.NoError(t, err)
			} else {
				require.Equal(t, fault.DamagedFile, fault.CodeOf(err), "%s keys, %s values", a, b)
			}
		}
	}
}

// damage reads spoiled copies of a file, and returns how many gave an error.
func damage(t *testing.T, data []byte, want Want, random *rand.Rand) (failures int) {
	rd, sound := NewReader(), open(t, data)
	for range 40 {
		bad := slices.Clone(data)
		for range pick(random, 1, 3) {
			bad[random.IntN(pick(random, len(bad), len(bad)-int(binary.LittleEndian.Uint32(data[len(data)-8:]))))] = byte(random.Int())
		}
		f, err := Open(bytes.NewReader(bad), int64(len(bad)), "bad.parquet")
		if err == nil && len(f.columns) == len(sound.columns) {
			_, err = readAll(rd, bytes.NewReader(bad), f, []Want{want}, pick(random, All, Rows{{0, 1}, {3, 5}, {40, 55}}))
		}
		if err != nil {
			failures++
			requireBlamed(t, err)
		}
	}
	return failures
}

func TestDamageToNestedColumnsIsSurvived(t *testing.T) {
	random, failures := rand.New(rand.NewPCG(6, 6)), 0
	for seed := range uint64(100) {
		data, want, _ := randomNestedFile(t, seed, 60)
		failures += damage(t, data, want, random)
	}
	require.Greater(t, failures, 500)
}

func TestDeprecatedLevelsOfNestedColumns(t *testing.T) {
	// The example of Parquet's description of the encoding.
	levels, rest, err := new(scratch).prefixedLevels(nil, []byte{0b00000101, 0b00111001, 0b01110111, 9}, oldLevels, 7, 8)
	require.NoError(t, err)
	require.Equal(t, []byte{0, 1, 2, 3, 4, 5, 6, 7}, levels)
	require.Equal(t, []byte{9}, rest)
}
