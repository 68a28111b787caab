package oauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

func wantError(t *testing.T, what string, err error, part string) {
	t.Helper()
	if (part == "") != (err == nil) || !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("%s: got %v, want %q", what, err, part)
	}
}

func TestRedirectAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"https://claude.ai/api/mcp/auth_callback":      "",
		"http://localhost:3118/callback":               "",
		"http://127.0.0.1:19876/mcp/oauth/callback":    "",
		"http://[::1]/callback":                        "",
		"cursor://anysphere.cursor-mcp/oauth/callback": "",
		"com.example.app:/callback":                    "",
		"http://example.com/callback":                  "http on loopback",
		"http://localhost.example.com/callback":        "http on loopback",
		"https:///callback":                            "with a host",
		"JavaScript:alert(1)":                          "scheme javascript",
		"https://good.example@other.example/":          "no user name",
		"https://example.com/#top":                     "no fragment",
		`https://good.example\.other.example/`:         "ASCII",
		"https://exаmple.com/":                         "ASCII",
		"https://ex%D0%B0mple.com/":                    "ASCII",
		"/callback":                                    "absolute",
		"https://e.com/" + strings.Repeat("a", 512):    "512 bytes",
	} {
		wantError(t, address, checkRedirect(address), want)
	}
}

func TestARegistrationIsFoundOnlyWithTheKeyThatSealedIt(t *testing.T) {
	own, other := newClients([32]byte{1}, true), newClients([32]byte{2}, true)
	answer := testbed.Must(own.register([]byte(`{"client_name":" An\n\u202eeditor ","redirect_uris":["http://localhost/back"]}`), time.Now()))
	found := testbed.Must(own.find(t.Context(), answer.ClientID))
	if found.Name != "An editor" || !found.acceptsSecret(answer.Secret) || found.acceptsSecret("") {
		t.Errorf("the client is %+v", found.registration)
	}
	_, err := other.find(t.Context(), answer.ClientID)
	wantError(t, "with another key", err, "not registered")
	_, err = own.find(t.Context(), "https://127.0.0.1:0/client.json")
	wantError(t, "a document while offline", err, "must register")
}

func TestMetadataDocuments(t *testing.T) {
	var fetches atomic.Int64
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		id, more := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/copied":
			id += "-original"
		case "/secret":
			more = `,"token_endpoint_auth_method":"private_key_jwt"`
		case "/either":
			more = `,"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["none","private_key_jwt"]`
		case "/large":
			more = `,"logo_uri":"` + strings.Repeat("a", maxMetadataBytes) + `"`
		}
		fmt.Fprintf(w, `{"client_id":%q,"client_name":"Editor","redirect_uris":["http://localhost/back"]%s}`, id, more)
	}))
	defer site.Close()

	_, err := newDocuments(newPublicClient()).get(t.Context(), site.URL+"/client")
	wantError(t, "a site on loopback", err, "public address")
	if fetches.Load() != 0 {
		t.Error("the site on loopback was asked")
	}

	known := newDocuments(site.Client())
	for path, want := range map[string]string{
		"/client": "", "/either": "", "/missing": "404", "/copied": "not its address", "/secret": "must be none", "/large": "more than",
		"/": "a host and a path", "/a/../client": "dot segment",
	} {
		_, err := known.get(t.Context(), site.URL+path)
		wantError(t, path, err, want)
	}
	before := fetches.Load()
	if again := testbed.Must(known.get(t.Context(), site.URL+"/client")); again.Name != "Editor" || fetches.Load() != before {
		t.Errorf("the second time gave %+v, after %d more fetches", again, fetches.Load()-before)
	}
}

// The addresses are only classified, and never dialled.
func TestOnlyPublicAddressesAreFetched(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8",
		false: "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			"::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s is public: %t", address, !want)
			}
		}
	}
}
