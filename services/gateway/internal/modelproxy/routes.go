package modelproxy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// exchange is a request under one provider's prefix, together with its response.
type exchange struct {
	*router.Exchange
	provider modelapi.Provider
}

// Routes returns the routes of every registered protocol, and each provider's list of models.
func (p *Proxy) Routes() []router.Route {
	var routes []router.Route
	for _, protocol := range protocols.All {
		for _, endpoint := range protocol.Endpoints() {
			routes = append(routes, p.endpointRoute(endpoint))
			for _, stored := range endpoint.StoredResponseRoutes {
				routes = append(routes, p.storedResponseRoute(endpoint, stored))
			}
		}
	}
	for _, provider := range protocols.Providers() {
		name := string(provider.Conventions().API)
		routes = append(routes,
			newRoute(provider, http.MethodGet, "/models", name+"Models", "List the models that this key can call there.", p.listModels),
			newRoute(provider, http.MethodGet, "/models/{id}", name+"Model", "Describe a model that the list has.", p.getModel),
		)
	}
	return routes
}

// RefuseOtherPaths answers every other request under a provider's prefix with a 404 in that provider's shape.
func RefuseOtherPaths(mux *http.ServeMux) {
	for _, provider := range protocols.Providers() {
		mux.HandleFunc(prefixOf(provider)+"/", func(w http.ResponseWriter, r *http.Request) {
			writeProblem(w, r, provider, api.CodeNotFound.Problemf("only calls that can be metered are passed on; /openapi.json lists them"))
		})
	}
}

func (p *Proxy) endpointRoute(endpoint *modelapi.Endpoint) router.Route {
	serve := func(x *exchange) error { return p.callModel(x, endpoint) }
	route := newRoute(endpoint.Protocol, http.MethodPost, endpoint.Path, endpoint.Name, endpoint.Summary, serve)
	if endpoint.DeploymentPath != "" {
		route.Aliases = append(route.Aliases, "POST "+prefixOf(endpoint.Protocol)+endpoint.DeploymentPath)
	}
	return route
}

func (p *Proxy) storedResponseRoute(endpoint *modelapi.Endpoint, stored modelapi.StoredResponseRoute) router.Route {
	serve := func(x *exchange) error { return p.callStoredResponse(x, endpoint, stored.Suffix) }
	return newRoute(endpoint.Protocol, stored.Method, endpoint.Path+"/{id}"+stored.Suffix, stored.Name, stored.Summary, serve)
}

// newRoute serves a path under /<api>/v1. Some SDKs append /v1 to their base URL and others do not, so the path is also
// served without /v1, and with it twice.
func newRoute(provider modelapi.Provider, method, path, name, summary string, serve func(*exchange) error) router.Route {
	base := method + " " + prefixOf(provider)
	return router.Route{
		Pattern:     base + "/v1" + path,
		Aliases:     []string{base + path, base + "/v1/v1" + path},
		Name:        name,
		Summary:     summary,
		Passthrough: true,
		FindSecret:  remitKeyIn,
		WriteProblem: func(w http.ResponseWriter, r *http.Request, problem *api.Problem) {
			writeProblem(w, r, provider, problem)
		},
		Handler: router.Handler{
			Media: router.MediaJSON,
			Serve: func(x *router.Exchange) error { return serve(&exchange{x, provider}) },
		},
	}
}

func prefixOf(provider modelapi.Provider) string { return "/" + string(provider.Conventions().API) }

// remitKeyIn returns the caller's Remit key from any header in which a provider's SDK sends a key, apart from the bearer
// token, which the router reads itself. The headers are those of policy.KeyHeader.Choices, and a later one takes
// precedence.
func remitKeyIn(header http.Header) string {
	for _, name := range slices.Backward(policy.KeyHeader("").Choices()) {
		if key := header.Get(name); key != "" && name != string(policy.BearerHeader) {
			return strings.TrimSpace(key)
		}
	}
	return ""
}
