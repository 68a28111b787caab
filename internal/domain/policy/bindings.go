package policy

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// everyTenant stands in a binding's variable in place of a tenant. No tenant's id can be this.
const everyTenant = "*"

// Bindings says where credentials and payments may go. It is sorted, and has no entry twice.
type Bindings []api.Binding

func compareBindings(a, b api.Binding) int {
	return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Use, b.Use), cmp.Compare(a.Target, b.Target))
}

// Has reports whether exactly this binding is listed.
func (all Bindings) Has(binding api.Binding) bool {
	_, found := slices.BinarySearchFunc(all, binding, compareBindings)
	return found
}

// Permits reports whether a binding is listed, or is for one tenant's variable and listed for that of every tenant.
func (all Bindings) Permits(binding api.Binding) bool {
	if all.Has(binding) {
		return true
	}
	shared, _, isPerTenant := strings.Cut(binding.Subject, "__")
	binding.Subject = shared + "__" + everyTenant
	return isPerTenant && binding.Use != api.UsePaidAt && all.Has(binding)
}

// Except returns the bindings that a test does not accept.
func (all Bindings) Except(accepts func(api.Binding) bool) Bindings {
	return slices.DeleteFunc(slices.Clone(all), accepts)
}

// Bindings lists every use that the policy makes of a credential or an account. A credential is named by its variable,
// because several names lead to one variable.
func (d *Document) Bindings() Bindings {
	var all Bindings
	for _, model := range d.Models {
		all.add(variablesOf(model.Credential, model.CredentialPerTenant, model.AllowedTenants), api.UseSentTo, origin(model.BaseURL))
	}
	for _, tool := range d.Tools {
		all.add(variablesOf(tool.Credential, tool.CredentialPerTenant, tool.AllowedTenants), api.UseSentTo, origin(tool.ServerURL))
	}
	for i := range d.MCPServers {
		all.addServer(&d.MCPServers[i])
	}
	for _, webhook := range d.Webhooks {
		all.add(variablesOf(webhook.Credential, false, nil), api.UseSignsWebhooksTo, origin(webhook.URL))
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
	variables := variablesOf(server.Credential, server.CredentialPerTenant, nil)
	switch {
	case server.URL == "":
		all.add(variables, api.UseGivenToProgram, server.ServerID)
	case server.Auth == AuthOAuth:
		all.add(variables, api.UseGetsTokensAt, origin(server.TokenURL))
		all.add(variables, api.UseTokensSentTo, origin(server.URL))
	default:
		all.add(variables, api.UseSentTo, origin(server.URL))
	}
}

// variablesOf lists the variables that an entry can read. An entry for some tenants binds only theirs,
// so that allowing it one more cannot send that tenant's secret to another's server.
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

// origin is an address's scheme, host and port, or "" for no address.
func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return address
	}
	return parsed.Scheme + "://" + strings.Map(lowerASCII, strings.TrimSuffix(parsed.Host, defaultPorts[parsed.Scheme]))
}

// lowerASCII leaves other letters alone: Unicode lowers İ to i, although a host with the one is not the host with the other.
func lowerASCII(letter rune) rune {
	if 'A' <= letter && letter <= 'Z' {
		return letter - 'A' + 'a'
	}
	return letter
}
