package engine

import (
	"context"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

// maxCursors bounds the queries that a session keeps waiting in DuckDB.
const maxCursors = 32

// cursor is a query that outlives the statement that declared it.
type cursor struct {
	rows *result.Rows
	stop context.CancelCauseFunc
	hold bool
	// number is the session's count of cursors once this one was declared.
	number int

	// rest holds the rows that were read and not yet fetched.
	rest *vector.Batch
	// position counts the rows fetched.
	position int64
}

// Cursor returns the columns of an open cursor, which the protocol can describe as a portal.
func (s *Session) Cursor(name string) ([]vector.Field, bool) {
	if c := s.cursors[name]; c != nil {
		return c.rows.Fields(), true
	}
	return nil, false
}

// HasCursors reports whether a cursor is open, and so holds a version and its memory.
func (s *Session) HasCursors() bool { return len(s.cursors) > 0 }

func (s *Session) findCursor(at ast.Span, name ast.Ident) (*cursor, error) {
	if c := s.cursors[name.Name]; c != nil {
		return c, nil
	}
	return nil, fault.New(fault.UndefinedCursor, "cursor %q does not exist", name.Name).At(at.Source, name.Pos).
		WithHint("A cursor ends with its transaction, unless it is declared WITH HOLD.")
}

func (s *Session) declare(ctx context.Context, st *declaration, b binding) error {
	switch {
	case s.tx == nil && !st.Hold:
		return needsTransaction("DECLARE CURSOR without WITH HOLD")
	case s.cursors[st.Name.Name] != nil:
		return fault.New(fault.DuplicateCursor, "cursor %q already exists", st.Name.Name).At(st.Source, st.Name.Pos).WithHint("CLOSE it first.")
	case len(s.cursors) >= maxCursors:
		return fault.New(fault.LimitExceeded, "a session can have %d open cursors", maxCursors).WithHint("CLOSE those that are done with.")
	}
	c := &cursor{hold: st.Hold}
	var life context.Context
	life, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer c.follow(ctx)()
	var err error
	if c.rows, err = s.engine.Stream(life, func(ctx context.Context) (*result.Rows, error) { return s.query(ctx, st.query, b) }); err != nil {
		c.stop(nil)
		return err
	}
	s.declared++
	c.number, s.cursors[st.Name.Name] = s.declared, c
	return nil
}

// follow has the end of a statement's context stop the cursor, until the result is called.
func (c *cursor) follow(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx)) })
}

// advance passes up to n rows to visit, and returns how many there were.
func (c *cursor) advance(n int64, visit func(*vector.Batch) error) (moved int64, err error) {
	for moved < n {
		if c.rest == nil || c.rest.Len == 0 {
			if c.rest, err = c.rows.NextBatch(); c.rest == nil {
				return moved, err
			}
		}
		length := int(min(n-moved, int64(c.rest.Len)))
		taken := window(c.rest, 0, length)
		c.rest = window(c.rest, length, c.rest.Len)
		moved, c.position = moved+int64(length), c.position+int64(length)
		if err := visit(taken); err != nil {
			return moved, err
		}
	}
	return moved, nil
}

func window(b *vector.Batch, start, end int) *vector.Batch {
	w := &vector.Batch{Len: end - start, Weight: 1}
	for _, col := range b.Cols {
		w.Cols = append(w.Cols, col.Window(start, end))
	}
	return w
}

// fetch reads its rows at once, so that the cursor's position does not depend on
// how many of them the client goes on to take.
func (s *Session) fetch(ctx context.Context, st *ast.Fetch) (*result.Rows, error) {
	c, err := s.findCursor(st.Span, st.Name)
	if err != nil {
		return nil, err
	}
	skip, take := int64(0), st.Count
	if st.Direction == ast.Absolute && take >= 0 {
		take -= c.position
	}
	// A count of 0 asks for the last row again, if there was one.
	if take < 0 || take == 0 && c.position > 0 && !st.Move {
		return nil, fault.New(fault.WrongState, "cursor %q can only move forward", st.Name.Name).WithHint("Declare it again to start over.")
	}
	if st.Direction != ast.Forward && take > 0 {
		skip, take = take-1, 1
	}
	defer c.follow(ctx)()
	var batches []*vector.Batch
	var size, moved int64
	if _, err = c.advance(skip, func(*vector.Batch) error { return nil }); err == nil {
		moved, err = c.advance(take, func(b *vector.Batch) error {
			if st.Move {
				return nil
			}
			batches, size = append(batches, b.Clone()), size+sizeOf(b)
			return s.cfg.Limits.checkResult(size)
		})
	}
	if err != nil {
		// Rows may have been lost, so the cursor must not go on.
		s.closeCursors(func(other *cursor) bool { return other == c })
		return nil, err
	}
	if st.Move {
		return result.Done("MOVE " + strconv.FormatInt(moved, 10)), nil
	}
	return result.Of("FETCH", c.rows.Fields(), batches...), nil
}

func (s *Session) closeCursor(st *ast.Close) error {
	if st.Name.Name == "" {
		s.closeCursors(func(*cursor) bool { return true })
		return nil
	}
	named, err := s.findCursor(st.Span, st.Name)
	s.closeCursors(func(c *cursor) bool { return c == named })
	return err
}

func (s *Session) closeCursors(chosen func(*cursor) bool) {
	for name, c := range s.cursors {
		if chosen(c) {
			c.rows.Close()
			c.stop(nil)
			delete(s.cursors, name)
		}
	}
}
