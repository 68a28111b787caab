package api

import "time"

// SpendTokenType is the typ header of a spend token.
const SpendTokenType = "remit-spend+jwt" //nolint:gosec // no secret

// MaxTokenUses is the highest value of a SpendRequest's MaxUses.
//
//remit:limit Spending | count | Uses of one token
const MaxTokenUses = 1000

const (
	// MaxMemoLength limits a SpendRequest's Memo.
	//
	//remit:limit Spending | count | Characters of a purchase's memo
	MaxMemoLength = 1000
	// MaxOrderReferenceLength limits a SpendRequest's OrderReference.
	//
	//remit:limit Spending | count | Characters of a purchase's order reference
	MaxOrderReferenceLength = 200
)

// Rail is a payment method. The policy assigns one to each merchant.
type Rail string

// The rails on which a spend token can be used.
const (
	// RailDirect means that the merchant redeems the token with Remit, and collects the money itself.
	RailDirect Rail = "direct"
	// RailCard pays with a virtual card.
	RailCard Rail = "card"
	// RailBank pays by bank credit transfer.
	RailBank Rail = "bank"
	// RailX402 pays an HTTP 402 challenge in USDC.
	RailX402 Rail = "x402"
)

// The reasons for which a SpendRequest is denied, in addition to those for any intent.
const (
	ReasonUnknownTask            Reason = "unknown_task"
	ReasonTaskClosed             Reason = "task_closed"
	ReasonMerchantNotAllowed     Reason = "merchant_not_allowed"
	ReasonCurrencyMismatch       Reason = "currency_mismatch"
	ReasonCeilingTooHigh         Reason = "ceiling_too_high"
	ReasonTaskBudgetExceeded     Reason = "task_budget_exceeded"
	ReasonMerchantBudgetExceeded Reason = "merchant_budget_exceeded"
	// ReasonSingleUseRail means that max_uses is above 1, and that a token pays once on the merchant's rail.
	ReasonSingleUseRail Reason = "single_use_rail"
)

// SpendRequest asks for a spend token, which authorizes one purchase from a task's budget. Its identity fields work as
// those of an Intent do.
type SpendRequest struct {
	// IntentID is an idempotency key for the purchase within its task. Sending it again is a retry, even from another
	// spender or in another run.
	IntentID string `json:"intent_id"`
	RunID    string `json:"run_id"`
	TaskID   string `json:"task_id"`

	MerchantID string `json:"merchant_id"`
	// AmountCeilingMinor limits the total of all uses of the token, in minor units such as cents.
	AmountCeilingMinor int64  `json:"amount_ceiling_minor"`
	Currency           string `json:"currency"`
	// TTL is the token's lifetime, such as 5m. The policy's max_token_ttl is both its default and its maximum.
	TTL string `json:"ttl,omitempty"`
	// MaxUses is how many times the token can be used. It defaults to 1. More are denied on the bank and x402 rails.
	MaxUses *int64 `json:"max_uses,omitzero"`

	// Memo says what the purchase is for, and OrderReference is the number of its order or invoice. Approvers and
	// reports show both. They are payloads: neither the log nor the token holds them, and they can be erased.
	Memo           string `json:"memo,omitempty"`
	OrderReference string `json:"order_reference,omitempty"`

	User          string `json:"user,omitempty"`
	Workspace     string `json:"workspace,omitempty"`
	Customer      string `json:"customer,omitempty"`
	Agent         Agent  `json:"agent,omitzero"`
	PromptVersion string `json:"prompt_version,omitempty"`
}

// Purchase is what a spend request asks for, as it is recorded and as an approver sees it.
type Purchase struct {
	MerchantID         string `json:"merchant_id"`
	AmountCeilingMinor int64  `json:"amount_ceiling_minor"`
	Currency           string `json:"currency"`
	// TTLSeconds is the lifetime that was asked for. 0 means the longest that the policy allows.
	TTLSeconds int64 `json:"ttl_seconds,omitzero"`
	MaxUses    int64 `json:"max_uses"`
}

// SpendToken holds the claims of a spend token: Remit's signed authorization to pay one merchant up to a ceiling. A
// token is sent as a compact JWS signed with EdDSA.
type SpendToken struct {
	Issuer string `json:"issuer"`
	// Subject is the id of the run that asked for the token.
	Subject            string    `json:"subject"`
	Tenant             string    `json:"tenant"`
	Rail               Rail      `json:"rail"`
	TaskID             string    `json:"task_id"`
	MerchantCategory   string    `json:"merchant_category"`
	MerchantID         string    `json:"merchant_id"`
	AmountCeilingMinor int64     `json:"amount_ceiling_minor"`
	Currency           string    `json:"currency"`
	NotBefore          time.Time `json:"not_before"`
	// NotAfter is the first instant at which the token is no longer valid.
	NotAfter time.Time `json:"not_after"`
	MaxUses  int64     `json:"max_uses"`
	// Nonce identifies the token. It is 26 upper-case base32 characters, so that it fits in a bank reference.
	Nonce string `json:"nonce"`
	// NBF and EXP repeat NotBefore and NotAfter as Unix times, for standard JWT libraries.
	NBF int64 `json:"nbf"`
	EXP int64 `json:"exp"`
	// Provenance says how the names of the buyer are known. A merchant reads the token, so it has neither the names nor
	// their subjects. The call's record has both.
	Provenance Provenance `json:"provenance,omitzero"`
}

// PaymentStatus is the state of a spend token.
type PaymentStatus string

// The statuses of a spend token.
const (
	// PaymentIssued means that the token is valid and has not been used.
	PaymentIssued PaymentStatus = "issued"
	// PaymentUsed means that the token has a use whose charge has not arrived yet.
	PaymentUsed PaymentStatus = "used"
	// PaymentSettled means that the token has been charged, and no use is waiting for its charge.
	PaymentSettled PaymentStatus = "settled"
	// PaymentRevoked and PaymentExpired mean that the token ended without a use or a charge.
	PaymentRevoked PaymentStatus = "revoked"
	PaymentExpired PaymentStatus = "expired"
)

// Payment describes a spend token with its uses and charges. It never holds the signed token itself.
type Payment struct {
	Nonce    string        `json:"nonce"`
	Status   PaymentStatus `json:"status"`
	Tenant   string        `json:"tenant"`
	TaskID   string        `json:"task_id"`
	RunID    string        `json:"run_id"`
	CallID   string        `json:"call_id"`
	IntentID string        `json:"intent_id"`

	Rail               Rail      `json:"rail"`
	MerchantID         string    `json:"merchant_id"`
	Currency           string    `json:"currency"`
	AmountCeilingMinor int64     `json:"amount_ceiling_minor"`
	MaxUses            int64     `json:"max_uses"`
	NotBefore          time.Time `json:"not_before"`
	NotAfter           time.Time `json:"not_after"`

	// Memo and OrderReference are those of the spend request. They are empty once they have expired or been erased.
	Memo           string `json:"memo,omitempty"`
	OrderReference string `json:"order_reference,omitempty"`

	Uses int64 `json:"uses"`
	// UsedMinor is the total of the accepted uses, and ChargedMinor the total that settlements show as charged.
	UsedMinor     int64 `json:"used_minor"`
	ChargedMinor  int64 `json:"charged_minor"`
	RefundedMinor int64 `json:"refunded_minor"`
	// FeesMinor and ExchangeMinor add up the token's fees and exchange differences. Both count in SpentMinor.
	FeesMinor     int64 `json:"fees_minor,omitzero"`
	ExchangeMinor int64 `json:"exchange_minor,omitzero"`
	// HeldMinor and SpentMinor are the token's contribution to its task's balance.
	HeldMinor  int64 `json:"held_minor"`
	SpentMinor int64 `json:"spent_minor"`
}
