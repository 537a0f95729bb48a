// Package spreadtest has a [spread.Cluster] within the process, for tests.
package spreadtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/spread"
)

// Cluster takes all work, and does it as unevenly as real workers may: tasks run in
// any order on any runner, some are cut off and tried again, and some run twice.
type Cluster struct {
	runners []*engine.Runner

	mu     sync.Mutex
	random *rand.Rand
	held   int // outcomes that have not been released
}

// Open returns a cluster whose runners spill into dir. The seed settles its choices.
func Open(dir string, seed uint64) (*Cluster, error) {
	c := &Cluster{random: rand.New(rand.NewPCG(seed, 0))}
	for threads := 1; threads <= 2; threads++ {
		r, err := engine.OpenRunner(engine.Config{Dir: filepath.Join(dir, "worker"+strconv.Itoa(threads)), Workers: threads})
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.runners = append(c.runners, r)
	}
	return c, nil
}

// Close frees the runners. It fails unless each outcome has been released once.
func (c *Cluster) Close() (err error) {
	for _, r := range c.runners {
		err = errors.Join(err, r.Close())
	}
	if held := c.hold(0); held != 0 {
		err = errors.Join(err, fmt.Errorf("%d outcomes were not released", held))
	}
	return err
}

func (c *Cluster) hold(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held += n
	return c.held
}

// Takes implements [spread.Cluster].
func (*Cluster) Takes(int64) bool { return true }

// Detached implements [spread.Cluster].
func (*Cluster) Detached() bool { return false }

// Run implements [spread.Cluster].
func (c *Cluster) Run(ctx context.Context, w spread.Work, _ func(done, total int64)) (*spread.Outcome, error) {
	c.mu.Lock()
	random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
	c.mu.Unlock()
	sent := inbox{}
	s := exec.Spread{Shares: []int{2, 2, 4, 8}[random.IntN(4)], Inbox: sent}
	for round := range w.Rounds {
		parcels, failed := inbox{}, slices.Clone(s.Failed)
		for _, share := range random.Perm(s.Shares) {
			t := exec.Task{Round: round, Share: share}
			p, err := c.settle(ctx, random, w.Order, s, t)
			if err != nil {
				return nil, err
			}
			parcels[t], failed = p, append(failed, p.failed...)
		}
		for t, p := range parcels {
			sent[t] = p
		}
		slices.Sort(failed)
		s.Failed = slices.Compact(failed)
	}
	c.hold(1)
	return &spread.Outcome{Spread: s, Name: "in-process", Release: func() {
		clear(sent)
		c.hold(-1)
	}}, nil
}

// settle makes attempts at a task, and returns the parcel of one that succeeded.
func (c *Cluster) settle(ctx context.Context, random *rand.Rand, order []byte, s exec.Spread, t exec.Task) (*parcel, error) {
	attempt := func(room int) (p *parcel, err error) {
		p = &parcel{shares: s.Shares, room: room}
		p.failed, err = c.runners[random.IntN(len(c.runners))].RunTask(ctx, order, s, t, p, func(int64, int64) {})
		return p, err
	}
	const unlimited = -1
	switch random.IntN(8) {
	case 0:
		// If the task hides that it was cut off, its parcel counts, and the view is wrong.
		if p, err := attempt(random.IntN(4)); !errors.Is(err, errCutOff) {
			return p, err
		}
	case 1:
		if _, err := attempt(unlimited); err != nil {
			return nil, err
		}
	}
	return attempt(unlimited)
}
