package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
)

// largeRows is the size of a view's tables from which a full refresh runs apart.
const largeRows = 1_000_000

// tracked keeps the facts of a [view] up to date with the store and the polls.
type tracked struct {
	view
	stored *store.View
	reads  map[string]*reading // by the keys of its tables
	// below holds the views that it reads, and pending the changes to them that it
	// lacks, by the keys of its inputs.
	below   map[string]*tracked
	pending map[string]mark
	// delivered is what the latest change to its rows means for its readers.
	delivered mark
	// cause is when its latest automatic refresh fell due.
	cause time.Time
	// noticed is when its latest refresh was seen. Earlier polls say nothing of it.
	noticed time.Time
	// tightest is the least target lag of the view and its readers, or 0.
	tightest time.Duration

	publication publication

	missed bool
	misses int
	// failure is why the latest automatic refresh failed, and badPolicy why a
	// setting cannot be followed.
	failure, badPolicy string
}

// reading is where a view stands with one of its tables.
type reading struct {
	table *table
	// fresh is the latest time at which the view is known to have lacked nothing.
	// Until watched is set, that is only the time of a refresh in the past.
	fresh   time.Time
	watched bool
	behind  mark
	rebuild bool
	err     error
	// compared is the metadata that the above are about.
	compared *lake.Table
	// shape is a schema that may concern the view, tried the one that its latest
	// refresh set out with, and settled the one that a refresh has dealt with.
	shape, tried, settled string
}

// follow takes in a new version of the store: views made, altered, refreshed or dropped.
func (l *loop) follow(at *store.Snapshot, now time.Time) {
	views, tables := map[int64]*tracked{}, map[string]*table{}
	l.order, l.agenda.views = nil, nil
	var add func(stored *store.View) *tracked
	add = func(stored *store.View) *tracked {
		if v := views[stored.ID]; v != nil {
			return v
		}
		v := cmp.Or(l.views[stored.ID], &tracked{pending: map[string]mark{}})
		views[stored.ID] = v
		if v.stored != nil {
			v.followPublication(refresh.PublishError(l.at, v.stored.Definition), refresh.PublishError(at, stored.Definition))
		}
		l.update(v, stored, now)
		v.inputs, v.below, v.tightest = nil, map[string]*tracked{}, v.policy.target
		for key := range stored.Inputs {
			if input := at.View(key); input != nil {
				v.below[key] = add(input)
				v.inputs = append(v.inputs, &v.below[key].view)
			}
		}
		v.followInputs()
		reads := map[string]*reading{}
		for key, source := range l.Views.Sources(at, stored) {
			t := tables[source.ID]
			if t == nil {
				t = cmp.Or(l.tables[source.ID], &table{source: source})
				tables[source.ID], t.readers = t, nil
			}
			r := cmp.Or(v.reads[key], &reading{fresh: v.refreshed})
			r.table, reads[key], t.readers = t, r, append(t.readers, v)
		}
		if v.reads = reads; v.noticed.Equal(now) {
			v.lookAgain()
		}
		l.order, l.agenda.views = append(l.order, v), append(l.agenda.views, &v.view)
		return v
	}
	for _, stored := range at.Views() {
		add(stored)
	}
	for _, v := range slices.Backward(l.order) {
		for _, input := range v.below {
			if v.tightest > 0 {
				input.tightest = min(v.tightest, cmp.Or(input.tightest, v.tightest))
			}
		}
	}
	for id, v := range l.views {
		if views[id] == nil {
			l.callOff(v.job)
			if cancel := v.publication.cancel; cancel != nil {
				cancel()
			}
		}
	}
	l.at, l.views, l.tables = at, views, tables
}

// update takes in a view's record.
func (l *loop) update(v *tracked, stored *store.View, now time.Time) {
	old := v.stored
	v.stored, v.name, v.errored = stored, stored.Name, earliest(v.errored, now)
	if stored.Error == "" {
		v.errored = time.Time{}
	}
	if old == nil || !sameSettings(old.Definition, stored.Definition) {
		before := v.policy.text
		var err error
		if v.policy, err = policyOf(stored.Definition); err != nil {
			l.Log.Error("a setting of a view is ignored", "view", v.name, "error", err)
		}
		v.badPolicy = message(err)
		if old != nil && v.policy.text != before {
			v.altered = now
		}
		v.forgive()
		l.callOff(v.job)
	}
	if l.at != nil && l.Refreshed != nil && (old == nil || old.Stamp != stored.Stamp) {
		l.changed[v.name] = true
	}
	if old != nil && old.LastRefresh.Equal(stored.LastRefresh) {
		return
	}
	// A refresh reflects what was committed before it started, which is known only
	// of those that started here.
	ours := !v.cause.IsZero()
	v.refreshed = earliest(stored.LastRefresh, now)
	fresh, cause := v.refreshed, v.refreshed
	if ours {
		fresh, cause = v.started, v.cause
	} else {
		v.forgive()
	}
	if old == nil || old.Stamp != stored.Stamp {
		// A reader with the same fixed time must not miss it.
		v.delivered = mark{after: cause.Add(-time.Nanosecond), since: earliest(v.since, fresh)}
	}
	v.caughtUp(fresh, now)
}

// caughtUp takes note that v reflects all that was committed before fresh.
func (v *tracked) caughtUp(fresh, now time.Time) {
	v.noticed, v.cause, v.aged, v.failure = now, time.Time{}, mark{}, ""
	for key := range v.pending {
		v.pending[key] = mark{fresh, fresh} // if the input has moved on meanwhile
	}
	for _, r := range v.reads {
		*r = reading{table: r.table, fresh: fresh, watched: true, settled: cmp.Or(r.tried, r.settled)}
	}
}

// lookAgain has v's tables polled without delay, now that it has been refreshed. A
// remote one is spared if the refresh started here after the latest poll.
func (v *tracked) lookAgain() {
	for _, r := range v.reads {
		r.table.again = r.table.again || r.table.local() || r.table.started.After(v.started)
	}
}

func sameSettings(a, b *store.Definition) bool {
	return a.Name == b.Name && a.AutoRefresh == b.AutoRefresh && a.Paused == b.Paused && a.Interval == b.Interval && maps.Equal(a.Options, b.Options)
}

// followInputs notes which of the views that v reads have changed since it did.
func (v *tracked) followInputs() {
	pending := map[string]mark{}
	for key, input := range v.below {
		if input.stored.Stamp != v.stored.Inputs[key] {
			m := input.delivered
			if input.stored.Version != v.stored.Inputs[key].Version+1 && v.noticed.Equal(input.noticed) {
				m = m.or(mark{v.refreshed, v.refreshed}) // the earlier changes went unseen
			}
			m = cmp.Or(v.pending[key], m)
			pending[key] = mark{latest(m.after, v.started), m.since}
		}
	}
	v.pending = pending
}

// observe sums up what the polls and the clock say of v.
func (l *loop) observe(ctx context.Context, v *tracked, now time.Time) {
	v.changed, v.poll, v.unreachable, v.rebuild = mark{}, 0, false, refresh.AlwaysFull(v.stored)
	var rows int64
	for key, r := range v.reads {
		t := r.table
		l.compare(ctx, v, key, r)
		v.changed = v.changed.or(r.behind)
		if t.failures >= failedPolls {
			v.changed = v.changed.or(mark{r.fresh, r.fresh})
		}
		period, _ := l.period(t)
		v.poll = max(v.poll, period)
		v.unreachable = v.unreachable || t.err != nil || t.polling && (t.loaded == nil || now.Sub(t.started) > overdue)
		v.rebuild, rows = v.rebuild || r.rebuild, rows+v.stored.Tables[key].Rows
	}
	v.large = rows >= largeRows
	for _, m := range v.pending {
		v.changed = v.changed.or(m)
	}
	if v.stored.Volatile && v.policy.automatic() && !v.policy.onCommit {
		v.aged = mark{v.refreshed, v.refreshed}
	} else if !v.aged.set() {
		v.aged.after, v.aged.since, _ = l.Views.ClockMoved(ctx, l.at, v.stored, now)
	}
}

// compare holds a view against the latest poll of a table.
func (l *loop) compare(ctx context.Context, v *tracked, key string, r *reading) {
	t := r.table
	if t.loaded == nil || t.asked.Before(v.noticed) {
		return
	}
	if r.compared != t.loaded {
		gap, err := l.Views.Gap(ctx, l.at, v.stored, key, t.loaded)
		r.compared, r.err, r.shape, r.rebuild = t.loaded, err, gap.Shape, gap.Rebuild
		if err == nil && !gap.Moved && (gap.Shape == "" || gap.Shape == r.settled) {
			r.behind, r.rebuild = mark{}, false
		} else if !r.behind.set() {
			if r.behind = markBetween(r.fresh, t.answered, gap.Oldest()); !r.watched {
				// Fixed times that passed before the commit were not missed.
				r.behind.after = r.behind.since
			}
		}
	}
	if !r.behind.set() {
		r.fresh, r.watched = t.asked, true
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
