package modelapi

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

// PlanObserved is Plan for a tenant's caller that is observed. The model and the hosted tools then need no entry in the
// policy, as long as Remit knows what they cost.
func (r *Request) PlanObserved(rules *policy.Policy, tenant string) *Plan {
	const refused = "No model %s is registered, and observing cannot let it through: %s. Add it under models in the policy."
	p := r.newPlan(rules)
	p.observed = true
	if p.Target != nil {
		return p.read()
	}
	p.Unlisted = pricetable.BuiltIn().Unlisted(rules, tenant, r.Model)
	switch {
	case p.Unlisted.Catalog == "":
		p.Refuse(api.ReasonUnknownModel, refused, r.Model, "Remit knows no price for it, so its cost would escape the limits")
	case p.Unlisted.BaseURL == "":
		p.Refuse(api.ReasonUnknownModel, refused, r.Model,
			"this tenant has no other model of its provider, whose address and credential Remit could use")
	default:
		p.Target = p.Unlisted
	}
	return p.read()
}

// addUnlistedHosted adds a hosted tool that has no entry to an observed call, if Remit knows its price.
func (p *Plan) addUnlistedHosted(kind, label string, uses int64) {
	id := string(p.API()) + "." + kind
	if rules := p.policy.RulesFor(id); rules.Unlisted && rules.ExecutionType == policy.Hosted {
		p.addHosted(&HostedTool{p.policy.UnlistedAs(id), uses, label})
		return
	}
	p.Refuse(api.ReasonUnknownTool, "The provider would run %s itself, and observing cannot let it through: Remit knows no price "+
		"for it, so its cost would escape the limits. Register %s.%[1]s with execution_type: hosted.", loggable(kind), p.API())
}
