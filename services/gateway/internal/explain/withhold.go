package explain

import (
	"slices"

	"github.com/remit-gateway/remit/api"
)

const withheldMessage = "The policy does not let this key make this call. An operator can see why, with remit explain."

// aboutTheKey names the checks whose results say nothing about the tool or the model.
var aboutTheKey = []string{"key", "tenant", "role"}

// byLedger names the checks that the ledger makes. A real decision tells an agent their results too.
var byLedger = []string{"limit", "delegation", "disputes", "requires"}

// forAgent reduces an explanation to what a key may learn without leaving a record: the decision, and what its limits
// have left. Every tool and model that the key cannot call gets the same answer, so that it cannot find out which exist.
func forAgent(full api.Explanation, asked *api.ExplainRequest) api.Explanation {
	told := api.Explanation{Decision: full.Decision, Caller: full.Caller, RegistryVersion: full.RegistryVersion}
	if asked.Tool != "" {
		told.Unknown = []string{argumentsUnknown}
	}
	if slices.ContainsFunc(full.Checks, isOutOfReach) {
		switch full.Decision {
		case api.Allow:
			told.Would = &api.Would{Decision: api.Deny, Reason: api.ReasonWithheld, Message: withheldMessage}
		case api.Deny:
			told.Reason, told.Message = api.ReasonWithheld, withheldMessage
		default:
			told.Reason = full.Reason
		}
		return told
	}

	told.Reason, told.Message, told.Limit, told.Would, told.Reduced = full.Reason, full.Message, full.Limit, full.Would, full.Reduced
	for _, check := range full.Checks {
		stops := check.Reason != ""
		if !stops && !slices.Contains(aboutTheKey, check.Name) && !slices.Contains(byLedger, check.Name) {
			continue
		}
		shown := api.Check{Name: check.Name, Result: check.Result, Reason: check.Reason, Message: check.Message}
		if check.Budget != nil {
			shown.Budget = &api.Budget{Remaining: check.Budget.Remaining, Tenant: check.Budget.Tenant}
		}
		told.Checks = append(told.Checks, shown)
	}
	return told
}

// isOutOfReach reports whether a check of the tool or the model denies the call, or would if it were not observed.
func isOutOfReach(check api.Check) bool {
	denies := check.Reason != "" && check.Reason != api.ReasonApprovalRequired && check.Reason != api.ReasonFrozen
	return denies && !slices.Contains(aboutTheKey, check.Name) && !slices.Contains(byLedger, check.Name)
}

// withoutForeignRules cuts an explanation short if its tool or model is only for other tenants, and reports whether it
// has. An operator who is confined to one tenant must not learn the rules of another's.
func withoutForeignRules(full api.Explanation) (confined api.Explanation, isForeign bool) {
	at := slices.IndexFunc(full.Checks, func(check api.Check) bool {
		return check.Name == "allowed_tenants" && check.Result == api.CheckFailed
	})
	if at >= 0 {
		full.Checks = full.Checks[:at+1]
	}
	return full, at >= 0
}
