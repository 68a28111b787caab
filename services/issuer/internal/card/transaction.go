package card

import (
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// reportTransaction returns the event that reports a capture or a refund to reconciliation, unless it is known. Stripe
// gives money that leaves the account a negative amount.
//
// A refund is matched by its card alone, because Stripe may link it to an unrelated authorization.
func reportTransaction(view rail.View, transaction *stripe.IssuingTransaction) []events.Data {
	cost := priceOf(transaction)
	record := events.Record{
		Payee: networkID(transaction.MerchantData),
		Settlement: api.Settlement{
			SettlementID: transaction.ID,
			Type:         api.Charge,
			AmountMinor:  cost.card.minor,
			Currency:     cost.card.currency,
			ChargedAt:    time.Unix(transaction.Created, 0).UTC(),
		},
	}
	if details := transaction.AmountDetails; details != nil && transaction.Amount < 0 {
		if fee := fromStripe(details.ATMFee, transaction.Currency); fee.minor < cost.card.minor {
			record.FeeMinor = fee.minor
		}
	}
	original := cost.exchange(amount{cost.card.minor - record.FeeMinor, cost.card.currency})
	record.OriginalAmountMinor, record.OriginalCurrency = original.minor, original.currency
	if token := tokenOf(view, transaction.Card); token != nil {
		record.Nonce = token.Nonce
	}
	switch {
	case transaction.Amount > 0:
		record.Type = api.Refund
	case transaction.Type == stripe.IssuingTransactionTypeRefund: // a refund with a negative amount takes one back
		record.Reverses = true
	case transaction.Authorization != nil:
		record.UseID = transaction.Authorization.ID
	}
	return view.Report(api.RailCard, record)
}

func priceOf(transaction *stripe.IssuingTransaction) price {
	return price{fromStripe(transaction.Amount, transaction.Currency), fromStripe(transaction.MerchantAmount, transaction.MerchantCurrency)}
}

// capturesUnknownUse reports whether a transaction is a new capture on one of Remit's cards, of an authorization that
// Remit has no record of.
func capturesUnknownUse(view rail.View, transaction *stripe.IssuingTransaction) bool {
	token := tokenOf(view, transaction.Card)
	if token == nil || transaction.Type != stripe.IssuingTransactionTypeCapture || transaction.Authorization == nil {
		return false
	}
	return token.FindUse(transaction.Authorization.ID) == nil && !view.IsReported(transaction.ID)
}
