package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// checkAccruals takes tokens of 10.00 EUR through the end of March, which is closed on 3 April.
func checkAccruals(t *testing.T, b *projectedBooks) {
	march := time.Date(2026, time.March, 30, 12, 0, 0, 0, time.UTC)
	april := march.AddDate(0, 0, 3)

	type step func(events.TokenRef)
	type steps []step
	use := func(ref events.TokenRef) {
		b.Append(events.Issuer, &events.TokenUsed{TokenRef: ref, Use: events.Use{UseID: "u", AmountMinor: 1000}})
	}
	void := func(ref events.TokenRef) {
		b.Append(events.Issuer, &events.UseEnded{TokenRef: ref, UseID: "u", VoidedMinor: 1000})
	}
	lastCharge := map[string]*events.SettlementRecorded{}
	charge := func(minor int64, at time.Time, edits ...func(*events.SettlementRecorded)) step {
		return func(ref events.TokenRef) {
			record := api.Settlement{SettlementID: fmt.Sprint(len(b.Commits)), Type: api.Charge, AmountMinor: minor, Currency: "EUR", ChargedAt: at}
			recorded := &events.SettlementRecorded{
				Rail: api.RailBank, Record: events.Record{Settlement: record}, BookedMinor: minor, Further: lastCharge[ref.Nonce] != nil,
				Tenant: ref.Tenant, TaskID: ref.TaskID, CallID: ref.CallID, CostCentre: "lab", AccountCode: "4930",
			}
			for _, edit := range edits {
				edit(recorded)
			}
			lastCharge[ref.Nonce] = recorded
			b.Append(events.Reconciliation, recorded)
		}
	}
	withdraw := func(ref events.TokenRef) {
		b.Append(events.Reconciliation, &events.SettlementWithdrawn{SettlementRecorded: *lastCharge[ref.Nonce]})
	}
	inDollars := func(r *events.SettlementRecorded) { r.Record.Currency, r.BookedMinor = "USD", 1000 }
	withoutRate := func(r *events.SettlementRecorded) {
		r.Record.Currency, r.BookedMinor, r.Finding = "USD", 0, api.CurrencyMismatch
	}

	cases := []struct {
		name                           string
		inMarch, inApril, afterClosing steps
		// want has the token's purchases and amount in each month and currency. A * marks an adjustment for March.
		want string
	}{
		{"unused", nil, nil, nil, ""},
		{"uncharged", steps{use}, nil, nil, "03 1 1000 EUR"},
		{"charged in April", steps{use}, steps{charge(1000, april)}, nil, "03 1 1000 EUR"},
		{"charged without a date", steps{use}, nil, steps{charge(1000, time.Time{})}, "03 1 1000 EUR"},
		{"charged before its use", steps{charge(1000, march)}, steps{use}, nil, "03 1 1000 EUR"},
		{"dated before its use", nil, steps{use, charge(1000, march)}, nil, "04 1 1000 EUR"},
		{"charged less", steps{use}, steps{charge(800, april)}, nil, "03 1 1000 EUR, 04 0 -200 EUR"},
		{"charged less in a closed month", steps{use}, nil, steps{charge(800, march)}, "03 1 1000 EUR, 04* 0 -200 EUR"},
		{"charged in parts", steps{use}, steps{charge(600, april), charge(400, april)}, nil, "03 1 1000 EUR"},
		{"charged in parts in two months", steps{use, charge(600, march)}, steps{charge(400, april)}, nil, "03 1 600 EUR, 04 0 400 EUR"},
		{"charged in dollars", steps{use}, steps{charge(1100, april, inDollars)}, nil, "03 1 1000 EUR, 04 0 -1000 EUR, 04 0 1100 USD"},
		{"charged without a rate", steps{use}, steps{charge(1100, april, withoutRate)}, nil, "03 1 1000 EUR, 04 0 1100 USD"},
		{"withdrawn", steps{use, charge(800, time.Time{})}, nil, steps{withdraw}, "03 1 800 EUR, 04* 0 200 EUR"},
		{"voided", steps{use}, steps{void}, nil, ""},
		{"voided in a closed month", steps{use}, nil, steps{void}, "03 1 1000 EUR, 04* -1 -1000 EUR"},
		{"card, uncharged", steps{use}, nil, nil, ""},
		{"card, charged in April", steps{use}, steps{charge(1000, april)}, nil, "04 1 1000 EUR"},
	}
	refs := make([]events.TokenRef, len(cases))
	run := func(now time.Time, stepsOf func(int) steps) {
		b.Now = now
		for i, ref := range refs {
			for _, do := range stepsOf(i) {
				do(ref)
			}
		}
	}
	b.Now = march
	for i, c := range cases {
		refs[i] = events.TokenRef{Nonce: c.name, TaskRef: events.TaskRef{Tenant: "initech", TaskID: c.name}, CallID: ident.NewAt("call_", b.Now)}
		b.Append(events.Issuer, &events.TokenIssued{
			TokenRef: refs[i], Currency: "EUR", AmountCeilingMinor: 1000, MaxUses: 1,
			UsesLapse: strings.HasPrefix(c.name, "card"), CostCentre: "lab", AccountCode: "4930",
		})
	}
	run(march, func(i int) steps { return cases[i].inMarch })
	run(april, func(i int) steps { return cases[i].inApril })
	plan := b.mustPlan("initech", "2026-03")
	draft := b.draftJournal(plan)
	b.mustClose(plan, draft)
	run(april.AddDate(0, 0, 1), func(i int) steps { return cases[i].afterClosing })
	b.project()

	expectRows(t, "the lines of March's journal", strings.Split(strings.TrimSpace(draft.Journal), "\r\n")[1:], []string{
		"2026-03/initech/EUR,2026-03-31,initech,4930,lab,Purchases,EUR,114.00,,",
		"2026-03/initech/EUR,2026-03-31,initech,Payments clearing,,Payments,EUR,,114.00,",
	})
	var want []string
	for _, c := range cases {
		if c.want != "" {
			want = append(want, c.name+": "+c.want)
		}
	}
	expectRows(t, "the tokens' costs", b.selectText(`
		SELECT task_id || ': ' || arrayStringConcat(arraySort(groupArray(concatWithSeparator(' ', month, counted, minor, currency))), ', ')
		FROM (
			SELECT task_id, formatDateTime(period, '%m') || if(adjustment_for = '2026-03', '*', '') AS month, currency,
				sum(purchases) AS counted, sum(amount_minor) AS minor
			FROM remit.purchase_costs WHERE tenant = 'initech' GROUP BY ALL HAVING counted != 0 OR minor != 0
		) GROUP BY task_id`), want)
}
