package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"

	"github.com/remit-gateway/remit/internal/secrets/secretfile"
)

// TLS follows the files of the settings tls_cert, tls_key and tls_ca. A connection keeps what it was opened with.
type TLS struct {
	// Server is for the process's own ports. It is nil if there is no certificate.
	Server *tls.Config

	// own and authorities are nil if their settings are not set.
	own         *secretfile.Value[*tls.Certificate]
	authorities *secretfile.Value[*x509.CertPool]
	// replaced is the certificate that own had before its last change, or nil.
	replaced atomic.Pointer[x509.Certificate]
}

// LoadTLS reads the files that the TLS settings name.
func (s *Settings) LoadTLS() (loaded *TLS, err error) {
	loaded = new(TLS)
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return nil, errors.New("the settings tls_cert and tls_key go together")
	}
	if s.TLSCert != "" {
		loaded.own, err = secretfile.Load("tls_cert and tls_key", loaded.parsePair, s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, err
		}
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return loaded.own.Get(), nil }
		loaded.Server = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: current}
	}
	if s.TLSCA != "" {
		loaded.authorities, err = secretfile.Load("tls_ca", parseAuthorities, s.TLSCA)
	}
	return loaded, err
}

// Files returns the certificate and the authorities, for secretfile.Watch.
func (t *TLS) Files() (files []secretfile.Refresher) {
	if t.own != nil {
		files = append(files, t.own)
	}
	if t.authorities != nil {
		files = append(files, t.authorities)
	}
	return files
}

var errCutShort = errors.New("the file ends in the middle of a certificate")

// isCutShort reports whether PEM text has a block without an end, which the parsers would pass over in silence.
func isCutShort(text []byte) bool {
	return bytes.Count(text, []byte("-----BEGIN ")) > bytes.Count(text, []byte("-----END "))
}

func (t *TLS) parsePair(contents [][]byte) (*tls.Certificate, error) {
	if isCutShort(contents[0]) {
		return nil, errCutShort
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err == nil && t.own != nil {
		t.replaced.Store(t.own.Get().Leaf)
	}
	return &pair, err
}

func parseAuthorities(contents [][]byte) (*x509.CertPool, error) {
	if isCutShort(contents[0]) {
		return nil, errCutShort
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(contents[0]) {
		return nil, errors.New("the file holds no certificate in PEM")
	}
	return pool, nil
}

// Authorities reads a PEM file of certificate authorities once. For the path "" it returns nil, which crypto/tls takes to
// mean the system's.
func Authorities(path string) (*x509.CertPool, error) {
	loaded, err := (&Settings{TLSCA: path}).LoadTLS()
	if err != nil {
		return nil, err
	}
	return loaded.Authorities(), nil
}

// Authorities returns those that tls_ca has now, or nil for the system's.
func (t *TLS) Authorities() *x509.CertPool {
	if t.authorities == nil {
		return nil
	}
	return t.authorities.Get()
}

// Client returns a configuration for connections to other servers, which presents the current certificate if there is
// one. It trusts the authorities of this moment, so a client that lasts must ask for Authorities again, or use ClientOf.
func (t *TLS) Client() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: t.Authorities(), GetClientCertificate: t.clientCertificate}
}

func (t *TLS) clientCertificate(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if t.own != nil && request.SupportsCertificate(t.own.Get()) == nil {
		return t.own.Get(), nil
	}
	return new(tls.Certificate), nil // no certificate is sent, and the server decides
}

// ClientOf is Client for connections to one host, each of which is checked against the current authorities.
func (t *TLS) ClientOf(host string) *tls.Config {
	config := t.Client()
	config.InsecureSkipVerify = true // crypto/tls has no callback for the authorities, so VerifyConnection makes its check
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if host == "" {
			return errors.New("the server's address has no host to check its certificate against")
		}
		options := x509.VerifyOptions{DNSName: host, Roots: t.Authorities(), Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return config
}

// SelfClient returns the configuration for a client of the process's own ports. It trusts exactly the process's own
// certificate, whichever host names that has, and the one before it, which may have been replaced during the handshake.
func (t *TLS) SelfClient() *tls.Config {
	//nolint:gosec // VerifyConnection is stricter than the check that is skipped
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		presented := state.PeerCertificates[0]
		if !presented.Equal(t.own.Get().Leaf) && !presented.Equal(t.replaced.Load()) {
			return errors.New("the port has another certificate than tls_cert")
		}
		return nil
	}}
}
