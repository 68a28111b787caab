package policyfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Environment is what warnings depend on besides the file itself.
type Environment struct {
	Now time.Time
	// Current is the policy that the file would replace.
	Current *policy.Policy
	// IsSet reports whether an environment variable has a value.
	IsSet func(variable string) bool
}

// warner collects the warnings about a file that has no errors.
type warner struct {
	*findings
	*policy.Policy
	Environment

	backstops []*policy.Counter
}

// Warnings lists what is valid in the file, but risky or probably a mistake.
func (f *File) Warnings(env Environment) []api.Finding {
	found := &findings{sources: f.sources, list: slices.Clone(f.catalogWarnings)}
	w := &warner{findings: found, Policy: f.Policy, Environment: env, backstops: backstops(f.Policy)}
	each("roles", w.Document.Roles, w.warnAboutRole)
	each("identity_providers", w.Document.IdentityProviders, w.warnAboutProvider)
	each("models", w.Document.Models, w.warnAboutModel)
	each("mcp_servers", w.Document.MCPServers, w.warnAboutServer)
	each("tools", w.Document.Tools, w.warnAboutTool)
	each("tools", w.Document.Tools, w.warnAboutRequirements)
	each("limits", w.Document.Limits, func(at fieldPath, limit *policy.Limit) { w.warnAboutReset(at, limit.Name) })
	each("approval_policies", w.Document.ApprovalPolicies, func(at fieldPath, approval *policy.ApprovalPolicy) {
		w.warnAboutReset(at, approval.Name+":after_calls")
	})
	each("observe", w.Document.Observe, w.warnAboutObserve)
	w.warnAboutLetterCase()
	w.warnAboutFlows()
	w.warnAboutCredentials()
	w.warnAboutSpending()
	return w.sorted()
}

func (w *warner) warnAboutRole(at fieldPath, role *policy.Role) {
	makesCalls := false
	for i, held := range role.Scopes {
		pattern, access := scope.Split(held)
		makesCalls = makesCalls || !scope.IsOperator(held)
		switch tools, isTool := strings.CutPrefix(pattern, scope.ToolPrefix); {
		case !isTool:
			continue
		case tools == "*" && access == scope.Granted && role.AllowedRiskTiers == nil:
			w.addf(at.field("scopes").item(i), "grants every tool, also those registered later")
		case w.Tools[tools] == nil && !w.anyToolNeeds(pattern):
			w.addf(at.field("scopes").item(i), "%s matches no tool", held)
		}
	}
	if makesCalls && slices.ContainsFunc(role.Scopes, scope.RaisesLimits) {
		w.addf(at.field("scopes"), "has both agent and operator scopes, so an agent with such a key could raise its own limits")
	}
}

// anyToolNeeds reports whether a scope's pattern matches any tool, by the tool's id or by its required_scopes.
func (w *warner) anyToolNeeds(pattern string) bool {
	for _, tool := range w.Tools {
		if scope.Matches(pattern, scope.ToolPrefix+tool.ToolID) || (scope.Set{pattern}).Access(tool.Scopes[0]) != scope.None ||
			slices.Contains(tool.Scopes, pattern) {
			return true
		}
	}
	return false
}

func (w *warner) warnAboutServer(at fieldPath, server *policy.MCPServer) {
	if stale := server.StaleReview(w.Now); stale != "" {
		w.addf(at.field("last_reviewed"), "%s", stale)
	}
	if server.Version == "" {
		w.addf(at.field("version"), "is left out, so %s may be any version", server.ServerID)
	}
	switch {
	case server.IsPerUser():
	case server.Auth == policy.AuthOAuth && server.TokenURL == "":
		w.addf(at.field("token_url"), "is left out, so Remit cannot sign in to %s", server.ServerID)
	case server.URL != "" && server.Credential != "" && server.Auth != policy.AuthBearer && server.Auth != policy.AuthOAuth:
		w.addf(at.field("credential"), "is not sent without auth: bearer or oauth_client_credentials")
	}
}

func (w *warner) warnAboutTool(at fieldPath, tool *policy.Tool) {
	if tool.Enabled != nil && !*tool.Enabled {
		return
	}
	if offer := tool.Offer(); offer != policy.OffersNothing && w.Listed(offer, tool.ListedName()) == nil {
		w.addf(at.field("tool_id"), "is not offered over MCP, because another tool would also be listed as %s", tool.ListedName())
	}
	if tool.RiskTier.High() && tool.ApprovalPolicy == policy.NoApprovalPolicy {
		w.addf(at.field("approval_policy"), "%s has the risk tier %s, and runs without approval", tool.ToolID, tool.RiskTier)
	}
	approval := w.Tools[tool.ToolID].Approval
	asksInSlack := (approval != nil && approval.SlackChannel != "") || w.asksInSlackForFlow(w.Tools[tool.ToolID])
	handlesSecrets := tool.DataClassification == "secrets" || tool.DataClassification == "credentials"
	showsArguments := len(tool.VisibleArguments)+len(tool.EditableArguments) > 0 || policy.Placeholder.MatchString(tool.Summary)
	if asksInSlack && handlesSecrets && showsArguments {
		w.addf(at.field("data_classification"),
			"%s handles %s, and Slack is sent each argument that its summary, visible_arguments or editable_arguments name",
			tool.ToolID, tool.DataClassification)
	}
	if tool.Hold() > 0 {
		w.warnAboutNoBackstop(at, tool.ToolID, tool.ToolID, tool.AllowedTenants)
	} else if tool.MaxCostPerCallUSD != nil {
		w.addf(at.field("max_cost_per_call_usd"), "is 0, so nothing is held for the costs that %s reports", tool.ToolID)
	}
}

func (w *warner) warnAboutSpending() {
	each("spending.currencies", cmp.Or(w.Document.Spending, new(policy.Spending)).Currencies, func(at fieldPath, currency *policy.Currency) {
		if _, known := money.Digits(currency.Currency); !known {
			w.addf(at.field("currency"), "%s is not an ISO 4217 currency, so no task can be opened in it", currency.Currency)
		} else if currency.MaxPerTenantDayMinor == nil {
			w.addf(at, "has no max_per_tenant_day_minor, so only each task's budget bounds what is spent in %s", currency.Currency)
		}
	})
	for _, section := range w.Rails.Sections() {
		for _, field := range section.Warnings {
			w.addf(fieldPath(section.PathOf(field.Path)), "%s", field.Text)
		}
	}
}

// warnAboutReset warns if the counter with a name gets a new ID, because its count then starts again at zero.
func (w *warner) warnAboutReset(at fieldPath, name string) {
	switch before, after := w.Current.Counters[name], w.Counters[name]; {
	case before == nil || after == nil || before.ID == after.ID:
	case before.Sum != after.Sum:
		w.addf(at, "%s has a different sum than before, so its count resets to zero", name)
	default:
		w.addf(at, "%s has a different per, window or time_zone than before, so its count resets to zero", name)
	}
}

// warnAboutCredentials warns once about each environment variable that the policy needs and that is not set.
func (w *warner) warnAboutCredentials() {
	tenants := slices.Sorted(maps.Keys(w.Tenants))
	reported := map[string]bool{}
	for _, credential := range credentials(w.Document) {
		owners := []string{""}
		if credential.perTenant {
			owners = slices.DeleteFunc(slices.Clone(tenants), func(tenant string) bool { return !credential.tenants.Allows(tenant) })
		}
		for _, tenant := range owners {
			variable := policy.SecretVariable(credential.name, tenant)
			if reported[variable] || w.IsSet(variable) {
				continue
			}
			reported[variable] = true
			if policy.NamesSecretFile(variable) {
				w.addf(credential.at, "%s would name the file of another credential, so anything that needs this one will fail; "+
					"rename it, or give the path of its own file in %[1]s_FILE", variable)
			} else {
				w.addf(credential.at, "%s is not set where Remit runs, so anything that needs this credential will fail", variable)
			}
		}
	}
}
