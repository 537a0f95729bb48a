// Package server is `mvd serve`: one engine, with the scheduler, the PostgreSQL
// port and the HTTP port around it.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/cluster"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/health"
	"github.com/mvd/mvd/internal/metrics"
	"github.com/mvd/mvd/internal/pgserver"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/web"
)

// Server is a running server.
type Server struct {
	settings    Settings
	users       *access.Users
	certificate atomic.Pointer[tls.Certificate]
	engine      *engine.Engine
	cluster     *cluster.Client // nil without --temporal
	sql, http   net.Listener
	wait        func() error
}

// Start returns once both ports are listening. The server runs until ctx ends.
func Start(ctx context.Context, settings Settings) (_ *Server, err error) {
	if settings.Log == nil {
		settings.Log = slog.New(slog.DiscardHandler)
	}
	if err := store.CheckFormat(settings.Dir); err != nil {
		return nil, err
	}
	s := &Server{settings: settings}
	if s.users, err = access.New(settings.Accounts...); err != nil {
		return nil, err
	}
	if err := s.loadCertificate(); err != nil {
		return nil, err
	}
	if s.sql, err = s.listen(ctx, "--sql-addr", settings.SQLAddr); err != nil {
		return nil, err
	}
	if s.http, err = s.listen(ctx, "--http-addr", settings.HTTPAddr); err != nil {
		return nil, errors.Join(err, s.sql.Close())
	}
	// The cluster shares the parts' context, so it is detached before any of their work is cut off.
	group, ctx := errgroup.WithContext(ctx)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.sql.Close(), s.http.Close())
	}
	s.run(ctx, group)
	return s, nil
}

// open opens the engine, and its cluster if there is one.
func (s *Server) open(ctx context.Context) (err error) {
	settings := s.settings
	config := engine.Config{
		Dir: settings.Dir, Workers: settings.Workers, Memory: settings.Memory, NoQueryLog: !settings.QueryLog,
		Notice: func(text string) { settings.Log.Warn(text) },
	}
	if settings.Cluster.Wanted() {
		settings.Cluster.Log = settings.Log
		if s.cluster, err = cluster.Open(ctx, settings.Cluster, settings.Dir); err != nil {
			return err
		}
		config.Cluster = s.cluster
	}
	if s.engine, err = engine.Open(config); err != nil {
		s.closeCluster()
	}
	return err
}

func (s *Server) closeCluster() {
	if s.cluster != nil {
		s.cluster.Close()
	}
}

// run starts the parts. If one fails, all stop.
func (s *Server) run(ctx context.Context, group *errgroup.Group) {
	settings := s.settings
	schedule := scheduler.New(scheduler.Config{
		Store: s.engine.Store, Views: s.engine.Views, Log: settings.Log,
		LocalPoll: settings.LocalPoll, RemotePoll: settings.RemotePoll, Retention: settings.HistoryRetention,
		Refreshed: func([]string) { s.warm(ctx) },
	})
	var sql *pgserver.Server
	monitor := health.New(s.engine)
	meters := metrics.New(metrics.Config{
		Engine: s.engine, Scheduler: schedule, Health: monitor, Version: settings.Version, Connections: func() int { return sql.Connections() },
	})
	if s.cluster != nil {
		meters.WatchWorkflows(&s.cluster.Counts)
	}
	sql = pgserver.New(pgserver.Config{
		Engine: s.engine, Users: s.users, TLS: s.tlsConfig(), Limits: settings.Limits, MaxConnections: settings.MaxConnections,
		Observe: meters.Observe("sql"), Log: settings.Log,
	})
	site := web.New(web.Config{
		Engine: s.engine, Scheduler: schedule, Health: monitor, Metrics: meters, Users: s.users, Limits: settings.Limits,
		Dir: settings.Dir, AllowedHosts: settings.AllowedHosts, Version: settings.Version, SQLAddress: s.SQLAddr(),
		Ready: func() bool { return ctx.Err() == nil }, Log: settings.Log,
	})
	httpServer := &http.Server{
		Handler: site, TLSConfig: s.tlsConfig(), ErrorLog: slog.NewLogLogger(settings.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}

	// The statements that an earlier server left have their views before anything else asks for them.
	resumed := s.engine.Views.Resume(ctx, settings.Log)
	group.Go(func() error {
		resumed()
		return nil
	})
	group.Go(func() error { return unlessStopped(ctx, schedule.Run(ctx)) })
	group.Go(func() error { return unlessStopped(ctx, sql.Serve(s.sql)) })
	group.Go(func() error {
		if s.certificate.Load() != nil {
			return unlessStopped(ctx, httpServer.ServeTLS(s.http, "", ""))
		}
		return unlessStopped(ctx, httpServer.Serve(s.http))
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), settings.ShutdownTimeout)
		defer cancel()
		// What outlasts the grace is cut off, which is no failure of the server.
		var both sync.WaitGroup
		both.Go(func() { _ = sql.Shutdown(grace) })
		both.Go(func() { _, _ = httpServer.Shutdown(grace), httpServer.Close() })
		both.Wait()
		site.Close()
		monitor.Close()
		return nil
	})
	s.wait = sync.OnceValue(func() error {
		defer s.closeCluster()
		return errors.Join(group.Wait(), s.engine.Close())
	})
}

// warm readies the views that are being queried for their next query.
func (s *Server) warm(ctx context.Context) {
	_, err := engine.Call(ctx, s.engine, func(ctx context.Context) (struct{}, error) {
		at, err := s.engine.Store.Snapshot(ctx)
		if err == nil {
			err = s.engine.Queries.Warm(ctx, at)
		}
		return struct{}{}, err
	})
	if unlessStopped(ctx, err) != nil {
		s.settings.Log.Warn("cannot ready the views for queries", "error", err)
	}
}

// unlessStopped drops the error with which a part says that it was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// SQLAddr returns the address of the PostgreSQL port.
func (s *Server) SQLAddr() string { return s.sql.Addr().String() }

// HTTPAddr returns the address of the HTTP port.
func (s *Server) HTTPAddr() string { return s.http.Addr().String() }

// URL returns the address of the page.
func (s *Server) URL() string {
	if s.certificate.Load() != nil {
		return "https://" + s.HTTPAddr()
	}
	return "http://" + s.HTTPAddr()
}

// Reload puts other accounts in force for new logins, and reads the certificate
// again. Whichever fails stays as it was.
func (s *Server) Reload(accounts []access.Account) error {
	return errors.Join(s.users.Replace(accounts...), s.loadCertificate())
}

// Wait returns when the server has stopped and the directory is closed.
func (s *Server) Wait() error { return s.wait() }
