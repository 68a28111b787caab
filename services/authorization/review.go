package authorization

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// reviewMemory outlasts the time in which the ledger can still defer a call to an approval that has ended.
const reviewMemory = time.Minute

// review is an approval, as authorization learns of it from the log.
type review struct {
	id      string
	request *events.ApprovalRequest
	waiting []events.CallRef
	// questionRef is set while a question to the agent is open.
	questionRef string
	end         *events.ApprovalEnded
	endedAt     time.Time
}

// grant may be asked of a nil review.
func (r *review) grant() *events.Grant {
	if r == nil || r.end == nil {
		return nil
	}
	return r.end.Grant
}

// history is what a call carries from one judgement to the next. Only one that has had to wait, or was reduced, has any.
type history struct {
	kept *events.IntentKept
	// argumentsRefs finds every copy and edit of the arguments.
	argumentsRefs []string
	edit          *events.Edit
	// own is the call's own approval, and awaited the one that it was last deferred for, which may be a budget's.
	own, awaited *review
	extension    *events.Grant
	timer        *schedule.Entry[events.IntentKey]
	// precedesLoss is set if the log has lost commits since it began to wait, in which it may have been denied or run.
	precedesLoss bool
}

// noHistory is read, and never written, for an intent that has none.
var noHistory = new(history)

func (i *intent) history() *history { return cmp.Or(i.past, noHistory) }

func (i *intent) ownHistory() *history {
	if i.past == nil {
		i.past = new(history)
	}
	return i.past
}

// clearance says which of a call's approvals still bear on it, as it has just been judged.
func (s *state) clearance(i *intent, found judgement) events.Clearance {
	past, tool := i.history(), found.rules.Tools[i.call.Tool]
	cleared := events.Clearance{Cause: found.Cause, Edit: found.edit, Extension: past.extension}
	approvers := found.rules.ApprovalFor(tool)
	if past.own == nil || approvers == nil || approvers.Name != past.own.request.Policy || tool.EntryHash() != past.own.request.ToolHash {
		return cleared
	}
	switch grant := past.own.grant(); {
	case past.own.end == nil:
		cleared.Open = past.own.id
	case grant != nil && grant.PolicyHash == approvers.Hash() && grant.ArgumentsDigest == digestOf(i.call, found.edit) && !s.VoidsGrant(grant):
		cleared.Grant = grant
	}
	return cleared
}

// digestOf is that of the arguments as they stand. The edit may be nil.
func digestOf(call *events.Call, edit *events.Edit) string {
	if edit != nil {
		return edit.ArgumentsDigest
	}
	return call.ArgumentsDigest
}

// dismissal returns the denial that a waiting call's approvals have in store for it, and its time; or nil.
func (i *intent) dismissal() (dismissed *events.IntentDismissed, at time.Time) {
	past := i.history()
	deny := func(r *review, reason api.Reason, message string) *events.IntentDismissed {
		return &events.IntentDismissed{ApprovalRef: events.ApprovalRef{ApprovalID: r.id, CallRef: i.call.CallRef}, Reason: reason, Message: message}
	}
	for _, r := range []*review{past.own, past.awaited} {
		switch {
		case r != nil && past.precedesLoss:
			return deny(r, api.ReasonApprovalExpired, "Its approval is void, since Remit has lost part of its log. To ask again, use a new intent_id."), at
		case r == nil || r.end == nil || r.end.Grant != nil:
		case r.end.Status == api.ApprovalDenied && r.request.Extension != nil:
			return deny(r, api.ReasonApprovalDenied, "An approver refused to extend the limit "+r.request.Extension.Budget.Name+". Stop."), r.endedAt
		case r.end.Status == api.ApprovalDenied:
			return deny(r, api.ReasonApprovalDenied, "An approver denied this call. Do not ask for the same again."), r.endedAt
		case r.end.Status == api.ApprovalExpired:
			return deny(r, api.ReasonApprovalExpired, "Nobody approved in time. To ask again, use a new intent_id."), r.endedAt
		default:
			return deny(r, api.ReasonApprovalExpired, "Its approval was withdrawn. To ask again, use a new intent_id."), r.endedAt
		}
	}
	if grant := past.awaited.grant(); grant != nil {
		return deny(past.awaited, api.ReasonApprovalExpired, "It was approved, and not asked for again in time. To ask anew, use a new intent_id."), grant.UseBy
	}
	return nil, at
}

func (s *state) observeDeferred(deferred *events.BudgetDeferred) {
	if deferred.Opens != nil {
		s.reviews[deferred.ApprovalID] = &review{id: deferred.ApprovalID, request: deferred.Opens}
	}
	s.update(&deferred.CallRef, func(i *intent) {
		i.stage, i.limits, i.deferral = pending, deferred.Limits, deferred
		s.awaitRepeats(i.call)
		if deferred.TaskID != "" {
			s.waitedFor[deferred.WithoutTask()] = deferred.TaskID
		}
		past, awaited := i.ownHistory(), s.reviews[deferred.ApprovalID]
		if awaited != nil && awaited != past.awaited {
			awaited.waiting = append(awaited.waiting, deferred.CallRef)
		}
		switch past.awaited = awaited; {
		case awaited != nil && awaited.request.Extension == nil:
			past.own = awaited
		case awaited == nil && past.own.grant() == nil: // a call is queued only if it needs no approval, or has one
			past.own = nil
		}
		i.ready = awaited == nil && deferred.ApprovalID != ""
		s.attend(i)
	})
}

// attend brings a pending intent in line with its approvals.
func (s *state) attend(i *intent) {
	past := i.past
	s.dismissals.Remove(past.timer)
	if dismissed, at := i.dismissal(); dismissed != nil {
		past.timer = s.dismissals.Add(i.call.IntentKey, at)
	}
	if grant := past.awaited.grant(); grant != nil {
		if past.awaited != past.own {
			past.extension = grant
		}
		i.ready, s.changed = true, append(s.changed, i)
	}
}

// voidApprovals ends, in the order of their ids, the calls that wait for an approval or have yet to use one.
func (s *state) voidApprovals() {
	byID := func(a, b *intent) int { return cmp.Compare(a.call.CallID, b.call.CallID) }
	for _, i := range slices.SortedFunc(maps.Values(s.intents.atHand), byID) {
		if i.past == nil {
			continue
		}
		if i.past.precedesLoss = true; i.stage == pending {
			s.attend(i)
		}
	}
}

func (s *state) observeApproval(ref *events.ApprovalRef, event events.Event) {
	r := s.reviews[ref.ApprovalID]
	if r == nil {
		return
	}
	switch data := event.Data.(type) {
	case *events.ApprovalEdited:
		if i := s.intents.atHand[ref.IntentKey]; i != nil && i.call.CallID == ref.CallID && i.history().own == r {
			i.past.edit, i.past.argumentsRefs = &data.Edit, append(i.past.argumentsRefs, data.Edit.ArgumentsRef)
		}
	case *events.ApprovalAsked:
		r.questionRef = data.TextRef
		s.wake(&ref.CallRef, func(*intent) {})
	case *events.ApprovalAnswered:
		r.questionRef = ""
	case *events.ApprovalEnded:
		r.end, r.endedAt, r.questionRef = data, event.Time, ""
		s.endedReviews = append(s.endedReviews, r)
		for _, waiting := range r.waiting {
			s.update(&waiting, func(i *intent) {
				if i.stage == pending {
					s.attend(i)
				}
			})
		}
		r.waiting = nil
	}
}

func (s *state) Due(now time.Time) events.Data {
	if due := s.dismissals.Due(now); due != nil {
		dismissed, _ := s.intents.atHand[due.Value].dismissal()
		return dismissed
	}
	return s.signingKeys.Due()
}
