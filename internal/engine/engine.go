// Package engine joins the parts of mvd over one state directory, and runs
// statements on them in sessions. The Go API, the commands and the servers all
// stand on it.
package engine

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mvd/mvd/internal/advise"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/pgcatalog"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// ErrClosed is the error of work that [Engine.Close] stopped or came before.
var ErrClosed = errors.New("the database is closed")

// Config configures an [Engine].
type Config struct {
	// Dir is the state directory, which is made if need be.
	Dir string
	// Workers limits the threads of a refresh or a query; 0 means one per core.
	Workers int
	// Memory is the memory limit; 0 means a share of the machine's.
	Memory memory.Size
	// Notice, if set, is told of trouble that fails no statement, unless a session asked for the work.
	Notice func(string)
	// NoQueryLog keeps no log of the aggregate queries that no view answers.
	NoQueryLog bool
	// Cluster, if set, is offered the refreshes that are large enough. The caller closes it, after the engine.
	Cluster spread.Cluster
}

// Engine is an open state directory. It is safe for concurrent use, and other
// processes may have the same directory open.
type Engine struct {
	Store   *store.Store
	Lake    *lake.Lake
	Queries *query.Engine
	Views   *refresh.Manager

	// Rewrites counts what has become of queries on base tables.
	Rewrites RewriteCounts

	catalog  *pgcatalog.Catalog
	log      *advise.Log // nil if none is kept
	analyses analyses
	// columns holds what DuckDB has said of queries that views might answer.
	columns *lru.Cache[shapeKey, []vector.Field]

	// life ends with Close, which then waits for busy: calls and open rows.
	life  context.Context
	end   context.CancelFunc
	mu    sync.Mutex // orders additions to busy before the end of life
	busy  sync.WaitGroup
	close func() error
}

// Open opens a state directory.
func Open(c Config) (*Engine, error) {
	if c.Dir == "" {
		return nil, fault.New(fault.InvalidParameter, "the state directory has no name").WithHint(`Give a path, such as "mvd-data".`)
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, fault.New(fault.IO, "cannot find the state directory: %w", err)
	}
	if err := memory.Check(c.Memory); err != nil {
		return nil, err
	}
	e, shares := &Engine{}, memory.Divide(c.Memory)
	if e.Store, err = store.Open(dir); err != nil {
		return nil, err
	}
	e.Store.SetMemoryLimit(shares.Store)
	e.Lake = lake.New(lake.Config{SandboxDir: filepath.Join(dir, "sandbox"), CacheBytes: shares.Metadata})
	e.Queries = query.New(query.Config{Store: e.Store, Threads: c.Workers, Memory: shares.DuckDB})
	e.Views = refresh.New(refresh.Config{Store: e.Store, Lake: e.Lake, Recomputer: e.Queries, Workers: c.Workers, Memory: shares, Notice: c.Notice, Cluster: c.Cluster})
	e.catalog = pgcatalog.New(pgcatalog.Config{Store: e.Store, Lake: e.Lake})
	e.columns, _ = lru.New[shapeKey, []vector.Field](mostShapes) // fails only for a size below 1
	if !c.NoQueryLog {
		e.log = advise.NewLog(dir)
	}
	e.life, e.end = context.WithCancel(context.Background())
	e.close = sync.OnceValue(func() error {
		e.mu.Lock()
		e.end()
		e.mu.Unlock()
		e.busy.Wait()
		e.log.Close()
		e.catalog.Close()
		e.Queries.Close()
		return errors.Join(e.Lake.Close(), e.Store.Close())
	})
	return e, nil
}

// Close stops the work in progress, closes any open rows, and frees the engine.
func (e *Engine) Close() error { return e.close() }

// enter admits a piece of work, which must call leave. Close ends its context.
func (e *Engine) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	e.busy.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.life, func() { cancel(ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
		_ = e.Store.RecordDamage(context.WithoutCancel(ctx)) // the next piece of work tries again
		e.busy.Done()
	}, nil
}

// guard calls f, turning a panic into an error and a stop by Close into [ErrClosed].
func guard[T any](ctx context.Context, f func(context.Context) (T, error)) (value T, err error) {
	defer fault.Recover(&err)
	if value, err = f(ctx); errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), ErrClosed) {
		err = ErrClosed
	}
	return value, err
}

// Call runs work that is over when f returns.
func Call[T any](ctx context.Context, e *Engine, f func(context.Context) (T, error)) (value T, _ error) {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return value, err
	}
	defer leave()
	return guard(ctx, f)
}

// Stream runs work that lasts until its rows are closed.
func (e *Engine) Stream(ctx context.Context, f func(context.Context) (*result.Rows, error)) (*result.Rows, error) {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := guard(ctx, f)
	if err != nil {
		leave()
		return nil, err
	}
	if len(rows.Fields()) == 0 {
		leave() // the statement has taken effect, and a late cancellation must not say otherwise
	} else {
		rows.OnClose(leave).CloseWith(ctx)
	}
	return rows, nil
}
