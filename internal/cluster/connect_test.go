package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

func writeFile(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func TestCredentialsTravelOverTLS(t *testing.T) {
	var authorization atomic.Value
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", "7")
		w.Header().Set("Grpc-Message", "not this key")
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)

	s := DefaultSettings()
	s.Address, s.Exchange = server.Listener.Addr().String(), t.TempDir()
	s.CAFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s.CertFile, s.KeyFile = s.CAFile, writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	t.Setenv(apiKeyVariable, "from-variable")
	require.ErrorContains(t, Serve(t.Context(), s, nil), "not this key")
	require.Equal(t, "Bearer from-variable", authorization.Load())

	s.APIKeyFile = writeFile(t, []byte("from-file\r\n"))
	require.ErrorContains(t, Serve(t.Context(), s, nil), "not this key")
	require.Equal(t, "Bearer from-file", authorization.Load())
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Settings){
		"--temporal is not set": func(s *Settings) { s.Address = "" },
		"HOST:PORT":             func(s *Settings) { s.Address = "http://127.0.0.1:1" },
		"needs --exchange":      func(s *Settings) { s.Exchange = "" },
		"go together":           func(s *Settings) { s.CertFile = "cert.pem" },
		"no PEM certificate":    func(s *Settings) { s.CAFile = writeFile(t, []byte("text")) },
		"cannot read the file":  func(s *Settings) { s.APIKeyFile = "secret" },
		"one word":              func(s *Settings) { s.APIKeyFile = writeFile(t, []byte("Bearer secret")) },
	} {
		s := DefaultSettings()
		s.Address, s.Exchange = "127.0.0.1:0", t.TempDir()
		spoil(&s)
		_, err := connect(t.Context(), s)
		require.ErrorContains(t, err, want)
		require.NotContains(t, fault.Render(err), "secret")
	}
}

func TestAWorkerStoppedAtItsStartHasNotFailed(t *testing.T) {
	s := DefaultSettings()
	s.Address, s.Exchange = "127.0.0.1:0", t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, Serve(ctx, s, nil))
}
