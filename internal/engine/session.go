package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/result"
)

// SessionConfig says who runs statements, and within what bounds.
type SessionConfig struct {
	// User is the name that current_user gives.
	User string
	// Reader confines the session to reading views and system views.
	Reader bool
	// ProcessID is the number that pg_backend_pid gives.
	ProcessID int32
	Limits    Limits
	// Notice, if set, gets the remarks that statements make, from the goroutine that runs them.
	Notice func(string)
	// Warning, if set, gets the remarks about likely mistakes in place of Notice.
	Warning  func(string)
	Progress refresh.Progress
	// Observe, if set, is told of each statement when it has ended, from any goroutine.
	Observe func(Outcome)
	// Deallocate, if set, forgets a statement that the protocol has prepared, or all of them if name is empty.
	Deallocate func(name string) error
}

// Outcome describes a statement that has ended.
type Outcome struct {
	// Tag is as [result.Rows.Tag], or empty for text that could not be parsed.
	Tag      string
	Duration time.Duration
	Rows     int64
	Err      error
}

// Session runs one client's statements, one at a time, and keeps its settings
// and its transaction. Several of its results may be open at once.
type Session struct {
	engine *Engine
	cfg    SessionConfig

	// startup holds the settings that the client connected with, by lower-case name.
	startup map[string]string
	values  values
	tx      *transaction // nil outside one
	cursors map[string]*cursor
	// changes counts the statements that changed something, and declared the cursors.
	changes, declared int
	// described holds recent results of Prepare, by text.
	described map[string]*Prepared
	// named holds what the statement PREPARE has made, by name.
	named map[string]*Prepared
}

// NewSession starts a session, which the caller closes.
func (e *Engine) NewSession(cfg SessionConfig) *Session {
	cfg.User = cmp.Or(cfg.User, ast.Database)
	if cfg.Notice == nil {
		cfg.Notice = func(string) {}
	}
	if cfg.Warning == nil {
		cfg.Warning = cfg.Notice
	}
	if cfg.Observe == nil {
		cfg.Observe = func(Outcome) {}
	}
	if cfg.Deallocate == nil {
		cfg.Deallocate = noneToDeallocate
	}
	s := &Session{
		engine: e, cfg: cfg, startup: map[string]string{authorization: cfg.User},
		cursors: map[string]*cursor{}, described: map[string]*Prepared{}, named: map[string]*Prepared{},
	}
	if cfg.Reader {
		s.startup[superuser] = "off"
	}
	return s
}

func noneToDeallocate(name string) error {
	if name != "" {
		return fault.New(fault.UndefinedPrepared, "prepared statement %q does not exist", name)
	}
	return nil
}

// Close ends the session's transaction and its cursors.
func (s *Session) Close() {
	s.closeCursors(func(*cursor) bool { return true })
	s.tx = nil
}

// Query runs one statement of any kind. The caller closes the rows.
func (s *Session) Query(ctx context.Context, sql string) (*result.Rows, error) {
	statements, err := s.parseScript(ctx, sql)
	if err == nil && len(statements) != 1 {
		err = fault.New(fault.Syntax, "a query must be one statement, not %d", len(statements)).
			WithHint("Run a script with Exec or Script.")
	}
	if err != nil {
		return nil, s.refuse("", err)
	}
	return s.start(ctx, statements[0], binding{})
}

// refuse accounts for a statement that fails before it runs, and returns err.
func (s *Session) refuse(tag string, err error) error {
	s.Abort()
	s.cfg.Observe(Outcome{Tag: tag, Err: err})
	return err
}

func (s *Session) notice(text string) {
	if level := s.get(minMessages); level != "warning" && level != "error" {
		s.cfg.Notice(text)
	}
}

func (s *Session) warn(text string) {
	if s.get(minMessages) != "error" {
		s.cfg.Warning(text)
	}
}

// SQLState returns the code that a client is given for err.
func SQLState(err error) fault.Code {
	switch {
	case errors.Is(err, ErrClosed):
		return fault.Shutdown
	case errors.Is(err, context.Canceled):
		return fault.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return cmp.Or(fault.CodeOf(err), fault.Canceled)
	}
	return cmp.Or(fault.CodeOf(err), fault.Internal)
}
