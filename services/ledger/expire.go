package ledger

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// expire charges in full the oldest hold that nobody has completed in time, if there is one.
func (s *state) expire(now time.Time) events.Data {
	due := s.holds.Due(now)
	if due == nil {
		return nil
	}
	return &events.BudgetExpired{CallRef: due.Value.CallRef, CostUSD: due.Value.hold.held, CorrectableUntil: now.Add(s.settings.RetryWindow)}
}

func (s *state) applyExpired(expired *events.BudgetExpired, now time.Time) error {
	found, err := s.find(&expired.CallRef)
	if err == nil {
		s.charge(found, tally{spent: expired.CostUSD, spentCalls: found.hold.heldCalls}, now, expired.CorrectableUntil)
	}
	return err
}
