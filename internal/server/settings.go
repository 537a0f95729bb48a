package server

import (
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/cluster"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/scheduler"
)

// Settings configure a server. Start from [DefaultSettings].
type Settings struct {
	Dir     string
	Memory  memory.Size
	Workers int

	SQLAddr, HTTPAddr string
	Accounts          []access.Account
	TLSCert, TLSKey   string
	// AllowPlaintext lets the server listen beyond loopback without TLS.
	AllowPlaintext bool
	// AllowedHosts are the names under which HTTP may be reached, besides loopback's.
	AllowedHosts []string

	MaxConnections int
	Limits         engine.Limits

	LocalPoll, RemotePoll time.Duration
	HistoryRetention      time.Duration
	ShutdownTimeout       time.Duration
	// QueryLog keeps the aggregate queries that no view answers, for `mvd advise`.
	QueryLog bool
	// Cluster takes its Log from here.
	Cluster cluster.Settings

	// Version is what the API and the metrics call this program.
	Version string
	// Log may be nil.
	Log *slog.Logger
}

const day = 24 * time.Hour

// DefaultSettings returns the settings of a server on dir that is told nothing else.
func DefaultSettings(dir string) Settings {
	return Settings{
		Dir: dir, SQLAddr: "127.0.0.1:5439", HTTPAddr: "127.0.0.1:8439",
		MaxConnections: 200,
		Limits:         engine.Limits{StatementBytes: 16 << 20, StatementTime: 5 * time.Minute, ResultBytes: 1 << 30},
		LocalPoll:      scheduler.DefaultLocalPoll, RemotePoll: scheduler.DefaultRemotePoll,
		HistoryRetention: 30 * day, ShutdownTimeout: 10 * time.Second, QueryLog: true,
		Cluster: cluster.DefaultSettings(),
	}
}

// AddFlags defines a flag for each setting that only a server has.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.SQLAddr, "sql-addr", s.SQLAddr, "listen for PostgreSQL clients at `HOST:PORT`")
	flags.StringVar(&s.HTTPAddr, "http-addr", s.HTTPAddr, "serve the page, the API and the metrics at `HOST:PORT`")
	flags.StringVar(&s.TLSCert, "tls-cert", s.TLSCert, "require TLS on both ports, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&s.TLSKey, "tls-key", s.TLSKey, "the PEM `FILE` of the certificate's key")
	flags.BoolVar(&s.AllowPlaintext, "allow-plaintext", s.AllowPlaintext, "listen beyond loopback without TLS, as behind a proxy that has it")
	flags.StringSliceVar(&s.AllowedHosts, "allowed-host", s.AllowedHosts, "answer HTTP requests for this host `NAME` too; may be repeated")
	flags.Var(count{&s.MaxConnections, 1}, "max-connections", "refuse SQL connections beyond this `NUMBER`")
	flags.Var(size{&s.Limits.StatementBytes}, "max-statement-size", "refuse a statement longer than `SIZE`")
	flags.Var(size{&s.Limits.ResultBytes}, "max-result-size", "stop a query whose result passes `SIZE`")
	flags.Var(duration{&s.Limits.StatementTime, 0}, "statement-timeout", "stop a query after `DURATION`; 0 for never")
	flags.Var(duration{&s.LocalPoll, 10 * time.Millisecond}, "poll-interval", "look for commits in local catalogs every `DURATION`")
	flags.Var(duration{&s.RemotePoll, 100 * time.Millisecond}, "remote-poll-interval", "look for commits in remote catalogs every `DURATION`")
	flags.Var(duration{&s.HistoryRetention, 0}, "history-retention", "forget refreshes older than `DURATION`; 0 keeps the latest 100,000")
	flags.BoolVar(&s.QueryLog, "query-log", s.QueryLog, "log the aggregate queries that no view answers, for mvd advise; --query-log=false does not")
	flags.Var(duration{&s.ShutdownTimeout, 0}, "shutdown-timeout", "on SIGTERM, give running statements `DURATION` to finish")
	flags.Var(count{&s.Workers, 0}, "threads", "use this `NUMBER` of threads for a refresh or a query; 0 for one per core")
	s.Cluster.AddServerFlags(flags)
}
