package client

import (
	"context"
	"errors"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// TokenError is the error of [Verifier.VerifyToken] for a spend token that does not cover a charge.
type TokenError struct{ Reason api.Reason }

// Error returns a message that includes the reason.
func (e *TokenError) Error() string { return "the spend token is refused: " + string(e.Reason) }

// Charge is a payment that a merchant wants a spend token to cover.
type Charge struct {
	MerchantID string
	// AmountMinor is in minor units of the currency, such as cents.
	AmountMinor int64
	// Currency is an ISO 4217 code or USDC, in either case.
	Currency string
}

// VerifyToken checks that a spend token is signed by Remit, is within its period of validity, and covers a charge. It
// returns the token's claims, or a [*TokenError]. Any other error means that the token could not be checked.
//
// VerifyToken does not consume the token, and cannot tell whether it has been used, revoked or frozen. Only a
// redemption, such as [Client.Redeem], does that.
func (v *Verifier) VerifyToken(ctx context.Context, token string, charge Charge) (*api.SpendToken, error) {
	claims := new(api.SpendToken)
	now := v.Now()
	err := v.parseSigned(ctx, token, claims, api.SpendTokenType)
	var reason api.Reason
	switch {
	case errors.Is(err, ErrBadPermit):
		reason = api.ReasonBadToken
	case err != nil:
		return nil, err
	case now.Before(claims.NotBefore):
		reason = api.ReasonNotYetValid
	case !now.Before(claims.NotAfter):
		reason = api.ReasonExpired
	case charge.MerchantID != claims.MerchantID:
		reason = api.ReasonMerchantMismatch
	case !strings.EqualFold(charge.Currency, claims.Currency):
		reason = api.ReasonCurrencyMismatch
	case charge.AmountMinor < 0 || charge.AmountMinor > claims.AmountCeilingMinor:
		reason = api.ReasonOverCeiling
	default:
		return claims, nil
	}
	return nil, &TokenError{reason}
}
