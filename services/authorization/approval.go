package authorization

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// approvalRetention is how long an approval is remembered after it has ended. It must be longer than the time in which
// the ledger can still defer a call to that approval.
const approvalRetention = time.Minute

// approval is an approval as authorization learns of it from the log. The ledger opens it, and the approval service
// ends it.
type approval struct {
	id        string
	request   *events.ApprovalRequest
	expiresAt time.Time
	// waiting lists the calls that have been deferred to it. An extension of a limit can have several.
	waiting []events.CallRef
	// questionRef refers to an approver's question in the payload store, until the agent answers it.
	questionRef string
	// end is nil while the approval is open.
	end     *events.ApprovalEnded
	endedAt time.Time
}

// grant returns the approval's grant, or nil if it has none. The approval may be nil.
func (a *approval) grant() *events.Grant {
	if a == nil || a.end == nil {
		return nil
	}
	return a.end.Grant
}

// clearance tells the ledger which of a call's approvals still apply to its new judgement. The call's own approval
// applies only while the tool's entry and the name of its approval policy are unchanged. Its grant must also match the
// content of that policy and the arguments, and must not depend on a revoked key's vote.
func (s *state) clearance(i *intent, found judgement) events.Clearance {
	history := i.historyOrEmpty()
	cleared := events.Clearance{Cause: found.Cause, Edit: found.edit, Extension: history.extension}
	cleared.Flow = s.flowClearance(i, found)
	own := history.own
	tool := found.rules.Tools[i.call.Tool]
	approvers := found.rules.ApprovalFor(tool)
	if own == nil || approvers == nil || approvers.Name != own.request.Policy || tool.EntryHash() != own.request.ToolHash {
		return cleared
	}
	if own.end == nil {
		cleared.Open = own.id
		return cleared
	}
	grant := own.grant()
	matches := grant != nil && grant.PolicyHash == approvers.Hash() && grant.ArgumentsDigest == digestOf(i.call, found.edit)
	if matches && !s.VoidsGrant(grant) {
		cleared.Grant = grant
	}
	return cleared
}

// digestOf returns the digest of a call's current arguments, which are the edit's if an approver has edited them.
func digestOf(call *events.Call, edit *events.Edit) string {
	if edit != nil {
		return edit.ArgumentsDigest
	}
	return call.ArgumentsDigest
}

// dismissal returns the denial that a waiting call's approvals lead to, and when it is due, or nil if they lead to
// none. A failed approval denies the call when it ends. A granted one denies it if the grant is not used in time.
func (i *intent) dismissal() (dismissed *events.IntentDismissed, at time.Time) {
	history := i.historyOrEmpty()
	deny := func(a *approval, reason api.Reason, message string) *events.IntentDismissed {
		ref := events.ApprovalRef{ApprovalID: a.id, CallRef: i.call.CallRef}
		return &events.IntentDismissed{ApprovalRef: ref, Reason: reason, Message: message}
	}
	for _, a := range []*approval{history.own, history.awaited} {
		if a == nil {
			continue
		}
		if history.precedesLoss {
			const message = "Its approval is void, since Remit has lost part of its log. To ask again, use a new intent_id."
			return deny(a, api.ReasonApprovalExpired, message), time.Time{}
		}
		if a.end != nil && a.end.Grant == nil && !a.isReleased() {
			reason, message := a.failure()
			return deny(a, reason, message), a.endedAt
		}
	}
	const unused = "It was approved, and not asked for again in time. To ask again, use a new intent_id."
	if grant := history.awaited.grant(); grant != nil {
		return deny(history.awaited, api.ReasonApprovalExpired, unused), grant.UseBy
	}
	if history.awaited.isReleased() {
		return deny(history.awaited, api.ReasonApprovalExpired, unused), history.awaited.expiresAt
	}
	return nil, time.Time{}
}

// failure explains an approval that has ended without a grant.
func (a *approval) failure() (reason api.Reason, message string) {
	switch {
	case a.end.Status == api.ApprovalDenied && a.request.Extension != nil:
		return api.ReasonApprovalDenied, "An approver refused to extend the limit " + a.request.Extension.Budget.Name + ". Stop."
	case a.end.Status == api.ApprovalDenied:
		return api.ReasonApprovalDenied, "An approver denied this call. Do not ask for the same again."
	case a.end.Status == api.ApprovalExpired:
		return api.ReasonApprovalExpired, "Nobody approved in time. To ask again, use a new intent_id."
	default:
		return api.ReasonApprovalExpired, "Its approval was withdrawn. To ask again, use a new intent_id."
	}
}

// observeDeferred makes an intent pending, and links it to the approval that it waits for, if any.
func (s *state) observeDeferred(deferred *events.BudgetDeferred) {
	if deferred.Opens != nil {
		s.approvals[deferred.ApprovalID] = &approval{id: deferred.ApprovalID, request: deferred.Opens, expiresAt: deferred.ExpiresAt}
	}
	s.update(&deferred.CallRef, func(i *intent) {
		i.stage = pending
		i.limits = deferred.Limits
		i.deferral = deferred
		s.expectRepeats(i.call)
		if deferred.TaskID != "" {
			s.deferredPurchases[deferred.WithoutTask()] = deferred.TaskID
		}
		history := i.ensureHistory()
		awaited := s.approvals[deferred.ApprovalID]
		if awaited != nil && awaited != history.awaited {
			awaited.waiting = append(awaited.waiting, deferred.CallRef)
		}
		history.awaited = awaited
		switch {
		case awaited != nil && awaited.request.Extension == nil:
			history.keepFlowApproval(awaited)
			history.own = awaited
		case awaited == nil && history.own.grant() == nil: // a call is queued only if it needs no approval, or has one
			history.own = nil
		}
		// If the approval has been forgotten, nothing will wake the intent, so it must be judged again.
		i.ready = awaited == nil && deferred.ApprovalID != ""
		s.syncWithApprovals(i)
	})
}

// syncWithApprovals reschedules a pending intent's dismissal, and marks the intent as ready if what it waits for has
// been granted or is no longer needed.
func (s *state) syncWithApprovals(i *intent) {
	history := i.history
	s.dismissals.Remove(history.timer)
	if dismissed, at := i.dismissal(); dismissed != nil {
		history.timer = s.dismissals.Add(i.call.IntentKey, at)
	}
	grant := history.awaited.grant()
	if grant != nil && history.awaited != history.own {
		history.extension = grant
	}
	if grant != nil || history.awaited.isReleased() {
		i.ready = true
		s.changed = append(s.changed, i)
	}
}

// voidApprovals runs when the log has lost commits. It dismisses the calls that wait for an approval or have yet to use
// one. It goes in order of call id, so that every fold of the log schedules the dismissals in the same order.
func (s *state) voidApprovals() {
	byID := func(a, b *intent) int { return cmp.Compare(a.call.CallID, b.call.CallID) }
	for _, i := range slices.SortedFunc(maps.Values(s.intents.unpacked), byID) {
		if i.history == nil {
			continue
		}
		i.history.precedesLoss = true
		if i.stage == pending {
			s.syncWithApprovals(i)
		}
	}
}

// observeApproval folds an event of the approval service.
func (s *state) observeApproval(ref *events.ApprovalRef, event events.Event) {
	a := s.approvals[ref.ApprovalID]
	if a == nil {
		return
	}
	switch data := event.Data.(type) {
	case *events.ApprovalEdited:
		if i := s.intents.unpacked[ref.IntentKey]; i != nil && i.call.CallID == ref.CallID && i.historyOrEmpty().own == a {
			i.history.edit = &data.Edit
			i.history.argumentsRefs = append(i.history.argumentsRefs, data.Edit.ArgumentsRef)
		}
	case *events.ApprovalAsked:
		a.questionRef = data.TextRef
		s.updatePending(&ref.CallRef, func(*intent) {})
	case *events.ApprovalAnswered:
		a.questionRef = ""
	case *events.ApprovalEnded:
		a.end = data
		a.endedAt = event.Time
		a.questionRef = ""
		s.endedApprovals = append(s.endedApprovals, a)
		for _, waiting := range a.waiting {
			s.update(&waiting, func(i *intent) {
				if i.stage == pending {
					s.syncWithApprovals(i)
				}
			})
		}
		a.waiting = nil
	}
}
