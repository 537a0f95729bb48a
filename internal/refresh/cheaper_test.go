package refresh_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
)

func TestLargeChangesAreWeighed(t *testing.T) {
	f := newFixture(t)
	f.write(`CREATE TABLE db.big (v int) TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read');
		INSERT INTO db.big SELECT range::int FROM range(1200000)`)
	const total = " AS SELECT COUNT(*), SUM(v % 1) FROM lake.big"
	f.must("CREATE MATERIALIZED VIEW v"+total, "CREATE MATERIALIZED VIEW early"+total,
		"CREATE MATERIALIZED VIEW strict WITH (refresh_mode = 'incremental')"+total)
	f.write("DELETE FROM db.big WHERE v < 999999")
	f.refresh("early", history.Incremental, "")
	f.write("DELETE FROM db.big WHERE v = 999999")
	lines, err := f.Explain(t.Context(), "v")
	require.NoError(t, err)
	require.Contains(t, lines, "Next refresh: Full (cheaper). With 1000000 changed rows, starting afresh was estimated to be faster than applying the change. Nothing needs doing.")
	f.refresh("v", history.Full, history.Cheaper)
	f.refresh("strict", history.Incremental, "")
	f.requireRows("v", "200000 0")
	f.requireRows("strict", "200000 0")

	f.write("INSERT INTO db.big SELECT range::int FROM range(1000000)")
	f.refresh("v", history.Incremental, "")
	f.requireRows("v", "1200000 0")
}

func TestOutgrownJoinSideIsPlannedAgain(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.u (w int); INSERT INTO db.u VALUES (4)")
	f.must("CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) FROM lake.t JOIN lake.u ON v = w")
	planned := f.snapshot().View("v").Fingerprint
	f.write("INSERT INTO db.u SELECT (range * 7 + 1)::int FROM range(1000000)")
	require.Contains(t, f.refresh("v", history.Full, history.Cheaper).Detail, "lake.u has grown from 1 to 1000001 rows")
	require.NotEqual(t, planned, f.snapshot().View("v").Fingerprint)
	f.requireRows("v", "2")
	f.write("INSERT INTO db.u VALUES (2)")
	f.refresh("v", history.Incremental, "")
	f.requireRows("v", "3")
}

// The estimate finds a view's groups under the name that exec gives them.
func TestEstimateCountsStoredGroups(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v AS SELECT g FROM lake.t GROUP BY g HAVING SUM(v) > 100")
	groups, err := f.EstimatedGroups(t.Context(), "v")
	require.NoError(t, err)
	require.EqualValues(t, 2, groups)
}
