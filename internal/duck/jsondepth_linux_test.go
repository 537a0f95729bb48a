//go:build !duckdb_use_lib

package duck

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDeepJSONIsRefused(t *testing.T) {
	c := connect(t, Config{Locked: true})
	nested := func(depth int) string {
		return fmt.Sprintf(`(repeat('{"a":[', %d) || '1' || repeat(']}', %[1]d))`, depth/2)
	}
	for _, use := range []string{
		"?::JSON::VARIANT::VARCHAR", "json_extract(?, '$')::VARIANT::VARCHAR", "json_contains(?, '2')",
		"json_merge_patch(?, ?)", "json_normalize(?)", "(SELECT count(*) FROM json_tree(?))",
	} {
		require.NoError(t, c.Exec(t.Context(), "SELECT "+strings.ReplaceAll(use, "?", nested(1000))), use)
		for _, depth := range []int{1002, 200_000} {
			err := c.Exec(t.Context(), "SELECT "+strings.ReplaceAll(use, "?", nested(depth)))
			require.ErrorContains(t, err, "nested more than 1000 levels", use)
		}
	}
	// Brackets in strings, and those of siblings, are not nesting.
	rows, err := c.Text(t.Context(), `SELECT json_array_length('["\\", "\"' || repeat('[', 3000) || '"' || repeat(', []', 3000) || ']')::VARCHAR`)
	require.NoError(t, err)
	require.Equal(t, [][]string{{"3002"}}, rows)
}
