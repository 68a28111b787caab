package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/policy"
)

const (
	mediaJSON = "application/json"
	mediaText = "text/plain; charset=utf-8"

	maxHeaderBytes = 32 << 10
	drainPatience  = commands.Quick + time.Second
)

var errBusy = api.CodeOverloaded.Problemf("too many such requests are already being worked on; retry shortly")

// exchange is one request, from a known key unless its route is public.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	route *Route
	// presented is the secret that was sent.
	presented string
	keyID     string
	query     url.Values
}

func (g *gateway) serveHTTP(ctx context.Context) error {
	server := &http.Server{
		Handler: g.handler(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(g.HTTP) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainPatience)
		defer cancel()
		return errors.Join(server.Shutdown(draining), server.Close())
	}
}

func (g *gateway) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range Routes() {
		method, path, _ := strings.Cut(route.Pattern, " ")
		methods[path] = append(methods[path], method)
		slots := make(chan struct{}, cmp.Or(route.inFlight, MaxInFlight))
		if route.fail == nil {
			route.fail = func(w http.ResponseWriter, problem *api.Problem) { writeProblem(w, route.Protocol, problem) }
		}
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				if err := g.serve(&exchange{Request: r, w: w, route: &route}); err != nil {
					route.fail(w, bus.ProblemOf(route.Pattern, err))
				}
			default:
				route.fail(w, errBusy)
			}
		})
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeProblem(w, "", api.CodeMethodNotAllowed.Problemf("this path takes %s", strings.Join(allowed, " or ")))
		})
	}
	for _, protocol := range []policy.ModelAPI{policy.OpenAI, policy.Anthropic} {
		mux.HandleFunc("/"+string(protocol)+"/", func(w http.ResponseWriter, _ *http.Request) {
			writeProblem(w, protocol, api.CodeNotFound.Problemf("only calls that can be metered are passed on; /openapi.json lists them"))
		})
	}
	if g.Console != nil {
		mux.Handle("/console/", g.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, "", api.CodeNotFound.Problemf("there is no such path; /openapi.json lists them"))
	})
	return mux
}

func (g *gateway) serve(x *exchange) (err error) {
	if x.route.Public {
		return x.route.serve(g, x)
	}
	if scheme, rest, _ := strings.Cut(x.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		x.presented = strings.TrimSpace(rest)
	}
	if x.route.Protocol != "" && !strings.HasPrefix(x.presented, api.SecretPrefix) {
		x.presented = x.Header.Get("X-Api-Key")
	}
	if x.keyID, err = g.authenticate(x.Context(), x.presented); err != nil {
		return err
	} else if x.route.Protocol != "" {
		return x.route.serve(g, x)
	}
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
	return x.route.serve(g, x)
}

// forward is the action of a route that is one command, and whose answer is that command's reply.
func forward[Input, Reply any](command bus.Command[commands.By[Input], Reply], read func(*exchange) (Input, error)) Action {
	var reply Reply
	return Action{Reply: reply, serve: func(g *gateway, x *exchange) error {
		input, err := read(x)
		if err != nil {
			return err
		}
		body, err := command.CallRaw(x.Context(), g.Bus, commands.By[Input]{KeyID: x.keyID, Input: input})
		if err != nil {
			return err
		}
		return x.write(mediaJSON, body)
	}}
}

func constant(media string, body []byte) Action {
	return Action{Media: media, serve: func(_ *gateway, x *exchange) error { return x.write(media, body) }}
}

// write sends the answer. It returns no error, because a caller who has gone can be told nothing.
func (x *exchange) write(media string, body []byte) error {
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

// writeProblem answers in a model provider's shape, if it is given a protocol.
func writeProblem(w http.ResponseWriter, protocol policy.ModelAPI, problem *api.Problem) {
	switch problem.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if protocol != "" {
		writeModelError(w, protocol, problem.Status, string(problem.Code), problem.Detail, nil)
		return
	}
	writeHeader(w, problem.Status, "application/problem+json")
	_ = json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true))
}
