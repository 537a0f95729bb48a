package health

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
)

func codes(advice []Advice) (codes []string) {
	for _, a := range advice {
		codes = append(codes, a.Code)
	}
	return codes
}

func TestTableAdvice(t *testing.T) {
	advise := func(l lake.Layout) []Advice { return Table{Stats: &Stats{Layout: l}}.Advice() }
	require.Equal(t, []Advice{{"deleted_rows", "warning", "12% of this table's rows are deleted: compact it."}},
		advise(lake.Layout{Size: lake.Size{Stored: 1e6, Deleted: 12e4}}))
	require.Empty(t, advise(lake.Layout{Size: lake.Size{Stored: 1e6, Deleted: 9e4}}))
	require.Empty(t, advise(lake.Layout{Size: lake.Size{Stored: 10, Deleted: 9}, DataFiles: 5, SmallFiles: 5, Mergeable: 4, DeleteFiles: 9}), "a tiny table")
	require.Empty(t, advise(lake.Layout{DataFiles: 365, SmallFiles: 365}), "one file in each partition cannot be merged")
	require.Equal(t, []string{"small_files", "delete_files"}, codes(advise(lake.Layout{DataFiles: 200, SmallFiles: 200, Mergeable: 199, DeleteFiles: 300})))
	require.Equal(t, []string{"snapshots"}, codes(Table{Stats: &Stats{Snapshots: 1000}}.Advice()))
}

func TestViewAdvice(t *testing.T) {
	maintained, idle := &store.Definition{Fingerprint: "f"}, scheduler.ViewStatus{}
	full := func(n int, reason history.Reason, took time.Duration) []history.Entry {
		return slices.Repeat([]history.Entry{{Status: history.Success, Type: history.Full, Reason: reason, Detail: "Keep more.", End: time.Time{}.Add(took)}}, n)
	}
	require.Equal(t, []Advice{{"repeated_full_refreshes", "warning", "3 of the last 3 refreshes were full, most recently for snapshot_expired. Keep more."}},
		viewAdvice(maintained, full(3, history.SnapshotExpired, 0), idle))
	require.Empty(t, viewAdvice(maintained, full(2, history.SnapshotExpired, 0), idle))
	require.Empty(t, viewAdvice(maintained, full(5, history.Requested, time.Minute), idle))
	require.Empty(t, viewAdvice(maintained, full(5, history.Cheaper, time.Millisecond), idle))
	require.Len(t, viewAdvice(maintained, full(5, history.Cheaper, time.Minute), idle), 1)
	require.Empty(t, viewAdvice(maintained, append(full(1, history.Initial, 0), full(3, history.SnapshotExpired, 0)...), idle), "the view was replaced")
	require.Equal(t, []Advice{{"not_incremental", "warning", "Every refresh recomputes this view, because it uses a recursive query."}},
		viewAdvice(&store.Definition{Why: "a recursive query"}, full(5, history.NotIncremental, time.Minute), idle))
	require.Equal(t, []Advice{{"target_lag_missed", "warning", "This view is 1m0s behind, and its target is 30s: its last refresh alone took 40s, so raise target_lag."}},
		viewAdvice(maintained, full(1, history.Initial, 40*time.Second), scheduler.ViewStatus{Missed: true, Lag: time.Minute, TargetLag: 30 * time.Second}))
}
