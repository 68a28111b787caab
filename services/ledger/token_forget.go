package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// A recurring task may never close, so its tokens are forgotten one by one. A token is forgotten once it has closed and
// nothing has happened to it for Settings.PaymentMemory, but never while its task has an open exception, which may be
// about that token. Its amounts stay in the accounts of its period.

// tokenMemory is what the ledger needs in order to forget one token of a recurring task.
type tokenMemory struct {
	callID, runID, intentID string
	// settleBy is the latest time by which one of the token's uses is to be charged.
	settleBy time.Time
	// timer is in the task's closedTokens. It is nil until the token has closed.
	timer *schedule.Entry[*tokenMemory]
	// forgotten is set once task.token_forgotten has been decided.
	forgotten bool
}

// noteTokenEvent starts a closed token's time in memory again. While a use awaits its charge, that time starts no
// earlier than the use's deadline. It does nothing for a task that does not recur.
func (s *state) noteTokenEvent(t *task, hold *tokenHold, event events.Event) {
	memory := hold.memory
	if memory == nil || memory.forgotten {
		return
	}
	if used, ok := event.Data.(*events.TokenUsed); ok && used.SettleBy.After(memory.settleBy) {
		memory.settleBy = used.SettleBy
	}
	if !hold.Closed {
		return
	}
	doneAt := event.Time
	if hold.Uses > hold.Charges && memory.settleBy.After(doneAt) {
		doneAt = memory.settleBy
	}
	t.Own.closedTokens.Remove(memory.timer)
	memory.timer = t.Own.closedTokens.Add(memory, doneAt.Add(s.settings.PaymentMemory))
	s.scheduleForgetting(t)
}

// scheduleForgetting sets the task's timer to that of its first token to be forgotten. It must follow every change to
// the task's closedTokens or its exceptions.
func (s *state) scheduleForgetting(t *task) {
	s.forgetTimers.Remove(t.Own.forgetTimer)
	t.Own.forgetTimer = nil
	if first := t.Own.closedTokens.First(); first != nil && len(t.Exceptions) == 0 {
		t.Own.forgetTimer = s.forgetTimers.Add(t, first.At)
	}
}

// forgetToken returns task.token_forgotten for a token whose time has come, or nil.
func (s *state) forgetToken(now time.Time) events.Data {
	due := s.forgetTimers.Due(now)
	if due == nil {
		return nil
	}
	token := due.Value.Own.closedTokens.First().Value
	ref := events.TokenRef{Nonce: payment.NonceOf(token.callID), TaskRef: due.Value.Ref(), RunID: token.runID, CallID: token.callID}
	return &events.TaskTokenForgotten{TokenRef: ref, IntentID: token.intentID}
}

// applyTokenForgotten only stops the token's timer. The hold is dropped when the event is read back, so that a charge
// which reached the log first still counts for the token, as it does when the log is folded again.
func (s *state) applyTokenForgotten(t *task, forgotten *events.TaskTokenForgotten) {
	if hold := t.Own.holds[forgotten.CallID]; hold != nil {
		hold.memory.forgotten = true
		t.Own.closedTokens.Remove(hold.memory.timer)
		s.scheduleForgetting(t)
	}
}

func (s *state) observeTokenForgotten(forgotten *events.TaskTokenForgotten) {
	if t := s.tasks[forgotten.TaskRef]; t != nil && t.Own.holds[forgotten.CallID] != nil {
		delete(t.Own.holds, forgotten.CallID)
		t.Own.hasForgottenTokens = true
		s.shares.tokens.Add(t.Tenant, -1)
	}
}
