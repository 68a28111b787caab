package modelproxy

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// callableModels returns the provider's models that the caller's key may call, and that Remit is set up to reach.
func (p *Proxy) callableModels(x *exchange) ([]*policy.Model, error) {
	var key *catalog.Key
	registry, err := runner.Read(x.Context(), p.Registry.Runner, func(c *catalog.Catalog, now time.Time) (_ catalog.Snapshot, err error) {
		key, err = c.ActiveKey(x.KeyID, now)
		return c.Snapshot, err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(allowedModels(registry, key, p.Registry.Now()), func(model *policy.Model) bool {
		return model.API != x.provider.Conventions().API || !isReachable(model, p.Getenv)
	}), nil
}

// allowedModels returns the policy's models that a key may call. If the key is observed, the models of the price table
// that it may call follow them.
func allowedModels(registry catalog.Snapshot, key *catalog.Key, now time.Time) (found []*policy.Model) {
	rules, scopes := registry.Policy, registry.Scopes(key)
	caller := key.BaseCall()
	isObserved := rules.ObservesCaller(caller, now)
	for _, model := range rules.Document.Models {
		inScope := scopes.Has(scope.ModelEmbeddings) || (scopes.Has(scope.ModelChat) && model.MaxOutputTokens > 0)
		allowed := inScope && model.AllowedTenants.Allows(key.Tenant) && model.AllowedRoles.AllowsAll(caller.Roles())
		if allowed || (isObserved && judge.CanObserveModel(registry, key, &model, now)) {
			found = append(found, &model)
		}
	}
	if !isObserved {
		return found
	}
	table := pricetable.BuiltIn()
	for i := range table.Models {
		model := table.Unlisted(rules, key.Tenant, table.Models[i].ModelID)
		if rules.Models[model.ModelID] == nil && judge.CanObserveModel(registry, key, model, now) {
			found = append(found, model)
		}
	}
	return found
}

// isReachable reports whether a model has an address, and a key if all tenants share one. A key for each tenant is not
// looked up here.
func isReachable(model *policy.Model, getenv func(string) string) bool {
	lacks := func(variable string) bool {
		return variable != "" && !model.CredentialPerTenant && getenv(variable) == ""
	}
	return model.BaseURL != "" && !lacks(model.SecretVariableFor("")) && !lacks(model.AddressFor("").Variable)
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
