package scheduler

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/refresh"
)

const (
	// Tables that no automatic view rests on are polled this many times more slowly.
	idleLocalFactor  = 10
	idleRemoteFactor = 4
	// signsPerPoll is how often a local catalog's files are looked at between polls.
	signsPerPoll = 10

	pollsPerCatalog = 8
	pollTimeout     = 30 * time.Second
	// overdue is how long a poll may take before the table's views are kept apart.
	overdue = 2 * time.Second
	// gatherFor is how long a decision waits for the polls of local tables that
	// started together, so that their views share a refresh.
	gatherFor = 100 * time.Millisecond
	// failedPolls in a row make a table's views stale, so that a refresh puts the
	// failure on record.
	failedPolls = 2
)

// table is a base table, which is polled once for all the views that read it.
type table struct {
	source  refresh.Source
	readers []*tracked
	// files is what a commit modifies; a remote catalog has none.
	files []string

	// started is when the latest poll did. again asks for the next without delay.
	started        time.Time
	polling, again bool

	// loaded is the latest answer, asked for at asked and given at answered.
	loaded          *lake.Table
	asked, answered time.Time
	err             error
	failures        int
}

func (t *table) local() bool { return len(t.files) > 0 }

// periods returns the time between polls of a table, and that of one on which no automatic view rests.
func (l *loop) periods(local bool) (period, idle time.Duration) {
	if local {
		return l.LocalPoll, idleLocalFactor * l.LocalPoll
	}
	return l.RemotePoll, idleRemoteFactor * l.RemotePoll
}

// period returns the time between polls of t, and whether an automatic view rests on it.
func (l *loop) period(t *table) (period time.Duration, wanted bool) {
	period, idle := l.periods(t.local())
	for _, v := range t.readers {
		if v.tightest > 0 {
			period = min(period, max(v.tightest/4, l.LocalPoll))
		}
		wanted = wanted || v.tightest > 0 || v.policy.automatic()
	}
	if !wanted {
		return idle, false
	}
	return period, true
}

// nextPoll returns the next beat, which tables with the same period share, or a
// fixed time of one of t's views if that comes sooner.
func (l *loop) nextPoll(t *table) time.Time {
	period, _ := l.period(t)
	next := t.started.Add(period - t.started.Sub(t.started.Truncate(period)))
	for _, v := range t.readers {
		next = earliest(next, v.policy.next(t.started))
	}
	return next
}

// startPolls starts the polls that are due, and returns when the next one is.
func (l *loop) startPolls(ctx context.Context, now time.Time) (wake time.Time) {
	for _, t := range l.tables {
		if t.polling {
			continue
		}
		if next := l.nextPoll(t); !t.again && !t.started.IsZero() && next.After(now) {
			wake = earliest(wake, next)
			continue
		}
		t.started, t.polling, t.again = now, true, false
		if t.local() || t.loaded == nil && t.err == nil {
			l.gathering[t], l.gatherUntil = true, now.Add(gatherFor)
		}
		turns := l.turns[t.source.Catalog]
		if turns == nil {
			turns = make(chan struct{}, pollsPerCatalog)
			l.turns[t.source.Catalog] = turns
		}
		files, locate := t.files, t.loaded == nil || t.err != nil
		l.work.Go(func() {
			if locate {
				files = l.Views.Watched(t.source)
			}
			loaded, err := l.poll(ctx, t.source, turns)
			l.post(ctx, func() { l.polled(t, files, loaded, err) })
		})
	}
	return wake
}

func (l *loop) poll(ctx context.Context, source refresh.Source, turns chan struct{}) (*lake.Table, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	loaded, err := l.Views.Poll(ctx, source)
	if err != nil && ctx.Err() != nil {
		err = fault.New(fault.IO, "the catalog did not answer in %s", pollTimeout).WithHint("Check that it can be reached.")
	}
	return loaded, err
}

// polled takes in the answer to a poll.
func (l *loop) polled(t *table, files []string, loaded *lake.Table, err error) {
	delete(l.gathering, t)
	t.polling, t.files, t.err = false, files, err
	if err != nil {
		t.failures++
		return
	}
	if t.failures >= failedPolls {
		for _, v := range t.readers {
			v.notBefore = time.Time{}
		}
	}
	t.loaded, t.asked, t.answered, t.failures = loaded, t.started, time.Now(), 0
}

// watchFiles keeps one watcher on each local catalog that an automatic view rests on.
func (l *loop) watchFiles(ctx context.Context) {
	key := func(t *table) string { return strings.Join(t.files, "\x00") }
	watched := map[string][]*table{}
	for _, t := range l.tables {
		if _, wanted := l.period(t); wanted && t.local() {
			watched[key(t)] = append(watched[key(t)], t)
		}
	}
	l.watched = watched
	for k, stop := range l.watchers {
		if watched[k] == nil {
			stop()
			delete(l.watchers, k)
		}
	}
	for k, tables := range watched {
		if l.watchers[k] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		l.watchers[k] = stop
		files := tables[0].files
		l.work.Go(func() {
			watch(ctx, files, max(l.LocalPoll/signsPerPoll, time.Millisecond), func() {
				l.post(ctx, func() {
					for _, t := range l.watched[k] {
						t.again = true
					}
				})
			})
		})
	}
}

// watch calls changed when files have been modified, and once more a period
// later, since a commit shows in them just before it can be read.
func watch(ctx context.Context, files []string, period time.Duration, changed func()) {
	last, recent := signOf(files), false
	for beat := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-beat:
		}
		sign := signOf(files)
		if recent || sign != last {
			changed()
		}
		last, recent = sign, sign != last
	}
}

func signOf(files []string) string {
	var sign []byte
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			sign = fmt.Appendln(sign, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(sign)
}
