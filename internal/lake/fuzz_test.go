package lake

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/mvd/mvd/internal/alloctest"
	"github.com/mvd/mvd/internal/fault"
)

// fuzzLimit allows for one Avro block of the greatest size.
const fuzzLimit = 384 << 20

const fuzzMetadata = `{"format-version":3,"table-uuid":"u","location":"/t","current-schema-id":0,"current-snapshot-id":1,
"schemas":[{"schema-id":0,"fields":[{"id":1,"name":"id","type":"long"},{"id":2,"name":"part","type":"long","initial-default":4},
{"id":3,"name":"d","type":"decimal(9,2)","initial-default":"1.50"},{"id":4,"name":"m","type":{"type":"map","key-id":5,"key":"string","value-id":6,
"value":{"type":"list","element-id":7,"element":{"type":"struct","fields":[{"id":8,"name":"f","type":"fixed[3]"}]}}}}]}],
"partition-specs":[{"spec-id":0,"fields":[]},{"spec-id":1,"fields":[{"source-id":2,"field-id":1000,"transform":"identity"}]}],
"properties":{"schema.name-mapping.default":"[{\"field-id\":1,\"names\":[\"id\"]}]"},"refs":{"main":{"snapshot-id":1,"type":"branch"}},
"snapshot-log":[{"snapshot-id":1,"timestamp-ms":1}],"snapshots":[{"snapshot-id":1,"manifest-list":"l","summary":{"total-records":"3"}}]}`

// uncompressed returns an Avro file in which a change to a byte is a change to a value.
func uncompressed[T any](t testing.TB, schema *avro.Schema, values ...T) []byte {
	var buf bytes.Buffer
	w, err := ocf.NewWriter(&buf, schema)
	require.NoError(t, err)
	for i := range values {
		require.NoError(t, w.Encode(&values[i]))
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func FuzzManifest(f *testing.F) {
	table := &Table{lake: New(Config{})}
	require.NoError(f, table.parse([]byte(fuzzMetadata)))
	bounded := data("a").in(7).existing(1)
	bounded.File.Lower, bounded.File.Upper = []testBound{{1, make([]byte, 8)}, {3, []byte{1}}}, []testBound{{1, make([]byte, 4)}, {3, []byte{2}}}
	bounded.File.Nulls = []testCount{{1, 0}}
	deletes := func(file testFile) testEntry { return testEntry{File: file, Status: statusAdded}.in(7) }
	path := []testBound{{idDeletedPath, []byte("a")}}
	dataManifest := uncompressed(f, entrySchema, bounded, data("b").in(8))
	deleteManifest := uncompressed(f, entrySchema,
		deletes(testFile{Path: "v", Format: "puffin", Content: contentPositions, Target: "a", Offset: 4, Length: 40}),
		deletes(testFile{Path: "p", Format: "parquet", Content: contentPositions, Lower: path, Upper: path}),
		deletes(testFile{Path: "e", Format: "parquet", Content: contentEquality, Keys: []int{2, 1}}))
	f.Add(dataManifest, false)
	f.Add(deleteManifest, true)
	f.Add(uncompressed(f, listSchema, testList{Path: new("m"), Extra: map[string]float64{"x": 1}}, testList{Path: new("n"), Content: 1, FirstRow: new(int64(5))}), false)
	f.Fuzz(func(t *testing.T, content []byte, deletes bool) {
		alloctest.Within(t, fuzzLimit, func() {
			_, err := decodeManifestList(content)
			require.NotEqual(t, fault.Internal, fault.CodeOf(err))
			m, _, err := table.decodeManifest(manifestRef{manifestID: manifestID{spec: 1, sequence: 2}, deletes: deletes}, content)
			if require.NotEqual(t, fault.Internal, fault.CodeOf(err)); err != nil {
				return
			}
			for _, e := range m.entries {
				e.mayName("a")
				for _, field := range table.fields {
					(&File{Rows: e.rows, table: table, entry: e}).Stats(field)
				}
			}
		})
	})
}

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(fuzzMetadata))
	l := New(Config{})
	f.Fuzz(func(t *testing.T, text []byte) {
		alloctest.Within(t, fuzzLimit, func() {
			table := &Table{lake: l}
			err := table.parse(text)
			if require.NotEqual(t, fault.Internal, fault.CodeOf(err)); err == nil {
				table.Binding(table.Fields())
			}
		})
	})
}
