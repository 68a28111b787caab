package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// slotsPerWindow limits the memory of a sliding window. Calls that are no further apart than window/slotsPerWindow
// share a slot, and leave the window together with the last of them. So a call never leaves early, and leaves late by
// at most that fraction of the window.
const slotsPerWindow = 256

// slot is a group of calls that leave a window together. A call's cost is booked to its slot, however late it is
// reported.
type slot struct {
	tally
	opened  time.Time
	allowed timeSpan
	// until is when the slot leaves the window. It is zero if the limit has no window.
	until time.Time
}

func (s *slot) over(now time.Time) bool { return isOver(s.until, now) }

// isOver reports whether a deadline has come. The zero deadline never comes.
func isOver(until, now time.Time) bool { return !until.IsZero() && !now.Before(until) }

// timeSpan is the first and the last time at which a group of calls was allowed, in Unix milliseconds. These are the
// times as the log states them, which clock corrections do not move, so a call's logged time always finds its group.
type timeSpan struct{ first, last int64 }

func (a *timeSpan) add(at int64) {
	if a.first == 0 || at < a.first {
		a.first = at
	}
	a.last = max(a.last, at)
}

func (a timeSpan) has(at time.Time) bool {
	return a.first <= at.UnixMilli() && at.UnixMilli() <= a.last
}

// slotAt returns the slot for a call that is allowed now, and drops the slots that have left the window.
func (c *counter) slotAt(limit *policy.Counter, now time.Time, moved time.Duration) *slot {
	for len(c.slots) > 0 && c.slots[0].over(now) {
		c.slots = c.slots[1:]
	}
	if limit.Window.Calendar != "" {
		return c.calendarSlot(calendarExpiry(now, moved, func(at time.Time) time.Time { return windowEnd(limit, at) }), now)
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

// calendarSlot returns the slot that ends at the given time, and adds it if it is missing. A calendar window has more
// than one slot only after a clock correction.
func (c *counter) calendarSlot(until, now time.Time) *slot {
	at, found := slices.BinarySearchFunc(c.slots, until, func(s *slot, until time.Time) int { return s.until.Compare(until) })
	if !found {
		c.slots = slices.Insert(c.slots, at, &slot{opened: now, until: until})
	}
	return c.slots[at]
}

// calendarExpiry returns when something that is counted now stops counting in a calendar window. The function end gives
// the end of the window that contains a time. Normally the answer is end(now). But if a clock correction has moved the
// event's time, nobody knows which of the two clocks was right, so the answer is late enough that neither clock opens a
// new window early.
func calendarExpiry(now time.Time, moved time.Duration, end func(time.Time) time.Time) time.Time {
	present := end(now)
	if moved == 0 {
		return present
	}
	stated := end(now.Add(-moved))
	until := stated.Add(moved) // keeps all the time that the stated window had left
	switch {
	case moved > 0:
		return until
	case end(present).Equal(stated): // the log dates the event in the next window
		return stated
	case until.Before(present):
		return present
	default:
		return until
	}
}

// windowEnd returns when something that is counted now leaves the limit's window, or the zero time if it has no window.
func windowEnd(limit *policy.Counter, now time.Time) time.Time {
	return limit.Window.End(now, cmp.Or(limit.Zone, time.UTC))
}

// emptiesAt returns when every slot and extension of a counter with a window will have expired.
func (c *counter) emptiesAt() (at time.Time) {
	if len(c.slots) > 0 {
		at = c.slots[len(c.slots)-1].until
	}
	if last := len(c.extensions) - 1; last >= 0 && c.extensions[last].Until.After(at) {
		at = c.extensions[last].Until
	}
	return at
}
