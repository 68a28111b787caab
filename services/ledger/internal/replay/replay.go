package replay

import (
	"crypto/sha256"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// replay is the state of one replay. Until the span starts, its ledger folds what really happened. From then on it
// decides each call again, at the position and time of the real answer.
type replay struct {
	ledger   Ledger
	registry *catalog.Catalog // the ledger's
	span     commands.Span
	// proposed is the policy that is being tried, and actual is the one that was really in force at the current
	// position.
	proposed, actual *policy.Policy
	// argumentsOf returns a call's logged arguments, or nil if they are not available.
	argumentsOf func(callID, ref string) []byte
	digest      func(tenant string, hash [sha256.Size]byte) string

	// started is set once the span has started.
	started bool
	// moved is how far clock corrections have moved the time of the event that is being read.
	moved time.Duration
	// open holds, by call id, the calls that have been judged and have no final answer yet.
	open map[string]*openCall
	// stopped holds the ids of the calls that were allowed and would not be. Corrections of their costs are ignored.
	stopped map[string]bool
	differences
}

func newReplay(spec Spec, argumentsOf func(callID, ref string) []byte) *replay {
	registry := spec.Ledger.Catalog()
	return &replay{
		ledger:      spec.Ledger,
		registry:    registry,
		span:        spec.Span,
		proposed:    spec.Proposed,
		actual:      registry.Policy,
		argumentsOf: argumentsOf,
		digest:      spec.Digest,
		open:        map[string]*openCall{},
		stopped:     map[string]bool{},
		differences: differences{kinds: map[kind]*api.ReplayChange{}},
	}
}

// read takes the log's next commit.
func (r *replay) read(commit *events.Commit) error {
	fromLedger := commit.Subject == events.Ledger.Subject()
	return commit.Each(func(event events.Event) error {
		r.moved = event.Moved
		if !r.started && !event.Time.Before(r.span.Since) {
			r.start(event.Time)
		}
		switch {
		case !r.span.Until.IsZero() && !event.Time.Before(r.span.Until):
			return nil
		case !r.started && fromLedger:
			return r.ledger.Apply(event)
		case !r.started:
			return r.observe(event)
		case fromLedger:
			r.replayLedgerEvent(event)
			return nil
		default:
			return r.replayOtherEvent(event)
		}
	})
}

// start puts the proposed policy in force. Intents that still wait for the ledger's answer are judged by it too.
func (r *replay) start(now time.Time) {
	r.started = true
	r.registry.Policy = r.proposed
	for _, event := range r.ledger.TakeWaiting() {
		if cleared, ok := event.Data.(*events.IntentCleared); ok {
			r.rejudge(cleared, event.ID, resultOf(cleared), now)
		}
	}
}

// resultOf returns the judgement that an intent.cleared records.
func resultOf(cleared *events.IntentCleared) judge.Result {
	return judge.Result{Cause: cleared.Approval.Cause, Observation: cleared.Observation}
}

// observe passes another service's event to the ledger. A policy that was applied during the span becomes the one to
// compare with, and the proposed policy stays in force.
func (r *replay) observe(event events.Event) error {
	err := r.ledger.Observe(event)
	if _, applied := event.Data.(*events.PolicyApplied); applied {
		r.actual = r.registry.Policy
		if r.started {
			r.registry.Policy = r.proposed
		}
	}
	return err
}

// replayOtherEvent handles an event in the span that is not the ledger's. Authorization's judgements are made again.
func (r *replay) replayOtherEvent(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		r.rejudge(data, event.ID, resultOf(data), event.Time)
	case *events.IntentDenied:
		// The real ledger never saw this call, so no answer follows in the log, and the call is decided here.
		cleared := &events.IntentCleared{Call: data.Call, Deadline: event.Time, LoggedRef: data.LoggedRef}
		denied := judge.Result{Denial: &judge.Denial{Reason: data.Reason, Message: data.Message}}
		if c := r.rejudge(cleared, event.ID, denied, event.Time); c != nil {
			r.redecide(c, &events.BudgetRefused{CallRef: data.CallRef, Reason: data.Reason}, event.Time)
		}
	case *events.IntentDismissed:
		delete(r.open, data.CallID)
	default:
		return r.observe(event)
	}
	return nil
}

// replayLedgerEvent handles an event of the real ledger in the span.
func (r *replay) replayLedgerEvent(event events.Event) {
	switch data := event.Data.(type) {
	case *events.BudgetReserved, *events.BudgetRefused, *events.BudgetDeferred:
		if c := r.open[events.RefOf(data).CallID]; c != nil {
			r.redecide(c, data, event.Time)
		}
	case *events.BudgetSettled:
		r.ledger.Settle(&data.CallRef, event.Time, func(hold Hold) *events.BudgetSettled { return r.reprice(hold, *data) })
	case *events.BudgetExpired:
		r.ledger.Expire(&data.CallRef, event.Time, data.CorrectableUntil)
	case *events.CostCorrected:
		r.applyCorrection(*data, event.Time)
	default:
		_ = r.ledger.Apply(event) // it fails if the event is about something that this ledger never did
	}
}
