package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func (e *evaluation) isModelListed() bool { return e.Policy.Models[e.call.Model] != nil }

func (e *evaluation) checkModelListed() *Denial {
	if e.isModelListed() {
		return nil
	}
	return denyf(api.ReasonUnknownModel, "No model %s is registered. Add it under models in the policy.", e.call.Model)
}

// checkModelSpelling keeps an observed call from escaping a model's entry by using another name for the model.
func (e *evaluation) checkModelSpelling() *Denial {
	if e.isModelListed() {
		return nil
	}
	upstream := cmp.Or(e.model.UpstreamModel, e.call.Model)
	for i := range e.Policy.Document.Models {
		listed := &e.Policy.Document.Models[i]
		switch {
		case strings.EqualFold(listed.ModelID, e.call.Model), strings.EqualFold(listed.ModelID, upstream):
			return denyf(api.ReasonUnknownModel, "No model %s is registered. Ask for it as %s.", e.call.Model, listed.ModelID)
		case strings.EqualFold(listed.UpstreamModel, upstream) && !listed.AllowedTenants.Allows(e.call.Tenant):
			return denyf(api.ReasonTenantNotAllowed, "The tenant %s may not call %s.", e.call.Tenant, e.call.Model)
		case strings.EqualFold(listed.UpstreamModel, upstream):
			if denied := e.checkModelAlias(listed.ModelID); denied != nil {
				return denied
			}
		}
	}
	if upstream != e.call.Model { // the call has the price table's name for the model
		return e.checkModelAlias(upstream)
	}
	if e.model.Catalog != "" {
		return e.asModel(e.model.Catalog).checkFreezes()
	}
	return nil
}

// checkModelAlias denies a call that would escape a freeze or a limit which applies under the model's usual name.
func (e *evaluation) checkModelAlias(usual string) *Denial {
	alias := e.asModel(usual)
	if denied := alias.checkFreezes(); denied != nil {
		return denied
	}
	if limit := alias.limitByModel(); limit != nil {
		return denyf(api.ReasonUnknownModel, "No model %s is registered. Ask for it as %s, under which name the limit %s counts it.",
			e.call.Model, usual, limit.Name)
	}
	return nil
}

// asModel returns the evaluation of the same call, had it named another model.
func (e *evaluation) asModel(name string) *evaluation {
	other := *e
	other.call = new(*e.call)
	other.call.Model = name
	other.model = e.Policy.Models[name]
	return &other
}

// limitByModel returns an enforced limit that counts the call apart from calls of other models, or nil.
func (e *evaluation) limitByModel() *policy.Counter {
	for _, limit := range e.Policy.CountersOf(e.call) {
		if !limit.Observe && (limit.Match.Model != "" || slices.Contains(limit.Dimensions, policy.PerModel)) {
			return limit
		}
	}
	return nil
}

func (e *evaluation) checkModelScope() *Denial {
	if needed := "model:" + string(e.call.Operation); !e.scopes.Has(needed) {
		return e.denyMissingScope(needed)
	}
	return nil
}

func (e *evaluation) checkModelTenants() *Denial {
	if e.model.AllowedTenants.Allows(e.call.Tenant) {
		return nil
	}
	return denyf(api.ReasonTenantNotAllowed, "The tenant %s is not among the allowed_tenants of %s.", e.call.Tenant, e.call.Model)
}

func (e *evaluation) checkModelRoles() *Denial {
	switch allowed := e.model.AllowedRoles; {
	case !allowed.Allows(e.call.Role):
		return denyf(api.ReasonModelNotAllowed, "This key's role is not among the allowed_roles of %s.", e.call.Model)
	case e.call.ActsForPerson() && !allowed.Allows(e.call.Identity.PersonRole):
		return denyf(api.ReasonModelNotAllowed, "The role of the person whom this key acts for is not among the allowed_roles of %s.", e.call.Model)
	default:
		return nil
	}
}

// checkOperation is hard because a model for embeddings has no price for output, so a chat call would escape the limits.
func (e *evaluation) checkOperation() *Denial {
	if e.call.Operation != api.OperationChat || e.model.MaxOutputTokens > 0 {
		return nil
	}
	return denyf(api.ReasonModelNotAllowed, "%s has no max_output_tokens in the policy, and so is for embeddings alone.", e.call.Model)
}

func (e *evaluation) checkOutputCap() *Denial {
	if e.call.MaxOutputTokens <= e.model.MaxOutputTokens {
		return nil
	}
	return denyf(api.ReasonInvalidArguments, "Ask %s for at most %d output tokens.", e.call.Model, e.model.MaxOutputTokens)
}
