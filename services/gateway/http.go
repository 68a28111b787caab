package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	mediaJSON = "application/json"
	mediaText = "text/plain; charset=utf-8"
)

var errBusy = api.CodeOverloaded.Problemf("too many such requests are already being worked on; retry shortly")

// exchange is one request, from a known key unless its route is public.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	route *Route
	// presented is the secret that was sent.
	presented     string
	keyID, tenant string
	query         url.Values
	// claim is the request's part of the budget of memory.
	claim *fair.Claim
	// decoder is set if the body is compressed.
	decoder *decoder
}

func (g *gateway) serveHTTP(ctx context.Context) error {
	return web.Serve(ctx, g.HTTP, g.TLS, g.handler(), g.ShutdownPatience)
}

func (g *gateway) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range Routes() {
		if route.Protocol == "" { // a provider's paths get that provider's 404 for any other method
			method, path, _ := strings.Cut(route.Pattern, " ")
			methods[path] = append(methods[path], method)
		}
		slots := &fair.Pool{Limit: cmp.Or(route.inFlight, MaxInFlight)}
		serve := func(w http.ResponseWriter, r *http.Request) {
			began := time.Now()
			ctx, span := telemetry.Begin(r.Context(), route.Pattern, r.Header.Get("Traceparent"))
			if ctx != r.Context() {
				r = r.WithContext(ctx)
			}
			problem := bus.ProblemOf(route.Pattern, g.admit(&exchange{Request: r, w: w, route: &route, tenant: nobody}, slots))
			if problem != nil {
				route.answerProblem(w, r, problem)
			}
			count(route.Pattern, span.End(problem), began)
		}
		for _, pattern := range append(route.aliases, route.Pattern) {
			mux.HandleFunc(pattern, serve)
		}
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeProblem(w, api.CodeMethodNotAllowed.Problemf("this path takes %s", strings.Join(allowed, " or ")))
		})
	}
	for _, protocol := range []policy.ModelAPI{policy.OpenAI, policy.Anthropic} {
		mux.HandleFunc("/"+string(protocol)+"/", func(w http.ResponseWriter, r *http.Request) {
			writeModelProblem(w, r, protocol, api.CodeNotFound.Problemf("only calls that can be metered are passed on; /openapi.json lists them"))
		})
	}
	if g.Console != nil {
		mux.Handle("/console/", g.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, api.CodeNotFound.Problemf("there is no such path; /openapi.json lists them"))
	})
	return mux
}

func count(route, code string, began time.Time) {
	telemetry.Requests.WithLabelValues(route, code).Inc()
	telemetry.RequestSeconds.WithLabelValues(route).Observe(time.Since(began).Seconds())
}

// admit learns whose a request is before it gives it a place or memory, so that neither bad keys nor another tenant can take them all.
func (g *gateway) admit(x *exchange, slots *fair.Pool) (err error) {
	var share fair.Share
	if !x.route.Public {
		if scheme, rest, _ := strings.Cut(x.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			x.presented = strings.TrimSpace(rest)
		}
		if x.route.Protocol != "" && !strings.HasPrefix(x.presented, api.SecretPrefix) {
			x.presented = providerKeyIn(x.Header)
		}
		key, err := g.authenticate(x.Context(), x.presented, x.Request)
		if err != nil {
			return err
		}
		x.keyID, x.tenant, share = key.KeyID, key.Tenant, fair.Tenant(key.Tenant)
	} else {
		share = fair.Keyless(x.route.Pattern)
	}
	x.claim, err = web.Admit(g.Memory, share, x.Request)
	defer x.claim.Release()
	if err != nil {
		return err
	}
	if !slots.Take(x.tenant, 1) {
		return errBusy
	}
	defer slots.Give(x.tenant, 1)
	if !x.route.Public {
		if err := x.chooseDecoder(); err != nil {
			return err
		}
	}
	if !x.route.Public && x.route.Protocol == "" {
		if err := x.readQuery(); err != nil {
			return err
		}
	}
	if err := x.claimAnswer(); err != nil {
		return err
	}
	return x.route.serve(g, x)
}

func (x *exchange) readQuery() (err error) {
	if x.URL.RawQuery != "" {
		if x.query, err = url.ParseQuery(x.URL.RawQuery); err != nil {
			return api.CodeMalformed.Problemf("the query string is malformed")
		}
	}
	for name, values := range x.query {
		if !slices.Contains(x.route.Query, name) || len(values) > 1 {
			return api.CodeInvalid.Problemf("a query parameter is unknown or repeated; this path takes %s",
				cmp.Or(strings.Join(x.route.Query, ", "), "none"))
		}
	}
	return nil
}

// forward is the action of a route that is one command, and whose answer is that command's reply.
func forward[Input, Reply any](command bus.Command[commands.By[Input], Reply], read func(*exchange) (Input, error)) Action {
	var reply Reply
	return Action{Reply: reply, serve: func(g *gateway, x *exchange) error {
		input, err := read(x)
		if err != nil {
			return err
		}
		body, err := askRaw(x.Context(), g, x.keyID, command, input)
		if err != nil {
			return err
		}
		return x.write(mediaJSON, body)
	}}
}

func constant(media string, body []byte) Action {
	return Action{Media: media, serve: func(_ *gateway, x *exchange) error {
		writeHeader(x.w, http.StatusOK, media)
		_, _ = x.w.Write(body) // a caller who has gone can be told nothing
		return nil
	}}
}

// write sends the answer. It returns no error, because a caller who has gone can be told nothing.
func (x *exchange) write(media string, body []byte) error {
	if len(body) > rowMemory { // a slow reader keeps it in memory
		x.claim.Add(len(body))
	}
	writeHeader(x.w, cmp.Or(x.route.Status, http.StatusOK), media)
	_, _ = x.w.Write(body)
	return nil
}

func (x *exchange) writeJSON(value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return x.write(mediaJSON, body)
}

func writeHeader(w http.ResponseWriter, status int, media string) {
	header := w.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = []string{media}, noStore, noSniff
	w.WriteHeader(status)
}

var noStore, noSniff = []string{"no-store"}, []string{"nosniff"}

func (route *Route) answerProblem(w http.ResponseWriter, r *http.Request, problem *api.Problem) {
	switch {
	case route.fail != nil:
		route.fail(w, problem)
	case route.Protocol != "":
		writeModelProblem(w, r, route.Protocol, problem)
	default:
		writeProblem(w, problem)
	}
}

func writeProblem(w http.ResponseWriter, problem *api.Problem) {
	setProblemHeaders(w.Header(), problem)
	writeHeader(w, problem.Status, "application/problem+json")
	_ = json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true))
}

// writeModelProblem answers in a model provider's shape.
func writeModelProblem(w http.ResponseWriter, r *http.Request, protocol policy.ModelAPI, problem *api.Problem) {
	setProblemHeaders(w.Header(), problem)
	final := problem.Status < http.StatusTooManyRequests
	modelError{status: problem.Status, code: string(problem.Code), message: problem.Detail, final: final}.write(w, r.Header, protocol)
}

func setProblemHeaders(header http.Header, problem *api.Problem) {
	switch problem.Status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
}
