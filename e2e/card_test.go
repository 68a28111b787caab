package e2e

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

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

func (e errand) card(ceiling int64) *api.Card {
	return must(e.as(e.buyer).Card(e.t.Context(), e.token("card", ceiling).Nonce))
}

func (s *shop) swipe(card *api.Card, amount int64, overrule string) (id string, approved bool) {
	return s.stripe.Authorize(fakes.Swipe{Number: card.Number, NetworkID: networkID, Amount: amount, Overrule: overrule}, false)
}

func TestACardIsMadeOnceAndItsNumberIsStoredNowhere(t *testing.T) {
	s := startShop(t)
	e := s.open("JPY", 1000)
	nonce := e.token("card", 100).Nonce
	s.stripe.LoseReplies(1000)
	equal(t, "while Stripe's answers are lost", s.status(s.buyer.Secret, "POST /v1/spend-tokens/"+nonce+"/card", ""), http.StatusServiceUnavailable)
	s.Kill()
	s.stripe.LoseReplies(0)
	s.restart()
	card, again := must(s.as(s.buyer).Card(t.Context(), nonce)), must(s.as(s.buyer).Card(t.Context(), nonce))
	made := s.stripe.Cards()
	equal(t, "the cards", fmt.Sprint(len(made), " ", made[0].Limit, " ", made[0].Currency, " ", made[0].Status), "1 100 jpy active")
	equal(t, "the card", fmt.Sprint(card.Number, " ", card.CVC, " ", again.Number, " ", again.Replayed), made[0].Number+" 737 "+made[0].Number+" true")
	equal(t, "for an operator", s.status(s.RootKey, "POST /v1/spend-tokens/"+nonce+"/card", ""), http.StatusNotFound)

	_, checked := s.swipe(card, 0, "")
	id, approved := s.swipe(card, 100, "")
	equal(t, "a check of nothing, and then the purchase", checked && approved, true)
	s.stripe.Transact(id, "capture", -10000, true)
	testbed.Eventually(t, "10000 yen are flagged", func() bool { return e.kinds() == "over_ceiling" })
	e.comesTo("frozen 0 10000")
	s.sql("SELECT 1")
	equal(t, "stop", s.Stop(), nil)
	for _, secret := range []string{card.Number, fakes.StripeKey, fakes.StripeWebhookSecret} {
		equal(t, "a secret is on disk or in the output", s.onDisk(secret) || strings.Contains(s.Output(), secret), false)
	}
}

func TestACardsHoldFollowsWhatTheNetworkDoes(t *testing.T) {
	s := startShop(t)

	// An increment, two captures, a tip within the ceiling, a refund and its reversal.
	e := s.open("EUR", 1000)
	id, _ := s.swipe(e.card(1000), 600, "")
	equal(t, "increments", fmt.Sprint(s.stripe.Increment(id, 300), s.stripe.Increment(id, 101)), "true false")
	s.stripe.Transact(id, "capture", -500, true)
	e.comesTo("open 500 500")
	s.stripe.Transact(id, "capture", -450, true)
	s.stripe.End(id, "closed")
	e.comesTo("open 0 950")
	s.stripe.Transact(id, "refund", 200, false)
	e.comesTo("open 0 750")
	s.stripe.Transact(id, "refund", -200, false)
	e.comesTo("open 0 950")
	s.stripe.Transact(id, "capture", -10, false)
	e.comesTo("frozen 0 960")
	equal(t, "a forced capture", e.kinds(), "duplicate_charge")

	// What Stripe declines after all gives the use back. A reversal frees the hold, once the card is cancelled too.
	e = s.open("EUR", 1000)
	card := e.card(1000)
	s.swipe(card, 600, "decline")
	id, approved := s.swipe(card, 700, "")
	equal(t, "approved after a decline", approved, true)
	s.stripe.Down(true)
	s.cli("tokens", "revoke", card.Nonce)
	s.stripe.End(id, "reversed")
	e.stands("open 1000 0")
	s.stripe.Down(false)
	e.comesTo("open 0 0")

	// One that has expired can still be captured.
	e = s.open("EUR", 1000)
	card = e.card(1000)
	id, _ = s.swipe(card, 700, "")
	s.cli("tokens", "revoke", card.Nonce)
	s.stripe.End(id, "expired")
	e.stands("open 1000 0")
	s.stripe.Transact(id, "capture", -700, true)
	s.stripe.End(id, "closed")
	e.comesTo("open 0 700")

	// What Stripe approves without Remit is flagged at once if Remit would not have, and only once.
	e = s.open("EUR", 1000)
	id, _ = s.stripe.Authorize(fakes.Swipe{Number: e.card(1000).Number, NetworkID: otherNetworkID, Amount: 700, Overrule: "approve"}, false)
	e.comesTo("frozen 1000 0")
	s.stripe.Transact(id, "capture", -700, true)
	s.stripe.End(id, "closed")
	e.comesTo("frozen 0 700")
	equal(t, "its exceptions", e.kinds(), "merchant_mismatch")

	// A capture may be told of before its authorization.
	e = s.open("EUR", 1000)
	card = e.card(1000)
	s.stripe.Mute(true)
	id, _ = s.swipe(card, 700, "approve")
	s.stripe.Mute(false)
	s.stripe.Transact(id, "capture", -700, true)
	equal(t, "its use", must(s.root().Token(t.Context(), card.Nonce)).Uses, 1)
	e.comesTo("open 300 700")
	s.agreesWithClickHouse()
}

func TestThePollFindsWhatWebhooksMissAndStripeMockTakesEachRequest(t *testing.T) {
	s := startShop(t, noEngine, "REMIT_STRIPE_POLL=200ms")
	e := s.open("EUR", 1000)
	s.stripe.Mute(true)
	var ids []string
	for range 5 {
		id, _ := s.swipe(e.card(100), 70, "")
		ids = append(ids, id)
	}
	s.Kill()
	for _, id := range ids {
		s.stripe.Transact(id, "capture", -70, true)
		s.stripe.End(id, "closed")
	}
	s.stripe.Transact(ids[0], "refund", 5, false)
	s.restart()
	e.comesTo("open 0 345")
	equal(t, "its exceptions", e.kinds(), "")

	mock := must(stripemock.NewStubServer(must(stripemock.LoadFixtures(embedded.OpenAPIFixtures, "")), must(stripemock.LoadSpec(embedded.OpenAPISpec, "")), false, false))
	ask := func(sent fakes.Request) (int, string) {
		request, answer := httptest.NewRequest(sent.Method, sent.Target, strings.NewReader(sent.Body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+fakes.StripeKey)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		mock.HandleRequest(answer, request)
		return answer.Code, string(must(io.ReadAll(answer.Body)))
	}
	shapes := map[string]fakes.Request{}
	for _, sent := range s.stripe.Requests() {
		shapes[strings.Map(func(r rune) rune { return max(r, ':') }, sent.Method+sent.Target)[:min(len(sent.Target), 70)]] = sent
	}
	for _, sent := range shapes {
		status, answer := ask(sent)
		equal(t, fmt.Sprintf("stripe-mock on %v, saying %.200s", sent, answer), status, http.StatusOK)
	}
	contains(t, fmt.Sprint(shapes), "lifecycle_controls", "expand[0]=number", "status=canceled", "starting_after", "card=", "/v1/issuing/transactions")
	status, _ := ask(fakes.Request{Method: http.MethodPost, Target: "/v1/issuing/cards", Body: "type=virtual&currency=eur&merchant=x"})
	equal(t, "stripe-mock on an unknown field", status, http.StatusBadRequest)
}

func TestOnlyStripesOwnEventsCount(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("EUR", 1000)
	request := func(cardID string) string {
		return `{"type":"issuing_authorization.request","data":{"object":{"id":"iauth_x","card":{"id":"` + cardID + `"},"amount":0,` +
			`"merchant_data":{"network_id":"` + networkID + `"},"pending_request":{"amount":700,"currency":"eur"}}}}`
	}
	send := func(body, secret string, at time.Time) string {
		response, answer := s.send("", "POST /stripe/webhook", body, "Stripe-Signature", fakes.StripeSignature([]byte(body), secret, at))
		return fmt.Sprintf("%d %.18s", response.StatusCode, answer)
	}
	body := request(e.card(1000).CardID)
	contains(t, send(body, "other", time.Now())+send(body, fakes.StripeWebhookSecret, time.Now().Add(-time.Hour)), `401 {"title":"Unauthor401`)
	equal(t, "a card that is not Remit's", send(request("ic_other"), fakes.StripeWebhookSecret, time.Now()), `200 {"approved":false}`)
	for range 2 {
		equal(t, "the request, and its repeat", send(body, fakes.StripeWebhookSecret, time.Now()), `200 {"approved":true}`)
	}
	equal(t, "its uses", must(s.root().Tokens(t.Context(), client.Filter{}, client.Page{})).Items[0].UsedMinor, 700)

	t.Run("public samples", func(t *testing.T) {
		sample := func(name string) string {
			text, err := os.ReadFile("../../shared/samples/stripe_" + name + ".json")
			if err != nil {
				t.Skip("../shared/samples is absent")
			}
			return string(text)
		}
		event := func(kind, name string) string {
			return send(`{"type":"`+kind+`","data":{"object":`+sample(name)+`}}`, fakes.StripeWebhookSecret, time.Now())
		}
		equal(t, "an event of another kind", send(sample("event"), fakes.StripeWebhookSecret, time.Now()), "200 {}")
		equal(t, "a request", event("issuing_authorization.request", "issuing_authorization"), `200 {"approved":false}`)
		for kind, name := range map[string]string{
			"issuing_authorization.created": "issuing_authorization", "issuing_card.created": "issuing_card", "issuing_dispute.created": "issuing_dispute",
			"issuing_cardholder.created": "issuing_cardholder", "issuing_transaction.created": "issuing_transaction",
		} {
			equal(t, kind, event(kind, name), "200 {}")
		}
		contains(t, s.cli("exceptions"), "unauthorized_charge", "1.00 USD")
	})
}
