package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// expire charges in full the oldest hold that nobody has completed in time, if there is one.
func (s *state) expire(now time.Time) *events.BudgetExpired {
	due := s.holds.due(now)
	if due == nil {
		return nil
	}
	return &events.BudgetExpired{CallRef: due.value.CallRef, CostUSD: due.value.hold, CorrectableUntil: now.Add(s.settings.RetryWindow)}
}

func (s *state) applyExpired(expired *events.BudgetExpired) error {
	found, err := s.find(&expired.CallRef)
	if err == nil {
		s.charge(found, expired.CostUSD, expired.CorrectableUntil)
	}
	return err
}
