package reconciliation

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// withdrawMistaken returns the event that takes a wrong record out of the books, and that record. Records have no index
// by their id alone, so it reads them all.
func (s *state) withdrawMistaken(keyID string, request api.Withdrawal, now time.Time) ([]events.Data, api.Settlement, error) {
	operator, err := s.Authorize(keyID, needReconcile, now)
	if err != nil {
		return nil, api.Settlement{}, err
	}
	var found []*events.SettlementRecorded
	consider := func(recorded *events.SettlementRecorded) {
		record := &recorded.Record
		if record.SettlementID == request.SettlementID && operator.Sees(recorded.Tenant) &&
			policy.IsUnsetOr(payment.CleanNonce(request.Nonce), record.Nonce) && policy.IsUnsetOr(string(request.Type), string(record.Type)) {
			found = append(found, recorded)
		}
	}
	for _, t := range s.tokens {
		for _, recorded := range t.booked {
			consider(recorded)
		}
	}
	for _, each := range s.entries.unmatched {
		consider(each.SettlementRecorded)
	}
	switch len(found) {
	case 0:
		return nil, api.Settlement{}, api.CodeNotFound.Problemf("this key can see no such record that is in the books and within the payment_memory")
	case 1:
		return []events.Data{withdrawal(found[0], operator.Actor(), events.Mistaken)}, found[0].Record.Settlement, nil
	default:
		return nil, api.Settlement{}, api.CodeConflict.Problemf("%d records have this id; give the nonce or the type, or use the tenant's own key", len(found))
	}
}
