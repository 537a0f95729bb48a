package refresh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

// Resume picks up the statements that had handed work to workers when their process
// ended. It returns once it has locked their views, for which it waits for nobody.
// The statements go on until they end, or until ctx does, which leaves them to the
// next process. wait returns after that.
//
// A statement is repeated at the tables and the clock that it saw, so it joins its
// work. What has been committed since, by it or by another, is not done again, and
// the rest then reads the tables as they are now. So it does without a cluster.
func (m *Manager) Resume(ctx context.Context, log *slog.Logger) (wait func()) {
	files, err := m.store.AdoptNotes()
	if err != nil {
		log.Warn("cannot look for statements to resume", "error", err)
	}
	var group sync.WaitGroup
	for _, file := range files {
		h := &handover{file: file}
		names, rest, err := m.adopt(ctx, h)
		switch {
		case err != nil:
			h.left = fault.CodeOf(err) != fault.DamagedState
			log.Warn("cannot resume a statement; see the history, and run it again if need be", "note", file.Path(), "kept", h.left, "error", err)
			m.finish(ctx, h)
		case len(names) == 0:
			log.Info("statement needs no resuming", "started", h.resumed.Start)
			m.finish(ctx, h)
		default:
			log := log.With("views", names)
			log.Info("statement resumed", "started", h.resumed.Start)
			group.Go(func() {
				err := rest(ctx)
				h.left = h.left || err != nil && ctx.Err() != nil
				switch m.finish(ctx, h); {
				case h.left:
					log.Info("resumed statement left to the next server")
				case err != nil:
					log.Warn("resumed statement failed", "error", err)
				default:
					log.Info("resumed statement done")
				}
			})
		}
	}
	return group.Wait
}

// adopt reads h's note, and returns the views that are still to be done, and what does them.
func (m *Manager) adopt(ctx context.Context, h *handover) (names []string, rest func(context.Context) error, err error) {
	if h.resumed, err = readNote(h.file); err != nil {
		return nil, nil, err
	}
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	if c := h.resumed.Create; c != nil {
		statements, err := m.outstanding(ctx, at, c)
		for _, s := range statements {
			names = append(names, s.Name.Name)
		}
		return names, func(ctx context.Context) error { return m.resumeCreate(ctx, h, statements) }, err
	}
	noted := h.resumed.Refresh
	views := noted.outstanding(at, noted.Views)
	if len(views) > 0 {
		busy, unlock, err := m.store.TryLockViews(idsOf(views))
		if err != nil {
			return nil, nil, err
		} else if len(busy) > 0 {
			unlock()
		} else {
			h.unlock = unlock
		}
	}
	return namesOf(append(views, noted.outstanding(at, noted.Later)...)), func(ctx context.Context) error { return m.resumeRefresh(ctx, h) }, nil
}

func readNote(file *store.Note) (*note, error) {
	data, err := file.Read()
	if err != nil {
		return nil, err
	}
	var n note
	switch err := json.Unmarshal(data, &n); {
	case n.Format > noteFormat:
		return nil, fault.New(fault.Unsupported, "a later version of mvd wrote it")
	case err != nil || n.Format != noteFormat || (n.Refresh == nil) == (n.Create == nil):
		return nil, fault.New(fault.DamagedState, "it describes no statement")
	}
	return &n, nil
}

// outstanding returns those of the marked views that the refresh still has to do.
func (n *notedRefresh) outstanding(at *store.Snapshot, marks []mark) []*store.View {
	return slices.DeleteFunc(unmoved(at, marks), func(v *store.View) bool {
		switchedOff := !Automatic(v.Definition) && slices.ContainsFunc(marks, func(m mark) bool { return m.ID == v.ID && m.Automatic })
		return n.Auto && switchedOff
	})
}

func (m *Manager) resumeRefresh(ctx context.Context, h *handover) (err error) {
	defer fault.Recover(&err)
	noted := h.resumed.Refresh
	h.later = noted.Later
	_, err = m.refreshTogether(ctx, Request{Full: noted.Full, Auto: noted.Auto, Defer: noted.Defer, resuming: noted}, h)
	if len(noted.Later) == 0 || h.left {
		return err
	}
	at, failure := m.store.Snapshot(ctx)
	if failure == nil {
		h.resumed.Tables = nil // the views to come read what has just been published
		_, failure = m.refreshInStages(ctx, Request{Full: noted.Full}, h, at, inStages(at, unmoved(at, noted.Later)))
	}
	return errors.Join(err, failure)
}

// outstanding returns those of c's statements that are still to be run.
func (m *Manager) outstanding(ctx context.Context, at *store.Snapshot, c *notedCreate) (statements []*ast.CreateView, _ error) {
	for _, noted := range c.Views {
		var s *ast.CreateView
		if parsed, err := sqlparse.Parse(noted.SQL); err == nil && len(parsed) == 1 {
			s, _ = parsed[0].(*ast.CreateView)
		}
		if s == nil {
			return nil, fault.New(fault.DamagedState, "it holds no valid CREATE MATERIALIZED VIEW")
		}
		if settled, err := m.settled(ctx, at, c, s); err != nil {
			return nil, err
		} else if !settled {
			statements = append(statements, s)
		}
	}
	return statements, nil
}

// settled reports whether, since c was noted, s or another statement has had its way with the view's name.
func (m *Manager) settled(ctx context.Context, at *store.Snapshot, c *notedCreate, s *ast.CreateView) (bool, error) {
	replaces := c.Views[slices.IndexFunc(c.Views, func(v notedView) bool { return v.SQL == s.Text })].Replaces
	if v := at.View(s.Name.Name); v != nil || replaces != 0 {
		return v == nil || v.ID != replaces, nil
	}
	// Only the history knows of a failure, or of a view that has come and gone.
	if last, err := m.lastEntry(ctx, s.Name.Name); err != nil || last > c.LastEntry {
		return true, err
	}
	if at.LastViewID() == c.LastView {
		return false, nil
	}
	first, _, err := m.store.JournalUpTo(ctx, c.LastEntry)
	if err == nil && (first == 0 || first > c.LastEntry+1) {
		m.notice(fmt.Sprintf("The creation of %s is not resumed: the history no longer says whether it was finished. Run it again if you want the view.", s.Name.Name))
		return true, nil
	}
	return false, err
}

// resumeCreate ends as the statements' script would have: together if it can, and at the first failure.
func (m *Manager) resumeCreate(ctx context.Context, h *handover, statements []*ast.CreateView) (err error) {
	defer fault.Recover(&err)
	if len(statements) > 1 {
		made := 0
		if _, err := m.createTogether(ctx, statements, nil, func(*history.Entry, []string) { made++ }, h); err != nil {
			return err
		}
		statements = statements[made:]
	}
	for _, s := range statements {
		if _, _, err := m.create(ctx, s, nil, h); err != nil {
			return err
		}
	}
	return nil
}

// overtaken reports whether r resumes statements of which one is not to be run any more.
func (r *run) overtaken(ctx context.Context, statements ...*ast.CreateView) (bool, error) {
	if r.handover.resumed == nil {
		return false, nil
	}
	var names []ast.TableName
	for _, s := range statements {
		if settled, err := r.settled(ctx, r.at, r.handover.resumed.Create, s); settled || err != nil {
			return true, err
		}
		names = append(names, s.Query.Tables...)
	}
	r.turnBack(ctx, names)
	return false, nil
}

// turnBack gives a resumed run the tables and the clock of its note, unless that would
// take a view backwards, or one of the named tables no longer has the snapshot.
func (r *run) turnBack(ctx context.Context, names []ast.TableName) {
	n := r.handover.resumed
	if n == nil || len(n.Tables) == 0 || spread.ClusterOf(ctx, r.cluster) == nil || len(unmoved(r.at, n.Seen)) < len(n.Seen) {
		return
	}
	r.loadTogether(ctx, names)
	earlier := map[string]*lake.Snapshot{}
	for _, name := range names {
		pin, noted := n.Tables[name.Key()]
		if !noted {
			continue
		}
		loaded, err := r.load(ctx, name)
		if err != nil {
			return // its views fail with that error
		}
		var same bool
		if earlier[name.Key()], same = pin.in(loaded); !same {
			r.notice(fmt.Sprintf("A resumed statement starts afresh, because %s no longer has snapshot %d as it was.", name, pin.Snapshot))
			return
		}
	}
	if r.earlier, r.now = earlier, n.Clock; n.Start.Before(r.start) {
		r.start = n.Start // the rows will be that old
	}
}
