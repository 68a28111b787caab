package policyfile

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

var credentialName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,19}([_-][A-Za-z0-9]{1,20}){0,5}$`)

// checker finds the faults that lie between fields, and between entries.
type checker struct {
	*findings
	*policy.Policy

	servers, retentions, approvers, merchants map[string]bool
}

func (c *checker) checkAll() {
	document := c.Document
	if document.Version != 1 {
		c.addf("version", "must be 1")
	}
	c.servers = unique(c, "mcp_servers", "server_id", document.MCPServers, func(s policy.MCPServer) string { return s.ServerID })
	c.retentions = unique(c, "retention_policies", "name", document.RetentionPolicies, func(r policy.RetentionPolicy) string { return r.Name })
	c.approvers = unique(c, "approvers", "user", document.Approvers, func(a policy.Approver) string { return a.User })
	c.merchants = unique(c, "merchants", "merchant_id", document.Merchants, func(m policy.Merchant) string { return m.MerchantID })
	unique(c, "tenants", "tenant_id", document.Tenants, func(t policy.Tenant) string { return t.TenantID })
	unique(c, "roles", "name", document.Roles, func(r policy.Role) string { return r.Name })
	unique(c, "models", "model_id", document.Models, func(m policy.Model) string { return m.ModelID })
	unique(c, "tools", "tool_id", document.Tools, func(t policy.Tool) string { return t.ToolID })
	unique(c, "approval_policies", "name", document.ApprovalPolicies, func(a policy.ApprovalPolicy) string { return a.Name })
	unique(c, "limits", "name", document.Limits, func(l policy.Limit) string { return l.Name })

	each("tenants", document.Tenants, c.checkTenant)
	each("roles", document.Roles, c.checkRole)
	each("models", document.Models, c.checkModel)
	each("mcp_servers", document.MCPServers, c.checkServer)
	each("tools", document.Tools, c.checkTool)
	each("approvers", document.Approvers, c.checkApprover)
	each("approval_policies", document.ApprovalPolicies, c.checkApproval)
	each("limits", document.Limits, c.checkLimit)
	each("webhooks", document.Webhooks, c.checkWebhook)
	if len(document.Limits) > MaxLimits {
		c.addf("limits", "has more than %d entries; one limit with per: [customer] can stand for many", MaxLimits)
	}
	for _, credential := range credentials(document) {
		if !credentialName.MatchString(credential.name) {
			c.addf(credential.at, "must be a short name, such as crm for REMIT_SECRET_CRM, and never the secret itself")
		}
	}
	c.checkSpending()
}

func each[T any](list place, entries []T, visit func(place, *T)) {
	for i := range entries {
		visit(list.item(i), &entries[i])
	}
}

// unique checks the names of a list's entries, and returns them.
func unique[T any](c *checker, list place, field string, entries []T, nameOf func(T) string) map[string]bool {
	names := map[string]bool{}
	for i, entry := range entries {
		at, name := list.item(i).field(field), nameOf(entry)
		switch fault := ident.Fault(name); {
		case name == "":
			c.unreadablef(at, "must not be empty")
		case fault != "":
			c.unreadablef(at, "%s", fault)
		case names[name]:
			c.addf(at, "%q is listed twice", name)
		}
		names[name] = true
	}
	return names
}

// refers checks that a name, if there is one, is that of an entry in a section.
func refers[T any](c *checker, at place, name, section string, entries map[string]T) {
	if _, listed := entries[name]; name == "" || listed {
		return
	}
	var names []string
	if len(c.list) < MaxFindings {
		names = slices.Sorted(maps.Keys(entries))
	}
	c.addf(at, "%q is not listed under %s%s", name, section, hint(name, names))
}

func allRefer[T any](c *checker, at place, names []string, section string, entries map[string]T) {
	for i, name := range names {
		refers(c, at.item(i), name, section, entries)
	}
}

func (c *checker) checkTenant(at place, tenant *policy.Tenant) {
	if !ident.IsTenant(tenant.TenantID) {
		c.addf(at.field("tenant_id"), "must be lower-case words joined by hyphens, such as acme-eu")
	}
}

func (c *checker) checkRole(at place, role *policy.Role) {
	for i, held := range role.Scopes {
		here := at.field("scopes").item(i)
		if err := scope.Check(held); err != nil {
			c.addf(here, "%q %v", held, err)
		} else if _, access := scope.Split(held); access == scope.NeedsApproval {
			c.needsDefaultApproval(here)
			c.needSummaries(held, role.Name)
		}
	}
	each(at.field("conditions"), role.Conditions, func(at place, condition *policy.RoleCondition) {
		c.checkToolPatterns(at.field("tools"), condition.Tools)
		if expression := c.checkExpression(at.field("require"), condition.Require); expression != nil {
			c.checkReadsOfAny(at.field("require"), condition.Tools, expression.Reads)
		}
	})
}

func (c *checker) checkServer(at place, server *policy.MCPServer) {
	c.checkURL(at.field("url"), server.URL)
	c.checkURL(at.field("token_url"), server.TokenURL)
	if server.Auth != "" && server.Auth != "none" && server.Credential == "" {
		c.addf(at.field("credential"), "is required with auth: %s", server.Auth)
	}
}

func (c *checker) checkWebhook(at place, webhook *policy.Webhook) {
	c.checkURL(at.field("url"), cmp.Or(webhook.URL, "none"))
	c.require(at, "credential", webhook.Credential != "", true, "signing")
	if c.Webhook(webhook.URL) != webhook {
		c.addf(at.field("url"), "is listed twice; give one entry all its events")
	}
}

func (c *checker) checkAmount(at place, amount *api.USD, most api.USD) {
	if amount != nil && *amount > most {
		c.addf(at, "is too large; the most is %s", most)
	}
}

func (c *checker) checkURL(at place, address string) {
	switch parsed, err := url.Parse(address); {
	case address == "":
	case err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "":
		c.addf(at, "must be an address that starts with https:// or http://")
	case parsed.User != nil:
		c.addf(at, "must not hold a user or password, since a policy can never be erased; name a credential instead")
	}
}

// checkToolPatterns refuses a list that names no tool, since a rule on it would silently do nothing.
func (c *checker) checkToolPatterns(at place, patterns []string) {
	if patterns != nil && len(patterns) == 0 {
		c.addf(at, "is empty; leave it out to mean every tool")
	}
	for i, pattern := range patterns {
		if err := scope.CheckToolPattern(pattern); err != nil {
			c.addf(at.item(i), "%q %v", pattern, err)
		} else if len(toolsMatching(c.Policy, pattern)) == 0 {
			refers(c, at.item(i), pattern, "tools", c.Tools)
		}
	}
}

func toolsMatching(p *policy.Policy, pattern string) (indexes []int) {
	for i := range p.Document.Tools {
		if scope.Matches(pattern, p.Document.Tools[i].ToolID) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
