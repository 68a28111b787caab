package policy

import "github.com/remit-gateway/remit/api"

// CardRail pays with single-use virtual cards.
type CardRail struct {
	Credential         string      `json:"credential"`
	WebhookCredential  string      `json:"webhook_credential"`
	Cardholder         string      `json:"cardholder"`
	SettlementDeadline Duration    `json:"settlement_deadline,omitzero"`
	Payees             []CardPayee `json:"payees,omitempty"`
}

// CardPayee is a merchant as the card networks know it.
type CardPayee struct {
	MerchantID string   `json:"merchant_id"`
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
