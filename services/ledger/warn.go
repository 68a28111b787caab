package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
)

// queueWarning queues limit.warned if a counter that has just changed has reached its limit's warn_at. Holds count
// towards the threshold, as they do towards the limit. A counter warns once in a window.
func (s *state) queueWarning(c *call, entry booking, now time.Time) {
	limit, count := entry.limit, entry.count
	if limit.WarnAt == 0 || count.warned.isActive(limit.Limit, now) {
		return
	}
	if used := count.usage(now); used.reaches(limit.Warning()) {
		count.warned = &mark{limit.Limit, windowEnd(limit, now)}
		s.warnings = append(s.warnings, &events.LimitWarned{CallRef: c.CallRef, Budget: describeBudget(limit, count.key, used, now)})
	}
}

// warn returns the oldest warning that has not been recorded yet, or nil.
func (s *state) warn(time.Time) events.Data {
	if len(s.warnings) == 0 {
		return nil
	}
	return s.warnings[0]
}

func (s *state) applyWarned(warned *events.LimitWarned) {
	s.warnings = slices.DeleteFunc(s.warnings, func(due *events.LimitWarned) bool {
		return due.CallID == warned.CallID && due.Budget.Name == warned.Budget.Name
	})
}
