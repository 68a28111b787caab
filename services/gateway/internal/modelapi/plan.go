package modelapi

import (
	"cmp"
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const maxFallbacks = 8

// Plan is a request as it would be forwarded under one policy.
type Plan struct {
	*Request
	// Target is nil if the policy has no such model.
	Target    *policy.Model
	Fallbacks []string
	Hosted    []*HostedTool
	WithTools bool
	// UnknownFields names the top-level fields that Remit does not know.
	UnknownFields []string
	// References are the provider's stored objects that the request names.
	References []*Reference
	// Obstacle is the first reason found for which the request cannot be forwarded.
	Obstacle *judge.Obstacle

	// OutputTokens is the output cap. AskedOutputTokens is the request's own, or 0 if it has none.
	OutputTokens, AskedOutputTokens int64

	policy    *policy.Policy
	content   content
	fallbacks []fallback
	tiers     tiers
	// countedInput, if set, is a bound on the input that does not rest on the request's size.
	countedInput int64
	// edits are those that do not depend on the output cap.
	edits []edit
}

// fallback is a model that the provider may try after the one that is asked for.
type fallback struct {
	*policy.Model
	entry *node
	// outputTokens is 0 if it has the request's own cap, and is lowered with that.
	outputTokens int64
}

// Plan reads the request against a policy.
func (r *Request) Plan(rules *policy.Policy) *Plan {
	p := &Plan{Request: r, Target: rules.Models[r.Model], policy: rules}
	switch {
	case p.Target == nil:
		return p
	case p.Target.API != r.API:
		p.Refuse(api.ReasonModelNotAllowed, "%s speaks the %s API; call it under /%[2]s.", r.Model, p.Target.API)
	case p.Target.BaseURL == "":
		p.Refuse(api.ReasonUndecidable, "%s has no base_url in the policy, so Remit cannot call it.", r.Model)
	}
	p.set(r.root, "model", quote(upstreamName(p.Target)))
	p.checkFields()
	p.readContent()
	p.readTools()
	p.readTiers()
	p.readOutputCap()
	p.readFallbacks()
	p.readReferences()
	p.readRest()
	if name := r.root.ambiguous; name != "" {
		p.cannotMeter("this request", "it has the key "+name+" twice in one object, or in another letter case")
	}
	return p
}

// readRest reads the names that only the body and the hold need, so that an ambiguous one is found before the call is allowed.
func (p *Plan) readRest() {
	p.thinkingBudget()
	for _, e := range p.allEdits(Dialect{}) {
		e.object.at(e.name)
	}
}

// Refuse notes an obstacle. Its message goes into the log, so what it takes from the request must be an identifier.
func (p *Plan) Refuse(reason api.Reason, format string, args ...any) {
	if p.Obstacle == nil {
		p.Obstacle = &judge.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
}

func (p *Plan) cannotMeter(what, why string) {
	p.Refuse(api.ReasonUndecidable, "Remit refuses %s, which it cannot meter: %s.", what, why)
}

func (p *Plan) set(object *node, name, value string) {
	p.edits = append(p.edits, edit{object, name, value})
}

// UpstreamModel is the name under which the provider is asked for the model.
func (p *Plan) UpstreamModel() string { return upstreamName(p.Target) }

func upstreamName(model *policy.Model) string { return cmp.Or(model.UpstreamModel, model.ModelID) }

// readOutputCap lowers the request's cap to the model's maximum. Some servers take 0 or less for no cap at all.
func (p *Plan) readOutputCap() {
	if p.Free || p.Operation != api.OperationChat {
		return
	}
	for _, name := range p.outputCaps {
		p.AskedOutputTokens = max(p.AskedOutputTokens, min(p.get(name).count(), api.MaxTokens))
	}
	if p.onlyFillsCache() {
		p.AskedOutputTokens = 1
	}
	p.OutputTokens = min(cmp.Or(p.AskedOutputTokens, api.MaxTokens), p.Target.MaxOutputTokens)
}

// onlyFillsCache is true for Anthropic's max_tokens of 0, which asks for no output.
func (p *Plan) onlyFillsCache() bool {
	return p.Endpoint == Messages && string(p.get("max_tokens").raw()) == "0"
}

func (p *Plan) readFallbacks() {
	entries := p.get("fallbacks").items()
	if len(entries) > maxFallbacks {
		p.Refuse(api.ReasonInvalidArguments, "Name at most %d fallbacks.", maxFallbacks)
		return
	}
	for _, entry := range entries {
		id := entry.at("model").text()
		if id == "" || ident.Fault(id) != "" {
			p.Refuse(api.ReasonModelNotAllowed, "Name each fallback's model, so that it can be checked; the provider's default list cannot be.")
			return
		}
		p.Fallbacks = append(p.Fallbacks, id)
		if model := p.policy.Models[id]; model != nil { // authorization refuses any other
			p.addFallback(model, entry)
		}
	}
}

func (p *Plan) addFallback(model *policy.Model, entry *node) {
	if model.API != p.Target.API || model.BaseURL != p.Target.BaseURL || model.SecretVariableFor("t") != p.Target.SecretVariableFor("t") {
		p.Refuse(api.ReasonModelNotAllowed, "The fallback %s has another provider or credential than %s.", model.ModelID, p.Target.ModelID)
	}
	p.checkTier(model, "speed", entry.at("speed"))
	p.set(entry, "model", quote(upstreamName(model)))

	added := fallback{Model: model, entry: entry}
	asked := max(entry.at("max_tokens").count(), 0)
	if output := min(cmp.Or(asked, p.OutputTokens), model.MaxOutputTokens); output != p.OutputTokens {
		added.outputTokens = output
	}
	p.fallbacks = append(p.fallbacks, added)
}
