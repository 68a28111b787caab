package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

const (
	// MaxQueue limits the calls that wait for one counter, whether in its queue or for its extension.
	//remit:limit Calls | count | Calls queued for one count of a limit
	//remit:limit Approvals | count | Calls that wait for one extension
	MaxQueue = 1000
	// MaxQueued limits the calls that wait in all queues together.
	//remit:limit Calls | count | Calls in all queues together
	MaxQueued = 100_000
	// MaxQueueWait limits how long a call waits for its turn. It is longer than any calendar day, which can have 25
	// hours.
	//remit:limit Calls | duration | The time that a call waits in a queue
	MaxQueueWait = 26 * time.Hour
	// TurnLength limits how long room is kept for a call whose turn has come.
	TurnLength = 30 * time.Second
)

// queue holds the calls that wait for room in one counter of a limit with on_limit: queue. Calls get their turn in
// order of arrival. The room for a call that has its turn is kept, so that no later call can take it, but nothing is
// held until its caller asks again.
type queue struct {
	key     counterKey
	run     runKey
	waiters []*waiter
	// turn fires when the first waiter that has no turn yet will fit.
	turn *schedule.Entry[*queue]
}

// waiter is a call in a queue.
type waiter struct {
	events.CallRef
	demand  tally
	queue   *queue
	hasTurn bool
	// lapse fires when the call loses its place, because it has waited too long or has not used its turn.
	lapse *schedule.Entry[*waiter]
}

// ahead returns the room that other calls have a prior claim to, and whether any of them still waits for its turn.
// Those calls are the ones earlier in the queue and all that have their turn. A call that has its turn yields only to
// the others that have theirs. Both the queue and own, which is the call's place in it, may be nil.
func (q *queue) ahead(own *waiter) (room tally, waiting bool) {
	if q == nil {
		return room, false
	}
	onlyTurns := own != nil && own.queue == q && own.hasTurn
	for _, other := range q.waiters {
		if other == own {
			onlyTurns = true
		} else if other.hasTurn || !onlyTurns {
			room.add(other.demand)
			waiting = waiting || !other.hasTurn
		}
	}
	return room, waiting
}

// checkQueue handles on_limit: queue. A call passes only if nobody waits ahead of it and there is room for it besides
// the room that is kept for others. Otherwise it is queued, unless it could never fit, the queue is full, or the wait
// would be too long.
func (s *state) checkQueue(c *limitCheck) verdict {
	q := s.queues[c.key]
	own := s.queued[c.CallID]
	needed, waiting := q.ahead(own)
	needed.add(c.demand)
	turnAt := c.count.roomAt(needed, c.limit.Max(), c.now)
	switch {
	case !waiting && !turnAt.After(c.now) && !(usage{tally: needed}).exceeds(c.limit.Max()):
		return verdict{}
	case (usage{tally: c.demand}).exceeds(c.limit.Max()):
		return c.refuse(c.limit.Max(), "It could never fit, so it is not queued.")
	case own == nil && ((q != nil && len(q.waiters) >= MaxQueue) || !s.shares.queued.Admits(c.Tenant, MaxQueued)):
		return c.refuse(c.limit.Max(), fmt.Sprintf("Its queue is full; at most %d calls wait.", MaxQueue))
	case turnAt.Sub(c.now) > MaxQueueWait:
		return c.refuse(c.limit.Max(), "")
	}
	expiry := c.now.Add(MaxQueueWait)
	if own != nil && !own.hasTurn {
		expiry = own.lapse.At
	}
	return verdict{deferred: &events.BudgetDeferred{Reason: api.ReasonQueued, Limit: c.limit.Name, RetryAt: turnAt, ExpiresAt: expiry}}
}

// roomAt returns when a counter will have room for an amount, if nothing more is booked or settled. For an amount that
// can never fit, it returns when the counter will be empty. The counter may be nil.
func (c *counter) roomAt(amount tally, ceiling policy.Amounts, now time.Time) time.Time {
	sum := usage{tally: amount}
	if c == nil {
		return now
	}
	for _, slot := range slices.Backward(c.slots) {
		if slot.over(now) {
			break
		}
		sum.add(slot.tally)
		if sum.exceeds(ceiling) {
			return slot.until
		}
	}
	return now
}

// planTurn schedules the next turn in a counter's queue, if it has a queue. It uses the limit in the current policy, so
// raising or removing a limit lets its waiters in.
func (s *state) planTurn(key counterKey, now time.Time) {
	if len(s.queues) == 0 || s.queues[key] == nil {
		return
	}
	q := s.queues[key]
	s.turnTimers.Remove(q.turn)
	next := q.next()
	if next == nil {
		return
	}
	at := now
	if limit := s.Policy.Counters[key.name()]; limit != nil && limit.ID == key.limit && limit.OnLimit == policy.OnLimitQueue {
		needed, _ := q.ahead(next)
		needed.add(next.demand)
		if next != q.waiters[0] && (usage{tally: needed}).exceeds(limit.Max()) {
			return // it cannot fit until the calls ahead have used their turns or lost them
		}
		at = s.counter(limit, key, s.runs[q.run]).roomAt(needed, limit.Max(), now)
	}
	q.turn = s.turnTimers.Add(q, at)
}

// next returns the first waiter that has no turn yet, or nil.
func (q *queue) next() *waiter {
	if at := slices.IndexFunc(q.waiters, func(w *waiter) bool { return !w.hasTurn }); at >= 0 {
		return q.waiters[at]
	}
	return nil
}

// giveTurn returns budget.ready for a waiter whose turn has come, or nil.
func (s *state) giveTurn(now time.Time) events.Data {
	if due := s.turnTimers.Due(now); due != nil {
		return &events.BudgetReady{CallRef: due.Value.next().CallRef, ClaimBy: now.Add(TurnLength)}
	}
	return nil
}

// lapse returns budget.lapsed for a waiter that has lost its place, or nil.
func (s *state) lapse(now time.Time) events.Data {
	if due := s.lapseTimers.Due(now); due != nil {
		return &events.BudgetLapsed{CallRef: due.Value.CallRef, Limit: due.Value.queue.key.name()}
	}
	return nil
}

// applyDeferred folds a call that has to wait. A queued call goes to the back of its queue, unless it already has a
// place there. A call that waits for an approval leaves any queue that it was in.
func (s *state) applyDeferred(r *request, deferred *events.BudgetDeferred, now time.Time) {
	s.touchRun(r, now)
	s.approvals.applyDeferred(r, deferred)
	s.noteStandingBasis(r, deferred)
	at := r.indexOf(deferred.Limit)
	if deferred.Reason != api.ReasonQueued || at < 0 {
		s.leaveQueue(r.CallID, now)
		return
	}
	w := s.queued[r.CallID]
	if key := r.keys[at]; w == nil || w.queue.key != key {
		s.leaveQueue(r.CallID, now)
		s.queues[key] = cmp.Or(s.queues[key], &queue{key: key, run: runKey{r.Tenant, r.RunID}})
		w = &waiter{CallRef: r.CallRef, queue: s.queues[key]}
		w.queue.waiters = append(w.queue.waiters, w)
		s.queued[r.CallID] = w
		s.shares.queued.Add(r.Tenant, 1)
	}
	demand, _ := r.demand()
	w.demand = demand.withSum(r.sumUnder(r.limits[at]))
	s.wait(w, false, deferred.ExpiresAt, now)
}

// applyReady gives a waiter its turn. The waiter may be gone, if the log holds a denial of the call that the ledger had
// not yet read when it decided on the turn.
func (s *state) applyReady(ready *events.BudgetReady, now time.Time) {
	if w := s.queued[ready.CallID]; w != nil {
		s.wait(w, true, ready.ClaimBy, now)
	}
}

// wait sets whether a waiter has its turn and when it lapses, and schedules its queue's next turn.
func (s *state) wait(w *waiter, hasTurn bool, until, now time.Time) {
	s.lapseTimers.Remove(w.lapse)
	w.hasTurn = hasTurn
	w.lapse = s.lapseTimers.Add(w, until)
	s.planTurn(w.queue.key, now)
}

// leaveQueue removes a call from its queue, if it is in one, and drops the queue if that leaves it empty.
func (s *state) leaveQueue(callID string, now time.Time) {
	w := s.queued[callID]
	if w == nil {
		return
	}
	delete(s.queued, callID)
	s.shares.queued.Add(w.Tenant, -1)
	s.lapseTimers.Remove(w.lapse)
	q := w.queue
	q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter) bool { return other == w })
	s.planTurn(q.key, now)
	if len(q.waiters) == 0 {
		delete(s.queues, q.key)
	}
}
