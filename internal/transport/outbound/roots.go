package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
)

// WithRoots returns a client like Client that trusts only these certificate authorities. It keeps no connection open, so
// it needs no closing, and suits only occasional requests.
func WithRoots(roots *x509.CertPool) *http.Client {
	transport := newTransport()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	transport.DisableKeepAlives = true
	return &http.Client{Transport: transport, CheckRedirect: Client.CheckRedirect}
}
