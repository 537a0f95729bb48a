package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
)

// storeBeat is the longest time between looks at the store, which other processes change.
const storeBeat = 250 * time.Millisecond

// loop is the state of a running scheduler. One goroutine owns it and never waits
// for a catalog or a refresh: others do that, and post their results.
type loop struct {
	Config
	publish func([]ViewStatus)
	events  chan func()
	work    sync.WaitGroup

	at       *store.Snapshot
	storeErr string
	views    map[int64]*tracked // by ID
	order    []*tracked         // as in the agenda
	agenda   agenda
	cancels  map[*job]context.CancelFunc

	tables map[string]*table        // by the ID of their source
	turns  map[string]chan struct{} // to poll, by catalog
	// watched and watchers are keyed by the files of local catalogs.
	watched  map[string][]*table
	watchers map[string]context.CancelFunc
	// gathering holds the polls that the next decision waits for, until gatherUntil.
	// deferred is set once it has, so that new polls do not put it off again.
	gathering   map[*table]bool
	gatherUntil time.Time
	deferred    bool

	publishTurns map[string]chan struct{} // by catalog
	removals     chore

	// changed holds the views that Refreshed has yet to be told of.
	changed map[string]bool
	telling bool
}

func (l *loop) run(ctx context.Context) {
	defer l.work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.work.Go(func() { l.watchDamage(ctx) })
	if l.Retention > 0 {
		l.work.Go(func() { l.trim(ctx) })
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
		case event := <-l.events:
			event()
		case <-timer.C:
		}
		if ctx.Err() != nil {
			return
		}
		wake := l.gatherUntil
		if len(l.gathering) == 0 || !time.Now().Before(wake) {
			clear(l.gathering)
			wake = l.step(ctx)
		}
		timer.Reset(time.Until(wake))
	}
}

// post has the loop's goroutine call event, unless ctx ends first.
func (l *loop) post(ctx context.Context, event func()) {
	select {
	case l.events <- event:
	case <-ctx.Done():
	}
}

// step looks, decides and acts, and returns when to do so again.
func (l *loop) step(ctx context.Context) (wake time.Time) {
	at, err := l.Store.Snapshot(ctx)
	now := time.Now()
	wake = now.Add(min(storeBeat, l.LocalPoll))
	if err != nil && ctx.Err() == nil && err.Error() != l.storeErr {
		l.Log.Error("cannot read the state directory", "error", err)
	}
	if l.storeErr = message(err); err != nil {
		return wake
	}
	if at != l.at {
		l.follow(at, now)
	}
	for _, v := range l.order {
		l.observe(ctx, v, now)
	}
	l.watchFiles(ctx)
	wake = earliest(wake, l.startPolls(ctx, now))
	if l.deferred = !l.deferred && len(l.gathering) > 0; l.deferred {
		return l.gatherUntil
	}
	d := l.agenda.decide(now)
	if d.cancel != nil {
		l.Log.Warn("a shared refresh is slow; its views are refreshed apart", "views", len(d.cancel.views), "after", now.Sub(d.cancel.started))
		l.cancels[d.cancel]()
	}
	for _, j := range d.start {
		l.start(ctx, j)
	}
	wake = earliest(wake, l.startPublications(ctx, now))
	l.finishRemovals(ctx, now)
	l.report(now)
	l.tell(ctx)
	return earliest(wake, d.wake)
}

// start runs a job in the background.
func (l *loop) start(ctx context.Context, j *job) {
	var views []*tracked
	var names []string
	for _, v := range l.order {
		if v.job != j {
			continue
		}
		views, names = append(views, v), append(names, v.name)
		v.cause = earliest(v.due, j.started)
		for _, r := range v.reads {
			r.tried = r.shape
		}
	}
	running, cancel := context.WithCancel(ctx)
	l.cancels[j] = cancel
	req := refresh.Request{Views: names, Auto: true, SkipBusy: true, Defer: j.defers()}
	l.work.Go(func() {
		defer cancel()
		r := l.refresh(running, req)
		l.post(ctx, func() { l.finished(ctx, j, views, r) })
	})
}

// callOff cancels a job, if there is one, of which a view has been altered or
// dropped. Left alone it would run to its end, meet a conflict and start again.
func (l *loop) callOff(j *job) {
	if j == nil {
		return
	}
	j.calledOff = true
	if cancel := l.cancels[j]; cancel != nil {
		cancel()
	}
}

// result is what came of a request. Its maps are by the names in the request.
type result struct {
	names   []string
	entries map[string]history.Entry
	leftOut map[string]refresh.Omission
	err     error
}

func (l *loop) refresh(ctx context.Context, req refresh.Request) (r result) {
	defer fault.Recover(&r.err)
	r = result{names: req.Views, entries: map[string]history.Entry{}, leftOut: map[string]refresh.Omission{}}
	req.LeftOut = func(view string, why refresh.Omission) { r.leftOut[view] = why }
	entries, err := l.Views.Refresh(ctx, req)
	for _, e := range entries {
		r.entries[e.View] = e
	}
	r.err = err
	return r
}

// finished takes in the result of a job.
func (l *loop) finished(ctx context.Context, j *job, views []*tracked, r result) {
	delete(l.cancels, j)
	if j.overran || ctx.Err() != nil {
		return
	}
	at, err := l.Store.Snapshot(ctx)
	now := time.Now()
	// Lag peaks just now, and the refresh may have ended after the target.
	for _, v := range views {
		l.checkTarget(v, now)
	}
	if err == nil && at != l.at {
		l.follow(at, now)
	}
	outcomes := map[*view]outcome{}
	for i, v := range views {
		e := r.entries[r.names[i]]
		switch why := r.leftOut[r.names[i]]; {
		case e.Status == history.Success:
			l.Log.Debug("refreshed", "view", v.name, "type", e.Type, "duration", e.End.Sub(e.Start))
			if !v.cause.IsZero() { // there was nothing to do, or to write
				v.caughtUp(j.started, now)
				v.lookAgain()
			}
		case why == refresh.Deferred:
			outcomes[&v.view] = deferred
		case why == refresh.Busy || r.err == nil || j.calledOff:
			outcomes[&v.view] = untried
		default:
			outcomes[&v.view], v.failure = failed, cmp.Or(e.Detail, r.err.Error())
			l.Log.Warn("automatic refresh failed", "view", v.name, "failures", v.failures+1, "error", v.failure)
		}
		v.cause = time.Time{}
		for _, read := range v.reads {
			read.tried = ""
		}
	}
	l.agenda.finish(j, now, outcomes)
}

// tell calls Refreshed in the background, one call at a time.
func (l *loop) tell(ctx context.Context) {
	if l.telling || len(l.changed) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(l.changed))
	clear(l.changed)
	l.telling = true
	l.work.Go(func() {
		l.Refreshed(names)
		l.post(ctx, func() { l.telling = false })
	})
}

// trim removes old history, ten times in each retention but at least hourly.
func (l *loop) trim(ctx context.Context) {
	for beat := time.Tick(min(max(l.Retention/10, time.Second), time.Hour)); ; {
		if err := history.Trim(ctx, l.Store, time.Now().Add(-l.Retention)); err != nil && ctx.Err() == nil {
			l.Log.Warn("cannot trim the refresh history", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-beat:
		}
	}
}
