package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

// listen opens the address that a flag gave, if it is safe to. The address is
// resolved once, so that what is checked is what is bound.
func (s *Server) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, fault.New(fault.InvalidParameter, "%s %q is not an address to listen at", flag, address).
			WithHint("Write HOST:PORT, such as 127.0.0.1:5439.")
	}
	if err := s.checkExposure(flag, address, at.IP); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", at.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fault.New(fault.IO, "%s is already in use", address).WithHint("Stop the program that listens there, or choose another port with %s.", flag)
	} else if err != nil {
		return nil, fault.New(fault.IO, "cannot listen at %s: %w", address, err).WithHint("Choose another address with %s.", flag)
	}
	return listener, nil
}

// checkExposure refuses to face the network without users, or with passwords in the clear.
func (s *Server) checkExposure(flag, address string, ip net.IP) error {
	switch {
	case ip.IsLoopback():
		return nil
	case s.users.Open():
		return fault.New(fault.NotAllowed, "%s %s can be reached from other machines, and there are no users to ask for a password", flag, address).
			WithHint("Add one with `mvd user add NAME --role admin`, or listen on 127.0.0.1.")
	case s.settings.TLSCert == "" && !s.settings.AllowPlaintext:
		return fault.New(fault.NotAllowed, "%s %s can be reached from other machines, and without TLS they could read passwords and rows", flag, address).
			WithHint("Give --tls-cert and --tls-key, or --allow-plaintext if a proxy or the network protects the traffic.")
	}
	return nil
}

// loadCertificate reads the certificate, if the settings name one.
func (s *Server) loadCertificate() error {
	switch cert, key := s.settings.TLSCert, s.settings.TLSKey; {
	case cert == "" && key == "":
		return nil
	case cert == "" || key == "":
		return fault.New(fault.InvalidParameter, "TLS needs both a certificate and its key").WithHint("Give --tls-cert and --tls-key.")
	default:
		pair, err := textfile.ReadKeyPair(cert, key)
		if err != nil {
			return fault.New(fault.InvalidParameter, "cannot load the certificate %s with the key %s: %w", cert, key, err).
				WithHint("Both must be readable PEM files, and the key must be the certificate's own, with no passphrase.")
		}
		s.certificate.Store(&pair)
		return nil
	}
}

// tlsConfig is nil without a certificate. Each handshake takes the latest one.
func (s *Server) tlsConfig() *tls.Config {
	if s.certificate.Load() == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
	}
}
