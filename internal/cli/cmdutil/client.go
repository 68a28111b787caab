package cmdutil

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/config"
)

// DefaultURL is where `remit up` listens by default.
const DefaultURL = "http://127.0.0.1:7420"

// URL returns the server's address from REMIT_URL, without a trailing slash.
func URL() string { return strings.TrimRight(cmp.Or(os.Getenv("REMIT_URL"), DefaultURL), "/") }

// rootCAs holds the certificate authorities of REMIT_TLS_CA. If it is nil, the system's are used.
var rootCAs *x509.CertPool

// LoadRootCAs reads the file that REMIT_TLS_CA names. The root command calls it before any other command runs.
func LoadRootCAs() (err error) {
	rootCAs, err = config.Authorities(os.Getenv("REMIT_TLS_CA"))
	return err
}

// UseRootCAs makes an HTTP client trust the authorities of REMIT_TLS_CA instead of the system's, if there are any.
func UseRootCAs(httpClient *http.Client) {
	if transport, ok := httpClient.Transport.(*http.Transport); ok && rootCAs != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: rootCAs, MinVersion: tls.VersionTLS12}
	}
}

// NewClient returns a client of the server at URL that sends the given key.
func NewClient(secret string) *client.Client {
	remit := client.New(URL(), secret)
	UseRootCAs(remit.HTTP)
	return remit
}

// AnonymousClient returns a client for the routes that need no key.
func AnonymousClient() *client.Client { return NewClient("") }

// Connect returns a client with the user's key: REMIT_KEY or, if that is not set, the root key of a local server.
func Connect() (*client.Client, error) {
	secret, isSet := os.LookupEnv("REMIT_KEY")
	if secret != "" {
		return NewClient(secret), nil
	}
	if isSet {
		// A script that meant to use a weaker key, and failed to get it, must not go on with the root key.
		return nil, errors.New("REMIT_KEY is empty; set it to your key")
	}
	secret, err := localRootKey()
	if err != nil {
		return nil, fmt.Errorf("REMIT_KEY is not set, and %w; set it to your key, or to the root key in the data folder's admin.key", err)
	}
	return NewClient(secret), nil
}

// localRootKey reads the root key from where `remit up` would keep it. It fails if the server is on another machine,
// which must never be sent that key.
func localRootKey() (string, error) {
	if _, local := LoopbackHost(URL()); !local {
		return "", errors.New("REMIT_URL is not on this machine")
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	settings, err := config.Load(flags)
	if err != nil {
		return "", err
	}
	secret, err := os.ReadFile(settings.RootKeyFile)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read", settings.RootKeyFile)
	}
	return string(secret), nil
}

// LoopbackHost returns a URL's host, and reports whether that host is this machine.
func LoopbackHost(address string) (host string, local bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	host = parsed.Hostname()
	return host, host == "localhost" || net.ParseIP(host).IsLoopback()
}
