package refresh_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/spread"
)

// The views whose names start with a fail, each in another round, and are the first
// to ask for the cuts that they share with the others.
func TestJobsThatAreGivenUpLeaveSharedCutsWhole(t *testing.T) {
	f, c, ctx := withWorkers(t)
	const sums = "(SELECT g, sum(v) AS s FROM lake.t GROUP BY g)"
	const sizes = "(SELECT s, count(DISTINCT g) AS n FROM " + sums + " GROUP BY s)"
	f.must("CREATE MATERIALIZED VIEW a0 AS SELECT g, s FROM "+sums+" UNION ALL SELECT g, v::tinyint FROM lake.t",
		"CREATE MATERIALIZED VIEW a1 AS SELECT g, s::tinyint FROM "+sums,
		"CREATE MATERIALIZED VIEW a2 AS SELECT (s * n)::tinyint FROM "+sizes,
		"CREATE MATERIALIZED VIEW sizes AS SELECT s * n FROM "+sizes,
		"CREATE MATERIALIZED VIEW twin AS SELECT s * n FROM "+sizes)
	var failed []int
	c.after = func(o *spread.Outcome) { failed = o.Failed }

	f.write("INSERT INTO db.t VALUES ('c', 1000), ('d', 4)")
	entries, err := f.Refresh(ctx, refresh.Request{All: true, Full: true})
	require.Error(t, err)
	require.Equal(t, []int{0, 1, 2}, failed)
	for _, e := range entries {
		require.Equal(t, e.View[0] != 'a', e.OnWorkers, e.View)
	}
	f.requireRows("a1", "a 3", "b 4")
	f.requireRows("sums", "a 3", "b 4", "c 1000", "d 4")
	f.requireRows("sizes", "1000", "3", "8")

	// The views now start from two snapshots, and twin outlives the view whose rows it shared.
	f.must("DROP MATERIALIZED VIEW sizes")
	f.write("DELETE FROM db.t WHERE v = 1000")
	f.restart()
	for _, place := range f.ranOn(ctx, false, "a0", "a1", "a2", "sums", "twin") {
		require.Equal(t, "workers: in-process", place)
	}
	f.requireRows("a1", "a 3", "b 4", "d 4")
	f.requireRows("sums", "a 3", "b 4", "d 4")
	f.requireRows("a2", "3", "8")
	f.requireRows("twin", "3", "8")
}
