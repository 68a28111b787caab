package modelapi

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/policy"
)

// Bill is what a call is charged.
type Bill struct {
	Usage api.Usage
	Cost  api.USD
	// Estimated is true unless the provider reported all that the price depends on.
	Estimated bool
	// Uses is how often each of the plan's hosted tools ran.
	Uses []int64
}

// Bill prices what has been read. Whatever the provider has not reported is taken at its worst.
func (m *Meter) Bill() Bill {
	plan := m.plan
	counted := m.usage.tokens(plan.API, plan.content.longCache)
	hasInput := m.usage.input() != nil && counted.plausible()
	exact := m.whole && hasInput && (m.usage.output() != nil || plan.Endpoint == Embeddings)

	bill := Bill{Cost: plan.Hold, Estimated: true, Uses: m.hostedUses(exact)}
	switch {
	case exact:
		bill.Usage, bill.Cost, bill.Estimated = m.price(counted)
	case m.Failure != "" && m.streamed > 0:
		// The provider stopped by itself, and so has made no more than it sent.
		if !hasInput {
			counted = tokens{Usage: api.Usage{InputTokens: plan.InputTokens}}
		}
		counted.OutputTokens = max(counted.OutputTokens, min(m.streamed, plan.OutputTokens*plan.choices()))
		bill.Usage, bill.Cost, _ = m.price(counted)
	case hasInput && plan.Hosted == nil && plan.Fallbacks == nil && !plan.content.compacts:
		counted.OutputTokens = plan.OutputTokens * plan.choices()
		bill.Usage, bill.Cost, _ = m.price(counted)
	}
	return bill
}

// price goes by the passes if they come to more than the totals. It is an estimate if a tier was used that has no price.
func (m *Meter) price(totals tokens) (used api.Usage, cost api.USD, estimated bool) {
	plan := m.plan
	var passes api.Usage
	var passesCost api.USD
	for _, pass := range m.usage.Iterations {
		if t := pass.tokens(plan.API, plan.content.longCache); t.plausible() {
			passCost, unpriced := m.costAt(plan.modelNamed(pass.Model, t), t)
			passesCost, estimated = passesCost.Add(passCost), estimated || unpriced
			passes.InputTokens, passes.OutputTokens = passes.InputTokens+t.InputTokens, passes.OutputTokens+t.OutputTokens
			passes.CacheReadTokens, passes.CacheWriteTokens = passes.CacheReadTokens+t.CacheReadTokens, passes.CacheWriteTokens+t.CacheWriteTokens
		}
	}
	// The totals are those of whichever model answered, so with fallbacks only the passes say whose prices apply.
	cost, unpriced := m.costAt(plan.modelNamed("", totals), totals)
	if passesCost > cost || (plan.Fallbacks != nil && passesCost > 0) {
		return passes, passesCost, estimated
	}
	return totals.Usage, cost, unpriced
}

// costAt goes by the tiers that the provider says it used, which can differ from those asked for.
func (m *Meter) costAt(model *policy.Model, t tokens) (cost api.USD, unpriced bool) {
	cost = t.cost(&model.USDPerMillion)
	for i, used := range [...]string{m.usage.ServiceTier, m.usage.Speed, m.usage.Region} {
		factor, priced := multiplier(model, cmp.Or(used, m.plan.tiers[i]))
		cost, unpriced = cost.By(factor), unpriced || !priced
	}
	return cost, unpriced
}

// modelNamed returns the model of a pass: the one asked for if it names none, and the dearest if its name is not known.
func (p *Plan) modelNamed(name string, t tokens) *policy.Model {
	models := append([]*policy.Model{p.Target}, p.fallbacks...)
	if at := slices.IndexFunc(models, func(model *policy.Model) bool { return name == "" || upstreamName(model) == name }); at >= 0 {
		return models[at]
	}
	return slices.MaxFunc(models, func(a, b *policy.Model) int { return cmp.Compare(t.cost(&a.USDPerMillion), t.cost(&b.USDPerMillion)) })
}

func (m *Meter) hostedUses(exact bool) (uses []int64) {
	reported := map[string]int64{alwaysUsed: 1}
	if tools := m.usage.ServerTools; tools != nil {
		reported["web_search"], reported["web_fetch"] = min(tools.Searches, maxCount), min(tools.Fetches, maxCount)
	}
	counted := map[string]bool{}
	for _, tool := range m.plan.Hosted {
		ran := max(m.uses[tool.label], reported[tool.label])
		if counted[tool.label] { // it was offered twice
			ran = 0
		}
		if counted[tool.label] = true; !exact {
			ran = max(ran, tool.Uses)
		}
		uses = append(uses, ran)
	}
	return uses
}
