package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

// CallOrObserve is Call, unless an entry under the policy's observe covers the call at this time. Then only the hard
// checks can deny the call, and a call that passes them has an Observation with the results of all the other checks.
func CallOrObserve(
	registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any, proxied *Proxied, now time.Time,
) Result {
	return newEvaluation(registry, key, call, arguments).enforceOrObserve(proxied, now)
}

func (e *evaluation) enforceOrObserve(proxied *Proxied, now time.Time) Result {
	if !e.isObserved(now) {
		return e.enforce(proxied)
	}
	observation, denied := e.beginObserving(proxied)
	if denied != nil {
		return Result{Denial: denied}
	}
	if denied := e.checkEach(e.privatePathConditions()); denied != nil {
		return Result{Denial: denied}
	}
	wouldDeny := func(denied *Denial) {
		if denied != nil {
			observation.Denials = append(observation.Denials, api.Would{Decision: api.Deny, Reason: denied.Reason, Message: denied.Message})
		}
	}
	for _, check := range e.checks() {
		if !check.hard {
			wouldDeny(check.run(e))
		}
	}
	approval := e.checkApproval()
	wouldDeny(approval.Denial)
	observation.Cause = approval.Cause
	return Result{Observation: observation}
}

// isObserved reports whether an entry under observe covers the call. None covers a purchase, or a call of a financial or
// privileged tool.
func (e *evaluation) isObserved(now time.Time) bool {
	return e.Policy.ObservesCaller(e.call, now) &&
		e.call.Operation != api.OperationSpend && (e.tool == nil || e.tool.RiskTier.IsObservable())
}

// privatePathConditions returns the call's conditions that keep a coding agent out of Remit's own data and keys. They
// hold while the call is observed, because an agent that has read the root key is bound by nothing.
func (e *evaluation) privatePathConditions() (found []policy.Condition) {
	if e.tool == nil || e.tool.Unlisted {
		return nil
	}
	for _, condition := range conditionsOf(e.Policy, e.call, e.tool) {
		if guardsPrivatePaths(condition) {
			found = append(found, condition)
		}
	}
	return found
}

func guardsPrivatePaths(condition policy.Condition) bool {
	return strings.Contains(condition.Require, "remit_context.private_paths")
}

// failedPrivatePaths reports whether a recorded denial came from one of the call's privatePathConditions.
func (e *evaluation) failedPrivatePaths(denied *Denial) bool {
	return slices.ContainsFunc(e.privatePathConditions(), func(condition policy.Condition) bool {
		return strings.Contains(denied.Message, cmp.Or(condition.Message, condition.Require))
	})
}

// beginObserving makes the hard checks. If the call passes them, it returns an Observation that has only what is known
// of an unlisted tool or model. Proxied may be nil.
func (e *evaluation) beginObserving(proxied *Proxied) (*events.Observation, *Denial) {
	e.observing = true
	observation := new(events.Observation)
	if e.call.Operation != "" && e.model == nil {
		e.model = pricetable.BuiltIn().Unlisted(e.Policy, e.call.Tenant, e.call.Model)
		if proxied != nil {
			e.model = proxied.UnlistedModel
		}
		if e.model == nil { // the gateway has no way to send the call, or to meter it
			return nil, e.enforce(proxied).Denial
		}
		observation.Model, _ = json.Marshal(e.model, json.Deterministic(true)) // a model always encodes
	}
	if denied := e.checkHard(); denied != nil {
		return nil, denied
	}
	if proxied != nil {
		observation.Unreviewed = proxied.Unreviewed
	}
	return observation, e.checkProxied(proxied)
}

// CanObserve reports whether observing would let a caller's call of a tool through, given no freeze. The tool need not be
// listed. The gateway uses it, beside CanCall, to choose the tools that it lists.
func CanObserve(registry catalog.Snapshot, key *catalog.Key, caller *events.Call, toolID string, now time.Time) bool {
	if !registry.Policy.ObservesCaller(caller, now) {
		return false
	}
	call := *caller
	call.Tool, call.Operation, call.ClaimedSchemaHash = toolID, "", ""
	registry.Freezes = nil
	e := newEvaluation(registry, key, &call, nil)
	return e.isObserved(now) && e.checkHard() == nil
}

// CanObserveModel is CanObserve for a model. Its entry is the policy's, or else the one from the price table.
func CanObserveModel(registry catalog.Snapshot, key *catalog.Key, model *policy.Model, now time.Time) bool {
	call := key.BaseCall()
	call.Model, call.Operation = model.ModelID, api.OperationEmbeddings // no hard check turns on this operation
	registry.Freezes = nil
	e := newEvaluation(registry, key, call, nil)
	e.model = model
	return e.isObserved(now) && e.checkHard() == nil
}

// ObservedModel returns the entry that an observation has for an unlisted model, or nil. The observation may be nil.
func ObservedModel(observation *events.Observation) *policy.Model {
	if observation == nil || observation.Model == nil {
		return nil
	}
	model := new(policy.Model)
	if err := json.Unmarshal(observation.Model, model); err != nil {
		return nil // the ledger refuses a call that it has no price for
	}
	return model
}
