package policyfile

import "github.com/remit-gateway/remit/internal/domain/policy"

// credential is one field in which a policy names a secret.
type credential struct {
	at        fieldPath
	name      string
	perTenant bool
	tenants   policy.AllowList
}

// credentials lists every field of a policy that names a secret.
func credentials(document *policy.Document) (named []credential) {
	add := func(at fieldPath, name string, perTenant bool, tenants policy.AllowList) {
		if name != "" {
			named = append(named, credential{at, name, perTenant, tenants})
		}
	}
	each("identity_providers", document.IdentityProviders, func(at fieldPath, provider *policy.IdentityProvider) {
		add(at.field("credential"), provider.Credential, false, nil)
		add(at.field("jwks_url"), policy.AddressCredential(provider.JWKSURL), false, nil)
	})
	each("models", document.Models, func(at fieldPath, model *policy.Model) {
		add(at.field("credential"), model.Credential, model.CredentialPerTenant, model.AllowedTenants)
		add(at.field("base_url"), policy.AddressCredential(model.BaseURL), model.CredentialPerTenant, model.AllowedTenants)
	})
	each("mcp_servers", document.MCPServers, func(at fieldPath, server *policy.MCPServer) {
		add(at.field("credential"), server.Credential, server.CredentialPerTenant, nil)
		add(at.field("token_url"), policy.AddressCredential(server.TokenURL), server.CredentialPerTenant, nil)
		for i, name := range server.Credentials {
			add(at.field("credentials").item(i), name, server.CredentialPerTenant, nil)
		}
	})
	each("tools", document.Tools, func(at fieldPath, tool *policy.Tool) {
		add(at.field("credential"), tool.Credential, tool.CredentialPerTenant, tool.AllowedTenants)
		add(at.field("server_url"), policy.AddressCredential(tool.ServerURL), tool.CredentialPerTenant, tool.AllowedTenants)
	})
	each("api_servers", document.APIServers, func(at fieldPath, server *policy.APIServer) {
		add(at.field("credential"), server.Credential, server.CredentialPerTenant, document.TenantsOf(server))
		add(at.field("url"), policy.AddressCredential(server.URL), server.CredentialPerTenant, document.TenantsOf(server))
	})
	each("webhooks", document.Webhooks, func(at fieldPath, webhook *policy.Webhook) {
		add(at.field("credential"), webhook.Credential, false, nil)
		add(at.field("url"), policy.AddressCredential(webhook.URL), false, nil)
	})
	for _, section := range document.Rails.Sections() {
		for _, field := range section.Credentials {
			add(fieldPath(section.PathOf(field.Path)), field.Text, false, nil)
		}
		for _, field := range section.URLs {
			add(fieldPath(section.PathOf(field.Path)), policy.AddressCredential(field.Text), false, nil)
		}
	}
	return named
}
