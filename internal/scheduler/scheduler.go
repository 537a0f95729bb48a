// Package scheduler refreshes views when their settings say so.
//
// One goroutine runs a loop. It follows the store and the polls of the base tables
// (track.go, poll.go), and sums them up for each view as the time since which it
// has been behind. From those facts alone, due.go works out when each view is due,
// and agenda.go which views to refresh together and which apart. Nothing is stored
// but the views themselves, from which a new scheduler works it all out again.
// publish.go keeps the tables of published views.
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
)

// The default times between polls of a table.
const (
	DefaultLocalPoll  = time.Second
	DefaultRemotePoll = 15 * time.Second
)

// Config configures a [Scheduler].
type Config struct {
	Store *store.Store
	Views *refresh.Manager
	// LocalPoll and RemotePoll are the times between polls of a table whose
	// catalog is on this machine's disk, and of any other. 0 means the default.
	LocalPoll, RemotePoll time.Duration
	// Retention is how long history is kept. With 0, only its count is limited.
	Retention time.Duration
	// Refreshed, if set, is told of views whose rows have changed, by whatever
	// refresh. Calls come one at a time, and hold up nothing but the end of Run.
	Refreshed func(views []string)
	Log       *slog.Logger
}

// Scheduler keeps the views of a state directory fresh.
type Scheduler struct {
	config Config
	mu     sync.Mutex
	status []ViewStatus
}

// New returns a scheduler, which does nothing until it is run.
func New(c Config) *Scheduler {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.LocalPoll, c.RemotePoll = cmp.Or(c.LocalPoll, DefaultLocalPoll), cmp.Or(c.RemotePoll, DefaultRemotePoll)
	return &Scheduler{config: c}
}

// Run refreshes views until ctx ends, and returns once its refreshes have.
func (s *Scheduler) Run(ctx context.Context) error {
	l := &loop{
		Config: s.config, publish: s.publish, events: make(chan func()),
		cancels: map[*job]context.CancelFunc{}, turns: map[string]chan struct{}{}, watchers: map[string]context.CancelFunc{},
		gathering: map[*table]bool{}, changed: map[string]bool{}, publishTurns: map[string]chan struct{}{},
	}
	if l.LocalPoll < 0 || l.RemotePoll < 0 || l.Retention < 0 {
		return fault.New(fault.InvalidParameter, "the times between polls and the retention of history cannot be negative").
			WithHint("Give a duration such as 30s, or 0 for the default.")
	}
	l.run(ctx)
	return nil
}

func (s *Scheduler) publish(status []ViewStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

// Status describes every view, in order of name, from memory. It is empty
// until Run has had its first look.
func (s *Scheduler) Status() []ViewStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.status)
}
