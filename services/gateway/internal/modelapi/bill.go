package modelapi

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Bill is what a call is charged.
type Bill struct {
	Usage api.Usage
	Cost  api.USD
	// Estimated is true unless the provider reported everything that the price depends on.
	Estimated bool
	// Uses says how often each of the plan's hosted tools ran, in the order of Plan.Hosted. If it is nil, none did.
	Uses []int64
}

// totals returns the tokens that the provider has reported, and whether they cover the whole call.
func (m *Meter) totals() (used tokens, exact bool) {
	report := m.usage
	if m.plan.isEmbeddings() && !report.hasInput() { // Some servers give only the total.
		report.value[promptField] = report.value[totalField]
		report.given[promptField] = report.given[totalField]
	}
	if !report.hasInput() || !report.isPlausible() {
		return tokens{}, false
	}
	used = report.tokens(m.plan.conventions, m.plan.content.longCache)
	return used, m.usageFinal && (report.hasOutput() || m.plan.isEmbeddings())
}

// Bill prices what has been read so far. Whatever the provider has not reported, but may still charge for, is taken at
// its worst case.
func (m *Meter) Bill() Bill {
	plan := m.plan
	used, exact := m.totals()
	hasInput := used.allInput() > 0
	maxOutput := plan.OutputTokens * plan.choices()
	switch {
	case exact:
		bill := m.price(used)
		bill.Uses = m.hostedUses(false)
		return bill
	case m.Failure != "" && m.outputBytes == 0 && !hasInput:
		return Bill{} // The provider rejected the call before it began, which is as free as an error status.
	case m.Failure != "":
		// The provider stopped by itself, so it generated no more than it sent. If it never counted the input, only the
		// input that Remit can see is billed, and not the whole context window.
		if !hasInput {
			used.InputTokens = min(plan.visibleInput(), plan.InputTokens())
		}
		used.OutputTokens = max(used.OutputTokens, min(m.outputBytes, maxOutput))
		return m.estimate(used, m.hostedUses(false))
	case hasInput && plan.Hosted == nil && plan.Fallbacks == nil && !plan.content.compacts:
		// The response was cut short after the input was reported, and nothing can add to that input.
		used.OutputTokens = maxOutput
		return m.estimate(used, nil)
	default:
		return Bill{Cost: plan.Hold(), Estimated: true, Uses: m.hostedUses(true)}
	}
}

func (m *Meter) estimate(used tokens, uses []int64) Bill {
	bill := m.price(used)
	bill.Estimated, bill.Uses = true, uses
	return bill
}

// price returns the cost of the call's totals, or the sum over its iterations if that is more.
func (m *Meter) price(totals tokens) Bill {
	plan := m.plan
	var byIteration Bill
	for _, each := range m.iterations {
		if each.isPlausible() {
			used := each.tokens(plan.conventions, plan.content.longCache)
			byIteration.add(m.priceAt(plan.modelNamed(each.model, used), used))
		}
	}
	// The totals are those of whichever model answered, so with fallbacks only the iterations say whose prices apply.
	byTotals := m.priceAt(plan.Target, totals)
	if byIteration.Cost > byTotals.Cost || (plan.Fallbacks != nil && byIteration.Cost > 0) {
		return byIteration
	}
	return byTotals
}

func (b *Bill) add(other Bill) {
	b.Cost = b.Cost.Add(other.Cost)
	b.Estimated = b.Estimated || other.Estimated
	b.Usage.InputTokens += other.Usage.InputTokens
	b.Usage.OutputTokens += other.Usage.OutputTokens
	b.Usage.CacheReadTokens += other.Usage.CacheReadTokens
	b.Usage.CacheWriteTokens += other.Usage.CacheWriteTokens
}

// priceAt prices tokens at one model's rates. It applies the tiers that the provider says it used, which can differ
// from those in the request. The bill is an estimate if one of them has no price.
func (m *Meter) priceAt(model *policy.Model, used tokens) Bill {
	bill := Bill{Usage: used.Usage, Cost: used.costAt(model)}
	for i, tier := range m.tiers {
		factor, priced := m.plan.multiplier(model, cmp.Or(tier, m.plan.tiers[i]))
		bill.Cost = bill.Cost.By(factor)
		bill.Estimated = bill.Estimated || !priced
	}
	return bill
}

// modelNamed returns the model that an iteration names. No name means the requested model, and an unknown name means
// whichever of the call's models is the most expensive.
func (p *Plan) modelNamed(name string, used tokens) *policy.Model {
	models := []*policy.Model{p.Target}
	for _, next := range p.fallbacks {
		models = append(models, next.Model)
	}
	for _, model := range models {
		if name == "" || upstreamName(model) == name {
			return model
		}
	}
	return slices.MaxFunc(models, func(a, b *policy.Model) int { return cmp.Compare(used.costAt(a), used.costAt(b)) })
}

// hostedUses returns how often each hosted tool ran. If the response is incomplete, each tool is charged at least the
// runs that were held for it.
func (m *Meter) hostedUses(incomplete bool) (uses []int64) {
	counted := map[string]bool{}
	for _, tool := range m.plan.Hosted {
		var ran int64
		if !counted[tool.label] { // A request can offer a tool twice, and its runs count once.
			ran = m.hosted.billedRuns(tool.label)
			counted[tool.label] = true
		}
		if incomplete {
			ran = max(ran, tool.Uses)
		}
		uses = append(uses, ran)
	}
	return uses
}
