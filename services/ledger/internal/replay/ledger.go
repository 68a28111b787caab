package replay

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Ledger is a private copy of the ledger's state, with the ledger's rules. It starts empty and writes nothing to the
// log.
type Ledger interface {
	// Catalog returns the ledger's view of the registry. The ledger decides by the catalog's Policy, which a replay
	// replaces with the proposed one.
	Catalog() *catalog.Catalog
	// Observe folds an event of another service, and Apply folds one of the ledger's own.
	Observe(event events.Event) error
	Apply(event events.Event) error
	// TakeWaiting removes and returns the intent.cleared events that the ledger has observed and not yet answered.
	TakeWaiting() []events.Event

	// NewRequest prepares a cleared intent to be decided.
	NewRequest(cleared *events.IntentCleared, eventID string) Request
	// Settle completes a call with the settlement that price returns, and forgets the call. The settlement stays
	// disputed only if its cost is far above this ledger's hold. Settle does nothing if this ledger never allowed the
	// call.
	Settle(ref *events.CallRef, now time.Time, price func(Hold) *events.BudgetSettled)
	// Expire charges a call its whole hold. It does nothing unless this ledger still holds the call.
	Expire(ref *events.CallRef, now, correctableUntil time.Time)

	// LastCharge returns a call that is disputed or was recently corrected, with its charge. For any other call it
	// returns nil.
	LastCharge(callID string) (*events.Call, events.Charge)
	// Counts returns the limits that a call counts under, each with the given cost.
	Counts(call *events.Call, cost api.USD) []events.Count
	// Forget drops the state that can no longer affect a decision.
	Forget(now time.Time)
}

// Request is a cleared intent in a Ledger.
type Request interface {
	// Decide returns the budget.reserved, budget.refused or budget.deferred that the ledger would answer with. It
	// changes nothing, and reads the intent again each time.
	Decide(now time.Time) events.Data
	// IsUnknown reports whether Decide has to assume that a rule on the run's history lets the call pass, because the
	// rule needs something that the log does not have.
	IsUnknown(now time.Time) bool
	// Book applies an answer to the ledger. The duration moved is how far clock corrections have moved the answer's
	// time.
	Book(answer events.Data, now time.Time, moved time.Duration)
	// NoteUnknownOutcome tells the ledger that a call which it has booked never ran, so that it may or may not have
	// succeeded.
	NoteUnknownOutcome(now time.Time)
}

// Hold is a call as a Ledger has allowed it.
type Hold struct {
	Call *events.Call
	USD  api.USD
	// Tool is nil for a model call.
	Tool *policy.ToolRules
}
