package policy

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// Route is how one merchant is paid.
type Route struct {
	Rail api.Rail
	// Accounts are the merchant's on that rail: its network ids, its IBAN, or its address.
	Accounts []string
	// Name is that of a bank account's holder.
	Name string
}

// Route returns how a merchant is paid.
func (p *Policy) Route(merchantID string) Route {
	if route, listed := p.routes[merchantID]; listed {
		return route
	}
	return Route{Rail: api.RailDirect}
}

func (r *Rails) routes() map[string]Route {
	routes := map[string]Route{}
	if r.Card != nil {
		for _, payee := range r.Card.Payees {
			routes[payee.MerchantID] = Route{Rail: api.RailCard, Accounts: payee.NetworkIDs}
		}
	}
	if r.Bank != nil {
		for _, payee := range r.Bank.Payees {
			routes[payee.MerchantID] = Route{Rail: api.RailBank, Accounts: []string{string(payee.IBAN)}, Name: payee.Name}
		}
	}
	if r.X402 != nil {
		for _, payee := range r.X402.Payees {
			routes[payee.MerchantID] = Route{Rail: api.RailX402, Accounts: []string{payee.PayTo}}
		}
	}
	return routes
}

var defaultDeadlines = map[api.Rail]time.Duration{api.RailDirect: 7 * day, api.RailCard: 31 * day, api.RailBank: 7 * day, api.RailX402: 2 * time.Hour}

// SettlementDeadline is how long after a use its charge is missing.
func (r *Rails) SettlementDeadline(rail api.Rail) time.Duration {
	var stated Duration
	switch {
	case rail == api.RailDirect && r.Direct != nil:
		stated = r.Direct.SettlementDeadline
	case rail == api.RailCard && r.Card != nil:
		stated = r.Card.SettlementDeadline
	case rail == api.RailBank && r.Bank != nil:
		stated = r.Bank.SettlementDeadline
	case rail == api.RailX402 && r.X402 != nil:
		stated = r.X402.SettlementDeadline
	}
	if stated == 0 {
		return defaultDeadlines[rail]
	}
	return time.Duration(stated)
}

// Rails is how money moves. No decision reads it.
type Rails struct {
	Direct *DirectRail `json:"direct,omitzero"`
	Card   *CardRail   `json:"card,omitzero"`
	Bank   *BankRail   `json:"bank,omitzero"`
	X402   *X402Rail   `json:"x402,omitzero"`
}

// DirectRail is for merchants who redeem tokens at Remit, which is all who are no payee of another rail.
type DirectRail struct {
	SettlementDeadline Duration `json:"settlement_deadline,omitzero"`
}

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

// BankRail pays by credit transfer.
type BankRail struct {
	Debtor             BankAccount `json:"debtor"`
	SettlementDeadline Duration    `json:"settlement_deadline,omitzero"`
	Payees             []BankPayee `json:"payees,omitempty"`
}

// BankAccount is an account and its holder.
type BankAccount struct {
	Name string `json:"name"`
	IBAN IBAN   `json:"iban"`
}

// BankPayee is a merchant's account.
type BankPayee struct {
	MerchantID string `json:"merchant_id"`
	BankAccount
}

// X402Rail pays HTTP 402 challenges from a wallet.
type X402Rail struct {
	Network            string      `json:"network"`
	Credential         string      `json:"credential"`
	RPCURL             string      `json:"rpc_url"`
	SettlementDeadline Duration    `json:"settlement_deadline,omitzero"`
	Payees             []X402Payee `json:"payees,omitempty"`
}

// X402Payee is a merchant's address on the chain.
type X402Payee struct {
	MerchantID string `json:"merchant_id"`
	PayTo      string `json:"pay_to"`
}
