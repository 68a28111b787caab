package statement

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// wiseFeePrefix starts the id of a fee that a statement shows on a row of its own. The rest is the id of its payment.
const wiseFeePrefix = "FEE-"

// wiseStatement is the statement of one balance. Its amounts include their fees, unless those have rows of their own.
var wiseStatement = &layout{
	name: "wise-statement", rail: api.RailDirect, account: "wise", charges: negative, decimal: point, dates: "dmy",
	signature: []string{"TransferWise ID|Wise ID|Total fees", "Amount", "Currency", "TransferWise ID|Wise ID|Running Balance"},
	columns: map[field][]string{
		fieldID: {"TransferWise ID", "Wise ID", "ID"}, fieldDate: {"Date Time", "Date"}, fieldAmount: {"Amount"}, fieldCurrency: {"Currency"},
		fieldFee: {"Total fees"}, fieldOriginal: {"Exchange To Amount"}, fieldOriginalCurrency: {"Exchange To"}, fieldNonce: {"nonce"},
		fieldText: {"Payment Reference", "Description"}, fieldPayee: {"Merchant", "Payee Name", "Payer Name"},
		fieldPayeeAccount: {"Payee Account Number"},
	},
	survey: func(t *tableReader, r *row) error { return t.keep(r.cell(fieldID), r) },
	adjust: func(t *tableReader, r *row, b *booking, p *part) error {
		id := b.settlementID
		p.FeeMinor = abs(p.FeeMinor)
		if len(t.related[wiseFeePrefix+id]) > 0 {
			p.FeeMinor = 0
		}
		if paymentID, isFee := strings.CutPrefix(id, wiseFeePrefix); isFee && len(t.related[paymentID]) > 0 {
			paid, _ := t.related[paymentID][0].describe()
			p.Nonce = paid.Nonce
		}
		// Older statements have only the rate, which is the inverse of Remit's.
		if original := r.cell(fieldOriginalCurrency); p.OriginalCurrency == "" && original != "" && p.signed < 0 {
			if rate := strings.Replace(r.titled("Exchange Rate"), comma, point, 1); plainRate.MatchString(rate) {
				price, _ := new(big.Rat).SetString(rate)
				p.OriginalCurrency, p.ExchangeRate = original, price.Inv(price).FloatString(18)
			}
		}
		isConversion := strings.HasPrefix(id, "BALANCE-") || table.Key(r.titled("Transaction Details Type")) == "conversion"
		t.finishWise(b, p, isConversion, t.hasEarlierDebit(r))
		return nil
	},
}

// wiseHistory is the list of transfers and card transactions of all balances. Its amounts are without their fees.
var wiseHistory = &layout{
	name: "wise-history", rail: api.RailDirect, account: "wise", decimal: point,
	signature: []string{"ID", "Status", "Direction", "Source amount (after fees)", "Source currency"},
	columns: map[field][]string{
		fieldID: {"ID"}, fieldStatus: {"Status"}, fieldDirection: {"Direction"}, fieldDate: {"Finished on", "Created on"},
		fieldAmount: {"Source amount (after fees)"}, fieldCurrency: {"Source currency"}, fieldFee: {"Source fee amount"},
		fieldOriginal: {"Target amount (after fees)"}, fieldOriginalCurrency: {"Target currency"}, fieldNonce: {"nonce"},
		fieldText: {"Reference"}, fieldPayee: {"Target name"},
	},
	values: map[field]map[string]string{fieldDirection: words(moneyOut, "neutral")},
	adjust: func(t *tableReader, r *row, b *booking, p *part) error {
		isRefunded := table.Key(r.cell(fieldStatus)) == "refunded"
		switch feeCurrency := cmp.Or(r.titled("Source fee currency"), b.currency); {
		case p.signed > 0: // What reaches the balance is the target amount.
			if p.OriginalCurrency != "" {
				p.signed, p.OriginalAmountMinor = p.OriginalAmountMinor, p.signed
				b.currency, p.OriginalCurrency = p.OriginalCurrency, b.currency
			}
			p.FeeMinor, p.PayeeName = 0, r.titled("Source name")
			if isRefunded {
				p.Type = api.Refund
			}
		case p.FeeMinor != 0 && !strings.EqualFold(feeCurrency, b.currency):
			return fmt.Errorf("the fee is not in %s, as the amount is; import the statement of each balance instead", b.currency)
		default:
			p.signed -= p.FeeMinor
			if isRefunded {
				t.warnf("line %d: it is booked as a charge; what came back is only in the statement of its balance", r.Line)
			}
		}
		t.finishWise(b, p, table.Key(r.cell(fieldDirection)) == "neutral", false)
		return nil
	},
}

// finishWise does what both of Wise's layouts need. Of a conversion between balances, only the fee is kept.
//
// Wise gives one id to a payment, to its share from each balance, and to its refunds. So the record's id has the
// currency too and, unless it is the first debit, the day and the amount.
func (t *tableReader) finishWise(b *booking, p *part, isConversion, isFurtherDebit bool) {
	id := strings.Replace(b.settlementID, "_TRANSACTION-", "-", 1) // The history's CARD_TRANSACTION-1 is the statement's CARD-1.
	switch {
	case isConversion && p.signed < 0 && p.FeeMinor > 0:
		*p = part{Record: p.Record, signed: -p.FeeMinor}
		p.Type, p.OriginalCurrency, p.OriginalAmountMinor, p.ExchangeRate = api.Fee, "", 0, ""
	case isConversion:
		t.skip("that convert between balances")
		p.signed = 0
	case strings.HasPrefix(id, wiseFeePrefix) || strings.HasPrefix(id, "ACCRUAL_CHARGE-"):
		p.Type = api.Fee
	case strings.HasPrefix(id, "CARD-") && p.signed > 0:
		p.Type = api.Refund
	}
	if id == "" {
		return
	}
	b.settlementID = id + "/" + b.currency
	if p.signed > 0 || isFurtherDebit {
		b.settlementID += fmt.Sprintf("/%s/%d", b.day, abs(p.signed))
	}
}

// hasEarlierDebit reports whether the table has an earlier debit with a row's id and currency, as it has for a tip.
func (t *tableReader) hasEarlierDebit(r *row) bool {
	when, _ := parseTimestamp(r.writtenTime(), t.order)
	related := t.related[r.cell(fieldID)]
	for _, other := range related[:min(len(related), maxRelatedRows)] {
		if other.Line == r.Line || other.cell(fieldCurrency) != r.cell(fieldCurrency) || !strings.HasPrefix(other.cell(fieldAmount), "-") {
			continue
		}
		then, _ := parseTimestamp(other.writtenTime(), t.order)
		if cmp.Or(then.Compare(when.Time), cmp.Compare(other.cell(fieldAmount), r.cell(fieldAmount))) < 0 {
			return true
		}
	}
	return false
}
