package policyfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// regionalPercent is what Bedrock and Vertex AI charge for Claude, of the list price, unless a call may run in any region.
const regionalPercent = 110

// releaseDate matches the end of the name of a model's dated release.
var releaseDate = regexp.MustCompile(`-([0-9]{8})$`)

// atCloud returns a model of the price table as the cloud of a policy's entry serves it: without its maker's address,
// under the cloud's name for it, and at the cloud's prices where those are known to differ.
func (r resolver) atCloud(at fieldPath, model, listed *policy.Model) *policy.Model {
	served := *listed
	served.BaseURL = ""
	var isRegional bool
	switch model.Cloud {
	case policy.Bedrock:
		if model.UpstreamModel == "" {
			r.errs.addf(at.field("upstream_model"),
				"is required with cloud: bedrock; give Bedrock's id of the model or of its inference profile, which starts like global.anthropic.")
		}
		isRegional = !strings.HasPrefix(model.UpstreamModel, "global.") && !strings.Contains(model.UpstreamModel, "/global.")
	case policy.Vertex:
		served.UpstreamModel = listed.Catalog // its OpenAI endpoint names a model with its maker
		if listed.API == policy.Anthropic {
			served.UpstreamModel = releaseDate.ReplaceAllString(listed.ModelID, "@$1")
		}
		location, _ := model.VertexLocation()
		isRegional = location != "global"
	}
	if isRegional && strings.HasPrefix(listed.Catalog, "anthropic/") {
		addRegionalPremium(&served.USDPerMillion)
		served.LongInput = slices.Clone(listed.LongInput)
		for i := range served.LongInput {
			addRegionalPremium(&served.LongInput[i].USDPerMillion)
		}
	}
	return &served
}

// addRegionalPremium replaces the amounts, and does not change them, because the price table shares them.
func addRegionalPremium(prices *policy.Prices) {
	raise := func(amount api.USD) api.USD { return amount * regionalPercent / 100 }
	prices.Input = raise(prices.Input)
	for _, price := range optionalPrices(prices) {
		if *price.amount != nil {
			*price.amount = new(raise(**price.amount))
		}
	}
}
