package judge

import (
	"slices"

	"github.com/remit-gateway/remit/api"
)

// check is one test that a call must pass.
type check struct {
	// name is what an explanation calls the check. It is the policy's field, where there is one.
	name string
	run  func(*evaluation) *Denial
	// hard is set if observing does not let a call past the check. No hard check reads the arguments.
	hard bool
}

// These list the checks of each kind of call, in order. Those that read the arguments can be slow, and come last.
var (
	commonChecks = []check{
		{name: "freezes", run: (*evaluation).checkFreezes, hard: true},
		{name: "tenant", run: (*evaluation).checkTenant, hard: true},
		{name: "role", run: (*evaluation).checkRole, hard: true},
	}
	toolChecks = slices.Concat(commonChecks, []check{
		{name: "tool", run: (*evaluation).checkToolListed},
		{name: "spelling", run: (*evaluation).checkToolSpelling, hard: true},
		{name: "enabled", run: (*evaluation).checkEnabled},
		{name: "blocked", run: (*evaluation).checkBlocked, hard: true},
		{name: "scopes", run: (*evaluation).checkToolScopes},
		{name: "allowed_risk_tiers", run: (*evaluation).checkRiskTier},
		{name: "allowed_tenants", run: (*evaluation).checkToolTenants, hard: true},
		{name: "allowed_teams", run: (*evaluation).checkTeams},
		{name: "verified_names", run: (*evaluation).checkVerified},
		{name: "allowed_users", run: (*evaluation).checkUsers},
		{name: "allowed_agents", run: (*evaluation).checkAgents},
		{name: "allowed_models", run: (*evaluation).checkChoosingModel},
		{name: "schema_hash", run: (*evaluation).checkPin, hard: true},
		{name: "input_schema", run: (*evaluation).checkSchema},
		{name: "conditions", run: (*evaluation).checkConditions},
	})
	modelChecks = slices.Concat(commonChecks, []check{
		{name: "model", run: (*evaluation).checkModelListed},
		{name: "spelling", run: (*evaluation).checkModelSpelling, hard: true},
		{name: "scopes", run: (*evaluation).checkModelScope},
		{name: "allowed_tenants", run: (*evaluation).checkModelTenants, hard: true},
		{name: "allowed_roles", run: (*evaluation).checkModelRoles},
		{name: "operation", run: (*evaluation).checkOperation, hard: true},
		{name: "max_output_tokens", run: (*evaluation).checkOutputCap},
	})
	purchaseChecks = slices.Concat(commonChecks, []check{
		{name: "spending", run: (*evaluation).checkPurchase, hard: true},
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
