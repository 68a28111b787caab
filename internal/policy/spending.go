package policy

// Merchant is someone whom agents may pay.
type Merchant struct {
	MerchantID string `json:"merchant_id"`
	Category   string `json:"category"`
}

// Spending is the rules for spend tokens.
type Spending struct {
	Issuer      string   `json:"issuer"`
	MaxTokenTTL Duration `json:"max_token_ttl,omitzero"`
	// Currencies lists all that may be spent.
	Currencies []Currency `json:"currencies"`
}

// Currency is the ceilings for one currency, in its minor unit.
type Currency struct {
	Currency             string `json:"currency"`
	ApprovalAboveMinor   *int64 `json:"approval_above_minor,omitzero"`
	MaxPerTenantDayMinor *int64 `json:"max_per_tenant_day_minor,omitzero"`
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
