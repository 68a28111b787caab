package card

import (
	"slices"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// attemptOf returns the attempt that an authorization makes for an amount. The attempt names no token if Remit has not
// created the card. It names the token's merchant only if the policy lists the network id for that merchant, which is
// how Remit enforces the merchant lock that Stripe does not offer.
func attemptOf(view rail.View, authorization *stripe.IssuingAuthorization, amount int64, currency stripe.Currency) *rail.Attempt {
	attempt := &rail.Attempt{Use: events.Use{
		Rail:        api.RailCard,
		UseID:       authorization.ID,
		AmountMinor: min(max(amount, 0), api.MaxMinor),
		Currency:    strings.ToUpper(string(currency)),
		Payee:       events.Account{ID: networkID(authorization.MerchantData)},
	}}
	token := tokenOf(view, authorization.Card)
	if token == nil {
		return attempt
	}
	attempt.Nonce = token.Nonce
	if slices.Contains(view.Registry().Policy.Route(token.MerchantID).Accounts, attempt.Payee.ID) {
		attempt.MerchantID = token.MerchantID
	}
	return attempt
}

func networkID(merchant *stripe.IssuingAuthorizationMerchantData) string {
	if merchant == nil {
		return ""
	}
	return merchant.NetworkID
}

// syncAuthorization returns the events that bring a token in line with what has become of an authorization.
//
// Remit's answer to the request is not the outcome. Stripe can decline what Remit approved, and Stripe or the card
// network can approve without Remit. Such an approval is recorded as a use, since it can be charged.
func syncAuthorization(view rail.View, authorization *stripe.IssuingAuthorization, now time.Time) []events.Data {
	token := tokenOf(view, authorization.Card)
	if token == nil {
		return nil
	}
	// An expired authorization is not over, because it can still be captured.
	reversed := authorization.Status == stripe.IssuingAuthorizationStatusReversed
	over := reversed || authorization.Status == stripe.IssuingAuthorizationStatusClosed
	captured := over && len(authorization.Transactions) > 0
	void := over && !captured && (reversed || !authorization.Approved)

	if token.FindUse(authorization.ID) != nil {
		if void || captured {
			return token.EndUse(authorization.ID, void)
		}
		return nil
	}

	attempt := attemptOf(view, authorization, authorization.Amount, authorization.Currency)
	if !authorization.Approved || void || attempt.AmountMinor == 0 {
		return nil
	}
	caused := []events.Data{view.ForcedUse(attempt, time.Unix(authorization.Created, 0), now)}
	if captured {
		caused = append(caused, &events.UseEnded{TokenRef: token.TokenRef, UseID: authorization.ID})
	}
	return caused
}
