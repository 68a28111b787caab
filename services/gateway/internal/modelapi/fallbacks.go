package modelapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// maxFallbacks limits the fallback models of one request.
//
//remit:limit Models | count | Fallbacks in a model call
const maxFallbacks = 8

// fallback is a model that the provider may try if the one before it declines.
type fallback struct {
	*policy.Model
	// entry is its element of the request's "fallbacks".
	entry *jsondoc.Node
	// outputTokens is its own output cap. If that is 0, it shares the plan's cap, also when a limit lowers that.
	outputTokens int64
}

func (p *Plan) readFallbacks() {
	entries := p.Get("fallbacks").Items()
	if len(entries) > maxFallbacks {
		p.Refuse(api.ReasonInvalidArguments, "Name at most %d fallbacks.", maxFallbacks)
		return
	}
	for _, entry := range entries {
		id := entry.Get("model").Text()
		if id == "" || ident.InvalidReason(id) != "" {
			p.Refuse(api.ReasonModelNotAllowed,
				"Name each fallback's model, so that it can be checked; the provider's default list cannot be.")
			return
		}
		p.Fallbacks = append(p.Fallbacks, id)
		if model := p.policy.Models[id]; model != nil { // Authorization denies a fallback that is not in the policy.
			p.addFallback(model, entry)
		}
	}
}

func (p *Plan) addFallback(model *policy.Model, entry *jsondoc.Node) {
	if !sameAccount(model, p.Target) {
		p.Refuse(api.ReasonModelNotAllowed, "The fallback %s has another provider or credential than %s.", model.ModelID, p.Target.ModelID)
	}
	p.checkTier(model, "speed", entry.Get("speed"))
	p.set(entry, "model", jsondoc.Quote(upstreamName(model)))

	added := fallback{Model: model, entry: entry}
	asked := max(entry.Get("max_tokens").Int(), 0)
	if output := min(cmp.Or(asked, p.OutputTokens), model.MaxOutputTokens); output != p.OutputTokens {
		added.outputTokens = output
	}
	p.fallbacks = append(p.fallbacks, added)
}

// sameAccount reports whether two models are called at the same address with the same key.
func sameAccount(a, b *policy.Model) bool {
	const anyTenant = "t"
	return a.API == b.API && a.Cloud == b.Cloud && a.AddressFor(anyTenant) == b.AddressFor(anyTenant) &&
		a.SecretVariableFor(anyTenant) == b.SecretVariableFor(anyTenant)
}
