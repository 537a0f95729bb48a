package scheduler

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for schedules on machines without a zone database

	"github.com/robfig/cron/v3"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
)

// policy is what a view's settings ask for. Of several, whichever comes first counts.
type policy struct {
	onCommit bool
	fixed    []cron.Schedule
	target   time.Duration
	text     string
}

// policyOf reads a view's settings. One that cannot be read is left out.
func policyOf(def *store.Definition) (p policy, err error) {
	if def.Paused {
		return policy{text: "paused"}, nil
	}
	if !refresh.Automatic(def) {
		return policy{text: "manual"}, nil
	}
	var parts []string
	if def.Interval > 0 {
		p.fixed, parts = append(p.fixed, every(def.Interval)), append(parts, "every "+def.Interval.String())
	}
	if text := def.Options[ast.OptionSchedule]; text != "" {
		parts = append(parts, "schedule "+text)
		if schedule, bad := parseSchedule(text); bad != nil {
			err = fmt.Errorf("cannot use schedule %q: %w", text, bad)
		} else {
			p.fixed = append(p.fixed, schedule)
		}
	}
	if text := def.Options[ast.OptionTargetLag]; text != "" {
		parts = append(parts, "target lag "+text)
		var bad error
		if p.target, bad = time.ParseDuration(text); bad != nil {
			err = fmt.Errorf("cannot use target_lag: %w", bad)
		}
	}
	if p.onCommit = len(parts) == 0; p.onCommit {
		parts = []string{"on commit"}
	}
	p.text = strings.Join(parts, ", ")
	return p, err
}

func (p policy) automatic() bool { return p.onCommit || p.target > 0 || len(p.fixed) > 0 }

// next returns the first fixed time after t, or zero if there is none.
func (p policy) next(t time.Time) (first time.Time) {
	for _, schedule := range p.fixed {
		first = earliest(first, schedule.Next(t))
	}
	return first
}

// every gives the multiples of a duration since 1970, so that views with the same
// interval fall due together, and a restart does not shift them.
type every time.Duration

func (e every) Next(t time.Time) time.Time {
	return time.Unix(0, t.UnixNano()-t.UnixNano()%int64(e)).Add(time.Duration(e))
}

func parseSchedule(text string) (cron.Schedule, error) {
	parsed, err := cron.ParseStandard(text)
	if delay, ok := parsed.(cron.ConstantDelaySchedule); ok {
		return every(delay.Delay), nil
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, err
	}
	if !strings.Contains(text, "TZ=") {
		spec.Location = time.UTC
	}
	const allHours = 1<<24 - 1
	if spec.Hour&allHours == allHours {
		return spec, nil
	}
	wall := wallClock{spec: *spec, zone: spec.Location}
	wall.spec.Location = time.UTC
	return wall, nil
}

// wallClock is a schedule that names hours. Each of its times comes once, even on
// the days when clocks change: one that is skipped comes at the change, and one
// that is repeated comes the first time.
type wallClock struct {
	spec cron.SpecSchedule // in readings of the zone's clocks, written as UTC
	zone *time.Location
}

func (w wallClock) Next(t time.Time) time.Time {
	for reading := w.spec.Next(w.reading(t)); !reading.IsZero(); reading = w.spec.Next(reading) {
		if at := w.instant(reading); at.After(t) {
			return at
		}
	}
	return time.Time{}
}

func (w wallClock) reading(t time.Time) time.Time {
	_, offset := t.In(w.zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant returns when the zone's clocks first show a reading, or pass over it.
func (w wallClock) instant(r time.Time) time.Time {
	t := time.Date(r.Year(), r.Month(), r.Day(), r.Hour(), r.Minute(), r.Second(), 0, w.zone)
	start, end := t.ZoneBounds()
	switch shown := w.reading(t); {
	case shown.Before(r):
		return end
	case shown.After(r):
		return start
	}
	_, offset := start.Add(-time.Second).Zone()
	if first := r.Add(-time.Duration(offset) * time.Second); first.Before(t) && w.reading(first).Equal(r) {
		return first
	}
	return t
}

// earliest returns the earlier of two times, of which zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// reached reports whether a time, of which zero means never, has come.
func reached(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }
