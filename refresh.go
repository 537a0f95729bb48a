package mvd

import (
	"context"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
)

// RefreshOptions says what [DB.Refresh] is to do.
type RefreshOptions struct {
	// Views names the views to refresh. Give either it or All.
	Views []string
	// All refreshes every view.
	All bool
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
		if opts.All == (len(opts.Views) > 0) {
			return nil, fault.New(fault.InvalidParameter, "a refresh needs either Views or All").WithHint("Set one of the two in RefreshOptions.")
		}
		entries, err := db.engine.Views.Refresh(ctx, refresh.Request{
			Views: opts.Views, All: opts.All, Full: opts.Full, Cascade: opts.Cascade, Progress: db.progress,
		})
		for _, e := range entries {
			outcomes = append(outcomes, summarize(e))
		}
		return outcomes, err
	})
}
