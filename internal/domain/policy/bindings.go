package policy

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// everyTenant takes the place of the tenant in a variable's name when a binding covers all tenants. It is not a valid
// tenant id.
const everyTenant = "*"

// Bindings lists where credentials may be sent, where payees are paid, and whose tokens get keys. Only the root key can
// add a binding, so whoever else may apply a policy cannot redirect a secret or a payment, or give out a key. The list
// is sorted and has no duplicates.
type Bindings []api.Binding

func compareBindings(a, b api.Binding) int {
	return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Use, b.Use), cmp.Compare(a.Target, b.Target))
}

// Has reports whether exactly this binding is listed.
func (all Bindings) Has(binding api.Binding) bool {
	_, found := slices.BinarySearchFunc(all, binding, compareBindings)
	return found
}

// Permits reports whether a binding is listed. A binding of one tenant's variable is also permitted if the same use is
// listed for every tenant's. That does not apply to payees, whose ids may contain "__" too.
func (all Bindings) Permits(binding api.Binding) bool {
	if all.Has(binding) {
		return true
	}
	shared, _, isPerTenant := strings.Cut(binding.Subject, "__")
	binding.Subject = shared + "__" + everyTenant
	return isPerTenant && binding.Use != api.UsePaidAt && all.Has(binding)
}

// Except returns a copy of the list without the bindings for which accepts returns true.
func (all Bindings) Except(accepts func(api.Binding) bool) Bindings {
	return slices.DeleteFunc(slices.Clone(all), accepts)
}

// Bindings lists every use that the policy makes of a credential, a payee's account or an issuer. A binding names a
// credential by its environment variable, because several spellings, such as open-ai and OPEN_AI, lead to the same one.
func (d *Document) Bindings() Bindings {
	var all Bindings
	for _, model := range d.Models {
		all.add(variablesOf(model.Credential, model.CredentialPerTenant, model.AllowedTenants), api.UseSentTo, origin(model.BaseURL))
		all.addAddress("models.base_url", model.BaseURL, model.CredentialPerTenant, model.AllowedTenants)
		all.addCloud(&model)
	}
	for _, tool := range d.Tools {
		all.add(variablesOf(tool.Credential, tool.CredentialPerTenant, tool.AllowedTenants), api.UseSentTo, origin(tool.ServerURL))
		all.addAddress("tools.server_url", tool.ServerURL, tool.CredentialPerTenant, tool.AllowedTenants)
	}
	for i := range d.MCPServers {
		all.addServer(&d.MCPServers[i])
	}
	for _, server := range d.APIServers {
		all.add(variablesOf(server.Credential, server.CredentialPerTenant, d.TenantsOf(&server)), api.UseSentTo, origin(server.URL))
		all.addAddress("api_servers.url", server.URL, server.CredentialPerTenant, d.TenantsOf(&server))
	}
	for _, webhook := range d.Webhooks {
		all.add(variablesOf(webhook.Credential, false, nil), api.UseSignsWebhooksTo, origin(webhook.URL))
		all.addAddress("webhooks.url", webhook.URL, false, nil)
	}
	for i := range d.IdentityProviders {
		all.addProvider(&d.IdentityProviders[i], d.Roles)
	}
	for _, section := range d.Rails.Sections() {
		all = append(all, section.bindings...)
	}
	slices.SortFunc(all, compareBindings)
	return slices.Compact(all)
}

func (all *Bindings) add(subjects []string, use api.BindingUse, target string) {
	if target == "" {
		return
	}
	for _, subject := range subjects {
		*all = append(*all, api.Binding{Subject: subject, Use: use, Target: target})
	}
}

func (all *Bindings) addServer(server *MCPServer) {
	all.addAddress("mcp_servers.token_url", server.TokenURL, server.CredentialPerTenant, nil)
	for _, credential := range server.Credentials {
		variables := variablesOf(credential, server.CredentialPerTenant, nil)
		if server.URL == "" {
			all.add(variables, api.UseGivenToProgram, server.ServerID)
		} else {
			all.add(variables, api.UseSentTo, origin(server.URL))
		}
	}
	variables := variablesOf(server.Credential, server.CredentialPerTenant, nil)
	switch {
	case server.URL == "":
		all.add(variables, api.UseGivenToProgram, server.ServerID)
	case server.IsPerUser():
		all.addPerUserServer(server)
	case server.Auth == AuthOAuth:
		all.add(variables, api.UseGetsTokensAt, origin(server.TokenURL))
		all.add(variables, api.UseTokensSentTo, origin(server.URL))
	default:
		all.add(variables, api.UseSentTo, origin(server.URL))
	}
}

// variablesOf lists the environment variables that an entry of the policy can read. An entry with allowed_tenants binds
// only those tenants' variables. Adding a tenant to the list thus needs a new binding, and cannot send that tenant's
// secret to another tenant's server.
func variablesOf(credential string, perTenant bool, tenants AllowList) (variables []string) {
	switch {
	case credential == "":
		return nil
	case !perTenant:
		return []string{SecretVariable(credential, "")}
	case tenants == nil:
		return []string{SecretVariable(credential, everyTenant)}
	}
	for _, tenant := range tenants {
		variables = append(variables, SecretVariable(credential, tenant))
	}
	return variables
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// origin returns a URL's scheme, host and port, without the scheme's default port. Text that has no host, such as "" or a
// reference to the credential that holds the URL, is returned unchanged.
func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return address
	}
	return parsed.Scheme + "://" + strings.Map(lowerASCII, strings.TrimSuffix(parsed.Host, defaultPorts[parsed.Scheme]))
}

// lowerASCII lowers only the letters A to Z. Unicode would also lower İ to i, and so make two different hosts equal.
func lowerASCII(letter rune) rune {
	if 'A' <= letter && letter <= 'Z' {
		return letter - 'A' + 'a'
	}
	return letter
}
