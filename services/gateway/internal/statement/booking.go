package statement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

const (
	// maxTextBytes limits a record's text. A nonce is searched for before the text is cut.
	//remit:limit Reconciliation | bytes | The bank's text that is kept of a record
	maxTextBytes = 500
	// maxNameBytes limits the name or the account of a party. It is what ISO 20022 allows for a name.
	maxNameBytes = 140
	// ownIDSource is the source of the bookings that have an id of their own.
	ownIDSource = "id"
)

// booking is one movement on an account, in the form that the readers of all formats produce.
type booking struct {
	account, day, currency string
	// source is the Source of the events.Booking.
	source string
	// identity has what tells this booking from equal ones in its source, such as the bank's reference. Bookings with
	// the same identity are told apart by their order in the report.
	identity string
	// settlementID is set if the format gives the record its id. Otherwise the id is derived, and starts with label,
	// so that a person can find the booking in the file.
	settlementID, label string
	// marks tell the booking from equal ones in any source.
	marks []mark
	parts []part
}

// mark is the name and the value of one of the Marks of an events.Booking. A booking has at most one mark of each name.
type mark struct{ name, value string }

// part is a share of a booking, and becomes one record. Its Type may be empty, or say what the file calls it; the
// direction of the money decides the rest.
type part struct {
	events.Record
	// signed is above zero for money that comes in. It includes the fee.
	signed int64
}

// book adds the records of a booking. Parts in the direction opposite to the booking's become entries of their own,
// because the amounts of an entry's records must add up to its total.
func (r *reader) book(b booking) error {
	incoming := sum(b.parts) > 0
	var along, opposite []part
	for _, each := range b.parts {
		switch {
		case each.signed == 0:
		case (each.signed > 0) == incoming:
			along = append(along, each.splitReturnedFee()...)
		default:
			opposite = append(opposite, each)
		}
	}
	if err := r.bookEntry(b, along); err != nil {
		return err
	}
	for _, each := range opposite {
		if err := r.bookEntry(b, each.splitReturnedFee()); err != nil {
			return err
		}
	}
	return nil
}

// bookEntry adds a record for each of some parts, which all have one direction.
func (r *reader) bookEntry(b booking, parts []part) error {
	if len(parts) == 0 {
		return nil
	}
	total := sum(parts)
	entry := events.Booking{
		Entry: payment.EntryHash(b.account, b.day, total, b.currency), Source: b.source, Day: b.day, TotalMinor: abs(total),
	}
	entry.ID = b.settlementID
	if b.source != ownIDSource {
		entry.ID = r.ordinals.id(entry.Entry, b.identity)
	}
	var marks []string
	for _, each := range b.marks {
		marks = append(marks, payment.Mark(entry.Entry, each.name, each.value))
	}
	entry.Marks = strings.Join(marks, " ")
	lacksNonce := func(p part) int { return 1 - min(len(p.Nonce), 1) }
	slices.SortStableFunc(parts, func(a, b part) int { return lacksNonce(a) - lacksNonce(b) })

	through := map[string]int64{}
	for i, each := range parts {
		record := each.record(b)
		through[record.Nonce] += abs(each.signed)
		record.Booking = entry
		record.Booking.ThroughMinor = through[record.Nonce]
		record.Booking.More = i < len(parts)-1
		entry.OffsetMinor += abs(each.signed)
		record.SettlementID = b.settlementID
		if b.settlementID == "" || i > 0 {
			record.SettlementID = labelOf(cmp.Or(b.settlementID, b.label), b.source) + "/" +
				digest(entry.Entry, entry.Source, entry.ID, record.Nonce, record.Booking.ThroughMinor, each.signed)
		}
		if err := payment.CleanSettlement(&record.Settlement); err != nil {
			return err
		}
		if b.source == ownIDSource {
			if err := r.ids.Check(&record.Settlement); err != nil {
				return err
			}
		}
		if err := r.add(record); err != nil {
			return err
		}
	}
	return nil
}

// splitReturnedFee makes a part of its own of a fee that has come back together with a payment.
func (p part) splitReturnedFee() []part {
	returned := -p.FeeMinor
	if returned <= 0 || returned >= p.signed || !payment.IsRepayment(p.Type) {
		return []part{p}
	}
	fee := p
	fee.Type, fee.signed = api.Fee, returned
	fee.OriginalAmountMinor, fee.OriginalCurrency, fee.ExchangeRate = 0, "", ""
	p.signed -= returned
	return []part{p, fee}
}

// record completes a part's record, except for its ids.
func (p part) record(of booking) events.Record {
	record := p.Record
	record.Nonce = payment.CleanNonce(record.Nonce)
	record.AmountMinor, record.Currency = abs(p.signed), of.currency
	record.FeeMinor = max(record.FeeMinor, 0)
	if p.signed < 0 && record.FeeMinor == record.AmountMinor {
		record.Type = api.Fee
	}
	switch {
	case payment.IsSideCost(record.Type):
		record.AmountMinor, record.FeeMinor, record.Reverses = -p.signed, 0, false
	case p.signed < 0:
		record.Reverses = record.Reverses || payment.IsRepayment(record.Type)
		record.Type = api.Charge
	case !payment.IsRepayment(record.Type):
		record.Type = api.Credit
	}
	record.Account = shorten(payment.CleanAccount(of.account), maxNameBytes)
	record.Payee = shorten(payment.CleanAccount(record.Payee), maxNameBytes)
	// A debit that reverses a booking pays nobody. And banks differ in which party of a return they call its creditor.
	if record.Reverses || (record.Type != api.Charge && record.Payee == record.Account) {
		record.Payee = ""
	}
	record.PayeeName = shorten(record.PayeeName, maxNameBytes)
	record.Text = shorten(record.Text, maxTextBytes)
	return record
}

func sum(parts []part) (total int64) {
	for _, each := range parts {
		total += each.signed
	}
	return total
}

func abs(n int64) int64 { return max(n, -n) }

// labelOf returns the start of a derived id: a reference if it is fit for the log, and otherwise the format's name.
func labelOf(reference, source string) string {
	label := fmt.Sprintf("%.35s", reference)
	if label != "" && ident.InvalidReason(label) == "" && len(label) <= ident.MaxLength/2 {
		return label
	}
	return source[:strings.IndexAny(source+"/", "./")]
}

// shorten puts a text on one line, and cuts it to at most limit bytes of valid UTF-8.
func shorten(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// cleanReference returns a reference, or "" if it is one of the words that banks write in place of none.
func cleanReference(reference string) string {
	switch strings.ToUpper(reference) {
	case "NOTPROVIDED", "NOT PROVIDED", "NONREF":
		return ""
	default:
		return reference
	}
}

// findNonce returns a payment's reference if it has the shape of a nonce, or else the one word of that shape among some
// ids. Otherwise it returns the likely nonce of the first text that has exactly one, and failing that the reference.
func findNonce(reference, ids string, texts ...string) string {
	if payment.IsNonce(reference) {
		return reference
	}
	if words := nonceWords(ids); len(words) == 1 {
		return words[0]
	}
	for _, text := range texts {
		if words := slices.DeleteFunc(nonceWords(text), isOrdinaryWord); len(words) == 1 {
			return words[0]
		}
	}
	return cleanReference(reference)
}

// isOrdinaryWord reports whether a word in the shape of a nonce is probably none. About one nonce in 200 has no digit,
// and reconciliation finds those in a text itself, since it knows them.
func isOrdinaryWord(word string) bool {
	return cannotBeNonce(word) || !strings.ContainsAny(word, "234567")
}

// cannotBeNonce looks at a word's last character, which in a nonce encodes only three bits.
func cannotBeNonce(word string) bool { return !strings.ContainsAny(word[len(word)-1:], "AEIMQUY4") }

// nonceWords returns the different words of a text that have the shape of a nonce, in capitals.
func nonceWords(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if payment.IsNonce(word) {
			words = append(words, strings.ToUpper(word))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
