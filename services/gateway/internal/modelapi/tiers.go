package modelapi

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// tierFields are the fields whose values can multiply the price. They appear in requests, responses and usage reports.
var tierFields = [...]string{"service_tier", "speed", "inference_geo"}

// tiers has the value of each of tierFields.
type tiers [len(tierFields)]string

// standardTiers cost the listed price or less, so they need no entry in a model's price_multipliers.
var standardTiers = []string{"", "auto", "default", "standard", "standard_only", "on_demand", "flex", "global", "not_available"}

func (p *Plan) readTiers() {
	for i, field := range tierFields {
		p.tiers[i] = p.Get(field).Text()
		p.checkTier(p.Target, field, p.Get(field))
	}
}

// checkTier refuses a paid call that asks for a tier whose price is not known.
func (p *Plan) checkTier(model *policy.Model, field string, tier *jsondoc.Node) {
	_, priced := p.multiplier(model, tier.Text())
	malformed := tier.IsSet() && tier.Kind() != '"'
	if !p.Free && (!priced || malformed) {
		p.cannotMeter(field+" "+loggable(tier.Text()), "it is not among the price_multipliers of "+model.ModelID)
	}
}

// multiplier returns the factor by which a tier changes a model's price. If the tier has no price, the factor is one.
func (p *Plan) multiplier(model *policy.Model, tier string) (factor money.Factor, priced bool) {
	if factor, listed := model.PriceMultipliers[tier]; listed {
		return factor, true
	}
	if alias := p.conventions.TierAliases[tier]; alias != "" {
		if factor, listed := model.PriceMultipliers[alias]; listed {
			return factor, true
		}
	}
	return money.Dollar, slices.Contains(standardTiers, tier)
}

// update takes the tiers that a response or its usage report names, and keeps the others.
func (t *tiers) update(from *jsondoc.Node) {
	for i, field := range tierFields {
		t[i] = cmp.Or(from.Get(field).Text(), t[i])
	}
}
