package client

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// The reasons of a [NotPaid] that the payer finds itself. The others are those of an [api.X402Quote] and of a refused
// [api.Redemption].
const (
	// ReasonUnknownOrigin means that the challenge came from an origin that is not in PayerOptions.Merchants.
	ReasonUnknownOrigin api.Reason = "unknown_origin"
	// ReasonRedirected means that the request reached the merchant through a redirect from another origin.
	ReasonRedirected api.Reason = "redirected"
	// ReasonPriceTooHigh means that the price is above PayerOptions.MaxPriceMinor.
	ReasonPriceTooHigh api.Reason = "price_too_high"
	// ReasonBodyTooLarge means that the request's body is too large to be kept for sending twice.
	ReasonBodyTooLarge api.Reason = "body_too_large"
)

// NotPaid is the error of a request that a [Payer] would not or could not pay for. This attempt sent no signature.
type NotPaid struct {
	Reason  api.Reason
	Message string
}

// Error returns the reason and the message.
func (e *NotPaid) Error() string { return fmt.Sprintf("not paid (%s): %s", e.Reason, e.Message) }

// PaymentUnconfirmed is the error of a request whose signature was sent, and which then failed or got another 402. The
// merchant may have taken the money. Remit holds the amount until the chain shows whether it has.
type PaymentUnconfirmed struct {
	Payment Payment
	// Cause is what went wrong after the signature was sent.
	Cause error
}

// Error names the token, and gives the cause.
func (e *PaymentUnconfirmed) Error() string {
	return fmt.Sprintf("the token %s may have been charged, but the request failed: %v", e.Payment.Nonce, e.Cause)
}

// Unwrap returns the cause.
func (e *PaymentUnconfirmed) Unwrap() error { return e.Cause }

// isRefusal reports whether an error of [Payer.sign] is a decision against paying, and not a failure that a retry may get past.
func isRefusal(err error) bool {
	_, isDenied := errors.AsType[*Denied](err)
	_, isNotPaid := errors.AsType[*NotPaid](err)
	_, isSignedAlready := errors.AsType[*PaymentUnconfirmed](err)
	problem, isProblem := errors.AsType[*api.Problem](err)
	isRejected := isProblem && problem.Code != api.CodeUnavailable && problem.Code != api.CodeOverloaded
	return isDenied || isNotPaid || isSignedAlready || isRejected
}

// rejectionIn describes a 402 that follows a payment, with the start of the merchant's reason if it gives one.
func rejectionIn(header http.Header) error {
	encoded := cmp.Or(header.Get(settlementHeader), header.Get(challengeHeader))
	var stated struct {
		ErrorReason string `json:"errorReason"`
		Error       string `json:"error"`
	}
	if len(encoded) <= maxChallengeBytes {
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		_ = json.Unmarshal(decoded, &stated) // a malformed header gives no reason
	}
	if reason := cmp.Or(stated.ErrorReason, stated.Error); reason != "" {
		return fmt.Errorf("it got another 402, which says %.200q", reason)
	}
	return errors.New("it got another 402")
}
