package gateway

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/modelapi"
	"github.com/remit-gateway/remit/internal/policy"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/scope"
)

// MaxModelBytesInFlight bounds the bodies of all the model calls that are under way.
const MaxModelBytesInFlight = 1 << 30

func modelRoute(name string, endpoint *modelapi.Endpoint) Route {
	return Route{
		Pattern: "POST /" + string(endpoint.API) + "/v1" + endpoint.Path, Name: name, Protocol: endpoint.API,
		Summary: "Call a model, in the provider's own protocol. A denial is a 403.",
		Action:  Action{Media: mediaJSON, serve: func(g *gateway, x *exchange) error { return g.callModel(x, endpoint) }},
	}
}

func (g *gateway) callModel(x *exchange, endpoint *modelapi.Endpoint) error {
	size := min(x.ContentLength, modelapi.MaxRequestBytes)
	if size < 0 {
		size = modelapi.MaxRequestBytes
	}
	if !g.modelBytes.Take(x.tenant, int(size)) {
		return api.CodeOverloaded.Problemf("too many large model calls are under way; retry shortly")
	}
	defer g.modelBytes.Give(x.tenant, int(size))
	body, err := x.body(modelapi.MaxRequestBytes)
	if err != nil {
		return err
	}
	request, err := endpoint.Read(body)
	if err != nil {
		return err
	}

	c := &modelCall{exchange: x, gateway: g}
	switch decision, err := c.admit(request); {
	case err != nil:
		return err
	case decision.Decision == api.Pending:
		x.w.Header().Set("Retry-After", strconv.Itoa(int(max(math.Ceil(time.Until(decision.RetryAt).Seconds()), 1))))
		writeModelError(x.w, endpoint.API, http.StatusTooManyRequests, string(decision.Reason), decision.Message, &decision)
	case decision.Decision == api.Deny || decision.Message != "": // an allow has a message only if it has since been frozen
		writeModelError(x.w, endpoint.API, http.StatusForbidden, string(cmp.Or(decision.Reason, api.ReasonFrozen)), decision.Message, &decision)
	default:
		c.forward()
	}
	return nil
}

// writeModelError tells the provider's SDK not to retry what would only be refused again.
func writeModelError(w http.ResponseWriter, protocol policy.ModelAPI, status int, code, message string, decision *api.Decision) {
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest // as both providers answer
	}
	if decision != nil || status < http.StatusTooManyRequests {
		w.Header().Set("X-Should-Retry", "false")
	}
	writeHeader(w, status, mediaJSON)
	_, _ = w.Write(modelapi.ErrorBody(protocol, status, code, "Remit: "+message, decision))
}

// listModels shows the models of the OpenAI protocol that the key could call.
func (g *gateway) listModels(x *exchange) error {
	type model struct {
		ID      string `json:"id"`
		Object  string `json:"object"`
		Created int64  `json:"created"`
		OwnedBy string `json:"owned_by"`
	}
	models, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (found []model, err error) {
		key, err := registry.Usable(x.keyID, now)
		if err != nil {
			return nil, err
		}
		scopes := registry.Scopes(key)
		for _, listed := range registry.Policy.Document.Models {
			inScope := scopes.Has(scope.ModelEmbeddings) || (scopes.Has(scope.ModelChat) && listed.MaxOutputTokens > 0)
			if inScope && listed.API == policy.OpenAI && listed.AllowedTenants.Allows(key.Tenant) && listed.AllowedRoles.Allows(key.Role) {
				found = append(found, model{ID: listed.ModelID, Object: "model", OwnedBy: "remit"})
			}
		}
		return found, nil
	})
	if err != nil {
		return err
	}
	return x.writeJSON(map[string]any{"object": "list", "data": models})
}
