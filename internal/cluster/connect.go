package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/mvd/mvd/internal/exchange"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

const (
	apiKeyVariable = "MVD_TEMPORAL_API_KEY"
	// callTimeout bounds a call to Temporal, with the SDK's retries.
	callTimeout = 5 * time.Second
	// pollerAge is how long a live worker can go unseen: Temporal holds a poll for a minute.
	pollerAge = 90 * time.Second
)

// link is what a server and a worker both hold.
type link struct {
	Settings
	temporal client.Client
	place    *exchange.Place
	// version is mvd's, and identity the process's.
	version, identity string
}

// connect checks the settings and the exchange. It does not yet call Temporal.
func connect(ctx context.Context, s Settings) (_ *link, err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.Log == nil {
		s.Log = slog.New(slog.DiscardHandler)
	}
	host, _ := os.Hostname() // the identity is only a label
	l := &link{Settings: s, identity: fmt.Sprintf("%d@%s", os.Getpid(), host)}
	options := client.Options{
		HostPort: s.Address, Namespace: s.Namespace, Identity: l.identity, Logger: sdkLog{s.Log},
		WorkerHeartbeatInterval: -1, DisableWorkerEnvironmentInfo: true,
	}
	key, err := s.apiKey()
	if err != nil {
		return nil, err
	}
	if key != "" {
		options.Credentials = client.NewAPIKeyDynamicCredentials(func(context.Context) (string, error) { return s.apiKey() })
	}
	if s.TLS || key+s.CAFile+s.CertFile+s.ServerName != "" {
		if options.ConnectionOptions.TLS, err = s.tlsConfig(); err != nil {
			return nil, err
		}
	}
	if l.version, err = buildVersion(); err != nil {
		return nil, err
	}
	if l.place, err = exchange.Open(ctx, s.Exchange); err != nil {
		return nil, err
	}
	if l.temporal, err = client.NewLazyClient(options); err != nil {
		return nil, l.explain(err)
	}
	return l, nil
}

// apiKey is read for each call, so that the file can be replaced.
func (s *Settings) apiKey() (string, error) {
	key := strings.TrimSpace(os.Getenv(apiKeyVariable))
	if s.APIKeyFile != "" {
		text, err := textfile.Read(s.APIKeyFile)
		if err != nil {
			// The path is left out, in case it is the key itself.
			return "", fault.New(fault.InvalidParameter, "cannot read the file of --temporal-api-key-file: %w", errors.Unwrap(err))
		}
		if key = strings.TrimSpace(string(text)); key == "" {
			return "", fault.New(fault.InvalidParameter, "the file of --temporal-api-key-file is empty")
		}
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fault.New(fault.InvalidParameter, "Temporal's API key is not one word of ASCII").WithHint("Give the key alone, without \"Bearer\".")
	}
	return key, nil
}

func (s *Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: s.ServerName, MinVersion: tls.VersionTLS12}
	if s.CAFile != "" {
		text, err := textfile.ReadPEM(s.CAFile)
		if err != nil {
			return nil, fault.New(fault.InvalidParameter, "cannot read --temporal-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fault.New(fault.InvalidParameter, "--temporal-ca: %s holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile != "" {
		// It is read for each connection, so that the files can be replaced.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := textfile.ReadKeyPair(s.CertFile, s.KeyFile)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fault.New(fault.InvalidParameter, "cannot load --temporal-cert and --temporal-key: %w", err)
		}
	}
	return config, nil
}

// explain words the failure of a call to Temporal.
func (l *link) explain(err error) error {
	if is[*serviceerror.NamespaceNotFound](err) {
		return fault.New(fault.UndefinedObject, "Temporal at %s has no namespace %q", l.Address, l.Namespace).
			WithHint("Create it, or set --temporal-namespace.")
	}
	return fault.New(fault.IO, "cannot use Temporal at %s: %w", l.Address, err).
		WithHint("Check that it runs, and the settings for TLS and the API key.")
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// ownQueue is the task queue of this version.
func (l *link) ownQueue() string { return l.Queue + "@" + l.version }

// pollers returns the identities of the workers that have lately polled a queue.
func (l *link) pollers(ctx context.Context, queue string, kinds ...enums.TaskQueueType) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found := map[string]bool{}
	for _, kind := range kinds {
		about, err := l.temporal.DescribeTaskQueue(ctx, queue, kind)
		if err != nil {
			return nil, l.explain(err)
		}
		for _, p := range about.GetPollers() {
			if time.Since(p.GetLastAccessTime().AsTime()) < pollerAge {
				found[p.GetIdentity()] = true
			}
		}
	}
	return found, nil
}

// sdkLog passes on the SDK's log, less what repeats ours.
type sdkLog struct{ to *slog.Logger }

func (l sdkLog) Debug(string, ...any)           {}
func (l sdkLog) Info(text string, pairs ...any) { l.to.Debug("temporal: "+text, pairs...) }
func (l sdkLog) Warn(text string, pairs ...any) { l.to.Warn("temporal: "+text, pairs...) }
func (l sdkLog) Error(text string, pairs ...any) {
	if text == "Activity error." {
		return
	}
	l.to.Error("temporal: "+text, pairs...)
}
