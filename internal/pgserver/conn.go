package pgserver

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
)

const (
	// maxMessage is PostgreSQL's limit, and ours if statements have none.
	maxMessage = 1 << 30
	// messageSlack is the room in a message for what surrounds a statement.
	messageSlack = 1 << 10
)

// conn is one client's connection. Only its own goroutine uses it, but for the
// socket, end, key and what mu guards.
type conn struct {
	server *Server
	log    *slog.Logger
	ctx    context.Context
	end    context.CancelCauseFunc

	socket net.Conn
	stream net.Conn // the socket, or TLS over it
	in     *bufio.Reader
	body   []byte
	out    []byte
	broken bool // nothing more can be written

	id       uint32
	key      []byte
	session  *engine.Session
	reported map[string]string

	statements     map[string]*statement
	statementBytes int
	portals        map[string]*portal
	// sql is the text that the message in hand is about, for the place of an error.
	sql string
	// busy is set from a message until the next ReadyForQuery.
	busy bool
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool

	mu      sync.Mutex
	idle    bool                    // a shutdown need not wait
	cancel  context.CancelCauseFunc // of the running statement
	notices []*pgproto3.NoticeResponse
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		server: s, log: s.cfg.Log.With("client", socket.RemoteAddr().String()),
		socket: socket, stream: socket, in: bufio.NewReader(socket), idle: true,
		statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.readWithin(s.timeouts.startup)
	return c
}

// serve runs the connection to its end.
func (c *conn) serve() {
	defer func() { _ = c.stream.Close() }() // nothing is left to say
	defer c.server.forget(c)
	err := c.converse()
	c.end(err)
	if fault.CodeOf(err) == "" && c.server.draining.Err() != nil {
		err = errShutdown
	}
	// Errors without a code are the socket's.
	if fault.CodeOf(err) != "" && !errors.Is(err, errGone) {
		c.sendError("FATAL", err)
	}
}

// converse returns the reason that the connection ends. A panic ends no other.
func (c *conn) converse() (err error) {
	defer fault.Recover(&err)
	defer func() {
		if c.session != nil {
			defer c.session.Close()
			c.closePortals()
		}
	}()
	if err = c.startup(); err != nil {
		return err
	}
	for err == nil {
		err = c.step()
	}
	return err
}

// await returns the header of the next message.
func (c *conn) await() (kind byte, size int, err error) {
	var patience time.Duration
	if c.session.Status() != 'I' || len(c.portals) > 0 || c.session.HasCursors() {
		patience = c.server.timeouts.transaction
	}
	// The deadline comes first, so that it cannot undo a wake that the checks miss.
	c.readWithin(patience)
	c.setIdle(!c.busy)
	stopped := func() error {
		if !c.busy && c.server.draining.Err() != nil {
			return errShutdown
		}
		return context.Cause(c.ctx)
	}
	if err := stopped(); err != nil {
		return 0, 0, err
	}
	kind, size, err = c.readHeader()
	c.setIdle(false)
	if err := stopped(); err != nil {
		return 0, 0, err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fault.New(idleTooLong, "terminating connection after %s idle in a transaction or with a cursor open", patience).
			WithHint("End each transaction with COMMIT, or turn on autocommit, and CLOSE each cursor that is WITH HOLD.")
	}
	return kind, size, err
}

// newMessage returns nil for a type that a client may not send in a session.
func newMessage(kind byte) pgproto3.FrontendMessage {
	switch kind {
	case 'Q':
		return &pgproto3.Query{}
	case 'P':
		return &pgproto3.Parse{}
	case 'B':
		return &pgproto3.Bind{}
	case 'D':
		return &pgproto3.Describe{}
	case 'E':
		return &pgproto3.Execute{}
	case 'C':
		return &pgproto3.Close{}
	case 'H':
		return &pgproto3.Flush{}
	case 'S':
		return &pgproto3.Sync{}
	case 'F':
		return &pgproto3.FunctionCall{}
	case 'd', 'c', 'f':
		return &pgproto3.CopyData{}
	}
	return nil
}

// step handles one message. An error that it returns ends the connection.
func (c *conn) step() error {
	kind, size, err := c.await()
	if err != nil {
		return err
	}
	m := newMessage(kind)
	switch {
	case kind == 'X':
		return errGone
	case m == nil:
		return violation("invalid frontend message type %d", kind)
	}
	limit := int64(maxMessage)
	if bytes := c.server.cfg.Limits.StatementBytes; bytes > 0 {
		limit = min(limit, bytes)
	}
	// A client may send a COPY's data before it hears that the COPY was refused.
	_, isCopy := m.(*pgproto3.CopyData)
	ignored, tooLong := isCopy || c.skipping && kind != 'S', int64(size) > limit+messageSlack
	body, err := c.readBody(size, !ignored && !tooLong)
	if err != nil || ignored {
		return err
	}
	c.busy, c.sql = true, ""
	switch {
	case tooLong:
		err = fault.New(fault.LimitExceeded, "a message of %d bytes is over the limit of %d for a statement or its parameters", size, limit).
			WithHint("Send less at once, or start the server with a higher limit.")
	case kind == 'F':
		err = fault.New(fault.Unsupported, "the function call protocol is not supported").WithHint("Call the function in a SELECT.")
	case m.Decode(body) != nil:
		err = violation("a message of type %q is malformed", kind)
	default:
		err = c.handle(m)
	}
	if err != nil {
		if c.ctx.Err() != nil {
			return context.Cause(c.ctx)
		}
		c.session.Abort()
		c.sendError("ERROR", err)
		c.skipping = true
	}
	if kind == 'Q' || kind == 'S' || kind == 'F' {
		c.ready()
	}
	return nil
}

func (c *conn) handle(m pgproto3.FrontendMessage) error {
	switch m := m.(type) {
	case *pgproto3.Query:
		return c.query(m.String)
	case *pgproto3.Parse:
		return c.parse(m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		return c.describe(m)
	case *pgproto3.Execute:
		return c.execute(m)
	case *pgproto3.Close:
		return c.close(m)
	case *pgproto3.Flush:
		c.flush()
	}
	return nil
}

// ready ends a round of messages, and outside a transaction its portals.
func (c *conn) ready() {
	status := c.session.Status()
	if status == 'I' {
		c.closePortals()
	}
	c.sendNotices()
	c.report()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	c.flush()
	c.busy, c.skipping = false, false
}

// report tells the client of the settings that have changed.
func (c *conn) report() {
	now := c.session.Reported()
	if maps.Equal(now, c.reported) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if before, told := c.reported[name]; !told || before != now[name] {
			c.send(&pgproto3.ParameterStatus{Name: name, Value: clean(now[name])})
		}
	}
	c.reported = maps.Clone(now)
}

// noticer returns a function that any goroutine may call to queue a notice.
func (c *conn) noticer(severity, code string) func(string) {
	return func(text string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices = append(c.notices, &pgproto3.NoticeResponse{Severity: severity, SeverityUnlocalized: severity, Code: code, Message: clean(text)})
	}
}

func (c *conn) sendNotices() {
	c.mu.Lock()
	notices := c.notices
	c.notices = nil
	c.mu.Unlock()
	for _, n := range notices {
		c.send(n)
	}
}

func (c *conn) sendError(severity string, err error) {
	r := response(severity, err, c.sql)
	if fault.Code(r.Code) == fault.Internal {
		c.log.Error("a SQL connection met an internal error", "error", err, "hint", r.Hint)
	} else if severity == "FATAL" && !errors.Is(err, errShutdown) {
		c.log.Warn("ended a SQL connection", "sqlstate", r.Code, "error", err)
	}
	c.sendNotices()
	c.send(r)
	c.flush()
}
