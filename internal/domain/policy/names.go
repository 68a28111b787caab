package policy

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/scope"
)

// NameRule is a rule that goes by a name which a call can assert: its user, customer, workspace or agent.
type NameRule struct {
	Name Dimension
	// Rule says which, in words.
	Rule string
	// AppliesTo reports whether a key with this role and these scopes, its role's included, can make a call that the rule judges.
	AppliesTo func(role string, scopes scope.Set) bool
}

// NameRules returns the rules in which an asserted name counts for nothing.
func (p *Policy) NameRules() (rules []NameRule) {
	add := func(rule string, names []Dimension, appliesTo func(string, scope.Set) bool) {
		for _, name := range names {
			if slices.Contains([]Dimension{PerUser, PerCustomer, PerWorkspace, PerAgent}, name) {
				rules = append(rules, NameRule{name, rule, appliesTo})
			}
		}
	}
	for i := range p.Document.Limits {
		limit := &p.Document.Limits[i]
		add("the limit "+limit.Name, limit.Per, func(role string, scopes scope.Set) bool { return p.canCountIn(limit, role, scopes) })
	}
	for _, listed := range p.Document.Tools {
		tool := p.Tools[listed.ToolID]
		calls := func(role string, scopes scope.Set) bool { return p.canCall(tool, role, scopes) }
		if tool.AllowedUsers != nil {
			add("the allowed_users of "+tool.ToolID, []Dimension{PerUser}, calls)
		}
		if tool.AllowedAgents != nil {
			add("the allowed_agents of "+tool.ToolID, []Dimension{PerAgent}, calls)
		}
		for _, condition := range tool.Conditions {
			add("a condition of "+tool.ToolID, p.namesIn(condition.Require), calls)
		}
		if approval := tool.Approval; approval != nil {
			add("the approval policy "+approval.Name, p.namesOf(approval), calls)
		}
	}
	for _, owner := range p.Document.Roles {
		for _, condition := range owner.Conditions {
			add("a condition of the role", p.namesIn(condition.Require), func(role string, _ scope.Set) bool { return role == owner.Name })
		}
	}
	if approval := p.ApprovalFor(nil); approval != nil && approval.AsksRequester() {
		add("the approval policy "+approval.Name, []Dimension{PerUser}, p.canAskByDefault)
	}
	return rules
}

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

func (p *Policy) canCall(tool *ToolRules, roleName string, scopes scope.Set) bool {
	if role := p.Roles[roleName]; role != nil && role.AllowedRiskTiers != nil && !slices.Contains(role.AllowedRiskTiers, tool.RiskTier) {
		return false
	}
	return !slices.ContainsFunc(tool.Scopes, func(needed string) bool {
		access := scopes.Access(needed)
		return access == scope.None || access == scope.Blocked
	})
}

func (p *Policy) canCountIn(limit *Limit, role string, scopes scope.Set) bool {
	if !IsUnsetOr(limit.Match.Role, role) || slices.Contains(limit.ExceptRoles, role) {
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

// canAskByDefault reports whether a key's purchases, scopes or limits can bring it before the default approval policy.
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
