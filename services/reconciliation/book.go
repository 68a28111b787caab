package reconciliation

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// maxTokenRecords limits the records of one token, since each new one is compared with the others.
//
//remit:limit Reconciliation | count | Imported records of one token
const maxTokenRecords = 10 * api.MaxTokenUses

// attribute starts the event for a record by finding where it belongs: with the token that it names, or else with the
// task that it names. It also returns that token, or nil. A record sent for one tenant never reaches another's task.
func (s *state) attribute(from sender, record *incoming) (*events.SettlementRecorded, *token) {
	recorded := &events.SettlementRecorded{
		By: from.by, Rail: from.rail, Record: record.Record, Rule: record.rule, Tenant: from.tenant, TaskID: record.TaskID,
	}
	// These can identify anybody, and the log cannot be erased.
	recorded.Record.Account, recorded.Record.Payee, recorded.Record.PayeeName, recorded.Record.Text = "", "", "", ""
	recorded.Record.Booking.OffsetMinor = 0

	t := s.tokenFor(from, record.Nonce)
	switch {
	case t != nil:
		recorded.Rail = t.Rail
		recorded.Tenant = t.Tenant
		recorded.TaskID = t.TaskID
		recorded.RunID = t.RunID
		recorded.CallID = t.CallID
	case record.TaskID != "":
		if tasks := s.tasks.Named(from.tenant, record.TaskID, s.Policy.Tenants); len(tasks) == 1 {
			recorded.Tenant = tasks[0].Tenant
		}
	}
	if task := s.taskOf(recorded); task != nil {
		recorded.CostCentre = task.CostCentre
		recorded.AccountCode = task.AccountCode
	}
	return recorded, t
}

func (s *state) taskOf(recorded *events.SettlementRecorded) *task {
	return s.tasks[events.TaskRef{Tenant: recorded.Tenant, TaskID: recorded.TaskID}]
}

// book returns the events for one of an operator's records: settlement.withdrawn for each earlier record that it
// replaces, and settlement.recorded for money that is new. A further report of known money is settlement.repeated.
// A record that its source has reported before causes nothing.
func (s *state) book(from sender, record *incoming, now time.Time) ([]events.Data, error) {
	recorded, t := s.attribute(from, record)
	isNew := s.entries.isNew(&record.Booking)
	if known, err := s.records.has(recorded.Tenant, recorded.Rail, &record.Record); err != nil || (known && isNew) {
		return nil, err
	}
	if t == nil && payment.IsNonce(record.Nonce) && s.entries.seen[seenKey(&record.Booking, record.Nonce)] > 0 {
		return nil, nil // it was booked to its token, which is forgotten
	}
	group := s.entries.groupWith(&record.Booking)
	total, countable := group.totalMinor(&record.Booking)
	switch {
	case isNew && len(s.entries.groups) >= maxEntries:
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d imported entries", maxEntries)
	case !countable || (isNew && t != nil && len(t.booked) >= maxTokenRecords):
		return nil, api.CodeTooLarge.Problemf("the record %q is one too many of its token, or of its amount on one day", record.SettlementID)
	}

	plan := &bookingPlan{state: s, sender: from, record: record, group: group, totalMinor: total}
	if t != nil {
		plan.bookToToken(t)
	} else {
		plan.bookWithoutToken()
	}
	if !plan.isCounted && (isNew || len(s.entries.newMarks(&record.Booking)) > 0) {
		plan.repeat()
	}
	if !record.Booking.More {
		plan.bookRemainder()
	}
	s.nameExceptions(plan.events, now)
	return plan.events, nil
}

// judge returns the event that books new money, with any way in which it is not as authorized. The token is the
// record's, or nil.
func (s *state) judge(from sender, record *incoming, t *token) *events.SettlementRecorded {
	recorded, _ := s.attribute(from, record)
	if t != nil && record.Type == api.Credit {
		recorded.Record.Type = api.Refund
	}
	converts := s.value(recorded, t)
	switch {
	case t == nil && record.Type == api.Charge:
		recorded.Finding = api.UnauthorizedCharge
		recorded.Message = money.Format(record.AmountMinor, record.Currency) + " was charged with no token of Remit's."
	case t == nil:
	case !converts && record.Type != api.Charge:
		recorded.Finding = api.CurrencyMismatch
		recorded.Message = fmt.Sprintf("A %s of %s is for a token in %s, and neither it nor the payment gives a rate.",
			recorded.Record.Type, money.Format(record.AmountMinor, record.Currency), t.Currency)
	case payment.IsSideCost(record.Type):
	case payment.IsIncoming(&record.Settlement):
		s.separateExchange(recorded, t, t.Refundable()-t.Refunded)
		separateChangeOfRate(recorded, t)
	case record.Reverses && recorded.BookedMinor > 0 && t.Refunded >= recorded.BookedMinor:
		recorded.Record.Type = api.RefundReversal
	default:
		s.separateExchange(recorded, t, t.chargeable())
		s.match(recorded, t, &record.Record, converts)
	}
	if recorded.Finding == "" {
		s.checkTolerance(recorded, t)
	}
	if recorded.Message != "" {
		recorded.DetailsRef = record.detailsRef
	}
	return recorded
}

// nameExceptions gives an id to each exception that some events raise.
func (s *state) nameExceptions(caused []events.Data, now time.Time) {
	for _, data := range caused {
		if recorded, ok := data.(*events.SettlementRecorded); ok && recorded.Message != "" {
			recorded.ExceptionID = ident.Derive("exc_", recorded.Record.SettlementID, fmt.Sprint(s.recorded, now.UnixNano()))
		}
	}
}

// bookReport is book for a rail's own report. It returns an event even for a record that is known or in conflict,
// because only that event takes the report off the queue. A withdrawal may have to come first.
func (s *state) bookReport(reported *events.RailReported, now time.Time) events.Data {
	from := sender{rail: reported.Rail}
	record, _ := s.label(from, reported.Record)
	record.Booking = events.Booking{Source: sourceRail, Day: dayOf(&record.Record), CoversMinor: reportedMinor(&record.Record)}
	recorded, t := s.attribute(from, &record)
	for _, tenant := range []string{"", recorded.Tenant} { // an export may have had it first, without its nonce
		stray := s.entries.unmatched[keyOf(tenant, from.rail, &record.Record)]
		if t != nil && stray != nil && stray.By.KeyID != "" && contentOf(&stray.Record).agreesWith(contentOf(&record.Record)) {
			return withdrawal(stray.SettlementRecorded, events.Actor{}, events.Superseded)
		}
	}
	known, _ := s.records.has(recorded.Tenant, recorded.Rail, &record.Record)
	if known || (t != nil && t.reports.newMinor(&record.Record, record.Booking.CoversMinor) == 0) {
		return repeated(recorded)
	}
	recorded = s.judge(from, &record, t)
	s.nameExceptions([]events.Data{recorded}, now)
	return recorded
}

func repeated(recorded *events.SettlementRecorded) *events.SettlementRepeated {
	return &events.SettlementRepeated{By: recorded.By, Rail: recorded.Rail, Record: recorded.Record, Tenant: recorded.Tenant, Rule: recorded.Rule}
}

func withdrawal(recorded *events.SettlementRecorded, by events.Actor, cause events.WithdrawalCause) *events.SettlementWithdrawn {
	withdrawn := &events.SettlementWithdrawn{SettlementRecorded: *recorded, Cause: cause}
	withdrawn.By = by
	return withdrawn
}
