package reconciliation

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxUnitsOfFeeToOthers is the most, in whole units of its currency, that a debit to another IBAN is believed to be a
// fee on the word of the bank's code. A larger one is a charge.
const maxUnitsOfFeeToOthers = 100

var ibanShape = regexp.MustCompile(`^[A-Z]{2}\d{2}[A-Z0-9]{10,30}$`)

// prepare finds what each record's money is for, and orders the entries. Charges of tokens go first, so that a refund or
// a fee finds its payment. Entries that are wholly unexplained go last: if two entries are equal, the unexplained one then
// gets the exception, with its own id and text.
func (s *state) prepare(from sender, records []events.Record) batch {
	var charges, others, unexplained []incoming
	for len(records) > 0 {
		last := slices.IndexFunc(records, func(record events.Record) bool { return !record.Booking.More })
		if last < 0 { // the entry goes on in the next batch
			last = len(records) - 1
		}
		switch parts, isLabelled := s.prepareEntry(from, joinFee(records[:last+1])); {
		case !isLabelled:
			unexplained = append(unexplained, parts...)
		case parts[0].Type == api.Charge && !parts[0].Reverses:
			charges = append(charges, parts...)
		default:
			others = append(others, parts...)
		}
		records = records[last+1:]
	}
	return batch{from, slices.Concat(charges, others, unexplained)}
}

// joinFee returns the parts of an entry. If those are one charge and a fee, it returns the charge with that fee, as
// other formats report it.
func joinFee(parts []events.Record) []events.Record {
	if len(parts) != 2 {
		return parts
	}
	charge, fee := parts[0], parts[1]
	if charge.Type == api.Fee {
		charge, fee = fee, charge
	}
	isWhole := charge.AmountMinor+fee.AmountMinor == charge.Booking.TotalMinor
	if !isWhole || charge.Type != api.Charge || fee.Type != api.Fee || !policy.IsUnsetOr(fee.Nonce, charge.Nonce) {
		return parts
	}
	charge.AmountMinor += fee.AmountMinor
	charge.FeeMinor += fee.AmountMinor
	charge.Booking.ThroughMinor, charge.Booking.OffsetMinor, charge.Booking.More = charge.AmountMinor, 0, false
	return []events.Record{charge}
}

// prepareEntry prepares the parts of one entry, and reports whether any has a token or an explanation.
//
// The reader has added up ThroughMinor by the reference that it found. Here it is added up again by label. If the entry
// began in an earlier batch, a sum goes on from the reader's for that reference, or else from above all earlier parts.
func (s *state) prepareEntry(from sender, records []events.Record) (parts []incoming, isLabelled bool) {
	through := map[string]int64{}
	for _, record := range records {
		fromFile := record.Booking.Source != ""
		record.Booking = bookingOf(from, &record)
		if from.seesAll {
			record.Booking.Tenant = s.entries.tenantOf(&record.Booking)
		}
		amount := reportedMinor(&record)
		part, label := s.label(from, record)
		if _, found := through[label]; !found {
			through[label] = records[0].Booking.OffsetMinor
			if label == record.Nonce {
				through[label] = min(through[label], record.Booking.ThroughMinor-amount)
			}
		}
		through[label] += amount
		part.Booking.ThroughMinor = through[label]
		if fromFile && part.Nonce != "" && !payment.IsNonce(part.Nonce) { // other people write references, so they stay out of the log
			part.Nonce, part.Text = "", strings.TrimSpace(part.Nonce+" "+part.Text)
		}
		parts = append(parts, part)
		isLabelled = isLabelled || label != ""
	}
	return parts, isLabelled
}

// bookingOf completes a record's Booking. A record that has an id of its own and names no account is an entry by
// itself, since nothing shows that an equal record is on the same account.
func bookingOf(from sender, record *events.Record) events.Booking {
	booking := record.Booking
	amount := reportedMinor(record)
	if booking.Source == "" {
		booking = events.Booking{Source: sourceID, ID: record.SettlementID, Day: dayOf(record), TotalMinor: amount, ThroughMinor: amount}
	}
	booking.Tenant = from.tenant
	switch {
	case booking.Source == sourceID && record.Account == "":
		total := booking.TotalMinor
		if !payment.IsIncoming(&record.Settlement) {
			total = -total
		}
		booking.Entry = payment.EntryHash(string(from.rail), booking.ID, total, record.Currency)
	case amount == booking.TotalMinor:
		booking.Marks = marksOf(&booking, record)
	}
	return booking
}

// marksOf returns the marks of an entry that has one part. Its payee is one, if that is an IBAN, which every format writes
// alike. Its reference is one only if it has no day, since formats cut references to different lengths.
func marksOf(booking *events.Booking, record *events.Record) string {
	marks := strings.Fields(booking.Marks)
	if payee := payment.CleanAccount(record.Payee); ibanShape.MatchString(payee) {
		marks = append(marks, payment.Mark(booking.Entry, "the payee", payee))
	}
	if booking.Day == "" && record.Nonce != "" {
		marks = append(marks, payment.Mark(booking.Entry, "the reference", record.Nonce))
	}
	return strings.Join(marks, " ")
}

// dayOf returns the UTC day of a record's time, or "".
func dayOf(record *events.Record) string {
	if record.ChargedAt.IsZero() {
		return ""
	}
	return record.ChargedAt.UTC().Format(time.DateOnly)
}

// label looks for a record's token in its text, and else for a rule that covers it. The label is that of seenKey, or "".
func (s *state) label(from sender, record events.Record) (_ incoming, label string) {
	if s.tokenFor(from, record.Nonce) == nil {
		if nonce := s.nonceIn(from, record.Text); nonce != "" {
			record.Nonce = nonce
		}
	}
	if s.tokenFor(from, record.Nonce) != nil {
		return incoming{Record: record}, record.Nonce
	}
	if isFeeToOthers(&record) {
		record.Type = api.Charge
	}
	rule := ""
	if (record.Type == api.Charge || payment.IsRepayment(record.Type)) && record.TaskID == "" && !payment.IsNonce(record.Nonce) {
		rule = s.Policy.OtherDebitRule(policy.Debit{
			Tenant: from.tenant, Account: record.Account, AmountMinor: record.AmountMinor,
			Payee: record.Payee, PayeeName: record.PayeeName, Text: record.Text,
		})
	}
	switch {
	case rule != "" && record.Type == api.Charge:
		record.Type = api.OtherDebit
	case rule != "": // such a debit has come back
		record.Type = api.Credit
	}
	if isExplained(&record) {
		label = string(record.Type)
	}
	return incoming{Record: record, rule: rule}, label
}

func isFeeToOthers(record *events.Record) bool {
	digits, _ := money.Digits(record.Currency)
	payee := payment.CleanAccount(record.Payee)
	return record.Type == api.Fee && record.AmountMinor > maxUnitsOfFeeToOthers*money.Unit(digits) &&
		ibanShape.MatchString(payee) && payee != payment.CleanAccount(record.Account)
}

// nonceIn returns the nonce of the one token that a bank's text names, or "". Banks change the case of a text, and break
// it into lines anywhere. A text that names several tokens does not say which one the money is for.
func (s *state) nonceIn(from sender, text string) (found string) {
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
func (s *state) tokenFor(from sender, nonce string) *token {
	if t := s.tokens[nonce]; t != nil && policy.IsUnsetOr(from.tenant, t.Tenant) {
		return t
	}
	return nil
}
