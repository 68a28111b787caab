package api

import (
	"encoding/json"
	"time"
)

// The reasons for which a use of a token is refused, beside ReasonFrozen and ReasonCurrencyMismatch.
const (
	ReasonBadToken         Reason = "bad_token"
	ReasonNotYetValid      Reason = "not_yet_valid"
	ReasonExpired          Reason = "expired"
	ReasonRevoked          Reason = "revoked"
	ReasonWrongRail        Reason = "wrong_rail"
	ReasonMerchantMismatch Reason = "merchant_mismatch"
	ReasonOverCeiling      Reason = "over_ceiling"
	ReasonAlreadyUsed      Reason = "already_used"
)

// RedemptionRequest is a merchant's use of a token on the rail direct.
type RedemptionRequest struct {
	Token       string `json:"token"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	// UseID is the merchant's own order id. The same one again is a retry, and another is another use.
	UseID string `json:"use_id"`
}

// Result is what comes of a use.
type Result string

// The results.
const (
	Accepted Result = "accepted"
	Refused  Result = "refused"
)

// Redemption is the answer to a use of a token, on any rail. It is on disk before anyone sees it.
type Redemption struct {
	Result  Result `json:"result"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// RedemptionID is set if it is accepted.
	RedemptionID string `json:"redemption_id,omitempty"`
	Nonce        string `json:"nonce,omitempty"`
	Replayed     bool   `json:"replayed"`
}

// Card is the answer to a request for a token's virtual card. Remit does not store its number or code.
type Card struct {
	Redemption
	CardID   string `json:"card_id,omitempty"`
	Number   string `json:"number,omitempty"`
	CVC      string `json:"cvc,omitempty"`
	ExpMonth int64  `json:"exp_month,omitzero"`
	ExpYear  int64  `json:"exp_year,omitzero"`
}

// TransferRequest uses a token on the rail bank.
type TransferRequest struct {
	AmountMinor int64 `json:"amount_minor"`
	// Remittance is up to 140 characters for the payee. It is kept encrypted, outside the log.
	Remittance string `json:"remittance,omitempty"`
}

// TransferStatus is how far a transfer has come.
type TransferStatus string

// The statuses.
const (
	TransferPending TransferStatus = "pending"
	// TransferHeld goes into no file while it is frozen, or while the policy has another account for its merchant.
	TransferHeld      TransferStatus = "held"
	TransferExported  TransferStatus = "exported"
	TransferCancelled TransferStatus = "cancelled"
)

// Transfer is a credit transfer, whose end-to-end id is its token's nonce.
type Transfer struct {
	Nonce       string         `json:"nonce"`
	Status      TransferStatus `json:"status"`
	Tenant      string         `json:"tenant"`
	TaskID      string         `json:"task_id"`
	MerchantID  string         `json:"merchant_id"`
	IBAN        string         `json:"iban"`
	AmountMinor int64          `json:"amount_minor"`
	Currency    string         `json:"currency"`
	CreatedAt   time.Time      `json:"created_at"`
	FileID      string         `json:"file_id,omitempty"`
}

// TransferFileRequest collects the pending transfers into a file.
type TransferFileRequest struct {
	// FileID is up to 35 letters, digits and hyphens, and is the file's message id. The same one again gives the same file.
	FileID string `json:"file_id"`
	// Version is that of pain.001: 9 if left out, or 3.
	Version int `json:"version,omitzero"`
}

// TransferFile is a pain.001 file. No transfer is in two.
type TransferFile struct {
	FileID string `json:"file_id"`
	// Transfers is 0, and there is no file, if none was pending.
	Transfers int    `json:"transfers"`
	XML       string `json:"xml,omitempty"`
	// Remaining counts the transfers that did not fit, and Held those that are held.
	Remaining int `json:"remaining"`
	Held      int `json:"held"`
}

// X402Request uses a token on the rail x402.
type X402Request struct {
	// PaymentRequired is the PAYMENT-REQUIRED header of a 402 answer, or the JSON object in it.
	PaymentRequired json.RawMessage `json:"payment_required"`
}

// X402Payment is the answer to an X402Request.
type X402Payment struct {
	Redemption
	// PaymentSignature is the PAYMENT-SIGNATURE header. A retry has none once the token is revoked or frozen.
	PaymentSignature string `json:"payment_signature,omitempty"`
}
