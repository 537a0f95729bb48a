// Package history keeps the log of refreshes, and shapes it and the state of
// views into the system views SYS_MV_REFRESH_HISTORY and STV_MV_INFO.
//
// An entry is written in the transaction of the refresh that it describes, so
// the log never disagrees with the views. The latest 100,000 entries are kept.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// Status says how a refresh ended.
type Status string

// The statuses.
const (
	Success Status = "Success"
	Failed  Status = "Failed"
)

// Type says how a view was refreshed, or was to be.
type Type string

// The types of refresh.
const (
	// None means that the view was already current.
	None        Type = "None"
	Incremental Type = "Incremental"
	Full        Type = "Full"
	// Publish is the commit to a published view's table, which follows its refresh.
	Publish Type = "Publish"
)

// Starter says who asked for a refresh.
type Starter string

// The starters.
const (
	Manual Starter = "Manual"
	Auto   Starter = "Auto"
)

// Reason says why a refresh was full.
type Reason string

// The reasons.
const (
	Initial                 Reason = "initial"
	Requested               Reason = "requested"
	SnapshotExpired         Reason = "snapshot_expired"
	TooManyDeletedPositions Reason = "too_many_deleted_positions"
	Cheaper                 Reason = "cheaper"
	TableReplaced           Reason = "table_replaced"
	SchemaChanged           Reason = "schema_changed"
	PlanChanged             Reason = "plan_changed"
	NotIncremental          Reason = "not_incremental"
	EvaluationError         Reason = "evaluation_error"
	StateDamaged            Reason = "state_damaged"
)

// Entry describes one refresh of one view. Its JSON form is stored.
type Entry struct {
	// ID grows in the order of commits, and is never reused. It is set in the
	// entries that are read from the log.
	ID        int64     `json:"-"`
	View      string    `json:"view"`
	Status    Status    `json:"status"`
	Type      Type      `json:"type"`
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
	StartedBy Starter   `json:"started_by"`
	// Reason is set when Type is Full.
	Reason Reason `json:"reason,omitempty"`
	// Detail is the reason, or the failure, in a sentence or two.
	Detail string `json:"detail,omitempty"`
	// RowsInserted and RowsDeleted are net; a changed row is one of each.
	RowsInserted int64 `json:"rows_inserted,omitempty"`
	RowsDeleted  int64 `json:"rows_deleted,omitempty"`
	// FilesRead, RowsRead and BytesRead count the reading of data files.
	FilesRead int64  `json:"files_read,omitempty"`
	RowsRead  int64  `json:"rows_read,omitempty"`
	BytesRead int64  `json:"bytes_read,omitempty"`
	Snapshots []Step `json:"snapshots,omitempty"`
	// OnWorkers says that workers did the bulk of the refresh. RanOnDetail then names
	// their workflow. Otherwise it may say why they did not, though the work was large.
	OnWorkers   bool   `json:"on_workers,omitempty"`
	RanOnDetail string `json:"ran_on_detail,omitempty"`
}

// RanOn returns "workers" or "local".
func (e Entry) RanOn() string {
	if e.OnWorkers {
		return "workers"
	}
	return "local"
}

// String describes the refresh in a line for people to read.
func (e Entry) String() string {
	how := "incremental refresh"
	switch {
	case e.Status == Failed:
		return fmt.Sprintf("%s: refresh failed: %s", e.View, e.Detail)
	case e.Type == Publish:
		how = "published"
	case e.Type == None:
		return e.View + ": already current"
	case e.Type == Full:
		how = "full refresh (" + string(e.Reason) + ")"
	}
	if e.OnWorkers {
		how += " on workers"
	}
	return fmt.Sprintf("%s: %s, +%d -%d rows in %s", e.View, how, e.RowsInserted, e.RowsDeleted, e.End.Sub(e.Start).Round(100*time.Microsecond))
}

// Step is a view's move from one snapshot of a table to another. 0 is no snapshot.
type Step struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
}

// Append adds e to the log when tx commits.
func Append(tx *store.Tx, e Entry) error {
	record, err := json.Marshal(e)
	if err == nil {
		tx.Log(e.View, e.End, record)
	}
	return err
}

// After returns the entries whose ID is greater than id, oldest first. A limit
// of 0 means all of them.
func After(ctx context.Context, s *store.Store, id int64, limit int) ([]Entry, error) {
	var found decoded
	err := s.JournalAfter(ctx, id, limit, found.add)
	return found, err
}

// Latest returns the entries whose ID is less than beforeID, newest first, of the
// view of that name in any letter case. "" means all views, a beforeID of 0 the
// end of the log, and a limit of 0 all the entries.
func Latest(ctx context.Context, s *store.Store, view string, beforeID int64, limit int) ([]Entry, error) {
	var found decoded
	err := s.JournalBefore(ctx, view, beforeID, limit, found.add)
	return found, err
}

// Trim removes the entries of the refreshes that ended before olderThan.
func Trim(ctx context.Context, s *store.Store, olderThan time.Time) error {
	return s.TrimJournal(ctx, olderThan)
}

// decoded gathers the entries of records.
type decoded []Entry

func (d *decoded) add(id int64, record []byte) error {
	e := Entry{ID: id}
	if err := json.Unmarshal(record, &e); err != nil {
		return fault.New(fault.IO, "the refresh history is damaged: %w", err).
			WithHint("Restore the state directory from a copy. The views are not affected.")
	}
	*d = append(*d, e)
	return nil
}
