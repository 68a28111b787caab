package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLS holds the configurations that follow from the settings tls_cert, tls_key and tls_ca.
type TLS struct {
	// Server is for the process's own ports. It is nil if there is no certificate.
	Server *tls.Config
	// Client is for connections to other servers. It presents the certificate and trusts the authority, if they are
	// set.
	Client *tls.Config
}

// LoadTLS reads the files that the TLS settings name.
func (s *Settings) LoadTLS() (loaded TLS, err error) {
	loaded.Client = &tls.Config{MinVersion: tls.VersionTLS12}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return loaded, errors.New("the settings tls_cert and tls_key go together")
	}
	if s.TLSCert != "" {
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

// Authorities reads a PEM file of certificate authorities. For the path "" it returns nil, which crypto/tls takes to
// mean the system's.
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

// SelfClient returns the configuration for a client of the process's own ports. It trusts exactly the process's own
// certificate, whichever host names that has.
func (t TLS) SelfClient() *tls.Config {
	//nolint:gosec // VerifyConnection is stricter than the check that is skipped
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !state.PeerCertificates[0].Equal(t.Server.Certificates[0].Leaf) {
			return errors.New("the port has another certificate than tls_cert")
		}
		return nil
	}}
}
