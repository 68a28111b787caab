package spending_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-mock/embedded"
	stripemock "github.com/stripe/stripe-mock/server"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestACardIsMadeOnceAndItsNumberIsStoredNowhere(t *testing.T) {
	f := testkit.StartSpending(t)
	task := f.OpenTask("JPY", 1000)
	nonce := task.Token("card", 100).Nonce
	f.Stripe.LoseReplies(1000)
	testkit.Equal(t, "while Stripe's answers are lost",
		f.Status(f.Buyer.Secret, "POST /v1/spend-tokens/"+nonce+"/card", ""), http.StatusServiceUnavailable)
	f.Kill()
	f.Stripe.LoseReplies(0)
	f.Restart()
	card := testbed.Must(f.As(f.Buyer).Card(t.Context(), nonce))
	again := testbed.Must(f.As(f.Buyer).Card(t.Context(), nonce))
	made := f.Stripe.Cards()
	testkit.Equal(t, "the cards", fmt.Sprint(len(made), " ", made[0].Limit, " ", made[0].Currency, " ", made[0].Status), "1 100 jpy active")
	testkit.Equal(t, "the card", fmt.Sprint(card.Number, " ", card.CVC, " ", again.Number, " ", again.Replayed),
		made[0].Number+" 737 "+made[0].Number+" true")
	testkit.Equal(t, "for an operator", f.Status(f.RootKey, "POST /v1/spend-tokens/"+nonce+"/card", ""), http.StatusNotFound)

	_, checked := f.Swipe(card, 0, "")
	id, approved := f.Swipe(card, 100, "")
	testkit.Equal(t, "a check of nothing, and then the purchase", checked && approved, true)
	f.Stripe.Transact(id, "capture", -10000, true)
	testbed.Eventually(t, "10000 yen are flagged", func() bool { return exceptionKinds(task) == "over_ceiling" })
	task.AwaitBalance("frozen 0 10000")
	f.SQL("SELECT 1")
	testkit.Equal(t, "stop", f.Stop(), nil)
	for _, secret := range []string{card.Number, fakes.StripeKey, fakes.StripeWebhookSecret} {
		testkit.Equal(t, "a secret is on disk or in the output", f.OnDisk(secret) || strings.Contains(f.Output(), secret), false)
	}
}

func TestACardsHoldFollowsWhatTheNetworkDoes(t *testing.T) {
	f := testkit.StartSpending(t)

	// An increment, two captures, a tip within the ceiling, a refund and its reversal.
	task := f.OpenTask("EUR", 1000)
	id, _ := f.Swipe(task.IssueCard(1000), 600, "")
	testkit.Equal(t, "increments", fmt.Sprint(f.Stripe.Increment(id, 300), f.Stripe.Increment(id, 101)), "true false")
	f.Stripe.Transact(id, "capture", -500, true)
	task.AwaitBalance("open 500 500")
	f.Stripe.Transact(id, "capture", -450, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 950")
	f.Stripe.Transact(id, "refund", 200, false)
	task.AwaitBalance("open 0 750")
	f.Stripe.Transact(id, "refund", -200, false)
	task.AwaitBalance("open 0 950")
	f.Stripe.Transact(id, "capture", -10, false)
	task.AwaitBalance("frozen 0 960")
	testkit.Equal(t, "a forced capture", exceptionKinds(task), "duplicate_charge")

	// If Stripe declines after Remit approved, the token can be used again. A reversal frees the hold once the card is
	// cancelled too.
	task = f.OpenTask("EUR", 1000)
	card := task.IssueCard(1000)
	f.Swipe(card, 600, "decline")
	id, approved := f.Swipe(card, 700, "")
	testkit.Equal(t, "approved after a decline", approved, true)
	f.Stripe.Down(true)
	f.CLI("tokens", "revoke", card.Nonce)
	f.Stripe.End(id, "reversed")
	task.CheckBalance("open 1000 0")
	f.Stripe.Down(false)
	task.AwaitBalance("open 0 0")

	// An expired authorization can still be captured.
	task = f.OpenTask("EUR", 1000)
	card = task.IssueCard(1000)
	id, _ = f.Swipe(card, 700, "")
	f.CLI("tokens", "revoke", card.Nonce)
	f.Stripe.End(id, "expired")
	task.CheckBalance("open 1000 0")
	f.Stripe.Transact(id, "capture", -700, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 700")

	// If Stripe approves by itself what Remit would have declined, that raises one exception at once.
	task = f.OpenTask("EUR", 1000)
	id, _ = f.Stripe.Authorize(fakes.Swipe{
		Number: task.IssueCard(1000).Number, NetworkID: testkit.OtherNetworkID, Amount: 700, Overrule: "approve",
	}, false)
	task.AwaitBalance("frozen 1000 0")
	f.Stripe.Transact(id, "capture", -700, true)
	f.Stripe.End(id, "closed")
	task.AwaitBalance("frozen 0 700")
	testkit.Equal(t, "its exceptions", exceptionKinds(task), "merchant_mismatch")

	// A capture may be reported before its authorization.
	task = f.OpenTask("EUR", 1000)
	card = task.IssueCard(1000)
	f.Stripe.Mute(true)
	id, _ = f.Swipe(card, 700, "approve")
	f.Stripe.Mute(false)
	f.Stripe.Transact(id, "capture", -700, true)
	testkit.Equal(t, "its use", testbed.Must(f.Root().Token(t.Context(), card.Nonce)).Uses, 1)
	task.AwaitBalance("open 300 700")
	checkPaymentsView(f)
}

func TestThePollFindsWhatWebhooksMissAndStripeMockTakesEachRequest(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine, "REMIT_STRIPE_POLL=200ms")
	task := f.OpenTask("EUR", 1000)
	f.Stripe.Mute(true)
	var ids []string
	for range 5 {
		id, _ := f.Swipe(task.IssueCard(100), 70, "")
		ids = append(ids, id)
	}
	f.Kill()
	for _, id := range ids {
		f.Stripe.Transact(id, "capture", -70, true)
		f.Stripe.End(id, "closed")
	}
	f.Stripe.Transact(ids[0], "refund", 5, false)
	f.Restart()
	task.AwaitBalance("open 0 345")
	testkit.Equal(t, "its exceptions", exceptionKinds(task), "")

	mock := testbed.Must(stripemock.NewStubServer(testbed.Must(stripemock.LoadFixtures(embedded.OpenAPIFixtures, "")),
		testbed.Must(stripemock.LoadSpec(embedded.OpenAPISpec, "")), false, false))
	ask := func(sent fakes.Request) (int, string) {
		request := httptest.NewRequest(sent.Method, sent.Target, strings.NewReader(sent.Body))
		answer := httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+fakes.StripeKey)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		mock.HandleRequest(answer, request)
		return answer.Code, string(testbed.Must(io.ReadAll(answer.Body)))
	}
	shapes := map[string]fakes.Request{}
	for _, sent := range f.Stripe.Requests() {
		shapes[strings.Map(func(r rune) rune { return max(r, ':') }, sent.Method+sent.Target)[:min(len(sent.Target), 70)]] = sent
	}
	for _, sent := range shapes {
		status, answer := ask(sent)
		testkit.Equal(t, fmt.Sprintf("stripe-mock on %v, saying %.200s", sent, answer), status, http.StatusOK)
	}
	testkit.Contains(t, fmt.Sprint(shapes), "lifecycle_controls", "expand[0]=number",
		"status=canceled", "starting_after", "card=", "/v1/issuing/transactions", "/v1/issuing/disputes", "status=active")
	status, _ := ask(fakes.Request{Method: http.MethodPost, Target: "/v1/issuing/cards", Body: "type=virtual&currency=eur&merchant=x"})
	testkit.Equal(t, "stripe-mock on an unknown field", status, http.StatusBadRequest)
}

func TestOnlyStripesOwnEventsCount(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("EUR", 1000)
	request := func(cardID string) string {
		return `{"type":"issuing_authorization.request","data":{"object":{"id":"iauth_x","card":{"id":"` + cardID + `"},"amount":0,` +
			`"merchant_data":{"network_id":"` + testkit.NetworkID + `"},"pending_request":{"amount":700,"currency":"eur"}}}}`
	}
	send := func(body, secret string, at time.Time) string {
		response, answer := f.Send("", "POST /stripe/webhook", body, "Stripe-Signature", fakes.StripeSignature([]byte(body), secret, at))
		return fmt.Sprintf("%d %.18s", response.StatusCode, answer)
	}
	body := request(task.IssueCard(1000).CardID)
	testkit.Contains(t, send(body, "other", time.Now())+send(body, fakes.StripeWebhookSecret, time.Now().Add(-time.Hour)),
		`401 {"title":"Unauthor401`)
	testkit.Equal(t, "a card that is not Remit's",
		send(request("ic_other"), fakes.StripeWebhookSecret, time.Now()), `200 {"approved":false}`)
	for range 2 {
		testkit.Equal(t, "the request, and its repeat", send(body, fakes.StripeWebhookSecret, time.Now()), `200 {"approved":true}`)
	}
	testkit.Equal(t, "its uses", testbed.Must(f.Root().Tokens(t.Context(), client.Filter{}, client.Page{})).Items[0].UsedMinor, 700)

	t.Run("public samples", func(t *testing.T) {
		sample := func(name string) string {
			text, err := os.ReadFile(testbed.Path("../shared/samples/stripe_" + name + ".json"))
			if err != nil {
				t.Skip("../shared/samples is absent")
			}
			return string(text)
		}
		event := func(kind, name string) string {
			return send(`{"type":"`+kind+`","data":{"object":`+sample(name)+`}}`, fakes.StripeWebhookSecret, time.Now())
		}
		testkit.Equal(t, "an event of another kind", send(sample("event"), fakes.StripeWebhookSecret, time.Now()), "200 {}")
		testkit.Equal(t, "a request", event("issuing_authorization.request", "issuing_authorization"), `200 {"approved":false}`)
		for kind, name := range map[string]string{
			"issuing_authorization.created": "issuing_authorization",
			"issuing_card.created":          "issuing_card", "issuing_dispute.created": "issuing_dispute",
			"issuing_cardholder.created": "issuing_cardholder", "issuing_transaction.created": "issuing_transaction",
		} {
			testkit.Equal(t, kind, event(kind, name), "200 {}")
		}
		testkit.Contains(t, f.CLI("exceptions"), "unauthorized_charge", "1.00 USD")
	})
}
