package ledger

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// ampleOutputTokens is an output cap that few answers reach. If other calls' holds would leave a call with a lower cap
// than this, the call waits for them to end.
const ampleOutputTokens = 8192

// modelFit says how a proxied model call fits into what its limits have left.
type modelFit struct {
	// hold is the call's full worst case if there is room for it, and otherwise the worst case at a lowered output cap.
	// If there is no room even for the lowest cap, it is the worst case at that cap.
	hold api.USD
	// outputCap is the lowered output cap, or 0 if it has not been lowered.
	outputCap int64
	// short is set if some limit has no room for the full worst case.
	short bool
	// tooLarge is set if the call is short, and would not fit even at its lowest cap with nothing else held.
	tooLarge bool
	// heldByOthers is set if the call does not fit now, but would if other calls held nothing.
	heldByOthers bool
	// crowded is set if only other calls' holds keep the cap below ampleOutputTokens.
	crowded bool
}

// fitModelCall finds the highest output cap that all of a call's limits can pay for. It measures the room twice: as it
// is, and as it would be if other calls held nothing, which tells whether waiting would help. The run may be nil.
func (s *state) fitModelCall(r *request, current *run, now time.Time) modelFit {
	minDemand, _ := r.demand()
	room, roomWithoutHolds := api.MaxUSD, api.MaxUSD
	fitsWithoutHolds := true
	for i, limit := range r.limits {
		if limit.Observe {
			continue
		}
		c := limitCheck{request: r, run: current, limit: limit, key: r.keys[i], now: now}
		c.before = s.counter(limit, c.key, current).usage(now)
		c.before.repeats = 0 // a model call repeats nothing
		ceiling := c.ceilingForModels()
		taken := c.before.cost()

		withoutHolds := c.before
		withoutHolds.add(minDemand)
		withoutHolds.loop = withoutHolds.loop.after(&r.Call)
		if limit.OnLimit == policy.OnLimitQueue {
			// The limit's queue does the waiting, in order of arrival. So the holds stay counted, and so do the calls
			// ahead.
			promised, _ := s.queues[c.key].ahead(s.queued[r.CallID])
			withoutHolds.add(promised)
			taken = taken.Add(promised.held)
		} else {
			withoutHolds.remove(tally{held: c.before.held})
		}

		fitsWithoutHolds = fitsWithoutHolds && !withoutHolds.exceeds(ceiling) && !c.isStopped()
		if ceiling.CostUSD != nil {
			room = min(room, ceiling.CostUSD.Less(taken))
			roomWithoutHolds = min(roomWithoutHolds, ceiling.CostUSD.Less(withoutHolds.cost().Less(minDemand.held)))
		}
	}

	fullHold := r.Metering.HoldUSD
	switch {
	case room >= fullHold:
		return modelFit{hold: fullHold}
	case r.Metering.MinOutputTokens == 0:
		return modelFit{hold: fullHold, short: true, tooLarge: !fitsWithoutHolds, heldByOthers: fitsWithoutHolds}
	default:
		fit := lowerOutputCap(&r.Call, room)
		fit.tooLarge = !fitsWithoutHolds
		fit.heldByOthers = fitsWithoutHolds && room < minDemand.held
		ampleWithoutHolds := roomWithoutHolds >= fullHold || lowerOutputCap(&r.Call, roomWithoutHolds).outputCap >= ampleOutputTokens
		fit.crowded = fitsWithoutHolds && ampleWithoutHolds && fit.outputCap < ampleOutputTokens
		return fit
	}
}

// lowerOutputCap returns the highest output cap that room can pay for. It interpolates linearly between the call's
// lowest hold and its full hold. No real price lies above that line, because a worst case is the maximum of several
// linear prices.
func lowerOutputCap(call *events.Call, room api.USD) modelFit {
	metering := &call.Metering
	span := max(call.MaxOutputTokens-metering.MinOutputTokens, 1)
	perToken := max((int64(metering.HoldUSD.Less(metering.MinHoldUSD))-1)/span+1, 1) // rounded up
	extra := int64(room.Less(metering.MinHoldUSD)) / perToken
	return modelFit{
		hold:      metering.MinHoldUSD.Add(api.USD(perToken).Times(extra)),
		outputCap: metering.MinOutputTokens + extra,
		short:     true,
	}
}

// reasonToAskAgain returns the reason to send the call back to the gateway undecided, if the gateway can make it fit
// better by tightening its bound or by waiting. Otherwise it returns "".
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
