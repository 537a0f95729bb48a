package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/mvd/mvd/internal/fault"
)

const (
	// backupMark is the file that makes a state directory a backup.
	backupMark = "BACKUP"
	markText   = `This is a backup of %s, made at %s.
While this file is here, mvd changes no published table and no tag from this directory.
Delete it when this directory takes the original's place.
`
	copyPages = 1024
	copyBytes = 16 << 20
)

// Exists reports whether dir is a state directory, or may be one.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseName))
	return !errors.Is(err, fs.ErrNotExist)
}

// RefuseIfBackup returns an error if the directory is a backup, whose published
// tables and tags in the lake are still the original's.
func (s *Store) RefuseIfBackup() error {
	mark := filepath.Join(s.dir, backupMark)
	// Where names match in any case, a folder called "backup" is no mark.
	if info, err := os.Lstat(mark); err != nil || info.IsDir() {
		return nil
	}
	return fault.New(fault.WrongState, "%s is a backup, and leaves published tables and tags to the original", s.dir).
		WithHint("If it has taken the original's place, delete the file %s.", mark)
}

// Backup copies the latest version and the journal into an empty directory, and holds
// up no writer. It syncs nothing, and fails if a view's rows or state are damaged.
func (s *Store) Backup(ctx context.Context, dir string) (*Snapshot, error) {
	source, err := s.db.Conn(ctx)
	if err != nil {
		return nil, s.databaseError(err)
	}
	defer func() { _ = source.Close() }() // it only reads
	tx, at, err := s.pin(ctx, source)
	if err != nil {
		return nil, s.databaseError(err)
	}
	mark := fmt.Appendf(nil, markText, s.dir, time.Now().UTC().Format(time.RFC3339))
	if err = os.WriteFile(filepath.Join(dir, backupMark), mark, 0o666); err == nil {
		err = s.copyDatabase(ctx, source, filepath.Join(dir, databaseName+draftSuffix))
	}
	// The database's log can be reused again from here on. The packs are mapped, and so outlast their files.
	if err := errors.Join(err, tx.Rollback()); err != nil {
		return nil, err
	}
	if err := at.scrub(ctx); err != nil {
		return nil, err
	}
	segments := filepath.Join(dir, filepath.Base(s.files.dir))
	if err := os.Mkdir(segments, 0o777); err != nil {
		return nil, err
	}
	for name, p := range at.packs {
		if !p.inline() && p.data != nil {
			if err := p.copyTo(ctx, filepath.Join(segments, filepath.Base(name))); err != nil {
				return nil, err
			}
		}
	}
	return at, os.Rename(filepath.Join(dir, databaseName+draftSuffix), filepath.Join(dir, databaseName))
}

// pin returns the latest version, and a transaction on conn that sees that version.
func (s *Store) pin(ctx context.Context, conn *sql.Conn) (*sql.Tx, *Snapshot, error) {
	for {
		tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
		if err != nil {
			return nil, nil, err
		}
		var version int64
		var at *Snapshot
		if err = tx.QueryRow("SELECT version FROM head").Scan(&version); err == nil {
			at, err = s.Snapshot(ctx)
		}
		if err == nil && at.Version == version {
			return tx, at, nil
		}
		if err := errors.Join(err, tx.Rollback()); err != nil {
			return nil, nil, err
		}
	}
}

// copyDatabase copies what source's open transaction sees, and checks it.
func (s *Store) copyDatabase(ctx context.Context, source *sql.Conn, path string) (err error) {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_synchronous=OFF"}
	db, err := sql.Open("sqlite3", address.String())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	target, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	err = source.Raw(func(from any) error {
		return target.Raw(func(to any) error {
			backup, err := to.(*sqlite3.SQLiteConn).Backup("main", from.(*sqlite3.SQLiteConn), "main")
			if err != nil {
				return err
			}
			for done := false; !done && err == nil; {
				if done, err = backup.Step(copyPages); err == nil {
					err = ctx.Err()
				}
			}
			return cmp.Or(backup.Finish(), err)
		})
	})
	verdict := "ok"
	if err == nil {
		err = target.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	}
	if failure, ok := errors.AsType[sqlite3.Error](err); ok && failure.Code == sqlite3.ErrCorrupt {
		verdict = err.Error()
	}
	if verdict != "ok" {
		return s.damagedDatabase(errors.New(verdict))
	}
	return err
}

// scrub checks every block of the views' rows and state. Their logs only save work.
func (s *Snapshot) scrub(ctx context.Context) error {
	checked := map[*segment]error{}
	var names []string
	var cause error
	for _, v := range s.Views() {
		var damage error
		for _, c := range append(slices.Collect(maps.Values(v.State)), v.Rows) {
			for _, seg := range c.list() {
				if _, known := checked[seg]; !known {
					checked[seg] = seg.scrub(ctx)
				}
				damage = cmp.Or(damage, checked[seg])
			}
		}
		if damage != nil {
			names, cause = append(names, v.Name), damage
		}
	}
	if err := ctx.Err(); err != nil || cause == nil {
		return err
	}
	return fault.New(fault.DamagedState, "the state of %s is damaged: %v", strings.Join(names, ", "), cause).
		WithHint("Rebuild with `mvd refresh --full`, and then make the backup again.")
}

func (s *segment) scrub(ctx context.Context) (err error) {
	defer runtime.KeepAlive(s)
	defer catchFault(&err, debug.SetPanicOnFault(true))
	if err := s.open(); err != nil {
		return err
	}
	return s.eachBlock(hashRange{first: 0, last: math.MaxUint32}, func([]byte) error { return ctx.Err() })
}

// copyTo reads a large pack from its file, so that it does not become resident.
func (p *pack) copyTo(ctx context.Context, path string) error {
	defer runtime.KeepAlive(p)
	var from io.ReaderAt = bytes.NewReader(p.data)
	if p.mapping.file != nil {
		from = p.mapping.file
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	for offset, size := int64(0), int64(len(p.data)); offset < size && err == nil; offset += copyBytes {
		n := min(copyBytes, size-offset)
		if _, err = io.CopyN(to, io.NewSectionReader(from, offset, n), n); err == nil {
			err = ctx.Err()
		}
	}
	return errors.Join(err, to.Close())
}
