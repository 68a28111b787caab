// Package sepa has the rules that banks apply to credit transfers beyond the ISO 20022 schemas. The policy checks its
// bank accounts against them, and the issuer its payment files.
//
//   - area.go: which transfers are SEPA transfers, and which need more than an IBAN.
//   - text.go: the characters that banks accept.
//   - reasons.go: the codes with which banks reject a transfer.
package sepa

import (
	"slices"
	"strings"
)

// These lists hold the country codes of IBANs, and follow version 8.0 of the European Payments Council's list of SEPA
// countries (EPC409-09, December 2025). French territories have FR IBANs, Åland has FI, and Guernsey, Jersey and the
// Isle of Man have GB.
var (
	inEEA      = strings.Fields("AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IS IT LI LT LU LV MT NL NO PL PT RO SE SI SK")
	outsideEEA = strings.Fields("AD AL CH GB GI MC MD ME MK RS SM VA")
)

// maxAmountMinor is the largest amount of a SEPA transfer, in cents.
const maxAmountMinor = 999_999_999_99

// Route is the two accounts of a transfer, as IBANs without spaces.
type Route struct{ From, To string }

func country(iban string) string { return iban[:min(len(iban), 2)] }

func isInEEA(iban string) bool { return slices.Contains(inEEA, country(iban)) }

func isInSEPA(iban string) bool { return isInEEA(iban) || slices.Contains(outsideEEA, country(iban)) }

// IsSEPA reports whether an amount can be sent as a SEPA credit transfer.
func (r Route) IsSEPA(amountMinor int64, currency string) bool {
	return currency == "EUR" && amountMinor <= maxAmountMinor && isInSEPA(r.From) && isInSEPA(r.To)
}

// NeedsDetails reports whether banks require the BICs and the postal addresses of both sides. With the currency "", it
// reports whether they do so in every currency.
//
// IBANs are enough within the European Economic Area. Elsewhere they are enough only for a domestic transfer that is not
// in euros, and in Switzerland not even for that.
func (r Route) NeedsDetails(currency string) bool {
	if isInEEA(r.From) && isInEEA(r.To) {
		return false
	}
	return country(r.From) != country(r.To) || currency == "EUR" || country(r.From) == "CH"
}
