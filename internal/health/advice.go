package health

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
)

// Advice is something worth doing about a table or a view.
type Advice struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

// Each threshold has a floor, below which the trouble costs too little to mention.
const (
	deletedRatio, deletedRows = 0.1, 10_000
	mergeableFiles            = 100
	deleteFiles               = 100
	snapshots                 = 1000
	// A view is advised on if repeatedFull of its latest recentRefreshes were full.
	recentRefreshes, repeatedFull = 10, 3
	slowFull                      = time.Second
)

type adviser []Advice

func (a *adviser) add(applies bool, code, severity, format string, args ...any) {
	if applies {
		*a = append(*a, Advice{code, severity, fmt.Sprintf(format, args...)})
	}
}

// Advice returns what to do about the table. It is never nil.
func (t Table) Advice() []Advice {
	a, s := adviser{}, t.Stats
	if s == nil {
		return a
	}
	a.add(s.DeletedRatio() >= deletedRatio && s.Deleted >= deletedRows, "deleted_rows", "warning",
		"%.0f%% of this table's rows are deleted: compact it.", 100*s.DeletedRatio())
	a.add(s.Mergeable >= mergeableFiles, "small_files", "warning",
		"%d of this table's %d data files are under %d MiB: compact it, so that scans open fewer files.", s.SmallFiles, s.DataFiles, smallFileBytes>>20)
	a.add(s.DeleteFiles >= deleteFiles && s.DeleteFiles > s.DataFiles, "delete_files", "warning",
		"This table has %d delete files, more than it has data files: compact it, so that scans need not apply them.", s.DeleteFiles)
	a.add(s.Snapshots >= snapshots, "snapshots", "info",
		"This table keeps %d snapshots, which makes its metadata slow to read: expire those older than its views' last refreshes.", s.Snapshots)
	return a
}

// recent is a view's latest refreshes as of one of them.
type recent struct {
	refreshed time.Time
	entries   []history.Entry
}

// ViewAdvice returns what to do about a view of at. It is never nil, and reads nothing from the lake.
func (m *Monitor) ViewAdvice(ctx context.Context, at *store.Snapshot, v *store.View, status scheduler.ViewStatus) ([]Advice, error) {
	m.mu.Lock()
	r, known := m.recent[v.ID]
	m.mu.Unlock()
	if !known || !r.refreshed.Equal(v.LastRefresh) {
		entries, err := history.Latest(ctx, m.engine.Store, v.Name, 0, recentRefreshes)
		if err != nil {
			return nil, err
		}
		r = recent{v.LastRefresh, entries}
		m.mu.Lock()
		if !known {
			live := map[int64]bool{}
			for _, v := range at.Views() {
				live[v.ID] = true
			}
			maps.DeleteFunc(m.recent, func(id int64, _ recent) bool { return !live[id] })
		}
		m.recent[v.ID] = r
		m.mu.Unlock()
	}
	return viewAdvice(v.Definition, r.entries, status), nil
}

// viewAdvice takes the entries newest first.
func viewAdvice(def *store.Definition, entries []history.Entry, status scheduler.ViewStatus) []Advice {
	var full []history.Entry
	var last time.Duration // of the latest refresh that did anything
	counted := 0
	for _, e := range entries {
		if e.Type == history.Publish {
			continue
		}
		took := e.End.Sub(e.Start)
		if e.Status == history.Success && e.Type != history.None && last == 0 {
			last = took
		}
		if e.Reason == history.Initial {
			break // what came before is of an earlier view of this name
		}
		counted++
		// A full refresh of a tiny table is the cheaper way, and no trouble.
		harmless := e.Reason == history.Requested || e.Reason == history.Cheaper && took < slowFull
		if e.Status == history.Success && e.Type == history.Full && !harmless {
			full = append(full, e)
		}
	}
	a := adviser{}
	switch {
	case def.Options[ast.OptionRefreshMode] == "full": // as its owner asked
	case def.Fingerprint == "":
		severity := "info"
		if last >= slowFull {
			severity = "warning"
		}
		a.add(true, "not_incremental", severity, "Every refresh recomputes this view, because it uses %s.", def.Why)
	case len(full) >= repeatedFull:
		a.add(true, "repeated_full_refreshes", "warning", "%d of the last %d refreshes were full, most recently for %s. %s",
			len(full), counted, full[0].Reason, full[0].Detail)
	}
	remedy := "raise target_lag, or look for what holds its refreshes up"
	if status.Error != "" {
		remedy = "mend the error that stops its refreshes"
	} else if last >= status.TargetLag {
		remedy = fmt.Sprintf("its last refresh alone took %s, so raise target_lag", last.Round(time.Millisecond))
	}
	a.add(status.Missed, "target_lag_missed", "warning", "This view is %s behind, and its target is %s: %s.",
		status.Lag.Round(100*time.Millisecond), status.TargetLag, remedy)
	return a
}
