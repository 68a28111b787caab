package router

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/internal/transport/web"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

var errWrongAudience = api.CodeUnauthorized.Problemf("this token was given to an MCP client, and works only on /mcp")

// Authenticator finds the active key that has a secret. *edge.Registry implements it.
type Authenticator interface {
	Authenticate(ctx context.Context, secret string, request *http.Request) (*catalog.Key, error)
}

// New returns a mux that serves the routes. It answers any other path with a 404, and any other method with a 405,
// both as problems. The caller may add further patterns.
func New(routes []Route, keys Authenticator, memory *fair.Memory) *http.ServeMux {
	mux := http.NewServeMux()
	methodsByPath := map[string][]string{}
	for _, route := range routes {
		inFlight := &fair.Pool{Limit: cmp.Or(route.MaxInFlight, edge.MaxInFlight)}
		handler := &endpoint{route: &route, keys: keys, memory: memory, inFlight: inFlight}
		mux.Handle(route.Pattern, handler)
		for _, alias := range route.Aliases {
			mux.Handle(alias, handler)
		}
		if !route.Passthrough {
			method, path, _ := strings.Cut(route.Pattern, " ")
			methodsByPath[path] = append(methodsByPath[path], method)
		}
	}
	for path, methods := range methodsByPath {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			WriteProblem(w, api.CodeMethodNotAllowed.Problemf("this path takes %s", strings.Join(methods, " or ")))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		WriteProblem(w, api.CodeNotFound.Problemf("there is no such path; /openapi.json lists them"))
	})
	return mux
}

// endpoint serves one route.
type endpoint struct {
	route    *Route
	keys     Authenticator
	memory   *fair.Memory
	inFlight *fair.Pool
}

// ServeHTTP serves a request inside a span, writes its error if it has one, and counts it.
func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	ctx, span := telemetry.Begin(r.Context(), e.route.Pattern, r.Header.Get("Traceparent"))
	if ctx != r.Context() { // WithContext copies the request, which is wasted without a span
		r = r.WithContext(ctx)
	}

	err := e.serve(&Exchange{Request: r, Writer: w, Route: e.route, Tenant: edge.NoTenant})

	problem := bus.ProblemOf(e.route.Pattern, err)
	switch {
	case problem == nil:
	case e.route.WriteProblem != nil:
		e.route.WriteProblem(w, r, problem)
	default:
		WriteProblem(w, problem)
	}
	edge.CountRequest(e.route.Pattern, span.End(problem), started)
}

// serve admits a request and runs its handler. It authenticates first, so that memory and slots are counted by tenant,
// and neither bad keys nor another tenant can take them all.
func (e *endpoint) serve(x *Exchange) error {
	share, err := e.authenticate(x)
	if err != nil {
		return err
	}

	x.Claim, err = web.Admit(e.memory, share, x.Request)
	defer x.Claim.Release()
	if err != nil {
		return err
	}
	if !e.inFlight.Take(x.Tenant, 1) {
		return edge.ErrBusy
	}
	defer e.inFlight.Release(x.Tenant, 1)

	// A public route decompresses nothing, and ignores its query.
	if !e.route.Public {
		x.decoder, err = decoderFor(x.Header)
		if err != nil {
			return err
		}
	}
	if !e.route.Public && !e.route.Passthrough {
		x.Query, err = parseQuery(x.URL.RawQuery, e.route.Query)
		if err != nil {
			return err
		}
	}

	// The response's memory is claimed now. Once the command has been carried out, it is too late to refuse.
	if size := responseMemory(e.route, x.Query); size > 0 {
		if err := x.Claim.Grow(x.Context(), fair.Working, size); err != nil {
			return err
		}
	}
	return e.route.Serve(x)
}

// authenticate fills in the exchange's key, and returns the share of the memory budget that the request counts against.
func (e *endpoint) authenticate(x *Exchange) (fair.Share, error) {
	if e.route.Public {
		return fair.Keyless(e.route.Pattern), nil
	}
	x.Secret = bearerToken(x.Header)
	if e.route.FindSecret != nil && !strings.HasPrefix(x.Secret, api.SecretPrefix) {
		x.Secret = e.route.FindSecret(x.Header)
	}
	key, err := e.keys.Authenticate(x.Context(), x.Secret, x.Request)
	if err != nil {
		return fair.Share{}, err
	}
	if key.Audience != api.AudienceAPI && key.Audience != e.route.Audience {
		return fair.Share{}, errWrongAudience
	}
	x.KeyID = key.KeyID
	x.Tenant = key.Tenant
	return fair.Tenant(key.Tenant), nil
}

func bearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// parseQuery refuses a parameter that is repeated, or is not among those allowed.
func parseQuery(raw string, allowed []string) (url.Values, error) {
	if raw == "" {
		return nil, nil
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the query string is malformed")
	}
	for name, values := range query {
		if !slices.Contains(allowed, name) || len(values) > 1 {
			return nil, api.CodeInvalid.Problemf("a query parameter is unknown or repeated; this path takes %s",
				cmp.Or(strings.Join(allowed, ", "), "none"))
		}
	}
	return query, nil
}
