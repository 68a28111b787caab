package card

import (
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// reportDisputeFunds returns the event that reports one of a dispute's balance transactions, unless it is known. Those
// say what has moved, and the dispute's status does not: Stripe can credit an open dispute, and take that back.
func reportDisputeFunds(view rail.View, disputed *stripe.IssuingTransaction, funds *stripe.BalanceTransaction) []events.Data {
	net := funds.Amount - funds.Fee
	moved := fromStripe(net, funds.Currency)
	record := events.Record{Settlement: api.Settlement{
		SettlementID: funds.ID,
		Type:         api.Chargeback,
		AmountMinor:  moved.minor,
		Currency:     moved.currency,
		ChargedAt:    time.Unix(funds.Created, 0).UTC(),
	}}
	if token := tokenOf(view, disputed.Card); token != nil {
		record.Nonce = token.Nonce
	}
	principal := moved
	switch {
	case net < 0 && funds.Amount >= 0: // the fee is more than came back
		record.Type = api.Fee
	case funds.Fee > 0:
		record.FeeMinor = fromStripe(funds.Fee, funds.Currency).minor
		principal = fromStripe(funds.Amount, funds.Currency)
	}
	if funds.Amount < 0 {
		record.Type = api.Charge
		record.Reverses = true
	}
	original := priceOf(disputed).exchange(principal)
	record.OriginalAmountMinor, record.OriginalCurrency = original.minor, original.currency
	return view.Report(api.RailCard, record)
}
