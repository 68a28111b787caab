package policy

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// CardRail pays with single-use virtual cards.
type CardRail struct {
	// The name of the Stripe API key, never the key itself: stripe means the environment variable REMIT_SECRET_STRIPE.
	Credential string `json:"credential"`
	// The name of the secret with which Stripe signs its webhooks, never the secret itself.
	WebhookCredential string `json:"webhook_credential"`
	// The id of the Stripe Issuing cardholder for whom cards are issued, which starts with ich_.
	Cardholder string `json:"cardholder"`
	// The currency in which the Stripe account issues cards, such as USD. With it, a token in another currency can pay a
	// merchant who charges in the token's. The default is each token's own currency.
	Currency string `json:"currency,omitempty"`
	// How long a use of a token may go without a charge before Remit raises a missing_charge exception. The default is
	// 31d.
	SettlementDeadline Duration `json:"settlement_deadline,omitzero"`
	// The merchants that are paid by card. Only the root key can add or change one.
	Payees []CardPayee `json:"payees,omitempty"`
}

// CardPayee is a merchant as the card networks know it.
type CardPayee struct {
	// The id of a merchant that is listed under merchants. A merchant can be a payee of only one rail.
	MerchantID string `json:"merchant_id"`
	// The ids under which the card networks know the merchant. An authorization from any other id is declined.
	NetworkIDs []string `json:"network_ids"`
}

func (r *CardRail) section() RailSection {
	// Hotels, airlines and car rentals may capture an authorization up to 31 days later.
	section := RailSection{Rail: api.RailCard, SettlementDeadline: 31 * day}
	if r == nil {
		return section
	}
	section.setDeadline(r.SettlementDeadline)
	section.Credentials = []RailField{{"credential", r.Credential}, {"webhook_credential", r.WebhookCredential}}
	if _, known := money.Digits(r.Currency); r.Currency != "" && (!known || r.Currency == money.USDC) {
		section.Errors = append(section.Errors, RailField{"currency", "must be an ISO 4217 code in capitals, such as USD"})
	}
	section.bindings.add(variablesOf(r.Credential, false, nil), api.UseIssuesCardsFor, "cardholder "+r.Cardholder)
	section.bindings.add(variablesOf(r.WebhookCredential, false, nil), api.UseChecksWebhooksOf, "Stripe")
	for _, payee := range r.Payees {
		section.Routes = append(section.Routes, Route{MerchantID: payee.MerchantID, Rail: api.RailCard, Accounts: payee.NetworkIDs})
		for _, networkID := range payee.NetworkIDs {
			section.bindings.add([]string{payee.MerchantID}, api.UsePaidAt, "card "+networkID)
		}
	}
	return section
}
