package modelapi

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// tierFields are the fields, of a request and of an answer's usage, whose values can multiply the price.
var tierFields = [...]string{"service_tier", "speed", "inference_geo"}

// tiers has the value of each of tierFields.
type tiers [len(tierFields)]string

// standardTiers cost the listed price, or less.
var standardTiers = []string{"", "auto", "default", "standard", "standard_only", "on_demand", "flex", "global", "not_available"}

// openAITierAliases are the two names of one tier. OpenAI may answer with either.
var openAITierAliases = map[string]string{"fast": "priority", "priority": "fast"}

func (p *Plan) readTiers() {
	for i, field := range tierFields {
		p.tiers[i] = p.get(field).text()
		p.checkTier(p.Target, field, p.get(field))
	}
}

func (p *Plan) checkTier(model *policy.Model, field string, tier *node) {
	if _, priced := multiplier(model, tier.text()); !p.Free && (!priced || (tier.isSet() && tier.kind() != '"')) {
		p.cannotMeter(field+" "+shown(tier.text()), "it is not among the price_multipliers of "+model.ModelID)
	}
}

func multiplier(model *policy.Model, tier string) (factor money.Factor, priced bool) {
	if factor, priced = model.PriceMultipliers[tier]; priced {
		return factor, true
	}
	if alias := openAITierAliases[tier]; alias != "" && model.API == policy.OpenAI {
		if factor, priced = model.PriceMultipliers[alias]; priced {
			return factor, true
		}
	}
	return money.Dollar, slices.Contains(standardTiers, tier)
}

// update takes the tiers that an answer or its usage names.
func (t *tiers) update(from *node) {
	for i, field := range tierFields {
		t[i] = cmp.Or(from.at(field).text(), t[i])
	}
}
