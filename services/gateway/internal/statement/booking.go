package statement

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

const (
	debit, credit = "DBIT", "CRDT"
	// noReference is what a bank writes in place of an end-to-end id that the payer did not give.
	noReference = "NOTPROVIDED"
)

// minor returns the amount in minor units, and its currency.
func (a amount) minor() (int64, string, error) {
	currency := a.currency
	if a.value == "" || payment.CleanCurrency(&currency) != nil {
		return 0, "", errors.New("an amount is missing, or has no currency such as Ccy=\"EUR\"")
	}
	digits, known := money.Digits(currency)
	if !known {
		return 0, "", fmt.Errorf("%s is not an ISO 4217 currency", currency)
	}
	minor, err := money.ParseMinor(strings.TrimPrefix(a.value, "+"), digits)
	if err == nil && minor > api.MaxMinor {
		err = api.ErrAmountRange
	}
	if err != nil {
		return 0, "", fmt.Errorf("the amount %.30q of %s %w", a.value, currency, err)
	}
	return minor, currency, nil
}

// signed makes an amount positive for money that comes in, and negative for money that goes out. A reversal needs no
// special case, because its direction is already that of the money.
func signed(minor int64, direction string) int64 {
	if strings.EqualFold(direction, debit) {
		return -minor
	}
	return minor
}

// part is a share of an entry's amount, with the detail that describes it. Each part becomes one record.
type part struct {
	*detail
	signed int64
}

// parts splits an entry's signed amount among its details. Any remainder in the entry's own direction, such as a fee,
// becomes a part of its own. If the details do not account for the amount, the whole entry is one part.
func (e *entry) parts(total int64, currency string) []part {
	parts, remainder := e.detailParts(total, currency)
	switch {
	case parts != nil && remainder == 0:
		return parts
	case parts != nil && (remainder < 0) == (total < 0) && abs(remainder) <= api.MaxMinor:
		return append(parts, part{new(detail), remainder})
	case e.isOnePayment():
		return []part{{&e.details[0], total}}
	default:
		return []part{{new(detail), total}}
	}
}

// detailParts returns a part for each detail, and what they leave of the total. It returns none unless there are several
// details, and each has an amount in the entry's currency.
func (e *entry) detailParts(total int64, currency string) (parts []part, remainder int64) {
	if len(e.details) < 2 {
		return nil, 0
	}
	remainder = total
	for i := range e.details {
		each := &e.details[i]
		minor, detailCurrency, err := cmp.Or(each.amount, each.transacted).minor()
		share := signed(minor, cmp.Or(each.direction, e.direction))
		remainder -= share
		if err != nil || detailCurrency != currency || abs(remainder) > 2*api.MaxMinor { // The last test prevents an overflow.
			return nil, 0
		}
		parts = append(parts, part{each, share})
	}
	return parts, remainder
}

// isOnePayment reports whether the entry has details, and they all have the same end-to-end id.
func (e *entry) isOnePayment() bool {
	differs := func(each detail) bool { return each.endToEndID != e.details[0].endToEndID }
	return len(e.details) > 0 && !slices.ContainsFunc(e.details, differs)
}

func abs(n int64) int64 { return max(n, -n) }

// reference returns the nonce that a detail refers to, or "". That is its end-to-end id. Without one, an entry for a single
// payment may still have the id of the payment instruction, which in Remit's own files is the nonce too.
func (e *entry) reference(of *detail) string {
	if of.endToEndID != "" && !strings.EqualFold(of.endToEndID, noReference) {
		return payment.CleanNonce(of.endToEndID)
	}
	if instruction := cmp.Or(of.paymentInfo, e.batchInfo); payment.IsNonce(instruction) && len(e.details) <= 1 {
		return payment.CleanNonce(instruction)
	}
	return ""
}

// camtReader turns the booked entries of one document into records.
type camtReader struct {
	*reader
	ids idGenerator
	// netMovement is the signed sum of the current report's booked entries.
	netMovement int64
	// unbooked counts the entries that were skipped because they are pending, informational or in the future.
	unbooked int
}

func (r *reader) readCamt(text *bufio.Reader) error {
	c := &camtReader{reader: r, ids: idGenerator{}}
	err := (&camtParser{onEntry: c.addEntry, onReport: c.endReport, onGrowth: r.use}).parse(text)
	if c.unbooked > 0 {
		r.warnf("entries that are not booked were skipped: %d", c.unbooked)
	}
	return err
}

// addEntry adds a record for each part of a booked entry.
func (c *camtReader) addEntry(in *report, e *entry) error {
	switch strings.ToUpper(e.status) {
	case "PDNG", "INFO", "FUTR":
		c.unbooked++
		return nil
	}
	minor, currency, err := e.amount.minor()
	if err != nil {
		return err
	}
	if !strings.EqualFold(e.direction, debit) && !strings.EqualFold(e.direction, credit) {
		return errors.New("an entry needs a CdtDbtInd of DBIT or CRDT")
	}
	var when timestamp
	day := fmt.Sprintf("%.10s", cmp.Or(e.valueDate, in.createdAt))
	if e.bookedAt != "" {
		when, err = parseTimestamp(e.bookedAt, "")
		if err != nil {
			return fmt.Errorf("the booking date %w", err)
		}
		day = when.day
	}
	total := signed(minor, e.direction)
	c.netMovement += total
	account := cleanAccount(in.account)
	parts := e.parts(total, currency)
	if len(parts) == 1 && len(e.details) > 1 {
		c.warnf("line %d: the entry's %d details do not give its amount, so it is one record", e.line, len(e.details))
	}
	entryHash := digest("entry", account, day, total, currency)
	for _, each := range parts {
		if each.signed == 0 {
			continue
		}
		record := e.record(each, currency, when)
		record.Booking = events.Booking{
			Notified: in.isNotification,
			Item:     digest("item", account, day, each.signed, currency, record.Nonce),
			Entry:    entryHash,
			Lump:     len(parts) == 1 && record.Nonce == "",
		}
		record.SettlementID = c.idOf(in, e, each.detail, record.Booking.Item)
		entryHash = "" // Only an entry's first record carries it.
		if err := cmp.Or(ident.Check("the end-to-end id", record.Nonce), c.add(record)); err != nil {
			return err
		}
	}
	return nil
}

// record returns the record for one part. Money that goes out is a charge. Money that comes in is a refund if it
// reverses or returns a payment, and otherwise a credit.
func (e *entry) record(of part, currency string, when timestamp) events.Record {
	record := events.Record{DateOnly: when.dateOnly, Settlement: api.Settlement{
		Type: api.Credit, Nonce: e.reference(of.detail), AmountMinor: abs(of.signed), Currency: currency, ChargedAt: when.Time,
	}}
	switch {
	case of.signed < 0:
		record.Type = api.Charge
		record.Reverses = e.reversal
		if !e.reversal { // A reversal's parties are those of the booking that it undoes, so its creditor is not the payee.
			record.Payee = cleanAccount(of.creditor.iban)
		}
	case e.reversal || of.returnReason != "" || e.subFamily == "RRTN": // RRTN is the bank transaction code for a returned payment.
		record.Type = api.Refund
	}
	return record
}

func cleanAccount(account string) string {
	return strings.ToUpper(strings.Join(strings.Fields(account), ""))
}

// idOf returns a record's id, which is the same in every copy of one kind of report. It starts with the bank's
// reference, so that a person can find the booking in the file.
//
// Where the bank gives no reference, equal entries in two notifications are two bookings. Equal entries in two
// statements are the same booking, unless the statements are different pages.
func (c *camtReader) idOf(in *report, e *entry, of *detail, item string) string {
	reference := cmp.Or(e.bankReference, of.bankReference, of.uetr)
	source := ""
	if reference == "" && in.isNotification {
		source = in.id
	}
	if page := strings.TrimLeft(in.page, "0"); page != "" && page != "1" && (reference == "" || len(e.details) > 1) {
		source += " page " + page
	}
	label := fmt.Sprintf("%.35s", cmp.Or(reference, "camt"))
	if ident.InvalidReason(label) != "" || len(label) > ident.MaxLength/2 {
		label = "camt"
	}
	return label + "/" + c.ids.id(item, in.isNotification, reference, source)
}

// addsUp reports whether a statement's entries lead from its opening balance to its closing balance. known is false if
// it lacks either.
func (r *report) addsUp(netMovement int64) (addsUp, known bool) {
	find := func(codes ...string) (int64, bool) {
		at := slices.IndexFunc(r.balances, func(b balance) bool { return slices.Contains(codes, b.code) })
		if at < 0 {
			return 0, false
		}
		minor, _, err := r.balances[at].amount.minor()
		return signed(minor, r.balances[at].direction), err == nil
	}
	opening, opens := find("OPBD", "PRCD")
	closing, closes := find("CLBD")
	return opening+netMovement == closing, opens && closes
}

// endReport warns if a statement seems to be missing entries.
func (c *camtReader) endReport(ended *report) error {
	if addsUp, known := ended.addsUp(c.netMovement); known && !addsUp {
		c.warnf("the entries of statement %.35q do not take its opening balance to its closing one, so some may be missing", ended.id)
	}
	c.netMovement = 0
	return nil
}
