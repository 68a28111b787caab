package ledger

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// tokenlessKey groups a period's records that belong to no token, so that a refund among them offsets its charge.
type tokenlessKey struct{ nonce, merchantID string }

// tokenlessHold is the balance of such a group.
type tokenlessHold struct {
	*tokenHold
	// records lists the group's records, so that the withdrawal of one finds the period that it was booked in.
	records map[recordKey]bool
}

type recordKey struct {
	rail         api.Rail
	settlementID string
}

func keysOf(recorded *events.SettlementRecorded) (tokenlessKey, recordKey) {
	record := &recorded.Record
	return tokenlessKey{record.Nonce, record.MerchantID}, recordKey{recorded.Rail, record.SettlementID}
}

// findBooking returns the task that a record is booked to, or nil, and the hold of the record's token, or nil.
func (s *state) findBooking(recorded *events.SettlementRecorded) (*task, *tokenHold) {
	t := s.tasks[events.TaskRef{Tenant: recorded.Tenant, TaskID: recorded.TaskID}]
	if t == nil {
		return nil, nil
	}
	return t, t.Own.holds[recorded.CallID]
}

// observeSettlement books money that has already moved, whether or not the budgets have room for it. A record that
// names a task but no token counts in the current period. So does one whose token was forgotten a moment before.
func (s *state) observeSettlement(recorded *events.SettlementRecorded, event events.Event) {
	switch t, hold := s.findBooking(recorded); {
	case hold != nil:
		before := hold.period.account(allMerchants).total()
		s.foldIntoToken(t, hold, event)
		s.queueOverspent(t, hold, before, recorded)
	case t != nil && (recorded.CallID == "" || t.Own.hasForgottenTokens):
		s.bookTokenless(t, recorded, event)
	}
}

func (s *state) bookTokenless(t *task, recorded *events.SettlementRecorded, event events.Event) {
	at := event.Time
	if !t.ClosedAt.IsZero() {
		at = lastOpenAt(t, at)
	}
	in := s.openPeriod(t, at, event.Moved)
	group, record := keysOf(recorded)
	if in.tokenless[group] == nil {
		in.tokenless[group] = &tokenlessHold{s.newHold(t, in, group.merchantID, event.Time, event.Moved), map[recordKey]bool{}}
	}
	in.tokenless[group].records[record] = true
	in.tokenless[group].fold(recorded)
}

// observeWithdrawal takes a record out of the hold that it was booked in, if the ledger still has that.
func (s *state) observeWithdrawal(withdrawn *events.SettlementWithdrawn, event events.Event) {
	t, hold := s.findBooking(&withdrawn.SettlementRecorded)
	if t == nil {
		return
	}
	if hold != nil {
		s.foldIntoToken(t, hold, event)
		return
	}
	group, record := keysOf(&withdrawn.SettlementRecorded)
	for _, p := range t.Own.periods {
		if booked := p.tokenless[group]; booked != nil && booked.records[record] {
			booked.fold(withdrawn)
			return
		}
	}
}
