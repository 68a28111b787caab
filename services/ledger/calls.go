package ledger

import (
	"container/heap"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/packedmap"
)

// call is an allowed call, from its hold until it is forgotten. Each is a copy from a shelf, so a change to it must be kept.
type call struct {
	*shelvedCall
	callPlaces
}

type shelvedCall struct {
	// Call lacks its digest and its trace.
	events.Call
	HoldUSD api.USD
	// AllowedAt is as in an allowedSpan.
	AllowedAt int64
	// Corrected is set if an operator has replaced the estimate of an expired call. No later report changes that cost.
	Corrected    bool
	CorrectedUSD api.USD
	// Settled is its completion, without the CallRef and the Upstream.
	Settled *events.BudgetSettled
	// ForgetAt is zero until the hold has been charged, by a completion or by expiring.
	ForgetAt time.Time
}

type callPlaces struct {
	tool  *policy.ToolRules
	model *policy.Model
	// bookings is nil once the call is completed.
	bookings *bookings
}

// bookings is where a call counts. The calls of a run that follow one another mostly have the same.
type bookings struct {
	run     *run
	entries []booking
}

// booking is where a call counts under one limit.
type booking struct {
	limit *policy.Counter
	count *counter
	slot  *slot
}

func (c *call) isHeld() bool { return c.ForgetAt.IsZero() }

func (c *call) hold() tally { return tally{held: c.HoldUSD, heldCalls: max(c.Metering.Uses, 1)} }

// estimate is what it counts for once its hold has expired.
func (c *call) estimate() tally {
	if c.Corrected {
		return tally{spent: c.CorrectedUSD, spentCalls: c.hold().heldCalls}
	}
	return tally{spent: c.HoldUSD, spentCalls: c.hold().heldCalls}
}

// calls holds them by their intents.
type calls struct {
	// Those that are charged come in about the order in which they may be forgotten.
	held, charged packedmap.Map[shelvedCall, callPlaces]
	// expiries may have some that are no longer held, but never first.
	expiries expiries
	// forgetAfter spares unpacking the oldest that is charged, until it is due.
	forgetAfter time.Time
}

func callOf(record *shelvedCall, places callPlaces) *call {
	if record == nil {
		return nil
	}
	return &call{record, places}
}

// find returns a call, or nil.
func (all *calls) find(key events.IntentKey) *call {
	if c := callOf(all.held.Get(key)); c != nil {
		return c
	}
	return callOf(all.charged.Get(key))
}

func (all *calls) hold(c *call, until time.Time) {
	all.charged.Delete(c.IntentKey)
	heap.Push(&all.expiries, expiry{until.Add(time.Millisecond - 1).UnixMilli(), all.held.Put(c.IntentKey, c.shelvedCall, c.callPlaces)})
	all.pruneExpiries()
}

func (all *calls) keepCharged(c *call) {
	all.charged.Put(c.IntentKey, c.shelvedCall, c.callPlaces)
	all.release(c)
}

// drop forgets a call at once.
func (all *calls) drop(c *call) {
	all.charged.Delete(c.IntentKey)
	all.release(c)
}

func (all *calls) release(c *call) {
	all.held.Delete(c.IntentKey)
	all.pruneExpiries()
}

func (all *calls) pruneExpiries() {
	for len(all.expiries) > all.held.Len() && !all.held.Holds(all.expiries[0].place) {
		heap.Pop(&all.expiries)
	}
}

// expired returns the call whose hold is the first to have expired, or nil.
func (all *calls) expired(now time.Time) *call {
	if len(all.expiries) == 0 || all.expiries[0].at > now.UnixMilli() {
		return nil
	}
	return callOf(all.held.At(all.expiries[0].place))
}

func (all *calls) forget(now time.Time) {
	for all.charged.Len() > 0 && now.After(all.forgetAfter) {
		oldest, _ := all.charged.Oldest()
		if all.forgetAfter = oldest.ForgetAt; now.After(oldest.ForgetAt) {
			all.charged.Delete(oldest.IntentKey)
		}
	}
}

type expiry struct {
	at    int64 // in Unix milliseconds
	place packedmap.Place
}

// expiries is a heap.
type expiries []expiry

func (e *expiries) Len() int           { return len(*e) }
func (e *expiries) Less(i, j int) bool { return (*e)[i].at < (*e)[j].at }
func (e *expiries) Swap(i, j int)      { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }

func (e *expiries) Push(value any) {
	pushed, _ := value.(expiry)
	*e = append(*e, pushed)
}

func (e *expiries) Pop() any {
	*e = (*e)[:len(*e)-1]
	return nil
}
