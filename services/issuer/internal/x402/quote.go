package x402

import (
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// quote returns what a token for a merchant would pay for a challenge under a policy, or why it could not pay it.
func quote(current *policy.Policy, request api.X402QuoteRequest) api.X402Quote {
	route := current.Route(request.MerchantID)
	if !current.HasMerchant(request.MerchantID) {
		return noQuote(api.ReasonMerchantNotAllowed, "The policy does not list the merchant %s.", request.MerchantID)
	}
	if route.Rail != api.RailX402 {
		return noQuote(api.ReasonWrongRail, "The policy does not list %s under rails.x402.payees.", request.MerchantID)
	}
	challenge, err := ReadChallenge(request.PaymentRequired)
	if err != nil {
		return noQuote(api.ReasonBadChallenge, "The challenge %v.", err)
	}
	network := current.Rails.X402.Network
	_, amount, objection := chooseOffer(challenge, network, route.Accounts[0])
	switch objection {
	case "":
		return api.X402Quote{AmountMinor: amount, Currency: money.USDC}
	case api.ReasonBadChallenge:
		return noQuote(objection, "The challenge %v.", errAmbiguous)
	case api.ReasonMerchantMismatch:
		return noQuote(objection, "The challenge asks for payment to another address than the policy has for %s.", request.MerchantID)
	case api.ReasonCurrencyMismatch:
		return noQuote(objection, "The challenge asks for another asset than USDC on %s.", network)
	default:
		return noQuote(objection, "The challenge has no offer of the scheme exact that an EIP-3009 transfer on %s would pay.", network)
	}
}

func noQuote(reason api.Reason, format string, args ...any) api.X402Quote {
	return api.X402Quote{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
