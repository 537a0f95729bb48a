package query

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
)

// A patched copy is rewritten when its churn passes a share of its rows, which
// frees deleted rows and restores SORTKEY order. A small one is always kept in
// order, and a tiny one is quicker to load again than to patch.
const (
	churnShare = 8
	smallView  = 1 << 17
	tinyView   = 1 << 12
)

// advance brings a copy at least to v's version. After a failure the session may have no connection.
func (s *session) advance(ctx context.Context, c *viewCopy, v *version) error {
	behind := func() (held *version, _ bool) {
		held = (*s.instance.held.Load())[v.id]
		return held, held == nil || held.number <= v.number && !sameRows(held, v)
	}
	if _, ok := behind(); !ok {
		return nil
	}
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	held, ok := behind()
	if !ok {
		return nil
	}
	err := s.update(ctx, c, held, v)
	if held != nil && fault.CodeOf(err) == fault.DamagedState {
		// The damage may be in the log alone, which a whole load does without.
		s.conn.Close()
		s.pin = nil
		if s.conn, err = s.instance.db.Connect(); err != nil {
			return err
		}
		err = s.update(ctx, c, nil, v)
	}
	if err != nil {
		// The failed transaction must end while the copy is locked: the next would conflict with it.
		s.conn.Close()
		s.conn = nil
		return viewFailure(v.view, err)
	}
	return nil
}

// update takes a locked copy from the version held, which may be nil, to v.
func (s *session) update(ctx context.Context, c *viewCopy, held, v *version) error {
	table := copyTable(v.id)
	rewrite := func(from string) string {
		return "CREATE OR REPLACE TABLE " + table + " AS " + from + sortOrder(v) + ";"
	}
	var change encodedRows
	if sameColumns(held, v) && v.count > tinyView {
		var err error
		if change, err = s.changeBetween(ctx, held, v); err != nil {
			return err
		}
	}
	var script string
	var churn int64
	if change != nil && change.Len() <= v.count {
		if _, removed := change.Weights(); removed > 0 {
			script = "DELETE FROM " + table + " WHERE rowid IN (" + s.matches(ctx, v, change, "-") + ");"
		}
		script += "INSERT INTO " + table + " " + s.hashed(ctx, v, change, addedCopies) + ";"
		if churn = c.churn + change.Len(); churn > v.count/churnShare || len(v.sortKey) > 0 && v.count <= smallView {
			script, churn = script+rewrite("FROM "+table), 0
		}
	} else {
		script = rewrite(s.hashed(ctx, v, v.rows, everyCopy))
	}
	if !sameColumns(held, v) {
		script += "CREATE OR REPLACE VIEW " + duck.Ident(namedCopy(v.id)...) + " AS " + selectView(v, table)
	}
	if err := s.unpin(ctx); err != nil {
		return err
	}
	if err := s.conn.Exec(ctx, "BEGIN;"+script); err != nil {
		return err
	}
	count, err := s.conn.Text(ctx, "SELECT count(*) FROM "+table)
	if err != nil {
		return err
	} else if (v.shadow == nil || v.shadow.Whole) && count[0][0] != strconv.FormatInt(v.count, 10) {
		return fault.New(fault.DamagedState, "it holds %s rows instead of %d", count[0][0], v.count)
	}
	if err := s.commit(ctx, "COMMIT", v.id, v); err != nil {
		return err
	}
	c.churn = churn
	s.instance.mu.Lock()
	c.size = copySize(v)
	s.instance.mu.Unlock()
	// An idle transaction keeps what was replaced in memory.
	before := time.Now()
	if churn > 0 || v.count <= smallView {
		before = before.Add(-pinLife)
	}
	s.instance.closeIdle(before)
	return nil
}

// commit runs the statement by which a view's copy comes to hold v, or nothing if v is nil.
func (s *session) commit(ctx context.Context, sql string, id int64, v *version) error {
	in := s.instance
	in.commits.Lock()
	defer in.commits.Unlock()
	// Not to be interrupted: the table and its recorded version must move together.
	err := s.conn.Exec(context.WithoutCancel(ctx), sql)
	held := maps.Clone(*in.held.Load())
	if held[id] = v; v == nil || err != nil {
		delete(held, id)
	}
	in.held.Store(&held)
	return err
}

// hashed returns a SELECT of rows as a copy of v holds them.
func (s *session) hashed(ctx context.Context, v *version, rows encodedRows, times repeats) string {
	return "SELECT * EXCLUDE (weight) FROM " + duck.Subquery(s.stored(ctx, v.columns, rows, times))
}

// matches returns a SELECT of the rowids in v's copy of the rows that a change
// adds, if sign is "+", or removes, if it is "-". It reads only the copy's hashes.
func (s *session) matches(ctx context.Context, v *version, change encodedRows, sign string) string {
	return fmt.Sprintf(`SELECT t.rowid FROM %s t JOIN (SELECT hash, %sweight AS copies FROM %s WHERE copies > 0) d USING (hash)
		QUALIFY row_number() OVER (PARTITION BY hash) <= d.copies`, copyTable(v.id), sign, duck.Subquery(s.stored(ctx, v.columns, change, once)))
}

// rewound returns a SELECT of v's rows for a transaction in which the copy holds
// another version, or none. It undoes the changes of a later one if it can.
func (s *session) rewound(ctx context.Context, held, v *version) string {
	if s.why == answering && sameColumns(held, v) && v.count > tinyView && held.number > v.number {
		// Any damage shows again when the rows are read.
		if change, _ := s.changeBetween(ctx, v, held); change != nil && change.Len() <= v.count {
			return selectView(v, fmt.Sprintf("(FROM (FROM %s WHERE rowid NOT IN (%s) UNION ALL %s)%s)",
				copyTable(v.id), s.matches(ctx, v, change, "+"), s.hashed(ctx, v, change, removedCopies), sortOrder(v)))
		}
	}
	return s.selectStored(ctx, v)
}
