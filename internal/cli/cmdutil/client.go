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
	"github.com/remit-gateway/remit/internal/cli/login"
	"github.com/remit-gateway/remit/internal/secrets/secretfile"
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

// Login returns the user's login at URL, which may not exist.
func Login() login.Login { return login.Login{URL: URL(), HTTP: AnonymousClient().HTTP} }

// LoginClient returns a client that uses the login, whatever the environment says.
func LoginClient() *client.Client {
	remit := client.NewWithRenewer(URL(), Login().Renew)
	UseRootCAs(remit.HTTP)
	return remit
}

// CredentialVariable returns the name of the variable from which commands take a key or a token, or "".
func CredentialVariable() string {
	for _, name := range []string{"REMIT_KEY_FILE", "REMIT_KEY", "REMIT_TOKEN_FILE", "REMIT_GITHUB_AUDIENCE"} {
		if _, isSet := os.LookupEnv(name); isSet {
			return name
		}
	}
	return ""
}

// ErrNoCredentials means that the environment names no key or token, and that the user is not logged in.
var ErrNoCredentials = errors.New("REMIT_KEY is not set, nor is REMIT_TOKEN_FILE, and you have not run `remit login`")

// ConnectWithoutRootKey returns a client with the key or token that the environment names, or else with the login. One that
// is there but does not work is an error: whoever meant to use a weaker key must not go on with a stronger one.
func ConnectWithoutRootKey() (*client.Client, error) {
	if CredentialVariable() == "REMIT_KEY_FILE" {
		return connectWithKeyFile()
	}
	remit, err := client.FromEnvironment()
	switch {
	case err == nil:
		UseRootCAs(remit.HTTP)
		return remit, nil
	case !errors.Is(err, client.ErrNoCredentials):
		return nil, err
	case Login().Exists():
		return LoginClient(), nil
	default:
		return nil, ErrNoCredentials
	}
}

func connectWithKeyFile() (*client.Client, error) {
	secret, _, err := secretfile.Lookup("REMIT_KEY")
	if err != nil {
		return nil, err
	}
	if secret == "" {
		return nil, errors.New("REMIT_KEY_FILE is empty; give it a value, or unset it")
	}
	return NewClient(secret), nil
}

// Connect is ConnectWithoutRootKey, but as a last resort it uses the root key of a local server.
func Connect() (*client.Client, error) {
	if remit, err := ConnectWithoutRootKey(); !errors.Is(err, ErrNoCredentials) {
		return remit, err
	}
	secret, err := localRootKey()
	if err != nil {
		return nil, fmt.Errorf("REMIT_KEY is not set, and %w; run `remit login`, "+
			"or set REMIT_KEY to your key, or to the root key in the data folder's admin.key", err)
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
