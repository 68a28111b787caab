package statement

import (
	"cmp"
	"errors"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// The fields of what a merchant's customer has paid, before Stripe converted it.
const fieldCustomersAmount, fieldCustomersCurrency field = "customer_facing_amount", "customer_facing_currency"

var stripeCreated = []string{"Created (UTC)", "Created date (UTC)", "Date (UTC)", "Created"}

// stripeBalance is the Dashboard's export of balance transactions, and the itemized balance reports.
var stripeBalance = &layout{
	name: "stripe-balance", rail: api.RailCard, account: "stripe", charges: negative, decimal: point,
	signature: []string{"id|balance_transaction_id", "Available On (UTC)|available_on|reporting_category", "Amount|gross", "Fee", "Net"},
	columns: map[field][]string{
		fieldID: {"balance_transaction_id", "id"}, fieldDate: stripeCreated, fieldType: {"Type", "reporting_category"},
		fieldAmount: {"Amount", "gross"}, fieldFee: {"Fee"}, fieldCurrency: {"Currency"}, fieldNonce: {"nonce"},
		fieldText:            {"Description", "Type", "reporting_category"},
		fieldCustomersAmount: {"Customer Facing Amount"}, fieldCustomersCurrency: {"Customer Facing Currency"},
	},
	// The column Status is left out: a pending transaction has happened, and only its funds are not available yet.
	values: map[field]map[string]string{fieldType: words(
		string(api.Fee), "stripe_fee,stripe_fx_fee,tax_fee,network_cost,tax",
		string(api.Chargeback), "issuing_dispute",
		string(api.Charge), "payment",
		string(api.Refund), "payment_refund",
		skipped, "issuing_authorization_hold,issuing_authorization_release,reserve_transaction,reserved_funds,reserve_hold,"+
			"reserve_release,risk_reserved_funds,payout_minimum_balance_hold,payout_minimum_balance_release",
	)},
	needsNonce: true,
	adjust: func(t *tableReader, r *row, b *booking, p *part) error {
		source := r.titled("Source", "source_id")
		if table.Key(r.cell(fieldType)) == "issuingtransaction" {
			// The rail card knows the transaction by its own id, and not by that of the balance transaction.
			if strings.HasPrefix(source, "ipi_") {
				b.settlementID = source
			}
			p.Type = issuingType(p)
		}
		switch {
		case isStripeDispute(r.cell(fieldType), source) && payment.IsNonce(p.Nonce):
			// What the merchant loses comes back to the payer, and goes again if the merchant wins. The fee is the merchant's.
			p.Type, p.signed, p.FeeMinor = api.Chargeback, -p.signed, 0
		case !takeAsPayer(p):
			p.signed -= p.FeeMinor
			return nil
		case p.Type == api.Charge:
			b.settlementID = cmp.Or(source, b.settlementID) // The export of payments knows it by this id.
		}
		return t.inCustomersCurrency(r, b, p)
	},
}

// isStripeDispute reports whether a balance transaction is of a dispute over a sale. The Dashboard calls it an adjustment.
func isStripeDispute(kind, source string) bool {
	kind = table.Key(kind)
	return kind == "dispute" || kind == "disputereversal" ||
		(kind == "adjustment" && (strings.HasPrefix(source, "dp_") || strings.HasPrefix(source, "du_")))
}

// inCustomersCurrency restates a row of a merchant's balance in the currency that the payer was charged in, if the row
// gives another.
func (t *tableReader) inCustomersCurrency(r *row, b *booking, p *part) error {
	currency := strings.ToUpper(r.cell(fieldCustomersCurrency))
	if currency == "" || currency == b.currency {
		return nil
	}
	amount, err := t.amount(r, fieldCustomersAmount, currency)
	if amount != 0 {
		p.signed, b.currency = abs(amount)*int64(cmp.Compare(p.signed, 0)), currency
	}
	return err
}

// stripePayments is the Dashboard's export of the payments that an account has received.
var stripePayments = &layout{
	name: "stripe-payments", rail: api.RailDirect, account: "stripe", charges: negative, decimal: point,
	signature: []string{"id", "Amount", "Amount Refunded", "Status", strings.Join(stripeCreated, "|")},
	columns: map[field][]string{
		fieldID: {"id"}, fieldDate: stripeCreated, fieldAmount: {"Amount"}, fieldCurrency: {"Currency"}, fieldStatus: {"Status"},
		fieldNonce: {"nonce"}, fieldText: {"Description"},
	},
	needsNonce: true,
	adjust: func(t *tableReader, r *row, _ *booking, p *part) error {
		if strings.EqualFold(r.titled("Captured"), "false") {
			t.skip("that were not captured")
			p.signed = 0
			return nil
		}
		p.Type = api.Charge
		if takeAsPayer(p) && strings.ContainsAny(r.titled("Amount Refunded"), "123456789") {
			t.warnf("line %d: its refund was not imported; refunds are in the export of balance transactions", r.Line)
		}
		return nil
	},
}

// takeAsPayer turns a sale or its refund around if it has a token's nonce, and reports whether it has done so. Such a row
// is from the merchant's account, so the money has gone the other way for Remit, and the fee is the merchant's.
func takeAsPayer(p *part) bool {
	isSale := (p.Type == api.Charge && p.signed > 0) || (p.Type == api.Refund && p.signed < 0)
	if !isSale {
		return false
	}
	if !payment.IsNonce(p.Nonce) {
		p.Type = ""
		return false
	}
	p.signed, p.FeeMinor = -p.signed, 0
	return true
}

func issuingType(p *part) api.SettlementType {
	if p.signed > 0 {
		return api.Refund
	}
	return ""
}

// stripeIssuing is a list of Issuing transactions, with the names of the API's fields as its titles.
var stripeIssuing = &layout{
	name: "stripe-issuing", rail: api.RailCard, account: "stripe", charges: negative, decimal: point,
	signature: []string{"id", "Type", "Amount", "Card|Card ID", "Authorization|Authorization ID|Merchant Amount|Cardholder|Cardholder ID"},
	columns: map[field][]string{
		fieldID: {"id"}, fieldDate: stripeCreated, fieldType: {"Type"}, fieldAmount: {"Amount"}, fieldCurrency: {"Currency"},
		fieldOriginal: {"Merchant Amount"}, fieldOriginalCurrency: {"Merchant Currency"}, fieldUse: {"Authorization", "Authorization ID"},
		fieldNonce: {"nonce"}, fieldStatus: {"Status"}, fieldText: {"Description"},
		fieldPayee: {"Merchant Name", "merchant_data_name", "Merchant"},
	},
	values: map[field]map[string]string{fieldType: words(string(api.Charge), "capture", string(api.Chargeback), "dispute")},
	adjust: func(t *tableReader, r *row, b *booking, p *part) error {
		places, _ := money.Digits(b.currency)
		isMapped := t.mapping != nil && t.mapping.hasAny(fieldAmount, fieldAmount+inMinorUnits)
		switch {
		case r.hasTitle("created") && places > 0 && !t.hasFractions && !isMapped: // The API's own amounts are in minor units.
			return errors.New("the amounts may be in minor or in major units; say which with --map amount=amount, or with " +
				"--map amount_minor=amount --map original_amount_minor=merchant_amount")
		case p.Type == api.Charge && p.signed > 0:
			return errors.New("a capture is above zero; if this file writes all captures so, say --map charges=positive")
		case p.Type != api.Charge:
			p.UseID = "" // Stripe may link a refund to an unrelated authorization.
		}
		return nil
	},
}
