package router

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const goodSecret = api.SecretPrefix + "good"

// oneKey authenticates goodSecret, and nothing else.
type oneKey struct{}

func (oneKey) Authenticate(_ context.Context, secret string, _ *http.Request) (*catalog.Key, error) {
	if secret != goodSecret {
		return nil, catalog.ErrBadKey
	}
	return &catalog.Key{KeyCreated: &events.KeyCreated{KeyID: "key", Grant: api.Grant{Tenant: "acme"}}}, nil
}

// serve sends a request through a new router, and checks that it gives back all its memory.
func serve(t *testing.T, routes []Route, request *http.Request) *httptest.ResponseRecorder {
	t.Helper()
	memory, response := fair.NewMemory(1<<30), httptest.NewRecorder()
	New(routes, oneKey{}, memory).ServeHTTP(response, request)
	if held := memory.Held(); held != 0 {
		t.Errorf("%s %s keeps %d bytes", request.Method, request.URL, held)
	}
	return response
}

func TestAdmission(t *testing.T) {
	whoAmI := JSON(func(x *Exchange) (string, error) { return x.KeyID + "@" + x.Tenant + x.Query.Get("name"), nil })
	routes := []Route{
		{Pattern: "GET /private", Aliases: []string{"GET /alias"}, Query: []string{"name"}, Handler: whoAmI},
		{Pattern: "POST /private", Status: http.StatusCreated, Handler: whoAmI},
		{Pattern: "GET /public", Public: true, Handler: whoAmI},
		{Pattern: "GET /broken", Handler: JSON(func(*Exchange) (string, error) { return "", errors.New("an inner detail") })},
		{
			Pattern: "GET /provider", Passthrough: true, Handler: whoAmI,
			FindSecret:   func(header http.Header) string { return header.Get("X-Api-Key") },
			WriteProblem: func(w http.ResponseWriter, _ *http.Request, _ *api.Problem) { w.WriteHeader(http.StatusTeapot) },
		},
	}
	good := http.Header{"Authorization": {"Bearer " + goodSecret}}
	for _, test := range []struct {
		name, request string
		header        http.Header
		wantStatus    int
		// want is a part of the response's headers or body.
		want string
	}{
		{"a good key", "GET /private?name=.ann", good, 200, `"key@acme.ann"`},
		{"an alias", "GET /alias", good, 200, "Cache-Control:[no-store]"},
		{"the route's own status", "POST /private", good, 201, `"key@acme"`},
		{"the scheme in another case", "GET /private", http.Header{"Authorization": {"bearer  " + goodSecret}}, 200, `"key@acme"`},
		{"no key", "GET /private", nil, 401, "Www-Authenticate:[Bearer]"},
		{"another scheme", "GET /private", http.Header{"Authorization": {"Basic " + goodSecret}}, 401, "unauthorized"},
		{"a provider's header on Remit's route", "GET /private", http.Header{"X-Api-Key": {goodSecret}}, 401, "unauthorized"},
		{"the key comes before the query", "GET /private?unknown", nil, 401, "unauthorized"},
		{"an unknown parameter", "GET /private?nmae=x", good, 422, "this path takes name"},
		{"a repeated parameter", "GET /private?name=a&name=b", good, 422, "repeated"},
		{"a malformed query", "GET /private?name=%zz", good, 400, "malformed"},
		{"a public route", "GET /public?name=x&unknown", good, 200, `"@?"`},
		{"an error that is no problem", "GET /broken", good, 503, "Retry-After:[1]"},
		{"another method", "PUT /private", nil, 405, "Allow:[GET, POST]"},
		{"another path", "GET /nowhere", nil, 404, "application/problem+json"},
		{"a provider's header", "GET /provider?any", http.Header{"Authorization": {"Bearer sk-x"}, "X-Api-Key": {goodSecret}}, 200, `"key@acme"`},
		{"a bearer token of Remit's wins", "GET /provider", http.Header{"Authorization": good["Authorization"], "X-Api-Key": {"x"}}, 200, "key"},
		{"a route's own errors", "GET /provider", nil, http.StatusTeapot, ""},
		{"another method on a passthrough route", "PUT /provider", good, 404, "not_found"},
	} {
		method, target, _ := strings.Cut(test.request, " ")
		request := httptest.NewRequestWithContext(t.Context(), method, target, nil)
		maps.Copy(request.Header, test.header)
		response := serve(t, routes, request)
		got := fmt.Sprint(response.Header(), response.Body)
		if response.Code != test.wantStatus || !strings.Contains(got, test.want) || strings.Contains(got, "inner detail") {
			t.Errorf("%s: got %d %s, want %d with %s", test.name, response.Code, got, test.wantStatus, test.want)
		}
	}
}

func TestARouteAtItsLimitRefusesUntilARequestEnds(t *testing.T) {
	var mux *http.ServeMux
	get := func(target string) int {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
		return response.Code
	}
	var second, otherRoute int
	mux = New([]Route{
		{Pattern: "GET /other", Public: true, MaxInFlight: 1, Handler: Static(MediaText, nil)},
		{Pattern: "GET /slow", Public: true, MaxInFlight: 1, Handler: JSON(func(x *Exchange) (bool, error) {
			if x.URL.RawQuery == "first" {
				second = get("/slow")
				otherRoute = get("/other")
			}
			return true, nil
		})},
	}, oneKey{}, fair.NewMemory(1<<30))
	first := get("/slow?first")
	if later := get("/slow"); first != 200 || second != 429 || otherRoute != 200 || later != 200 {
		t.Errorf("the first got %d, the second %d, another route %d and a later one %d", first, second, otherRoute, later)
	}
}

func TestResponseMemory(t *testing.T) {
	list := []string{"limit"}
	for _, test := range []struct {
		name  string
		route Route
		limit string
		want  int
	}{
		{"a small response", Route{}, "", 0},
		{"a fixed size", Route{ResponseMemory: 5}, "", 5},
		{"the default page", Route{Query: list}, "", api.DefaultPageSize * rowMemory},
		{"a chosen page", Route{Query: list}, "7", 7 * rowMemory},
		{"a negative limit", Route{Query: list}, "-7", api.DefaultPageSize * rowMemory},
		{"too high a limit", Route{Query: list}, "999999999999", api.MaxPageSize * rowMemory},
		{"the largest report", Route{Query: list, MaxRows: api.MaxReportRows}, "100000", MaxResponseMemory},
	} {
		if got := responseMemory(&test.route, url.Values{"limit": {test.limit}}); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}
