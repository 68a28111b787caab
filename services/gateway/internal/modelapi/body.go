package modelapi

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// Body returns the body to send to the provider. Whatever Remit has no reason to change stays as it was written, byte
// for byte.
func (p *Plan) Body(dialect Dialect) []byte { return p.root.Edited(p.allEdits(dialect)) }

// HasOutputCap reports whether the request sets an output cap itself. If it does not, Remit adds one.
func (r *Request) HasOutputCap() bool { return slices.ContainsFunc(r.OutputCaps, r.Has) }

func (p *Plan) allEdits(dialect Dialect) []jsondoc.Edit {
	edits := slices.Concat(p.edits, p.capEdits(dialect), p.Protocol.Edits(p, dialect))
	for _, next := range p.fallbacks {
		edits = append(edits, setInt(next.entry, "max_tokens", cmp.Or(next.outputTokens, p.OutputTokens)))
	}
	return edits
}

// capEdits returns the edits that give the provider the output cap which the hold assumes.
func (p *Plan) capEdits(dialect Dialect) []jsondoc.Edit {
	if p.OutputCaps == nil || p.AsksForNoOutput() {
		return nil
	}
	var edits []jsondoc.Edit
	if !p.HasOutputCap() {
		edits = append(edits, setInt(p.root, p.Protocol.OutputCapField(p, dialect), p.OutputTokens))
	}
	for _, name := range p.OutputCaps {
		if asked := p.Get(name).Int(); p.Has(name) && (asked < 1 || asked > p.OutputTokens) {
			edits = append(edits, setInt(p.root, name, p.OutputTokens))
		}
	}
	// The provider rejects a thinking budget that is not below the output cap, so lowering the cap lowers the budget.
	if p.OutputTokens < p.AskedOutputTokens && p.thinkingBudget() >= p.OutputTokens {
		edits = append(edits, setInt(p.Get("thinking"), "budget_tokens", max(p.OutputTokens/2, minThinkingTokens)))
	}
	return edits
}

func setInt(object *jsondoc.Node, name string, value int64) jsondoc.Edit {
	return jsondoc.Edit{Object: object, Name: name, Value: strconv.FormatInt(value, 10)}
}
