package audit

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/testbed"
)

// issueNamed issues a token of 10.00 EUR whose nonce and task have a name.
func (b *projectedBooks) issueNamed(tenant, name string) events.TokenRef {
	ref := events.TokenRef{Nonce: name, TaskRef: events.TaskRef{Tenant: tenant, TaskID: name}, CallID: ident.NewAt("call_", b.Now)}
	b.Append(events.Issuer, &events.TokenIssued{TokenRef: ref, Currency: "EUR", AmountCeilingMinor: 1000, MaxUses: 2})
	return ref
}

func recordOf(ref events.TokenRef, kind api.SettlementType, minor int64) *events.SettlementRecorded {
	record := api.Settlement{SettlementID: ref.Nonce + string(kind), Type: kind, AmountMinor: minor, Currency: "EUR"}
	return &events.SettlementRecorded{
		Rail: api.RailBank, Record: events.Record{Settlement: record}, BookedMinor: minor, Tenant: ref.Tenant, TaskID: ref.TaskID, CallID: ref.CallID,
	}
}

// checkBookingDays checks that a charge, its withdrawal and the accruals that they cause all count on the bank's day.
func checkBookingDays(t *testing.T, b *projectedBooks) {
	b.Now = time.Date(2026, time.June, 30, 23, 30, 0, 0, time.UTC)
	var want []string
	for _, c := range []struct{ name, chargedAt, day, want string }{
		{"east", "2026-06-01T00:00:00+01:00", "2026-06-01", "06 2026-06-01 00:00:00.000"},
		{"west", "2026-05-31T22:00:00-05:00", "2026-05-31", "05 2026-05-31 23:59:59.999"},
		{"midday", "2026-05-31T12:00:00+01:00", "2026-05-31", "05 2026-05-31 11:00:00.000"},
		{"no day", "2026-06-01T00:00:00+01:00", "", "05 2026-05-31 23:00:00.000"},
		{"already July at the bank", "2026-07-01T00:00:00Z", "2026-07-01", "07 2026-07-01 00:00:00.000"},
		{"future", "2026-08-01T00:00:00Z", "2026-08-01", "06 2026-06-30 23:30:00.000"},
		{"far future", "9999-12-31T00:00:00Z", "9999-12-31", "06 2026-06-30 23:30:00.000"},
		{"ancient", "1900-01-01T00:00:00Z", "1900-01-01", "06 2026-06-30 23:30:00.000"},
	} {
		ref := b.issueNamed("days", c.name)
		b.Append(events.Issuer, &events.TokenUsed{TokenRef: ref, Use: events.Use{AmountMinor: 1000}})
		charge := recordOf(ref, api.Charge, 1000)
		charge.Record.ChargedAt, charge.Record.Booking.Day = testbed.Must(time.Parse(time.RFC3339, c.chargedAt)), c.day
		b.Append(events.Reconciliation, charge, &events.SettlementWithdrawn{SettlementRecorded: *charge})
		want = append(want, c.name+" "+c.want+" 4")
	}
	b.project()
	expectRows(t, "the bookings' months and times", b.selectText(`
		SELECT concatWithSeparator(' ', task_id, formatDateTime(period, '%m'), moved_at, count())
		FROM remit.purchase_costs WHERE tenant = 'days' AND settlement_id != '' GROUP BY task_id, period, moved_at`), want)
}

// checkSumsBelowZero has ClickHouse compile the expressions at once, as it would for a query that is run often.
func checkSumsBelowZero(t *testing.T, b *projectedBooks) {
	reversed, gained := b.issueNamed("negative", "reversed"), b.issueNamed("negative", "gained")
	charge := recordOf(gained, api.Charge, 100)
	charge.Fee.BookedMinor, charge.Exchange.BookedMinor = -7, -9
	b.Append(events.Reconciliation, recordOf(reversed, api.RefundReversal, 300), charge, recordOf(gained, api.Refund, 100))
	b.project()
	expectRows(t, "the tokens' sums", b.selectText(`
		SELECT concatWithSeparator(' ', nonce, refunded_minor, fees_minor, exchange_minor, spent_minor, held_minor,
			greatest(used_minor - charged_minor, 0))
		FROM remit.payments WHERE tenant = 'negative' SETTINGS min_count_to_compile_expression = 0`),
		[]string{"reversed -300 0 0 300 1000 0", "gained 100 -7 -9 0 900 0"})
}
