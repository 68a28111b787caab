package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// rail is how one rail's merchant and its fake behave. Each rail's merchant has the rail's name.
type rail struct {
	currency string
	// pay tries to use a token, for its own merchant or another, and reports whether money can now move.
	pay func(e errand, token *api.Decision, amount int64, order string, ownMerchant bool) bool
	// settle has the rail charge all that it has been let, tells Remit as that rail does, and returns all that it has ever charged.
	settle func(e errand) []string
}

func directRail() rail {
	var mu sync.Mutex
	accepted := map[string]api.Settlement{}
	return rail{"EUR", func(e errand, token *api.Decision, amount int64, order string, own bool) bool {
		redeemed := must(e.as(e.merchant).Redeem(e.t.Context(), api.RedemptionRequest{
			Token: token.Token, MerchantID: map[bool]string{true: "direct", false: "other"}[own], AmountMinor: amount, Currency: "EUR", UseID: order,
		}))
		mu.Lock()
		defer mu.Unlock()
		if redeemed.Result == api.Accepted {
			accepted[redeemed.RedemptionID] = api.Settlement{SettlementID: redeemed.RedemptionID, Nonce: redeemed.Nonce, AmountMinor: amount}
		}
		return redeemed.Result == api.Accepted
	}, func(e errand) (charged []string) {
		for _, record := range accepted {
			e.post(record)
			charged = append(charged, fmt.Sprint(record.AmountMinor))
		}
		return charged
	}}
}

func cardRail() rail {
	var numbers sync.Map
	captured := map[string]bool{}
	return rail{"EUR", func(e errand, token *api.Decision, amount int64, _ string, own bool) bool {
		if card := must(e.as(e.buyer).Card(e.t.Context(), token.Nonce)); card.Result == api.Accepted {
			numbers.Store(token.Nonce, card.Number)
		}
		number, has := numbers.Load(token.Nonce)
		if has {
			_, has = e.stripe.Authorize(fakes.Swipe{Number: number.(string), NetworkID: map[bool]string{true: networkID, false: otherNetworkID}[own], Amount: amount}, true)
		}
		return has
	}, func(e errand) (charged []string) {
		ids, amounts := e.stripe.Approved()
		for i, id := range ids {
			if charged = append(charged, fmt.Sprint(amounts[i])); !captured[id] {
				captured[id] = true
				e.stripe.Transact(id, "capture", -amounts[i], true)
				e.stripe.End(id, "closed")
			}
		}
		return charged
	}}
}

func bankRail() rail {
	return rail{"JPY", func(e errand, token *api.Decision, amount int64, order string, own bool) bool {
		if !own { // a transfer names no payee, so the only way to another is by another rail
			return result(e.redeem(token, amount, order)) != "wrong_rail"
		}
		return must(e.as(e.buyer).Transfer(e.t.Context(), token.Nonce, api.TransferRequest{AmountMinor: amount, Remittance: order})).Result == api.Accepted
	}, func(e errand) (charged []string) {
		for range 2 {
			if file := e.cli("transfers", "export"); file != "" {
				equal(e.t, "the bank's answer", e.bank.Submit(file), nil)
			}
		}
		e.importFile(e.bank.Notification())
		e.importFile(e.bank.Statement())
		for _, booking := range e.bank.Bookings {
			charged = append(charged, booking.Amount)
		}
		return charged
	}}
}

func chainRail() rail {
	var headers sync.Map
	return rail{"USDC", func(e errand, token *api.Decision, amount int64, _ string, own bool) bool {
		paid := must(e.as(e.buyer).PayX402(e.t.Context(), token.Nonce, fakes.Challenge(map[bool]string{true: payTo, false: otherPayTo}[own], amount)))
		headers.Store(paid.PaymentSignature, true)
		return paid.PaymentSignature != ""
	}, func(e errand) (charged []string) {
		for header := range headers.Range {
			_ = e.chain.Settle(header.(string)) // the chain's own records say what came of it
		}
		for _, amount := range e.chain.Amounts() {
			charged = append(charged, fmt.Sprint(amount))
		}
		return charged
	}}
}

func TestEveryRailKeepsTheTokensPromises(t *testing.T) {
	t.Parallel()
	for name, newRail := range map[string]func() rail{"direct": directRail, "card": cardRail, "bank": bankRail, "x402": chainRail} {
		t.Run(name, func(t *testing.T) {
			s, on := startShop(t), newRail()
			charges := func(e errand) int { return len(on.settle(e)) }

			// Used 32 times at once, and again after kill -9, a token charges once. Its remainder is then free.
			e := s.open(on.currency, 1000)
			token := e.token(name, 1000)
			equal(t, "the token's rail", must(s.root().Token(t.Context(), token.Nonce)).Rail, api.Rail(name))
			equal(t, "paid above the ceiling", on.pay(e, token, 1001, "too-much", true), false)
			equal(t, "paid another merchant", on.pay(e, token, 700, "swapped", false), false)
			e.stands("open 1000 0")
			for range 2 {
				var group sync.WaitGroup
				for i := range 32 {
					group.Go(func() { on.pay(e, token, 700, fmt.Sprint("order-", i), true) })
				}
				group.Wait()
				s.Kill()
				s.restart()
			}
			equal(t, "paid another amount", on.pay(e, token, 200, "more", true), false)
			equal(t, "asked while it can be charged", e.ask(name, 301), "task_budget_exceeded")
			equal(t, "the charges", strings.Join(on.settle(e), " "), "700")
			e.comesTo("open 0 700")
			equal(t, "the charges once more", strings.Join(on.settle(e), " "), "700")
			e.stands("open 0 700")

			// One that is revoked, frozen or expired charges nothing, and frees its hold.
			e = s.open(on.currency, 1000)
			token = e.token(name, 1000)
			on.pay(e, token, 1001, "too-much", true) // which gets it a card
			for _, target := range []api.FreezeTarget{{TaskID: e.id}, {MerchantID: name}, {Agent: "buyer"}} {
				freeze := must(s.root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: target, Reason: "test"}))
				equal(t, "paid under a freeze", on.pay(e, token, 10, freeze.FreezeID, true), false)
				must(s.root().Unfreeze(t.Context(), freeze.FreezeID))
			}
			s.cli("tokens", "revoke", token.Nonce)
			equal(t, "paid after a revocation", on.pay(e, token, 10, "revoked", true), false)
			e.comesTo("open 0 0")
			token = e.token(name, 1000, lasting("2s"))
			on.pay(e, token, 1001, "too-much", true)
			e.comesTo("open 0 0")
			equal(t, "paid after its window", on.pay(e, token, 10, "late", true), false)
			token = e.token(name, 1000)
			on.pay(e, token, 1001, "too-much", true)
			s.cli("tasks", "close", e.id)
			equal(t, "paid after its task closed", on.pay(e, token, 10, "closed", true), false)
			e.comesTo("closed 0 0")
			e = s.open(on.currency, 1000)
			token = e.token(name, 1000)
			on.pay(e, token, 1001, "too-much", true)
			e.shareAndRevokeKey(token)
			equal(t, "paid after a key that held it was revoked", on.pay(e, token, 10, "key-revoked", true), false)
			e.comesTo("open 0 0")
			equal(t, "the number of charges", charges(e), 1)

			// A charge that does not come freezes the task and frees nothing. When it does come, that clears.
			s.change("99h", "1s")
			e = s.open(on.currency, 1000)
			equal(t, "paid", on.pay(e, e.token(name, 400), 400, "slow", true), true)
			testbed.Eventually(t, "a charge is missing", func() bool { return e.kinds() == "missing_charge" })
			equal(t, "what is left", must(s.root().Task(t.Context(), "", e.id)).RemainingMinor, 600)
			equal(t, "asked while it is missing", e.ask(name, 1), "frozen")
			equal(t, "the number of charges", charges(e), 2)
			e.comesTo("open 0 400")

			equal(t, "open exceptions", len(must(s.root().Exceptions(t.Context(), client.Filter{Status: "open"}, client.Page{})).Items), 0)
			s.agreesWithClickHouse()
			for _, card := range s.stripe.Cards() {
				equal(t, "the card of a token that has ended", card.Status, "canceled")
			}
		})
	}
}
