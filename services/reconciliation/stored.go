package reconciliation

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// storedEntry is the bank's entry that the last stored event without a source was from. Only the first record of such
// an entry names it.
type storedEntry struct{ hash, id string }

// upgrade returns a stored event that has no source as the events that say the same today, so that a file which was
// imported then is recognized now. isBooked is false if the event was a settlement.repeated.
//
// A token's record did not say which tenant it was sent for. So it is booked as sent for none, and repeated as sent
// for the token's.
func (s *state) upgrade(stored *events.SettlementRecorded, isBooked bool, now time.Time) (upgraded []events.Data) {
	recorded := *stored
	record := &recorded.Record
	if recorded.Message != "" {
		recorded.ExceptionID = ident.Derive("exc_", recorded.Tenant, string(recorded.Rail), record.SettlementID, now.UTC().Format(time.RFC3339Nano))
	}
	if lump := s.entries.lumpReplacedBy(stored); lump != nil {
		upgraded = append(upgraded, withdrawal(lump, recorded.By, events.Superseded))
	}
	record.Booking = s.storedBooking(stored)

	t := s.tokenFor(sender{tenant: recorded.Tenant}, record.Nonce)
	hasToken := recorded.CallID != "" || (!isBooked && t != nil)
	if hasToken {
		record.Booking.Tenant = ""
		s.continueShare(record, t)
	}
	if isBooked {
		upgraded = append(upgraded, &recorded)
	} else {
		upgraded = append(upgraded, repeated(&recorded))
	}
	if hasToken && record.Booking.Entry != "" {
		forTenant := recorded
		forTenant.Record.Booking.Tenant = recorded.Tenant
		s.continueShare(&forTenant.Record, t)
		upgraded = append(upgraded, repeated(&forTenant))
	}
	return upgraded
}

func (s *state) storedBooking(stored *events.SettlementRecorded) events.Booking {
	record := stored.Record
	old := record.Booking
	booking := events.Booking{Tenant: stored.Tenant, Day: dayOf(&record), ID: record.SettlementID}
	switch {
	case stored.By.KeyID == "":
		return events.Booking{Source: sourceRail, Day: booking.Day}
	case old.Item != "":
		if old.Entry != "" {
			s.lastStored = storedEntry{old.Entry, record.SettlementID}
		}
		booking.Entry, booking.ID, booking.Source = s.lastStored.hash, s.lastStored.id, "stored camt.053"
		if old.Notified {
			booking.Source = "stored camt.054"
		}
	case strings.HasPrefix(record.SettlementID, "csv/"):
		total := record.AmountMinor
		if record.Type == api.Charge {
			total = -total
		}
		booking.Entry, booking.Source = payment.EntryHash("", booking.Day, total, record.Currency), "stored csv"
		booking.Marks = marksOf(&booking, &record)
	default:
		return bookingOf(sender{tenant: stored.Tenant, rail: stored.Rail}, &record)
	}
	return booking
}

// lumpReplacedBy returns the lump sum that a stored event withdraws, or nil. That was sent for no tenant or for the
// record's, on the rail of its file.
func (e *entries) lumpReplacedBy(stored *events.SettlementRecorded) *events.SettlementRecorded {
	if stored.Replaces == "" {
		return nil
	}
	named := stored.Record
	named.SettlementID = stored.Replaces
	for _, tenant := range []string{"", stored.Tenant} {
		for _, rail := range policy.RailNames() {
			if found := e.unmatched[keyOf(tenant, rail, &named)]; found != nil {
				return found.SettlementRecorded
			}
		}
	}
	return nil
}

// continueShare makes a record count as more of its entry's money for its token than its source has reported so far. The
// token may be nil.
func (s *state) continueShare(record *events.Record, t *token) {
	booking := &record.Booking
	booking.ThroughMinor = s.entries.seen[seenKey(booking, record.Nonce)] + record.AmountMinor
	booking.CoversMinor = record.AmountMinor
	if t != nil && booking.Entry != "" {
		booking.CoversMinor = t.reports.shareRise(booking, record.AmountMinor)
	}
}
