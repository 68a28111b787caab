package modelapi

import (
	"cmp"
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// Plan is a request as it would be forwarded under one policy: what it reaches, what it can cost, and how its body changes.
type Plan struct {
	*Request
	// Target is the policy's entry for the model. If it is nil, the policy has none, and the other fields are empty.
	Target *policy.Model
	// Unlisted is set if the caller is observed and the policy has no entry for the model. It is the Target too, unless
	// there is no way to call the model.
	Unlisted *policy.Model
	// Fallbacks are the ids of the models that the provider may try after Target.
	Fallbacks []string
	// Hosted are the tools that the provider may run during the call.
	Hosted []*HostedTool
	// WithTools is set if the model may call a tool of any kind.
	WithTools bool
	// UnknownFields names the top-level fields that Remit does not know.
	UnknownFields []string
	// References are the provider's stored objects that the request names.
	References []*Reference
	// Obstacle is the first reason found why the request cannot be forwarded. Authorization records it as a denial.
	Obstacle *judge.Obstacle

	// OutputTokens is the output cap that the provider is given. The caller may lower it to what the ledger allows.
	OutputTokens int64
	// AskedOutputTokens is the request's own output cap, or 0 if it has none.
	AskedOutputTokens int64

	policy      *policy.Policy
	observed    bool
	conventions *Conventions
	content     content
	fallbacks   []fallback
	tiers       tiers
	// countedInput, unless it is 0, is a bound on the input tokens that rests on a provider's count; see tighten.go.
	countedInput int64
	// edits are the changes to the body that depend neither on the output cap nor on the dialect.
	edits []jsondoc.Edit
}

// Plan checks the request against a policy. It never fails: a request that cannot be forwarded gets an Obstacle.
func (r *Request) Plan(rules *policy.Policy) *Plan {
	return r.newPlan(rules).read()
}

func (r *Request) newPlan(rules *policy.Policy) *Plan {
	return &Plan{Request: r, Target: rules.Models[r.Model], policy: rules, conventions: r.Protocol.Conventions()}
}

// read fills in the plan for its Target, and returns it.
func (p *Plan) read() *Plan {
	switch {
	case p.Target == nil:
		return p
	case p.Target.API != p.conventions.API:
		p.Refuse(api.ReasonModelNotAllowed, "%s speaks the %s API; call it under /%[2]s.", p.Model, p.Target.API)
	case p.Target.BaseURL == "":
		p.Refuse(api.ReasonUndecidable, "%s has no base_url in the policy, so Remit cannot call it.", p.Model)
	}
	p.set(p.root, "model", jsondoc.Quote(p.UpstreamModel()))
	p.checkFields()
	p.readContent()
	p.readTools()
	p.readTiers()
	p.readOutputCap()
	p.readFallbacks()
	p.readReferences()
	p.checkAmbiguity()
	return p
}

// checkAmbiguity refuses the request if any name that Remit reads in it is ambiguous. A document finds that out only
// when the name is looked up, so this first looks up the names that Hold and Body will need after the call is allowed.
func (p *Plan) checkAmbiguity() {
	p.thinkingBudget()
	for _, edit := range p.allEdits(0) {
		edit.Object.Get(edit.Name)
	}
	if name := p.root.AmbiguousName(); name != "" {
		p.cannotMeter("this request", "it has the key "+name+" twice in one object, or in another letter case")
	}
}

// Refuse sets the Obstacle, unless there is one already. The message goes into the log, which cannot be erased, so it
// may quote only identifiers from the request.
func (p *Plan) Refuse(reason api.Reason, format string, args ...any) {
	if p.Obstacle == nil {
		p.Obstacle = &judge.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
}

func (p *Plan) cannotMeter(what, why string) {
	p.Refuse(api.ReasonUndecidable, "Remit refuses %s, which it cannot meter: %s.", what, why)
}

// set changes a member of an object in the forwarded body. The value is JSON text.
func (p *Plan) set(object *jsondoc.Node, name, value string) {
	p.edits = append(p.edits, jsondoc.Edit{Object: object, Name: name, Value: value})
}

// UpstreamModel returns the provider's name for the model.
func (p *Plan) UpstreamModel() string { return upstreamName(p.Target) }

func upstreamName(model *policy.Model) string { return cmp.Or(model.UpstreamModel, model.ModelID) }

// readOutputCap sets the output cap to the request's own or the model's maximum, whichever is lower. A cap of 0 or less
// counts as none, because some servers take it so.
func (p *Plan) readOutputCap() {
	if p.Free || p.Operation != api.OperationChat {
		return
	}
	for _, name := range p.OutputCaps {
		p.AskedOutputTokens = max(p.AskedOutputTokens, min(p.Get(name).Int(), api.MaxTokens))
	}
	if p.AsksForNoOutput() {
		p.AskedOutputTokens = 1 // An intent's cap of 0 would mean that it has none.
	}
	p.OutputTokens = min(cmp.Or(p.AskedOutputTokens, api.MaxTokens), p.Target.MaxOutputTokens)
}

// AsksForNoOutput reports whether the request has an output cap of 0 where that is allowed. Clients send such a request
// to fill the provider's prompt cache.
func (p *Plan) AsksForNoOutput() bool {
	return p.AllowsZeroCap && string(p.Get(p.OutputCaps[0]).Raw()) == "0"
}
