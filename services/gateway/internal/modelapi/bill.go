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
	// Estimated is true unless the provider reported all that the price depends on.
	Estimated bool
	// Uses is how often each of the plan's hosted tools ran. It is nil if none did.
	Uses []int64
}

// totals returns the tokens that have been reported, and whether they are all of the call's.
func (m *Meter) totals() (used tokens, exact bool) {
	report := m.usage
	if m.plan.Endpoint == Embeddings && !report.hasInput() { // some servers give only the total
		report.value[promptFigure], report.given[promptFigure] = report.value[totalFigure], report.given[totalFigure]
	}
	if !report.hasInput() || !report.isPlausible() {
		return tokens{}, false
	}
	return report.tokens(m.plan.API, m.plan.content.longCache), m.final && (report.hasOutput() || m.plan.Endpoint == Embeddings)
}

// Bill prices what has been read. Whatever the provider has not reported, and may still bill for, is taken at its worst.
func (m *Meter) Bill() Bill {
	plan := m.plan
	used, exact := m.totals()
	hasInput, allOutput := used.allInput() > 0, plan.OutputTokens*plan.choices()
	switch {
	case exact:
		bill := m.price(used)
		bill.Uses = m.hostedUses(false)
		return bill
	case m.Failure != "" && m.outputBytes == 0 && !hasInput:
		return Bill{} // the provider has refused the call, as it would with a status
	case m.Failure != "":
		// The provider has stopped by itself, and so has made no more than it sent. Input that nobody has counted is not made up.
		if !hasInput {
			used.InputTokens = min(plan.seenInput(), plan.InputTokens())
		}
		used.OutputTokens = max(used.OutputTokens, min(m.outputBytes, allOutput))
		return m.estimate(used, m.hostedUses(false))
	case hasInput && plan.Hosted == nil && plan.Fallbacks == nil && !plan.content.compacts:
		used.OutputTokens = allOutput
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

// price goes by the passes if they come to more than the totals.
func (m *Meter) price(totals tokens) Bill {
	plan := m.plan
	var passes Bill
	for _, pass := range m.passes {
		if pass.isPlausible() {
			used := pass.tokens(plan.API, plan.content.longCache)
			passes.add(m.priceAt(plan.modelNamed(pass.model, used), used))
		}
	}
	// The totals are those of whichever model answered, so with fallbacks only the passes say whose prices apply.
	whole := m.priceAt(plan.Target, totals)
	if passes.Cost > whole.Cost || (plan.Fallbacks != nil && passes.Cost > 0) {
		return passes
	}
	return whole
}

func (b *Bill) add(other Bill) {
	b.Cost = b.Cost.Add(other.Cost)
	b.Estimated = b.Estimated || other.Estimated
	b.Usage.InputTokens += other.Usage.InputTokens
	b.Usage.OutputTokens += other.Usage.OutputTokens
	b.Usage.CacheReadTokens += other.Usage.CacheReadTokens
	b.Usage.CacheWriteTokens += other.Usage.CacheWriteTokens
}

// priceAt goes by the tiers that the provider says it used, which can differ from those asked for.
// The bill is an estimate if one of them has no price.
func (m *Meter) priceAt(model *policy.Model, used tokens) Bill {
	bill := Bill{Usage: used.Usage, Cost: used.costAt(model)}
	for i, tier := range m.tiers {
		factor, priced := multiplier(model, cmp.Or(tier, m.plan.tiers[i]))
		bill.Cost, bill.Estimated = bill.Cost.By(factor), bill.Estimated || !priced
	}
	return bill
}

// modelNamed returns the model of a pass: the one asked for if it names none, and the dearest if its name is not known.
func (p *Plan) modelNamed(name string, used tokens) *policy.Model {
	models := []*policy.Model{p.Target}
	for _, next := range p.fallbacks {
		models = append(models, next.Model)
	}
	if at := slices.IndexFunc(models, func(model *policy.Model) bool { return name == "" || upstreamName(model) == name }); at >= 0 {
		return models[at]
	}
	return slices.MaxFunc(models, func(a, b *policy.Model) int { return cmp.Compare(used.costAt(a), used.costAt(b)) })
}

// hostedUses gives each tool at least the runs that were held for it, if the rest of the answer is not known.
func (m *Meter) hostedUses(restUnknown bool) (uses []int64) {
	counted := map[string]bool{}
	for _, tool := range m.plan.Hosted {
		var ran int64
		if !counted[tool.label] { // a tool can be offered twice
			ran, counted[tool.label] = m.hosted.of(tool.label), true
		}
		if restUnknown {
			ran = max(ran, tool.Uses)
		}
		uses = append(uses, ran)
	}
	return uses
}
