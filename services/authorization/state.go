package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

// state holds the intents that are open or within their retry window, and what they depend on.
type state struct {
	*catalog.Catalog
	settings Settings

	intents intentStore
	// changed queues, for announceChanges, the intents whose callers may be waiting to hear of a change, or whose
	// stored arguments are no longer needed.
	changed []*intent
	// repeatable maps a repeatKey to the last call with that key that had to wait, so that a repeat can join it.
	repeatable map[events.Call]events.IntentKey

	approvals      map[string]*approval // by id
	endedApprovals []*approval          // in the order in which they ended
	// dismissals schedules the denial of pending intents whose approval has failed or will lapse.
	dismissals schedule.Timers[events.IntentKey]

	tasks payment.Tasks[purchases]
	// unissued queues the purchases of recurring tasks that have ended without a token, oldest first.
	unissued []unissuedPurchase
	// deferredPurchases gives the task id of each purchase that has had to wait, by its intent key without the task. So
	// a caller can ask about such a purchase by its intent id alone.
	deferredPurchases map[events.IntentKey]string

	signingKeys signing.Keys
}

func newState(settings Settings) *state {
	return &state{
		Catalog:           catalog.New(),
		settings:          settings,
		intents:           intentStore{unpacked: map[events.IntentKey]*intent{}},
		repeatable:        map[events.Call]events.IntentKey{},
		approvals:         map[string]*approval{},
		tasks:             payment.Tasks[purchases]{},
		deferredPurchases: map[events.IntentKey]string{},
	}
}

// Due returns intent.dismissed for a pending intent whose time has come, or the retirement of a signing key, or nil.
func (s *state) Due(now time.Time) events.Data {
	if due := s.dismissals.Due(now); due != nil {
		dismissed, _ := s.intents.unpacked[due.Value].dismissal()
		return dismissed
	}
	return s.signingKeys.Due()
}

// Apply folds one of authorization's own events as soon as it is decided. It only notes that a judgement has been made.
// Whether the judgement counts depends on its position in the log, which only Observe knows.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		opened := &intent{call: &data.Call, cleared: data, reduction: data.Reduction, sourced: data.Sourced}
		opened.logged = loggedDigest(data.LoggedRef, &data.Call, data.Approval.Edit)
		if data.Unclaimed {
			opened.claim = unclaimed
		}
		if data.Approval.Cause != "" && data.Approval.Grant == nil {
			// Do this before the ledger defers the call, so that identical concurrent calls open only one approval.
			s.expectRepeats(&data.Call)
		}
		s.open(opened)
		s.registerPurchase(&data.Call, "")
	case *events.IntentClaimed:
		s.update(&data.CallRef, func(i *intent) { i.claim = claiming })
	case *events.IntentDenied:
		s.open(&intent{call: &data.Call, logged: loggedDigest(data.LoggedRef, &data.Call, nil)})
		s.registerPurchase(&data.Call, data.Reason)
	case *events.IntentDismissed:
		if i := s.intents.unpacked[data.IntentKey]; i != nil {
			s.open(&intent{call: i.call, limits: i.limits})
		}
	case *events.SigningKeyRetired:
		s.signingKeys.Apply(data)
	case *events.IntentKept:
		if i := s.intents.unpacked[data.IntentKey]; i != nil && i.call.CallID == data.CallID {
			history := i.ensureHistory()
			history.kept = data
			history.argumentsRefs = append(history.argumentsRefs, data.ArgumentsRef)
		}
	}
	return nil
}

// loggedDigest returns the digest of the arguments that a judgement has logged under ref, or "" if it logged none.
func loggedDigest(ref string, call *events.Call, edit *events.Edit) string {
	if ref == "" {
		return ""
	}
	return digestOf(call, edit)
}

// open stores a newly judged intent. If the same call was judged before, the intent inherits its history.
func (s *state) open(i *intent) {
	if earlier := s.intents.unpacked[i.call.IntentKey]; earlier != nil && earlier.call.CallID == i.call.CallID {
		i.history = earlier.history
		i.logged = cmp.Or(i.logged, earlier.logged)
		s.dismissals.Remove(i.historyOrEmpty().timer)
	}
	s.intents.add(i)
}

// Observe folds every commit in log order. This is where a judgement is found to count or to be void, and where the
// ledger's answer moves an intent to its next stage.
func (s *state) Observe(commit *events.Commit) error {
	defer s.forget(commit.Time)
	return commit.Each(s.observe)
}

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		s.update(&data.CallRef, func(i *intent) {
			i.tool = s.Policy.RulesFor(data.Tool)
			if s.Voids(&data.Call) {
				s.close(i, void, event.Time)
			}
		})
	case *events.IntentDenied:
		s.update(&data.CallRef, func(i *intent) {
			i.denial = &events.BudgetRefused{Reason: data.Reason, Message: data.Message}
			s.deny(i, s.Voids(&data.Call), event.Time)
		})
	case *events.BudgetRefused:
		s.update(&data.CallRef, func(i *intent) {
			i.denial = data
			i.limits = data.Limits
			s.deny(i, data.Reason == events.ReasonDeadlinePassed, event.Time)
		})
	case *events.BudgetReserved:
		s.observeOvertaken(data.Overtakes)
		s.update(&data.CallRef, func(i *intent) {
			i.stage = allowed
			i.limits = data.Limits
			i.allowedAt = permitTime(event)
			i.signingKey = s.signingKeys.Latest()
			i.outputCap = data.MaxOutputTokens
			i.would = data.Would
			i.standing = data.Standing
			if !data.Reduced {
				i.reduction = nil
			}
			if data.TaskID != "" {
				s.close(i, allowed, event.Time) // nobody completes a purchase
			}
		})
	case *events.IntentClaimed:
		// This bypasses update, because the claim must also reach an intent that has just ended.
		if i := s.intents.unpacked[data.IntentKey]; i != nil && i.call.CallID == data.CallID {
			i.claim = claimed
			i.allowedAt = permitTime(event)
		}
	case *events.BudgetDeferred:
		s.observeDeferred(data)
	case *events.IntentDismissed:
		s.update(&data.CallRef, func(i *intent) {
			i.denial = &events.BudgetRefused{Reason: data.Reason, Message: data.Message}
			s.close(i, denied, event.Time)
		})
	case *events.BudgetReady:
		s.updatePending(&data.CallRef, func(i *intent) { i.ready = true })
	case *events.BudgetLapsed:
		s.updatePending(&data.CallRef, func(i *intent) { s.close(i, void, event.Time) })
	case *events.BudgetSettled:
		s.update(&data.CallRef, func(i *intent) {
			i.outcome = data.Outcome
			s.close(i, ended, event.Time)
		})
	case *events.BudgetExpired:
		s.update(&data.CallRef, func(i *intent) { s.close(i, ended, event.Time) })
	case *events.SigningKeyCreated, *events.SigningKeyRetired:
		s.signingKeys.Observe(data)
	case *events.ApprovalStandingWithdrawn, *events.StandingEnded:
		s.observeStanding(data)
	case interface{ Approval() *events.ApprovalRef }:
		s.observeApproval(data.Approval(), event)
	case *events.LogRecovered:
		s.signingKeys.Observe(data)
		if !data.LogIsWhole {
			s.voidApprovals()
		}
		return s.Fold(event)
	case *events.TaskOpened, *events.TaskExtended, *events.TaskForgotten:
		s.tasks.Fold(event)
	case *events.TaskTokenForgotten:
		s.observeTokenForgotten(data)
	default:
		return s.Fold(event)
	}
	return nil
}

// permitTime returns the time at which a call's permit is issued. It is the time of the event that allows the call,
// except that a clock correction never makes it later. A permit signed again with a later time could stay valid for
// longer than a tool remembers its first use.
func permitTime(event events.Event) time.Time { return event.Time.Add(-max(event.Moved, 0)) }

// update changes a call's intent and stores it. It does nothing if the intent has closed, or if its id now belongs to
// another call.
func (s *state) update(ref *events.CallRef, change func(*intent)) {
	if i := s.intents.find(ref.IntentKey); i != nil && i.call.CallID == ref.CallID && i.closedAt.IsZero() {
		change(i)
		s.intents.save(i)
	}
}

// updatePending is update for a pending intent, and queues the change to be announced. It skips an intent that is being
// judged again, which will get a newer answer anyway.
func (s *state) updatePending(ref *events.CallRef, change func(*intent)) {
	s.update(ref, func(i *intent) {
		if i.stage == pending {
			change(i)
			s.changed = append(s.changed, i)
		}
	})
}

// deny closes an intent as denied, or as void if the denial does not count.
func (s *state) deny(i *intent, isVoid bool, at time.Time) {
	if isVoid {
		s.close(i, void, at)
	} else {
		s.close(i, denied, at)
	}
}

// close moves an intent to its last stage, which starts its retry window. It must be called inside update. A decided
// purchase that never had to wait is dropped at once, because its task remembers the answer.
func (s *state) close(i *intent, last stage, at time.Time) {
	i.stage, i.closedAt = last, at
	if i.call.TaskID != "" && last != allowed {
		s.noteUnissued(i.call, at)
	}
	if last != void && s.recordPurchaseDecision(i) && i.history == nil {
		s.intents.drop(i.call)
		return
	}
	s.dismissals.Remove(i.historyOrEmpty().timer)
	if i.history != nil && last != void {
		s.changed = append(s.changed, i)
	}
}

// forget drops the intents whose retry window has passed, and the approvals that ended more than approvalRetention ago.
func (s *state) forget(now time.Time) {
	s.intents.forget(now.Add(-s.settings.RetryWindow), s.forgetCall)
	s.forgetUnissued(now)
	for len(s.endedApprovals) > 0 && now.Sub(s.endedApprovals[0].endedAt) > approvalRetention {
		delete(s.approvals, s.endedApprovals[0].id)
		s.endedApprovals[0] = nil
		s.endedApprovals = s.endedApprovals[1:]
	}
	// s.changed grows only while no worker drains it, as when the log is folded at a start. The changes of intents that
	// are gone by now were handled when they happened.
	for len(s.changed) > 0 && s.intents.unpacked[s.changed[0].call.IntentKey] != s.changed[0] {
		s.changed[0] = nil
		s.changed = s.changed[1:]
	}
}

// forgetCall removes a call whose intent has been dropped from the indexes.
func (s *state) forgetCall(call *events.Call) {
	s.forgetRepeats(call)
	if key := call.IntentKey; key.TaskID != "" && s.deferredPurchases[key.WithoutTask()] == key.TaskID {
		delete(s.deferredPurchases, key.WithoutTask())
	}
}

func (s *state) pastWindow(i *intent, now time.Time) bool {
	return !i.closedAt.IsZero() && now.Sub(i.closedAt) > s.settings.RetryWindow
}

// remembered returns the intent with this key, or nil if there is none or its retry window has passed.
func (s *state) remembered(key events.IntentKey, now time.Time) *intent {
	if i := s.intents.find(key); i != nil && !s.pastWindow(i, now) {
		return i
	}
	return nil
}
