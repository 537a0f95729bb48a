// Package fault defines the errors that mvd shows to its users. Each names a
// cause, carries a SQLSTATE, and may say what to do next and where in a
// statement it lies.
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

// Code is a PostgreSQL SQLSTATE.
type Code string

// The codes in use, under PostgreSQL's meaning.
const (
	Syntax           Code = "42601"
	UndefinedTable   Code = "42P01"
	UndefinedColumn  Code = "42703"
	UndefinedFunc    Code = "42883"
	UndefinedObject  Code = "42704"
	UndefinedSchema  Code = "3F000"
	AmbiguousColumn  Code = "42702"
	Duplicate        Code = "42710"
	Grouping         Code = "42803"
	TypeMismatch     Code = "42804"
	InvalidStatement Code = "42000"
	NotAllowed       Code = "42501"
	HasDependants    Code = "2BP01"
	Unsupported      Code = "0A000"
	BadData          Code = "22000"
	OutOfRange       Code = "22003"
	DivisionByZero   Code = "22012"
	InvalidText      Code = "22P02"
	InvalidParameter Code = "22023"
	LimitExceeded    Code = "54000"
	WrongState       Code = "55000"
	Busy             Code = "55P03"
	IO               Code = "58030"
	MissingFile      Code = "58P01"
	Internal         Code = "XX000"

	ProtocolViolation  Code = "08P01"
	BadEncoding        Code = "22021"
	InTransaction      Code = "25001"
	ReadOnly           Code = "25006"
	NoTransaction      Code = "25P01"
	FailedTransaction  Code = "25P02"
	UndefinedPrepared  Code = "26000"
	UndefinedCursor    Code = "34000"
	UndefinedSavepoint Code = "3B001"
	UndefinedParameter Code = "42P02"
	DuplicateCursor    Code = "42P03"
	DuplicatePrepared  Code = "42P05"
	FixedSetting       Code = "55P02"
	Canceled           Code = "57014"
	Shutdown           Code = "57P01"

	// DamagedFile is a file of the lake that cannot be decoded.
	DamagedFile Code = "XX001"
	// DamagedState is mvd's own state failing a check; a full refresh cures it.
	DamagedState Code = "XX002"
)

// Error is a failure worded for the user.
type Error struct {
	Code Code
	// Hint is the next step, as a sentence.
	Hint string
	// Source is the SQL text that Offset, in bytes, points into. It is empty
	// when the error has no place.
	Source string
	Offset int

	cause error
}

// New returns an error whose message is formatted as by [fmt.Errorf].
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, cause: fmt.Errorf(format, args...)}
}

// WithHint sets the next step and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// At places e at a byte offset of source and returns e.
func (e *Error) At(source string, offset int) *Error {
	e.Source, e.Offset = source, min(max(offset, 0), len(source))
	return e
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return errors.Unwrap(e.cause) }

// CodeOf returns the code of the outermost [Error] in err, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// IsEvaluation reports whether err came from evaluating an expression on a
// value that it cannot take (SQLSTATE class 22).
func IsEvaluation(err error) bool { return strings.HasPrefix(string(CodeOf(err)), "22") }

// Recover, when deferred, turns a panic into an internal error in *err.
func Recover(err *error) {
	if p := recover(); p != nil {
		*err = New(Internal, "internal error: %v", p).
			WithHint("This is a bug in mvd. Please report it with this trace:\n%s", debug.Stack())
	}
}
