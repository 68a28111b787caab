package mcpauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

// documents has a server's answers, one to a line, after their paths. SELF is its own origin. An answer that is not JSON
// is a redirect.
const documents = `/mcp SELF/metadata
/metadata {"resource":"SELF/mcp","authorization_servers":["SELF/as"],"scopes_supported":["read"]}
/.well-known/oauth-authorization-server/as {"issuer":"SELF/as","authorization_endpoint":"SELF/authorize","token_endpoint":"SELF/token",` +
	`"registration_endpoint":"SELF/register","revocation_endpoint":"SELF/revoke","code_challenge_methods_supported":["S256"]}`

func serveDocuments(t *testing.T, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for line := range strings.Lines(strings.ReplaceAll(text, "SELF", "http://"+r.Host)) {
			switch path, answer, _ := strings.Cut(strings.TrimSpace(line), " "); {
			case path != r.URL.Path:
				continue
			case path == "/mcp":
				w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", answer))
				w.WriteHeader(http.StatusUnauthorized)
			case answer[0] != '{':
				http.Redirect(w, r, answer, http.StatusTemporaryRedirect)
			default:
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, answer)
			}
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMetadataCannotSendRequestsToAnOriginThatThePolicyLacks(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer other.Close()
	for _, test := range []struct{ old, replacement, want string }{
		{"", "", "[read] SELF/register SELF/revoke"},
		{`"SELF/mcp"`, `"SELF"`, "[read] SELF/register SELF/revoke"},
		{"SELF/metadata", "OTHER/metadata", "publishes no authorization server metadata"},
		{`/metadata {`, "/metadata OTHER\n/unused {", "publishes no authorization server metadata"},
		{`/as {`, "/as OTHER\n/unused {", "cannot be used"},
		{`"SELF/mcp"`, `"OTHER/mcp"`, "describes another server"},
		{`"SELF/mcp"`, `"SELF/m"`, "describes another server"},
		{`["SELF/as"]`, `["OTHER"]`, "give it as the server's oauth_issuer"},
		{`"issuer":"SELF/as"`, `"issuer":"OTHER"`, "cannot be used"},
		{"SELF/token", "OTHER/token", "give it as the server's token_url"},
		{"SELF/authorize", "OTHER/authorize", "its authorization endpoint"},
		{"SELF/register", "OTHER/register", "[read]  SELF/revoke"},
		{"SELF/revoke", "OTHER/revoke", "[read] SELF/register ."},
		{"S256", "plain", "PKCE"},
	} {
		self := serveDocuments(t, strings.Replace(documents, test.old, strings.ReplaceAll(test.replacement, "OTHER", other.URL), 1))
		server, err := Discover(t.Context(), &policy.MCPServer{URL: self + "/mcp"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %s.", server.Scopes, server.Metadata.RegistrationEndpoint, server.Metadata.RevocationEndpoint)
		}
		if !strings.Contains(strings.ReplaceAll(got, self, "SELF"), test.want) {
			t.Errorf("with %s: got %s, want %s", test.replacement, got, test.want)
		}
	}
}

func TestHowRemitIdentifiesItself(t *testing.T) {
	registration := serveDocuments(t, `/register {"client_id":"dynamic"}`) + "/register"
	const public, private = "https://192.0.2.1/client.json", "https://127.0.0.1/client.json"
	for _, test := range []struct {
		credential, document, registration string
		takesDocuments                     bool
		want                               string
	}{
		{"id:se:cret", public, registration, true, "{id se:cret client_secret_basic false}"},
		{"id", public, "", false, "{id  none false}"},
		{"", public, registration, true, public},
		{"", private, "", true, private},
		{"", private, registration, true, "{dynamic  none true}"},
		{"", public, registration, false, "{dynamic  none true}"},
		{"", "http://127.0.0.1/client.json", "", true, ErrNeedsCredential.Error()},
	} {
		metadata := &oauthex.AuthServerMeta{RegistrationEndpoint: test.registration, ClientIDMetadataDocumentSupported: test.takesDocuments}
		client, err := (&Server{Metadata: metadata}).Identify(t.Context(), test.credential, Addresses{Document: test.document})
		if got := fmt.Sprint(client, err); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAResponseMustComeFromTheIssuerThatWasAsked(t *testing.T) {
	for _, test := range []struct {
		announced   bool
		query, want string
	}{
		{true, "state=s&code=c&iss=i", "<nil>"},
		{false, "state=s&code=c", "<nil>"},
		{true, "state=s&code=c", "does not name"},
		{false, "state=s&code=c&iss=i/", "does not name"},
		{true, "state=s&error=access_denied&iss=other", "does not name"},
		{true, "state=other&code=c&iss=i", "another attempt"},
		{true, "state=s&iss=i&error=access_denied", "(access_denied)"},
		{true, "state=s&iss=i&error=Call+this+number", "(no error code)"},
	} {
		server := &Server{Metadata: &oauthex.AuthServerMeta{Issuer: "i", AuthorizationResponseIssParameterSupported: test.announced}}
		err := server.checkResponse(&Attempt{State: "s", Issuer: "i"}, testbed.Must(url.ParseQuery(test.query)))
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
