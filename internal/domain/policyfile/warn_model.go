package policyfile

import (
	"maps"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func (w *warner) warnAboutModel(at fieldPath, model *policy.Model) {
	if model.Worst(api.MaxTokens, 1) > 0 {
		w.warnAboutNoBackstop(at, model.ModelID, "", model.AllowedTenants)
	}
	base := &model.USDPerMillion
	if model.API == policy.Anthropic && base.CacheWrite == nil {
		w.addf(at.field("usd_per_million"), "has no cache_write, so writes are charged as plain input, which is less than Anthropic bills")
	}
	each(at.field("long_input"), model.LongInput, func(at fieldPath, long *policy.LongInputPrices) {
		if base.CacheRead != nil && long.USDPerMillion.CacheRead == nil {
			w.addf(at.field("usd_per_million"), "has no cache_read, so a long call's cache reads are charged as plain input")
		}
		if base.CacheWrite != nil && long.USDPerMillion.CacheWrite == nil {
			w.addf(at.field("usd_per_million"), "has no cache_write, so a long call's cache writes are charged as plain input")
		}
	})
	for _, tier := range slices.Sorted(maps.Keys(model.PriceMultipliers)) {
		if model.PriceMultipliers[tier] == 0 {
			w.addf(at.field("price_multipliers").field(tier), "is 0, so a call in this tier is charged nothing")
		}
	}
	if model.KeyHeader != "" && model.Credential == "" {
		w.addf(at.field("key_header"), "is not sent without a credential")
	}
}
