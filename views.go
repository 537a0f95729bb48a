package mvd

import (
	"cmp"
	"context"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/store"
)

// Views returns the names of the materialized views, in order.
func (db *DB) Views(ctx context.Context) ([]string, error) {
	return call(ctx, db, func(ctx context.Context) ([]string, error) {
		at, err := db.engine.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		return viewNames(at), nil
	})
}

func viewNames(at *store.Snapshot) (names []string) {
	for _, v := range at.Views() {
		names = append(names, v.Name)
	}
	return names
}

// RefreshOptions says what [DB.Refresh] is to do.
type RefreshOptions struct {
	// Views names the views to refresh. If it is empty, all are refreshed.
	Views []string
	// Full recomputes the views instead of applying changes.
	Full bool
	// Cascade first refreshes the views that they read.
	Cascade bool
}

// Refresh is the outcome for one view, as SYS_MV_REFRESH_HISTORY records it.
type Refresh struct {
	View   string
	Failed bool
	// Type is "Incremental", "Full", or "None" for a view that was current. A
	// published view has a second outcome, "Publish", unless its table was current.
	Type string
	// Reason says why a refresh was full, in a word such as "snapshot_expired".
	Reason string
	// Detail gives the reason or the failure in a sentence.
	Detail   string
	Duration time.Duration
	// RowsInserted and RowsDeleted are the view's net rows; a changed row is one of each.
	RowsInserted, RowsDeleted int64
	// FilesRead, RowsRead and BytesRead count the reading of data files.
	FilesRead, RowsRead, BytesRead int64
}

func summarize(e history.Entry) Refresh {
	return Refresh{
		View: e.View, Failed: e.Status == history.Failed, Type: string(e.Type), Reason: string(e.Reason), Detail: e.Detail,
		Duration: e.End.Sub(e.Start), RowsInserted: e.RowsInserted, RowsDeleted: e.RowsDeleted,
		FilesRead: e.FilesRead, RowsRead: e.RowsRead, BytesRead: e.BytesRead,
	}
}

// String describes the refresh in a line for people to read.
func (r Refresh) String() string {
	e := history.Entry{
		View: r.View, Type: history.Type(r.Type), Reason: history.Reason(r.Reason), Detail: r.Detail,
		End: time.Time{}.Add(r.Duration), RowsInserted: r.RowsInserted, RowsDeleted: r.RowsDeleted,
	}
	if r.Failed {
		e.Status = history.Failed
	}
	return e.String()
}

// Refresh brings views up to date. Views refreshed together see the same
// snapshots and share their scans. One that fails keeps its rows and does not
// stop the others, so outcomes may come with an error, which joins the failures.
func (db *DB) Refresh(ctx context.Context, opts RefreshOptions) ([]Refresh, error) {
	return call(ctx, db, func(ctx context.Context) (outcomes []Refresh, _ error) {
		entries, err := db.engine.Views.Refresh(ctx, refresh.Request{
			Views: opts.Views, All: len(opts.Views) == 0, Full: opts.Full, Cascade: opts.Cascade, Progress: db.progress,
		})
		for _, e := range entries {
			outcomes = append(outcomes, summarize(e))
		}
		return outcomes, err
	})
}

// Verify has DuckDB recompute a view at the snapshots, the versions of other
// views and the time that it records, and returns the rows that differ, so none
// if the view is right. A last column, _weight, says how many copies too many
// the view has, or if negative too few. Rows that tie under the outermost LIMIT
// or OFFSET may fall either way.
//
// Floats count as equal within a billionth of their size (FLOAT: a hundred
// thousandth), plus the bound on DuckDB's own rounding where terms cancel.
func (db *DB) Verify(ctx context.Context, view string) (*Rows, error) {
	return db.stream(ctx, func(ctx context.Context) (*result.Rows, error) {
		at, err := db.engine.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		v := refresh.Named(at, view)
		if v == nil {
			hint := cmp.Or(fault.Suggest(view, viewNames(at)), "SHOW MATERIALIZED VIEWS lists the views.")
			return nil, fault.New(fault.UndefinedTable, "materialized view %q does not exist", view).WithHint("%s", hint)
		}
		if v.Volatile {
			return nil, fault.New(fault.Unsupported, "materialized view %q cannot be verified: %w", v.Name, ErrVolatile)
		}
		record, err := db.engine.Views.Recorded(ctx, v, at)
		if err != nil {
			return nil, err
		}
		defer record.Close()
		return db.engine.Queries.Verify(ctx, v, record.Query, query.Inputs{Tables: record.Tables, Views: record.Views})
	})
}
