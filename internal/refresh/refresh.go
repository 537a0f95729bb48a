package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
)

// Request asks for views to be refreshed together.
type Request struct {
	// Views names them, unless All is set.
	Views []string
	All   bool
	// Full rebuilds them even if they are current.
	Full bool
	// Cascade first refreshes the views that they read.
	Cascade bool
	// Auto records the refresh as one that nobody asked for by hand. It passes over
	// views that have gone, and records nothing of those that are current, nor of
	// those that a cancellation other than a deadline cuts short. It leaves
	// [Manager.Publish] to the caller.
	Auto bool
	// SkipBusy leaves out the views that another statement is working on, and those
	// that read them, where the refresh would otherwise wait.
	SkipBusy bool
	// Defer leaves out the views that would be rebuilt, and those that read them,
	// so that the others commit first.
	Defer bool
	// LeftOut, if set, is told of each view that SkipBusy or Defer left out, once
	// the others are committed. Such a view has no entry.
	LeftOut  func(view string, why Omission)
	Progress Progress

	// resuming, if set, is the refresh that is being repeated, and names the views.
	resuming *notedRefresh
}

// Omission says why a refresh left a view out.
type Omission int

// The omissions. A view that reads one that was left out has the same.
const (
	// Busy means that another statement is working on the view.
	Busy Omission = iota + 1
	// Deferred means that the view needs a full refresh.
	Deferred
)

// omitted stands in the place of a task's failure when its view is left out.
type omitted Omission

func (omitted) Error() string { return "the view was left out of the refresh" }

// Refresh brings views up to date in one commit, and returns an entry for each.
// The error joins the failures; the views that did not fail are refreshed.
//
// Published views then get a second entry, unless their tables were current. Views
// that read those tables are refreshed after that, in a further commit.
func (m *Manager) Refresh(ctx context.Context, req Request) (entries []history.Entry, err error) {
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	views, err := requestedViews(at, req)
	if err != nil {
		return nil, err
	}
	h := &handover{}
	defer m.finish(ctx, h)
	stages := inStages(at, views)
	if req.Auto || len(stages) < 2 {
		return m.refreshTogether(ctx, req, h)
	}
	return m.refreshInStages(ctx, req, h, at, stages)
}

func (m *Manager) refreshInStages(ctx context.Context, req Request, h *handover, at *store.Snapshot, stages [][]string) (entries []history.Entry, err error) {
	req.All, req.Cascade = false, false
	for i, stage := range stages {
		var later []*store.View
		for _, name := range slices.Concat(stages[i+1:]...) {
			later = append(later, at.View(name))
		}
		req.Views, h.later = stage, marksOf(later)
		more, failure := m.refreshTogether(ctx, req, h)
		if entries, err = append(entries, more...), errors.Join(err, failure); h.left || failure != nil && ctx.Err() != nil {
			break
		}
	}
	return entries, err
}

func (m *Manager) refreshTogether(ctx context.Context, req Request, h *handover) ([]history.Entry, error) {
	var tasks []*task
	err := untilSettled(func() (err error) {
		tasks, err = m.refreshOnce(ctx, req, h)
		return err
	})
	if h.left {
		return nil, err
	}
	var entries []history.Entry
	var failures []error
	for _, t := range tasks {
		if why, left := t.omission(); left {
			if req.LeftOut != nil {
				req.LeftOut(t.old.Name, Omission(why))
			}
			continue
		}
		if entries = append(entries, t.entry); t.err != nil {
			failures = append(failures, fmt.Errorf("cannot refresh %s: %w", t.def.Name, t.err))
		}
	}
	if err == nil && !req.Auto {
		published, unpublished := m.publishAll(ctx, tasks, req.Full)
		entries, failures = append(entries, published...), append(failures, unpublished...)
	}
	return entries, cmp.Or(err, errors.Join(failures...))
}

// refreshOnce is one attempt at a request. The error is not that of a single view.
func (m *Manager) refreshOnce(ctx context.Context, req Request, h *handover) ([]*task, error) {
	ids, busy, unlock, err := m.lockRequested(ctx, req, h)
	if err != nil {
		return nil, err
	}
	// A read that hangs may outlast a cancellation, and must not keep the views from
	// others. Should it go on to commit after them, it meets a conflict.
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	defer context.AfterFunc(ctx, unlock)()
	r, err := m.begin(ctx, req.Progress, h)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if r.deferring = req.Defer; req.Auto {
		r.startedBy = history.Auto
	}
	views, err := requestedViews(r.at, req)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(views, func(v *store.View) bool { return !slices.Contains(ids, v.ID) }) {
		return nil, store.ErrConflict // a view was made while the locks were taken
	}
	isBusy := func(v *store.View) bool { return slices.Contains(busy, v.ID) }
	r.refreshing(req, views, isBusy)
	if h.resumed != nil {
		r.turnBack(ctx, tablesRead(views))
	}
	r.preload(ctx, slices.DeleteFunc(slices.Clone(views), isBusy))
	var tasks []*task
	for _, wave := range inWaves(r.at, views) {
		first := len(tasks)
		for _, v := range wave {
			t := newTask(v)
			if t.err = t.omittedInput(tasks[:first]); isBusy(v) {
				t.err = omitted(Busy)
			}
			tasks = append(tasks, t)
		}
		m.forEach(tasks[first:], func(t *task) error {
			return cmp.Or(r.choose(ctx, t, req.Full), t.failedInput(tasks[:first]))
		})
		r.weigh(ctx, tasks[first:])
		r.deferRebuilds(tasks[first:])
		r.execute(ctx, tasks[first:])
	}
	if ctx.Err() == nil && slices.ContainsFunc(tasks, (*task).missedDamage) {
		return nil, store.ErrConflict // the next attempt rebuilds it, and then its readers can read it
	}
	return tasks, r.commit(ctx, slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool {
		_, left := t.omission()
		return left
	}))
}

// lockRequested returns the IDs of the requested views, and locks all but the busy ones.
func (m *Manager) lockRequested(ctx context.Context, req Request, h *handover) (ids, busy []int64, unlock func(), err error) {
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	views, err := requestedViews(at, req)
	if err != nil {
		return nil, nil, nil, err
	}
	switch ids = idsOf(views); {
	case h.unlock != nil:
		unlock, h.unlock = h.unlock, nil
	case req.SkipBusy:
		busy, unlock, err = m.store.TryLockViews(ids)
	default:
		unlock, err = m.store.LockViews(ctx, ids)
	}
	return ids, busy, unlock, err
}

func (t *task) omission() (why omitted, left bool) { return errors.AsType[omitted](t.err) }

// omittedInput returns the omission of an earlier task whose view t's reads, or nil.
func (t *task) omittedInput(earlier []*task) error {
	for _, e := range earlier {
		if _, reads := t.old.Inputs[strings.ToLower(e.def.Name)]; reads {
			if why, left := e.omission(); left {
				return why
			}
		}
	}
	return nil
}

// deferRebuilds leaves out the full refreshes, if the request says to.
func (r *run) deferRebuilds(tasks []*task) {
	for _, t := range tasks {
		if r.deferring && t.err == nil && t.entry.Type == history.Full {
			t.err = omitted(Deferred)
		}
	}
}

func requestedViews(at *store.Snapshot, req Request) ([]*store.View, error) {
	if req.resuming != nil {
		return req.resuming.outstanding(at, req.resuming.Views), nil
	}
	if req.All {
		return at.Views(), nil
	}
	var views []*store.View
	for _, name := range req.Views {
		v, err := findNamed(at, name)
		if err != nil && !req.Auto {
			return nil, err
		}
		if v != nil && !slices.Contains(views, v) {
			views = append(views, v)
		}
	}
	if req.Cascade {
		views = withUpstream(at, views)
	}
	return views, nil
}
