package web

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
)

type entryBody struct {
	ID           int64           `json:"id,omitempty"`
	View         string          `json:"mv_name"`
	Status       history.Status  `json:"status"`
	Type         history.Type    `json:"refresh_type"`
	Start        time.Time       `json:"start_time"`
	End          time.Time       `json:"end_time"`
	Duration     float64         `json:"duration_seconds"`
	StartedBy    history.Starter `json:"started_by"`
	Reason       *history.Reason `json:"reason"`
	Detail       *string         `json:"detail"`
	RowsInserted int64           `json:"rows_inserted"`
	RowsDeleted  int64           `json:"rows_deleted"`
	FilesRead    int64           `json:"files_read"`
	RowsRead     int64           `json:"rows_read"`
	BytesRead    int64           `json:"bytes_read"`
	Snapshots    []stepBody      `json:"snapshots"`
	RanOn        string          `json:"ran_on"`
	RanOnDetail  *string         `json:"ran_on_detail"`
}

type stepBody struct {
	Table string `json:"table"`
	From  int64  `json:"from,string"`
	To    int64  `json:"to,string"`
}

func describeEntries(entries []history.Entry) []entryBody {
	bodies := make([]entryBody, len(entries))
	for i, e := range entries {
		steps := make([]stepBody, len(e.Snapshots))
		for j, step := range e.Snapshots {
			steps[j] = stepBody(step)
		}
		bodies[i] = entryBody{
			ID: e.ID, View: e.View, Status: e.Status, Type: cmp.Or(e.Type, history.None), Start: e.Start, End: e.End, Duration: e.End.Sub(e.Start).Seconds(),
			StartedBy: e.StartedBy, Reason: orNull(e.Reason), Detail: orNull(e.Detail), RowsInserted: e.RowsInserted, RowsDeleted: e.RowsDeleted,
			FilesRead: e.FilesRead, RowsRead: e.RowsRead, BytesRead: e.BytesRead, Snapshots: steps, RanOn: e.RanOn(), RanOnDetail: orNull(e.RanOnDetail),
		}
	}
	return bodies
}

func (s *Server) listHistory(w http.ResponseWriter, r *http.Request, _ access.User) error {
	limit, err := number(r, "limit", defaultPage, 1, maxPage)
	if err != nil {
		return err
	}
	before, err := number(r, "before", 0, 1, math.MaxInt64)
	if err != nil {
		return err
	}
	// One entry more tells whether there is another page.
	entries, err := engine.Call(r.Context(), s.cfg.Engine, func(ctx context.Context) ([]history.Entry, error) {
		at, err := s.cfg.Engine.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		name := r.URL.Query().Get("view")
		if v := refresh.Named(at, name); v != nil { // the history outlives its view
			name = v.Name
		}
		return history.Latest(ctx, s.cfg.Engine.Store, name, before, int(limit)+1)
	})
	if err != nil {
		return err
	}
	var next *int64
	if len(entries) > int(limit) {
		entries, next = entries[:limit], &entries[limit-1].ID
	}
	return reply(w, http.StatusOK, struct {
		History []entryBody `json:"history"`
		Next    *int64      `json:"next_before"`
	}{describeEntries(entries), next})
}
