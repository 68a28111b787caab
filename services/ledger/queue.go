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
	// MaxQueue bounds the calls that wait for one count, and MaxQueued those that wait at all.
	MaxQueue, MaxQueued = 1000, 100_000
	// MaxQueueWait is the longest that a call waits for its turn. It outlasts any day.
	MaxQueueWait = 26 * time.Hour
	// TurnLength is how long room is kept for a call whose turn has come.
	TurnLength = 30 * time.Second
)

// queue is the calls that wait for room in one count. Turns are given in order of arrival, and the room for a turn
// is kept, so no later call can take it; but nothing is held until the caller comes back.
type queue struct {
	key     counterKey
	run     runKey
	waiters []*waiter
	// turn is when the first waiter without a turn will fit, if there is one.
	turn *schedule.Entry[*queue]
}

type waiter struct {
	events.CallRef
	demand  tally
	queue   *queue
	hasTurn bool
	lapse   *schedule.Entry[*waiter]
}

// ahead returns the room that is spoken for before a call can have any, and whether someone is still waiting for theirs.
// A call that has its turn gives way to nobody but the others who have theirs. The queue may be nil.
func (q *queue) ahead(own *waiter) (room tally, waiting bool) {
	if q == nil {
		return room, false
	}
	behind := own != nil && own.queue == q && own.hasTurn
	for _, other := range q.waiters {
		if other == own {
			behind = true
		} else if other.hasTurn || !behind {
			room.add(other.demand)
			waiting = waiting || !other.hasTurn
		}
	}
	return room, waiting
}

func (s *state) ruleQueue(t *trial) ruling {
	q, own := s.queues[t.key], s.queued[t.CallID]
	needed, waiting := q.ahead(own)
	needed.add(t.demand)
	turnAt := t.count.roomAt(needed, t.limit.Max(), t.now)
	switch {
	case !waiting && !turnAt.After(t.now) && !(use{tally: needed}).exceeds(t.limit.Max()):
		return ruling{}
	case (use{tally: t.demand}).exceeds(t.limit.Max()):
		return t.refuse(t.limit.Max(), "It could never fit, so it is not queued.")
	case own == nil && ((q != nil && len(q.waiters) >= MaxQueue) || !s.shares.queued.Admits(t.Tenant, MaxQueued)):
		return t.refuse(t.limit.Max(), fmt.Sprintf("Its queue is full; at most %d calls wait.", MaxQueue))
	case turnAt.Sub(t.now) > MaxQueueWait:
		return t.refuse(t.limit.Max(), "")
	}
	expiry := t.now.Add(MaxQueueWait)
	if own != nil && !own.hasTurn {
		expiry = own.lapse.At
	}
	return ruling{deferred: &events.BudgetDeferred{Reason: api.ReasonQueued, Limit: t.limit.Name, RetryAt: turnAt, ExpiresAt: expiry}}
}

// roomAt returns when a count will have room for an amount, if nothing is added or settled; or else when it will be empty.
func (c *counter) roomAt(amount tally, most policy.Amounts, now time.Time) time.Time {
	sum := use{tally: amount}
	if c == nil {
		return now
	}
	for _, slot := range slices.Backward(c.slots) {
		if slot.over(now) {
			break
		}
		if sum.add(slot.tally); sum.exceeds(most) {
			return slot.until
		}
	}
	return now
}

// planTurn works out when a count's queue, if it has one, next gives a turn. It goes by the limit as it is now,
// so raising or removing the limit lets waiters in.
func (s *state) planTurn(key counterKey, now time.Time) {
	if len(s.queues) == 0 || s.queues[key] == nil {
		return
	}
	q := s.queues[key]
	s.turns.Remove(q.turn)
	next := q.next()
	if next == nil {
		return
	}
	at := now
	if limit := s.Policy.Counters[key.name()]; limit != nil && limit.ID == key.limit && limit.OnLimit == policy.OnLimitQueue {
		needed, _ := q.ahead(next)
		if needed.add(next.demand); next != q.waiters[0] && (use{tally: needed}).exceeds(limit.Max()) {
			return // not before those ahead have taken their turns, or lost them
		}
		at = s.counter(limit, key, s.runs[q.run]).roomAt(needed, limit.Max(), now)
	}
	q.turn = s.turns.Add(q, at)
}

func (q *queue) next() *waiter {
	if at := slices.IndexFunc(q.waiters, func(w *waiter) bool { return !w.hasTurn }); at >= 0 {
		return q.waiters[at]
	}
	return nil
}

func (s *state) giveTurn(now time.Time) events.Data {
	if due := s.turns.Due(now); due != nil {
		return &events.BudgetReady{CallRef: due.Value.next().CallRef, ClaimBy: now.Add(TurnLength)}
	}
	return nil
}

func (s *state) lapse(now time.Time) events.Data {
	if due := s.lapses.Due(now); due != nil {
		return &events.BudgetLapsed{CallRef: due.Value.CallRef, Limit: due.Value.queue.key.name()}
	}
	return nil
}

// applyDeferred puts a call at the back of its queue, unless it has a place there.
func (s *state) applyDeferred(r *request, deferred *events.BudgetDeferred, now time.Time) {
	s.touchRun(r, now)
	s.approvals.applyDeferred(r, deferred)
	at, w := r.indexOf(deferred.Limit), s.queued[r.CallID]
	if deferred.Reason != api.ReasonQueued || at < 0 {
		s.leaveQueue(r.CallID, now)
		return
	}
	if key := r.keys[at]; w == nil || w.queue.key != key {
		s.leaveQueue(r.CallID, now)
		s.queues[key] = cmp.Or(s.queues[key], &queue{key: key, run: runKey{r.Tenant, r.RunID}})
		w = &waiter{CallRef: r.CallRef, queue: s.queues[key]}
		w.queue.waiters, s.queued[r.CallID] = append(w.queue.waiters, w), w
		s.shares.queued.Add(r.Tenant, 1)
	}
	w.demand, _ = r.demand()
	s.wait(w, false, deferred.ExpiresAt, now)
}

// applyReady may find the call gone, if the log has a denial of it that the ledger had not read yet.
func (s *state) applyReady(ready *events.BudgetReady, now time.Time) {
	if w := s.queued[ready.CallID]; w != nil {
		s.wait(w, true, ready.ClaimBy, now)
	}
}

func (s *state) wait(w *waiter, hasTurn bool, until, now time.Time) {
	s.lapses.Remove(w.lapse)
	w.hasTurn, w.lapse = hasTurn, s.lapses.Add(w, until)
	s.planTurn(w.queue.key, now)
}

func (s *state) leaveQueue(callID string, now time.Time) {
	w := s.queued[callID]
	if w == nil {
		return
	}
	delete(s.queued, callID)
	s.shares.queued.Add(w.Tenant, -1)
	s.lapses.Remove(w.lapse)
	q := w.queue
	q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter) bool { return other == w })
	if s.planTurn(q.key, now); len(q.waiters) == 0 {
		delete(s.queues, q.key)
	}
}
