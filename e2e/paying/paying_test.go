package paying_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	prices      = "200 GET /prices"
	unconfirmed = "PaymentUnconfirmed"
)

// scenario is what every client must do alike.
type scenario struct {
	name string
	// tokens is how many tokens the task has at the end, and spent what the chain has charged it. Nothing stays held.
	tokens, spent int
	play          func(s *scene)
}

var scenarios = []scenario{
	{"each request is paid at the price that Remit takes", 3, 3 * price, func(s *scene) {
		s.get("/free", "200 GET /free")
		paid := s.get("/prices?symbol=ACME", prices)
		s.get("/prices?symbol=ACME", prices)
		s.newPayer(payerOptions{Memo: "Preise für Q1", OrderReference: "PO-7"})
		s.get("/prices", prices)
		token, described := s.tokens()[0], s.tokens()[2]
		testkit.Equal(s.t, "the default memo", token.Memo, "GET 127.0.0.1/prices")
		testkit.Equal(s.t, "the caller's memo", described.Memo+", "+described.OrderReference, "Preise für Q1, PO-7")
		testkit.Equal(s.t, "the ceiling", token.AmountCeilingMinor, price)
		testkit.Equal(s.t, "the callback", fmt.Sprint(paid.Payments), fmt.Sprint([]payment{{token.IntentID, token.Nonce, "x402", price}}))
		testkit.Equal(s.t, "the URL", paid.URL, s.shop.URL+"/prices?symbol=ACME")
	}},
	{"a body that can be read only once is sent twice", 1, price, func(s *scene) {
		s.expect(request{Method: "POST", URL: "/prices", Body: "é", Repeat: 100_000}, "200 POST /prices "+strings.Repeat("é", 100_000))
		s.expect(request{Method: "POST", URL: "/prices", Body: "x", Repeat: 64<<20 + 1}, "NotPaid body_too_large")
	}},
	{"a 402 without a challenge of version 2 is returned", 0, 0, func(s *scene) {
		for _, body := range []string{"Your plan has ended.", `{"x402Version":1,"accepts":[]}`} {
			s.shop.once("/prices", answer(http.StatusPaymentRequired, body))
			s.get("/prices", "402 "+body)
		}
		s.shop.once("/prices", answer(http.StatusForbidden, "no", "Payment-Required", fakes.Challenge(testkit.PayTo, price)))
		s.get("/prices", "403 no")
		s.shop.once("paid", answer(http.StatusPaymentRequired, "again", "Payment-Required", fakes.Challenge(testkit.PayTo, price)))
		s.get("/prices", "402 again", "Payment-Signature", "the caller's own")
	}},
	{"a challenge that cannot be paid gets no token", 0, 0, func(s *scene) {
		s.get("/to-another-address", "NotPaid merchant_mismatch")
		s.get("/on-another-network", "NotPaid wrong_rail")
		s.get(s.stranger.URL+"/prices", "NotPaid unknown_origin")
		for _, challenge := range []string{"no base64 \xff", base64.StdEncoding.EncodeToString([]byte(`{"x402Version":1,"accepts":[{}]}`))} {
			s.shop.once("/prices", answer(http.StatusPaymentRequired, "", "Payment-Required", challenge))
			s.get("/prices", "NotPaid bad_challenge")
		}
		for merchant, reason := range map[string]string{"rogue": "merchant_not_allowed", "bank": "wrong_rail"} {
			s.newPayer(payerOptions{Merchants: map[string]string{s.shop.URL: merchant}})
			s.get("/prices", "NotPaid "+reason)
		}
		s.newPayer(payerOptions{MaxPriceMinor: price - 1})
		testkit.Contains(s.t, s.get("/prices", "NotPaid price_too_high").Message, "1000", "999")
	}},
	{"a denial is raised, and is not repeated to the next request", 1, price, func(s *scene) {
		s.newPayer(payerOptions{TaskID: s.OpenTask("USDC", price-1).ID})
		s.get("/prices", "Denied task_budget_exceeded")
		s.newPayer(payerOptions{})
		s.voteOnNextApproval(testkit.Deny)
		s.get("/report", "Denied approval_denied")
		second := s.voteOnNextApproval(testkit.Deny)
		s.get("/report", "Denied approval_denied")
		testkit.Equal(s.t, "the second approval was pending", second.Status, api.ApprovalPending)
		s.get("/prices", prices)
	}},
	{"it waits for an approval", 1, reportPrice, func(s *scene) {
		approval := s.voteOnNextApproval(testkit.Approve)
		s.get("/report?key=canary", "200 GET /report")
		shown := string(testbed.Must(json.Marshal(approval)))
		testkit.Contains(s.t, shown, "GET 127.0.0.1/report")
		testkit.Equal(s.t, "the approver sees the query", strings.Contains(shown, "canary"), false)
	}},
	{"the retry of a request that gave up waiting gets the same approval", 1, reportPrice, func(s *scene) {
		approval := s.voteOnNextApproval(api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "why?"})
		s.get("/report", "cancelled")
		s.vote(approval, testkit.Approve)
		s.get("/report", "200 GET /report")
	}},
	{"a token that Remit will not sign for is revoked", 1, 0, func(s *scene) {
		s.remit.once("/x402", answer(http.StatusOK, `{"result":"refused","reason":"frozen","message":"It is frozen."}`))
		s.get("/prices", "NotPaid frozen")
		testkit.Equal(s.t, "the token", s.tokens()[0].Status, api.PaymentRevoked)
	}},
	{"lost answers from Remit lead to one payment", 1, price, func(s *scene) {
		for _, step := range []string{"/quote", "/spend-tokens", "/x402"} {
			s.remit.once(step, afterServing(dropConnection))
		}
		s.get("/prices", prices)
	}},
	{"a merchant that settles and then fails is not paid again", 4, 4 * price, func(s *scene) {
		for n, failure := range []fault{dropConnection, breakOffBody, answer(http.StatusPaymentRequired, "{}"), redirectTo("/prices")} {
			s.shop.once("paid", afterServing(failure))
			path := fmt.Sprint("/prices?page=", n)
			first := s.get(path, unconfirmed)
			testkit.Equal(s.t, "the nonce", first.Payment.Nonce, s.tokens()[n].Nonce)
			testkit.Contains(s.t, first.Message, first.Payment.Nonce)
			retry := s.get(path, unconfirmed)
			testkit.Equal(s.t, "the retry's payment", retry.Payment, first.Payment)
			testkit.Contains(s.t, retry.Message, `another 402, which says "invalid_exact_evm_`)
		}
		signatures := s.shop.received("Payment-Signature")
		testkit.Equal(s.t, "signatures sent, and different ones", fmt.Sprint(len(signatures), len(slices.Compact(signatures))), "8 4")
	}},
	{"a retry pays with the signature that the merchant did not settle", 2, 2 * price, func(s *scene) {
		upload := request{Method: "POST", URL: "/prices", Body: "a file", Form: true, Headers: map[string]string{"X-Answer-With": "503"}}
		s.shop.once("paid", dropConnection)
		first := s.expect(upload, unconfirmed)
		s.expect(request{Method: "POST", URL: "/prices", Body: "another body"}, "200 POST /prices another body")
		s.shop.once("paid", afterServing(answer(http.StatusServiceUnavailable, "busy")))
		s.expect(upload, "503 busy")
		upload.Headers["X-Answer-With"] = "204"
		testkit.Equal(s.t, "the payment", s.expect(upload, "204").Payments[0], first.Payment)
	}},
	{"an id makes a request a retry, even in another process", 2, 2 * price, func(s *scene) {
		s.shop.once("paid", dropConnection)
		first := s.get("/prices", unconfirmed)
		s.newPayer(payerOptions{})
		s.get("/prices", prices, client.IntentIDHeader, first.Payment.IntentID)
		s.get("/prices", unconfirmed, client.IntentIDHeader, first.Payment.IntentID)
		s.get("/report", "Problem conflict", client.IntentIDHeader, first.Payment.IntentID)

		// The id is the start of the SHA-256 of "x402\norder 7", in every client.
		paid := s.get("/prices", prices, "Idempotency-Key", "order 7")
		testkit.Equal(s.t, "the intent id", paid.Payments[0].IntentID, "x402-0292a488e17f73c0af16a9e4ee1c716b")
		s.newPayer(payerOptions{})
		s.get("/prices", unconfirmed, "Idempotency-Key", "order 7")
		testkit.Equal(s.t, "requests that passed the key on", len(s.shop.received("Idempotency-Key")), 4)
	}},
	{"a retry whose challenge has changed is told of the first signature", 1, price, func(s *scene) {
		s.shop.once("paid", dropConnection)
		first := s.get("/prices", unconfirmed)
		s.shop.once("/prices", answer(http.StatusPaymentRequired, "", "Payment-Required", fakes.Challenge(testkit.PayTo, price)))
		changed := s.get("/prices", unconfirmed)
		testkit.Equal(s.t, "the payment", changed.Payment, first.Payment)
		testkit.Equal(s.t, "signatures sent", len(changed.Payments), 0)
		s.get("/prices", prices)
	}},
	{"a redirect within the merchant is paid, and one from it gets no signature", 2, 2 * price, func(s *scene) {
		s.shop.once("/old", redirectTo("/prices"))
		testkit.Equal(s.t, "the URL", s.get("/old", prices).URL, s.shop.URL+"/prices")
		s.shop.once("paid", afterServing(redirectTo(s.stranger.URL+"/download")))
		s.expect(request{Method: "POST", URL: "/prices", Body: "query", Headers: map[string]string{client.IntentIDHeader: "mine"}}, "200 GET /download")
	}},
	{"a redirect from another origin is not paid", 0, 0, func(s *scene) {
		s.stranger.once("/link", redirectTo(s.shop.URL+"/prices"))
		s.get(s.stranger.URL+"/link", "NotPaid redirected", client.IntentIDHeader, "mine")
		s.shop.once("/link", redirectTo(s.stranger.URL+"/link"))
		s.stranger.once("/link", redirectTo(s.shop.URL+"/prices"))
		s.get("/link", "NotPaid redirected")
		s.shop.once("/link", redirectTo(s.stranger.URL+"/prices"))
		s.get("/link", "NotPaid unknown_origin")
	}},
}

func TestEveryClientPaysTheOfficialMerchantOnce(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Python and Node.js")
	m := startMarket(t)
	buyers := map[string]buyer{
		"go":          new(goBuyer).do,
		"fetch":       startBuyer(t, "node", "testdata/buyer.js"),
		"httpx":       startBuyer(t, "python3", "testdata/buyer.py", "httpx"),
		"httpx-async": startBuyer(t, "python3", "testdata/buyer.py", "httpx-async"),
		"requests":    startBuyer(t, "python3", "testdata/buyer.py", "requests"),
	}
	var spent atomic.Int64
	var running sync.WaitGroup
	for name, buy := range buyers {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				for _, each := range scenarios {
					t.Run(each.name, func(t *testing.T) {
						defer failOnPanic(t)
						each.check(m.newScene(t, buy))
						spent.Add(int64(each.spent))
					})
				}
			})
		})
	}
	running.Wait()

	var moved int64
	for _, amount := range m.Chain.Amounts() {
		moved += amount
	}
	testkit.Equal(t, "what left the wallet", moved, spent.Load())
	testkit.Equal(t, "exceptions", len(testbed.Must(m.Root().Exceptions(t.Context(), client.Filter{}, client.Page{})).Items), 0)
}

// check plays the scenario, and then checks the books and what must never leave the payer.
func (each scenario) check(s *scene) {
	each.play(s)
	testkit.Equal(s.t, "tokens", len(s.tokens()), each.tokens)
	want := fmt.Sprint("open 0 ", each.spent)
	testbed.Eventually(s.t, "the task is "+want, func() bool { return s.task.Balance() == want })
	leaked := s.stranger.received("Payment-Signature")
	for _, name := range []string{"Authorization", client.IntentIDHeader} {
		leaked = slices.Concat(leaked, s.shop.received(name), s.stranger.received(name))
	}
	testkit.Equal(s.t, "headers that leaked", strings.Join(leaked, " "), "")
}

// failOnPanic fails only the scenario that panicked. The panic would otherwise stop the servers under the other buyers,
// whose failures would then hide it.
func failOnPanic(t *testing.T) {
	if cause := recover(); cause != nil {
		t.Errorf("%v\n%s", cause, debug.Stack())
	}
}
