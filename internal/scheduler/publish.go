package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
)

// Views are published apart from the agenda, each on its own, so that a slow catalog
// holds up neither a refresh nor another catalog. Publishing a current table only
// asks its catalog, and so serves as the poll that notices another engine's change.

const publicationsPerCatalog = 8

// chore is background work that is repeated, and put off after a failure.
type chore struct {
	cancel   context.CancelFunc // nil unless it is under way
	next     time.Time
	failures int
}

// ended sets the next time: after period, or after a back-off if the chore failed.
func (c *chore) ended(err error, period time.Duration) {
	c.cancel()
	if c.cancel = nil; err == nil {
		c.failures = 0
	} else {
		c.failures++
		period = backoff(c.failures)
	}
	c.next = time.Now().Add(period)
}

// publication is where a view stands with its table.
type publication struct {
	chore
	// refreshed is the latest refresh that an attempt has set out with.
	refreshed time.Time
	// failure is why the latest attempt failed, which may not be on record.
	failure string
	// notices are the latest attempt's, which the next does not repeat.
	notices []string
}

// startPublications starts those that are due, and returns when the next one is.
func (l *loop) startPublications(ctx context.Context, now time.Time) (wake time.Time) {
	for _, v := range l.order {
		p := &v.publication
		if v.stored.Target == nil || p.cancel != nil {
			continue
		}
		if p.next.After(now) && (p.failures > 0 || p.refreshed.Equal(v.stored.LastRefresh)) {
			wake = earliest(wake, p.next)
			continue
		}
		l.startPublication(ctx, v)
	}
	return wake
}

func (l *loop) startPublication(ctx context.Context, v *tracked) {
	p, def, table := &v.publication, v.stored.Definition, l.Views.Published(l.at, v.stored)
	turns := l.publishTurns[table.Catalog]
	if turns == nil {
		turns = make(chan struct{}, publicationsPerCatalog)
		l.publishTurns[table.Catalog] = turns
	}
	running, cancel := context.WithCancel(ctx)
	p.cancel, p.refreshed = cancel, v.stored.LastRefresh
	l.work.Go(func() {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-running.Done():
		}
		var notices []string
		e, err := l.Views.Publish(fault.WithNotices(running, func(text string) { notices = append(notices, text) }), def, history.Auto)
		local := len(l.Views.Watched(table)) > 0
		l.post(ctx, func() {
			for _, text := range notices {
				if e != nil || !slices.Contains(p.notices, text) {
					l.Log.Warn(text, "view", v.name)
				}
			}
			p.notices = notices
			switch p.failure = message(err); {
			case running.Err() != nil:
				p.failure = ""
			case err != nil:
				l.Log.Warn("publishing failed", "view", v.name, "failures", p.failures+1, "error", err)
			case e != nil:
				l.Log.Debug("published", "view", v.name, "duration", e.End.Sub(e.Start))
			}
			period, idle := l.periods(local)
			if !v.policy.automatic() {
				period = idle
			}
			p.ended(err, period)
		})
	})
}

// followPublication lets v be published at once if another statement has just
// failed at that, and forgets its failures if one has succeeded.
func (v *tracked) followPublication(before, now string) {
	p := &v.publication
	if before != "" && now == "" {
		p.failures, p.failure = 0, ""
	} else if before == "" && now != "" && p.failures == 0 {
		p.next = time.Time{}
	}
}

// finishRemovals removes the tables that a DROP has left behind.
func (l *loop) finishRemovals(ctx context.Context, now time.Time) {
	c := &l.removals
	if c.cancel != nil {
		return
	}
	if !refresh.RemovalsPending(l.at) {
		// A DROP is given the time to do so itself.
		c.next, c.failures = now.Add(l.LocalPoll), 0
		return
	}
	if c.next.After(now) {
		return
	}
	running, cancel := context.WithCancel(ctx)
	c.cancel = cancel
	l.work.Go(func() {
		err := l.Views.FinishRemovals(running)
		l.post(ctx, func() {
			if err != nil {
				l.Log.Warn("cannot remove the table of a dropped view", "error", err)
			}
			c.ended(err, l.LocalPoll)
		})
	})
}
