package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// slotsPerWindow bounds a sliding window's memory. Calls that are within one part in this many of the window
// share a slot, and leave it together with the last of them: never early, and late by at most that part.
const slotsPerWindow = 256

// counterKey names one limit's count for one tenant and one value of each of its dimensions.
type counterKey struct {
	// limit is the policy.Counter's ID.
	limit string
	// bucket is the tenant and the values, joined by a character that no identifier has.
	bucket string
}

const separator = "\x00"

func keyOf(limit *policy.Counter, call *events.Call) counterKey {
	bucket := call.Tenant
	for _, per := range limit.Dimensions {
		bucket += separator + per.Of(call)
	}
	return counterKey{limit.ID, bucket}
}

func compareKeys(a, b counterKey) int {
	return cmp.Or(strings.Compare(a.limit, b.limit), strings.Compare(a.bucket, b.bucket))
}

func (k counterKey) name() string {
	name, _, _ := strings.Cut(k.limit, separator)
	return name
}

func (k counterKey) tenant() string {
	tenant, _, _ := strings.Cut(k.bucket, separator)
	return tenant
}

func isPerRun(limit *policy.Counter) bool { return slices.Contains(limit.Dimensions, policy.PerRun) }

// tally is what calls hold, and what they have been charged.
type tally struct {
	held, spent           api.USD
	heldCalls, spentCalls int64
}

func (t *tally) cost() api.USD { return t.held.Add(t.spent) }
func (t *tally) calls() int64  { return t.heldCalls + t.spentCalls }

func (t *tally) add(other tally) {
	t.held, t.spent = t.held.Add(other.held), t.spent.Add(other.spent)
	t.heldCalls, t.spentCalls = t.heldCalls+other.heldCalls, t.spentCalls+other.spentCalls
}

func (t *tally) remove(other tally) {
	t.held, t.spent = t.held.Less(other.held), t.spent.Less(other.spent)
	t.heldCalls, t.spentCalls = t.heldCalls-other.heldCalls, t.spentCalls-other.spentCalls
}

// mark is something that a counter has been through. It lasts until a time, or until the limit is raised.
type mark struct {
	under *policy.Limit
	// until is zero for ever.
	until time.Time
}

func (m *mark) holds(limit *policy.Limit, now time.Time) bool {
	return m != nil && !isOver(m.until, now) && !limit.Max().Above(m.under.Max())
}

// allowedSpan is the first and the last time at which some calls were allowed, in Unix milliseconds. They are as the log states them,
// which no correction of the clock moves, so a call's own time finds it again.
type allowedSpan struct{ first, last int64 }

func (a *allowedSpan) add(at int64) { a.first, a.last = min(cmp.Or(a.first, at), at), max(a.last, at) }

func (a allowedSpan) has(at time.Time) bool {
	return a.first <= at.UnixMilli() && at.UnixMilli() <= a.last
}

// slot is the calls that leave a window together. A call's cost is booked to its slot, however late it is known.
type slot struct {
	tally
	opened  time.Time
	allowed allowedSpan
	// until is zero if there is no window.
	until time.Time
}

func (s *slot) over(now time.Time) bool { return isOver(s.until, now) }

// isOver takes the zero time for never.
func isOver(until, now time.Time) bool { return !until.IsZero() && !now.Before(until) }

// counter is one count. A nil counter is empty.
type counter struct {
	key   counterKey
	slots []*slot // oldest first
	loop  loop
	// warned is set by reaching warn_at, and exceeded by a call that was let past the limit.
	warned, exceeded *mark
	extensions       []*events.BudgetExtended // oldest first
}

// use is a counter at one moment.
type use struct {
	tally
	loop loop
	// freesAt is when the oldest of what is counted leaves the window.
	freesAt    time.Time
	extensions []*events.BudgetExtended
}

func (c *counter) use(now time.Time) (sum use) {
	if c == nil {
		return sum
	}
	sum.loop, sum.extensions = c.loop, c.extensions
	for len(sum.extensions) > 0 && isOver(sum.extensions[0].Until, now) {
		sum.extensions = sum.extensions[1:]
	}
	for _, slot := range slices.Backward(c.slots) {
		if slot.over(now) {
			break
		}
		sum.add(slot.tally)
		sum.freesAt = slot.until
	}
	return sum
}

// most is a limit with its extensions. They count for nothing once the limit no longer asks for any.
func (u use) most(limit *policy.Counter) policy.Amounts {
	most := limit.Max()
	for i := 0; i < len(u.extensions) && limit.OnLimit == policy.OnLimitAskApproval; i++ {
		most = most.Plus(policy.Amounts(u.extensions[i].By))
	}
	return most
}

// exceeds reports whether the use is above any of some amounts.
func (u use) exceeds(most policy.Amounts) bool {
	return (most.CostUSD != nil && u.cost() > *most.CostUSD) || (most.Calls != nil && u.calls() > *most.Calls) ||
		(most.LoopDepth != nil && u.loop.depth > *most.LoopDepth)
}

// reaches reports whether the use is at or above any of some amounts.
func (u use) reaches(most policy.Amounts) bool {
	u.add(tally{spent: 1, spentCalls: 1})
	u.loop.depth++
	return u.exceeds(most)
}

// slotAt returns the slot for a call that is admitted now.
func (c *counter) slotAt(limit *policy.Counter, now time.Time, moved time.Duration) *slot {
	for len(c.slots) > 0 && c.slots[0].over(now) {
		c.slots = c.slots[1:]
	}
	if limit.Window.Calendar != "" {
		return c.calendarSlot(countedUntil(now, moved, func(at time.Time) time.Time { return windowEnd(limit, at) }), now)
	}
	sliding := limit.Window.Sliding
	if len(c.slots) == 0 || (sliding > 0 && now.Sub(c.slots[len(c.slots)-1].opened) > sliding/slotsPerWindow) {
		c.slots = append(c.slots, &slot{opened: now, until: windowEnd(limit, now)})
	}
	last := c.slots[len(c.slots)-1]
	if sliding > 0 {
		last.until = now.Add(sliding)
	}
	return last
}

// calendarSlot returns the slot that ends at a time. A counter has more than one only after a correction of the clock.
func (c *counter) calendarSlot(until, now time.Time) *slot {
	at, found := slices.BinarySearchFunc(c.slots, until, func(s *slot, until time.Time) int { return s.until.Compare(until) })
	if !found {
		c.slots = slices.Insert(c.slots, at, &slot{opened: now, until: until})
	}
	return c.slots[at]
}

// countedUntil returns when something stops counting in a calendar window, given the function for a window's end.
// If a correction has moved its time, nobody knows which of the two clocks was right, so no window may be opened early by either.
func countedUntil(now time.Time, moved time.Duration, end func(time.Time) time.Time) time.Time {
	present := end(now)
	if moved == 0 {
		return present
	}
	stated := end(now.Add(-moved))
	until := stated.Add(moved) // all the time that its window had left
	switch {
	case moved > 0:
		return until
	case end(present).Equal(stated): // it is dated in the next window
		return stated
	case until.Before(present):
		return present
	default:
		return until
	}
}

func windowEnd(limit *policy.Counter, now time.Time) time.Time {
	return limit.Window.End(now, cmp.Or(limit.Zone, time.UTC))
}

// emptyAt is when all that a windowed counter holds will have left it.
func (c *counter) emptyAt() (at time.Time) {
	if len(c.slots) > 0 {
		at = c.slots[len(c.slots)-1].until
	}
	if last := len(c.extensions) - 1; last >= 0 && c.extensions[last].Until.After(at) {
		at = c.extensions[last].Until
	}
	return at
}

// loop counts how often a run has gone from a model to a tool and back to a model, since the last human prompt.
type loop struct {
	depth int64
	// askedModel is set from the first chat call on, and usedTool if a tool was called since the last one.
	askedModel, usedTool bool
	// promptID is the last one that a call has named.
	promptID string
}

// restartsAt reports whether a call serves a new human prompt.
func (l loop) restartsAt(call *events.Call) bool {
	return call.PromptID != "" && call.PromptID != l.promptID
}

func (l loop) after(call *events.Call) loop {
	switch {
	case call.Metering.Uses > 0: // a hosted tool runs inside one model call
	case call.Operation == api.OperationChat && l.restartsAt(call):
		return loop{askedModel: true, promptID: call.PromptID}
	case call.Tool != "":
		l.usedTool = l.askedModel
	case call.Operation == api.OperationChat && l.usedTool:
		l.depth, l.usedTool = l.depth+1, false
	case call.Operation == api.OperationChat:
		l.askedModel = true
	}
	return l
}
