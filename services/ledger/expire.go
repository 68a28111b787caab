package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// expire charges in full the oldest hold that nobody has completed in time, if there is one.
func (s *state) expire(now time.Time) events.Data {
	due := s.calls.expired(now)
	if due == nil {
		return nil
	}
	return &events.BudgetExpired{CallRef: due.CallRef, CostUSD: due.HoldUSD, CorrectableUntil: now.Add(s.settings.RetryWindow)}
}

func (s *state) applyExpired(expired *events.BudgetExpired, now time.Time) error {
	found, err := s.find(&expired.CallRef)
	if err == nil {
		s.charge(found, found.estimate(), now, expired.CorrectableUntil)
		s.calls.keepCharged(found)
	}
	return err
}
