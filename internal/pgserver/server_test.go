package pgserver

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/engine"
)

func (f *fixture) requestCancel(id uint32, key []byte) {
	f.dial().expect("closed", &pgproto3.CancelRequest{ProcessID: id, SecretKey: key})
}

func TestCancelWhenFull(t *testing.T) {
	f := serve(t, Config{MaxConnections: 1})
	c := f.open()
	_, err := f.try("")
	_ = refusal(t, "53300", err)

	f.requestCancel(c.key.ProcessID, c.key.SecretKey) // nothing runs, so nothing happens
	c.expect("ParseComplete, BindComplete, ready I", parse(endless), bind, synchronize)
	for _, messages := range [][]pgproto3.FrontendMessage{{bind, execute, synchronize}, {query(endless)}} {
		c.send(messages...)
		f.awaitStatement()
		f.requestCancel(c.key.ProcessID, c.key.SecretKey)
		require.Regexp(t, "ERROR 57014, ready I$", c.answer())
	}
	c.expect("RowDescription, [1], SELECT 1, ready I", query("SELECT 1"))
	c.expect("closed", &pgproto3.Terminate{})
	f.open()
}

// paused serves sessions whose statements do not end until resume is called.
func paused(t *testing.T) (_ *fixture, resume func()) {
	gate := make(chan struct{})
	f := serve(t, Config{Observe: func(engine.Outcome) { <-gate }})
	resume = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(resume)
	return f, resume
}

func TestCancelNeedsTheKey(t *testing.T) {
	f, resume := paused(t)
	c := f.open()
	c.send(query("SELECT 1; SELECT 2"))
	f.awaitStatement()
	wrong := slices.Clone(c.key.SecretKey)
	wrong[3]++
	f.requestCancel(c.key.ProcessID, wrong)
	f.requestCancel(c.key.ProcessID+1, c.key.SecretKey)
	resume()
	c.expect("RowDescription, [1], SELECT 1, RowDescription, [2], SELECT 1, ready I")
}

func TestLeavingStopsTheQuery(t *testing.T) {
	f := serve(t, Config{})
	c := f.open()
	c.expect("ParseComplete, ready I", parse(endless), synchronize)
	c.send(bind, execute, synchronize)
	f.awaitStatement()
	c.send(&pgproto3.Terminate{})
	require.NoError(t, c.socket.Close())
	f.awaitNoSessions()
}

func TestLimitsOnStatements(t *testing.T) {
	c := serve(t, Config{Limits: engine.Limits{StatementTime: 2 * watchAfter}}).open()
	c.send(query(endless), query(""))
	require.Regexp(t, "ERROR 57014, ready I$", c.answer())
	c.expect("EmptyQueryResponse, ready I")

	c = serve(t, Config{Limits: engine.Limits{ResultBytes: 1000}}).open()
	c.send(query("SELECT * FROM range(100000)"))
	require.True(t, strings.HasSuffix(c.answer(), "ERROR 54000, ready I"))
}

func TestStalledClientsAreDropped(t *testing.T) {
	f := serve(t, Config{}, func(d *timeouts) { d.transfer, d.transaction = 50*time.Millisecond, 50*time.Millisecond })
	f.open().send(query("SELECT repeat('x', 10000) FROM range(4000)"))
	f.open().write("Q\x00\x00\x10\x00SELECT")
	c := f.open()
	c.expect("BEGIN, ready T", query("BEGIN"))
	c.expect("FATAL 25P03, closed")
	c = f.open()
	c.expect("DECLARE CURSOR, ready I", query("DECLARE c CURSOR WITH HOLD FOR SELECT 1"))
	c.expect("FATAL 25P03, closed")
	f.awaitNoSessions()
}

func TestPanicEndsOneConnection(t *testing.T) {
	f := serve(t, Config{})
	c, other := f.open(), f.open()
	f.each(func(server *conn) {
		server.mu.Lock()
		defer server.mu.Unlock()
		if server.id == c.key.ProcessID {
			server.statements = nil
		}
	})
	c.expect("FATAL XX000, closed", parse(""))
	other.expect("RowDescription, [1], SELECT 1, ready I", query("SELECT 1"))
}

func TestShutdownLetsStatementsFinish(t *testing.T) {
	f, resume := paused(t)
	idle, busy := f.open(), f.open()
	busy.send(parse("SELECT 1"), bind, execute, synchronize)
	f.awaitStatement()
	done := make(chan error)
	go func() { done <- f.Shutdown(t.Context()) }()
	idle.expect("FATAL 57P01, closed")
	resume()
	busy.expect("ParseComplete, BindComplete, [1], SELECT 1, ready I")
	busy.expect("FATAL 57P01, closed")
	require.NoError(t, <-done)
}

func TestShutdownStopsStatementsInTheEnd(t *testing.T) {
	f := serve(t, Config{})
	c := f.open()
	c.send(query(endless))
	f.awaitStatement()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, f.Shutdown(ctx), context.Canceled)
	require.Regexp(t, "FATAL 57P01, closed$", c.answer())
}

func TestQueryDuringRefresh(t *testing.T) {
	conn := serve(t, Config{}).connect("")
	write := func(sql string) {
		_, err := shared.lake.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	write("CREATE TABLE s.growing (n int); INSERT INTO s.growing VALUES (1)")
	run(t, conn, "CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM s.growing")
	write("INSERT INTO s.growing VALUES (10)")

	blocked, gate, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	block, release := sync.OnceFunc(func() { close(blocked); <-gate }), sync.OnceFunc(func() { close(gate) })
	defer release()
	go func() {
		session := shared.NewSession(engine.SessionConfig{Progress: func(_, _ int64) { block() }})
		defer session.Close()
		_, err := session.Query(t.Context(), "REFRESH MATERIALIZED VIEW total")
		done <- err
	}()
	select {
	case <-blocked:
	case err := <-done:
		t.Fatalf("the refresh ended without reporting progress: %v", err)
	}
	require.Equal(t, 1, number(t, conn, "SELECT n FROM total"))
	release()
	require.NoError(t, <-done)
	require.Equal(t, 11, number(t, conn, "SELECT n FROM total"))
	run(t, conn, "DROP MATERIALIZED VIEW total")
	write("DROP TABLE s.growing")
}
