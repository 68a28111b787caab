package scenario

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// This file only finds where the policy has the rules that an answer and its checks name. It judges nothing.

var currencies = api.PolicyPlace{Section: "spending", Field: "currencies"}

// rule returns the rule at a place, with its file and line.
func (v *coverage) rule(place api.PolicyPlace, text string) Rule {
	position, _ := v.file.LocatePlace(place)
	return Rule{Place: place.String(), File: position.File, Line: position.Line, Text: strings.Join(strings.Fields(text), " ")}
}

// deciding returns the rules that have stopped, held or changed a call, or would have if it were not observed. It
// returns nil for a plain allow. The call must still have the rules of its previous answer.
func (v *coverage) deciding(c *call, checks func() []api.Check) []Rule {
	reason, limit := c.decision.Reason, c.decision.Limit
	if would := c.decision.Would; would != nil {
		reason, limit = would.Reason, would.Limit
	}
	switch {
	case reason == "" && c.decision.ApprovalID != "", reason == api.ReasonApprovalDenied, reason == api.ReasonApprovalExpired:
		return c.rules
	case reason == "":
		return v.lowering(c)
	case c.step.Spend != nil:
		return v.ofPurchase(c, reason)
	case isCap(limit):
		return nil
	case limit != "":
		return []Rule{v.limitRule(limit)}
	case reason == api.ReasonApprovalRequired:
		return v.asking(c, checks())
	}
	for _, check := range checks() {
		if check.Reason == reason && check.Place.Section != "" {
			return []Rule{v.checkRule(c, check)}
		}
	}
	return nil
}

// lowering returns the limits that have lowered an allowed call's arguments, which are those that it has used up.
func (v *coverage) lowering(c *call) (rules []Rule) {
	if c.decision.Arguments == nil {
		return nil
	}
	for _, left := range c.decision.Limits {
		usedUp := isZero(left.RemainingUSD) || isZero(left.RemainingCalls) || isZero(left.RemainingLoopDepth) ||
			isZero(left.RemainingRepeats) || left.RemainingSum != nil // a lowered number may leave some of a sum
		if usedUp && !isCap(left.Name) && v.policy.Counters[left.Name].OnLimit == policy.OnLimitReduce {
			rules = append(rules, v.limitRule(left.Name))
		}
	}
	return rules
}

// isCap reports whether a limit is a sub-agent's cap, which is no rule of the policy.
func isCap(limit string) bool {
	_, found := policy.CappedKey(limit)
	return found
}

func isZero[T ~int64](amount *T) bool { return amount != nil && *amount == 0 }

// asking returns the rule that makes a tool call need approval, and then the approval policy that says who is asked.
func (v *coverage) asking(c *call, checks []api.Check) (rules []Rule) {
	approval := v.policy.ApprovalFor(v.policy.RulesFor(c.intent.Tool))
	at := slices.IndexFunc(checks, func(check api.Check) bool {
		return check.Reason == api.ReasonApprovalRequired && check.Place.Section != "flows"
	})
	rules = v.askingForFlows(c, checks)
	switch {
	case at < 0 && rules != nil:
		return rules
	case at >= 0 && checks[at].Place.Section != "":
		rules = append(rules, v.checkRule(c, checks[at]))
	case at < 0 && approval != nil:
		rules = append(rules, v.limitRule(approval.Name+":after_calls"))
	}
	if approval != nil && !slices.Contains(rules, v.approvalRule(approval.Name)) {
		rules = append(rules, v.approvalRule(approval.Name))
	}
	return rules
}

// ofPurchase returns the rules that give a purchase a reason. The terms of a task are not in the policy.
func (v *coverage) ofPurchase(c *call, reason api.Reason) []Rule {
	switch {
	case reason == api.ReasonApprovalRequired:
		return []Rule{v.rule(currencies, "approval_above_minor"), v.approvalRule(policy.DefaultApprovalPolicy)}
	case reason == api.ReasonLimitReached:
		return []Rule{v.rule(currencies, c.decision.Limit)}
	case reason == api.ReasonCurrencyMismatch:
		return []Rule{v.rule(currencies, "")}
	case reason == api.ReasonMerchantNotAllowed:
		return []Rule{v.rule(api.PolicyPlace{Section: "merchants"}, "")}
	case reason == api.ReasonMissingScope && c.key.Role != "":
		return []Rule{v.rule(api.PolicyPlace{Section: "roles", ID: c.key.Role, Field: "scopes"}, "")}
	default:
		return nil
	}
}

// allowing returns the rules that could have stopped a call and did not: its scope, its conditions and its approval
// policy's when.
func (v *coverage) allowing(c *call, checks []api.Check) (rules []Rule) {
	for _, check := range checks {
		if check.Result == api.CheckPassed && check.Place.Section != "" && (check.Name == "scopes" || check.Rule != "") {
			rules = append(rules, v.checkRule(c, check))
		}
	}
	return rules
}

// checkRule returns the rule of a check. If that is a role's list of scopes, it looks for the one that applies.
func (v *coverage) checkRule(c *call, check api.Check) Rule {
	role, tool := v.policy.Roles[check.Place.ID], v.policy.Tools[c.intent.Tool]
	if check.Place.Field != "scopes" || role == nil || tool == nil || check.Reason == api.ReasonMissingScope {
		return v.rule(check.Place, check.Rule)
	}
	wanted := scope.Granted
	switch check.Reason {
	case api.ReasonToolBlocked:
		wanted = scope.Blocked
	case api.ReasonApprovalRequired:
		wanted = scope.NeedsApproval
	}
	names := slices.Concat(tool.Scopes, []string{scope.ToolPrefix + tool.ToolID})
	for i, held := range role.Scopes {
		if slices.ContainsFunc(names, func(name string) bool { return scope.Set{held}.Access(name) == wanted }) {
			return v.scopeRule(role, i)
		}
	}
	return v.rule(check.Place, "")
}

func (v *coverage) scopeRule(role *policy.Role, index int) Rule {
	return v.rule(api.PolicyPlace{Section: "roles", ID: role.Name, Field: "scopes", Index: &index}, role.Scopes[index])
}

func (v *coverage) approvalRule(name string) Rule {
	return v.rule(api.PolicyPlace{Section: "approval_policies", ID: name}, "")
}

// limitRule returns the rule of a counter. One that a tool or an approval policy implies is named id:field.
func (v *coverage) limitRule(name string) Rule {
	id, field, implied := strings.Cut(name, ":")
	switch {
	case !implied:
		return v.rule(api.PolicyPlace{Section: "limits", ID: name}, "")
	case field == "after_calls":
		return v.rule(api.PolicyPlace{Section: "approval_policies", ID: id, Field: field}, "")
	default:
		return v.rule(api.PolicyPlace{Section: "tools", ID: id, Field: field}, "")
	}
}
