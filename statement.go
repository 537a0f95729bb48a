package mvd

import (
	"context"
	"iter"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/result"
)

// Exec runs a script as [DB.Script] does, and discards any rows.
func (db *DB) Exec(ctx context.Context, script string) error {
	for rows, err := range db.Script(ctx, script) {
		if err != nil {
			return err
		}
		for rows.Next() { // a SELECT can fail at any row
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Query runs one statement of any kind. The caller closes the rows.
//
// The args are the values of $1, $2 and so on in a SELECT: nil, strings, numbers,
// bools, [time.Time] (taken in UTC), []byte for a BLOB or for text, or a
// [database/sql/driver.Valuer]. Each takes the type that its place calls for, and
// is text where nothing does; a cast, as in $1::date, settles it.
func (db *DB) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	rows, err := db.query(ctx, sql, args)
	return publicRows(rows, err, sql)
}

func (db *DB) query(ctx context.Context, sql string, values []any) (*result.Rows, error) {
	session := db.session()
	defer session.Close()
	if len(values) == 0 {
		return session.Query(ctx, sql)
	}
	prepared, err := session.Prepare(ctx, sql, nil)
	if err != nil {
		return nil, err
	}
	args, err := arguments(values, prepared.Params)
	if err != nil {
		return nil, err
	}
	return session.Execute(ctx, prepared, args)
}

// Script runs statements separated by semicolons, yielding the result of each
// and closing it afterwards. The first statement that fails ends the script,
// and those before it stay done. A failure among the rows is left to [Rows.Err].
//
// A script is one session: its settings, its transaction and its cursors end with it.
//
// Consecutive statements that create new views share their scans, so all of them
// may be done by the time the first is yielded.
func (db *DB) Script(ctx context.Context, script string) iter.Seq2[*Rows, error] {
	return func(yield func(*Rows, error) bool) {
		session := db.session()
		defer session.Close()
		for rows, err := range session.Script(ctx, script) {
			if !yield(publicRows(rows, err, script)) {
				return
			}
		}
	}
}

func (db *DB) session() *engine.Session {
	return db.engine.NewSession(engine.SessionConfig{Notice: db.notice, Progress: db.progress})
}
