package history

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/vector"
)

// RefreshView names the system view of entries. The others show [ViewInfo].
const RefreshView = "sys_mv_refresh_history"

// SystemViews returns the names of the system views.
func SystemViews() []string { return []string{RefreshView, "stv_mv_info", "svv_mv_info"} }

// IsSystemView reports whether name, in any letter case, is a system view's.
func IsSystemView(name string) bool { return slices.Contains(SystemViews(), strings.ToLower(name)) }

// ViewInfo is a row of STV_MV_INFO.
type ViewInfo struct {
	Name string
	// Stale is also set when the view cannot be shown to be current.
	Stale       bool
	AutoRefresh bool
	// AutoRewrite is set when the view is used to answer queries on its tables.
	AutoRewrite bool
	Incremental bool
	RowCount    int64
	LastRefresh time.Time
	// Error is why the last refresh failed, or why staleness cannot be told.
	Error string
}

// Columns returns the columns of a system view.
func Columns(name string) []vector.Field {
	if strings.EqualFold(name, RefreshView) {
		return entryColumns.fields()
	}
	return infoColumns.fields()
}

// EntryRows returns the rows of SYS_MV_REFRESH_HISTORY.
func EntryRows(entries []Entry) *vector.Batch { return entryColumns.rows(entries) }

// InfoRows returns the rows of STV_MV_INFO.
func InfoRows(views []ViewInfo) *vector.Batch { return infoColumns.rows(views) }

var entryColumns = table[Entry]{
	text("mv_name", func(e *Entry) string { return e.View }),
	text("status", func(e *Entry) string { return string(e.Status) }),
	text("refresh_type", func(e *Entry) string { return string(e.Type) }),
	timestamp("start_time", func(e *Entry) time.Time { return e.Start }),
	timestamp("end_time", func(e *Entry) time.Time { return e.End }),
	bigint("rows_inserted", func(e *Entry) int64 { return e.RowsInserted }),
	bigint("rows_deleted", func(e *Entry) int64 { return e.RowsDeleted }),
	bigint("duration", func(e *Entry) int64 { return e.End.UnixMicro() - e.Start.UnixMicro() }),
	text("started_by", func(e *Entry) string { return string(e.StartedBy) }),
	text("reason", func(e *Entry) string { return string(e.Reason) }),
	text("detail", func(e *Entry) string { return e.Detail }),
	bigint("files_read", func(e *Entry) int64 { return e.FilesRead }),
	bigint("rows_read", func(e *Entry) int64 { return e.RowsRead }),
	bigint("bytes_read", func(e *Entry) int64 { return e.BytesRead }),
	text("snapshots", func(e *Entry) string { return stepsText(e.Snapshots) }),
	text("ran_on", (*Entry).RanOn),
	text("ran_on_detail", func(e *Entry) string { return e.RanOnDetail }),
}

// stepsText returns steps as JSON. The ids are strings, since many readers would round a number.
func stepsText(steps []Step) string {
	if len(steps) == 0 {
		return ""
	}
	type shownStep struct {
		Table string `json:"table"`
		From  int64  `json:"from,string"`
		To    int64  `json:"to,string"`
	}
	shown := make([]shownStep, len(steps))
	for i, step := range steps {
		shown[i] = shownStep(step)
	}
	text, _ := json.Marshal(shown) // strings and integers cannot fail
	return string(text)
}

var infoColumns = table[ViewInfo]{
	text("name", func(v *ViewInfo) string { return v.Name }),
	flag("state", vector.Int, func(v *ViewInfo) bool { return !v.Stale }),
	flag("is_stale", vector.Bool, func(v *ViewInfo) bool { return v.Stale }),
	flag("autorewrite", vector.Bool, func(v *ViewInfo) bool { return v.AutoRewrite }),
	flag("autorefresh", vector.Bool, func(v *ViewInfo) bool { return v.AutoRefresh }),
	flag("incremental", vector.Bool, func(v *ViewInfo) bool { return v.Incremental }),
	bigint("row_count", func(v *ViewInfo) int64 { return v.RowCount }),
	timestamp("last_refresh", func(v *ViewInfo) time.Time { return v.LastRefresh }),
	text("error", func(v *ViewInfo) string { return v.Error }),
}

// table is the columns of a system view whose rows are made from Row.
type table[Row any] []column[Row]

type column[Row any] struct {
	name   string
	kind   vector.Kind
	append func(*vector.Vector, *Row)
}

func (t table[Row]) fields() []vector.Field {
	fields := make([]vector.Field, len(t))
	for i, c := range t {
		fields[i] = vector.Field{Name: c.name, Type: vector.Of(c.kind)}
	}
	return fields
}

func (t table[Row]) rows(rows []Row) *vector.Batch {
	batch := vector.NewBatch(vector.Types(t.fields()))
	t.appendTo(batch, rows)
	return batch
}

func (t table[Row]) appendTo(batch *vector.Batch, rows []Row) {
	batch.Len += len(rows)
	for i, c := range t {
		for row := range rows {
			c.append(batch.Cols[i], &rows[row])
		}
	}
}

// text shows the empty string as NULL.
func text[Row any](name string, get func(*Row) string) column[Row] {
	return column[Row]{name, vector.String, func(v *vector.Vector, row *Row) {
		if s := get(row); s != "" {
			v.AppendBytes([]byte(strings.ToValidUTF8(s, "\uFFFD")))
		} else {
			v.AppendNull()
		}
	}}
}

func bigint[Row any](name string, get func(*Row) int64) column[Row] {
	return column[Row]{name, vector.BigInt, func(v *vector.Vector, row *Row) { v.AppendInt(get(row)) }}
}

func timestamp[Row any](name string, get func(*Row) time.Time) column[Row] {
	return column[Row]{name, vector.Timestamp, func(v *vector.Vector, row *Row) { v.AppendInt(get(row).UnixMicro()) }}
}

func flag[Row any](name string, kind vector.Kind, get func(*Row) bool) column[Row] {
	return column[Row]{name, kind, func(v *vector.Vector, row *Row) {
		if get(row) {
			v.AppendInt(1)
		} else {
			v.AppendInt(0)
		}
	}}
}
