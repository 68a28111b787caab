package spending_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// exceptionKinds returns the kinds of the task's open exceptions, joined by spaces.
func exceptionKinds(task testkit.Task) string {
	var kinds []string
	for _, exception := range task.Exceptions() {
		kinds = append(kinds, string(exception.Kind))
	}
	return strings.Join(kinds, " ")
}

// checkPaymentsView checks that ClickHouse's payments view has each token as the issuer has it.
func checkPaymentsView(f *testkit.SpendingFixture) {
	f.T.Helper()
	var want []string
	for _, p := range testbed.Must(f.Root().Tokens(f.T.Context(), client.Filter{}, client.Page{Limit: 1000})).Items {
		want = append(want, fmt.Sprintf("%s,%s,%d,%d,%d", p.Nonce, p.Status, p.Uses, p.HeldMinor, p.SpentMinor))
	}
	got := f.SQL("SELECT nonce, status, uses, held_minor, spent_minor FROM payments")
	testkit.Equal(f.T, "rows of payments", len(strings.Fields(got)), len(want))
	testkit.Contains(f.T, got, want...)
}

func TestATokenIsThePolicyAndCanBeCheckedOffline(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("KWD", 50000)
	token := task.Token("direct", 18600, testkit.WithTTL("1h"))
	parts := strings.Split(token.Token, ".")
	testkit.Contains(t, string(testbed.Must(base64.RawURLEncoding.DecodeString(parts[0]))), `"typ":"remit-spend+jwt"`, `"alg":"EdDSA"`)
	payload := string(testbed.Must(base64.RawURLEncoding.DecodeString(parts[1])))
	testkit.Contains(t, payload, `"issuer":"acme-payments"`, `"subject":"run"`,
		`"tenant":"acme"`, `"rail":"direct"`, `"task_id":"`+task.ID, `"merchant_category":"office"`,
		`"merchant_id":"direct"`, `"amount_ceiling_minor":18600`, `"currency":"KWD"`, `"max_uses":1`, `"nonce":"`+token.Nonce)
	claims := testkit.Decode[api.SpendToken](payload)
	testkit.Equal(t, "the window, cut to max_token_ttl", claims.EXP-claims.NBF, 900)
	testkit.Equal(t, "the nonce's shape", regexp.MustCompile(`^[A-Z2-7]{26}$`).MatchString(token.Nonce), true)

	testbed.Must(f.Root().RotateSigningKey(t.Context()))
	verifier := client.NewOfflineVerifier(*testbed.Must(f.Root().JWKS(t.Context())))
	check := func(token string, charge client.Charge, at time.Time) api.Reason {
		verifier.Now = func() time.Time { return at }
		_, err := verifier.VerifyToken(t.Context(), token, charge)
		if refused, ok := errors.AsType[*client.TokenError](err); ok {
			return refused.Reason
		}
		return api.Reason(fmt.Sprint(err))
	}
	good := client.Charge{MerchantID: "direct", AmountMinor: 18600, Currency: "KWD"}
	forged := parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(payload, "18600", "98600", 1))) + "." + parts[2]
	testkit.Equal(t, "a good charge", check(token.Token, good, claims.NotBefore), "<nil>")
	testkit.Equal(t, "too soon", check(token.Token, good, claims.NotBefore.Add(-1)), api.ReasonNotYetValid)
	testkit.Equal(t, "at its end", check(token.Token, good, claims.NotAfter), api.ReasonExpired)
	testkit.Equal(t, "a forgery", check(forged, good, claims.NotBefore), api.ReasonBadToken)
	testkit.Equal(t, "more", check(token.Token, client.Charge{MerchantID: "direct", AmountMinor: 18601, Currency: "KWD"}, claims.NotBefore),
		api.ReasonOverCeiling)
	testkit.Equal(t, "another merchant",
		check(token.Token, client.Charge{MerchantID: "other", Currency: "KWD"}, claims.NotBefore), api.ReasonMerchantMismatch)
	testkit.Equal(t, "another currency",
		check(token.Token, client.Charge{MerchantID: "direct", Currency: "EUR"}, claims.NotBefore), api.ReasonCurrencyMismatch)
	_, err := verifier.Verify(t.Context(), token.Token, "", nil)
	testkit.Equal(t, "a token as a permit", err, client.ErrBadPermit)

	for _, bad := range []string{forged, "", "x.y.z", parts[0] + "." + parts[1] + "."} {
		testkit.Equal(t, "a bad token", testkit.Result(task.Redeem(&api.Decision{Token: bad}, 1, "o")), "bad_token")
	}
	testkit.Equal(t, "after the key was rotated", testkit.Result(task.Redeem(token, 18600, "o")), "accepted")
}

func TestNoWayOfAskingGetsPastABudget(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("EUR", 1000, func(r *api.TaskRequest) {
		r.MaxTokenMinor = new(int64(400))
		r.Merchants = []api.TaskMerchant{{MerchantID: "direct"}, {MerchantID: "other", BudgetMinor: new(int64(150))}}
	})
	in := func(currency string) func(*api.SpendRequest) {
		return func(r *api.SpendRequest) { r.Currency = currency }
	}
	testkit.Equal(t, "above one token's maximum", task.Ask("direct", 401), "ceiling_too_high")
	testkit.Equal(t, "a merchant of another task", task.Ask("card", 1), "merchant_not_allowed")
	testkit.Equal(t, "an unknown merchant", task.Ask("unknown", 1), "merchant_not_allowed")
	testkit.Equal(t, "another currency", task.Ask("direct", 1, in("JPY")), "currency_mismatch")
	testkit.Equal(t, "a currency that is not listed", task.Ask("direct", 1, in("USD")), "currency_mismatch")
	testkit.Equal(t, "within a merchant's budget", task.Ask("other", 100, in("eur")), "allow")
	testkit.Equal(t, "split past a merchant's budget", task.Ask("other", 51), "merchant_budget_exceeded")

	var allowed atomic.Int64
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			if task.Ask("direct", 100, func(r *api.SpendRequest) { r.RunID = fmt.Sprint("run-", i) }) == "allow" {
				allowed.Add(1)
			}
		})
	}
	group.Wait()
	testkit.Equal(t, "allowed of 50 at once", allowed.Load(), 9)
	f.Kill()
	f.Restart()
	task.CheckBalance("open 1000 0")
	testkit.Equal(t, "after a crash", task.Ask("direct", 1), "task_budget_exceeded")
	testkit.Contains(t, f.CLI("tasks", "show", task.ID), "other     1.50    1.00   0.00   0.50", "(all)     10.00   10.00  0.00   0.00")

	// The tenant's daily limit spans its tasks, and gets back what a token does not use.
	f.EditPolicy("approval_above_minor: 500, ", "")
	first, second := f.OpenTask("GBP", 5000), f.OpenTask("GBP", 5000)
	token := first.Token("direct", 1500)
	refused := testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), second.SpendRequest("direct", 501)))
	if time.Until(time.Now().Truncate(24*time.Hour).Add(24*time.Hour)) < 23*time.Hour+59*time.Minute {
		testkit.Equal(t, "past the day's ceiling", testkit.Verdict(refused)+" "+refused.Limit, "limit_reached max_per_tenant_day_minor")
	}
	first.Redeem(token, 1000, "o")
	testkit.Equal(t, "with what was left over", second.Ask("direct", 1000), "allow")

	shortLived := f.OpenTask("EUR", 10, func(r *api.TaskRequest) { r.ExpiresAt = time.Now().Add(2 * time.Second) })
	testkit.Equal(t, "a token outlasts its task",
		testbed.Must(f.Root().Token(t.Context(), shortLived.Token("direct", 5).Nonce)).NotAfter.After(time.Now().Add(2*time.Second)), false)
	shortLived.AwaitBalance("closed 0 0")
	testkit.Equal(t, "after the task", shortLived.Ask("direct", 1), "task_closed")
}

func TestAPurchaseIsAskedForOnceWhoeverRetriesIt(t *testing.T) {
	f := testkit.StartSpending(t, "REMIT_RETRY_WINDOW=1ms", testkit.NoEngine)
	task := f.OpenTask("EUR", 1000)
	request := task.SpendRequest("bank", 600)
	fresh := f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@2"})
	outsider := f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer"})
	claiming := request
	claiming.Agent.ID = "buyer"
	testkit.Equal(t, "a key that only claims to be the agent",
		testkit.Verdict(testbed.Must(f.As(outsider).RequestToken(t.Context(), claiming))), "unknown_task")

	var tokens sync.Map
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() { tokens.Store(testbed.Must(f.As(f.Buyer).Spend(t.Context(), request)).Token, true) })
	}
	group.Wait()
	token := testbed.Must(f.As(f.Buyer).Spend(t.Context(), request))
	for other := range tokens.Range {
		testkit.Equal(t, "the token of a retry", other, any(token.Token))
	}
	transfer := api.TransferRequest{AmountMinor: 500}
	paid := testbed.Must(f.As(f.Buyer).Transfer(t.Context(), token.Nonce, transfer))
	testkit.Equal(t, "a spender that was not given it",
		f.Status(fresh.Secret, "POST /v1/spend-tokens/"+token.Nonce+"/transfer", `{"amount_minor":500}`), http.StatusNotFound)
	denied := task.SpendRequest("direct", 501)
	testkit.Equal(t, "a denial", testkit.Verdict(testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), denied))), "task_budget_exceeded")

	testbed.Must(f.Root().RevokeKey(t.Context(), f.Buyer.KeyID))
	f.Restart()
	request.RunID = "after-a-restart"
	again := testbed.Must(f.As(fresh).Spend(t.Context(), request))
	testkit.Equal(t, "with a fresh key", fmt.Sprint(again.Token == token.Token, again.Replayed), "true true")
	repaid := testbed.Must(f.As(fresh).Transfer(t.Context(), token.Nonce, transfer))
	testkit.Equal(t, "its transfer", fmt.Sprint(repaid.RedemptionID == paid.RedemptionID, repaid.Replayed), "true true")
	task.CheckBalance("open 0 500")
	f.CLI("transfers", "cancel", token.Nonce)
	task.CheckBalance("open 0 0")
	testkit.Equal(t, "a denial, once there is room",
		testkit.Verdict(testbed.Must(f.As(fresh).RequestToken(t.Context(), denied))), "task_budget_exceeded")
	testkit.Equal(t, "a revoked token", testbed.Must(f.As(fresh).RequestToken(t.Context(), request)).Token, "")
	testkit.Equal(t, "to an outsider", testkit.Verdict(testbed.Must(f.As(outsider).RequestToken(t.Context(), request))), "unknown_task")

	request.AmountCeilingMinor++
	_, err := f.As(fresh).RequestToken(t.Context(), request)
	testkit.Contains(t, fmt.Sprint(err), "another purchase")
	request.TaskID = f.OpenTask("EUR", 1000).ID
	testkit.Equal(t, "the same id in another task", testbed.Must(f.As(fresh).Spend(t.Context(), request)).Nonce != token.Nonce, true)
}

func TestSplittingDoesNotAvoidAnApproval(t *testing.T) {
	f := testkit.StartSpending(t)
	task := f.OpenTask("GBP", 2000)
	ann := f.CreateKey(api.Grant{User: "ann", Scopes: []string{"approval:decide"}})
	vote := func(approvalID string, verdict api.VoteVerdict) {
		seen := testbed.Must(f.As(ann).Approval(t.Context(), approvalID))
		testbed.Must(f.As(ann).DecideApproval(t.Context(), approvalID,
			api.ApprovalDecision{Verdict: verdict, ArgumentsSHA256: seen.ArgumentsSHA256, Comment: "why?"}))
	}
	testkit.Equal(t, "up to the threshold", task.Ask("direct", 300)+" "+task.Ask("other", 200), "allow allow")
	request := task.SpendRequest("direct", 1)
	pending := testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), request))
	testkit.Equal(t, "past it", testkit.Verdict(pending)+pending.Token+pending.Nonce, "approval_required")
	f.Restart()
	second := f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer"})
	testkit.Equal(t, "asked again with another key",
		testbed.Must(f.As(second).RequestToken(t.Context(), request)).ApprovalID, pending.ApprovalID)
	testkit.Contains(t, f.CLI("approvals", "show", pending.ApprovalID),
		"Pay direct up to 0.01 GBP. That takes the task "+task.ID+" to 5.01 GBP.")
	full := testbed.Must(f.As(ann).ApprovalArguments(t.Context(), pending.ApprovalID))
	testkit.Equal(t, "the hash that is voted on", testbed.Must(api.ArgumentsSHA256(full.Arguments)), full.ArgumentsSHA256)
	task.CheckBalance("open 500 0")

	vote(pending.ApprovalID, api.VoteAsk)
	testkit.Equal(t, "the question", testbed.Must(f.As(f.Buyer).Wait(t.Context(), request.IntentID)).Question, "why?")
	testbed.Must(f.As(f.Buyer).Answer(t.Context(), request.IntentID, "stock is low"))
	waited := make(chan *api.Decision, 2)
	go func() { waited <- testbed.Must(f.As(f.Buyer).Wait(t.Context(), request.IntentID)) }()
	go func() { waited <- testbed.Must(f.As(second).Spend(t.Context(), request)) }()
	vote(pending.ApprovalID, api.VoteApprove)
	one := <-waited
	other := <-waited
	testkit.Equal(t, "both who waited have the one token",
		one.Token != "" && one.Token == other.Token && one.ApprovalID == pending.ApprovalID, true)
	task.CheckBalance("open 501 0")

	next := task.SpendRequest("direct", 1)
	vote(testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), next)).ApprovalID, api.VoteDeny)
	testkit.Equal(t, "the next, which is asked about too",
		testkit.Verdict(testbed.Must(f.As(f.Buyer).Wait(t.Context(), next.IntentID))), "approval_denied")
	testkit.Equal(t, "asked again", testkit.Verdict(testbed.Must(f.As(second).RequestToken(t.Context(), next))), "approval_denied")

	// An approval reserves no money, so the budget is checked again when it is used.
	large, larger := task.SpendRequest("direct", 1000), task.SpendRequest("direct", 1001)
	for _, each := range []api.SpendRequest{large, larger} {
		vote(testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), each)).ApprovalID, api.VoteApprove)
	}
	testkit.Equal(t, "two that fit only alone", testkit.Verdict(testbed.Must(f.As(f.Buyer).Wait(t.Context(), large.IntentID)))+" "+
		testkit.Verdict(testbed.Must(f.As(f.Buyer).Wait(t.Context(), larger.IntentID))), "allow task_budget_exceeded")

	trail := testbed.Must(f.As(f.Buyer).Run(t.Context(), "run", client.Page{}))
	testkit.Equal(t, "the trail", fmt.Sprint(len(trail.Calls), len(trail.Payments), trail.Payments[2].Nonce == one.Nonce), "6 4 true")
	testkit.Contains(t, f.CLI("runs", "show", "run"), "0.01 GBP to direct", "approved_by=ann", "approval_denied", one.Nonce)
	testkit.Equal(t, "purchases among other calls",
		f.SQL("SELECT (SELECT count() FROM tool_calls) + (SELECT count() FROM model_calls) + (SELECT count() FROM cost_daily)"), "0")
	testkit.Equal(t, "the approvals", f.SQL("SELECT cause, count() FROM approvals GROUP BY cause"), "spend,4")
}

func TestARedemptionIsJudgedOncePerOrder(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("JPY", 1000)
	token := task.Token("direct", 100, testkit.WithMaxUses(3))
	first := task.Redeem(token, 60, "a")
	task.CheckBalance("open 40 60")
	testkit.Equal(t, "past the ceiling of all uses", testkit.Result(task.Redeem(token, 41, "b")), "over_ceiling")
	freeze := testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{TaskID: task.ID}, Reason: "test"}))
	task.CheckBalance("frozen 40 60")
	testkit.Equal(t, "under a freeze", testkit.Result(task.Redeem(token, 1, "c"))+" "+task.Ask("direct", 1), "frozen frozen")
	testbed.Must(f.Root().Unfreeze(t.Context(), freeze.FreezeID))
	f.Restart()
	first.Replayed = true
	testkit.Equal(t, "a retry", *task.Redeem(token, 60, "a"), *first)
	testkit.Equal(t, "the retry of a refusal", testkit.Result(task.Redeem(token, 1, "c")), "frozen")
	testkit.Equal(t, "the other two",
		testkit.Result(task.Redeem(token, 10, "d"))+" "+testkit.Result(task.Redeem(token, 10, "e")), "accepted accepted")
	testkit.Equal(t, "a fourth", testkit.Result(task.Redeem(token, 10, "f")), "already_used")
	task.CheckBalance("open 0 80")

	body := func(merchant string, amount int, currency string) string {
		return fmt.Sprintf(`{"token":%q,"merchant_id":%q,"amount_minor":%d,"currency":%q,"use_id":"a"}`,
			token.Token, merchant, amount, currency)
	}
	testkit.Equal(t, "the same order for more",
		f.Status(f.Merchant.Secret, "POST /v1/redemptions", body("direct", 61, "JPY")), http.StatusConflict)
	testkit.Equal(t, "for a merchant that is not the key's",
		f.Status(f.Merchant.Secret, "POST /v1/redemptions", body("card", 1, "JPY")), http.StatusForbidden)
	testkit.Equal(t, "by the agent", f.Status(f.Buyer.Secret, "POST /v1/redemptions", body("direct", 1, "JPY")), http.StatusForbidden)
	testkit.Equal(t, "below zero", f.Status(f.Merchant.Secret, "POST /v1/redemptions", body("direct", -1, "JPY")),
		http.StatusUnprocessableEntity)
	token = task.Token("direct", 100)
	_, answer := f.Send(f.Merchant.Secret, "POST /v1/redemptions", body("other", 1, "JPY"))
	testkit.Contains(t, answer, "merchant_mismatch")
	_, answer = f.Send(f.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"direct"}}).Secret,
		"POST /v1/redemptions", body("direct", 1, "JPY"))
	testkit.Contains(t, answer, "bad_token")
	_, answer = f.Send(f.Merchant.Secret, "POST /v1/redemptions", strings.Replace(body("direct", 1, "EUR"), `"a"`, `"b"`, 1))
	testkit.Contains(t, answer, "currency_mismatch")
	testkit.Equal(t, "the order id that another merchant tried", testkit.Result(task.Redeem(token, 1, "a")), "accepted")
	testkit.Equal(t, "a card's token", testkit.Result(task.Redeem(task.Token("card", 1), 1, "a")), "wrong_rail")
	testkit.Equal(t, "a card for this token",
		testbed.Must(f.As(f.Buyer).Card(t.Context(), task.Token("direct", 1).Nonce)).Reason, api.ReasonWrongRail)
}

func TestOnlyAnOperatorOpensATaskAndOnlyItsTenantSeesIt(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine, "REMIT_PAYMENT_MEMORY=1s")
	both := f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer", Scopes: []string{"admin:tasks"}})
	outsider := f.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:tasks", "admin:reconcile", "admin:audit"}})
	const good = `{"task_id":"t","tenant":"acme","spenders":["agent:buyer"],"currency":"EUR","budget_minor":100}`
	testkit.Equal(t, "by the agent", f.Status(f.Buyer.Secret, "POST /v1/tasks", good), http.StatusForbidden)
	testkit.Equal(t, "by another tenant", f.Status(outsider.Secret, "POST /v1/tasks", good), http.StatusForbidden)
	testkit.Equal(t, "for itself",
		f.Status(both.Secret, "POST /v1/tasks", strings.Replace(good, "agent:buyer", both.KeyID, 1)), http.StatusForbidden)
	for _, change := range [][2]string{
		{"100", "0"}, {"100", "1.5"}, {"100", "9223372036854775807"}, {"EUR", "ABC"},
		{"agent:buyer", "buyer"}, {"agent:buyer", "agent:"}, {`"t"`, `".."`},
		{"agent:buyer", outsider.KeyID}, {"}", `,"merchants":[]}`},
		{"}", `,"merchants":[{"merchant_id":"typo"}]}`}, {"}", `,"expires_at":"2020-01-01T00:00:00Z"}`},
	} {
		testkit.Equal(t, change[1], f.Status(f.RootKey, "POST /v1/tasks", strings.Replace(good, change[0], change[1], 1)),
			http.StatusUnprocessableEntity)
	}
	f.CLI("tasks", "open", "t", "--tenant", "acme", "--spender", "agent:buyer", "--currency", "eur", "--budget-minor", "100")
	testkit.Equal(t, "a retry", f.Status(f.RootKey, "POST /v1/tasks", good), http.StatusCreated)
	testkit.Equal(t, "a larger budget", f.Status(f.RootKey, "POST /v1/tasks", strings.Replace(good, "100", "101", 1)), http.StatusConflict)

	task := testkit.Task{SpendingFixture: f, ID: "t", Currency: "EUR"}
	nonce := task.UseToken(10, 10)
	testkit.Equal(t, "its spender looks", f.Status(f.Buyer.Secret, "GET /v1/tasks/t", ""), http.StatusOK)
	testkit.Equal(t, "its spender closes it", f.Status(f.Buyer.Secret, "DELETE /v1/tasks/t", ""), http.StatusForbidden)
	for _, request := range []string{
		"GET /v1/tasks/t", "DELETE /v1/tasks/t", "GET /v1/spend-tokens/" + nonce, "DELETE /v1/spend-tokens/" + nonce,
	} {
		testkit.Equal(t, request, f.Status(outsider.Secret, request, ""), http.StatusNotFound)
	}
	reached := testbed.Must(f.As(outsider).Reconcile(t.Context(), api.Settlements{Rail: api.RailDirect, Records: []api.Settlement{
		{SettlementID: "s", TaskID: "t", Nonce: nonce, AmountMinor: 99, Currency: "EUR"},
	}}))
	testkit.Equal(t, "another tenant's record", testkit.ImportCounts(reached), "1 0 0 1")
	task.CheckBalance("open 0 10")
	for _, path := range []string{"tasks", "spend-tokens", "transfers"} {
		_, listed := f.Send(outsider.Secret, "GET /v1/"+path, "")
		testkit.Contains(t, listed, `"items":[]`)
		testkit.Equal(t, "the agent lists "+path, f.Status(f.Buyer.Secret, "GET /v1/"+path, ""), http.StatusForbidden)
	}
	testkit.Contains(t, f.CLI("tasks")+f.CLI("tokens", "list", "--task", "t"), "acme    t     open", nonce)

	f.CLI("tasks", "close", "t")
	testbed.Eventually(t, "the task is forgotten", func() bool { return f.Status(f.RootKey, "GET /v1/tasks/t", "") == http.StatusNotFound })
	f.Restart()
	testkit.Equal(t, "its token", f.Status(f.RootKey, "GET /v1/spend-tokens/"+nonce, ""), http.StatusNotFound)
	testkit.Equal(t, "its id, used again", f.Status(f.RootKey, "POST /v1/tasks", good), http.StatusCreated)
	task.CheckBalance("open 0 0")
}
