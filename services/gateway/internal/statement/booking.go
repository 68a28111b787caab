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
	// noReference is what a bank writes for an end-to-end id that was not given.
	noReference = "NOTPROVIDED"
)

// minor reads an amount, and its currency.
func (a amount) minor() (int64, string, error) {
	currency := a.currency
	if a.value == "" || payment.CleanCurrency(&currency) != nil {
		return 0, "", errors.New("an amount is missing, or has no currency such as Ccy=\"EUR\"")
	}
	digits, known := money.Digits(currency)
	if !known {
		return 0, "", fmt.Errorf("%s is no currency of ISO 4217", currency)
	}
	minor, err := money.ParseMinor(strings.TrimPrefix(a.value, "+"), digits)
	if err == nil && minor > api.MaxMinor {
		err = money.ErrRange
	}
	if err != nil {
		return 0, "", fmt.Errorf("the amount %.30q of %s %w", a.value, currency, err)
	}
	return minor, currency, nil
}

// signed is above zero for money that comes in. A reversal's direction is already the real one.
func signed(minor int64, direction string) int64 {
	if strings.EqualFold(direction, debit) {
		return -minor
	}
	return minor
}

// part is a share of an entry's amount, with its detail.
type part struct {
	*detail
	signed int64
}

// parts splits an entry among its details, unless it has one or they do not all give an amount in its currency.
// What they leave over, such as a fee, is a part of its own.
func (e *entry) parts(whole int64, currency string) (parts []part) {
	rest := whole
	for i := 0; i < len(e.details) && len(e.details) > 1; i++ {
		each := &e.details[i]
		minor, in, err := cmp.Or(each.amount, each.transacted).minor()
		if rest -= signed(minor, cmp.Or(each.direction, e.direction)); err != nil || in != currency || max(rest, -rest) > 2*api.MaxMinor {
			parts = nil
			break
		}
		parts = append(parts, part{each, signed(minor, cmp.Or(each.direction, e.direction))})
	}
	switch {
	case parts != nil && rest == 0:
		return parts
	case parts != nil && (rest < 0) == (whole < 0) && max(rest, -rest) <= api.MaxMinor:
		return append(parts, part{new(detail), rest})
	case len(e.details) == 0 || slices.ContainsFunc(e.details, func(each detail) bool { return each.endToEndID != e.details[0].endToEndID }):
		return []part{{new(detail), whole}}
	default:
		return []part{{&e.details[0], whole}}
	}
}

// reference is the end-to-end id or else, if that is a nonce, the id of the instruction, which is the same in Remit's own files.
func (e *entry) reference(of *detail) string {
	if of.endToEndID != "" && !strings.EqualFold(of.endToEndID, noReference) {
		return payment.CleanNonce(of.endToEndID)
	}
	if instruction := cmp.Or(of.paymentInfo, e.batchInfo); payment.IsNonce(instruction) && len(e.details) <= 1 {
		return payment.CleanNonce(instruction)
	}
	return ""
}

// camtReader makes records of one document's booked entries.
type camtReader struct {
	*reader
	ids occurrences
	// moved is the sum of the current report's entries.
	moved    int64
	unbooked int
}

func (r *reader) readCamt(text *bufio.Reader) error {
	c := &camtReader{reader: r, ids: occurrences{}}
	err := (&camtParser{onEntry: c.takeEntry, onReport: c.endReport, onGrowth: r.use}).parse(text)
	if c.unbooked > 0 {
		r.warnf("entries that are not booked were passed over: %d", c.unbooked)
	}
	return err
}

func (c *camtReader) takeEntry(in *report, e *entry) error {
	switch strings.ToUpper(e.status) {
	case "PDNG", "INFO", "FUTR":
		c.unbooked++
		return nil
	}
	minor, currency, err := e.amount.minor()
	if err != nil {
		return err
	} else if !strings.EqualFold(e.direction, debit) && !strings.EqualFold(e.direction, credit) {
		return errors.New("an entry needs a CdtDbtInd of DBIT or CRDT")
	}
	var when moment
	if e.bookedAt != "" {
		if when, err = readMoment(e.bookedAt, ""); err != nil {
			return fmt.Errorf("the booking date %w", err)
		}
	}
	whole, day := signed(minor, e.direction), when.day
	if e.bookedAt == "" {
		day = fmt.Sprintf("%.10s", cmp.Or(e.valueDate, in.createdAt))
	}
	c.moved += whole
	account, parts := cleanAccount(in.account), e.parts(whole, currency)
	if len(parts) == 1 && len(e.details) > 1 {
		c.warnf("line %d: the entry's %d details do not give its amount, so it is one record", e.line, len(e.details))
	}
	entryHash := digest("entry", account, day, whole, currency)
	for _, each := range parts {
		if each.signed == 0 {
			continue
		}
		record := e.record(each, currency, when)
		record.Booking = events.Booking{
			Notified: in.notified, Item: digest("item", account, day, each.signed, currency, record.Nonce), Entry: entryHash,
			Lump: len(parts) == 1 && record.Nonce == "",
		}
		record.SettlementID, entryHash = c.idOf(in, e, each.detail, record.Booking.Item), ""
		if err := cmp.Or(ident.Check("the end-to-end id", record.Nonce), c.add(record)); err != nil {
			return err
		}
	}
	return nil
}

func (e *entry) record(of part, currency string, when moment) events.Record {
	record := events.Record{DateOnly: when.dateOnly, Settlement: api.Settlement{
		Type: api.Credit, Nonce: e.reference(of.detail), AmountMinor: max(of.signed, -of.signed), Currency: currency, ChargedAt: when.Time,
	}}
	switch {
	case of.signed < 0:
		record.Type, record.Payee, record.Reverses = api.Charge, cleanAccount(of.creditor.iban), e.reversal
		if e.reversal {
			record.Payee = "" // its parties are those of the booking that it undoes
		}
	case e.reversal || of.returns != "" || e.subFamily == "RRTN":
		record.Type = api.Refund
	}
	return record
}

func cleanAccount(account string) string {
	return strings.ToUpper(strings.Join(strings.Fields(account), ""))
}

// idOf is the same for a booking in each copy of one kind of report, and starts with what finds it there. Without a reference of the
// bank's, two notifications are of two bookings, while two statements of one day are of the same unless they are two pages.
func (c *camtReader) idOf(in *report, e *entry, of *detail, item string) string {
	reference, source := cmp.Or(e.bankReference, of.bankReference, of.uetr), ""
	if reference == "" && in.notified {
		source = in.id
	}
	if page := strings.TrimLeft(in.page, "0"); page != "" && page != "1" && (reference == "" || len(e.details) > 1) {
		source += " page " + page
	}
	label := fmt.Sprintf("%.35s", cmp.Or(reference, "camt"))
	if ident.Fault(label) != "" || len(label) > ident.MaxLength/2 {
		label = "camt"
	}
	return label + "/" + c.ids.id(item, in.notified, reference, source)
}

// addsUp reports whether a statement's entries take its opening balance to its closing one, if it gives both.
func (r *report) addsUp(moved int64) (addsUp, known bool) {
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
	return opening+moved == closing, opens && closes
}

func (c *camtReader) endReport(ended *report) error {
	if addsUp, known := ended.addsUp(c.moved); known && !addsUp {
		c.warnf("the entries of statement %.35q do not take its opening balance to its closing one, so some may be missing", ended.id)
	}
	c.moved = 0
	return nil
}
