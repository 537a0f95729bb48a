package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
)

// PeekViews returns the names of the views in dir without opening it as a store:
// it creates nothing, and waits for no lock. A directory of another format has none.
func PeekViews(ctx context.Context, dir string) (names []string, err error) {
	path, err := filepath.Abs(filepath.Join(dir, databaseName))
	if err != nil {
		return nil, err
	}
	// With mode=ro, SQLite would leave its log files behind.
	address := url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_query_only=true&_busy_timeout=100"}
	db, err := sql.Open("sqlite3", address.String())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	const query = `SELECT view_id, CAST(record AS TEXT) ->> 'name' AS name FROM definitions, pragma_user_version WHERE user_version = ? ORDER BY name`
	err = eachRecord(ctx, db, query, func(_ int64, name []byte) error {
		names = append(names, string(name))
		return nil
	}, Format)
	return names, err
}
