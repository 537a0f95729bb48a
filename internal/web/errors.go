package web

import (
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
)

// failure is an error with what HTTP adds to it.
type failure struct {
	error
	status int    // 0 leaves it to the SQLSTATE
	sql    string // the caller's text, if a position can point into it
	done   *int   // the statements that succeeded before, if the request ran any
}

func (f *failure) Unwrap() error { return f.error }

func refuse(status int, code fault.Code, hint, format string, args ...any) error {
	return &failure{error: fault.New(code, format, args...).WithHint("%s", hint), status: status}
}

func badRequest(hint, format string, args ...any) error {
	return refuse(http.StatusBadRequest, fault.InvalidParameter, hint, format, args...)
}

type errorBody struct {
	SQLState fault.Code `json:"sqlstate"`
	Message  string     `json:"message"`
	Hint     *string    `json:"hint"`
	Position *int       `json:"position"`
}

// describe takes the outermost hint, and the outermost place that lies in sql.
func describe(err error, sql string) *errorBody {
	body := &errorBody{SQLState: engine.SQLState(err), Message: err.Error()}
	for e, ok := errors.AsType[*fault.Error](err); ok; e, ok = errors.AsType[*fault.Error](e.Unwrap()) {
		if body.Hint == nil {
			body.Hint = orNull(e.Hint)
		}
		if start := strings.Index(sql, e.Source); body.Position == nil && e.Source != "" && start >= 0 {
			body.Position = new(utf8.RuneCountInString(sql[:start+e.Offset]) + 1)
		}
	}
	return body
}

func statusOf(code fault.Code) int {
	switch class := code[:2]; {
	case code == fault.NotAllowed:
		return http.StatusForbidden
	case code == fault.Duplicate, code == fault.HasDependants, code == fault.WrongState, code == fault.Busy:
		return http.StatusConflict
	case code == fault.Canceled:
		return http.StatusGatewayTimeout
	case class == "54":
		return http.StatusUnprocessableEntity
	case class == "53", class == "57":
		return http.StatusServiceUnavailable
	case class == "58", class == "XX":
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = &failure{error: err}
	}
	body, status := describe(err, f.sql), f.status
	if status == 0 {
		status = statusOf(body.SQLState)
	}
	if body.SQLState == fault.Internal {
		// The hint may be a stack trace, which is for the operator.
		s.cfg.Log.Error("an HTTP request met an internal error", "path", r.URL.Path, "error", fault.Render(err))
		body.Hint = new("The server's log has the details.")
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = reply(w, status, struct { // strings and integers always encode
		Error *errorBody `json:"error"`
		Done  *int       `json:"statements_done"`
	}{body, f.done})
}
