package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLS is what the three settings of that name come to.
type TLS struct {
	// Server is nil without a certificate.
	Server *tls.Config
	// Client has the certificate, if there is one, and the authority, if there is one.
	Client *tls.Config
}

// LoadTLS reads their files.
func (s *Settings) LoadTLS() (loaded TLS, err error) {
	loaded.Client = &tls.Config{MinVersion: tls.VersionTLS12}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return loaded, errors.New("the settings tls_cert and tls_key go together")
	} else if s.TLSCert != "" {
		own, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return loaded, fmt.Errorf("read tls_cert and tls_key: %w", err)
		}
		loaded.Client.Certificates = []tls.Certificate{own}
		loaded.Server = loaded.Client.Clone()
	}
	loaded.Client.RootCAs, err = Authorities(s.TLSCA)
	return loaded, err
}

// Authorities reads a file of certificates. For "" it returns nil, which stands for the system's.
func Authorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read tls_ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("tls_ca is %s, which holds no certificate in PEM", path)
	}
	return pool, nil
}

// SelfClient is for a client of the process's own ports, whatever names its certificate has: it trusts that certificate alone.
func (t TLS) SelfClient() *tls.Config {
	//nolint:gosec // VerifyConnection is stricter
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !state.PeerCertificates[0].Equal(t.Server.Certificates[0].Leaf) {
			return errors.New("the port has another certificate than tls_cert")
		}
		return nil
	}}
}
