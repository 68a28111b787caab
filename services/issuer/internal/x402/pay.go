package x402

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// payment is a request to pay a challenge from the wallet with an address.
type payment struct {
	challenge     *Challenge
	walletAddress string
	digester      *keyring.Digester
}

// attempt returns the attempt to make the payment with a token. In its accounts, ID is an address and Name the network.
//
// The challenge is checked against the policy's payee. For a retry it is checked against the payee that was signed for,
// whatever the policy now says.
func (p *payment) attempt(view rail.View, token *rail.Token, holder *catalog.Key, now time.Time) *rail.Attempt {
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
	firstDigest := "" // a retry must use the same digest key, even if that key has been replaced since
	switch {
	case signed != nil && token.Rail == api.RailX402:
		attempt.Payer = signed.Event.Payer
		attempt.Payee = signed.Event.Payee
		firstDigest = signed.Event.ChallengeDigest
	case route.Rail == api.RailX402:
		network := current.Rails.X402.Network
		attempt.Payer = events.Account{ID: p.walletAddress, Name: network}
		attempt.Payee = events.Account{ID: route.Accounts[0], Name: network}
	}
	var offer *Offer
	offer, attempt.AmountMinor, attempt.Objection = chooseOffer(p.challenge, attempt.Payer.Name, attempt.Payee.ID)
	if offer != nil {
		attempt.ChallengeDigest = p.digester.DigestLike(firstDigest, token.Tenant, p.challenge.hashWith(offer))
		attempt.ValidBefore = offer.validBefore(now, token.NotAfter)
	}
	if attempt.Payer.ID == "" {
		attempt.Objection = api.ReasonWrongRail
	}
	return attempt
}

// chooseOffer returns the cheapest offer that pays USDC to an address on a network, and its amount. If there is none,
// it returns what is wrong with the offer that comes closest: the payee, else the currency, else the rail. One
// ambiguous offer on the network makes it a bad challenge.
func chooseOffer(challenge *Challenge, network, payTo string) (chosen *Offer, amount int64, objection api.Reason) {
	objection = api.ReasonWrongRail
	asset, supported := policy.X402Networks[network]
	if !supported {
		return nil, 0, objection
	}
	for i := range challenge.Accepts {
		offer := &challenge.Accepts[i]
		switch {
		case !offer.isOn(network):
		case offer.ambiguous:
			return nil, 0, api.ReasonBadChallenge
		case offer.price == 0:
		case !offer.isIn(Asset(asset)):
			if objection == api.ReasonWrongRail {
				objection = api.ReasonCurrencyMismatch
			}
		case !strings.EqualFold(offer.payTo, payTo):
			objection = api.ReasonMerchantMismatch
		case chosen == nil || offer.price < amount:
			chosen = offer
			amount = offer.price
		}
	}
	if chosen == nil {
		return nil, 0, objection
	}
	return chosen, amount, ""
}
