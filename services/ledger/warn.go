package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
)

// noteWarning is for a count that has just changed. Holds count too, as they do against the limit itself.
func (s *state) noteWarning(c *call, entry booking, now time.Time) {
	limit, count := entry.limit, entry.count
	if limit.WarnAt == 0 || count.warned.holds(limit.Limit, now) {
		return
	}
	if used := count.use(now); used.reaches(limit.Warning()) {
		count.warned = &mark{limit.Limit, windowEnd(limit, now)}
		s.warnings = append(s.warnings, &events.LimitWarned{CallRef: c.CallRef, Budget: describeBudget(limit, count.key, used, now)})
	}
}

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
