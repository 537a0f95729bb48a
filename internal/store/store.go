package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/mattn/go-sqlite3"

	"github.com/mvd/mvd/internal/fault"
)

const schemaSQL = `
CREATE TABLE head (version INTEGER NOT NULL, last_view_id INTEGER NOT NULL);
INSERT INTO head VALUES (0, 0);
CREATE TABLE schemas (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE definitions (view_id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE contents (view_id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE packs (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, view TEXT NOT NULL, time INTEGER NOT NULL, record BLOB NOT NULL);
CREATE INDEX journal_by_view ON journal (view);
CREATE INDEX journal_by_time ON journal (time);`

const (
	databaseName    = "mvd.db"
	defaultResident = 1 << 30
	lockRetry       = 10 * time.Millisecond
)

// limits are the sizes at which the store changes its ways. None is part of the format.
type limits struct {
	unpartitioned int   // bytes that a writer keeps in one buffer
	chunk         int   // bytes by which a partition grows
	buffers       int64 // bytes of all partitions, beyond which they spill
	loose         int64 // bytes of all segments that wait in memory
	sortPiece     int   // bytes that are sorted at once
	memorySegment int64 // bytes of a segment that waits in memory for its commit
	inlinePack    int64 // bytes of a pack that goes in the database
	journal       int64 // records kept

	cachedAssembly int64 // bytes of a whole assembly that are written through the system's cache
}

var defaultLimits = limits{
	unpartitioned: 128 << 10,
	chunk:         8 << 10,
	loose:         128 << 20,
	buffers:       256 << 20,
	sortPiece:     32 << 20,
	memorySegment: 4 << 20,
	inlinePack:    128 << 10,
	journal:       100_000,

	cachedAssembly: 32 << 20,
}

// Store is an open state directory. It is safe for concurrent use, and any
// number of processes may have the same directory open.
type Store struct {
	dir    string
	db     *sql.DB
	files  packFiles
	limits limits

	annex  annex
	chunks *chunkPool
	loose  *atomic.Int64 // bytes of built segments that are in memory
	latest atomic.Pointer[Snapshot]
	// recorded is damageMet as of the last search for damage.
	recorded atomic.Int64

	// The write lock is both: turn against goroutines, lock against processes.
	turn chan struct{}
	lock *flock.Flock
}

// Open opens the state directory dir, making it if need be. One of a newer
// format is refused and left as it is.
func Open(dir string) (*Store, error) {
	if err := CheckFormat(dir); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return nil, diskError(err)
	}
	s := &Store{
		dir:    dir,
		files:  packFiles{dir: filepath.Join(dir, "segments"), lockPath: filepath.Join(dir, "work.lock"), resident: new(residency), pending: map[string]bool{}},
		limits: defaultLimits,
		chunks: new(chunkPool),
		loose:  new(atomic.Int64),
		turn:   make(chan struct{}, 1),
		lock:   flock.New(filepath.Join(dir, "write.lock")),
	}
	s.files.resident.limit.Store(defaultResident)
	s.latest.Store(&Snapshot{Version: -1})
	s.recorded.Store(damageMet.Load())
	address := url.URL{Scheme: "file", Path: filepath.Join(dir, databaseName), RawQuery: "_synchronous=FULL&_busy_timeout=30000&_stmt_cache_size=32"}
	if s.db, err = sql.Open("sqlite3", address.String()); err != nil {
		return nil, s.databaseError(err)
	}
	if err := s.withReserve(func() int64 { return keptForDrops }, s.prepare); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// prepare checks the directory's format, and lays out a new one.
func (s *Store) prepare() error {
	format, err := s.format(s.db)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.files.dir, 0o777); err != nil || format == Format {
		return diskError(err)
	}
	if err := s.acquire(context.Background()); err != nil {
		return err
	}
	defer s.release()
	if format, err = s.format(s.db); err != nil || format == Format {
		return err
	}
	// The database holds catalogs' properties, which may include secrets.
	if err := os.Chmod(filepath.Join(s.dir, databaseName), 0o600); err != nil {
		return diskError(err)
	}
	if err := syncFolders(s.dir); err != nil {
		return err
	}
	if err := s.useLog(); err != nil {
		return s.databaseError(err)
	}
	_, err = s.db.Exec(fmt.Sprintf("BEGIN IMMEDIATE; %s PRAGMA user_version = %d; COMMIT", schemaSQL, Format))
	return s.databaseError(err)
}

// Close closes the database. Snapshots already taken stay readable.
func (s *Store) Close() error {
	s.chunks.trim(0)
	s.files.close()
	return errors.Join(s.annex.close(), s.databaseError(s.db.Close()))
}

// acquire waits for the write lock.
func (s *Store) acquire(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, err := s.lock.TryLockContext(ctx, lockRetry); err != nil {
		<-s.turn
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return diskError(err)
	}
	return nil
}

func (s *Store) release() {
	_ = s.lock.Unlock() // fails only on a closed file, which holds no lock
	<-s.turn
}

// databaseError words a failure of the database, and passes other errors on.
func (s *Store) databaseError(err error) error {
	failure, ok := errors.AsType[sqlite3.Error](err)
	switch {
	case !ok:
		return err
	case failure.Code == sqlite3.ErrCorrupt || failure.Code == sqlite3.ErrNotADB:
		return s.damagedDatabase(err)
	default:
		return diskError(fmt.Errorf("%s: %w", filepath.Join(s.dir, databaseName), err))
	}
}

// reconnectAfter closes the idle connections if err says that one is read-only, and reports
// whether it did. SQLite settles for reading when it once fails to open a file for writing.
func (s *Store) reconnectAfter(err error) bool {
	if failure, ok := errors.AsType[sqlite3.Error](err); !ok || failure.Code != sqlite3.ErrReadonly {
		return false
	}
	const usualIdle = 2 // database/sql's default
	s.db.SetMaxIdleConns(0)
	s.db.SetMaxIdleConns(usualIdle)
	return true
}

// useLog puts the database in WAL mode. That is committed after the statement has
// given its row, so only a reader that goes on to the end sees a failure.
func (s *Store) useLog() error {
	rows, err := s.db.Query("PRAGMA journal_mode = WAL")
	if err != nil {
		return err
	}
	for rows.Next() {
	}
	return errors.Join(rows.Err(), rows.Close())
}

// damagedDatabase is not DamagedState, because no refresh can cure it. SQLite
// reports a read that the disk fails as damage too.
func (s *Store) damagedDatabase(cause error) error {
	return fault.New(fault.IO, "%s is damaged, or the disk failed to read it: %w", filepath.Join(s.dir, databaseName), cause).
		WithHint("Check the disk and try again. If the error stays, restore the state directory from a copy, or create the views again in a new one.")
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRecord runs a query that gives a key and a record.
func eachRecord[Key any](ctx context.Context, db querier, query string, fn func(Key, []byte) error, args ...any) error {
	// A context that can be cancelled costs the driver a goroutine per row.
	rows, err := db.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // rows.Err has the failure
	for rows.Next() && ctx.Err() == nil {
		var key Key
		var record sql.RawBytes
		if err := rows.Scan(&key, &record); err != nil {
			return err
		}
		if err := fn(key, record); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), ctx.Err())
}
