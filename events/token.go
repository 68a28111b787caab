package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// TokenRef is on every event about a spend token.
type TokenRef struct {
	Nonce string `json:"nonce"`
	TaskRef
	RunID  string `json:"run_id"`
	CallID string `json:"call_id"`
}

// Token gives any event about a token one way to say which.
func (r *TokenRef) Token() *TokenRef { return r }

// TokenIssued has all of a token's claims, so that it can be signed again.
type TokenIssued struct {
	TokenRef
	KeyID    string `json:"key_id"`
	IntentID string `json:"intent_id"`

	Issuer             string    `json:"issuer"`
	Rail               api.Rail  `json:"rail"`
	MerchantID         string    `json:"merchant_id"`
	MerchantCategory   string    `json:"merchant_category"`
	AmountCeilingMinor int64     `json:"amount_ceiling_minor"`
	Currency           string    `json:"currency"`
	NotBefore          time.Time `json:"not_before"`
	NotAfter           time.Time `json:"not_after"`
	MaxUses            int64     `json:"max_uses"`
	SigningKeyID       string    `json:"kid"`

	// UsesLapse is true if a use can still come to nothing, so that it is held, and not spent, until it is charged.
	UsesLapse bool `json:"uses_lapse,omitzero"`
	// ChargesVary is true if one use may be charged in parts, and for more than it was accepted for.
	ChargesVary bool `json:"charges_vary,omitzero"`
}

// TokenShared says that another of the task's spenders has retried the purchase, and has the token too.
type TokenShared struct {
	TokenRef
	KeyID string `json:"key_id"`
}

// Use is an attempt to draw on a token.
type Use struct {
	Rail api.Rail `json:"rail"`
	// UseID is a merchant's order id, a card authorization's id, or else the rail's name.
	UseID string `json:"use_id"`
	// Increment counts the requests that a card authorization has made before this one.
	Increment int `json:"increment,omitzero"`
	// KeyID is the key that asked, if one did.
	KeyID       string `json:"key_id,omitempty"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	// Payer and Payee are accounts on the rail: IBANs, addresses on a chain, or a card network's merchant id.
	Payer Account `json:"payer,omitzero"`
	Payee Account `json:"payee,omitzero"`
	// RemittanceRef finds a transfer's text in the payload store, and RemittanceDigest tells a retry from another text.
	RemittanceRef    string `json:"remittance_ref,omitempty"`
	RemittanceDigest string `json:"remittance_digest,omitempty"`
}

// Account is where money comes from, or goes to.
type Account struct {
	ID string `json:"id"`
	// Name is its holder's at a bank, or that of its chain.
	Name string `json:"name,omitempty"`
}

// TokenUsed says that a rail may charge, or will.
type TokenUsed struct {
	TokenRef
	Use
	// Adds is true if it raises the amount of an earlier use with the same id, and so is no use of its own.
	Adds bool `json:"adds,omitzero"`
	// SettleBy is when its charge is missing.
	SettleBy time.Time `json:"settle_by"`
	// Objection is set if the rail let it through without Remit, which would have refused it.
	Objection api.Reason `json:"objection,omitempty"`
}

// TokenRefused records an attempt that changes nothing. It names no token if that was bad.
type TokenRefused struct {
	TokenRef
	Use
	Reason api.Reason `json:"reason"`
}

// UseEnded says that a rail is done with a use.
type UseEnded struct {
	TokenRef
	UseID string `json:"use_id"`
	// VoidedMinor is all of its amount if it can never be charged, and so no longer counts. It is 0 if it has been charged.
	VoidedMinor int64 `json:"voided_minor"`
	// By is set if an operator has cancelled a transfer.
	By Actor `json:"by,omitzero"`
}

// TokenRevoked refuses all later uses. By is empty if its task has closed, or a key that was given it has been revoked.
type TokenRevoked struct {
	TokenRef
	By Actor `json:"by"`
}

// TokenClosed frees what is left of a token's ceiling after its uses, because its rail can no longer charge that.
type TokenClosed struct {
	TokenRef
}

func (*TokenIssued) Type() string  { return "remit.token.issued.v1" }
func (*TokenShared) Type() string  { return "remit.token.shared.v1" }
func (*TokenUsed) Type() string    { return "remit.token.used.v1" }
func (*TokenRefused) Type() string { return "remit.token.refused.v1" }
func (*UseEnded) Type() string     { return "remit.use.ended.v1" }
func (*TokenRevoked) Type() string { return "remit.token.revoked.v1" }
func (*TokenClosed) Type() string  { return "remit.token.closed.v1" }
