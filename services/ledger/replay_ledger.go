package ledger

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/services/ledger/internal/replay"
)

// replayLedger implements replay.Ledger with a private state, so that a replay decides calls by the ledger's own rules
// without touching the live state.
type replayLedger struct{ s *state }

func newReplayLedger(settings Settings, digests digestKeys) replayLedger {
	settings.RetryWindow = 0 // nobody retries a completion in a replay
	s := newState(settings)
	s.digests = digests
	s.standings.keepsOnPolicyChange = true
	return replayLedger{s}
}

func (l replayLedger) Catalog() *catalog.Catalog        { return l.s.Catalog }
func (l replayLedger) Observe(event events.Event) error { return l.s.observe(event) }
func (l replayLedger) Apply(event events.Event) error   { return l.s.Apply(event) }

func (l replayLedger) TakeWaiting() (cleared []events.Event) {
	for _, r := range l.s.waiting {
		cleared = append(cleared, events.Event{ID: r.eventID, Data: r.IntentCleared})
	}
	l.s.waiting = nil
	return cleared
}

func (l replayLedger) NewRequest(cleared *events.IntentCleared, eventID string) replay.Request {
	return replayRequest{l.s, l.s.newRequest(cleared, eventID)}
}

func (l replayLedger) Settle(ref *events.CallRef, now time.Time, price func(replay.Hold) *events.BudgetSettled) {
	held, err := l.s.findUnsettled(ref)
	if err != nil {
		return
	}
	settled := price(replay.Hold{Call: &held.Call, USD: held.HoldUSD, Tool: held.tool})
	settled.Disputed = settled.Disputed && held.isFarAboveHold(settled.CostUSD)
	l.s.chargeReport(held, settled, now)
	held.noteOutcome(settled.Outcome, now)
	l.s.calls.drop(held)
	l.Forget(now)
}

func (l replayLedger) Expire(ref *events.CallRef, now, correctableUntil time.Time) {
	if held, err := l.s.findUnsettled(ref); err == nil && held.isHeld() {
		// This fails only if the call cannot be found, and it just was.
		_ = l.s.applyExpired(&events.BudgetExpired{CallRef: *ref, CostUSD: held.HoldUSD, CorrectableUntil: correctableUntil}, now)
	}
}

func (l replayLedger) LastCharge(callID string) (*events.Call, events.Charge) {
	if disputed := l.s.disputes.byCall[callID]; disputed != nil {
		return disputed.call, disputed.charge
	}
	if last := l.s.corrections.last[callID]; last != nil {
		return &last.Call, chargeAfter(last)
	}
	return nil, events.Charge{}
}

func (l replayLedger) Counts(call *events.Call, cost api.USD) (counts []events.Count) {
	for _, limit := range append(l.s.Policy.CountersOf(call), l.s.capsOf(call)...) {
		counts = append(counts, countOf(limit, cost))
	}
	return counts
}

func (l replayLedger) Forget(now time.Time) {
	l.s.forget(now)
	l.s.warnings = l.s.warnings[:0] // a replay records none, so they would pile up
}

// replayRequest implements replay.Request.
type replayRequest struct {
	s       *state
	request *request
}

func (r replayRequest) Decide(now time.Time) events.Data { return r.s.reserve(r.request, now) }

func (r replayRequest) IsUnknown(now time.Time) bool {
	history := r.s.judgeHistory(r.request, r.s.runs[runKey{r.request.Tenant, r.request.RunID}], now)
	return history.unknown && history.denial == nil && r.request.Observation == nil
}

func (r replayRequest) NoteUnknownOutcome(now time.Time) {
	r.request.noteUnknownOutcome(r.s.runs[runKey{r.request.Tenant, r.request.RunID}], now)
}

func (r replayRequest) Book(answer events.Data, now time.Time, moved time.Duration) {
	switch answer := answer.(type) {
	case *events.BudgetReserved:
		r.s.applyReserved(r.request, answer, now, moved)
	case *events.BudgetDeferred:
		r.s.applyDeferred(r.request, answer, now)
	case *events.BudgetRefused:
		r.s.applyRefused(r.request, answer, now)
	}
}
