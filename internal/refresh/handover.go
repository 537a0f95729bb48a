package refresh

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/store"
)

// Before a statement hands work to workers, it writes a note in the state directory,
// which it holds until it ends. A note that nobody holds is that of a statement whose
// process has gone, and pickup.go repeats that statement.

const noteFormat = 1

// note is what it takes to repeat a statement so that it makes the same orders.
type note struct {
	Format int `json:"format"`
	// One of Refresh and Create is set.
	Refresh *notedRefresh `json:"refresh,omitempty"`
	Create  *notedCreate  `json:"create,omitempty"`

	Start time.Time `json:"start"`
	Clock time.Time `json:"clock"`
	// Tables is keyed by [ast.TableName.Key].
	Tables map[string]pinnedSnapshot `json:"tables"`
	// Seen holds the views that the statement writes, replaces or reads. Once one of
	// them has been refreshed, Tables and Clock may be older than it is.
	Seen []mark `json:"seen"`
}

type notedRefresh struct {
	// Views commit together. Later holds those of the statement's further commits.
	Views []mark `json:"views"`
	Later []mark `json:"later,omitempty"`
	Full  bool   `json:"full,omitempty"`
	Auto  bool   `json:"auto,omitempty"`
	Defer bool   `json:"defer,omitempty"`
}

type notedCreate struct {
	Views []notedView `json:"views"`
	// LastView and LastEntry are the greatest IDs of a view and of a history entry.
	LastView  int64 `json:"last_view"`
	LastEntry int64 `json:"last_entry"`
}

type notedView struct {
	SQL string `json:"sql"`
	// Replaces is the ID of the view that had the name, or 0.
	Replaces int64 `json:"replaces,omitempty"`
}

// mark is a view as one refresh left it. Unlike a stamp, it also tells
// of a later refresh that changed no row.
type mark struct {
	ID        int64     `json:"id"`
	Refreshed time.Time `json:"refreshed"`
	Automatic bool      `json:"automatic,omitempty"`
}

func marksOf(views []*store.View) []mark {
	marks := make([]mark, len(views))
	for i, v := range views {
		marks[i] = mark{ID: v.ID, Refreshed: v.LastRefresh, Automatic: Automatic(v.Definition)}
	}
	return marks
}

// unmoved returns those of the marked views that have not been refreshed, replaced or dropped.
func unmoved(at *store.Snapshot, marks []mark) (views []*store.View) {
	byID := map[int64]*store.View{}
	for _, v := range at.Views() {
		byID[v.ID] = v
	}
	for _, m := range marks {
		if v := byID[m.ID]; v != nil && v.LastRefresh.Equal(m.Refreshed) {
			views = append(views, v)
		}
	}
	return views
}

// handover is a statement's hold on its note, through all its attempts.
type handover struct {
	// file is nil until work is handed over.
	file *store.Note
	// later holds the views that a REFRESH has yet to come to.
	later []mark
	// left is set once a shutdown has cut the statement short.
	left bool

	// resumed is the note that the statement is being repeated from, or nil.
	resumed *note
	// unlock, if set, frees views that were locked for the first attempt.
	unlock func()
}

// finish ends a statement's hold on its note.
func (m *Manager) finish(ctx context.Context, h *handover) {
	if h.unlock != nil {
		h.unlock()
	}
	if h.file == nil {
		return
	}
	if h.left {
		h.file.Leave()
	} else if err := h.file.Remove(); err != nil {
		fault.Notify(ctx, m.notice, fmt.Sprintf("The note %s of a statement that has ended could not be removed: %v", h.file.Path(), err))
	}
}

// handingOver writes the note. Without one the work is still right, so a failure is only a notice.
func (r *run) handingOver(ctx context.Context) {
	if err := r.writeNote(ctx); err != nil && ctx.Err() == nil {
		fault.Notify(ctx, r.notice, fmt.Sprintf("This statement would not be picked up after a restart: %v", err))
	}
}

func (r *run) writeNote(ctx context.Context) error {
	n, err := r.statement(ctx)
	if err != nil {
		return err
	}
	n.Format, n.Start, n.Clock = noteFormat, r.start.UTC(), r.now
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if r.handover.file != nil {
		return r.handover.file.Write(data)
	}
	file, err := r.store.NewNote()
	if err != nil {
		return err
	}
	if err := file.Write(data); err != nil {
		_ = file.Remove() // the first failure says more
		return err
	}
	r.handover.file = file
	return nil
}

// pinsOf returns the snapshots that views read, but for those of tables that cannot be loaded.
func (w *world) pinsOf(ctx context.Context, views []*store.View) map[string]pinnedSnapshot {
	pins := map[string]pinnedSnapshot{}
	for _, name := range tablesRead(views) {
		if t, err := w.table(ctx, name); err == nil {
			pins[t.key] = pinOf(t.current)
		}
	}
	return pins
}

// refreshing says that r refreshes views, other than the busy ones and their readers.
func (r *run) refreshing(req Request, views []*store.View, isBusy func(*store.View) bool) {
	r.statement = func(ctx context.Context) (note, error) {
		base := r.tx.Base()
		out := withReaders(base, slices.DeleteFunc(slices.Clone(views), func(v *store.View) bool { return !isBusy(v) }))
		views := slices.DeleteFunc(slices.Clone(views), func(v *store.View) bool { return slices.Contains(out, v) })
		return note{
			Refresh: &notedRefresh{Views: marksOf(views), Later: r.handover.later, Full: req.Full, Auto: req.Auto, Defer: req.Defer},
			Tables:  r.pinsOf(ctx, views),
			Seen:    marksOf(withInputs(base, views)),
		}, nil
	}
}

// creating says that r runs these statements, whose tasks are given.
func (r *run) creating(statements []*ast.CreateView, tasks []*task) {
	r.statement = func(ctx context.Context) (_ note, err error) {
		base := r.tx.Base()
		c := &notedCreate{LastView: base.LastViewID()}
		var made, seen []*store.View
		for i, t := range tasks {
			noted := notedView{SQL: statements[i].Text}
			if replaced := base.View(t.def.Name); replaced != nil {
				noted.Replaces, seen = replaced.ID, append(seen, replaced)
			}
			for name := range t.def.Views {
				seen = append(seen, base.View(name))
			}
			c.Views, made = append(c.Views, noted), append(made, t.old)
		}
		if before := r.handover.resumed; before != nil {
			c = before.Create // which may have more statements to come
		} else {
			c.LastEntry, err = r.lastEntry(ctx, "")
		}
		return note{Create: c, Tables: r.pinsOf(ctx, made), Seen: marksOf(withInputs(base, seen))}, err
	}
}

// lastEntry returns the ID of the latest history entry of a view, or of any if view is empty, or 0.
func (m *Manager) lastEntry(ctx context.Context, view string) (last int64, err error) {
	err = m.store.JournalBefore(ctx, view, 0, 1, func(id int64, _ []byte) error {
		last = id
		return nil
	})
	return last, err
}

// leaving returns an error if a shutdown has kept a noted statement from its end.
// Nothing may then be committed: the views have not failed, and the next server
// makes the same orders only from the same views.
func (r *run) leaving(ctx context.Context, tasks []*task) error {
	h, cluster := r.handover, spread.ClusterOf(ctx, r.cluster)
	stopping := h.resumed != nil && ctx.Err() != nil || h.file != nil && cluster != nil && cluster.Detached()
	if !stopping || !slices.ContainsFunc(tasks, func(t *task) bool { return t.err != nil }) {
		return nil
	}
	h.left = true
	return fault.New(fault.Shutdown, "the server is stopping before the end of the statement").
		WithHint("The workers go on, and the statement is finished when the server starts again. The history will show it.")
}
