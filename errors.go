package mvd

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
)

// ErrClosed is wrapped by the error of work that [DB.Close] stopped or came before.
var ErrClosed = engine.ErrClosed

// ErrVolatile is wrapped by the error of [DB.Verify] for a view that has no one
// right answer.
var ErrVolatile = errors.New("it calls a volatile function, such as RANDOM")

// Error describes a failure. Every error of this package is one, or joins several
// as [errors.Join] does. It wraps its cause, so [errors.Is] finds [ErrClosed] or
// [context.Canceled] in it.
type Error struct {
	// SQLState is PostgreSQL's code for the kind of failure, such as "42P01" for an
	// unknown table or view. Programs should test it, and not the message.
	SQLState string
	Message  string
	// Hint is the next step, if one is known.
	Hint string
	// Position counts characters from 1 to the fault in the SQL that was passed.
	// It is 0 for a failure that has no place there.
	Position int

	cause error
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.cause }

// public returns err, which may be nil, as callers are to see it. They passed sql.
func public(err error, sql string) error {
	if err == nil {
		return nil
	}
	// An error with words of its own around several causes is one failure.
	if many, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(many.Unwrap()...).Error() == err.Error() {
		var each []error
		for _, err := range many.Unwrap() {
			each = append(each, public(err, sql))
		}
		return errors.Join(each...)
	}
	out := &Error{SQLState: string(engine.SQLState(err)), Message: err.Error(), cause: err}
	for e, ok := errors.AsType[*fault.Error](err); ok; e, ok = errors.AsType[*fault.Error](e.Unwrap()) {
		out.Hint = cmp.Or(out.Hint, e.Hint)
		if start := strings.Index(sql, e.Source); out.Position == 0 && e.Source != "" && start >= 0 {
			out.Position = utf8.RuneCountInString(sql[:start+e.Offset]) + 1
		}
	}
	return out
}
