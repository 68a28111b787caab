package reconciliation

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// sender says who has sent a batch of records, and what they state for all of them. For a rail's own report, only rail
// is set.
type sender struct {
	by   events.Actor
	rail api.Rail
	// tenant is empty if the records may belong to any tenant.
	tenant string
	// seesAll is true if the sender's key belongs to no tenant.
	seesAll bool
}

// incoming is a record that is ready to be booked.
type incoming struct {
	events.Record
	// rule is the name of the policy's rule that makes the record an other_debit.
	rule string
	// detailsRef locates the record's payee and text in the payload store, if it is going to raise an exception.
	detailsRef string
}

// batch is an operator's records, in the order in which to book them.
type batch struct {
	sender
	records []incoming
}

// checkBatch prepares an operator's records. It returns an error if the key may not send them, or if one of them has
// the id of a known record and other content.
func (s *state) checkBatch(keyID string, sent *commands.Records, now time.Time) (batch, error) {
	operator, err := s.Authorize(keyID, needReconcile, now)
	if err != nil {
		return batch{}, err
	}
	if sent.Tenant != "" && !s.Policy.Tenants[sent.Tenant] {
		return batch{}, catalog.ErrNoSuchTenant
	}
	tenant, err := catalog.VisibleTenant(operator.Tenant, sent.Tenant)
	if err != nil {
		return batch{}, err
	}
	if err := payment.CheckRail(sent.Rail); err != nil {
		return batch{}, err
	}
	prepared := s.prepare(sender{by: operator.Actor(), rail: sent.Rail, tenant: tenant, seesAll: operator.Tenant == ""}, sent.Records)
	for i := range prepared.records {
		record := &prepared.records[i]
		recorded, _ := s.attribute(prepared.sender, record)
		_, err := s.records.has(recorded.Tenant, recorded.Rail, &record.Record)
		_, errWithoutToken := s.records.has(tenant, sent.Rail, &record.Record)
		if err := cmp.Or(err, errWithoutToken); err != nil {
			return batch{}, err
		}
	}
	return prepared, nil
}

// bookAndCount books a record, and adds it to the counts that an operator is shown.
func (s *state) bookAndCount(from sender, record *incoming, counts *api.Reconciled, now time.Time) ([]events.Data, error) {
	if s.tokenFor(from, record.Nonce) == nil && s.records.mayBeForgotten(from, &record.Record) {
		counts.Add(api.Reconciled{Duplicates: 1, Warnings: []string{
			"records from before the payment_memory were taken as duplicates, since the rail " + string(from.rail) + " has reported that time itself",
		}})
		return nil, nil
	}
	caused, err := s.book(from, record, now)
	s.count(counts, caused)
	return caused, err
}

// count adds the events of one record to the counts that an operator is shown. The state has not had those events.
func (s *state) count(counts *api.Reconciled, caused []events.Data) {
	isNew := false
	for _, data := range caused {
		switch data := data.(type) {
		case *events.SettlementWithdrawn:
			counts.Withdrawn++
		case *events.SettlementRecorded:
			isNew = true
			switch {
			case data.Finding != "" || s.overRefunds(data):
				counts.Exceptions++
			case data.CallID != "" && data.BookedMinor != 0:
				counts.Matched++
			}
		}
	}
	if isNew {
		counts.Imported++
	} else {
		counts.Duplicates++
	}
}
