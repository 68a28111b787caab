package reconciliation

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// source says who has sent a batch of records, and what they state for all of them. For a rail's own report, only rail
// is set.
type source struct {
	by   events.Actor
	rail api.Rail
	// tenant is empty if the records may belong to any tenant.
	tenant string
}

// checkBatch returns the source of an operator's records. It returns an error if the key may not send them, or if one
// of them has the id of a known record and other content.
func (s *state) checkBatch(keyID string, batch *commands.Records, now time.Time) (source, error) {
	operator, err := s.Authorize(keyID, needReconcile, now)
	if err != nil {
		return source{}, err
	}
	if batch.Tenant != "" && !s.Policy.Tenants[batch.Tenant] {
		return source{}, catalog.ErrNoSuchTenant
	}
	tenant, err := catalog.VisibleTenant(operator.Tenant, batch.Tenant)
	if err != nil {
		return source{}, err
	}
	if err := payment.CheckRail(batch.Rail); err != nil {
		return source{}, err
	}
	from := source{by: operator.Actor(), rail: batch.Rail, tenant: tenant}
	for i := range batch.Records {
		record := &batch.Records[i]
		recorded, _ := s.attribute(from, record)
		if _, err := s.records.has(keyOf(recorded.Tenant, recorded.Rail, record), record); err != nil {
			return source{}, err
		}
	}
	return from, nil
}

// attribute starts the event for a record by finding where it belongs: with the token that it names, or else with the
// task that it names. It also returns that token, or nil. A record sent for one tenant never reaches another's token or
// task.
func (s *state) attribute(from source, record *events.Record) (*events.SettlementRecorded, *token) {
	recorded := &events.SettlementRecorded{By: from.by, Rail: from.rail, Record: *record, Tenant: from.tenant, TaskID: record.TaskID}
	recorded.Record.Payee = "" // the payee can be anybody, and the log cannot be erased

	t := s.tokens[record.Nonce]
	if t != nil && !policy.IsUnsetOr(from.tenant, t.Tenant) {
		t = nil
	}
	budgetCurrency := ""
	switch {
	case t != nil:
		recorded.Rail = t.Rail
		recorded.Tenant = t.Tenant
		recorded.TaskID = t.TaskID
		recorded.RunID = t.RunID
		recorded.CallID = t.CallID
		budgetCurrency = t.Currency
	case record.TaskID != "":
		if tasks := s.tasks.Named(from.tenant, record.TaskID, s.Policy.Tenants); len(tasks) == 1 {
			recorded.Tenant = tasks[0].Tenant
			budgetCurrency = tasks[0].Currency
		}
	}
	if record.Currency == budgetCurrency { // Remit converts no currency
		recorded.BookedMinor = record.AmountMinor
	}
	return recorded, t
}

// book returns the event for a record: settlement.recorded if it is new, settlement.repeated if it is a second report of
// a bank's booking, and nil if the record itself is known.
func (s *state) book(from source, record *events.Record) (events.Data, error) {
	recorded, t := s.attribute(from, record)
	if known, err := s.records.has(keyOf(recorded.Tenant, recorded.Rail, record), record); known {
		return nil, err
	}
	isDuplicate, replaced := s.records.duplicates.find(record.Booking)
	if isDuplicate {
		return repeated(recorded), nil
	}
	if len(s.records.known) >= maxRecords && from.by.KeyID != "" {
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d settlement records; shorten payment_memory", maxRecords)
	}

	recorded.Replaces = replaced.settlementID
	switch {
	case t != nil && record.Type == api.Credit:
		recorded.Record.Type = api.Refund
	case record.Type != api.Charge:
		// Money that comes in raises no exception.
	case t == nil:
		recorded.Finding = api.UnauthorizedCharge
		recorded.Message = money.Format(record.AmountMinor, record.Currency) + " was charged with no token of Remit's."
	case record.Reverses && recorded.BookedMinor > 0 && t.Refunded >= recorded.BookedMinor:
		recorded.Record.Type = api.RefundReversal
	default:
		s.match(recorded, t, record)
	}
	return recorded, nil
}

// bookReport is book for a rail's own report. It returns an event even for a record that is known or in conflict,
// because only that event takes the report off the queue.
func (s *state) bookReport(reported *events.RailReported) events.Data {
	from := source{rail: reported.Rail}
	if booked, _ := s.book(from, &reported.Record); booked != nil {
		return booked
	}
	recorded, _ := s.attribute(from, &reported.Record)
	return repeated(recorded)
}

func repeated(recorded *events.SettlementRecorded) events.Data {
	return &events.SettlementRepeated{By: recorded.By, Rail: recorded.Rail, Record: recorded.Record, Tenant: recorded.Tenant}
}

// count adds the result of book to the counts that an operator is shown.
func count(counts *api.Reconciled, booked events.Data) {
	recorded, isNew := booked.(*events.SettlementRecorded)
	if !isNew {
		counts.Duplicates++
		return
	}
	counts.Imported++
	switch {
	case recorded.Finding != "":
		counts.Exceptions++
	case recorded.CallID != "" && recorded.BookedMinor > 0:
		counts.Matched++
	}
}
