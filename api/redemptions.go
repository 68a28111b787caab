package api

import (
	"encoding/json"
	"time"
)

// The reasons for which a use of a spend token is refused, in addition to ReasonFrozen and ReasonCurrencyMismatch.
const (
	// ReasonBadToken means that the token is malformed, or was not signed by Remit.
	ReasonBadToken         Reason = "bad_token"
	ReasonNotYetValid      Reason = "not_yet_valid"
	ReasonExpired          Reason = "expired"
	ReasonRevoked          Reason = "revoked"
	ReasonWrongRail        Reason = "wrong_rail"
	ReasonMerchantMismatch Reason = "merchant_mismatch"
	// ReasonOverCeiling means that the amount is more than the token has left.
	ReasonOverCeiling Reason = "over_ceiling"
	// ReasonAlreadyUsed means that the token has no uses left.
	ReasonAlreadyUsed Reason = "already_used"
)

// RedemptionRequest is a merchant's request to charge a spend token on the direct rail.
type RedemptionRequest struct {
	Token       string `json:"token"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	// UseID is the merchant's own order id. Sending the same id again is a retry, and a new id is a new use of the
	// token.
	UseID string `json:"use_id"`
}

// Result says whether a use of a spend token was accepted.
type Result string

// The results of a use.
const (
	Accepted Result = "accepted"
	Refused  Result = "refused"
)

// Redemption is the response to a use of a spend token, on any rail. It is written to disk before it is returned.
type Redemption struct {
	Result  Result `json:"result"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// RedemptionID is set if the use was accepted.
	RedemptionID string `json:"redemption_id,omitempty"`
	Nonce        string `json:"nonce,omitempty"`
	// Replayed is true if an earlier request had already made this use.
	Replayed bool `json:"replayed"`
}

// Card is the response to a request for a spend token's virtual card. Remit stores neither the card's number nor its
// CVC.
type Card struct {
	Redemption
	CardID   string `json:"card_id,omitempty"`
	Number   string `json:"number,omitempty"`
	CVC      string `json:"cvc,omitempty"`
	ExpMonth int64  `json:"exp_month,omitzero"`
	ExpYear  int64  `json:"exp_year,omitzero"`
}

// TransferRequest asks to pay with a spend token on the bank rail, by credit transfer.
type TransferRequest struct {
	AmountMinor int64 `json:"amount_minor"`
	// Remittance is a message of up to 140 characters for the payee, which is converted to the characters that banks
	// accept. It is stored encrypted, outside the log.
	Remittance string `json:"remittance,omitempty"`
}

// TransferStatus is the state of a credit transfer.
type TransferStatus string

// The statuses of a transfer.
const (
	// TransferPending means that the transfer will go into the next transfer file.
	TransferPending TransferStatus = "pending"
	// TransferHeld means that the transfer is kept out of files, because it is frozen, because the policy now has
	// another account for its merchant, or because the policy lacks something that the bank needs.
	TransferHeld TransferStatus = "held"
	// TransferExported means that the transfer is in a file.
	TransferExported  TransferStatus = "exported"
	TransferCancelled TransferStatus = "cancelled"
	// TransferRejected means that the bank has rejected the transfer, and its amount has been freed.
	TransferRejected TransferStatus = "rejected"
)

// TransferOutcome is what the bank's statements show of an exported transfer. A list takes one in place of a status.
type TransferOutcome string

// The outcomes of a transfer.
const (
	// TransferPaid means that a statement has shown the debit.
	TransferPaid TransferOutcome = "paid"
	// TransferReturned means that the money has come back as a return.
	TransferReturned TransferOutcome = "returned"
)

// Transfer is a bank credit transfer. Its end-to-end id is the nonce of its spend token.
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
	// FileID names the file that the transfer was exported in.
	FileID string `json:"file_id,omitempty"`
	// ReasonCode is the bank's reason for rejecting the transfer, such as AC04.
	ReasonCode string `json:"reason_code,omitempty"`
	// Outcome is set once a statement has shown an exported transfer.
	Outcome TransferOutcome `json:"outcome,omitempty"`
}

// TransferFileRequest asks to collect the pending transfers into a file for the bank.
type TransferFileRequest struct {
	// FileID is the file's message id: up to 35 letters, digits and hyphens. Sending the same id again returns the same
	// file.
	FileID string `json:"file_id"`
	// Version is the version of the pain.001 format: 9, which is the default, or 3.
	Version int `json:"version,omitzero"`
	// Only limits a new file to SEPA transfers (sepa) or to the rest (other), for a bank that takes them separately.
	Only string `json:"only,omitempty"`
}

// TransferFile is an ISO 20022 pain.001 payment file. A transfer is never in more than one file.
type TransferFile struct {
	FileID string `json:"file_id"`
	// Transfers counts the transfers in the file. If none was pending, it is 0 and no file is made.
	Transfers int    `json:"transfers"`
	XML       string `json:"xml,omitempty"`
	// Remaining counts the pending transfers that did not fit in the file, or are of the other kind.
	Remaining int `json:"remaining"`
	// Held counts the transfers that were left out because they are held.
	Held int `json:"held"`
	// Rejected counts the transfers of an earlier file that the bank has rejected since. Their amounts have been freed, so
	// such a file must not go to the bank again.
	Rejected int `json:"rejected,omitzero"`
}

// X402Request asks to pay an HTTP 402 challenge with a spend token on the x402 rail.
type X402Request struct {
	// PaymentRequired is the PAYMENT-REQUIRED header of a 402 answer, or the JSON object in it.
	PaymentRequired json.RawMessage `json:"payment_required"`
}

// X402Payment is the response to an X402Request.
type X402Payment struct {
	Redemption
	// PaymentSignature is the value to send in the PAYMENT-SIGNATURE header. A retry does not return it once the token
	// is revoked or frozen.
	PaymentSignature string `json:"payment_signature,omitempty"`
}
