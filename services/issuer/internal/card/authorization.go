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

// maxCheck is the largest amount, in Stripe's units, with which merchants check a card: 1.00 in most currencies.
const maxCheck = 100

// attemptOf returns the attempt that an authorization makes with a request. The attempt names no token if Remit has not
// created the card. It names the token's merchant only if the policy lists the network id for that merchant, which is
// how Remit enforces the merchant lock that Stripe does not offer.
//
// The amount is the one in the token's currency, which may be the card's or the merchant's.
func attemptOf(view rail.View, authorization *stripe.IssuingAuthorization, request *stripe.IssuingAuthorizationPendingRequest) *rail.Attempt {
	cost := price{fromStripe(request.Amount, request.Currency), fromStripe(request.MerchantAmount, request.MerchantCurrency)}
	attempt := &rail.Attempt{Use: events.Use{
		Rail:        api.RailCard,
		UseID:       authorization.ID,
		AmountMinor: cost.card.minor,
		Currency:    cost.card.currency,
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
	if request.Amount == 0 { // nothing is the same in every currency
		attempt.Currency = token.Currency
		return attempt
	}
	asked := cost.in(token.Currency)
	attempt.AmountMinor, attempt.Currency = asked.minor, asked.currency
	isOneAbroad := cost.merchant.currency != cost.card.currency && request.MerchantAmount > 0 && request.MerchantAmount <= maxCheck
	attempt.MayBeCheck = request.Amount <= maxCheck || (isOneAbroad && request.Amount <= 2*maxCheck)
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
	// Merchants leave their checks to expire, and no charge must be expected for one.
	expired := authorization.Status == stripe.IssuingAuthorizationStatusExpired && len(authorization.Transactions) == 0

	if token.FindUse(authorization.ID) != nil {
		void = void || (expired && token.IsOpenCheck(authorization.ID))
		if void || captured {
			return token.EndUse(authorization.ID, void)
		}
		return nil
	}

	attempt := attemptOf(view, authorization, &stripe.IssuingAuthorizationPendingRequest{
		Amount:           authorization.Amount,
		Currency:         authorization.Currency,
		MerchantAmount:   authorization.MerchantAmount,
		MerchantCurrency: authorization.MerchantCurrency,
	})
	if !authorization.Approved || void || authorization.Amount <= 0 || (expired && attempt.MayBeCheck) {
		return nil
	}
	caused := view.ForcedUse(attempt, time.Unix(authorization.Created, 0), now)
	if captured {
		caused = append(caused, &events.UseEnded{TokenRef: token.TokenRef, UseID: authorization.ID})
	}
	return caused
}

// limitWithChecks returns the spending limit that a card needs after an authorization, or 0 if it needs no new one.
// Stripe counts a check against the limit until it is reversed, and would decline a purchase for the whole ceiling.
func limitWithChecks(view rail.View, authorization *stripe.IssuingAuthorization) int64 {
	token := tokenOf(view, authorization.Card)
	if token == nil || token.Instrument != rail.InstrumentActive || !token.IsOpenCheck(authorization.ID) {
		return 0
	}
	limit := amount{token.AmountCeilingMinor, token.Currency}
	hasLimit := strings.EqualFold(string(authorization.Currency), token.Currency)
	if !hasLimit || limit.asStripeLimit() <= maxCheck {
		return 0
	}
	for _, use := range token.Accepted {
		if token.IsOpenCheck(use.ID) {
			limit.minor += use.AmountMinor
		}
	}
	return limit.asStripeLimit()
}
