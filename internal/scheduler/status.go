package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/refresh"
)

// ViewStatus is what the scheduler knows of a view.
type ViewStatus struct {
	Name string
	// Policy says when the view is refreshed: "manual", "paused", "on commit", or
	// those that apply of "every 1m0s", "schedule 0 2 * * *" and "target lag 30s".
	Policy string
	Stale  bool
	// Lag is the age of the oldest commit that the view does not reflect.
	// TargetLag is 0 unless the view has a target and is not paused.
	Lag, TargetLag time.Duration
	// Checked is when all of the view's tables were last known, or zero.
	// NextRefresh is zero if no time is set.
	Checked, NextRefresh time.Time
	// Missed is set while Lag is above TargetLag.
	Refreshing, Missed bool
	// Misses counts the times that Missed became set since the scheduler started,
	// and Failures the automatic refreshes or publications that have failed in a row.
	Misses, Failures int
	// Error is why the latest refresh or publication failed, or why a table cannot be polled.
	Error string
}

// report publishes the status of every view.
func (l *loop) report(now time.Time) {
	status := make([]ViewStatus, len(l.order))
	checked := make(map[*tracked]time.Time, len(l.order))
	for i, v := range l.order {
		l.checkTarget(v, now)
		s := ViewStatus{
			Name: v.name, Policy: v.policy.text, Stale: !v.since.IsZero(), Lag: v.lag(now), TargetLag: v.policy.target,
			Checked: now, Refreshing: v.job != nil, Missed: v.missed, Misses: v.misses, Failures: max(v.failures, v.publication.failures),
			Error: cmp.Or(v.stored.Error, v.failure, refresh.PublishError(l.at, v.stored.Definition), v.publication.failure, v.badPolicy),
		}
		for _, key := range slices.Sorted(maps.Keys(v.reads)) {
			r := v.reads[key]
			s.Error = cmp.Or(s.Error, message(r.table.err), message(r.err))
			if r.table.asked.Before(s.Checked) {
				s.Checked = r.table.asked
			}
		}
		for _, input := range v.below {
			if checked[input].Before(s.Checked) {
				s.Checked = checked[input]
			}
		}
		if s.NextRefresh = v.due; v.due.IsZero() || v.job != nil {
			s.NextRefresh = v.policy.next(now)
		}
		if !s.NextRefresh.IsZero() {
			s.NextRefresh = latest(s.NextRefresh, now)
		}
		status[i], checked[v] = s, s.Checked
	}
	slices.SortFunc(status, func(a, b ViewStatus) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	l.publish(status)
}

func (v *view) lag(now time.Time) time.Duration {
	if v.since.IsZero() {
		return 0
	}
	return max(now.Sub(v.since), 0)
}

// checkTarget counts and logs the start of a miss.
func (l *loop) checkTarget(v *tracked, now time.Time) {
	missed := v.policy.target > 0 && v.lag(now) > v.policy.target
	if missed && !v.missed {
		v.misses++
		l.Log.Warn("a view missed its target lag", "view", v.name, "lag", v.lag(now).Round(time.Millisecond), "target", v.policy.target)
	}
	v.missed = missed
}
