package doctor

import (
	"context"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/probe"
)

// access is the address of an entry and the variable of its credential, which is "" if it needs none.
type access struct {
	address  policy.Address
	variable string
}

// entry is a model, a tool or an API.
type entry interface {
	AddressFor(tenant string) policy.Address
	SecretVariableFor(tenant string) string
}

// accessesOf returns the distinct ways in which an entry is called for the tenants that may use it.
func accessesOf(rules *policy.Policy, allowed policy.AllowList, called entry) (accesses []access) {
	for _, tenant := range rules.Document.Tenants {
		if allowed.Allows(tenant.TenantID) {
			accesses = append(accesses, access{called.AddressFor(tenant.TenantID), called.SecretVariableFor(tenant.TenantID)})
		}
	}
	return slices.Compact(accesses)
}

// apiChecks returns one check for each server and credential of the internal APIs that Remit calls itself. Only a tool
// call could show that a server accepts its credential, so the credential is not sent.
func (h *Handler) apiChecks(rules *policy.Policy) (checks []probe.Check) {
	seen := map[[2]string]bool{}
	add := func(accesses []access) {
		for _, used := range accesses {
			name := probe.NameOf(used.address)
			if !seen[[2]string{name, used.variable}] {
				seen[[2]string{name, used.variable}] = true
				run := func(ctx context.Context) probe.Result { return h.checkAPI(ctx, used.address, used.variable) }
				checks = append(checks, probe.Check{Group: probe.APIs, Name: name, Run: run})
			}
		}
	}
	for _, server := range rules.Document.APIServers {
		add(accessesOf(rules, rules.Document.TenantsOf(&server), &server))
	}
	for i := range rules.Document.Tools {
		tool := rules.Tools[rules.Document.Tools[i].ToolID]
		if tool.ServerURL != "" && (tool.Enabled == nil || *tool.Enabled) {
			add(accessesOf(rules, tool.AllowedTenants, tool))
		}
	}
	return checks
}

// checkAPI checks an internal API's server. The variable is "" if it needs no credential.
func (h *Handler) checkAPI(ctx context.Context, address policy.Address, variable string) probe.Result {
	if variable != "" && h.Getenv(variable) == "" {
		return probe.Unset(variable, serviceName)
	}
	found := probe.ReachAddress(ctx, address, h.Getenv, serviceName)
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
