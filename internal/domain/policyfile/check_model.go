package policyfile

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxLongInputPrices is the largest number of entries in a model's long_input.
const MaxLongInputPrices = 8

func (c *checker) checkModel(at fieldPath, model *policy.Model) {
	if model.Cloud == "" {
		c.checkURL(at.field("base_url"), model.BaseURL, modelURL)
	} else { // a cloud takes the machine's identity, and its addresses name projects and resources
		c.checkURL(at.field("base_url"), model.BaseURL, publicURL)
	}
	c.checkCloud(at, model)
	checkReferences(c, at.field("allowed_tenants"), model.AllowedTenants, "tenants", c.Tenants)
	checkReferences(c, at.field("allowed_roles"), model.AllowedRoles, "roles", c.Roles)
	if max(model.MaxInputTokens, model.MaxOutputTokens) > api.MaxTokens {
		c.addf(at, "max_input_tokens and max_output_tokens are at most %d", api.MaxTokens)
	}
	c.checkPrices(at.field("usd_per_million"), model, &model.USDPerMillion)

	if len(model.LongInput) > MaxLongInputPrices {
		c.addf(at.field("long_input"), "has more than %d entries", MaxLongInputPrices)
	}
	thresholds := map[int64]bool{}
	each(at.field("long_input"), model.LongInput, func(at fieldPath, long *policy.LongInputPrices) {
		if long.AboveTokens < 1 || long.AboveTokens > api.MaxTokens {
			c.addf(at.field("above_tokens"), "must be from 1 to %d", api.MaxTokens)
		} else if thresholds[long.AboveTokens] {
			c.addf(at.field("above_tokens"), "%d is listed twice", long.AboveTokens)
		}
		thresholds[long.AboveTokens] = true
		c.checkPrices(at.field("usd_per_million"), model, &long.USDPerMillion)
	})
}

func (c *checker) checkPrices(at fieldPath, model *policy.Model, prices *policy.Prices) {
	if prices.Output == nil && model.MaxOutputTokens > 0 {
		c.addf(at.field("output"), "is required for a model with max_output_tokens (write 0 if output is free)")
	}
	c.checkAmount(at.field("input"), &prices.Input, money.MaxPerCall)
	for _, price := range optionalPrices(prices) {
		c.checkAmount(at.field(price.name), *price.amount, money.MaxPerCall)
	}
}
