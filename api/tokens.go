package api

import "time"

// SpendTokenType is the typ header of a spend token.
const SpendTokenType = "remit-spend+jwt" //nolint:gosec // no secret

// MaxTokenUses bounds max_uses.
const MaxTokenUses = 1000

// Rail is a way for money to move.
type Rail string

// The rails.
const (
	RailDirect Rail = "direct"
	RailCard   Rail = "card"
	RailBank   Rail = "bank"
	RailX402   Rail = "x402"
)

// The reasons for which a spend token is not issued, beside those of any intent.
const (
	ReasonUnknownTask            Reason = "unknown_task"
	ReasonTaskClosed             Reason = "task_closed"
	ReasonMerchantNotAllowed     Reason = "merchant_not_allowed"
	ReasonCurrencyMismatch       Reason = "currency_mismatch"
	ReasonCeilingTooHigh         Reason = "ceiling_too_high"
	ReasonTaskBudgetExceeded     Reason = "task_budget_exceeded"
	ReasonMerchantBudgetExceeded Reason = "merchant_budget_exceeded"
)

// SpendRequest asks for a spend token. Where the key states an identity field, the key's value is used.
type SpendRequest struct {
	// IntentID names the purchase within its task. Sending it again is a retry, by any spender and in any run.
	IntentID string `json:"intent_id"`
	RunID    string `json:"run_id"`
	TaskID   string `json:"task_id"`

	MerchantID string `json:"merchant_id"`
	// AmountCeilingMinor covers all uses together.
	AmountCeilingMinor int64  `json:"amount_ceiling_minor"`
	Currency           string `json:"currency"`
	// TTL is a duration such as 5m. It is the policy's max_token_ttl if it is longer, or left out.
	TTL string `json:"ttl,omitempty"`
	// MaxUses is 1 if left out, and always on the rails bank and x402.
	MaxUses *int64 `json:"max_uses,omitzero"`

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
	// TTLSeconds is 0 for the longest that the policy allows.
	TTLSeconds int64 `json:"ttl_seconds,omitzero"`
	MaxUses    int64 `json:"max_uses"`
}

// SpendToken is the claims of a spend token, which travels as a compact JWS signed with EdDSA.
type SpendToken struct {
	Issuer string `json:"issuer"`
	// Subject is the run.
	Subject            string    `json:"subject"`
	Tenant             string    `json:"tenant"`
	Rail               Rail      `json:"rail"`
	TaskID             string    `json:"task_id"`
	MerchantCategory   string    `json:"merchant_category"`
	MerchantID         string    `json:"merchant_id"`
	AmountCeilingMinor int64     `json:"amount_ceiling_minor"`
	Currency           string    `json:"currency"`
	NotBefore          time.Time `json:"not_before"`
	// NotAfter is the first instant at which it is no longer good.
	NotAfter time.Time `json:"not_after"`
	MaxUses  int64     `json:"max_uses"`
	// Nonce is 26 upper-case base32 characters, so that it fits a bank reference.
	Nonce string `json:"nonce"`
	// NBF and EXP are the window again, for stock libraries.
	NBF int64 `json:"nbf"`
	EXP int64 `json:"exp"`
}

// PaymentStatus is how far a token has come.
type PaymentStatus string

// The statuses.
const (
	PaymentIssued PaymentStatus = "issued"
	// PaymentUsed has a use whose charge has not been seen, and PaymentSettled has none.
	PaymentUsed    PaymentStatus = "used"
	PaymentSettled PaymentStatus = "settled"
	// PaymentRevoked and PaymentExpired have ended without a use or a charge.
	PaymentRevoked PaymentStatus = "revoked"
	PaymentExpired PaymentStatus = "expired"
)

// Payment is a spend token and what has become of it. It never holds the token itself.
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

	Uses          int64 `json:"uses"`
	UsedMinor     int64 `json:"used_minor"`
	ChargedMinor  int64 `json:"charged_minor"`
	RefundedMinor int64 `json:"refunded_minor"`
	// HeldMinor and SpentMinor are what it counts for in its task.
	HeldMinor  int64 `json:"held_minor"`
	SpentMinor int64 `json:"spent_minor"`
}
