package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

func TestSortKeysFoldOnlyASCII(t *testing.T) {
	q, err := sqlparse.ParseQuery(`SELECT a, "É" FROM t ORDER BY A, "é", "É" LIMIT 1`)
	require.NoError(t, err)
	u, ok := withoutLimit(q.Terms, []vector.Field{{Name: "a"}, {Name: "É"}})
	require.True(t, ok)
	require.Equal(t, []int{0, 2, 1}, u.keys)
}
