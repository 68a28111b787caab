package suggest

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

// address says where a model's calls are sent, and with which secret. An empty base_url is written out, because the
// price table would otherwise supply the provider's.
type address struct {
	BaseURL             string               `json:"base_url"`
	UpstreamModel       string               `json:"upstream_model,omitempty"`
	Credential          string               `json:"credential,omitempty"`
	CredentialPerTenant bool                 `json:"credential_per_tenant,omitzero"`
	KeyHeader           policy.KeyHeader     `json:"key_header,omitempty"`
	UnknownFields       policy.UnknownFields `json:"unknown_fields,omitempty"`
}

func addressOf(model *policy.Model) address {
	return address{model.BaseURL, model.UpstreamModel, model.Credential, model.CredentialPerTenant, model.KeyHeader, model.UnknownFields}
}

// catalogEntry is a new model as a file has it, without what the price table supplies.
type catalogEntry struct {
	Catalog string `json:"catalog"`
	ModelID string `json:"model_id"`
	address
	AllowedTenants policy.AllowList `json:"allowed_tenants,omitzero"`
	AllowedRoles   policy.AllowList `json:"allowed_roles,omitzero"`
}

// addModels adds the unlisted models that were called and that the price table has, which also limits their number.
func (d *Draft) addModels() {
	unlisted := where(d.calls, func(g *Group) bool {
		return g.Call.Tool == "" && d.Base.Models[g.Call.Model] == nil && judge.ObservedModel(g.Observation) != nil
	})
	byName := indexBy(unlisted, (*Group).name)
	for _, name := range distinct(where(unlisted, d.isOwn), (*Group).name) {
		d.addModel(name, byName[name])
	}
}

func (d *Draft) addModel(name string, groups []*Group) {
	own := where(groups, d.isOwn)
	proxied := where(own, func(g *Group) bool { return g.Call.Metering.ByRemit })
	called := judge.ObservedModel(cmp.Or(latest(proxied), latest(own)).Observation)
	listed := pricetable.BuiltIn().Find(called.Catalog)
	if listed == nil {
		d.obstacles[name] = "The price table has no such model. Add it under models, with its prices."
		return
	}
	// An entry has one address. A tenant that called the model at another must not get this one's credential.
	groups = where(groups, func(g *Group) bool {
		return !g.Call.Metering.ByRemit || addressOf(judge.ObservedModel(g.Observation)) == addressOf(called)
	})
	tenants, roles := distinct(groups, tenantOf), distinct(groups, roleOf)
	for _, tenant := range d.stillObserved("") {
		switch theirs := pricetable.BuiltIn().Unlisted(d.Base, tenant, name); {
		case slices.Contains(tenants, tenant) && called.AllowedTenants.Allows(tenant):
			roles = append(roles, d.observedRoles(tenant)...)
		case addressOf(theirs) == addressOf(called) && called.AllowedTenants.Allows(tenant):
			tenants = append(tenants, tenant)
			roles = append(roles, d.observedRoles(tenant)...)
			d.reviewf(name, "It also allows %s and its roles, which are still observed. Remove them if they never call it.", tenant)
		default:
			d.reviewf(name, "Its address or credential is not that of %s, which cannot call it by this name, even while observed.", tenant)
		}
	}
	entry := catalogEntry{
		Catalog: listed.Catalog, ModelID: name, address: addressOf(called),
		AllowedTenants: d.allowedTenants(tenants, called.AllowedTenants), AllowedRoles: d.allowedRoles(roles),
	}
	model := *listed
	model.Catalog, model.ModelID = "", name
	model.BaseURL, model.UpstreamModel = called.BaseURL, cmp.Or(called.UpstreamModel, listed.UpstreamModel)
	model.Credential, model.CredentialPerTenant = called.Credential, called.CredentialPerTenant
	model.KeyHeader, model.UnknownFields = called.KeyHeader, called.UnknownFields
	model.AllowedTenants, model.AllowedRoles = entry.AllowedTenants, entry.AllowedRoles
	d.document.Models = appended(d.document.Models, model)
	d.noteAdded("models", name, entry, evidence(groups))
	d.reviewf(name, "A new model, at the price table's prices (%s). Check that they are yours.", evidence(groups))
}

// observedRoles returns the roles of a tenant's active keys that stay under observation.
func (d *Draft) observedRoles(tenant string) (roles []string) {
	isTheirs := func(key *catalog.Key) bool { return key.Tenant == tenant }
	for role, keys := range d.activeKeys {
		if role != "" && slices.Contains(d.stillObserved(role), tenant) && slices.ContainsFunc(keys, isTheirs) {
			roles = append(roles, role)
		}
	}
	return roles
}

// allowedRoles returns the allowed_roles of a new model. No list can allow a key without a role.
func (d *Draft) allowedRoles(needing []string) policy.AllowList {
	roles := slices.Compact(slices.Sorted(slices.Values(needing)))
	if slices.Contains(roles, "") {
		return nil
	}
	roles = slices.DeleteFunc(roles, func(role string) bool { return d.Base.Roles[role] == nil })
	if len(roles) == len(d.Base.Roles) {
		return nil
	}
	return roles
}

func modelScope(operation api.Operation) string { return "model:" + string(operation) }
