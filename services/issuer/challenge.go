package issuer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// chooseOffer returns the cheapest offer that pays an address in USDC on a network, or else what is wrong with the closest.
func chooseOffer(challenge *x402.Challenge, network, payTo string) (chosen *x402.Offer, amount int64, objection api.Reason) {
	asset, known := policy.X402Networks[network]
	objection = api.ReasonWrongRail
	for i := range challenge.Accepts {
		offer := &challenge.Accepts[i]
		asked, _ := strconv.ParseUint(offer.Amount, 10, 63) // one that is too large is the largest, and one that is malformed is 0
		switch {
		case !known || !offer.IsTransferOn(network) || asked == 0:
		case !offer.IsIn(x402.Asset(asset)):
			if objection == api.ReasonWrongRail {
				objection = api.ReasonCurrencyMismatch
			}
		case !strings.EqualFold(offer.PayTo, payTo):
			objection = api.ReasonMerchantMismatch
		case chosen == nil || int64(asked) < amount:
			chosen, amount = offer, int64(asked)
		}
	}
	if chosen != nil {
		objection = ""
	}
	return chosen, amount, objection
}

// attemptOnChain holds a challenge against the policy's payee or, for a retry, against the one that was signed for.
func (s *state) attemptOnChain(t *token, challenge *x402.Challenge, wallet string) *attempt {
	a := &attempt{token: t, Use: events.Use{Rail: api.RailX402, UseID: string(api.RailX402), MerchantID: t.MerchantID, Currency: money.USDC}}
	switch route, signed := s.Policy.Route(t.MerchantID), t.find(a.UseID); {
	case signed != nil && t.Rail == api.RailX402:
		a.Payer, a.Payee = signed.detail.Payer, signed.detail.Payee
	case route.Rail == api.RailX402:
		network := s.Policy.Rails.X402.Network
		a.Payer, a.Payee = events.Account{ID: wallet, Name: network}, events.Account{ID: route.Accounts[0], Name: network}
	}
	if _, a.AmountMinor, a.objection = chooseOffer(challenge, a.Payer.Name, a.Payee.ID); a.Payer.ID == "" {
		a.objection = api.ReasonWrongRail
	}
	return a
}

// signedBy returns the tokens whose transfer from an account may still be made, or has been and is not yet booked; the oldest first.
func (s *state) signedBy(payer events.Account) (signed []*token) {
	for t := range s.lapsing {
		if t.Rail == api.RailX402 && t.uses[0].detail.Payer == payer {
			signed = append(signed, t)
		}
	}
	slices.SortFunc(signed, func(a, b *token) int {
		return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.number, b.number))
	})
	return signed
}

// voidUnused gives up the signatures that a final block has shown to be over, and unused. All logs up to it must have been reported.
func (s *state) voidUnused(payer events.Account, final time.Time) (voided []events.Data) {
	const mostAtOnce = 1000
	for _, t := range s.signedBy(payer) {
		if !t.reported && !final.Before(t.NotAfter.Add(t.movedBack)) && len(voided) < mostAtOnce { // the chain goes by the time that was signed
			voided = append(voided, t.end(string(api.RailX402), true)...)
		}
	}
	return voided
}
