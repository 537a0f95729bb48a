package pgserver

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/pgtypes"
)

// The SQLSTATEs of the protocol itself.
const (
	idleTooLong        fault.Code = "25P03"
	notAuthorized      fault.Code = "28000"
	wrongPassword      fault.Code = "28P01"
	unknownDatabase    fault.Code = "3D000"
	tooManyConnections fault.Code = "53300"
)

var (
	errCanceled = fault.New(fault.Canceled, "canceling statement due to user request")
	errShutdown = fault.New(fault.Shutdown, "terminating connection because the server is shutting down").WithHint("Connect again when it is back.")
	// errGone ends a connection on which there is nothing to say, or nobody to hear it.
	errGone = fault.New(fault.Canceled, "the client has gone")
)

func violation(format string, args ...any) error {
	return fault.New(fault.ProtocolViolation, format, args...)
}

// response words an error for the client. Its place is given if it lies in sql.
func response(severity string, err error, sql string) *pgproto3.ErrorResponse {
	r := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: string(engine.SQLState(err)), Message: clean(err.Error())}
	if e, ok := errors.AsType[*fault.Error](err); ok {
		r.Hint = clean(e.Hint)
		if start := strings.Index(sql, e.Source); e.Source != "" && start >= 0 {
			r.Position = int32(utf8.RuneCountInString(sql[:start+e.Offset]) + 1)
		}
	}
	return r
}

// clean makes text fit for a field that a NUL ends.
func clean(text string) string { return string(pgtypes.AppendClean(nil, []byte(text))) }
