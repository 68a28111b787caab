package reconciliation

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
)

// applySettlement folds one of the three events about a record.
func (s *state) applySettlement(data events.Data, now time.Time) {
	switch data := data.(type) {
	case *events.SettlementRecorded:
		s.applyRecorded(data, now)
	case *events.SettlementRepeated:
		s.countReport(data, s.tokenFor(sender{tenant: data.Tenant}, data.Record.Nonce), now)
	case *events.SettlementWithdrawn:
		s.applyWithdrawn(data)
	}
}

// tokenOf returns the token that a record was booked to, or nil.
func (s *state) tokenOf(recorded *events.SettlementRecorded) *token {
	if t := s.tokens[recorded.Record.Nonce]; t != nil && t.CallID == recorded.CallID {
		return t
	}
	return nil
}

// countReport remembers that a source has reported a record, whether or not its money was new. The token may be nil.
func (s *state) countReport(report *events.SettlementRepeated, t *token, now time.Time) {
	record := &report.Record
	known, _ := s.records.has(report.Tenant, report.Rail, record)
	s.records.add(report.Tenant, report.Rail, record, now)
	if record.Booking.Source == sourceRail {
		if t != nil && !known {
			t.reports.add(record)
		}
		return
	}
	s.entries.add(record)
	if key, entry := s.Key(report.By.KeyID), digestOf(record.Booking.Entry); record.Booking.Tenant != "" && key != nil && key.Tenant == "" {
		s.entries.sentFor[entry] = cmp.Or(s.entries.sentFor[entry], record.Booking.Tenant)
	}
	if t == nil {
		s.entries.explain(record, report.Rule)
		return
	}
	if record.Booking.Distinct {
		t.reports.addDistinct(record)
	}
	if s.entries.isNewFor(t, *record) {
		t.reports.add(record)
	}
	if unseen := s.entries.see(record, t.Nonce); unseen > 0 {
		t.reports.addShare(&record.Booking, unseen)
	}
}

// applyRecorded counts a booked record for its token, and queues its exception.
func (s *state) applyRecorded(recorded *events.SettlementRecorded, now time.Time) {
	s.recorded++
	t := s.tokenOf(recorded)
	if !recorded.Restates {
		s.countReport(repeated(recorded), t, now)
	}
	if raised := exceptionOf(recorded); raised != nil {
		s.exceptions.enqueue(raised)
	}
	if recorded.CallID == "" {
		s.entries.addUnmatched(recorded, now)
	} else if recorded.ByHand {
		s.entries.addByHand(recorded)
	}
	if t == nil {
		return
	}
	if u := t.add(recorded); u != nil {
		s.stopExpectingCharge(u)
	}
	s.assignEarlyCharges(t)
	s.checkRefunds(t)
}

// applyWithdrawn takes a record out of the books, with its exception. A use that it charged expects a charge again.
func (s *state) applyWithdrawn(withdrawn *events.SettlementWithdrawn) {
	s.exceptions.cancel(withdrawn.ExceptionID)
	if withdrawn.CallID == "" {
		s.entries.withdraw(withdrawn)
	} else if withdrawn.ByHand {
		s.entries.withdrawByHand(withdrawn)
	}
	if withdrawn.Cause == events.Mistaken || withdrawn.By.KeyID == "" { // its id is free for the right record
		delete(s.records.known, keyOf(withdrawn.Tenant, withdrawn.Rail, &withdrawn.Record))
	}
	t := s.tokenOf(&withdrawn.SettlementRecorded)
	if t == nil {
		return
	}
	charged := slices.DeleteFunc(slices.Clone(t.uses), func(u *use) bool { return !u.charged })
	t.withdraw(withdrawn)
	if withdrawn.Cause != events.Superseded {
		t.refunds.acceptedMinor = min(t.refunds.acceptedMinor, t.Refunded)
	}
	for _, u := range charged {
		if !u.charged {
			u.deadline = s.deadlines.Add(u, u.settleBy)
		}
	}
	s.assignEarlyCharges(t)
	s.checkRefunds(t)
}
