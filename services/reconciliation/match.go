package reconciliation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// origin is who has sent some records, and what they say of them all.
type origin struct {
	by     events.Actor
	rail   api.Rail
	tenant string
}

// admit returns the origin of records, unless their key may not send them or one conflicts with a record that is known.
func (s *state) admit(keyID string, sent *commands.Records, now time.Time) (from origin, err error) {
	operator, err := s.Authorize(keyID, reconcile, now)
	if err != nil {
		return from, err
	}
	from = origin{by: operator.Actor(), rail: sent.Rail}
	if from.tenant, err = (commands.Page{Tenant: sent.Tenant}).TenantFor(operator.Tenant); sent.Tenant != "" && !s.Policy.Tenants[sent.Tenant] {
		err = catalog.ErrNoSuchTenant
	}
	err = cmp.Or(err, payment.CheckRail(sent.Rail))
	for i := 0; i < len(sent.Records) && err == nil; i++ {
		err = s.check(from, &sent.Records[i])
	}
	return from, err
}

// place says where a record belongs: with the token that it names, or else with the task. The token is nil if there is none.
// A record from within one tenant never reaches another's.
func (s *state) place(from origin, record *events.Record) (*events.SettlementRecorded, *token) {
	placed := &events.SettlementRecorded{By: from.by, Rail: from.rail, Record: *record, Tenant: from.tenant, TaskID: record.TaskID}
	placed.Record.Payee = ""
	t, currency := s.tokens[record.Nonce], ""
	if t != nil && (from.tenant == "" || from.tenant == t.Tenant) {
		placed.Rail, placed.Tenant, placed.TaskID, placed.RunID, placed.CallID, currency = t.Rail, t.Tenant, t.TaskID, t.RunID, t.CallID, t.Currency
	} else if t = nil; record.TaskID != "" {
		if tasks := s.tasks.Named(from.tenant, record.TaskID, s.Policy.Tenants); len(tasks) == 1 {
			placed.Tenant, currency = tasks[0].Tenant, tasks[0].Currency
		}
	}
	if record.Currency == currency {
		placed.BookedMinor = record.AmountMinor
	}
	return placed, t
}

// check refuses a record whose id is known with other content.
func (s *state) check(from origin, record *events.Record) error {
	placed, _ := s.place(from, record)
	_, err := s.records.knows(recordKey(placed.Tenant, placed.Rail, record), record)
	return err
}

// take returns the event for a record, or nil if that is known already.
func (s *state) take(from origin, record *events.Record) (events.Data, error) {
	recorded, t := s.place(from, record)
	if known, err := s.records.knows(recordKey(recorded.Tenant, recorded.Rail, record), record); known {
		return nil, err
	}
	repeats, replaces := s.records.twins.find(record.Booking)
	if repeats {
		return repeated(recorded), nil
	} else if len(s.records.known) >= MaxRecords && from.by.KeyID != "" {
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d settlement records; shorten payment_memory", MaxRecords)
	}
	recorded.Replaces = replaces.settlementID
	switch {
	case t != nil && record.Type == api.Credit:
		recorded.Record.Type = api.Refund
	case record.Type != api.Charge:
	case t == nil:
		recorded.Finding, recorded.Message = api.UnauthorizedCharge, money.Format(record.AmountMinor, record.Currency)+" was charged with no token of Remit's."
	case record.Reverses && recorded.BookedMinor > 0 && t.Refunded >= recorded.BookedMinor:
		recorded.Record.Type = api.RefundReversal
	default:
		s.match(recorded, t, record)
	}
	return recorded, nil
}

func repeated(placed *events.SettlementRecorded) events.Data {
	return &events.SettlementRepeated{By: placed.By, Rail: placed.Rail, Record: placed.Record, Tenant: placed.Tenant}
}

// takeReport always returns an event, which says that the report has been dealt with.
func (s *state) takeReport(reported *events.RailReported) events.Data {
	from := origin{rail: reported.Rail}
	if taken, _ := s.take(from, &reported.Record); taken != nil {
		return taken
	}
	placed, _ := s.place(from, &reported.Record)
	return repeated(placed)
}

// match finds the use that a charge is for, and the most telling way in which it is not as authorized.
func (s *state) match(recorded *events.SettlementRecorded, t *token, record *events.Record) {
	used := t.named(record.UseID)
	if used != nil {
		recorded.Further = used.captured && t.ChargesVary
	} else {
		used = cmp.Or(t.find(func(u *use) bool { return !u.charged && u.amount == record.AmountMinor }), t.find(func(u *use) bool { return !u.charged }))
	}
	if used != nil {
		if recorded.UseID = used.id; used.finding != "" {
			recorded.Finding = used.finding // its exception has been raised
			return
		}
	}
	charged := money.Format(record.AmountMinor, record.Currency)
	find := func(kind api.ExceptionKind, format string, args ...any) {
		recorded.Finding, recorded.Message = kind, fmt.Sprintf(format, args...)
	}
	switch total := money.Sum(t.Charged, record.AmountMinor); {
	case used == nil && t.Revoked && t.Charges < t.TokenBalance.MaxUses && !t.precedesRevocation(record):
		find(api.UnauthorizedCharge, "%s was charged with a token that had been revoked.", charged)
	case !s.paysMerchant(t, used, record):
		find(api.MerchantMismatch, "%s went to someone other than %s, whom the token is for.", charged, t.MerchantID)
	case record.TaskID != "" && record.TaskID != t.TaskID:
		find(api.TaskMismatch, "%s was charged to the task %s, with a token of the task %s.", charged, record.TaskID, t.TaskID)
	case record.Currency != t.Currency:
		find(api.CurrencyMismatch, "%s was charged with a token in %s.", charged, t.Currency)
	case !recorded.Further && (t.Charges >= t.TokenBalance.MaxUses || (used == nil && t.Closed && t.Uses > 0)):
		find(api.DuplicateCharge, "%s was charged with a token that had no use left.", charged)
	case record.Reverses:
		find(api.UnauthorizedCharge, "%s was debited as a reversal, and the token has no such refund to reverse.", charged)
	case total > t.Ceiling:
		find(api.OverCeiling, "%s was charged in all, and the token's ceiling is %s.", money.Format(total, t.Currency), money.Format(t.Ceiling, t.Currency))
	case used != nil && !t.ChargesVary && total > t.Used && (t.Closed || t.Uses >= t.TokenBalance.MaxUses): // the rest has been freed
		find(api.OverCeiling, "%s was charged in all, and the token was redeemed for %s.", money.Format(total, t.Currency), money.Format(t.Used, t.Currency))
	case used == nil && !t.covers(record):
		find(api.OutsideWindow, "%s was charged at %s, with a token that was good from %s to %s.", charged,
			record.ChargedAt.Format(time.RFC3339), t.NotBefore.Format(time.RFC3339), t.NotAfter.Format(time.RFC3339))
	}
}

// paysMerchant takes an account for the merchant's if the use was for it, or the policy lists it, or lists none.
func (s *state) paysMerchant(t *token, used *use, record *events.Record) bool {
	accounts := s.Policy.Route(t.MerchantID).Accounts
	if used != nil && used.payee != "" {
		accounts = append(slices.Clip(accounts), used.payee)
	}
	return (record.MerchantID == "" || record.MerchantID == t.MerchantID) && (record.Payee == "" || len(accounts) == 0 ||
		slices.ContainsFunc(accounts, func(account string) bool { return strings.EqualFold(account, record.Payee) }))
}

// covers reports whether a record's own time can be within the window.
func (t *token) covers(record *events.Record) bool {
	first, last := record.ChargedAt, record.ChargedAt
	if record.DateOnly {
		last = first.Add(24*time.Hour - 1)
	}
	return first.IsZero() || (first.Before(t.NotAfter) && !last.Before(t.NotBefore))
}

// precedesRevocation is true only if a record's own time, which may have been rounded down, leaves no doubt.
func (t *token) precedesRevocation(record *events.Record) bool {
	return !record.ChargedAt.IsZero() && !record.DateOnly && record.ChargedAt.Unix() < t.revokedAt
}

func (s *state) applyRecorded(recorded *events.SettlementRecorded, now time.Time) {
	record, raised := &recorded.Record, exceptionOf(recorded, now)
	exceptionID := ""
	if raised != nil {
		exceptionID = raised.ExceptionID
		s.exceptions.owe(raised)
	}
	if _, replaced := s.records.twins.find(record.Booking); recorded.Replaces != "" {
		s.exceptions.clear(replaced.exceptionID)
	}
	s.records.note(recordKey(recorded.Tenant, recorded.Rail, record), record, exceptionID, now)
	if t := s.tokens[record.Nonce]; t != nil && t.CallID == recorded.CallID {
		t.Fold(recorded)
		if u := t.named(recorded.UseID); u != nil {
			u.charged, u.captured = true, u.captured || record.UseID == u.id
			s.expectNoMore(u)
		}
		s.pair(t)
	}
}

// exceptionOf returns the exception that follows a record, or nil.
func exceptionOf(recorded *events.SettlementRecorded, now time.Time) *events.ExceptionRaised {
	if recorded.Message == "" {
		return nil
	}
	record := &recorded.Record
	return &events.ExceptionRaised{Discrepancy: api.Discrepancy{
		ExceptionID: ident.Derive("exc_", recorded.Tenant, string(recorded.Rail), record.SettlementID, now.UTC().Format(time.RFC3339Nano)),
		Kind:        recorded.Finding, Message: recorded.Message, Tenant: recorded.Tenant, TaskID: recorded.TaskID, RunID: recorded.RunID,
		Rail: recorded.Rail, Nonce: record.Nonce, SettlementID: record.SettlementID, AmountMinor: record.AmountMinor, Currency: record.Currency,
	}}
}

// tally counts what has come of a record, whose event is nil if it was known.
func tally(counts *api.Reconciled, taken events.Data) {
	recorded, isNew := taken.(*events.SettlementRecorded)
	if !isNew {
		counts.Duplicates++
		return
	}
	counts.Imported++
	if recorded.Finding != "" {
		counts.Exceptions++
	} else if recorded.CallID != "" && recorded.BookedMinor > 0 {
		counts.Matched++
	}
}
