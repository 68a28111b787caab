package jwks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

func keyJSON(key any, id, use string) string {
	return string(testbed.Must(jose.JSONWebKey{Key: key, KeyID: id, Use: use}.MarshalJSON()))
}

// outcome returns the ids of a provider's keys, or the error.
func outcome(t *testing.T, provider policy.IdentityProvider) string {
	keys, err := Fetch(t.Context(), &provider, func(name string) string { return map[string]string{"REMIT_SECRET_CLUSTER": "pod-token\n"}[name] })
	if err != nil {
		return err.Error()
	}
	ids := []string{}
	for _, key := range keys {
		ids = append(ids, key.KeyID)
	}
	return fmt.Sprint(ids)
}

func TestWhatFetchMakesOfAnIssuersAnswers(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	weak := testbed.Must(rsa.GenerateKey(rand.Reader, 1024))
	mixed := strings.Join([]string{
		keyJSON(public, "plain", ""), keyJSON(public, "sig", "sig"), keyJSON(public, "svid", "jwt-svid"),
		keyJSON(public, "ca", "x509-svid"), keyJSON(public, "enc", "enc"), keyJSON(private, "private", "sig"),
		keyJSON([]byte("a shared secret"), "hmac", "sig"), keyJSON(&weak.PublicKey, "weak", "sig"), `{"kty":"future"}`, `7`,
	}, ",")
	pages := map[string]string{
		"/bundle": `{"spiffe_sequence":1,"keys":[` + mixed + `]}`,
		"/none":   `{"keys":[]}`,
		"/other":  `{"error":"canary"}`,
		"/html":   `<html>canary`,
		"/huge":   strings.Repeat(" ", maxDocumentBytes+1),
		"/many":   `{"keys":[` + strings.Repeat(keyJSON(public, "k", "")+",", maxKeys) + mixed + `]}`,

		"/good/.well-known/openid-configuration":  `{"issuer":"HERE/good/","jwks_uri":"HERE/bundle"}`,
		"/plain/.well-known/openid-configuration": `{"issuer":"HERE/plain","jwks_uri":"ftp://127.0.0.1/keys"}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, found := pages[r.URL.Path]; found {
			_, _ = io.WriteString(w, strings.ReplaceAll(page, "HERE", "http://"+r.Host))
		} else {
			http.Redirect(w, r, "/bundle", http.StatusFound)
		}
	}))
	defer server.Close()

	for _, test := range []struct{ issuer, jwks, want string }{
		{"/good/", "", "[plain sig svid]"},
		{"/good", "", "must spell exactly so"},
		{"/plain", "", "is not an https:// URL"},
		{"", "/bundle", "[plain sig svid]"},
		{"", "/none", "[]"},
		{"", "/other", "has no list of keys"},
		{"", "/html", "does not send the expected JSON"},
		{"", "/huge", "more than 1 MiB"},
		{"", "/many", "more than 500 signing keys"},
		{"", "/canary", "with status 302"},
	} {
		provider := policy.IdentityProvider{Issuer: server.URL + test.issuer}
		if test.jwks != "" {
			provider.JWKSURL = server.URL + test.jwks
		}
		if got := outcome(t, provider); !strings.Contains(got, test.want) || strings.Contains(got, "canary") {
			t.Errorf("%s%s: got %s; want %s", test.issuer, test.jwks, got, test.want)
		}
	}
}

// A Kubernetes API server has its own authority, wants a bearer token, and by default names its keys by another address.
func TestAClustersCredentialGoesOnlyToTheOriginInThePolicy(t *testing.T) {
	var otherAddress string
	cluster := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer pod-token":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/openid/v1/jwks":
			_, _ = io.WriteString(w, `{"keys":[`+keyJSON(newSigningKey("").public.Key, "sa", "sig")+`]}`)
		default:
			_, _ = fmt.Fprintf(w, `{"issuer":"https://%s","jwks_uri":"%s/openid/v1/jwks"}`, r.Host, otherAddress)
		}
	})
	server, other := httptest.NewUnstartedServer(cluster), httptest.NewTLSServer(cluster)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	defer other.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	for _, test := range []struct{ ca, credential, keysAt, want string }{
		{authority, "cluster", server.URL, "[sa]"},
		{"", "cluster", server.URL, "unknown authority"},
		{authority, "", server.URL, "the discovery document with status 403"},
		{authority, "unset", server.URL, "REMIT_SECRET_UNSET is not set"},
		{authority, "cluster", other.URL, "the keys with status 403"},
		{authority, "cluster", strings.Replace(server.URL, "https", "http", 1), "no jwks_uri that starts with https://"},
	} {
		otherAddress = test.keysAt
		got := outcome(t, policy.IdentityProvider{Issuer: server.URL, CACert: test.ca, Credential: test.credential})
		if !strings.Contains(got, test.want) {
			t.Errorf("got %s; want %s", got, test.want)
		}
	}
}
