package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// expire returns budget.expired for the oldest hold that was not completed in time, or nil. The call is charged its
// whole hold. A late completion can still replace that estimate during the retry window.
func (s *state) expire(now time.Time) events.Data {
	due := s.calls.expired(now)
	if due == nil {
		return nil
	}
	return &events.BudgetExpired{CallRef: due.CallRef, CostUSD: due.HoldUSD, CorrectableUntil: now.Add(s.settings.RetryWindow)}
}

func (s *state) applyExpired(expired *events.BudgetExpired, now time.Time) error {
	found, err := s.findUnsettled(&expired.CallRef)
	if err != nil {
		return err
	}
	s.charge(found, found.estimate(), now, expired.CorrectableUntil)
	s.calls.saveCharged(found)
	return nil
}
