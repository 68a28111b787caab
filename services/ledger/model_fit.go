package ledger

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// comfortableOutputTokens is an output cap that few answers reach. A call that other calls' holds would leave with less waits for them.
const comfortableOutputTokens = 8192

// modelFit is how a proxied model call fits into what its limits have left.
type modelFit struct {
	// hold is the whole worst case if there is room for it, and otherwise the worst case at a lower output cap.
	// If there is no room even for the lowest cap, it is the worst case at that cap.
	hold api.USD
	// outputCap is 0 unless it has been lowered.
	outputCap int64
	// short is set if a limit has no room for the whole worst case.
	short bool
	// tooLarge is set if it is short, and the call would not fit even at its lowest cap with nothing else held.
	tooLarge bool
	// heldByOthers is set if the call does not fit now, and would if other calls held nothing.
	heldByOthers bool
	// crowded is set if other calls' holds are all that keeps its cap below comfortableOutputTokens.
	crowded bool
}

// fitModelCall gives a call the highest output cap that all of its limits can pay for. The run may be nil.
func (s *state) fitModelCall(r *request, current *run, now time.Time) modelFit {
	least, _ := r.demand()
	room, roomAlone, fitsAlone := money.Max, money.Max, true
	for i, limit := range r.limits {
		t := trial{request: r, run: current, limit: limit, key: r.keys[i], now: now}
		t.before = s.counter(limit, t.key, current).use(now)
		ceiling, taken := t.ceilingForModels(), t.before.cost()

		alone := t.before
		alone.add(least)
		alone.loop = alone.loop.after(&r.Call)
		if limit.OnLimit == policy.OnLimitQueue { // its queue does the waiting, in order of arrival
			promised, _ := s.queues[t.key].ahead(s.queued[r.CallID])
			alone.add(promised)
			taken = taken.Add(promised.held)
		} else {
			alone.remove(tally{held: t.before.held})
		}

		fitsAlone = fitsAlone && !alone.exceeds(ceiling) && !t.isStopped()
		if ceiling.CostUSD != nil {
			room = min(room, ceiling.CostUSD.Less(taken))
			roomAlone = min(roomAlone, ceiling.CostUSD.Less(alone.cost().Less(least.held)))
		}
	}

	whole := r.Metering.HoldUSD
	switch {
	case room >= whole:
		return modelFit{hold: whole}
	case r.Metering.MinOutputTokens == 0:
		return modelFit{hold: whole, short: true, tooLarge: !fitsAlone, heldByOthers: fitsAlone}
	default:
		fit := lowerOutputCap(&r.Call, room)
		fit.tooLarge = !fitsAlone
		fit.heldByOthers = fitsAlone && room < least.held
		comfortableAlone := roomAlone >= whole || lowerOutputCap(&r.Call, roomAlone).outputCap >= comfortableOutputTokens
		fit.crowded = fitsAlone && comfortableAlone && fit.outputCap < comfortableOutputTokens
		return fit
	}
}

// lowerOutputCap prices output on the straight line between the call's lowest hold and its whole one.
// No real price lies above that line, because a worst case is the largest of several straight lines.
func lowerOutputCap(call *events.Call, room api.USD) modelFit {
	metering := &call.Metering
	span := max(call.MaxOutputTokens-metering.MinOutputTokens, 1)
	perToken := max((int64(metering.HoldUSD.Less(metering.MinHoldUSD))-1)/span+1, 1) // rounded up
	extra := int64(room.Less(metering.MinHoldUSD)) / perToken
	return modelFit{hold: metering.MinHoldUSD.Add(api.USD(perToken).Times(extra)), outputCap: metering.MinOutputTokens + extra, short: true}
}

// reasonToAskAgain is "" unless the gateway can still do something to make the call fit better.
func (f modelFit) reasonToAskAgain(metering *events.Metering) api.Reason {
	switch {
	case f.short && metering.CanTighten, f.tooLarge && metering.MayTighten:
		return events.ReasonLooseBound
	case (f.heldByOthers || f.crowded) && metering.CanWait:
		return events.ReasonHeldByOthers
	default:
		return ""
	}
}
