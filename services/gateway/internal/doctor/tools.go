package doctor

import (
	"context"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/probe"
)

// variablesOf returns the distinct variables that hold an entry's credential for the tenants that may use the entry. For
// an entry without a credential, that is the one variable "".
func variablesOf(rules *policy.Policy, allowed policy.AllowList, variableFor func(tenant string) string) (variables []string) {
	for _, tenant := range rules.Document.Tenants {
		if allowed.Allows(tenant.TenantID) {
			variables = append(variables, variableFor(tenant.TenantID))
		}
	}
	return slices.Compact(variables)
}

// apiChecks returns one check for each server and credential of the internal APIs that Remit calls itself. Only a tool
// call could show that a server accepts its credential, so the credential is not sent.
func (h *Handler) apiChecks(rules *policy.Policy) (checks []probe.Check) {
	seen := map[[2]string]bool{}
	add := func(address string, variables []string) {
		host := probe.Host(address)
		for _, variable := range variables {
			if !seen[[2]string{host, variable}] {
				seen[[2]string{host, variable}] = true
				run := func(ctx context.Context) probe.Result { return h.checkAPI(ctx, address, variable) }
				checks = append(checks, probe.Check{Group: probe.APIs, Name: host, Run: run})
			}
		}
	}
	for _, server := range rules.Document.APIServers {
		add(server.URL, variablesOf(rules, rules.Document.TenantsOf(&server), server.SecretVariableFor))
	}
	for i := range rules.Document.Tools {
		tool := rules.Tools[rules.Document.Tools[i].ToolID]
		if tool.ServerURL != "" && (tool.Enabled == nil || *tool.Enabled) {
			add(tool.ServerURL, variablesOf(rules, tool.AllowedTenants, tool.SecretVariableFor))
		}
	}
	return checks
}

// checkAPI checks an internal API's server. The variable is "" if it needs no credential.
func (h *Handler) checkAPI(ctx context.Context, address, variable string) probe.Result {
	if variable != "" && h.Getenv(variable) == "" {
		return probe.Unset(variable, serviceName)
	}
	found := probe.Reach(ctx, address)
	if variable != "" && found.Status == api.SetupOK {
		found.Message += " " + variable + " is set, and was not tried."
	}
	return found
}

// mcpChecks returns one check for each MCP server or, if each tenant has its own credential, for each tenant that may call
// one of its tools.
func (h *Handler) mcpChecks(registry catalog.Snapshot) (checks []probe.Check) {
	rules := registry.Policy
	for i := range rules.Document.MCPServers {
		server := rules.MCPServers[rules.Document.MCPServers[i].ServerID]
		tenants := []string{""}
		if server.SecretVariablesFor("") != nil && server.CredentialPerTenant {
			tenants = tenantsOf(rules, server)
		}
		for _, tenant := range tenants {
			name := server.ServerID
			if tenant != "" {
				name += " for " + tenant
			}
			checks = append(checks, probe.Check{Group: probe.MCP, Name: name, Run: func(ctx context.Context) probe.Result {
				return h.checkMCP(ctx, registry, server, tenant)
			}})
		}
	}
	return checks
}

// tenantsOf returns the tenants that may call one of a server's tools, or all tenants if it has none yet.
func tenantsOf(rules *policy.Policy, server *policy.MCPServer) (tenants []string) {
	var allowed []policy.AllowList
	for _, tool := range rules.Tools {
		if tool.MCPServer == server.ServerID {
			allowed = append(allowed, tool.AllowedTenants)
		}
	}
	for _, tenant := range rules.Document.Tenants {
		if allowed == nil || slices.ContainsFunc(allowed, func(list policy.AllowList) bool { return list.Allows(tenant.TenantID) }) {
			tenants = append(tenants, tenant.TenantID)
		}
	}
	return tenants
}

func (h *Handler) checkMCP(ctx context.Context, registry catalog.Snapshot, server *policy.MCPServer, tenant string) probe.Result {
	isFrozen := slices.ContainsFunc(registry.Freezes, func(freeze *catalog.Freeze) bool {
		return freeze.MCPServer == server.ServerID && policy.IsUnsetOr(freeze.Tenant, tenant)
	})
	unset := slices.DeleteFunc(server.SecretVariablesFor(tenant), func(variable string) bool { return h.Getenv(variable) != "" })
	switch {
	case len(unset) > 0:
		return probe.Unset(unset[0], serviceName)
	case isFrozen:
		return probe.Skipped("It is frozen, so it was not contacted.")
	default:
		return h.MCP.CheckServer(ctx, registry.Policy, server, tenant)
	}
}
