package console

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const testSecret = api.SecretPrefix + "test"

var rootKey = api.Key{KeyID: "key_root", Root: true}

// tenantKey returns a key of the user ann in the tenant acme.
func tenantKey(scopes ...string) api.Key {
	return api.Key{KeyID: "key_ann", Grant: api.Grant{Tenant: "acme", User: "ann", Scopes: scopes}}
}

// answers are the fake API's responses, by method and path. A value is an *api.Problem, or the JSON of a success.
type answers map[string]any

// browser uses a console that is connected to a fake API. It keeps the session's cookie, and follows no redirect.
type browser struct {
	t       *testing.T
	console http.Handler
	cookie  *http.Cookie

	mu      sync.Mutex
	answers answers
	// writes holds each request to the API that was not a GET, as its method, address and body.
	writes []string
}

// newBrowser returns a browser that has not signed in. The API takes testSecret for the key.
func newBrowser(t *testing.T, key api.Key, given answers) *browser {
	b := &browser{t: t, answers: answers{"GET /v1/me": string(testbed.Must(json.Marshal(key))), "GET /v1/observe": emptyList}}
	maps.Copy(b.answers, given)
	gateway := httptest.NewServer(http.HandlerFunc(b.serveAPI))
	t.Cleanup(gateway.Close)
	b.console = testbed.Must(New(Config{API: gateway.URL, Memory: fair.NewMemory(1 << 30)}))
	return b
}

func signedIn(t *testing.T, key api.Key, given answers) *browser {
	b := newBrowser(t, key, given)
	if response := b.post("/console/sign-in", url.Values{"key": {testSecret}}); response.Code != http.StatusSeeOther {
		t.Fatalf("signing in gives %d: %s", response.Code, response.Body)
	}
	return b
}

func (b *browser) serveAPI(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method != http.MethodGet {
		body, _ := io.ReadAll(r.Body)
		b.writes = append(b.writes, strings.TrimSpace(r.Method+" "+r.URL.RequestURI()+" "+string(body)))
	}
	answer := b.answers[r.Method+" "+r.URL.Path]
	if r.Header.Get("Authorization") != "Bearer "+testSecret {
		answer = api.CodeUnauthorized.Problemf("there is no such key")
	}
	switch answer := answer.(type) {
	case string:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	case *api.Problem:
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(answer.Status)
		_ = json.MarshalWrite(w, answer)
	default:
		b.t.Errorf("the console made an unexpected request: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotImplemented)
	}
}

func (b *browser) setAnswer(route string, answer any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers[route] = answer
}

func (b *browser) apiWrites() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.writes)
}

func (b *browser) do(r *http.Request) *httptest.ResponseRecorder {
	if b.cookie != nil {
		r.AddCookie(b.cookie)
	}
	response := httptest.NewRecorder()
	b.console.ServeHTTP(response, r)
	if line := response.Header().Get("Set-Cookie"); line != "" {
		b.cookie = testbed.Must(http.ParseSetCookie(line))
	}
	return response
}

func (b *browser) get(address string) *httptest.ResponseRecorder {
	return b.do(httptest.NewRequest(http.MethodGet, address, nil))
}

func formRequest(address string, form url.Values) *http.Request {
	r := httptest.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (b *browser) post(address string, form url.Values) *httptest.ResponseRecorder {
	return b.do(formRequest(address, form))
}

// csrfToken reads the session's token from the sign-out form, which is on every page.
func (b *browser) csrfToken() string {
	return regexp.MustCompile(`name="token" value="(\w+)"`).FindStringSubmatch(b.get("/console/sign-out").Body.String())[1]
}

// submit posts a form, given as a query string, with the session's CSRF token.
func (b *browser) submit(address, form string) *httptest.ResponseRecorder {
	values := testbed.Must(url.ParseQuery(form))
	values.Set("token", b.csrfToken())
	return b.post(address, values)
}
