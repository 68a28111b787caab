package card

import (
	"strings"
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
	amount := max(transaction.Amount, -transaction.Amount, 0) // the smallest int64 has no positive form, and gives 0
	record := events.Record{
		Payee: networkID(transaction.MerchantData),
		Settlement: api.Settlement{
			SettlementID: transaction.ID,
			Type:         api.Charge,
			AmountMinor:  min(amount, api.MaxMinor),
			Currency:     strings.ToUpper(string(transaction.Currency)),
			ChargedAt:    time.Unix(transaction.Created, 0).UTC(),
		},
	}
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

// capturesUnknownUse reports whether a transaction is a new capture on one of Remit's cards, of an authorization that
// Remit has no record of.
func capturesUnknownUse(view rail.View, transaction *stripe.IssuingTransaction) bool {
	token := tokenOf(view, transaction.Card)
	if token == nil || transaction.Type != stripe.IssuingTransactionTypeCapture || transaction.Authorization == nil {
		return false
	}
	return token.FindUse(transaction.Authorization.ID) == nil && !view.IsReported(transaction.ID)
}
