package modelapi

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/money"
	"github.com/remit-gateway/remit/internal/policy"
)

// Plan is a request as it would be forwarded under one policy.
type Plan struct {
	*Request
	// Target is nil if the policy has no such model.
	Target    *policy.Model
	Fallbacks []string
	Hosted    []*HostedTool
	WithTools bool
	// Obstacle is the first reason found for which the request cannot be forwarded.
	Obstacle *commands.Obstacle

	// InputTokens and OutputTokens bound one pass of one model. Hold is the whole worst case, but for hosted tools' own prices.
	InputTokens, OutputTokens int64
	Hold                      api.USD

	policy    *policy.Policy
	content   content
	fallbacks []*policy.Model
	// tiers are the service tier, speed and region that are asked for.
	tiers   [3]string
	changes map[string]any
	// hidesUsage is set if the client did not ask for the chunk that reports usage.
	hidesUsage bool
}

// Plan reads the request against a policy.
func (r *Request) Plan(rules *policy.Policy) *Plan {
	p := &Plan{Request: r, Target: rules.Models[r.Model], policy: rules, changes: map[string]any{}}
	switch {
	case p.Target == nil:
		return p
	case p.Target.API != r.API:
		p.Refuse(api.ReasonModelNotAllowed, "%s speaks the %s API; call it under /%[2]s.", r.Model, p.Target.API)
	case p.Target.BaseURL == "":
		p.Refuse(api.ReasonUndecidable, "%s has no base_url in the policy, so Remit cannot call it.", r.Model)
	}
	p.changes["model"] = upstreamName(p.Target)
	p.checkFields()
	p.readContent()
	p.readTools()
	p.readTiers()
	p.capOutput()
	p.askForUsage()
	p.InputTokens = p.inputBound(p.Target)
	p.Hold = p.worstCase(p.Target, p.OutputTokens)
	p.readFallbacks()
	return p
}

// Refuse notes an obstacle. Its message goes into the log, so what it takes from the request must be an identifier.
func (p *Plan) Refuse(reason api.Reason, format string, args ...any) {
	if p.Obstacle == nil {
		p.Obstacle = &commands.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
}

func (p *Plan) cannotMeter(what, why string) {
	p.Refuse(api.ReasonUndecidable, "Remit refuses %s, which it cannot meter: %s.", what, why)
}

var plainName = regexp.MustCompile(`^[A-Za-z_]{1,32}(_\d{1,8}){0,3}$`)

// shown returns a name from the request if it looks like one of the protocol's, and not like anything private.
func shown(name string) string {
	if !plainName.MatchString(name) {
		return "(unreadable)"
	}
	return name
}

func upstreamName(model *policy.Model) string { return cmp.Or(model.UpstreamModel, model.ModelID) }

func (p *Plan) checkFields() {
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		switch {
		case !p.has(name):
		case unmeterable[name] != "":
			p.cannotMeter("the field "+name, unmeterable[name])
		case !slices.Contains(p.known, name) && !slices.Contains(p.Target.ExtraFields, name):
			p.cannotMeter("the field "+shown(name), "it does not know what that does to the cost; if nothing, list it in the model's extra_fields")
		}
	}
	if slices.ContainsFunc(p.get("modalities").items(), func(modality node) bool { return modality.text() != "text" }) {
		p.cannotMeter("output other than text", unmeterable["audio"])
	}
}

// standardTiers cost the listed price, or less.
var standardTiers = []string{"", "auto", "default", "standard", "standard_only", "flex", "global", "not_available"}

func (p *Plan) readTiers() {
	for i, field := range []string{"service_tier", "speed", "inference_geo"} {
		p.tiers[i] = p.get(field).text()
		p.checkTier(p.Target, field, p.get(field))
	}
}

func (p *Plan) checkTier(model *policy.Model, field string, tier node) {
	if _, priced := multiplier(model, tier.text()); !priced || (tier.value != nil && tier.text() == "") {
		p.cannotMeter(field+" "+shown(tier.text()), "it is not among the price_multipliers of "+model.ModelID)
	}
}

func multiplier(model *policy.Model, tier string) (factor money.Factor, priced bool) {
	if factor, priced = model.PriceMultipliers[tier]; priced {
		return factor, true
	}
	return money.Dollar, slices.Contains(standardTiers, tier)
}

// capOutput makes sure that the provider has a cap, since the hold rests on it.
func (p *Plan) capOutput() {
	for _, name := range p.outputCaps {
		p.OutputTokens = max(p.OutputTokens, p.get(name).count())
	}
	if p.OutputTokens == 0 && p.outputCaps != nil {
		p.OutputTokens = p.Target.MaxOutputTokens
		p.changes[p.outputCaps[0]] = p.OutputTokens
	}
}

// askForUsage is for a chat stream, which reports nothing unless it is asked to.
func (p *Plan) askForUsage() {
	if p.Endpoint != Chat || !p.has("stream") {
		return
	}
	options, _ := p.get("stream_options").value.(map[string]any)
	if p.hidesUsage = options["include_usage"] != true; p.hidesUsage {
		asking := map[string]any{}
		maps.Copy(asking, options)
		asking["include_usage"], p.changes["stream_options"] = true, asking
	}
}

// readFallbacks holds for every model in turn, since each may run and decline.
func (p *Plan) readFallbacks() {
	const mostFallbacks = 8
	asked := p.get("fallbacks")
	if len(asked.items()) > mostFallbacks {
		p.Refuse(api.ReasonInvalidArguments, "Name at most %d fallbacks.", mostFallbacks)
		return
	}
	for _, fallback := range asked.items() {
		fields, _ := fallback.value.(map[string]any)
		id := fallback.at("model").text()
		if id == "" || ident.Fault(id) != "" || isMiscased(fields, "model", "max_tokens", "speed") {
			p.Refuse(api.ReasonModelNotAllowed, "Name each fallback's model, so that it can be checked; the provider's default list cannot be.")
			return
		}
		p.Fallbacks = append(p.Fallbacks, id)
		model := p.policy.Models[id]
		if model == nil {
			continue // authorization says so
		}
		output := cmp.Or(fallback.at("max_tokens").count(), p.OutputTokens)
		switch target := p.Target; {
		case model.API != target.API || model.BaseURL != target.BaseURL || model.SecretVariableFor("t") != target.SecretVariableFor("t"):
			p.Refuse(api.ReasonModelNotAllowed, "The fallback %s has another provider or credential than %s.", id, target.ModelID)
		case output < 1 || output > model.MaxOutputTokens:
			p.Refuse(api.ReasonInvalidArguments, "Ask the fallback %s for at most %d output tokens.", id, model.MaxOutputTokens)
			return
		}
		p.checkTier(model, "speed", fallback.at("speed"))
		fields["model"], fields["max_tokens"] = upstreamName(model), output
		p.fallbacks, p.changes["fallbacks"] = append(p.fallbacks, model), asked.value
		speed, _ := multiplier(model, fallback.at("speed").text())
		p.Hold = p.Hold.Add(p.worstCase(model, output).By(max(speed, money.Dollar)))
	}
}

func (p *Plan) worstCase(model *policy.Model, output int64) api.USD {
	prices, input := model.USDPerMillion, p.inputBound(model)
	if p.content.longCache {
		prices.CacheWrite = new(prices.LongCacheWrite())
	}
	worst := prices.Worst(input, output*p.choices())
	if p.content.compacts { // summing the conversation up is a pass of its own
		worst = worst.Times(2)
	}
	for _, tier := range p.tiers {
		factor, _ := multiplier(model, tier)
		worst = worst.By(max(factor, money.Dollar)) // a cheaper tier is not always granted
	}
	return worst
}

func (p *Plan) choices() int64 { return max(p.get("n").count(), 1) }

// Body is what the provider is sent. Whatever Remit has no reason to change is passed on as it was written.
func (p *Plan) Body() ([]byte, error) {
	members := make(map[string]any, len(p.members)+len(p.changes))
	for name, value := range p.members {
		members[name] = value
	}
	maps.Copy(members, p.changes)
	return json.Marshal(members, json.Deterministic(true))
}
