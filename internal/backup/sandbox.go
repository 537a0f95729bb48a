package backup

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3" // the catalog's driver
)

// copySandbox copies the tables' files while commits go on. Then it holds commits
// back, so that no file in use can expire, and copies the catalog and the files that are new.
func copySandbox(ctx context.Context, from, to string) (err error) {
	catalog := filepath.Join(from, "catalog.db")
	if _, err := os.Stat(catalog); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	copyFiles := func() error { return copyTree(ctx, filepath.Join(from, "warehouse"), filepath.Join(to, "warehouse")) }
	if err := errors.Join(os.Mkdir(to, 0o777), copyFiles()); err != nil {
		return err
	}
	address := url.URL{Scheme: "file", Path: catalog, RawQuery: "mode=rw&_busy_timeout=30000&_txlock=immediate&_synchronous=OFF"}
	db, err := sql.Open("sqlite3", address.String())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	hold, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hold.Rollback()) }()
	if _, err := db.Exec("VACUUM INTO ?", filepath.Join(to, "catalog.db")); err != nil {
		return err
	}
	return copyFiles()
}
