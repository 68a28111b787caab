package authorization

import (
	"slices"

	"github.com/remit-gateway/remit/events"
)

const overtakenMessage = "The run has taken a label since this call was allowed, and a flow now applies to it, so it is not sent. " +
	"A new call needs a new intent_id."

// keepFlowApproval remembers the call's own approval, if flows caused it, before another takes its place. A call can need
// the grants of several approval policies, and is asked for them one after the other.
func (h *intentHistory) keepFlowApproval(next *approval) {
	if h.own == nil || h.own == next || h.own.request.Flow == nil {
		return
	}
	h.flowApprovals = slices.DeleteFunc(append(h.flowApprovals, h.own), func(earlier *approval) bool {
		return earlier.request.Policy == next.request.Policy || earlier.grant() == nil
	})
}

// flowClearance tells the ledger which of a call's approvals with the cause flow still apply, by the same rules as
// clearance. It returns nil unless the call's latest approval has that cause.
func (s *state) flowClearance(i *intent, found judgement) *events.FlowClearance {
	history := i.historyOrEmpty()
	if history.own == nil || history.own.request.Flow == nil {
		return nil
	}
	cleared := &events.FlowClearance{Held: *history.own.request.Flow}
	toolHash := found.rules.Tools[i.call.Tool].EntryHash()
	for _, a := range slices.Concat(history.flowApprovals, []*approval{history.own}) {
		approvers := found.rules.Approvals[a.request.Policy]
		if approvers == nil || a.request.ToolHash != toolHash {
			continue
		}
		grant := a.grant()
		covers := grant != nil && grant.PolicyHash == approvers.Hash() && grant.ArgumentsDigest == digestOf(i.call, found.edit)
		if a.end == nil || (covers && !s.VoidsGrant(grant)) {
			shown := a.request.Flow
			cleared.Approvals = append(cleared.Approvals, events.FlowApproval{
				ApprovalID: a.id, Policy: approvers.Name, Flows: shown.Flows, Labels: shown.LabelNames(), Grant: grant,
			})
		}
	}
	return cleared
}

// voidsAnyGrant reports whether any grant of a call depends on the vote of a key that has been revoked.
func (s *state) voidsAnyGrant(cleared *events.Clearance) bool {
	return s.VoidsGrant(cleared.Grant) || slices.ContainsFunc(cleared.FlowGrants(), s.VoidsGrant)
}

// observeOvertaken marks the allowed calls that the ledger has withdrawn, unless the log has their claim already.
func (s *state) observeOvertaken(refs []events.CallRef) {
	for _, ref := range refs {
		s.update(&ref, func(i *intent) { i.overtaken = i.claim != claimed })
	}
}
