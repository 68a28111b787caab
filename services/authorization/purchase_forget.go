package authorization

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// A recurring task may never close, so its purchases are forgotten one by one, which frees their intent ids. One that
// was allowed goes with its token, and any other after Settings.PaymentMemory.

// unissuedPurchase is a purchase of a recurring task that has ended without a token.
type unissuedPurchase struct {
	task     events.TaskRef
	intentID string
	purchase *purchase
	endedAt  time.Time
}

// noteUnissued queues a call that was denied or is void to be forgotten, if it is a purchase of a recurring task.
func (s *state) noteUnissued(call *events.Call, at time.Time) {
	task := s.tasks.Of(&call.CallRef)
	if task == nil || !task.Recurs() {
		return
	}
	if p := task.Own[call.IntentID]; p != nil && p.callID == call.CallID {
		s.unissued = append(s.unissued, unissuedPurchase{task: task.Ref(), intentID: call.IntentID, purchase: p, endedAt: at})
	}
}

// forgetUnissued drops the queued purchases whose time has passed, unless they have been judged again since.
func (s *state) forgetUnissued(now time.Time) {
	for len(s.unissued) > 0 && now.Sub(s.unissued[0].endedAt) > s.settings.PaymentMemory {
		oldest := s.unissued[0]
		s.unissued[0] = unissuedPurchase{}
		s.unissued = s.unissued[1:]
		if task := s.tasks[oldest.task]; task != nil && task.Own[oldest.intentID] == oldest.purchase {
			delete(task.Own, oldest.intentID)
		}
	}
}

// observeTokenForgotten drops a token's purchase. Its intent goes too, even within the retry window, since the issuer
// could no longer give a retry its token.
func (s *state) observeTokenForgotten(forgotten *events.TaskTokenForgotten) {
	task := s.tasks[forgotten.TaskRef]
	if task == nil {
		return
	}
	p := task.Own[forgotten.IntentID]
	if p == nil || p.callID != forgotten.CallID {
		return
	}
	delete(task.Own, forgotten.IntentID)
	name := events.IntentKey{KeyID: p.keyID, IntentID: forgotten.IntentID, TaskID: forgotten.TaskID}
	if i := s.intents.unpacked[name]; i != nil && i.call.CallID == p.callID {
		s.intents.drop(i.call)
		s.forgetCall(i.call)
	}
}
