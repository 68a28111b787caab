package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

func modelRoutes() []Route {
	const calls, counts = "Call a model, in the provider's own protocol.", "Count a request's input tokens. It costs nothing."
	const lists, describes = "List the models that this key can call there.", "Describe a model that the list has."
	azure := func(route Route, endpoint *modelapi.Endpoint) Route {
		route.aliases = append(route.aliases, "POST /openai/deployments/{deployment}"+endpoint.Path)
		return route
	}
	return []Route{
		azure(modelRoute("openaiChatCompletions", calls, modelapi.Chat), modelapi.Chat),
		azure(modelRoute("openaiEmbeddings", calls, modelapi.Embeddings), modelapi.Embeddings),
		modelRoute("openaiResponses", calls, modelapi.Responses),
		modelRoute("openaiCompact", "Have a model compact a conversation.", modelapi.Compact),
		modelRoute("openaiInputTokens", counts, modelapi.InputTokens),
		modelRoute("anthropicMessages", calls, modelapi.Messages),
		modelRoute("anthropicCountTokens", counts, modelapi.CountTokens),
		storedResponseRoute(http.MethodGet, "", "openaiGetResponse", "Read"),
		storedResponseRoute(http.MethodGet, "/input_items", "openaiResponseInput", "List the input of"),
		storedResponseRoute(http.MethodPost, "/cancel", "openaiCancelResponse", "Cancel"),
		storedResponseRoute(http.MethodDelete, "", "openaiDeleteResponse", "Delete"),
		providerRoute(http.MethodGet, policy.OpenAI, "/models", "openaiModels", lists, (*gateway).listModels),
		providerRoute(http.MethodGet, policy.OpenAI, "/models/{id}", "openaiModel", describes, (*gateway).getModel),
		providerRoute(http.MethodGet, policy.Anthropic, "/models", "anthropicModels", lists, (*gateway).listModels),
		providerRoute(http.MethodGet, policy.Anthropic, "/models/{id}", "anthropicModel", describes, (*gateway).getModel),
	}
}

// providerRoute also serves its path without /v1 and with it twice, since some SDKs add that to a base URL and others do not.
func providerRoute(method string, protocol policy.ModelAPI, path, name, summary string, serve func(*gateway, *exchange) error) Route {
	base := method + " /" + string(protocol)
	return Route{
		Pattern: base + "/v1" + path, aliases: []string{base + path, base + "/v1/v1" + path},
		Name: name, Summary: summary, Protocol: protocol, Action: Action{Media: mediaJSON, serve: serve},
	}
}

func modelRoute(name, summary string, endpoint *modelapi.Endpoint) Route {
	return providerRoute(http.MethodPost, endpoint.API, endpoint.Path, name, summary, func(g *gateway, x *exchange) error {
		return g.callModel(x, endpoint)
	})
}

func storedResponseRoute(method, suffix, name, verb string) Route {
	summary := verb + " a response that this tenant has made."
	return providerRoute(method, policy.OpenAI, "/responses/{id}"+suffix, name, summary, func(g *gateway, x *exchange) error {
		return g.passResponseCall(x, suffix)
	})
}

func (g *gateway) callModel(x *exchange, endpoint *modelapi.Endpoint) error {
	body, err := x.body(modelapi.MaxRequestBytes, modelCallMemory)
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
