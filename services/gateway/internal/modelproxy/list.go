package modelproxy

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// callableModels returns the models of the route's protocol that the key may call, less those that Remit can call for nobody.
func (g *Proxy) callableModels(x *exchange) ([]*policy.Model, error) {
	return runner.Look(x.Context(), g.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (found []*policy.Model, err error) {
		key, err := registry.Usable(x.KeyID, now)
		if err != nil {
			return nil, err
		}
		scopes := registry.Scopes(key)
		for _, model := range registry.Policy.Document.Models {
			inScope := scopes.Has(scope.ModelEmbeddings) || (scopes.Has(scope.ModelChat) && model.MaxOutputTokens > 0)
			allowed := inScope && model.AllowedTenants.Allows(key.Tenant) && model.AllowedRoles.Allows(key.Role)
			lacksKey := model.Credential != "" && !model.CredentialPerTenant && g.Getenv(model.SecretVariableFor("")) == ""
			if allowed && model.API == x.protocol && model.BaseURL != "" && !lacksKey {
				found = append(found, &model)
			}
		}
		return found, nil
	})
}

// listModels answers in the provider's own shape, on one page.
func (g *Proxy) listModels(x *exchange) error {
	models, err := g.callableModels(x)
	if err != nil {
		return err
	}
	var described []map[string]any
	for _, model := range models {
		described = append(described, describeModel(model))
	}
	if x.protocol == policy.OpenAI {
		return x.RespondJSON(map[string]any{"object": "list", "data": described})
	}
	page := map[string]any{"data": described, "has_more": false, "first_id": nil, "last_id": nil}
	if models != nil {
		page["first_id"], page["last_id"] = models[0].ModelID, models[len(models)-1].ModelID
	}
	return x.RespondJSON(page)
}

func (g *Proxy) getModel(x *exchange) error {
	models, err := g.callableModels(x)
	if err != nil {
		return err
	}
	for _, model := range models {
		if model.ModelID == x.PathValue("id") {
			return x.RespondJSON(describeModel(model))
		}
	}
	return api.CodeNotFound.Problemf("this key can call no model with this id")
}

// describeModel gives the start of 1970 as the date of release, as the providers do when they know none.
func describeModel(model *policy.Model) map[string]any {
	if model.API == policy.OpenAI {
		return map[string]any{"id": model.ModelID, "object": "model", "created": 0, "owned_by": "remit"}
	}
	described := map[string]any{
		"id": model.ModelID, "type": "model", "display_name": model.ModelID, "created_at": time.Unix(0, 0).UTC(),
		"max_tokens": model.MaxOutputTokens, "max_input_tokens": nil, "capabilities": nil,
	}
	if model.MaxInputTokens > 0 {
		described["max_input_tokens"] = model.MaxInputTokens
	}
	return described
}
