package statement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// share is a portion of a camt entry's amount, with the detail that describes it.
type share struct {
	*detail
	signed int64
	// isFee is true for a remainder that the entry's stated charges explain.
	isFee bool
}

// shares splits an entry's signed amount among its details. Any remainder in the entry's own direction becomes a share of
// its own. If the details do not account for the amount, the whole entry is one share.
func (e *entry) shares(total int64, currency string) []share {
	shares, remainder := e.detailShares(total, currency)
	switch {
	case shares != nil && (remainder == 0 || addCharges(shares, remainder, currency)):
		return shares
	case shares != nil && (remainder < 0) == (total < 0) && abs(remainder) <= api.MaxMinor:
		included, unspecified := e.chargesIn(currency)
		return append(shares, share{detail: new(detail), signed: remainder, isFee: -remainder == included+unspecified})
	case e.isOnePayment():
		return []share{{detail: &e.details[0], signed: total}}
	default:
		return []share{{detail: new(detail), signed: total}}
	}
}

// detailShares returns a share for each detail, and what they leave of the total. It returns none unless there are
// several details, and each has an amount in the entry's currency.
func (e *entry) detailShares(total int64, currency string) (shares []share, remainder int64) {
	if len(e.details) < 2 {
		return nil, 0
	}
	remainder = total
	var gross int64
	for i := range e.details {
		each := &e.details[i]
		minor, found := firstIn(currency, each.amount, each.transacted, each.counterValue, each.instructed)
		gross += minor
		if !found || gross > 2*api.MaxMinor { // The second test prevents an overflow.
			return nil, 0
		}
		shares = append(shares, share{detail: each, signed: signed(minor, cmp.Or(each.direction, e.direction))})
		remainder -= shares[i].signed
	}
	return shares, remainder
}

// addCharges adds each detail's charges to its share, if together they explain the remainder, and reports whether they do.
func addCharges(shares []share, remainder int64, currency string) bool {
	charges := make([]int64, len(shares))
	for i, each := range shares {
		included, unspecified := each.chargesIn(currency)
		charges[i] = included + unspecified
		remainder += charges[i]
	}
	if remainder != 0 {
		return false
	}
	for i := range shares {
		shares[i].signed -= charges[i]
	}
	return true
}

// isOnePayment reports whether the entry has details, and they all have the same end-to-end id.
func (e *entry) isOnePayment() bool {
	differs := func(each detail) bool { return each.endToEndID != e.details[0].endToEndID }
	return len(e.details) > 0 && !slices.ContainsFunc(e.details, differs)
}

// firstIn returns the first of some amounts that is in a currency.
func firstIn(currency string, amounts ...amount) (minor int64, found bool) {
	for _, each := range amounts {
		if minor, its, err := each.minor(); err == nil && its == currency {
			return minor, true
		}
	}
	return 0, false
}

// chargesIn adds up the charges in a currency that the bank says are included in the entry's amount, and those of which
// it does not say. Charges that are not included are booked as entries of their own, so they are left out.
func (d *description) chargesIn(currency string) (included, unspecified int64) {
	listed := false
	for _, each := range d.charges {
		listed = listed || each.amount.value != ""
		minor, _ := firstIn(currency, each.amount)
		minor = -signed(minor, cmp.Or(each.direction, debit))
		if isTrue(each.included) {
			included += minor
		} else if each.included == "" {
			unspecified += minor
		}
	}
	if !listed {
		unspecified, _ = firstIn(currency, d.chargesTotal)
	}
	return included, unspecified
}

// part describes a share as a record. whole is true if the share is all of the entry.
func (e *entry) part(of share, currency string, whole bool) part {
	p := part{signed: of.signed}
	p.Type = e.typeOf(of)
	p.Reverses = e.reversal && of.signed < 0
	// A payment that comes back keeps its parties, so the other party is still its creditor. Some banks name only the
	// sender of the money, as its debtor.
	p.Payee, p.PayeeName = of.creditor.iban, of.creditor.name
	if (of.signed > 0) != (e.reversal || p.Type == api.Return) || (of.signed > 0 && p.Payee+p.PayeeName == "") {
		p.Payee, p.PayeeName = of.debtor.iban, of.debtor.name
	}

	texts := append(slices.Clone(of.remittance), of.info)
	if whole || len(nonceWords(e.info)) == 0 { // A nonce in the text of a batch is not that of each payment.
		texts = append(texts, e.info)
	}
	p.Text = strings.Join(slices.Compact(texts), " ")
	// In Remit's own files, the id of the payment instruction is the nonce too. A bank may break a nonce over two lines.
	instruction := ""
	if len(e.details) <= 1 {
		instruction = cmp.Or(of.paymentInfo, e.batchInfo)
	}
	p.Nonce = findNonce(of.endToEndID, instruction, p.Text, strings.Join(of.remittance, ""))

	if payment.IsSideCost(p.Type) || (whole && len(e.details) > 1) { // Such details do not describe the amount.
		return p
	}
	described := of.description
	if whole {
		described.inherit(&e.description)
	}
	p.FeeMinor = described.feeIn(of.signed, currency)
	for _, each := range []amount{described.instructed, described.transacted, of.amount} {
		if minor, its, err := each.minor(); err == nil && its != currency && minor > 0 {
			p.OriginalAmountMinor, p.OriginalCurrency = minor, its
			break
		}
	}
	return p
}

// inherit fills in the amounts and charges that only the entry states.
func (d *description) inherit(from *description) {
	d.instructed = cmp.Or(d.instructed, from.instructed)
	d.transacted = cmp.Or(d.transacted, from.transacted)
	if len(d.charges) == 0 && d.chargesTotal.value == "" {
		d.charges, d.chargesTotal = from.charges, from.chargesTotal
	}
}

// feeIn returns the fee that a signed amount includes. An instructed amount in the same currency shows it exactly.
// Otherwise the stated charges count, except those that the transaction's own amount shows to be booked separately.
func (d *description) feeIn(booked int64, currency string) int64 {
	if instructed, found := firstIn(currency, d.instructed); found && instructed > 0 {
		if booked < 0 {
			return max(-booked-instructed, 0)
		}
		return max(instructed-booked, 0)
	}
	fee, unspecified := d.chargesIn(currency)
	if transacted, _ := firstIn(currency, d.transacted); transacted != abs(booked) {
		fee += unspecified
	}
	if fee > api.MaxMinor || (booked < 0 && fee > -booked) {
		return 0
	}
	return fee
}

// typeOf returns what the bank's codes call a share, or "".
func (e *entry) typeOf(of share) api.SettlementType {
	coded := &e.description
	if of.subFamily != "" || of.proprietary != "" {
		coded = &of.description
	}
	subFamily := strings.ToUpper(cmp.Or(of.subFamily, e.subFamily))
	switch {
	case of.isFee || slices.Contains([]string{"CHRG", "FEES", "COMM", "COMT"}, subFamily) || isFeeCode(coded.proprietary):
		return api.Fee
	case of.signed < 0:
		return ""
	case of.isReturn || slices.Contains([]string{"RRTN", "ARET", "UPDD"}, subFamily): // returned transfer, ACH payment, direct debit
		return api.Return
	case e.reversal:
		return api.Refund
	default:
		return ""
	}
}

// isFeeCode reports whether a code starts with SWIFT's transaction type for charges or commission, as in NCHG+808.
func isFeeCode(code string) bool {
	kind, _, _ := strings.Cut(strings.ToUpper(code), "+")
	return slices.Contains([]string{"NCHG", "NCOM", "FCHG", "FCOM", "CHG", "COM", "CHRG", "FEES", "COMM"}, kind)
}
