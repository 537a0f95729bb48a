package history_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

var start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// firstRow returns the values that are not NULL, by column.
func firstRow(view string, b *vector.Batch) map[string]string {
	row := map[string]string{}
	for i, f := range history.Columns(view) {
		if !b.Cols[i].IsNull(0) {
			row[f.Name] = vector.Text(b.Cols[i], 0)
		}
	}
	return row
}

func TestOnlyCommittedEntriesAreShown(t *testing.T) {
	s, err := store.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	entry := history.Entry{
		View: "v", Status: history.Success, Type: history.Incremental, StartedBy: history.Manual,
		Start: start, End: start.Add(1500 * time.Millisecond),
		RowsInserted: 1, RowsDeleted: 2, FilesRead: 3, RowsRead: 4, BytesRead: 5,
		Snapshots: []history.Step{{Table: "lake.t", From: 1<<62 + 1, To: 7}},
		OnWorkers: true, RanOnDetail: "mvd-1",
	}
	for _, commit := range []bool{false, true} {
		tx, err := s.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, history.Append(tx, entry))
		if commit {
			require.NoError(t, tx.Commit(t.Context()))
		}
		tx.Close()
	}
	entries, err := history.After(t.Context(), s, 0, 0)
	require.NoError(t, err)
	entry.ID = 1
	require.Equal(t, []history.Entry{entry}, entries)
	require.Equal(t, map[string]string{
		"mv_name": "v", "status": "Success", "refresh_type": "Incremental", "started_by": "Manual",
		"start_time": "2026-01-02 03:04:05", "end_time": "2026-01-02 03:04:06.5", "duration": "1500000",
		"rows_inserted": "1", "rows_deleted": "2", "files_read": "3", "rows_read": "4", "bytes_read": "5", "ran_on": "workers", "ran_on_detail": "mvd-1",
		"snapshots": `[{"table":"lake.t","from":"4611686018427387905","to":"7"}]`,
	}, firstRow("SYS_MV_REFRESH_HISTORY", history.EntryRows(entries)))
}

func TestInfoRows(t *testing.T) {
	info := history.ViewInfo{Name: "v", Stale: true, Incremental: true, RowCount: 3, LastRefresh: start, Error: "bad \xff"}
	require.Equal(t, map[string]string{
		"name": "v", "state": "0", "is_stale": "true", "autorewrite": "false", "autorefresh": "false", "incremental": "true",
		"row_count": "3", "last_refresh": "2026-01-02 03:04:05", "error": "bad \uFFFD",
	}, firstRow("svv_mv_info", history.InfoRows([]history.ViewInfo{info})))
}

func TestPagingTrimmingAndCaching(t *testing.T) {
	ctx := t.Context()
	s, err := store.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	hour := func(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }
	add := func(view string, end int) {
		tx, err := s.Draft(ctx)
		require.NoError(t, err)
		require.NoError(t, history.Append(tx, history.Entry{View: view, End: hour(end)}))
		require.NoError(t, tx.Commit(ctx))
	}
	ids := func(entries []history.Entry, err error) (ids []int64) {
		require.NoError(t, err)
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
		return ids
	}
	var cache history.Cache
	shown := func() (views string) {
		rows, err := cache.Rows(ctx, s)
		require.NoError(t, err)
		for i := range rows.Len {
			views += vector.Text(rows.Cols[0], i)
		}
		return views
	}
	require.Empty(t, shown())
	add("a", 1)
	add("b", 5)
	require.Equal(t, "ab", shown())
	add("A", 2) // the clock was set back
	add("c", 6)
	require.Equal(t, "abAc", shown())
	require.Equal(t, []int64{2, 3}, ids(history.After(ctx, s, 1, 2)))
	require.Equal(t, []int64{3, 2}, ids(history.Latest(ctx, s, "", 4, 2)))
	require.Equal(t, []int64{3, 1}, ids(history.Latest(ctx, s, "a", 0, 0)))

	for _, step := range []struct {
		before int
		want   string
	}{{2, "bAc"}, {3, "bc"}, {7, ""}} {
		require.NoError(t, history.Trim(ctx, s, hour(step.before)))
		require.Equal(t, step.want, shown())
	}
	add("d", 8)
	require.Equal(t, "d", shown())
	require.Equal(t, []int64{5}, ids(history.After(ctx, s, 0, 0)), "an ID is never reused")
}
