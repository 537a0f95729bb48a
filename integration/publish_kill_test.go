//go:build integration

package integration

import (
	"database/sql"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
)

// moment is when the refresh of a published view is killed.
type moment int

const (
	_ moment = iota // never
	// betweenCommits is after the view's commit, and before the catalog's.
	betweenCommits
	// afterCommits is after the catalog's, and before mvd has put that on record.
	afterCommits
)

// commitGate stands between mvd and a catalog, and lets reads through.
type commitGate interface {
	// shut holds back the next commit.
	shut()
	// refuse waits for it, calls kill, and sees to it that it is never made.
	refuse(kill func())
	// admit calls kill once it has been made.
	admit(kill func())
}

// killRefresh runs `mvd refresh`, sends it SIGKILL, and requires that it died at that moment.
func (p *publication) killRefresh(when moment) {
	t, ctx := p.t, p.t.Context()
	version := func() int64 {
		at, err := p.state.Snapshot(ctx)
		require.NoError(t, err)
		return at.View("v").Version
	}
	before := version()
	p.gate.shut()
	cmd := exec.CommandContext(ctx, binary, "--dir", p.dir, "refresh", p.name+".v")
	cmd.Env = append(os.Environ(), p.env...)
	require.NoError(t, cmd.Start())
	kill := func() {
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
		require.Equal(t, syscall.SIGKILL, cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
	}
	await(t, "the view's commit", func() bool { return version() == before+1 })
	if when == betweenCommits {
		p.gate.refuse(kill)
	} else {
		// The state's write lock keeps the process from ending first.
		lock, err := p.state.Begin(ctx)
		require.NoError(t, err)
		defer lock.Close()
		p.gate.admit(kill)
	}
	last, err := history.Latest(ctx, p.state, "v", 0, 1)
	require.NoError(t, err)
	require.Equal(t, history.Incremental, last[0].Type, "the refresh is on record, and its publication is not")
}

func await(t *testing.T, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// sqliteGate holds the write lock of a SQL catalog that has one table.
type sqliteGate struct {
	t    *testing.T
	db   *sql.DB
	lock *sql.Tx
	// refused counts the commits, so that each is given another time to write its files.
	refused int
}

func newSQLiteGate(t *testing.T, file string) *sqliteGate {
	db, err := sql.Open("sqlite3", file+"?_txlock=immediate&_busy_timeout=60000")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &sqliteGate{t: t, db: db}
}

func (g *sqliteGate) shut() {
	var err error
	g.lock, err = g.db.BeginTx(g.t.Context(), nil)
	require.NoError(g.t, err)
}

func (g *sqliteGate) refuse(kill func()) {
	time.Sleep(time.Duration(g.refused*g.refused) * 5 * time.Millisecond)
	g.refused++
	kill()
	require.NoError(g.t, g.lock.Rollback())
}

func (g *sqliteGate) admit(kill func()) {
	current := func() (location string) {
		require.NoError(g.t, g.db.QueryRow("SELECT metadata_location FROM iceberg_tables").Scan(&location))
		return location
	}
	before := current()
	require.NoError(g.t, g.lock.Rollback())
	await(g.t, "the catalog's commit", func() bool { return current() != before })
	kill()
}

// restGate is a proxy of a REST catalog. It never answers a commit that it held back.
type restGate struct {
	t       *testing.T
	url     string
	proxy   http.Handler
	isShut  atomic.Bool
	held    chan *http.Request
	release chan struct{}
}

func newRESTGate(t *testing.T, catalog string) *restGate {
	target, err := url.Parse(catalog)
	require.NoError(t, err)
	g := &restGate{t: t, held: make(chan *http.Request, 1), release: make(chan struct{})}
	g.proxy = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host // which is signed
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !strings.Contains(r.URL.Path, "/tables/") || !g.isShut.Swap(false) {
			g.proxy.ServeHTTP(w, r)
			return
		}
		g.held <- r
		select {
		case <-g.release:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *restGate) shut() { g.isShut.Store(true) }

func (g *restGate) refuse(kill func()) {
	g.commit()
	kill()
	g.release <- struct{}{}
}

func (g *restGate) admit(kill func()) {
	answer := httptest.NewRecorder()
	g.proxy.ServeHTTP(answer, g.commit())
	require.Equal(g.t, http.StatusOK, answer.Code, answer.Body)
	kill()
	g.release <- struct{}{}
}

func (g *restGate) commit() *http.Request {
	await(g.t, "a commit", func() bool { return len(g.held) > 0 })
	return <-g.held
}
