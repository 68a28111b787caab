// Package authorization judges intents against the registry, and answers them once the ledger has had its say.
package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

// stage is how far an intent has come.
type stage uint8

const (
	// judged is waiting for the judgement's place in the log, or for the ledger.
	judged stage = iota
	// void has no decision: the registry changed first, or the ledger came too late. It is judged again if it is asked again.
	void
	// pending waits for its turn, or for a person. It is judged again when it is asked about, if that could change its answer.
	pending
	denied
	allowed
	// ended was allowed, and has been completed or has expired.
	ended
)

// intent is all that is needed to give the same answer again.
type intent struct {
	call  *events.Call
	stage stage
	claim claim
	// closedAt is when the retry window began, or zero while the intent is open.
	closedAt time.Time

	denial     *events.BudgetRefused // also stands for a denial by the registry
	limits     []api.Remaining
	tool       *policy.ToolRules
	allowedAt  time.Time
	signingKey *events.SigningKeyCreated
	// reduction is how the arguments can be lowered and, once the call is allowed, how they must be.
	reduction *events.Reduction
	// outputCap is set if the ledger has lowered a model call's output cap.
	outputCap int64

	deferral *events.BudgetDeferred
	// ready is set once a pending intent is worth judging again.
	ready bool
	// cleared is nil if the registry denied it.
	cleared *events.IntentCleared
	// logged is the digest of the arguments that its tool's logging has last kept.
	logged string
	past   *history
	// outcome is how a forwarded call ended, if that is known.
	outcome api.Outcome
}

type state struct {
	*catalog.Catalog
	settings Settings

	intents memory
	// changed holds the intents whose callers may be waiting for news, or whose arguments can go.
	changed []*intent
	// repeatable finds, by its likeness, the last call that had to wait and that a repeat joins.
	repeatable map[events.Call]events.IntentKey

	reviews      map[string]*review
	endedReviews []*review // in the order of ending
	// dismissals holds only intents that are pending.
	dismissals schedule.Timers[events.IntentKey]

	tasks payment.Tasks[purchases]
	// waitedFor gives the task of a key's purchase that has had to wait, so that it can be asked about by its id alone.
	waitedFor map[events.IntentKey]string

	signingKeys signing.Keys
}

func newState(settings Settings) *state {
	return &state{
		Catalog: catalog.New(), settings: settings, intents: memory{atHand: map[events.IntentKey]*intent{}}, reviews: map[string]*review{},
		tasks: payment.Tasks[purchases]{}, waitedFor: map[events.IntentKey]string{}, repeatable: map[events.Call]events.IntentKey{},
	}
}

// Apply only notes that a judgement was made. Whether it counts depends on its place in the log, which Observe sees.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		opened := &intent{call: &data.Call, cleared: data, reduction: data.Reduction, logged: loggedDigest(data.LoggedRef, &data.Call, data.Approval.Edit)}
		if data.Unclaimed {
			opened.claim = unclaimed
		}
		if data.Approval.Cause != "" && data.Approval.Grant == nil {
			s.awaitRepeats(&data.Call) // already, so that identical calls which come at once ask once
		}
		s.open(opened)
		s.namePurchase(&data.Call, "")
	case *events.IntentClaimed:
		s.update(&data.CallRef, func(i *intent) { i.claim = claiming })
	case *events.IntentDenied:
		s.open(&intent{call: &data.Call, logged: loggedDigest(data.LoggedRef, &data.Call, nil)})
		s.namePurchase(&data.Call, data.Reason)
	case *events.IntentDismissed:
		if i := s.intents.atHand[data.IntentKey]; i != nil {
			s.open(&intent{call: i.call, limits: i.limits})
		}
	case *events.SigningKeyRetired:
		s.signingKeys.Apply(data)
	case *events.IntentKept:
		if i := s.intents.atHand[data.IntentKey]; i != nil && i.call.CallID == data.CallID {
			past := i.ownHistory()
			past.kept, past.argumentsRefs = data, append(past.argumentsRefs, data.ArgumentsRef)
		}
	}
	return nil
}

func loggedDigest(ref string, call *events.Call, edit *events.Edit) string {
	if ref == "" {
		return ""
	}
	return digestOf(call, edit)
}

func (s *state) open(i *intent) {
	if earlier := s.intents.atHand[i.call.IntentKey]; earlier != nil && earlier.call.CallID == i.call.CallID {
		i.past, i.logged = earlier.past, cmp.Or(i.logged, earlier.logged)
		s.dismissals.Remove(i.history().timer)
	}
	s.intents.add(i)
}

func (s *state) Observe(commit *events.Commit) error {
	defer s.forget(commit.Time)
	return commit.Each(s.observe)
}

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		s.update(&data.CallRef, func(i *intent) {
			if i.tool = s.Policy.Tools[data.Tool]; s.Voids(&data.Call) {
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
			i.denial, i.limits = data, data.Limits
			s.deny(i, data.Reason == events.ReasonDeadlinePassed, event.Time)
		})
	case *events.BudgetReserved:
		s.update(&data.CallRef, func(i *intent) {
			i.stage, i.limits, i.allowedAt, i.signingKey = allowed, data.Limits, permitTime(event), s.signingKeys.Latest()
			i.outputCap = data.MaxOutputTokens
			if !data.Reduced {
				i.reduction = nil
			}
			if data.TaskID != "" {
				s.close(i, allowed, event.Time) // nobody completes a purchase
			}
		})
	case *events.IntentClaimed:
		if i := s.intents.atHand[data.IntentKey]; i != nil && i.call.CallID == data.CallID { // also if it has just ended
			i.claim, i.allowedAt = claimed, permitTime(event)
		}
	case *events.BudgetDeferred:
		s.observeDeferred(data)
	case *events.IntentDismissed:
		s.update(&data.CallRef, func(i *intent) {
			i.denial = &events.BudgetRefused{Reason: data.Reason, Message: data.Message}
			s.close(i, denied, event.Time)
		})
	case *events.BudgetReady:
		s.wake(&data.CallRef, func(i *intent) { i.ready = true })
	case *events.BudgetLapsed:
		s.wake(&data.CallRef, func(i *intent) { s.close(i, void, event.Time) })
	case *events.BudgetSettled:
		s.update(&data.CallRef, func(i *intent) {
			i.outcome = data.Outcome
			s.close(i, ended, event.Time)
		})
	case *events.BudgetExpired:
		s.update(&data.CallRef, func(i *intent) { s.close(i, ended, event.Time) })
	case *events.SigningKeyCreated, *events.SigningKeyRetired:
		s.signingKeys.Observe(data)
	case interface{ Approval() *events.ApprovalRef }:
		s.observeApproval(data.Approval(), event)
	case *events.LogRecovered:
		s.signingKeys.Observe(data)
		if !data.LogIsWhole {
			s.voidApprovals()
		}
		return s.Fold(event)
	case *events.TaskOpened, *events.TaskForgotten:
		s.tasks.Fold(event)
	default:
		return s.Fold(event)
	}
	return nil
}

// permitTime is the time of the event that allows a call, except that no correction of the clock makes it later.
// A permit that was signed again for a later time could outlast a tool's memory of its first use.
func permitTime(event events.Event) time.Time { return event.Time.Add(-max(event.Moved, 0)) }

// update changes a call's intent, unless it has closed or its id has passed to another call.
func (s *state) update(ref *events.CallRef, change func(*intent)) {
	if i := s.intents.find(ref.IntentKey); i != nil && i.call.CallID == ref.CallID && i.closedAt.IsZero() {
		change(i)
		s.intents.keep(i)
	}
}

// wake is update for an intent that is pending. One that is being judged again will get a newer answer anyway.
func (s *state) wake(ref *events.CallRef, change func(*intent)) {
	s.update(ref, func(i *intent) {
		if i.stage == pending {
			change(i)
			s.changed = append(s.changed, i)
		}
	})
}

func (s *state) deny(i *intent, isVoid bool, at time.Time) {
	if isVoid {
		s.close(i, void, at)
	} else {
		s.close(i, denied, at)
	}
}

// close is for a change within update.
func (s *state) close(i *intent, last stage, at time.Time) {
	i.stage, i.closedAt = last, at
	if last != void && s.noteDecided(i) && i.past == nil {
		s.intents.drop(i.call)
		return
	}
	s.dismissals.Remove(i.history().timer)
	if i.past != nil && last != void {
		s.changed = append(s.changed, i)
	}
}

func (s *state) forget(now time.Time) {
	s.intents.forget(now.Add(-s.settings.RetryWindow), func(call *events.Call) {
		s.forgetRepeats(call)
		if key := call.IntentKey; key.TaskID != "" && s.waitedFor[key.WithoutTask()] == key.TaskID {
			delete(s.waitedFor, key.WithoutTask())
		}
	})
	for len(s.endedReviews) > 0 && now.Sub(s.endedReviews[0].endedAt) > reviewMemory {
		delete(s.reviews, s.endedReviews[0].id)
		s.endedReviews[0], s.endedReviews = nil, s.endedReviews[1:]
	}
	// Only a replay lets these pile up, and then the old ones have been seen to before.
	for len(s.changed) > 0 && s.intents.atHand[s.changed[0].call.IntentKey] != s.changed[0] {
		s.changed[0], s.changed = nil, s.changed[1:]
	}
}

func (s *state) pastWindow(i *intent, now time.Time) bool {
	return !i.closedAt.IsZero() && now.Sub(i.closedAt) > s.settings.RetryWindow
}

// remembered returns the intent with this id, or nil.
func (s *state) remembered(key events.IntentKey, now time.Time) *intent {
	if i := s.intents.find(key); i != nil && !s.pastWindow(i, now) {
		return i
	}
	return nil
}
