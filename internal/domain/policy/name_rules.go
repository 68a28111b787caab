package policy

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/scope"
)

// NameRule is a rule that depends on a call's user, customer, workspace or agent. A call can assert these names without
// proof, but such a rule honors only a trusted name.
type NameRule struct {
	// Name is the name that the rule depends on.
	Name Dimension
	// Matches is true for a limit that matches a user, which a call with any other name escapes.
	Matches bool
	// Rule describes the rule for a message, as in "the limit daily-cost".
	Rule string
	// Section and ID identify the entry that has the rule.
	Section, ID string
	// AppliesTo reports whether a key can make a call that the rule applies to. The scopes include those of the key's
	// role.
	AppliesTo func(role string, scopes scope.Set) bool
}

// NameRules lists the policy's NameRules, so that an operator can be warned of keys that meet one without stating the
// name.
func (p *Policy) NameRules() (rules []NameRule) {
	add := func(section, id, rule string, names []Dimension, appliesTo func(string, scope.Set) bool) {
		for _, name := range names {
			if slices.Contains([]Dimension{PerUser, PerCustomer, PerWorkspace, PerAgent}, name) {
				rules = append(rules, NameRule{Name: name, Rule: rule, Section: section, ID: id, AppliesTo: appliesTo})
			}
		}
	}
	for i := range p.Document.Limits {
		limit := &p.Document.Limits[i]
		counts := func(role string, scopes scope.Set) bool { return p.canCountIn(limit, role, scopes) }
		add("limits", limit.Name, "the limit "+limit.Name, limit.Per, counts)
		if limit.Match.User != "" {
			rules = append(rules, NameRule{
				Name: PerUser, Matches: true, Rule: "the limit " + limit.Name, Section: "limits", ID: limit.Name, AppliesTo: counts,
			})
		}
	}
	for _, listed := range p.Document.Tools {
		tool := p.Tools[listed.ToolID]
		calls := func(role string, scopes scope.Set) bool { return p.canCall(tool, role, scopes) }
		if tool.AllowedUsers != nil {
			add("tools", tool.ToolID, "the allowed_users of "+tool.ToolID, []Dimension{PerUser}, calls)
		}
		if tool.AllowedAgents != nil {
			add("tools", tool.ToolID, "the allowed_agents of "+tool.ToolID, []Dimension{PerAgent}, calls)
		}
		for _, condition := range tool.Conditions {
			add("tools", tool.ToolID, "a condition of "+tool.ToolID, p.namesIn(condition.Require), calls)
		}
		if approval := tool.Approval; approval != nil {
			add("approval_policies", approval.Name, "the approval policy "+approval.Name, p.namesOf(approval), calls)
		}
	}
	for _, owner := range p.Document.Roles {
		hasRole := func(role string, _ scope.Set) bool { return role == owner.Name }
		for _, condition := range owner.Conditions {
			add("roles", owner.Name, "a condition of the role", p.namesIn(condition.Require), hasRole)
		}
	}
	if approval := p.ApprovalFor(nil); approval != nil && approval.AsksRequester() {
		add("approval_policies", approval.Name, "the approval policy "+approval.Name, []Dimension{PerUser}, p.canAskByDefault)
	}
	return append(rules, p.flowNameRules()...)
}

// namesIn returns the names that a CEL expression reads.
func (p *Policy) namesIn(source string) (names []Dimension) {
	if source == "" {
		return nil
	}
	expression, err := p.Expression(source)
	if err == nil && expression.ReadsUser {
		names = append(names, PerUser)
	}
	if err == nil && expression.ReadsAgent {
		names = append(names, PerAgent)
	}
	return names
}

// namesOf returns the dimensions that an approval policy depends on.
func (p *Policy) namesOf(approval *ApprovalPolicy) []Dimension {
	names := p.namesIn(approval.When)
	if approval.AsksRequester() {
		names = append(names, PerUser)
	}
	if approval.AfterCalls != nil {
		names = append(names, approval.AfterCalls.Per...)
	}
	return names
}

// canCall reports whether a key's role and scopes let it call a tool, with or without approval.
func (p *Policy) canCall(tool *ToolRules, roleName string, scopes scope.Set) bool {
	if role := p.Roles[roleName]; role != nil && role.AllowedRiskTiers != nil && !slices.Contains(role.AllowedRiskTiers, tool.RiskTier) {
		return false
	}
	return !slices.ContainsFunc(tool.Scopes, func(needed string) bool {
		access := scopes.Access(needed)
		return access == scope.None || access == scope.Blocked
	})
}

// canCountIn reports whether a key can make any call that a limit counts.
func (p *Policy) canCountIn(limit *Limit, role string, scopes scope.Set) bool {
	if !limit.coversRole(role) {
		return false
	}
	if limit.CountsTool("") && (scopes.Has(scope.ModelChat) || scopes.Has(scope.ModelEmbeddings)) {
		return true
	}
	for _, tool := range p.Tools {
		if limit.CountsTool(tool.ToolID) && p.canCall(tool, role, scopes) {
			return true
		}
	}
	return false
}

// canAskByDefault reports whether a key can need an approval under the default approval policy: for a purchase, for a
// scope that ends in _requires_approval, or to extend a limit.
func (p *Policy) canAskByDefault(role string, scopes scope.Set) bool {
	for _, held := range scopes {
		if _, access := scope.Split(held); held == scope.SpendRequest || access == scope.NeedsApproval {
			return true
		}
	}
	return slices.ContainsFunc(p.limits, func(counter *Counter) bool {
		return counter.OnLimit == OnLimitAskApproval && p.canCountIn(counter.Limit, role, scopes)
	})
}
