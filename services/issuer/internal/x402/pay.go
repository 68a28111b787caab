package x402

import (
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// attemptOf returns the attempt to pay a challenge with a token, from the wallet with an address. In its accounts, ID
// is an address and Name the network.
//
// The challenge is checked against the policy's payee. For a retry it is checked against the payee that was signed for,
// whatever the policy now says.
func attemptOf(view rail.View, token *rail.Token, holder *catalog.Key, challenge *Challenge, walletAddress string) *rail.Attempt {
	attempt := &rail.Attempt{Nonce: token.Nonce, Holder: holder, Use: events.Use{
		Rail:       api.RailX402,
		UseID:      useID,
		KeyID:      holder.KeyID,
		MerchantID: token.MerchantID,
		Currency:   money.USDC,
	}}
	current := view.Registry().Policy
	route := current.Route(token.MerchantID)
	signed := token.FindUse(useID)
	switch {
	case signed != nil && token.Rail == api.RailX402:
		attempt.Payer = signed.Event.Payer
		attempt.Payee = signed.Event.Payee
	case route.Rail == api.RailX402:
		network := current.Rails.X402.Network
		attempt.Payer = events.Account{ID: walletAddress, Name: network}
		attempt.Payee = events.Account{ID: route.Accounts[0], Name: network}
	}
	_, attempt.AmountMinor, attempt.Objection = chooseOffer(challenge, attempt.Payer.Name, attempt.Payee.ID)
	if attempt.Payer.ID == "" {
		attempt.Objection = api.ReasonWrongRail
	}
	return attempt
}

// chooseOffer returns the cheapest offer that pays USDC to an address on a network, and its amount. If there is none,
// it returns what is wrong with the offer that comes closest: the payee, else the currency, else the rail.
func chooseOffer(challenge *Challenge, network, payTo string) (chosen *Offer, amount int64, objection api.Reason) {
	objection = api.ReasonWrongRail
	asset, supported := policy.X402Networks[network]
	if !supported {
		return nil, 0, objection
	}
	for i := range challenge.Accepts {
		offer := &challenge.Accepts[i]
		// A malformed amount parses as 0, and one that is too large as the largest int64, which is above any ceiling.
		price, _ := strconv.ParseUint(offer.Amount, 10, 63)
		if price == 0 || !offer.IsTransferOn(network) {
			continue
		}
		switch {
		case !offer.IsIn(Asset(asset)):
			if objection == api.ReasonWrongRail {
				objection = api.ReasonCurrencyMismatch
			}
		case !strings.EqualFold(offer.PayTo, payTo):
			objection = api.ReasonMerchantMismatch
		case chosen == nil || int64(price) < amount:
			chosen = offer
			amount = int64(price)
		}
	}
	if chosen == nil {
		return nil, 0, objection
	}
	return chosen, amount, ""
}
