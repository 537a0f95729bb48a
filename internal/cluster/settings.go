package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"net"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
)

// Settings say how a server and its workers find each other. Start from [DefaultSettings].
type Settings struct {
	// Address is Temporal's, or empty for no cluster.
	Address, Namespace, Queue string
	Exchange                  string

	// TLS is implied by any of the files, by ServerName and by an API key.
	TLS                       bool
	CAFile, CertFile, KeyFile string
	ServerName                string
	APIKeyFile                string

	// SpreadAbove is the most rows that a server reads by itself.
	SpreadAbove int64
	// Shares is the number of tasks in a round, or 0 to choose it for each refresh.
	Shares int

	// Log may be nil.
	Log *slog.Logger
}

// DefaultSettings lack only Address and Exchange.
func DefaultSettings() Settings {
	return Settings{Namespace: "default", Queue: "mvd", SpreadAbove: 50_000_000}
}

// AddFlags defines the flags that servers and workers share.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Address, "temporal", s.Address, "spread refreshes over workers through Temporal at `HOST:PORT`")
	flags.StringVar(&s.Exchange, "exchange", s.Exchange, "pass workers' results through `LOCATION`: s3://bucket/prefix or a shared folder")
	flags.StringVar(&s.Namespace, "temporal-namespace", s.Namespace, "use the Temporal namespace of this `NAME`")
	flags.StringVar(&s.Queue, "task-queue", s.Queue, "the `NAME` that a server and its workers share in Temporal")
	flags.BoolVar(&s.TLS, "temporal-tls", s.TLS, "reach Temporal over TLS; a certificate or an API key implies it")
	flags.StringVar(&s.CAFile, "temporal-ca", s.CAFile, "check Temporal's certificate against this PEM `FILE`, not the system's roots")
	flags.StringVar(&s.CertFile, "temporal-cert", s.CertFile, "show Temporal the client certificate in this PEM `FILE`")
	flags.StringVar(&s.KeyFile, "temporal-key", s.KeyFile, "the PEM `FILE` of the client certificate's key")
	flags.StringVar(&s.ServerName, "temporal-server-name", s.ServerName, "expect this `NAME` in Temporal's certificate")
	flags.StringVar(&s.APIKeyFile, "temporal-api-key-file", s.APIKeyFile, "read Temporal's API key from `FILE`, not from $"+apiKeyVariable)
}

// AddServerFlags defines those of AddFlags, and the ones that only a server has.
func (s *Settings) AddServerFlags(flags *pflag.FlagSet) {
	s.AddFlags(flags)
	flags.Var((*rowsFlag)(&s.SpreadAbove), "spread-above", "hand a refresh to workers if it reads more than so many `ROWS`")
	flags.Var((*sharesFlag)(&s.Shares), "shares", "cut a spread refresh into this `NUMBER` of parts, a power of two; 0 chooses by rows and workers")
}

// Wanted reports whether the settings ask for a cluster.
// Any that is not the default does, so that none is ignored.
func (s *Settings) Wanted() bool {
	plain := DefaultSettings()
	plain.Log = s.Log
	return *s != plain
}

func (s *Settings) check() error {
	_, port, badAddress := net.SplitHostPort(s.Address)
	_, badPort := strconv.ParseUint(port, 10, 16)
	switch {
	case s.Address == "":
		return fault.New(fault.InvalidParameter, "--temporal is not set").WithHint("Give it Temporal's HOST:PORT, such as 127.0.0.1:7233.")
	case badAddress != nil || badPort != nil:
		return fault.New(fault.InvalidParameter, "--temporal is not of the form HOST:PORT").WithHint("An example is 127.0.0.1:7233.")
	case s.Exchange == "":
		return fault.New(fault.InvalidParameter, "--temporal needs --exchange").
			WithHint("Give the server and its workers the same s3://bucket/prefix or shared folder.")
	case s.Namespace == "" || s.Queue == "":
		return fault.New(fault.InvalidParameter, "--temporal-namespace and --task-queue cannot be empty")
	case (s.CertFile == "") != (s.KeyFile == ""):
		return fault.New(fault.InvalidParameter, "--temporal-cert and --temporal-key go together").WithHint("Give both or neither.")
	}
	return nil
}

type rowsFlag int64

func (r *rowsFlag) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return errors.New("expected a whole number, 0 or more")
	}
	*r = rowsFlag(n)
	return nil
}

func (r *rowsFlag) String() string { return strconv.FormatInt(int64(*r), 10) }
func (*rowsFlag) Type() string     { return "int" }

type sharesFlag int

func (s *sharesFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n != 0 && (n < 2 || n > exec.MaxShares || bits.OnesCount(uint(n)) != 1) {
		return fmt.Errorf("expected 0, or a power of two from 2 to %d", exec.MaxShares)
	}
	*s = sharesFlag(n)
	return nil
}

func (s *sharesFlag) String() string { return strconv.Itoa(int(*s)) }
func (*sharesFlag) Type() string     { return "int" }
