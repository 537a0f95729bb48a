package sqlparse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

// series joins n copies of format, which is given the numbers i and i+1.
func series(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	repeated := func(head, each, middle, closer string) func(int) string {
		return func(n int) string { return head + strings.Repeat(each, n) + middle + strings.Repeat(closer, n) }
	}
	for _, test := range []struct {
		query func(n int) string
		most  int
		want  string
	}{
		{repeated("SELECT '", "x", "'", ""), maxStatementBytes - 9, "longer than 16 MiB"},
		{repeated("SELECT a IN (", "1, ", "1)", ""), maxTokens/2 - 3, "more than 250000 words"},
		{repeated("", "SELECT (", "1", ")"), maxNesting, "levels deep"},
		{repeated("SELECT ", "CASE WHEN a THEN ", "1", " END"), maxNesting, "levels deep"},
		{repeated("SELECT NULL::int", "[]", "", ""), maxNesting, "a type or a path"},
		{repeated("SELECT a", ".b", "", ""), maxNesting, "a type or a path"},
		{repeated("SELECT 1", " + 1", "", ""), maxDepth, "chains"},
		{repeated("SELECT ", "NOT ", "a", ""), maxDepth, "chains"},
		{repeated("SELECT 1", " UNION ALL SELECT 1", "", ""), maxSelects - 1, "SELECTs"},
		{repeated("SELECT * FROM t", " JOIN t USING (a, b)", "", ""), maxJoined - 1, "joins"},
		{repeated("SELECT * FROM t, (t", " CROSS JOIN t", ")", ""), maxJoined - 2, "joins"},
		{repeated("SELECT a", ", a", "", ""), maxColumns - 1, "columns"},
		{repeated("SELECT 1 FROM t GROUP BY ROLLUP (a), CUBE (a", ", a", ")", ""), 10, "grouping sets"},
		{repeated("SELECT ", "nullif(", "a", ", 0)"), 12, "written out"},
		{repeated("SELECT ", "trunc(", "a", ")"), 12, "written out"},
		{repeated("SELECT ", "(", "a", " BETWEEN b AND c)"), 10, "written out"},
		{repeated("SELECT ", "(", "a", " IN (b, c, d))"), 9, "written out"},
		{repeated("SELECT ", "CASE ", "a", " WHEN 1 THEN 2 WHEN 2 THEN 1 END"), 14, "written out"},
		{func(n int) string { return "SELECT 1 x0" + series(n, ", x%d + x%[1]d x%[2]d") }, 14, "written out"},
		{func(n int) string {
			return "WITH c0 AS (SELECT 1)" + series(n, ", c%[2]d AS NOT MATERIALIZED (FROM c%[1]d, c%[1]d)") + fmt.Sprintf(" FROM c%d", n)
		}, 14, "written out"},
	} {
		_, err := Parse(test.query(test.most))
		require.NoError(t, err, test.query(2))
		for _, before := range []string{"", "CREATE MATERIALIZED VIEW v AS "} {
			_, err = Parse(before + test.query(test.most+1))
			require.ErrorContains(t, err, test.want, test.query(2))
			require.Equal(t, fault.LimitExceeded, fault.CodeOf(err))
		}
	}
}

func TestLongGeneratedQueriesHaveTrees(t *testing.T) {
	for _, text := range []string{
		"SELECT a FROM t WHERE a IN (0" + series(20_000, ", %[2]d") + ")",
		"SELECT a FROM t WHERE false" + series(900, " OR t.a = %d AND t.b <> -%d"),
		"SELECT a, 0 FROM t" + series(900, " UNION ALL SELECT a, %d FROM t, u%d"),
		"SELECT CASE lower(a)" + series(2_000, " WHEN '%d' THEN -%d") + " END FROM t",
		strings.Repeat("SELECT a + a + a AS a, b FROM (", 50) + "SELECT a, b FROM t" + strings.Repeat(")", 50),
	} {
		require.Empty(t, mustQuery(t, text).Why, "%.60s", text)
	}
}

func TestIsDistinctFromJoinsNoTables(t *testing.T) {
	_, err := ParseQuery("SELECT coalesce(a IS DISTINCT FROM b" + strings.Repeat(", c", 200) + ") FROM t")
	require.NoError(t, err)
}
