// Package pgserver serves an engine over PostgreSQL's wire protocol. Each
// connection is a goroutine with an [engine.Session]; pgproto3 gives the
// messages their shapes, and package pgtypes the values theirs.
package pgserver

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
)

// Config configures a [Server].
type Config struct {
	Engine *engine.Engine
	Users  *access.Users
	// TLS, if set, is required of every session.
	TLS    *tls.Config
	Limits engine.Limits
	// MaxConnections limits the sessions; 0 means no limit.
	MaxConnections int
	// Observe, if set, is told of each statement when it has ended.
	Observe func(engine.Outcome)
	Log     *slog.Logger
}

// timeouts bound how long a client may hold the server's resources without using them.
type timeouts struct {
	startup     time.Duration // from connecting to being let in
	transfer    time.Duration // to send or take one piece of a message
	transaction time.Duration // idle in a transaction, or with a portal or a cursor open
}

const (
	// maxStarting limits the connections that have not yet been let in.
	maxStarting = 1024
	// farewell is how long a client has to take the message that ends its connection.
	farewell = 2 * time.Second
)

// Server serves sessions. It is safe for concurrent use.
type Server struct {
	cfg      Config
	timeouts timeouts

	// draining ends when Shutdown begins.
	draining context.Context
	drain    context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    map[*conn]struct{}
	sessions map[uint32]*conn // those that were let in, by process id
	lastID   uint32
}

// New returns a server that is not yet listening.
func New(cfg Config) *Server {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	s := &Server{
		cfg:      cfg,
		timeouts: timeouts{startup: 30 * time.Second, transfer: time.Minute, transaction: time.Hour},
		conns:    map[*conn]struct{}{},
		sessions: map[uint32]*conn{},
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	return s
}

// Serve takes connections from l, which it closes. It returns nil after [Server.Shutdown].
func (s *Server) Serve(l net.Listener) error {
	closeListener := func() { _ = l.Close() } // it fails only if closed already
	defer closeListener()
	defer context.AfterFunc(s.draining, closeListener)()
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			s.start(socket)
		case s.draining.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as having no file descriptor to spare, which passes
			s.cfg.Log.Warn("cannot accept a SQL connection", "error", err)
			select {
			case <-time.After(250 * time.Millisecond):
			case <-s.draining.Done():
			}
		}
	}
}

func (s *Server) start(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Err() != nil || len(s.conns)-len(s.sessions) >= maxStarting {
		_ = socket.Close() // nothing was said on it
		return
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	s.running.Go(c.serve)
}

// admit gives c a place among the sessions, and its process id.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit := s.cfg.MaxConnections; limit > 0 && len(s.sessions) >= limit {
		return fault.New(tooManyConnections, "too many connections: the limit is %d", limit).
			WithHint("Close a connection, or start the server with a higher limit.")
	}
	for c.id == 0 || s.sessions[c.id] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.id = s.lastID
	}
	s.sessions[c.id] = c
	return nil
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, c.id)
	delete(s.conns, c)
}

// cancel stops the statement that a session is running, if the key is the session's.
func (s *Server) cancel(id uint32, key []byte) {
	s.mu.Lock()
	c := s.sessions[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.key, key) == 1 {
		c.cancelStatement()
	}
}

// Connections returns the number of sessions.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

// Shutdown stops listening, and ends each connection once it is idle. When ctx
// ends it stops the statements that still run, and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.drain()
	if s.each((*conn).wakeIfIdle) == 0 {
		return nil
	}
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	s.each(func(c *conn) {
		c.end(errShutdown)
		c.wake()
	})
	select {
	case <-done:
	case <-time.After(farewell):
		s.each(func(c *conn) { _ = c.socket.Close() }) // it fails only if closed already
	}
	return ctx.Err()
}

// each calls f with every connection, and returns their number.
func (s *Server) each(f func(*conn)) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		f(c)
	}
	return len(s.conns)
}
