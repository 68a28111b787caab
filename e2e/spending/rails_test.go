package spending_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// shareAndRevokeKey has a second key of the buyer retry a purchase, and then revokes the key that created that second
// key.
func shareAndRevokeKey(task testkit.Task, token *api.Decision) {
	ctx := task.T.Context()
	operator := task.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:keys", "spend:request"}})
	second := testbed.Must(task.As(operator).CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Role: "buyer", Agent: "buyer"}}))
	issued := testbed.Must(task.Root().Token(ctx, token.Nonce))
	retry := task.SpendRequest(issued.MerchantID, issued.AmountCeilingMinor, func(r *api.SpendRequest) { r.IntentID = token.IntentID })
	testkit.Equal(task.T, "the token of a retry", testbed.Must(task.As(second).Spend(ctx, retry)).Token, token.Token)
	testkit.Contains(task.T, task.CLI("key", "revoke", operator.KeyID), second.KeyID, "Unspent tokens that ended (1)", token.Nonce)
}

// railDriver plays the merchant and the payment network of one rail. Each rail's merchant is named after the rail.
type railDriver struct {
	currency string
	// pay tries to use a token, for its own merchant or another, and reports whether money can now move.
	pay func(e testkit.Task, token *api.Decision, amount int64, order string, ownMerchant bool) bool
	// settle has the network charge everything that it has authorized, and reports that to Remit in the rail's own way.
	// It returns every amount charged so far.
	settle func(e testkit.Task) []string
}

// payee chooses between the merchant that a token is for and another one.
func payee(useOwn bool, own, other string) string {
	if useOwn {
		return own
	}
	return other
}

func directRail() railDriver {
	var mu sync.Mutex
	accepted := map[string]api.Settlement{}
	return railDriver{"EUR", func(task testkit.Task, token *api.Decision, amount int64, order string, own bool) bool {
		redeemed := testbed.Must(task.As(task.Merchant).Redeem(task.T.Context(), api.RedemptionRequest{
			Token: token.Token, MerchantID: payee(own, "direct", "other"), AmountMinor: amount, Currency: "EUR", UseID: order,
		}))
		mu.Lock()
		defer mu.Unlock()
		if redeemed.Result == api.Accepted {
			accepted[redeemed.RedemptionID] = api.Settlement{
				SettlementID: redeemed.RedemptionID, Nonce: redeemed.Nonce, AmountMinor: amount,
			}
		}
		return redeemed.Result == api.Accepted
	}, func(task testkit.Task) (charged []string) {
		for _, record := range accepted {
			task.Settle(record)
			charged = append(charged, fmt.Sprint(record.AmountMinor))
		}
		return charged
	}}
}

func cardRail() railDriver {
	var numbers sync.Map
	captured := map[string]bool{}
	return railDriver{"EUR", func(task testkit.Task, token *api.Decision, amount int64, _ string, own bool) bool {
		if card := testbed.Must(task.As(task.Buyer).Card(task.T.Context(), token.Nonce)); card.Result == api.Accepted {
			numbers.Store(token.Nonce, card.Number)
		}
		number, has := numbers.Load(token.Nonce)
		if has {
			_, has = task.Stripe.Authorize(fakes.Swipe{
				Number: number.(string), NetworkID: payee(own, testkit.NetworkID, testkit.OtherNetworkID), Amount: amount,
			}, true)
		}
		return has
	}, func(task testkit.Task) (charged []string) {
		ids, amounts := task.Stripe.Approved()
		for i, id := range ids {
			charged = append(charged, fmt.Sprint(amounts[i]))
			if !captured[id] {
				captured[id] = true
				task.Stripe.Transact(id, "capture", -amounts[i], true)
				task.Stripe.End(id, "closed")
			}
		}
		return charged
	}}
}

func bankRail() railDriver {
	return railDriver{"JPY", func(task testkit.Task, token *api.Decision, amount int64, order string, own bool) bool {
		if !own { // a transfer names no payee, so the only way to another is by another rail
			return testkit.Result(task.Redeem(token, amount, order)) != "wrong_rail"
		}
		return testbed.Must(task.As(task.Buyer).Transfer(task.T.Context(), token.Nonce,
			api.TransferRequest{AmountMinor: amount, Remittance: order})).Result == api.Accepted
	}, func(task testkit.Task) (charged []string) {
		for range 2 {
			if file := task.CLI("transfers", "export"); file != "" {
				testkit.Equal(task.T, "the bank's answer", task.Bank.Submit(file), nil)
			}
		}
		task.ImportFile(task.Bank.Notification())
		task.ImportFile(task.Bank.Statement())
		for _, booking := range task.Bank.Bookings {
			charged = append(charged, booking.Amount)
		}
		return charged
	}}
}

func chainRail() railDriver {
	var headers sync.Map
	return railDriver{"USDC", func(task testkit.Task, token *api.Decision, amount int64, _ string, own bool) bool {
		paid := testbed.Must(task.As(task.Buyer).PayX402(task.T.Context(), token.Nonce,
			fakes.Challenge(payee(own, testkit.PayTo, testkit.OtherPayTo), amount)))
		headers.Store(paid.PaymentSignature, true)
		return paid.PaymentSignature != ""
	}, func(task testkit.Task) (charged []string) {
		for header := range headers.Range {
			_ = task.Chain.Settle(header.(string)) // the chain's own records say what came of it
		}
		for _, amount := range task.Chain.Amounts() {
			charged = append(charged, fmt.Sprint(amount))
		}
		return charged
	}}
}

func TestEveryRailEnforcesTheToken(t *testing.T) {
	t.Parallel()
	for name, newRail := range map[string]func() railDriver{"direct": directRail, "card": cardRail, "bank": bankRail, "x402": chainRail} {
		t.Run(name, func(t *testing.T) {
			f := testkit.StartSpending(t)
			driver := newRail()
			charges := func(task testkit.Task) int { return len(driver.settle(task)) }

			// Used 32 times at once, and again after kill -9, a token charges once. Its remainder is then free.
			task := f.OpenTask(driver.currency, 1000)
			token := task.Token(name, 1000)
			testkit.Equal(t, "the token's rail", testbed.Must(f.Root().Token(t.Context(), token.Nonce)).Rail, api.Rail(name))
			testkit.Equal(t, "paid above the ceiling", driver.pay(task, token, 1001, "too-much", true), false)
			testkit.Equal(t, "paid another merchant", driver.pay(task, token, 700, "swapped", false), false)
			task.CheckBalance("open 1000 0")
			for range 2 {
				var group sync.WaitGroup
				for i := range 32 {
					group.Go(func() { driver.pay(task, token, 700, fmt.Sprint("order-", i), true) })
				}
				group.Wait()
				f.Kill()
				f.Restart()
			}
			testkit.Equal(t, "paid another amount", driver.pay(task, token, 200, "more", true), false)
			testkit.Equal(t, "asked while it can be charged", task.Ask(name, 301), "task_budget_exceeded")
			testkit.Equal(t, "the charges", strings.Join(driver.settle(task), " "), "700")
			task.AwaitBalance("open 0 700")
			testkit.Equal(t, "the charges once more", strings.Join(driver.settle(task), " "), "700")
			task.CheckBalance("open 0 700")

			// A token that is revoked, frozen or expired charges nothing, and its hold is freed.
			task = f.OpenTask(driver.currency, 1000)
			token = task.Token(name, 1000)
			driver.pay(task, token, 1001, "too-much", true) // which gets it a card
			for _, target := range []api.FreezeTarget{{TaskID: task.ID}, {MerchantID: name}, {Agent: "buyer"}} {
				freeze := testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: target, Reason: "test"}))
				testkit.Equal(t, "paid under a freeze", driver.pay(task, token, 10, freeze.FreezeID, true), false)
				testbed.Must(f.Root().Unfreeze(t.Context(), freeze.FreezeID))
			}
			f.CLI("tokens", "revoke", token.Nonce)
			testkit.Equal(t, "paid after a revocation", driver.pay(task, token, 10, "revoked", true), false)
			task.AwaitBalance("open 0 0")
			token = task.Token(name, 1000, testkit.WithTTL("2s"))
			driver.pay(task, token, 1001, "too-much", true)
			task.AwaitBalance("open 0 0")
			testkit.Equal(t, "paid after its window", driver.pay(task, token, 10, "late", true), false)
			token = task.Token(name, 1000)
			driver.pay(task, token, 1001, "too-much", true)
			f.CLI("tasks", "close", task.ID)
			testkit.Equal(t, "paid after its task closed", driver.pay(task, token, 10, "closed", true), false)
			task.AwaitBalance("closed 0 0")
			task = f.OpenTask(driver.currency, 1000)
			token = task.Token(name, 1000)
			driver.pay(task, token, 1001, "too-much", true)
			shareAndRevokeKey(task, token)
			testkit.Equal(t, "paid after a key that held it was revoked", driver.pay(task, token, 10, "key-revoked", true), false)
			task.AwaitBalance("open 0 0")
			testkit.Equal(t, "the number of charges", charges(task), 1)

			// A missing charge freezes the task and frees nothing. The exception clears when the charge arrives.
			f.EditPolicy("99h", "1s")
			task = f.OpenTask(driver.currency, 1000)
			testkit.Equal(t, "paid", driver.pay(task, task.Token(name, 400), 400, "slow", true), true)
			testbed.Eventually(t, "a charge is missing", func() bool { return exceptionKinds(task) == "missing_charge" })
			testkit.Equal(t, "what is left", testbed.Must(f.Root().Task(t.Context(), "", task.ID)).RemainingMinor, 600)
			testkit.Equal(t, "asked while it is missing", task.Ask(name, 1), "frozen")
			testkit.Equal(t, "the number of charges", charges(task), 2)
			task.AwaitBalance("open 0 400")

			testkit.Equal(t, "open exceptions",
				len(testbed.Must(f.Root().Exceptions(t.Context(), client.Filter{Status: "open"}, client.Page{})).Items), 0)
			checkPaymentsView(f)
			for _, card := range f.Stripe.Cards() {
				testkit.Equal(t, "the card of a token that has ended", card.Status, "canceled")
			}
		})
	}
}
