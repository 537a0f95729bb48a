package refresh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/store"
)

// run is one attempt at a refresh or a creation, from its draft to the commit.
type run struct {
	*world
	tx        *store.Tx
	start     time.Time
	startedBy history.Starter
	progress  Progress
	deferring bool     // see [Request.Defer]
	releases  []func() // of results, which must last until the commit
	awaited   func() map[int64][]int64

	handover *handover
	// statement returns the part of the note that says what is being run.
	statement func(context.Context) (note, error)
	// outcomes is what workers have done. It too must last until the commit.
	outcomes []*spread.Outcome
}

func (m *Manager) begin(ctx context.Context, progress Progress, h *handover) (*run, error) {
	tx, err := m.store.Draft(ctx)
	if err != nil {
		return nil, err
	}
	return &run{
		world: m.worldAt(ctx, tx.Snapshot()), tx: tx, start: time.Now(), startedBy: history.Manual, progress: progress, handover: h,
		awaited: sync.OnceValue(func() map[int64][]int64 { return awaitedVersions(tx.Base()) }),
	}, nil
}

func (r *run) close() {
	r.tx.Close()
	for _, release := range r.releases {
		release()
	}
	if !r.handover.left {
		for _, outcome := range r.outcomes {
			outcome.Release()
		}
	}
}

// commit records the tasks. It goes ahead after a cancellation, so that what
// was finished is kept and what was not is on record. After [store.ErrConflict]
// nothing is, nor when the statement is left to the next server.
func (r *run) commit(ctx context.Context, tasks []*task) error {
	if err := r.leaving(ctx, tasks); err != nil {
		return err
	}
	err := r.log(ctx, r.tx, tasks)
	if err == nil {
		longer, stop := outlasting(ctx)
		err = r.tx.Commit(longer)
		stop()
	}
	r.tx.Close()
	r.releaseTags(ctx, r.tx)
	if errors.Is(err, store.ErrConflict) {
		return err
	}
	for _, t := range tasks {
		switch {
		case t.err != nil:
		case err != nil:
			t.err = err
		case ctx.Err() == nil: // or the next refresh removes them
			r.removeTags(ctx, t.fresh, true)
		}
	}
	// A disk with no room for the rows may still have room for a line of history.
	if err != nil && r.logAlone(ctx, tasks) != nil {
		for _, t := range tasks {
			t.markFailed()
		}
	}
	return err
}

// logAlone commits the tasks' entries, and none of their work.
func (r *run) logAlone(ctx context.Context, tasks []*task) error {
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	tx, err := r.store.Begin(brief)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := r.log(ctx, tx, tasks); err != nil {
		return err
	}
	return tx.Commit(brief)
}

// log completes the tasks' entries and adds them to the history. An automatic
// refresh is silent about a view that was current, and about being called off.
// Being called off is no fault of the view, which is never marked for it.
func (r *run) log(ctx context.Context, tx *store.Tx, tasks []*task) error {
	end := r.start.Add(time.Since(r.start)) // not before the start, whatever the clock does
	calledOff := ctx.Err() != nil && !errors.Is(context.Cause(ctx), context.DeadlineExceeded)
	for _, t := range tasks {
		t.entry.Status, t.entry.StartedBy, t.entry.Start, t.entry.End = history.Success, r.startedBy, r.start.UTC(), end.UTC()
		if t.err != nil {
			t.markFailed()
		}
		if r.startedBy == history.Auto && (t.err != nil && calledOff || t.err == nil && t.entry.Type == history.None) {
			continue
		}
		if v := tx.Snapshot().View(t.def.Name); t.err != nil && !calledOff && v != nil && v.ID == t.old.ID {
			failed := *v
			failed.Error = t.entry.Detail
			tx.PutView(&failed)
		}
		if err := history.Append(tx, t.entry); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) markFailed() {
	e := &t.entry
	e.Status, e.Detail, e.RowsInserted, e.RowsDeleted = history.Failed, t.err.Error(), 0, 0
	if errors.Is(t.err, context.Canceled) {
		e.Detail = "the refresh was cancelled before its end"
	}
	if t.firstErr != nil && e.Reason == history.SnapshotExpired {
		e.Type, e.Reason = history.Incremental, "" // expiry was only a guess
	}
}

// idle reports whether t is an automatic refresh with nothing to store: its view
// is current, and has no failure to clear, column to follow or file list to save.
func (r *run) idle(t *task) bool {
	old, fresh := t.old, t.fresh
	if r.startedBy != history.Auto || t.entry.Type != history.None || old.Error != "" || fresh.Definition != old.Definition || fresh.Pin != old.Pin {
		return false
	}
	return !slices.ContainsFunc(t.tables, func(table *table) bool {
		return fresh.State[listPrefix+table.key] != old.State[listPrefix+table.key]
	})
}
