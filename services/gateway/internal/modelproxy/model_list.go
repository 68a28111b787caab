package modelproxy

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// callableModels returns the provider's models that the caller's key may call, and that Remit is set up to reach.
func (p *Proxy) callableModels(x *exchange) ([]*policy.Model, error) {
	return runner.Read(x.Context(), p.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (found []*policy.Model, err error) {
		key, err := registry.ActiveKey(x.KeyID, now)
		if err != nil {
			return nil, err
		}
		scopes := registry.Scopes(key)
		for _, model := range registry.Policy.Document.Models {
			inScope := scopes.Has(scope.ModelEmbeddings) || (scopes.Has(scope.ModelChat) && model.MaxOutputTokens > 0)
			allowed := inScope && model.AllowedTenants.Allows(key.Tenant) && model.AllowedRoles.Allows(key.Role)
			if allowed && model.API == x.provider.Conventions().API && isReachable(&model, p.Getenv) {
				found = append(found, &model)
			}
		}
		return found, nil
	})
}

// isReachable reports whether a model has an address, and a key if all tenants share one. A key for each tenant is not
// looked up here.
func isReachable(model *policy.Model, getenv func(string) string) bool {
	lacksKey := model.Credential != "" && !model.CredentialPerTenant && getenv(model.SecretVariableFor("")) == ""
	return model.BaseURL != "" && !lacksKey
}

func (p *Proxy) listModels(x *exchange) error {
	models, err := p.callableModels(x)
	if err != nil {
		return err
	}
	return x.RespondJSON(x.provider.ListModels(models))
}

func (p *Proxy) getModel(x *exchange) error {
	models, err := p.callableModels(x)
	if err != nil {
		return err
	}
	for _, model := range models {
		if model.ModelID == x.PathValue("id") {
			return x.RespondJSON(x.provider.DescribeModel(model))
		}
	}
	return api.CodeNotFound.Problemf("this key can call no model with this id")
}
