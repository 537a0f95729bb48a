package store

import (
	"database/sql"
	"net/url"
	"path/filepath"

	"github.com/mvd/mvd/internal/fault"
)

// Format is the version of the state directory's layout that this code writes. It
// is the database's user_version.
//
// Whatever raises it must also raise the head's version, which stops older processes
// that have the directory open, and must checkpoint, for [CheckFormat].
const Format = 1

// CheckFormat refuses a directory of a newer format. It makes and changes no file,
// and leaves any other fault for [Open] to find.
func CheckFormat(dir string) error {
	path, err := filepath.Abs(filepath.Join(dir, databaseName))
	if err != nil {
		return nil
	}
	// An immutable database is read without its log and its locks. Closing a file
	// that SQLite did not open would release the locks that this process has on it.
	address := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&immutable=1"}
	db, err := sql.Open("sqlite3", address.String())
	if err != nil {
		return nil
	}
	defer func() { _ = db.Close() }() // it only reads
	var format int
	if db.QueryRow("PRAGMA user_version").Scan(&format) != nil {
		return nil
	}
	return refuseNewer(filepath.Dir(path), format)
}

func refuseNewer(dir string, format int) error {
	if format <= Format {
		return nil
	}
	return fault.New(fault.WrongState, "the state directory %s has format %d, and this mvd reads formats up to %d", dir, format, Format).
		WithHint("Use the newer mvd that wrote it, or choose another directory with --dir.")
}

// format returns the directory's format, which is 0 before it is laid out.
func (s *Store) format(db interface{ QueryRow(string, ...any) *sql.Row }) (format int, err error) {
	if err := db.QueryRow("PRAGMA user_version").Scan(&format); err != nil {
		return 0, s.databaseError(err)
	}
	return format, refuseNewer(s.dir, format)
}
