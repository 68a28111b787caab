package modelproxy

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// Routes declares the proxy's operations.
func (g *Proxy) Routes() []router.Route {
	const calls, counts = "Call a model, in the provider's own protocol.", "Count a request's input tokens. It costs nothing."
	const lists, describes = "List the models that this key can call there.", "Describe a model that the list has."
	azure := func(route router.Route, endpoint *modelapi.Endpoint) router.Route {
		route.Aliases = append(route.Aliases, "POST /openai/deployments/{deployment}"+endpoint.Path)
		return route
	}
	return []router.Route{
		azure(g.modelRoute("openaiChatCompletions", calls, modelapi.Chat), modelapi.Chat),
		azure(g.modelRoute("openaiEmbeddings", calls, modelapi.Embeddings), modelapi.Embeddings),
		g.modelRoute("openaiResponses", calls, modelapi.Responses),
		g.modelRoute("openaiCompact", "Have a model compact a conversation.", modelapi.Compact),
		g.modelRoute("openaiInputTokens", counts, modelapi.InputTokens),
		g.modelRoute("anthropicMessages", calls, modelapi.Messages),
		g.modelRoute("anthropicCountTokens", counts, modelapi.CountTokens),
		g.storedResponseRoute(http.MethodGet, "", "openaiGetResponse", "Read"),
		g.storedResponseRoute(http.MethodGet, "/input_items", "openaiResponseInput", "List the input of"),
		g.storedResponseRoute(http.MethodPost, "/cancel", "openaiCancelResponse", "Cancel"),
		g.storedResponseRoute(http.MethodDelete, "", "openaiDeleteResponse", "Delete"),
		providerRoute(http.MethodGet, policy.OpenAI, "/models", "openaiModels", lists, g.listModels),
		providerRoute(http.MethodGet, policy.OpenAI, "/models/{id}", "openaiModel", describes, g.getModel),
		providerRoute(http.MethodGet, policy.Anthropic, "/models", "anthropicModels", lists, g.listModels),
		providerRoute(http.MethodGet, policy.Anthropic, "/models/{id}", "anthropicModel", describes, g.getModel),
	}
}

// providerRoute also serves its path without /v1 and with it twice, since some SDKs add that to a base URL and others do not.
func providerRoute(method string, protocol policy.ModelAPI, path, name, summary string, serve func(*exchange) error) router.Route {
	base := method + " /" + string(protocol)
	return router.Route{
		Pattern: base + "/v1" + path, Aliases: []string{base + path, base + "/v1/v1" + path},
		Name: name, Summary: summary, Passthrough: true, FindSecret: providerKeyIn,
		WriteProblem: func(w http.ResponseWriter, r *http.Request, problem *api.Problem) {
			writeModelProblem(w, r, protocol, problem)
		},
		Handler: router.Handler{Media: router.MediaJSON, Serve: func(x *router.Exchange) error { return serve(&exchange{x, protocol}) }},
	}
}

func (g *Proxy) modelRoute(name, summary string, endpoint *modelapi.Endpoint) router.Route {
	return providerRoute(http.MethodPost, endpoint.API, endpoint.Path, name, summary, func(x *exchange) error {
		return g.callModel(x, endpoint)
	})
}

func (g *Proxy) storedResponseRoute(method, suffix, name, verb string) router.Route {
	summary := verb + " a response that this tenant has made."
	return providerRoute(method, policy.OpenAI, "/responses/{id}"+suffix, name, summary, func(x *exchange) error {
		return g.passResponseCall(x, suffix)
	})
}

func (g *Proxy) callModel(x *exchange, endpoint *modelapi.Endpoint) error {
	body, err := x.ReadBody(modelapi.MaxRequestBytes, modelCallMemory)
	if err != nil {
		return err
	}
	request, err := endpoint.Read(body, x.PathValue("deployment"))
	if err != nil {
		return err
	}
	c, err := g.newModelCall(x, request)
	if err != nil {
		return err
	}

	admit, pass := c.admit, c.forward
	if endpoint.Free {
		admit, pass = c.admitFree, c.passCount
	}
	decision, err := admit()
	if err != nil {
		return err
	}
	if mayRun(&decision) {
		pass()
	} else {
		c.refuse(&decision)
	}
	return nil
}

// providerKeyIn returns the key as one of the providers' SDKs sends it, other than as a bearer token.
func providerKeyIn(header http.Header) string {
	return strings.TrimSpace(cmp.Or(header.Get("X-Api-Key"), header.Get("Api-Key")))
}
