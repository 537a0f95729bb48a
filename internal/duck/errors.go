package duck

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/fault"
)

// Error is DuckDB's own account of a failure. It is the cause of every
// [fault.Error] that a statement returns.
type Error struct {
	// Class is DuckDB's kind of exception, such as "Binder".
	Class   string `json:"exception_type"`
	Subtype string `json:"error_subtype"`
	Message string `json:"exception_message"`
	// Name is what was not found, and Candidates the near misses, between commas.
	Name       string `json:"name"`
	Candidates string `json:"candidates"`
	// Object is the kind of thing that Name should have been.
	Object   string `json:"type"`
	Position string `json:"position"`
}

// Error returns the first line of the message. The rest is advice.
func (e *Error) Error() string {
	first, _, _ := strings.Cut(e.Message, "\n")
	return first
}

// Fatal reports whether the database may be unusable from now on.
func (e *Error) Fatal() bool { return e.Class == "INTERNAL" || e.Class == "FATAL" }

var classCodes = map[string]fault.Code{
	"Parser": fault.Syntax, "Syntax": fault.Syntax,
	"Binder": fault.InvalidStatement, "Catalog": fault.UndefinedObject,
	"Mismatch Type": fault.TypeMismatch, "Invalid type": fault.TypeMismatch,
	"Conversion": fault.InvalidText, "Out of Range": fault.OutOfRange, "Decimal": fault.OutOfRange,
	"Divide by Zero": fault.DivisionByZero, "Invalid Input": fault.InvalidParameter,
	"Constraint": fault.BadData, "Not implemented": fault.Unsupported,
	"Permission": fault.NotAllowed, "IO": fault.IO, "Out of Memory": fault.LimitExceeded,
	"Parameter Not Resolved": fault.InvalidStatement, "Parameter Not Allowed": fault.InvalidStatement,
}

func (e *Error) code() fault.Code {
	message := strings.ToLower(e.Error())
	binding := e.Class == "Binder"
	switch {
	case e.Subtype == "COLUMN_NOT_FOUND", binding && strings.Contains(message, "does not have a column named"),
		binding && strings.HasPrefix(message, "referenced table"):
		return fault.UndefinedColumn
	case e.Subtype == "NO_MATCHING_FUNCTION", e.Class == "Catalog" && strings.Contains(e.Object, "Function"):
		return fault.UndefinedFunc
	case e.Class == "Catalog" && e.Object == "Table":
		return fault.UndefinedTable
	case binding && strings.HasPrefix(message, "ambiguous reference"):
		return fault.AmbiguousColumn
	case binding && strings.Contains(message, "group by clause"):
		return fault.Grouping
	case strings.HasPrefix(message, "max expression depth"):
		return fault.LimitExceeded
	case strings.HasPrefix(message, "division by zero"):
		return fault.DivisionByZero
	case e.Class == "Conversion" && strings.Contains(message, "out of range"):
		return fault.OutOfRange
	case e.Class == "IO" && strings.Contains(message, "no files found"):
		return fault.MissingFile
	case !binding && e.Class != "Conversion" && e.Class != "Parser" && e.Class != "Catalog" && e.Class != "Permission" &&
		(strings.Contains(message, "parquet") || strings.Contains(message, "tprotocolexception")):
		return fault.DamagedFile
	}
	if code, ok := classCodes[e.Class]; ok {
		return code
	}
	return fault.Internal
}

// failure turns DuckDB's error text into a fault placed in sql.
func failure(ctx context.Context, text, sql string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := &Error{}
	if start := strings.Index(text, `{"exception_type"`); start < 0 ||
		json.NewDecoder(strings.NewReader(text[start:])).Decode(e) != nil {
		// Errors raised outside a statement's run come as plain text.
		class, message, ok := strings.Cut(text, " Error: ")
		if !ok {
			class, message = "", text
		}
		e = &Error{Class: class, Message: message}
	}
	if err := scanFailure(e.Message); err != nil {
		return err
	}
	if _, rest, ok := strings.Cut(e.Message, carriedMark); ok {
		var c carried
		if json.NewDecoder(strings.NewReader(rest)).Decode(&c) == nil {
			return fault.New(c.Code, "%s", c.Message).WithHint("%s", c.Hint)
		}
	}
	return e.Fault(sql)
}

// carried is the error of one of mvd's functions on its way through DuckDB, which passes only text.
type carried struct {
	Code          fault.Code
	Message, Hint string
}

const carriedMark = "mvd_fault:"

func carry(err error) string {
	c := carried{Code: fault.CodeOf(err), Message: err.Error()}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		c.Hint = f.Hint
	}
	text, _ := json.Marshal(c) // strings always encode
	return carriedMark + string(text)
}

// Fault words e for the user, placed in the statement that raised it.
func (e *Error) Fault(sql string) *fault.Error {
	f := fault.New(e.code(), "%w", e)
	if f.Code == fault.DivisionByZero {
		// DuckDB's advice is to change settings, which mvd's users cannot do.
		e.Message = "division by zero"
		f = fault.New(f.Code, "%w", e).WithHint("Divide by NULLIF(divisor, 0) to get NULL for such rows.")
	} else if e.Class == "Out of Memory" {
		f.Hint = "Raise the memory limit (--memory-limit), of which DuckDB gets a share."
	} else if f.Code == fault.LimitExceeded {
		e.Message = "the query's expressions, joins and WITH queries nest more than 1000 levels deep"
		f = fault.New(f.Code, "%w", e).WithHint("Put parts of it in materialized views of their own.")
	} else if f.Code == fault.DamagedFile {
		f.Hint = "Restore the file, or roll the table back to a snapshot without it."
	} else if e.Class == "IO" && (strings.Contains(e.Message, "No space left on device") || strings.Contains(e.Message, "quota exceeded")) {
		f = fault.New(f.Code, "the query needs temporary files, and their disk is full: %w", e).
			WithHint("Free some room on that disk, or raise the memory limit (--memory-limit).")
	} else if _, advice, ok := strings.Cut(e.Message, "\n"); ok {
		f.Hint = strings.TrimSpace(advice)
	} else if f.Code == fault.OutOfRange && strings.HasPrefix(e.Message, "Overflow") {
		f.Hint = "Cast to a wider type, or leave such rows out with WHERE or CASE."
	}
	if at, err := strconv.Atoi(e.Position); err == nil && at < len(sql) {
		return f.At(sql, at)
	}
	return f
}
