package pricetable

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Named returns the model that an agent means by a name, which is the provider's name for it or its name in the table.
// It returns nil if the table has none.
func (t *Table) Named(name string) *policy.Model {
	at := slices.IndexFunc(t.Models, func(model policy.Model) bool { return model.ModelID == name || model.Catalog == name })
	if at < 0 {
		return nil
	}
	return &t.Models[at]
}

// Unlisted returns the entry under which a tenant's observed call of a model is made, if the policy has none for it.
//
// If the table has the model, the entry has its prices and its Catalog. It also has an address and a credential if the
// policy lets the tenant call another model of the same provider through the proxy: those of that model. Any other model
// has no prices, so its calls are charged the cost that they report.
func (t *Table) Unlisted(rules *policy.Policy, tenant, name string) *policy.Model {
	listed := t.Named(name)
	if listed == nil {
		return &policy.Model{ModelID: name, MaxOutputTokens: api.MaxTokens}
	}
	entry := *listed
	entry.ModelID = name
	entry.BaseURL = ""
	for i := range rules.Document.Models {
		other := &rules.Document.Models[i]
		if servesAnyModel(other) && other.API == listed.API && other.AllowedTenants.Allows(tenant) && t.hasProviderOf(other, listed) {
			entry.BaseURL, entry.KeyHeader, entry.UnknownFields = other.BaseURL, other.KeyHeader, other.UnknownFields
			entry.Credential, entry.CredentialPerTenant = other.Credential, other.CredentialPerTenant
			entry.AllowedTenants, entry.ExtraFields, entry.SharedIDs = other.AllowedTenants, other.ExtraFields, other.SharedIDs
			break
		}
	}
	return &entry
}

// servesAnyModel reports whether an entry has an address at which the request chooses the model. A deployment of Azure's
// runs its own model whichever one is named, so a call there would be billed at the wrong prices. A cloud has
// names and prices of its own, and the machine's identity is only for the models that the policy lists.
func servesAnyModel(entry *policy.Model) bool {
	isStated := entry.BaseURL != "" && policy.AddressCredential(entry.BaseURL) == "" // a secret address may be a deployment's
	return isStated && entry.Cloud == "" && !strings.Contains(strings.ToLower(entry.BaseURL), "/deployments/")
}

// hasProviderOf reports whether a policy's entry is for a model of the same provider as a model in the table.
func (t *Table) hasProviderOf(entry, listed *policy.Model) bool {
	provider, _, _ := strings.Cut(listed.Catalog, "/")
	return entry.BaseURL == listed.BaseURL || t.Find(provider+"/"+cmp.Or(entry.UpstreamModel, entry.ModelID)) != nil
}
