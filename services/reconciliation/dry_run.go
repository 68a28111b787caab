package reconciliation

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// dryRun books records without recording anything. It has a state of its own, into which it copies what each record
// can touch, the first time that one does.
type dryRun struct {
	scratch *state
	// flagged holds the tokens whose refund_above_charge has been reported.
	flagged map[string]bool
}

func newDryRun(settings Settings) *dryRun {
	return &dryRun{scratch: newState(settings), flagged: map[string]bool{}}
}

// book is bookAndCount for a record that follows the dry run's earlier ones. It does not change the real state.
func (d *dryRun) book(live *state, from sender, record *incoming, counts *api.Reconciled, now time.Time) ([]events.Data, error) {
	d.copyFor(live, from, record)
	caused, err := d.scratch.bookAndCount(from, record, counts, now)
	for _, data := range caused {
		d.scratch.applySettlement(data, now)
	}
	d.scratch.exceptions.pending = nil
	d.scratch.entries.forget(time.Time{}, now, d.scratch.exceptions.isOpen) // only what is over the limit
	return caused, err
}

func (d *dryRun) copyFor(live *state, from sender, record *incoming) {
	s := d.scratch
	s.recorded = max(s.recorded, live.recorded)
	s.Catalog, s.tasks, s.records.forgottenThrough = live.Catalog, live.tasks, live.records.forgottenThrough // a record changes none
	if t := live.tokens[record.Nonce]; t != nil {
		if s.tokens[t.Nonce] == nil {
			s.tokens[t.Nonce] = t.clone()
		}
		booking := record.Booking
		for _, tenant := range []string{"", t.Tenant} {
			booking.Tenant = tenant
			copyMissing(s.entries.seen, live.entries.seen, seenKey(&booking, t.Nonce))
		}
	}
	recorded, _ := live.attribute(from, record)
	copyMissing(s.records.known, live.records.known, keyOf(recorded.Tenant, recorded.Rail, &record.Record))
	for _, label := range append(strings.Fields(record.Booking.Marks), "", string(record.Type), record.Nonce) {
		copyMissing(s.entries.seen, live.entries.seen, seenKey(&record.Booking, label))
	}

	key := groupKey(&record.Booking)
	if live.entries.groups[key] == nil || s.entries.groups[key] != nil {
		return
	}
	group := *live.entries.groups[key]
	group.unmatched = slices.Clone(group.unmatched)
	for i, each := range group.unmatched {
		group.unmatched[i] = new(*each)
		s.entries.unmatched[keyOf(each.Tenant, each.Rail, &each.Record)] = group.unmatched[i]
	}
	s.entries.groups[key] = &group
}

func copyMissing[Value any](to, from map[digest]Value, key digest) {
	value, found := from[key]
	if _, copied := to[key]; found && !copied {
		to[key] = value
	}
}

// preview adds what a record would book and raise to the result of a dry run.
func (d *dryRun) preview(result *api.Reconciled, record *incoming, caused []events.Data) {
	for _, data := range caused {
		switch data := data.(type) {
		case *events.SettlementWithdrawn:
			result.Add(api.Reconciled{Totals: totalsOf(&data.SettlementRecorded, -1)})
		case *events.SettlementRecorded:
			result.Add(api.Reconciled{Totals: totalsOf(data, 1), Raised: previewOf(exceptionOf(data), record)})
			if t := d.scratch.tokenOf(data); t != nil && !d.flagged[t.Nonce] {
				raised, _ := t.refundEvent().(*events.ExceptionRaised)
				d.flagged[t.Nonce] = raised != nil
				result.Add(api.Reconciled{Raised: previewOf(raised, record)})
			}
		}
	}
}

func previewOf(raised *events.ExceptionRaised, record *incoming) []api.Exception {
	if raised == nil {
		return nil
	}
	shown := api.Exception{Discrepancy: raised.Discrepancy, Status: api.ExceptionOpen, RecordDetails: detailsOf(&record.Record)}
	shown.ExceptionID = ""
	return []api.Exception{shown}
}

func detailsOf(record *events.Record) api.RecordDetails {
	return api.RecordDetails{Payee: record.Payee, PayeeName: record.PayeeName, Text: record.Text}
}

// totalsOf returns a record, and the fee and exchange difference that it includes, each times a sign.
func totalsOf(recorded *events.SettlementRecorded, sign int) (totals []api.SettlementTotal) {
	record := &recorded.Record.Settlement
	add := func(kind api.SettlementType, minor int64) {
		if minor != 0 {
			totals = append(totals, api.SettlementTotal{Type: kind, Currency: record.Currency, Records: sign, AmountMinor: int64(sign) * minor})
		}
	}
	if payment.IsIncoming(record) {
		add(record.Type, payment.Principal(record)+recorded.Exchange.AmountMinor)
	} else {
		add(record.Type, payment.Principal(record)-recorded.Exchange.AmountMinor)
	}
	add(api.Fee, recorded.Fee.AmountMinor)
	add(api.ExchangeDifference, recorded.Exchange.AmountMinor)
	return totals
}
