package reconciliation

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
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
	source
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
	prepared := s.prepare(source{by: operator.Actor(), rail: sent.Rail, tenant: tenant}, sent.Records)
	for i := range prepared.records {
		record := &prepared.records[i]
		recorded, _ := s.attribute(prepared.source, record)
		if _, err := s.records.has(recorded.Tenant, recorded.Rail, &record.Record); err != nil {
			return batch{}, err
		}
	}
	return prepared, nil
}

// prepare finds what each record's money is for. Entries that are wholly unexplained go last: if two entries are equal,
// the unexplained one then gets the exception, with its own id and text.
func (s *state) prepare(from source, records []events.Record) batch {
	var explained, unexplained []incoming
	for len(records) > 0 {
		last := slices.IndexFunc(records, func(record events.Record) bool { return !record.Booking.More })
		if last < 0 { // the entry goes on in the next batch
			last = len(records) - 1
		}
		parts, isLabelled := s.prepareEntry(from, records[:last+1])
		if isLabelled {
			explained = append(explained, parts...)
		} else {
			unexplained = append(unexplained, parts...)
		}
		records = records[last+1:]
	}
	return batch{from, append(explained, unexplained...)}
}

// prepareEntry prepares the parts of one entry, and reports whether any has a token or an explanation.
//
// The reader has added up ThroughMinor by the reference that it found. Here it is added up again by label. If the entry
// began in an earlier batch, the sums go on from the reader's.
func (s *state) prepareEntry(from source, records []events.Record) (parts []incoming, isLabelled bool) {
	earlier, through := map[string]int64{}, map[string]int64{}
	for _, record := range records {
		record.Booking = bookingOf(from, &record)
		amount, reference := reportedMinor(&record), record.Nonce
		if _, found := earlier[reference]; !found {
			earlier[reference] = max(record.Booking.ThroughMinor-amount, 0)
		}
		part, label := s.label(from, record)
		if _, found := through[label]; !found {
			through[label] = earlier[reference]
		}
		through[label] += amount
		part.Booking.ThroughMinor = through[label]
		parts = append(parts, part)
		isLabelled = isLabelled || label != ""
	}
	return parts, isLabelled
}

// bookingOf completes a record's Booking. A record that has an id of its own and names no account is an entry by
// itself, since nothing shows that an equal record is on the same account.
func bookingOf(from source, record *events.Record) events.Booking {
	booking := record.Booking
	amount := reportedMinor(record)
	if booking.Source == "" {
		booking = events.Booking{Source: sourceID, ID: record.SettlementID, Day: dayOf(record), TotalMinor: amount, ThroughMinor: amount}
	}
	if booking.Source == sourceID && record.Account == "" {
		total := booking.TotalMinor
		if !payment.IsIncoming(&record.Settlement) {
			total = -total
		}
		booking.Entry = payment.EntryHash("", booking.ID, total, record.Currency)
	}
	booking.Tenant = from.tenant
	return booking
}

// dayOf returns the UTC day of a record's time, or "".
func dayOf(record *events.Record) string {
	if record.ChargedAt.IsZero() {
		return ""
	}
	return record.ChargedAt.UTC().Format(time.DateOnly)
}

// label looks for a record's token in its text, and else for a rule that covers it. The label is that of seenKey, or "".
func (s *state) label(from source, record events.Record) (_ incoming, label string) {
	if s.tokenFor(from, record.Nonce) == nil {
		if nonce := s.nonceIn(from, record.Text); nonce != "" {
			record.Nonce = nonce
		}
	}
	if s.tokenFor(from, record.Nonce) != nil {
		return incoming{Record: record}, record.Nonce
	}
	rule := ""
	if record.Type == api.Charge && record.TaskID == "" && !payment.IsNonce(record.Nonce) {
		rule = s.Policy.OtherDebitRule(policy.Debit{
			Tenant: from.tenant, Account: record.Account, AmountMinor: record.AmountMinor,
			Payee: record.Payee, PayeeName: record.PayeeName, Text: record.Text,
		})
	}
	if rule != "" {
		record.Type = api.OtherDebit
	}
	if isExplained(&record) {
		label = string(record.Type)
	}
	return incoming{Record: record, rule: rule}, label
}

// nonceIn returns the nonce of the one token that a bank's text names, or "". Banks change the case of a text, and break
// it into lines anywhere. A text that names several tokens does not say which one the money is for.
func (s *state) nonceIn(from source, text string) (found string) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), ""))
	for end := payment.NonceLength; end <= len(text); end++ {
		t := s.tokenFor(from, text[end-payment.NonceLength:end])
		switch {
		case t == nil:
		case found != "" && found != t.Nonce:
			return ""
		default:
			found = t.Nonce
		}
	}
	return found
}

// tokenFor returns the token with a nonce, or nil. A record sent for one tenant never reaches another's token.
func (s *state) tokenFor(from source, nonce string) *token {
	if t := s.tokens[nonce]; t != nil && policy.IsUnsetOr(from.tenant, t.Tenant) {
		return t
	}
	return nil
}

// bookAndCount books a record, and adds it to the counts that an operator is shown.
func (s *state) bookAndCount(from source, record *incoming, counts *api.Reconciled, now time.Time) ([]events.Data, error) {
	if s.tokenFor(from, record.Nonce) == nil && s.records.mayBeForgotten(from.rail, &record.Record) {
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
