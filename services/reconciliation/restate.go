package reconciliation

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// restate returns the events that book one of a token's records anew, if a further report of it adds something: a fee,
// a rate, a more exact type, or a payee or a task that is not the token's. The record keeps its id. isNew says that
// the report's source has not sent it before.
func (s *state) restate(from sender, report *incoming, t *token, isNew bool) []events.Data {
	var earlier *events.SettlementRecorded
	var improved incoming
	for _, each := range t.booked {
		if !t.isReportOf(each, &report.Record) {
			continue
		}
		merged, differs := s.merge(each, report, t)
		switch {
		case !differs && !isNew:
			return nil // the report has improved this one before
		case differs && earlier == nil:
			earlier, improved = each, merged
		}
	}
	if earlier == nil {
		return nil
	}
	from.tenant = t.Tenant
	restated := s.judge(from, &improved, t.before(earlier))
	restated.Restates = true
	return []events.Data{withdrawal(earlier, from.by, events.Superseded), restated}
}

// isReportOf reports whether a record can be about the same payment as one that is booked.
func (t *token) isReportOf(booked *events.SettlementRecorded, report *events.Record) bool {
	record := &booked.Record
	kind, reported := t.reports.kindOf(record), t.reports.kindOf(report)
	sameMoney := record.AmountMinor == report.AmountMinor && record.Currency == report.Currency &&
		kind.incoming == reported.incoming && kind.sideCost == reported.sideCost
	sameDay := record.Booking.Day == "" || report.Booking.Day == "" || record.Booking.Day == report.Booking.Day
	return (sameMoney || kind == reported) && sameDay && record.Booking.PartMinor == 0
}

// merge returns a booked record with what a further report of it adds, and whether that is anything.
func (s *state) merge(booked *events.SettlementRecorded, report *incoming, t *token) (merged incoming, differs bool) {
	if booked.Finding == api.MerchantMismatch { // the log does not have the payee, so that finding could not be made again
		return merged, false
	}
	merged = incoming{Record: booked.Record, detailsRef: cmp.Or(report.detailsRef, booked.DetailsRef)}
	record := &merged.Settlement
	isPlain := record.FeeMinor == 0 && record.OriginalCurrency == ""
	if isPlain || (record.AmountMinor == report.AmountMinor && record.Currency == report.Currency) {
		record.AmountMinor, record.Currency = report.AmountMinor, report.Currency
		record.FeeMinor = cmp.Or(record.FeeMinor, report.FeeMinor)
		record.OriginalAmountMinor = cmp.Or(record.OriginalAmountMinor, report.OriginalAmountMinor)
		record.OriginalCurrency = cmp.Or(record.OriginalCurrency, report.OriginalCurrency)
	}
	if record.Type == api.Refund && (report.Type == api.Return || report.Type == api.Chargeback) {
		record.Type = report.Type
	}
	if record.Type == api.Charge && report.TaskID != t.TaskID {
		record.TaskID = cmp.Or(report.TaskID, record.TaskID)
	}
	differs = *record != booked.Record.Settlement
	if record.Type == api.RefundReversal {
		record.Type = api.Charge // as it was reported
	}
	if record.Type == api.Charge && !s.paysMerchant(t, t.useWithID(booked.UseID), &report.Record) && !t.hasFlaggedUse(booked) {
		merged.Payee, record.MerchantID = report.Payee, report.MerchantID
		differs = true
	}
	return merged, differs
}

// hasFlaggedUse reports whether a charge's use has raised an exception itself. That is then the charge's only finding.
func (t *token) hasFlaggedUse(booked *events.SettlementRecorded) bool {
	u := t.useWithID(booked.UseID)
	return u != nil && u.finding != ""
}

// before returns a copy of the token as it was before one of its records was booked. The charges that are duplicates
// because of that record are left out too.
func (t *token) before(earlier *events.SettlementRecorded) *token {
	copied := t.clone()
	for _, each := range slices.Backward(t.booked) {
		if each == earlier || (each.Finding == api.DuplicateCharge && earlier.Finding != api.DuplicateCharge) {
			copied.withdraw(&events.SettlementWithdrawn{SettlementRecorded: *each})
		}
	}
	return copied
}
