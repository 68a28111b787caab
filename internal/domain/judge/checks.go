package judge

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// check is one test that a call must pass.
type check struct {
	// name is what an explanation calls the check. It is the policy's field, where there is one.
	name string
	run  func(*evaluation) *Denial
	// hard is set if observing does not let a call past the check. No hard check reads the arguments.
	hard bool
	// needsModel is set if the check reads the model's entry, and so cannot be made for an unlisted model that has none.
	needsModel bool
	place      placeFunc
}

// The names of the checks that an explanation treats specially.
const schemaCheck, requestCheck, conditionsCheck = "input_schema", "request", "conditions"

// These list the checks of each kind of call, in order. Those that read the arguments can be slow, and come last.
var (
	commonChecks = []check{
		{name: "freezes", run: (*evaluation).checkFreezes, hard: true, place: outsidePolicy},
		{name: "tenant", run: (*evaluation).checkTenant, hard: true, place: (*evaluation).tenantEntry},
		{name: "role", run: (*evaluation).checkRole, hard: true, place: (*evaluation).roleEntry},
	}
	toolChecks = slices.Concat(commonChecks, []check{
		{name: "tool", run: (*evaluation).checkToolListed, place: (*evaluation).toolEntry},
		{name: "spelling", run: (*evaluation).checkToolSpelling, hard: true, place: (*evaluation).toolSpelling},
		{name: "enabled", run: (*evaluation).checkEnabled,
			place: toolField("enabled", func(t *policy.ToolRules) bool { return t.Enabled != nil })},
		{name: "blocked", run: (*evaluation).checkBlocked, hard: true, place: (*evaluation).blockedField},
		{name: "scopes", run: (*evaluation).checkToolScopes, place: (*evaluation).scopesField},
		{name: "allowed_risk_tiers", run: (*evaluation).checkRiskTier, place: (*evaluation).riskTiersField},
		{name: "allowed_tenants", run: (*evaluation).checkToolTenants, hard: true,
			place: toolField("allowed_tenants", func(t *policy.ToolRules) bool { return t.AllowedTenants != nil })},
		{name: "allowed_teams", run: (*evaluation).checkTeams,
			place: toolField("allowed_teams", func(t *policy.ToolRules) bool { return t.AllowedTeams != nil })},
		{name: "verified_names", run: (*evaluation).checkVerified, place: (*evaluation).verifiedField},
		{name: "allowed_users", run: (*evaluation).checkUsers,
			place: toolField("allowed_users", func(t *policy.ToolRules) bool { return t.AllowedUsers != nil })},
		{name: "allowed_agents", run: (*evaluation).checkAgents,
			place: toolField("allowed_agents", func(t *policy.ToolRules) bool { return t.AllowedAgents != nil })},
		{name: "allowed_models", run: (*evaluation).checkChoosingModel,
			place: toolField("allowed_models", func(t *policy.ToolRules) bool { return t.AllowedModels != nil })},
		{name: "schema_hash", run: (*evaluation).checkPin, hard: true, place: (*evaluation).pinField},
		{name: schemaCheck, run: (*evaluation).checkSchema,
			place: toolField("input_schema", func(t *policy.ToolRules) bool { return t.InputSchema != nil })},
		{name: requestCheck, run: (*evaluation).checkRequest,
			place: toolField("request", func(t *policy.ToolRules) bool { return t.Request != nil })},
		{name: conditionsCheck, run: (*evaluation).checkConditions}, // each condition has its own place
	})
	modelChecks = slices.Concat(commonChecks, []check{
		{name: "model", run: (*evaluation).checkModelListed, place: (*evaluation).modelEntry},
		{name: "spelling", run: (*evaluation).checkModelSpelling, hard: true, needsModel: true, place: (*evaluation).modelSpelling},
		{name: "scopes", run: (*evaluation).checkModelScope, place: (*evaluation).scopesField},
		{name: "allowed_tenants", run: (*evaluation).checkModelTenants, hard: true, needsModel: true,
			place: modelField("allowed_tenants", func(m *policy.Model) bool { return m.AllowedTenants != nil })},
		{name: "allowed_roles", run: (*evaluation).checkModelRoles, needsModel: true,
			place: modelField("allowed_roles", func(m *policy.Model) bool { return m.AllowedRoles != nil })},
		{name: "operation", run: (*evaluation).checkOperation, hard: true, needsModel: true,
			place: modelField("max_output_tokens", func(m *policy.Model) bool { return m.MaxOutputTokens == 0 })},
		{name: "max_output_tokens", run: (*evaluation).checkOutputCap, needsModel: true,
			place: modelField("max_output_tokens", func(m *policy.Model) bool { return m.MaxOutputTokens > 0 })},
	})
	purchaseChecks = slices.Concat(commonChecks, []check{
		{name: "spending", run: (*evaluation).checkPurchase, hard: true, place: (*evaluation).merchantEntry},
	})
)

func (e *evaluation) checks() []check {
	switch e.call.Operation {
	case "":
		return toolChecks
	case api.OperationSpend:
		return purchaseChecks
	default:
		return modelChecks
	}
}

// checkCall returns the denial of the first check that the call fails, or nil.
func (e *evaluation) checkCall() *Denial {
	for _, check := range e.checks() {
		if denied := check.run(e); denied != nil {
			return denied
		}
	}
	return nil
}

// checkHard is checkCall with the hard checks alone.
func (e *evaluation) checkHard() *Denial {
	for _, check := range e.checks() {
		if !check.hard {
			continue
		}
		if denied := check.run(e); denied != nil {
			return denied
		}
	}
	return nil
}
