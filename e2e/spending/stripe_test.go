package spending_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The steps share one server, and each has a task of its own.
func TestStripeAsItReallyBehaves(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine, "REMIT_STRIPE_POLL=1h")
	for _, step := range []func(*testing.T, *testkit.SpendingFixture){
		checkThenPurchase, oldWebhookVersion, savedFailures, cardChangedAtStripe, cardInAnotherCurrency, disputes,
	} {
		step(t, f)
	}
}

func checkThenPurchase(t *testing.T, f *testkit.SpendingFixture) {
	task := f.OpenTask("EUR", 1000)
	card := task.IssueCard(1000)
	check, checked := f.Swipe(card, 100, "")
	id, bought := f.Swipe(card, 1000, "")
	_, again := f.Stripe.Authorize(fakes.Swipe{Number: card.Number, NetworkID: testkit.NetworkID, Amount: 100}, true)
	testkit.Equal(t, "a check, the purchase, and one more", fmt.Sprint(checked, bought, again), "true true false")
	f.Stripe.Transact(id, "capture", -1000, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 1000")
	f.Stripe.Transact(check, "capture", -100, true)
	task.AwaitBalance("frozen 0 1100")
	testkit.Equal(t, "a check that is captured too", exceptionKinds(task), "duplicate_charge")
}

func oldWebhookVersion(t *testing.T, f *testkit.SpendingFixture) {
	f.Stripe.SetWebhookVersion("2024-06-20")
	defer f.Stripe.SetWebhookVersion("2025-03-31.basil")
	for status, uses := range map[string]int64{"expired": 1, "reversed": 0} {
		card := f.OpenTask("EUR", 1000).IssueCard(1000)
		id, _ := f.Swipe(card, 700, "")
		f.Stripe.End(id, status)
		testkit.Equal(t, "the uses once it has "+status, testbed.Must(f.Root().Token(t.Context(), card.Nonce)).Uses, uses)
	}
}

func savedFailures(t *testing.T, f *testkit.SpendingFixture) {
	for _, test := range []struct {
		failures []fakes.CardFailure
		cards    string
	}{
		{[]fakes.CardFailure{fakes.MakesNoCard}, "active"},
		{[]fakes.CardFailure{fakes.MakesTheCard}, "active"},
		{[]fakes.CardFailure{fakes.MakesTheCardLater}, "active canceled"},
		{[]fakes.CardFailure{fakes.MakesNoCard, fakes.MakesNoCard}, "active"},
		{[]fakes.CardFailure{fakes.MakesNoCard, fakes.MakesTheCard}, "active"},
	} {
		before := len(f.Stripe.Cards())
		nonce := f.OpenTask("EUR", 1000).Token("card", 1000).Nonce
		f.Stripe.FailCards(test.failures...)
		if len(test.failures) > 1 {
			testkit.Equal(t, "while it fails", f.Status(f.Buyer.Secret, "POST /v1/spend-tokens/"+nonce+"/card", ""), http.StatusServiceUnavailable)
		}
		card := testbed.Must(f.As(f.Buyer).Card(t.Context(), nonce))
		f.Stripe.FinishCards()
		var statuses []string
		for _, made := range f.Stripe.Cards()[before:] {
			statuses = append(statuses, made.Status)
		}
		testkit.Equal(t, fmt.Sprint("the cards after ", test.failures), strings.Join(statuses, " "), test.cards)
		testkit.Equal(t, "the card that is handed out", card.Number, f.Stripe.Cards()[before].Number)
	}
}

func cardChangedAtStripe(t *testing.T, f *testkit.SpendingFixture) {
	task := f.OpenTask("EUR", 1000)
	card := task.IssueCard(1000)
	for _, test := range [][2]string{{"inactive", "frozen"}, {"active", card.Number}, {"canceled", "already_used"}} {
		f.Stripe.SetCardStatus(card.CardID, test[0])
		again := testbed.Must(f.As(f.Buyer).Card(t.Context(), card.Nonce))
		testkit.Equal(t, "a card that is "+test[0], string(again.Reason)+again.Number, test[1])
	}
	task.AwaitBalance("open 0 0")
}

func cardInAnotherCurrency(t *testing.T, f *testkit.SpendingFixture) {
	f.Stripe.IssueOnlyIn("usd")
	task := f.OpenTask("EUR", 1000)
	nonce := task.Token("card", 1000).Nonce
	refused := testbed.Must(f.As(f.Buyer).Card(t.Context(), nonce))
	testkit.Equal(t, "a card in euros", refused.Reason, api.ReasonCurrencyMismatch)
	testkit.Contains(t, refused.Message, "rails.card.currency")

	f.EditPolicy("webhook_credential: hook", "currency: USD, webhook_credential: hook")
	card := testbed.Must(f.As(f.Buyer).Card(t.Context(), nonce))
	swipe := fakes.Swipe{Number: card.Number, NetworkID: testkit.NetworkID, Amount: 1100, MerchantAmount: 1000, MerchantCurrency: "eur"}
	id, approved := f.Stripe.Authorize(swipe, false)
	testkit.Equal(t, "10 EUR for 11 USD", approved, true)
	f.Stripe.Transact(id, "capture", -1100, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 1000")
	f.Stripe.MoveDisputeFunds(1100)
	task.AwaitBalance("open 0 0")
	f.Stripe.IssueOnlyIn("")
	f.EditPolicy("currency: USD, webhook_credential", "webhook_credential")
}

func disputes(t *testing.T, f *testkit.SpendingFixture) {
	task := f.OpenTask("EUR", 1000)
	id, _ := f.Swipe(task.IssueCard(1000), 900, "")
	f.Stripe.Transact(id, "capture", -900, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 900")
	f.Stripe.MoveDisputeFunds(900)
	task.AwaitBalance("open 0 0")
	f.Stripe.MoveDisputeFunds(-900)
	task.AwaitBalance("open 0 900")

	// The poll after a restart finds the last credit, and counts none of the earlier ones again.
	f.Stripe.Mute(true)
	f.Stripe.MoveDisputeFunds(600)
	f.Env = append(f.Env, "REMIT_STRIPE_POLL=200ms")
	f.Restart()
	task.AwaitBalance("open 0 300")
	testkit.Equal(t, "its exceptions", exceptionKinds(task), "")
}
