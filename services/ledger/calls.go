package ledger

import (
	"container/heap"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/packedmap"
)

// call is an allowed call, from the time of its hold until it is forgotten. A call is unpacked from a packedmap.Map, so
// it is a copy: a change is lost unless the call is stored again.
type call struct {
	*packedCall
	callRefs
}

// packedCall is the part of a call that is stored as bytes, where the garbage collector does not have to scan it.
type packedCall struct {
	// Call has its arguments digest and trace id cleared.
	events.Call
	HoldUSD api.USD
	// CountedBy has the values that name the call's counters, until it is completed.
	CountedBy events.Values
	// Unpriced is set for an observed call of a tool or model that has no price, and so holds nothing.
	Unpriced bool
	// AllowedAt is in Unix milliseconds, as the log states it. See timeSpan.
	AllowedAt int64
	// Corrected is set if an operator has replaced the estimated cost of an expired call with CorrectedUSD. No later
	// completion changes that cost.
	Corrected    bool
	CorrectedUSD api.USD
	// Settled is the call's completion, with CallRef and Upstream cleared. It is nil until the call is completed.
	Settled *events.BudgetSettled
	// ForgetAt is when the retry window ends. It is zero until the call is charged, by a completion or by expiry.
	ForgetAt time.Time
}

// callRefs is the part of a call that points into the rest of the state, and so cannot be packed.
type callRefs struct {
	tool  *policy.ToolRules
	model *policy.Model
	// bookings is nil once the call is completed.
	bookings *bookings
	// awaited is nil once the call is completed, and if no tool requires it.
	awaited *awaitedSuccess
}

// bookings lists everywhere that a call counts. Consecutive calls of a run usually count in the same places, and then
// share one bookings.
type bookings struct {
	run     *run
	entries []booking
}

// booking is the counter and the slot in which a call counts under one limit.
type booking struct {
	limit *policy.Counter
	count *counter
	slot  *slot
	// sum is what the call adds to the limit's sum.
	sum api.Quantity
}

func (c *call) isHeld() bool { return c.ForgetAt.IsZero() }

// hold returns what the call counts for while it is held.
func (c *call) hold() tally { return tally{held: c.HoldUSD, heldCalls: max(c.Metering.Uses, 1)} }

// estimate returns what the call counts for after its hold has expired: the whole hold, unless an operator has
// corrected it.
func (c *call) estimate() tally {
	if c.Corrected {
		return tally{spent: c.CorrectedUSD, spentCalls: c.hold().heldCalls}
	}
	return tally{spent: c.HoldUSD, spentCalls: c.hold().heldCalls}
}

// calls stores the allowed calls by their intent keys.
type calls struct {
	// held has the calls that are still open, and charged has the rest. Calls enter charged in roughly the order in
	// which they may be forgotten, so forget looks only at the oldest.
	held, charged packedmap.Map[packedCall, callRefs]
	// expiries orders the holds by expiry. It may have entries for calls that are no longer held, but never at its top.
	expiries expiries
	// forgetAfter caches the ForgetAt of the oldest charged call, so that it is not unpacked after every event.
	forgetAfter time.Time
}

func callOf(record *packedCall, refs callRefs) *call {
	if record == nil {
		return nil
	}
	return &call{record, refs}
}

// find returns a call, or nil.
func (all *calls) find(key events.IntentKey) *call {
	if c := callOf(all.held.Get(key)); c != nil {
		return c
	}
	return callOf(all.charged.Get(key))
}

// hold stores a newly allowed call, in place of any earlier call that had the same intent key.
func (all *calls) hold(c *call, until time.Time) {
	all.charged.Delete(c.IntentKey)
	place := all.held.Put(c.IntentKey, c.packedCall, c.callRefs)
	at := until.Add(time.Millisecond - 1).UnixMilli() // rounded up, so that no hold expires early
	heap.Push(&all.expiries, expiry{at, place})
	all.pruneExpiries()
}

// saveCharged stores a call that has been charged, and removes it from the held calls.
func (all *calls) saveCharged(c *call) {
	all.charged.Put(c.IntentKey, c.packedCall, c.callRefs)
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

// pruneExpiries pops entries until the top of the heap belongs to a call that is still held.
func (all *calls) pruneExpiries() {
	for len(all.expiries) > all.held.Len() && !all.held.Contains(all.expiries[0].place) {
		heap.Pop(&all.expiries)
	}
}

// expired returns the held call that expired first, or nil if none has expired.
func (all *calls) expired(now time.Time) *call {
	if len(all.expiries) == 0 || all.expiries[0].at > now.UnixMilli() {
		return nil
	}
	return callOf(all.held.At(all.expiries[0].place))
}

// forget drops the charged calls whose retry window has passed.
func (all *calls) forget(now time.Time) {
	for all.charged.Len() > 0 && now.After(all.forgetAfter) {
		oldest, _ := all.charged.Oldest()
		all.forgetAfter = oldest.ForgetAt
		if now.After(oldest.ForgetAt) {
			all.charged.Delete(oldest.IntentKey)
		}
	}
}

// expiry says when the held call at some place expires.
type expiry struct {
	at    int64 // in Unix milliseconds
	place packedmap.Ref
}

// expiries implements heap.Interface, with the earliest expiry on top.
type expiries []expiry

func (e *expiries) Len() int           { return len(*e) }
func (e *expiries) Less(i, j int) bool { return (*e)[i].at < (*e)[j].at }
func (e *expiries) Swap(i, j int)      { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }

func (e *expiries) Push(value any) {
	pushed, _ := value.(expiry)
	*e = append(*e, pushed)
}

// Pop returns nil and not the removed entry, which no caller reads and which would have to be allocated.
func (e *expiries) Pop() any {
	*e = (*e)[:len(*e)-1]
	return nil
}
