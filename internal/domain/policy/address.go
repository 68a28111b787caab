package policy

import "github.com/remit-gateway/remit/api"

// AddressCredential returns the name of the credential that holds an address, if the policy has only ${secret:NAME} in
// the address's place. Otherwise it returns "". A URL that is a secret so stays out of the log.
func AddressCredential(address string) string {
	if names := SecretsIn(address); len(names) == 1 && address == SecretReference(names[0]) {
		return names[0]
	}
	return ""
}

// Address is a URL as the policy has it, for one tenant.
type Address struct {
	// Written is the URL itself, or else a reference to the credential that holds it.
	Written string
	// Variable is the environment variable of that credential, or "" if there is none.
	Variable string
}

// SharedAddress returns an address that is the same for all tenants.
func SharedAddress(written string) Address { return addressFor(written, false, "") }

func addressFor(written string, perTenant bool, tenant string) Address {
	return Address{Written: written, Variable: secretVariableFor(AddressCredential(written), perTenant, tenant)}
}

// AddressFor returns the model's base_url for a tenant.
func (m *Model) AddressFor(tenant string) Address {
	return addressFor(m.BaseURL, m.CredentialPerTenant, tenant)
}

// AddressFor returns the tool's server_url for a tenant.
func (t *Tool) AddressFor(tenant string) Address {
	return addressFor(t.ServerURL, t.CredentialPerTenant, tenant)
}

// AddressFor returns the API's url for a tenant.
func (s *APIServer) AddressFor(tenant string) Address {
	return addressFor(s.URL, s.CredentialPerTenant, tenant)
}

// TokenAddressFor returns the server's token_url for a tenant.
func (s *MCPServer) TokenAddressFor(tenant string) Address {
	return addressFor(s.TokenURL, s.CredentialPerTenant, tenant)
}

// addAddress binds the credential that holds an address, if there is one, to a field such as webhooks.url. The key that
// edits a policy so cannot turn a webhook's URL into a tool that agents call.
func (all *Bindings) addAddress(field, address string, perTenant bool, tenants AllowList) {
	all.add(variablesOf(AddressCredential(address), perTenant, tenants), api.UseIsURLOf, field)
}
