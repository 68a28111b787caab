package statement

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

const debit, credit = "DBIT", "CRDT"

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

// camtReader turns the booked entries of one document into records.
type camtReader struct {
	*reader
	// source is that of the current report. It is "" until the report's first booked entry.
	source string
	// firstDay is the day of that entry.
	firstDay string
	// netMovement is the signed sum of the current report's booked entries.
	netMovement int64
	// unbooked counts the entries that were skipped because they are pending, informational or in the future.
	unbooked int
}

func (r *reader) readCamt(text *bufio.Reader) error {
	c := &camtReader{reader: r}
	err := (&camtParser{onEntry: c.addEntry, onReport: c.endReport, onGrowth: r.use}).parse(text)
	if c.unbooked > 0 {
		r.warnf("entries that are not booked were skipped: %d", c.unbooked)
	}
	return err
}

// addEntry adds a record for each part of a booked entry.
func (c *camtReader) addEntry(in *report, e *entry) error {
	if status := cmp.Or(e.status, "BOOK"); !strings.EqualFold(status, "BOOK") {
		switch statusWords[table.Key(status)] {
		case skipped:
			c.unbooked++
			return nil
		case "":
			return fmt.Errorf("the status %.30q does not say whether the entry is booked; it must be BOOK, PDNG, INFO or FUTR", status)
		}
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

	b := booking{account: cmp.Or(in.account, c.Account), day: day, currency: currency}
	c.identify(&b, in, e)
	shares := e.shares(total, currency)
	if len(shares) == 1 && len(e.details) > 1 {
		c.warnf("line %d: the entry's %d details do not give its amount, so it is one record", e.line, len(e.details))
	}
	for _, each := range shares {
		p := e.part(each, currency, len(shares) == 1)
		p.ChargedAt, p.DateOnly = when.Time, when.dateOnly
		c.warnUndecoded(e.line, p.Text, p.PayeeName)
		b.parts = append(b.parts, p)
	}
	return c.book(b)
}

// identify sets what tells an entry from equal ones: the bank's reference for it or, without one, for its details.
//
// Where the bank gives no reference, equal entries in two notifications are two bookings. Equal entries in two
// statements are the same booking, unless the statements are different pages, or one opens where the other closes.
func (c *camtReader) identify(b *booking, in *report, e *entry) {
	reference, suffix := cleanReference(e.bankReference), ""
	if reference == "" {
		reference, suffix = e.lowestDetailReference(), "/details"
	}
	b.label, b.identity = reference, reference
	if reference == "" {
		suffix = unreferenced
		b.identity = pageIdentity(in.page)
		if in.kind == notification {
			b.identity += "\x00" + in.id
		}
	}
	if c.source == "" {
		c.source, c.firstDay = in.kind+suffix, b.day
		if reference == "" {
			c.source = c.unreferencedSource(in)
		}
		c.startReport(in.kind, in.position(openingCodes...))
	}
	b.source = c.source
	if reference == "" {
		b.marks = c.balanceMarks(in, b.day)
	}
}

// lowestDetailReference returns one of the bank's references for the details, whatever their order, or "".
func (e *entry) lowestDetailReference() (lowest string) {
	for i := range e.details {
		reference := cmp.Or(cleanReference(e.details[i].bankReference), e.details[i].uetr)
		if reference != "" && (lowest == "" || reference < lowest) {
			lowest = reference
		}
	}
	return lowest
}

// The codes of the booked balances with which a statement opens and closes.
var openingCodes = []string{"OPBD", "PRCD"}

const closingCode = "CLBD"

// balance returns the first balance that has one of some codes, with its sign.
func (r *report) balance(codes ...string) (minor int64, found bool) {
	at := slices.IndexFunc(r.balances, func(b balance) bool { return slices.Contains(codes, b.code) })
	if at < 0 {
		return 0, false
	}
	minor, _, err := r.balances[at].amount.minor()
	return signed(minor, r.balances[at].direction), err == nil
}

// position is an account's balance according to one kind of report.
type position struct {
	kind, account string
	balance       int64
}

// position returns the zero position if the report lacks the balance, or is a later page, whose entries are counted by page.
func (r *report) position(codes ...string) position {
	minor, found := r.balance(codes...)
	if !found || r.isLaterPage() {
		return position{}
	}
	return position{r.kind, r.account, minor}
}

// addsUp reports whether a statement's entries lead from its opening balance to its closing balance. known is false if
// it lacks either.
func (r *report) addsUp(netMovement int64) (addsUp, known bool) {
	opening, opens := r.balance(openingCodes...)
	closing, closes := r.balance(closingCode)
	return opening+netMovement == closing, opens && closes
}

// endReport warns if a statement seems to be missing entries.
func (c *camtReader) endReport(ended *report) error {
	if addsUp, known := ended.addsUp(c.netMovement); known && !addsUp {
		c.warnf("the entries of statement %.35q do not take its opening balance to its closing one, so some may be missing", ended.id)
	}
	// A report that closes as it has opened cannot be told from a copy of itself by its balances.
	if closing := ended.position(closingCode); c.source != "" && closing != ended.position(openingCodes...) {
		c.lastClosing = closing
	}
	c.netMovement, c.source = 0, ""
	return nil
}
