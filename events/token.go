package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// TokenRef identifies a spend token, and is embedded in every event about one.
type TokenRef struct {
	Nonce string `json:"nonce"`
	TaskRef
	RunID  string `json:"run_id"`
	CallID string `json:"call_id"`
}

// Token returns r. Events that embed a TokenRef inherit the method, so one interface matches all of them.
func (r *TokenRef) Token() *TokenRef { return r }

// TokenIssued records a new spend token. It has all the token's claims, so that a retry can be given the same token.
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
	// Provenance is the token's claim of that name.
	Provenance api.Provenance `json:"provenance,omitzero"`

	// MemoRef locates the purchase's memo and order reference in the payload store, if it has either.
	MemoRef string `json:"memo_ref,omitempty"`
	// CostCentre and AccountCode are those of the task.
	CostCentre  string `json:"cost_centre,omitempty"`
	AccountCode string `json:"account_code,omitempty"`

	// UsesLapse is true if an accepted use may never be charged. Such a use counts as held, and not as spent, until its
	// charge arrives.
	UsesLapse bool `json:"uses_lapse,omitzero"`
	// ChargesVary is true if one use may be charged in parts, and for more than it was accepted for.
	ChargesVary bool `json:"charges_vary,omitzero"`
}

// TokenShared records that another spender of the task retried the purchase, and was given the same token.
type TokenShared struct {
	TokenRef
	KeyID string `json:"key_id"`
}

// Use is an attempt to pay with a spend token.
type Use struct {
	Rail api.Rail `json:"rail"`
	// UseID is a merchant's order id or a card authorization's id. On other rails it is the name of the rail.
	UseID string `json:"use_id"`
	// Increment is the number of earlier requests of the same card authorization.
	Increment int `json:"increment,omitzero"`
	// KeyID is the API key that made the request, if there was one.
	KeyID       string `json:"key_id,omitempty"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	// Payer and Payee are accounts on the rail: IBANs, addresses on a chain, or a card network's merchant id.
	Payer Account `json:"payer,omitzero"`
	Payee Account `json:"payee,omitzero"`
	// RemittanceRef locates a transfer's message in the payload store.
	RemittanceRef string `json:"remittance_ref,omitempty"`
	// RemittanceDigest is a keyed hash of that message, which distinguishes a retry from a different message.
	RemittanceDigest string `json:"remittance_digest,omitempty"`
	// ChallengeDigest is a keyed hash of what an x402 payment answers: the resource, the offer and the extensions.
	ChallengeDigest string `json:"challenge_digest,omitempty"`
	// ValidBefore is the Unix time at which an x402 signature ends. It is signed, so no correction of the clock moves it.
	// A signature without it ends with its token.
	ValidBefore int64 `json:"valid_before,omitzero"`
	// MayBeCheck is true for a card authorization that is so small that the merchant may only be checking the card.
	MayBeCheck bool `json:"may_be_check,omitzero"`
}

// Account is the source or the destination of a payment.
type Account struct {
	ID string `json:"id"`
	// Name is the holder's name for a bank account, or the name of the chain for a blockchain address.
	Name string `json:"name,omitempty"`
}

// TokenUsed records an accepted use of a spend token, which its rail may now charge.
type TokenUsed struct {
	TokenRef
	Use
	// Adds is true if this raises the amount of an earlier use with the same id. It then does not count as another use.
	Adds bool `json:"adds,omitzero"`
	// SettleBy is the time after which the use's charge is considered missing.
	SettleBy time.Time `json:"settle_by"`
	// Objection is set if the rail approved the use without asking Remit. It is the reason for which Remit would have
	// refused it.
	Objection api.Reason `json:"objection,omitempty"`
}

// TokenRefused records a refused use of a spend token. It changes nothing. If the token was invalid, the event does not
// identify one.
type TokenRefused struct {
	TokenRef
	Use
	Reason api.Reason `json:"reason"`
}

// UseEnded records that a rail will make no further charge for a use.
type UseEnded struct {
	TokenRef
	UseID string `json:"use_id"`
	// VoidedMinor is the use's full amount if it will never be charged, and so no longer counts. It is 0 if the use was
	// charged.
	VoidedMinor int64 `json:"voided_minor"`
	// By is set if an operator has cancelled a transfer, or imported the bank's rejection of it.
	By Actor `json:"by,omitzero"`
	// ReasonCode is the bank's code for why it rejected a transfer, such as AC04.
	ReasonCode string `json:"reason_code,omitempty"`
}

// TokenRevoked revokes a spend token, so that all later uses are refused. By is empty if the cause is that its task
// closed, or that a key which held the token was revoked.
type TokenRevoked struct {
	TokenRef
	By Actor `json:"by"`
}

// TokenClosed releases the unused part of a spend token's ceiling, because its rail can no longer charge it.
type TokenClosed struct {
	TokenRef
}

// Type returns "remit.token.issued.v1".
func (*TokenIssued) Type() string { return "remit.token.issued.v1" }

// Type returns "remit.token.shared.v1".
func (*TokenShared) Type() string { return "remit.token.shared.v1" }

// Type returns "remit.token.used.v1".
func (*TokenUsed) Type() string { return "remit.token.used.v1" }

// Type returns "remit.token.refused.v1".
func (*TokenRefused) Type() string { return "remit.token.refused.v1" }

// Type returns "remit.use.ended.v1".
func (*UseEnded) Type() string { return "remit.use.ended.v1" }

// Type returns "remit.token.revoked.v1".
func (*TokenRevoked) Type() string { return "remit.token.revoked.v1" }

// Type returns "remit.token.closed.v1".
func (*TokenClosed) Type() string { return "remit.token.closed.v1" }
