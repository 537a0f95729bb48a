package lake

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/testenv"
)

// nestedTexts returns the values of a column in all the files of a table that
// another program wrote, sorted.
func nestedTexts(t *testing.T, name, column string) (texts []string) {
	dir := filepath.Join(testenv.Tables(t), name)
	var expected struct{ Metadata string }
	text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &expected))
	table, err := New(Config{}).Load(t.Context(), Location{Path: filepath.Join(dir, expected.Metadata)}, "")
	require.NoError(t, err)
	files, err := table.Current().Files(t.Context())
	require.NoError(t, err)
	for _, f := range files {
		blob, footer, err := f.Open(t.Context())
		require.NoError(t, err)
		data := make([]byte, blob.Size)
		_, err = blob.ReadAt(data, 0)
		require.NoError(t, err)
		require.NoError(t, blob.Close())
		for _, field := range table.Fields() {
			if field.Name == column {
				some, err := boundFile{f, t, data, footer}.texts(field)
				require.NoError(t, err)
				texts = append(texts, some...)
			}
		}
	}
	slices.Sort(texts)
	return texts
}

func TestNestedColumnsOfOtherPrograms(t *testing.T) {
	for _, c := range []struct {
		table, column string
		want          []string
	}{
		{"duckdb/map_stats", "metadata", []string{"{key=value1}", "{key=value1}"}},
		{"iceberg-cxx/all_spark_types", "col11", []string{"[item1, item2]"}},
		{"iceberg-cxx/all_trino_types", "list_col", []string{"[1.1, 2.2, 3.3]"}},
		{"iceberg-cxx/default_value", "array_col", []string{"NULL", "[item1, item2]"}},
		{"impala/test_complex_default", "j", []string{"NULL", "{'f1': 100, 'f2': hello}"}},
		{"impala/trino_nested_variant", "top_v", []string{`42`, `{"name":"Alice"}`}},
		{"impala/trino_nested_variant", "arr_v", []string{`['[1,2,3]']`, `[1, '"a"']`}},
		{"impala/trino_nested_variant", "map_v", []string{`{k1=10, k2='"x"'}`, `{obj='{"page":"home","retries":3}'}`}},
		{"impala/trino_nested_variant", "struct_v", []string{`{'a': '["iceberg","string"]', 'b': 9}`, `{'a': '{"age":30}', 'b': 5}`}},
		{"impala/trino_nested_variant", "arr_struct_v", []string{`[{'v': '{"k":1}'}, {'v': 'null'}]`, `[{'v': 7}]`}},
	} {
		require.Equal(t, c.want, nestedTexts(t, c.table, c.column), "%s of %s", c.column, c.table)
	}

	structs := nestedTexts(t, "duckdb/add_columns_with_defaults_in_struct", "a")
	require.Len(t, structs, 2)
	require.Contains(t, structs[0], "'col_timestamptz': NULL, 'col_string': World", "a stored NULL takes no default")
	require.Contains(t, structs[1], "'col_integer': 342342, 'col_long': -9223372036854775808, 'col_float': 0.34234")
	require.Subset(t, nestedTexts(t, "impala/trino_variant", "v"), []string{"NULL", "null", `"1957-11-07T12:33:54.123456789"`})
}
