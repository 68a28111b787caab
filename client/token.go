package client

import (
	"context"
	"errors"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// TokenError is why a spend token does not cover a charge. Any other error means that it could not be checked.
type TokenError struct{ Reason api.Reason }

func (e *TokenError) Error() string { return "the spend token is refused: " + string(e.Reason) }

// Charge is what a merchant wants a token to cover.
type Charge struct {
	MerchantID  string
	AmountMinor int64
	Currency    string
}

// VerifyToken checks that a spend token is genuine, current, and good for a charge. It does not use the token up, and cannot
// know whether that has been used, revoked or frozen: only a redemption does.
func (v *Verifier) VerifyToken(ctx context.Context, token string, charge Charge) (*api.SpendToken, error) {
	claims, now := new(api.SpendToken), v.Now()
	var reason api.Reason
	switch err := v.open(ctx, token, api.SpendTokenType, claims); {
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
