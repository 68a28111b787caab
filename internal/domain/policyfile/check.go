package policyfile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// credentialName matches a few short words. Most real secrets do not match, which catches one that was pasted by
// mistake.
var credentialName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,19}([_-][A-Za-z0-9]{1,20}){0,5}$`)

// checker finds the errors that decoding cannot: values that are out of range, fields that contradict each other, and
// references to entries that do not exist.
type checker struct {
	*findings
	*policy.Policy

	// These sets hold the names that are listed under mcp_servers, retention_policies, approvers and merchants.
	servers, retentions, approvers, merchants map[string]bool
	// entries collects the path of each entry that has an id.
	entries map[entryID]fieldPath
	// limitArguments lists the arguments that the limits checked so far have named.
	limitArguments []events.ValueName
}

func (c *checker) checkAll() {
	document := c.Document
	if document.Version != 1 {
		c.addf("version", "must be 1")
	}
	c.servers = unique(c, "mcp_servers", "server_id", document.MCPServers, func(s policy.MCPServer) string { return s.ServerID })
	c.retentions = unique(c, "retention_policies", "name", document.RetentionPolicies,
		func(r policy.RetentionPolicy) string { return r.Name })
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
		c.addf("limits", "has more than %d entries; one limit with per: [customer] can replace a limit for each customer", MaxLimits)
	}
	for _, credential := range credentials(document) {
		if !credentialName.MatchString(credential.name) {
			c.addf(credential.at, "must be a short name, such as crm for REMIT_SECRET_CRM, and never the secret itself")
		}
	}
	c.checkIdentityProviders()
	c.checkFlows()
	c.checkRequirements()
	c.checkAPIs()
	c.checkSpending()
	c.checkAccounting()
	c.checkObserve()
}

// each calls visit with every entry of a list, and the entry's path.
func each[T any](list fieldPath, entries []T, visit func(fieldPath, *T)) {
	for i := range entries {
		visit(list.item(i), &entries[i])
	}
}

// unique checks that the entries of a list have valid and distinct names, and returns the set of those names.
func unique[T any](c *checker, list fieldPath, field string, entries []T, nameOf func(T) string) map[string]bool {
	names := map[string]bool{}
	for i, entry := range entries {
		at := list.item(i).field(field)
		name := nameOf(entry)
		switch reason := ident.InvalidReason(name); {
		case name == "":
			c.rejectf(at, "must not be empty")
		case reason != "":
			c.rejectf(at, "%s", reason)
		default:
			c.checkListedOnce(entryID{list, name}, list.item(i), at)
		}
		names[name] = true
	}
	return names
}

// checkListedOnce records an entry's id. If an earlier entry has the same id, it reports that at idAt.
func (c *checker) checkListedOnce(id entryID, entry, idAt fieldPath) {
	if first, listed := c.entries[id]; listed {
		c.addf(idAt, "%q is listed twice; it is also at %s", id.id, c.position(c.lineOf(first)))
	} else {
		c.entries[id] = entry
	}
}

// checkReference reports a name that is not among a section's entries. It accepts "", which is a field that was left
// out.
func checkReference[T any](c *checker, at fieldPath, name, section string, entries map[string]T) {
	if _, listed := entries[name]; name == "" || listed {
		return
	}
	var names []string
	if len(c.list) < MaxFindings {
		names = slices.Sorted(maps.Keys(entries))
	}
	c.addf(at, "%q is not listed under %s%s", name, section, hint(name, names))
}

// checkReferences calls checkReference for each name in a list.
func checkReferences[T any](c *checker, at fieldPath, names []string, section string, entries map[string]T) {
	for i, name := range names {
		checkReference(c, at.item(i), name, section, entries)
	}
}

func (c *checker) checkTenant(at fieldPath, tenant *policy.Tenant) {
	if !ident.IsTenant(tenant.TenantID) {
		c.addf(at.field("tenant_id"), "must be lower-case words joined by hyphens, such as acme-eu")
	}
}

// checkScopes checks the scopes of a role, or of a rule that gives keys with the role.
func (c *checker) checkScopes(at fieldPath, scopes []string, role string) {
	for i, held := range scopes {
		here := at.item(i)
		if err := scope.Check(held); err != nil {
			c.addf(here, "%q %v", held, err)
		} else if _, access := scope.Split(held); access == scope.NeedsApproval {
			c.needsDefaultApproval(here)
			c.needSummaries(held, role)
		}
	}
}

func (c *checker) checkRole(at fieldPath, role *policy.Role) {
	c.checkScopes(at.field("scopes"), role.Scopes, role.Name)
	each(at.field("conditions"), role.Conditions, func(at fieldPath, condition *policy.RoleCondition) {
		c.checkToolPatterns(at.field("tools"), condition.Tools)
		if expression := c.checkExpression(at.field("require"), condition.Require); expression != nil {
			c.checkReadsOfAny(at.field("require"), condition.Tools, expression.Reads)
		}
	})
}

func (c *checker) checkServer(at fieldPath, server *policy.MCPServer) {
	c.checkServerURLs(at, server)
	c.checkServerSecrets(at, server)
	c.checkPerUserServer(at, server)
	if (server.Auth == policy.AuthBearer || server.Auth == policy.AuthOAuth) && server.Credential == "" {
		c.addf(at.field("credential"), "is required with auth: %s", server.Auth)
	}
	c.checkDefaults(at.field("defaults"), server.Defaults)
}

func (c *checker) checkWebhook(at fieldPath, webhook *policy.Webhook) {
	// checkURL accepts "", but a webhook needs a URL, so "" is replaced by a text that fails.
	c.checkURL(at.field("url"), cmp.Or(webhook.URL, "none"), webhookURL)
	c.require(at, "credential", webhook.Credential != "", true, "signing the events")
	id := entryID{"webhooks", webhook.URL}
	if first, listed := c.entries[id]; listed {
		c.addf(at.field("url"), "is listed twice; give the entry at %s all its events", c.position(c.lineOf(first)))
	} else {
		c.entries[id] = at
	}
}

func (c *checker) checkAmount(at fieldPath, amount *api.USD, maxAmount api.USD) {
	if amount != nil && *amount > maxAmount {
		c.addf(at, "is too large; the maximum is %s", maxAmount)
	}
}

// checkToolPatterns checks a rule's list of tools. An empty list, or an entry that matches no tool, is an error,
// because the rule would silently not do what it seems to.
func (c *checker) checkToolPatterns(at fieldPath, patterns []string) {
	if patterns != nil && len(patterns) == 0 {
		c.addf(at, "is empty; leave it out to mean every tool")
	}
	for i, pattern := range patterns {
		if err := scope.CheckToolPattern(pattern); err != nil {
			c.addf(at.item(i), "%q %v", pattern, err)
		} else if len(toolsMatching(c.Policy, pattern)) == 0 {
			checkReference(c, at.item(i), pattern, "tools", c.Tools)
		}
	}
}

// toolsMatching returns the indexes in Document.Tools of the tools that a pattern matches.
func toolsMatching(p *policy.Policy, pattern string) (indexes []int) {
	for i := range p.Document.Tools {
		if scope.Matches(pattern, p.Document.Tools[i].ToolID) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
