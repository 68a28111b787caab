package api

// ReasonBadChallenge means that a PAYMENT-REQUIRED header is not a challenge of x402 version 2.
const ReasonBadChallenge Reason = "bad_challenge"

// X402QuoteRequest asks what Remit would pay a merchant for an HTTP 402 challenge.
type X402QuoteRequest struct {
	MerchantID string `json:"merchant_id"`
	X402Request
}

// X402Quote is the price of the offer that Remit would take from a challenge. It holds no budget and allows nothing:
// the purchase is decided when its spend token is requested.
type X402Quote struct {
	// AmountMinor and Currency are set if Remit can pay one of the offers.
	AmountMinor int64  `json:"amount_minor,omitzero"`
	Currency    string `json:"currency,omitempty"`
	// Reason and Message are set if it cannot.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
