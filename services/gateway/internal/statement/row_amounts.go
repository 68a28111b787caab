package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// storedNumber matches a number as a workbook stores it.
var storedNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d*[1-9])?$`)

// isStoredNumber reports whether a cell is one of a workbook's numbers, which have a decimal point in every language.
func (r *row) isStoredNumber(text string) bool {
	return r.Separator == 0 && storedNumber.MatchString(text)
}

// markOf returns the decimal mark that one of the row's amounts shows, or "".
func (r *row) markOf(name field) string {
	text, _ := r.figure(name)
	if !strings.ContainsAny(text, point+comma) || r.isStoredNumber(text) {
		return ""
	}
	written, err := parseAmount(text, strings.ToUpper(cmp.Or(r.cell(fieldCurrency), r.currency)))
	if err != nil {
		return ""
	}
	return cmp.Or(written.mark(), r.assumedMark(written, name, 0))
}

// assumedMark returns the decimal mark of an ambiguous amount such as 18.600, if only one reading makes sense, and
// otherwise "". places is the number of decimal places of the amount's currency.
func (r *row) assumedMark(written writtenAmount, name field, places int) string {
	mark := strings.Trim(written.digits, "0123456789")
	switch {
	case name.isMinor() && mark != "" && !strings.HasSuffix(written.digits, "000"): // Minor units have no fraction.
		return otherMark(mark)
	case places >= 3 && mark == point && r.Separator == ',': // A comma-separated file does not use a decimal comma.
		return point
	default:
		return ""
	}
}

func (f field) isMinor() bool { return strings.HasSuffix(string(f), string(inMinorUnits)) }

// amount reads a field as a signed amount in minor units, or 0 if it is empty. The field's column in minor units takes
// precedence where it is filled.
func (t *tableReader) amount(r *row, name field, currency string) (int64, error) {
	if r.cell(name+inMinorUnits) != "" {
		name += inMinorUnits
	}
	text, _ := r.figure(name)
	if strings.Trim(text, "-–") == "" {
		return 0, nil
	}
	places, known := money.Digits(currency)
	if name.isMinor() {
		places = 0
	} else if !known {
		return 0, fmt.Errorf("%.10q is not an ISO 4217 currency, so give its %s", currency, name+inMinorUnits)
	}
	written, err := parseAmount(text, currency)
	mark := cmp.Or(t.mark, written.mark(), r.assumedMark(written, name, places))
	if r.isStoredNumber(text) { // 1.234 may also be a text, in a sheet whose other amounts are texts with a decimal comma.
		mark = cmp.Or(written.mark(), t.mark, point)
	}
	var minor int64
	if err == nil {
		minor, err = written.minor(mark, places)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s %.30q %w", name, text, err)
	case minor > api.MaxMinor:
		return 0, fmt.Errorf("%s %.30q %w", name, text, api.ErrAmountRange)
	case written.negative:
		return -minor, nil
	default:
		return minor, nil
	}
}

func (r *row) hasAmount() bool {
	return cmp.Or(r.cell(fieldAmount), r.cell(fieldAmount+inMinorUnits), r.cell(fieldDebit), r.cell(fieldCredit)) != ""
}

// withSide captures an amount, and the letters after it that say whether it is a debit or a credit.
var withSide = regexp.MustCompile(`(?i)^(.*\d(?:[^\pL\d]*|[^\pL\d]*[A-Z]{3}\s+))(S|H|DR|CR)\.?$`)

// figure returns the cell of an amount. For the row's own amount, it cuts off the letters of its side, and returns
// their direction too.
func (r *row) figure(name field) (text, direction string) {
	text = r.cell(name)
	if name != fieldAmount || !strings.ContainsAny(text, "SHRshr") {
		return text, ""
	}
	parts := withSide.FindStringSubmatch(text)
	if parts == nil {
		return text, ""
	}
	return strings.TrimSpace(parts[1]), commonValues[fieldDirection][strings.ToLower(parts[2])]
}

// readAmounts reads a row's amount with its direction, its fee, and its amount before exchange.
func (t *tableReader) readAmounts(r *row, b *booking, p *part) (err error) {
	if r.isStatement() && !r.hasAmount() {
		return nil // A line that states a balance has no amount, and may have no currency.
	}
	if err := payment.CleanCurrency(&b.currency); err != nil {
		return err
	}
	p.signed, err = t.signedAmount(r, b.currency, p.Type)
	if err != nil {
		return err
	}
	p.FeeMinor, err = t.amount(r, fieldFee, b.currency)
	if err != nil {
		return err
	}
	if r.signature == nil { // A known layout has its own rule for the sign of a fee.
		p.FeeMinor = abs(p.FeeMinor)
	}
	return t.readOriginal(r, b.currency, p)
}

// signedAmount returns a row's amount, above zero for money that comes in.
func (t *tableReader) signedAmount(r *row, currency string, kind api.SettlementType) (int64, error) {
	if r.has(fieldDebit) || r.has(fieldCredit) {
		return t.netOfSides(r, currency)
	}
	amount, err := t.amount(r, fieldAmount, currency)
	switch _, side := r.figure(fieldAmount); {
	case err != nil:
		return 0, err
	case side != "" && amount < 0:
		return 0, fmt.Errorf("the amount %.30q has both a minus sign and a side, so its direction is unclear", r.cell(fieldAmount))
	case side == moneyOut:
		return -amount, nil
	case side == moneyIn:
		return amount, nil
	case r.has(fieldDirection):
		return r.directed(amount)
	case r.charges == negative:
		return amount, nil
	case r.charges == positive:
		return -amount, nil
	case amount == 0:
		return 0, errors.New("the amount is missing, or zero")
	case payment.IsSideCost(kind):
		return -amount, nil
	case payment.IsRepayment(kind) || kind == api.Credit:
		return abs(amount), t.checkRefundSign(amount)
	case amount < 0:
		return 0, fmt.Errorf("the amount %.30q is below zero; if this file writes charges so, say --map charges=negative, "+
			"and if it writes money that came back so, --map charges=positive", cmp.Or(r.cell(fieldAmount+inMinorUnits), r.cell(fieldAmount)))
	default:
		return -amount, nil
	}
}

// checkRefundSign allows a file to write its refunds as negative, if it does so for all of them. Mixed signs could mean
// a reversal, and are rejected.
func (t *tableReader) checkRefundSign(amount int64) error {
	sign := cmp.Compare(amount, 0)
	if cmp.Or(t.refundSign, sign) != sign {
		return errors.New("the amount has another sign than the refunds before it")
	}
	t.refundSign = sign
	return nil
}

// netOfSides reads a row that has columns for debits and for credits. Some banks write debits with a minus sign, and
// some write credits so. Mixed signs in one column could mean a reversal, and are rejected.
func (t *tableReader) netOfSides(r *row, currency string) (net int64, _ error) {
	for i, side := range []field{fieldDebit, fieldCredit} {
		amount, err := t.amount(r, side, currency)
		sign := cmp.Compare(amount, 0)
		switch {
		case err != nil:
			return 0, err
		case amount == 0:
			continue
		case net != 0:
			return 0, errors.New("the row has both a debit and a credit")
		case cmp.Or(t.sideSigns[i], sign) != sign:
			return 0, fmt.Errorf("the %s %.30q has another sign than those before it", side, r.cell(side))
		}
		t.sideSigns[i] = sign
		net = abs(amount)
		if side == fieldDebit {
			net = -net
		}
	}
	return net, nil
}

// directed gives an amount the sign of the row's direction.
func (r *row) directed(amount int64) (int64, error) {
	switch value := r.cell(fieldDirection); r.meaning(fieldDirection, value) {
	case moneyOut:
		return -abs(amount), nil
	case moneyIn:
		return abs(amount), nil
	default:
		return 0, fmt.Errorf("the direction %.30q is not known; say which it is with --map direction.out=VALUE or --map direction.in=VALUE", value)
	}
}

// readOriginal reads the amount, or the rate, of a payment that was made in another currency.
func (t *tableReader) readOriginal(r *row, currency string, p *part) error {
	original := strings.ToUpper(r.cell(fieldOriginalCurrency))
	if original == "" || original == currency {
		return nil
	}
	amount, err := t.amount(r, fieldOriginal, original)
	rate := strings.Replace(r.cell(fieldRate), comma, point, 1)
	if amount != 0 || rate != "" {
		p.OriginalAmountMinor, p.OriginalCurrency, p.ExchangeRate = abs(amount), original, rate
	}
	return err
}
