package replay

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// reprice returns a real settlement with the cost that the call would have had under the proposed policy.
func (r *replay) reprice(hold Hold, settled events.BudgetSettled) *events.BudgetSettled {
	uses := int64(1)
	if settled.Uses != nil {
		uses = *settled.Uses
	}
	switch prices := r.newPrices(hold.Call); {
	case settled.Uses != nil && (uses == 0 || hold.Tool == nil):
		// Nothing was used, or no tool prices the uses. The recorded cost stands.
	case hold.Tool != nil && hold.Tool.CostPerCallUSD != nil:
		settled.CostUSD = hold.Tool.CostPerCallUSD.Times(uses)
	case prices != nil && settled.Usage != api.Usage{}:
		settled.CostUSD = prices.Cost(settled.Usage)
	case settled.Estimated && !hold.Call.Metering.HidesArguments():
		settled.CostUSD = hold.USD
	}
	return &settled
}

// applyCorrection applies an operator's correction to the counters in which the replay's ledger has booked the call. It
// skips a call that this ledger has refused, or has charged at another price.
func (r *replay) applyCorrection(corrected events.CostCorrected, now time.Time) {
	call, charge := r.ledger.LastCharge(corrected.CallID)
	switch {
	case call != nil:
		corrected.Call = *call
		corrected.Before = charge
	case corrected.Before.AllowedAt.Add(r.moved).Before(r.span.Since):
		// The call came before the span, so it is booked exactly as the event says.
	case r.stopped[corrected.CallID] || r.isRepriced(&corrected.Call):
		return
	default:
		corrected.Asserted = r.assertedNames(&corrected.Call)
		corrected.Before.Counts = r.ledger.Counts(&corrected.Call, corrected.Before.CostUSD)
	}
	_ = r.ledger.Apply(events.Event{Time: now, Data: &corrected}) // applying a correction cannot fail
}

// newPrices returns the proposed policy's entry for a call's model, if that changes the model's prices, or nil.
func (r *replay) newPrices(call *events.Call) *policy.Model {
	actual, proposed := r.actual.Models[call.Model], r.proposed.Models[call.Model]
	if call.Operation == "" || proposed == nil || (actual != nil && actual.HasPricesOf(proposed)) {
		return nil
	}
	return proposed
}

// isRepriced reports whether the proposed policy has other prices for a call's model, or another fixed price for its
// tool.
func (r *replay) isRepriced(call *events.Call) bool {
	actual, proposed := r.actual.Tools[call.Tool], r.proposed.Tools[call.Tool]
	if proposed == nil || proposed.CostPerCallUSD == nil {
		return r.newPrices(call) != nil
	}
	return actual == nil || actual.CostPerCallUSD == nil || *actual.CostPerCallUSD != *proposed.CostPerCallUSD
}
