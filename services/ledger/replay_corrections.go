package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// correctAgain applies an operator's correction to the counts that this ledger has booked the call in.
// It passes over a call that this ledger has refused, or has charged by another price.
func (r *replay) correctAgain(corrected events.CostCorrected, now time.Time) {
	disputed, last := r.disputes.byCall[corrected.CallID], r.corrections.last[corrected.CallID]
	switch {
	case disputed != nil:
		corrected.Call, corrected.Before = *disputed.call, disputed.charge
	case last != nil:
		corrected.Call, corrected.Before = last.Call, chargeAfter(last)
	case corrected.Before.AllowedAt.Add(r.moved).Before(r.span.Since):
	case r.stopped[corrected.CallID] || r.isRepriced(&corrected.Call):
		return
	default:
		corrected.Asserted, corrected.Before.Counts = r.assertedAgain(&corrected.Call), nil
		for _, limit := range r.tried.CountersOf(&corrected.Call) {
			corrected.Before.Counts = append(corrected.Before.Counts, countOf(limit, corrected.Before.CostUSD))
		}
	}
	r.applyCorrected(&corrected, now)
}

// isRepriced reports whether the policy that is tried has other prices for a call's model, or another fixed price for its tool.
func (r *replay) isRepriced(call *events.Call) bool {
	then, now := r.actual.Tools[call.Tool], r.tried.Tools[call.Tool]
	if now == nil || now.CostPerCallUSD == nil {
		return r.newPrices(call) != nil
	}
	return then == nil || then.CostPerCallUSD == nil || *then.CostPerCallUSD != *now.CostPerCallUSD
}
