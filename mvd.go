package mvd

import (
	"context"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/result"
)

// DB is an open state directory. It is safe for concurrent use, and other
// processes may have the same directory open.
type DB struct {
	options
	engine *engine.Engine
}

// Option adjusts [Open].
type Option func(*options)

type options struct {
	notice   func(string)
	progress func(done, total int64)
	threads  int
	memory   memory.Size
}

// WithNotices has f called with each remark that a statement makes, such as
// what a refresh did, or why a new view cannot be refreshed incrementally.
func WithNotices(f func(notice string)) Option { return func(o *options) { o.notice = f } }

// WithProgress has f called as a refresh reads its input, with the work done and
// the work known of so far. It may be called from any goroutine.
func WithProgress(f func(done, total int64)) Option { return func(o *options) { o.progress = f } }

// WithThreads limits the threads of a refresh or a query. The default, or any
// number below 1, is one per core.
func WithThreads(n int) Option { return func(o *options) { o.threads = max(n, 0) } }

// WithMemoryLimit bounds the bytes of caches, join tables, groups and DuckDB
// together; work that needs more spills to the state directory. The default, or
// 0, is a share of the machine's or the container's memory. [Open] refuses less
// than 256 MB.
//
// The garbage collector belongs to the whole program, so its settings are left alone: to
// bound garbage too, set GOMEMLIMIT or call [runtime/debug.SetMemoryLimit].
func WithMemoryLimit(bytes int64) Option { return func(o *options) { o.memory = memory.Size(bytes) } }

// Open opens the state directory dir, creating it if need be.
func Open(dir string, opts ...Option) (*DB, error) {
	var err error
	db := &DB{}
	for _, set := range opts {
		set(&db.options)
	}
	if db.engine, err = engine.Open(engine.Config{Dir: dir, Workers: db.threads, Memory: db.memory, Notice: db.notice}); err != nil {
		return nil, public(err, "")
	}
	return db, nil
}

// Close stops the work in progress, closes any open [Rows], and frees the
// database. A refresh that it interrupts leaves its views as they were.
func (db *DB) Close() error { return public(db.engine.Close(), "") }

// stream runs work that lasts until its rows are closed.
func (db *DB) stream(ctx context.Context, f func(context.Context) (*result.Rows, error)) (*Rows, error) {
	rows, err := db.engine.Stream(ctx, f)
	return publicRows(rows, err, "")
}

// call runs work that is over when f returns.
func call[T any](ctx context.Context, db *DB, f func(context.Context) (T, error)) (T, error) {
	value, err := engine.Call(ctx, db.engine, f)
	return value, public(err, "")
}
