package statement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

var payPalReference = []string{"Reference Txn ID", "Zugehöriger Transaktionscode"}

// payPal is the activity download and the monthly statement, in English or German. The statement has its type under
// Description, and no status.
var payPal = &layout{
	name: "paypal", rail: api.RailDirect, account: "paypal", charges: negative, needsNonce: true,
	signature: []string{
		"Date|Datum", "Time|Uhrzeit", "Time Zone|Zeitzone", "Name", "Currency|Währung", "Type|Typ|Description|Beschreibung",
		"Gross|Brutto|Amount|Betrag",
	},
	columns: map[field][]string{
		fieldID: {"Transaction ID", "Transaktionscode"}, fieldDate: {"Date", "Datum"}, fieldTime: {"Time", "Uhrzeit"},
		fieldZone: {"Time Zone", "Zeitzone"}, fieldType: {"Type", "Typ", "Description", "Beschreibung"}, fieldStatus: {"Status"},
		fieldOutcome: {"Balance Impact", "Auswirkung auf Guthaben"}, fieldCurrency: {"Currency", "Währung"},
		fieldAmount: {"Gross", "Brutto", "Amount", "Betrag"}, fieldFee: {"Fee", "Fees", "Gebühr", "Entgelt"}, fieldPayee: {"Name"},
		fieldNonce: {"nonce"},
		fieldText: {
			"Invoice Number", "Invoice ID", "Rechnungsnummer", "Custom Number", "Zollnummer", "Subject", "Betreff", "Note", "Hinweis",
			"Item Title", "Artikelbezeichnung", "Type", "Typ", "Description", "Beschreibung",
		},
	},
	values: map[field]map[string]string{
		fieldOutcome: words(skipped, "memo"),
		// A payment that is reversed or held has been made. What undoes it is a row of its own.
		fieldStatus: words(booked, "reversed,held,on hold,zurückgezahlt,teilweise zurückgezahlt",
			skipped, "placed,removed,unclaimed,uncleared,unconfirmed,entfernt,storniert,abgelaufen"),
	},
	classify: payPalType,
	survey: func(t *tableReader, r *row) error {
		if paymentID := r.titled(payPalReference...); paymentID != "" && hasWord(r.cell(fieldType), payPalConversion...) {
			return t.keep(paymentID, r)
		}
		if r.cell(fieldID) != "" && payment.IsNonce(r.nonce()) {
			t.nonces[strings.Clone(r.cell(fieldID))] = strings.Clone(r.nonce())
			return t.use(idMemory + len(r.cell(fieldID)))
		}
		return nil
	},
	adjust: func(t *tableReader, r *row, b *booking, p *part) error {
		if isPayPalFunding(r.cell(fieldType), p) {
			t.skip("that move money between PayPal and your own card or bank")
			p.signed = 0
			return nil
		}
		if p.Type != "" && !payment.IsNonce(p.Nonce) { // A refund, a chargeback or a fee refers to its payment.
			p.Nonce = cmp.Or(t.nonces[r.titled(payPalReference...)], p.Nonce)
		}
		p.signed += p.FeeMinor // PayPal writes a fee below zero, as it does any other debit.
		p.FeeMinor = -p.FeeMinor
		return t.applyConversion(b, p)
	},
}

var payPalConversion = []string{"conversion", "währungsumrechnung"}

// isPayPalFunding reports whether a row funds the account, or sends a token's refund on to where the payment was funded
// from. Such a row repeats the payment's invoice number, and would otherwise cancel it out.
func isPayPalFunding(name string, p *part) bool {
	switch {
	case p.Type != "":
		return false
	case p.signed > 0:
		return hasWord(name, "deposit", "funding", "bankgutschrift", "kreditkarte", "einzahlung")
	default:
		return payment.IsNonce(p.Nonce) && hasWord(name, "withdrawal", "abbuchung", "kreditkarte")
	}
}

// payPalType gives the meaning of a type by its words, since there are over a hundred types.
func payPalType(name string) string {
	switch {
	case hasWord(name, "hold", "release", "authorization", "authorisation", "reauthorization", "autorisierung", "einbehaltung", "freigabe"),
		hasWord(name, payPalConversion...), strings.EqualFold(name, "order"):
		return skipped
	case hasWord(name, "fee", "gebühr"):
		return string(api.Fee)
	case hasWord(name, "chargeback", "dispute") || strings.EqualFold(name, "payment reversal"):
		return string(api.Chargeback)
	case hasWord(name, "refund", "rückzahlung"):
		return string(api.Refund)
	default:
		return ""
	}
}

func hasWord(text string, words ...string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ToLower(text)), func(word string) bool { return slices.Contains(words, word) })
}

// applyConversion restates a payment in the currency that it was paid from. PayPal shows the payment in the merchant's
// currency, and then a row for each side of the conversion.
func (t *tableReader) applyConversion(b *booking, p *part) error {
	sides := t.related[b.settlementID]
	if len(sides) != 2 || p.FeeMinor != 0 {
		return nil
	}
	bought, sold := &sides[0], &sides[1]
	if !strings.EqualFold(bought.cell(fieldCurrency), b.currency) {
		bought, sold = sold, bought
	}
	currency := strings.ToUpper(sold.cell(fieldCurrency))
	covered, err := t.amount(bought, fieldAmount, strings.ToUpper(bought.cell(fieldCurrency)))
	if err != nil {
		return err
	}
	paid, err := t.amount(sold, fieldAmount, currency)
	if err == nil && covered == -p.signed && currency != b.currency && paid != 0 && (paid < 0) == (p.signed < 0) {
		p.OriginalAmountMinor, p.OriginalCurrency = abs(p.signed), b.currency
		p.signed, b.currency = paid, currency
	}
	return err
}
