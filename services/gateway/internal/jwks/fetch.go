// Package jwks fetches the public keys with which identity providers sign their tokens (fetch.go), and keeps them for a
// limited time (cache.go).
//
// The key set of go-oidc is not used, because it keeps a withdrawn key until it meets an unknown one, and fetches again
// for every token that a stranger sends.
package jwks

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// fetchTimeout limits discovery and fetching the keys together.
	//remit:limit Identity | duration | The time that fetching an identity provider's keys takes | The provider counts as down
	fetchTimeout = 5 * time.Second
	//remit:limit Identity | bytes | An identity provider's discovery document, or its set of keys | The provider counts as down
	maxDocumentBytes = 1 << 20
	// maxKeys bounds the work for a token that names no key, which is tried with each.
	//remit:limit Identity | count | Signing keys of an identity provider | The provider counts as down
	maxKeys = 500

	minRSABits = 2048
)

// ErrUnauthorized is in the error of Fetch if the provider answered with 401 or 403.
var ErrUnauthorized = errors.New("the credential is missing or refused")

// Fetch returns a provider's signing keys, of which there may be none. Getenv reads the provider's credential. An error
// quotes neither a URL's path nor a response's body.
func Fetch(ctx context.Context, provider *policy.IdentityProvider, getenv func(string) string) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	target, err := outbound.Resolve(policy.SharedAddress(provider.JWKSURL), getenv)
	if err != nil {
		return nil, err
	}
	resolved := *provider
	resolved.JWKSURL = target.URL
	keys, err := fetch(ctx, &resolved, getenv)
	return keys, target.RedactError(err)
}

func fetch(ctx context.Context, provider *policy.IdentityProvider, getenv func(string) string) ([]jose.JSONWebKey, error) {
	f := fetcher{provider: provider, getenv: getenv, client: outbound.Client}
	if provider.CACert != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(provider.CACert)) // it was checked when the policy was applied
		f.client = outbound.WithRoots(roots)
	}
	address, err := f.locateKeys(ctx)
	if err != nil {
		return nil, err
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := f.get(ctx, "the keys", address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("the address of the keys serves JSON that has no list of keys")
	}
	keys := signingKeys(set.Keys)
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("it has more than %d signing keys", maxKeys)
	}
	return keys, nil
}

type fetcher struct {
	provider *policy.IdentityProvider
	getenv   func(string) string
	client   *http.Client
}

// locateKeys returns jwks_url, or else the address that the provider's discovery document gives.
func (f *fetcher) locateKeys(ctx context.Context) (string, error) {
	if f.provider.JWKSURL != "" {
		return f.provider.JWKSURL, nil
	}
	var discovered struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	err := f.get(ctx, "the discovery document", f.provider.KeysURL(), &discovered)
	switch {
	case err != nil:
		return "", err
	case discovered.Issuer != f.provider.Issuer:
		return "", fmt.Errorf("its discovery document is for the issuer %.200q, which the policy must spell exactly so", discovered.Issuer)
	case strings.HasPrefix(f.provider.Issuer, "https:") && !strings.HasPrefix(discovered.JWKSURI, "https:"):
		return "", errors.New("its discovery document has no jwks_uri that starts with https://")
	default:
		return discovered.JWKSURI, nil
	}
}

// get decodes the JSON at an address. Errors call the document by the given name.
func (f *fetcher) get(ctx context.Context, name, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !policy.IsSecureURL(address) {
		return fmt.Errorf("the address of %s is not an https:// URL", name)
	}
	if variable := f.provider.SecretVariableFor(address); variable != "" {
		token := strings.TrimSpace(f.getenv(variable))
		if token == "" {
			return fmt.Errorf("%s is not set", variable)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	host := request.URL.Host
	response, err := f.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s cannot be fetched from %s: %w", name, host, failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%s answers the request for %s with status %d: %w", host, name, response.StatusCode, ErrUnauthorized)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers the request for %s with status %d", host, name, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be read from %s: %w", name, host, err)
	case len(body) > maxDocumentBytes:
		return fmt.Errorf("%s sends more than %d MiB as %s", host, maxDocumentBytes>>20, name)
	case json.Unmarshal(body, into) != nil:
		return fmt.Errorf("%s does not send the expected JSON as %s", host, name)
	default:
		return nil
	}
}

// signingKeys returns the keys of a set that may verify a token. As RFC 7517 asks, it skips those that it cannot read.
// A SPIFFE bundle marks its keys for tokens as jwt-svid, and has others for certificates.
func signingKeys(set []jsontext.Value) (keys []jose.JSONWebKey) {
	for _, text := range set {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && isStrongPublicKey(key.Key) && (key.Use == "" || key.Use == "sig" || key.Use == "jwt-svid") {
			keys = append(keys, key)
		}
	}
	return keys
}

// isStrongPublicKey is false for a private or a symmetric key, with which everybody who can fetch it could sign.
func isStrongPublicKey(key any) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return true
	default:
		return false
	}
}
