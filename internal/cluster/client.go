package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/spread"
)

// Client is a server's [spread.Cluster].
type Client struct {
	*link
	Counts spread.Counts

	// prefix starts the names of this server's workflows.
	prefix string
	opened time.Time
	// life ends when the client is detached: with server, but a moment later, or on Close.
	server, life context.Context
	detach       context.CancelFunc
	// chores are the goroutines that Close waits for.
	chores sync.WaitGroup
	// untidy asks for an early sweep.
	untidy chan struct{}

	mu   sync.Mutex
	busy map[string]*flight
}

// flight is a workflow and its folder, for as long as this process uses or removes them.
type flight struct {
	name string
	// users holds the callers' progress functions. Once empty it stays so. Client.mu guards it.
	users  map[*func(done, total int64)]bool
	cancel context.CancelCauseFunc
	// ended is closed when result and err are set, and gone when the name is free again.
	ended, gone chan struct{}
	result      tally
	err         error
}

// errLeft ends the wait for a workflow that is to go on.
var errLeft = errors.New("the workflow is left to the next server")

// Open returns the client of the server whose state is in dir. Temporal need not be up yet.
// The end of ctx detaches the client: its workflows go on, for the next process to join.
func Open(ctx context.Context, s Settings, dir string) (*Client, error) {
	l, err := connect(ctx, s)
	if err != nil {
		return nil, err
	}
	prefix, err := serverPrefix(dir)
	if err != nil {
		l.temporal.Close()
		return nil, fault.New(fault.IO, "cannot keep the server's name in %s: %w", dir, err)
	}
	c := newClient(ctx, l, prefix)
	c.chores.Go(c.greet)
	c.chores.Go(c.keepSweeping)
	return c, nil
}

func newClient(ctx context.Context, l *link, prefix string) *Client {
	c := &Client{link: l, prefix: prefix, server: ctx, opened: time.Now(), busy: map[string]*flight{}, untidy: make(chan struct{}, 1)}
	c.life, c.detach = context.WithCancel(ctx)
	return c
}

// serverPrefix is the same after a restart, and differs for a copy of the directory.
func serverPrefix(dir string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, "cluster-id"))
	if err != nil {
		return "", err
	}
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(rand.Text() + "\n")
		if err = os.MkdirAll(dir, 0o777); err == nil {
			err = renameio.WriteFile(path, id, 0o666)
		}
	}
	return fmt.Sprintf("mvd-%.4x-", sha256.Sum256(append(id, path...))), err
}

// greet tells the operator early if Temporal cannot be used.
func (c *Client) greet() {
	if found, err := c.pollers(c.life, c.ownQueue(), bothKinds...); err == nil {
		c.Log.Info("cluster ready", "temporal", c.Address, "queue", c.Queue, "exchange", c.place.String(), "version", c.version, "workers", len(found))
	} else if !c.Detached() {
		c.Log.Warn("refreshes stay local until Temporal answers", "error", fault.Render(err))
	}
}

// Close detaches the client. Call it after every outcome has been released or left.
func (c *Client) Close() {
	c.detach()
	c.chores.Wait()
	c.temporal.Close()
}

// Takes implements [spread.Cluster].
func (c *Client) Takes(rows int64) bool { return rows > c.SpreadAbove || c.SpreadAbove == 0 }

// Detached implements [spread.Cluster].
func (c *Client) Detached() bool { return c.server.Err() != nil || c.life.Err() != nil }

// Run implements [spread.Cluster].
func (c *Client) Run(ctx context.Context, w spread.Work, progress func(done, total int64)) (*spread.Outcome, error) {
	f, err := c.board(ctx, w, &progress)
	if err != nil {
		return nil, err
	}
	select {
	case <-f.ended:
		err = f.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		c.leave(f, &progress, false)
		return nil, err
	}
	shares := len(f.result.Parcels[0])
	return &spread.Outcome{
		Spread:  exec.Spread{Shares: shares, Failed: f.result.Failed, Inbox: c.place.Job(f.name).Inbox(shares, f.result.Parcels)},
		Name:    f.name,
		Release: sync.OnceFunc(func() { c.leave(f, &progress, true) }),
	}, nil
}

// board makes the caller a user of the work's flight, which it starts if need be.
func (c *Client) board(ctx context.Context, w spread.Work, user *func(done, total int64)) (*flight, error) {
	name := fmt.Sprintf("%s%.16x", c.prefix, sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s", c.ownQueue(), c.place.String(), w.Rounds, w.Order)))
	for {
		c.mu.Lock()
		f := c.busy[name]
		if f == nil {
			f = c.launch(name, w)
		} else if len(f.users) == 0 {
			c.mu.Unlock()
			select {
			case <-f.gone:
				continue
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		f.users[user] = true
		c.mu.Unlock()
		return f, nil
	}
}

// launch needs c.mu.
func (c *Client) launch(name string, w spread.Work) *flight {
	// A detached client keeps waiting while it has users: they may yet finish in time.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(c.life))
	f := &flight{name: name, users: map[*func(done, total int64)]bool{}, cancel: cancel, ended: make(chan struct{}), gone: make(chan struct{})}
	c.busy[name] = f
	c.chores.Go(func() {
		defer close(f.ended)
		defer fault.Recover(&f.err)
		f.result, f.err = c.fly(ctx, name, w, func(done, total int64) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for progress := range f.users {
				if *progress != nil {
					(*progress)(done, total)
				}
			}
		})
	})
	return f
}

// leave takes a user off a flight. After the last one the folder is removed,
// unless the next process can use it.
func (c *Client) leave(f *flight, user *func(done, total int64), released bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(f.users, user); len(f.users) > 0 {
		return
	}
	left := !released && c.Detached()
	if left {
		f.cancel(errLeft)
	} else {
		f.cancel(nil)
	}
	c.chores.Go(func() {
		defer c.free(f)
		if <-f.ended; !left {
			c.remove(f.name)
		}
		if f.err != nil {
			select {
			case c.untidy <- struct{}{}:
			default:
			}
		}
	})
}

func (c *Client) free(f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.busy, f.name)
	close(f.gone)
}
