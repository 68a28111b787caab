package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestATokenIsThePolicyAndCanBeCheckedOffline(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("KWD", 50000)
	token := e.token("direct", 18600, lasting("1h"))
	parts := strings.Split(token.Token, ".")
	contains(t, string(must(base64.RawURLEncoding.DecodeString(parts[0]))), `"typ":"remit-spend+jwt"`, `"alg":"EdDSA"`)
	payload := string(must(base64.RawURLEncoding.DecodeString(parts[1])))
	contains(t, payload, `"issuer":"acme-payments"`, `"subject":"run"`, `"tenant":"acme"`, `"rail":"direct"`, `"task_id":"`+e.id, `"merchant_category":"office"`,
		`"merchant_id":"direct"`, `"amount_ceiling_minor":18600`, `"currency":"KWD"`, `"max_uses":1`, `"nonce":"`+token.Nonce)
	claims := decode[api.SpendToken](payload)
	equal(t, "the window, cut to max_token_ttl", claims.EXP-claims.NBF, 900)
	equal(t, "the nonce's shape", regexp.MustCompile(`^[A-Z2-7]{26}$`).MatchString(token.Nonce), true)

	must(s.root().RotateSigningKey(t.Context()))
	verifier := client.NewOfflineVerifier(*must(s.root().JWKS(t.Context())))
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
	equal(t, "a good charge", check(token.Token, good, claims.NotBefore), "<nil>")
	equal(t, "too soon", check(token.Token, good, claims.NotBefore.Add(-1)), api.ReasonNotYetValid)
	equal(t, "at its end", check(token.Token, good, claims.NotAfter), api.ReasonExpired)
	equal(t, "a forgery", check(forged, good, claims.NotBefore), api.ReasonBadToken)
	equal(t, "more", check(token.Token, client.Charge{MerchantID: "direct", AmountMinor: 18601, Currency: "KWD"}, claims.NotBefore), api.ReasonOverCeiling)
	equal(t, "another merchant", check(token.Token, client.Charge{MerchantID: "other", Currency: "KWD"}, claims.NotBefore), api.ReasonMerchantMismatch)
	equal(t, "another currency", check(token.Token, client.Charge{MerchantID: "direct", Currency: "EUR"}, claims.NotBefore), api.ReasonCurrencyMismatch)
	_, err := verifier.Verify(t.Context(), token.Token, "", nil)
	equal(t, "a token as a permit", err, client.ErrBadPermit)

	for _, bad := range []string{forged, "", "x.y.z", parts[0] + "." + parts[1] + "."} {
		equal(t, "a bad token", result(e.redeem(&api.Decision{Token: bad}, 1, "o")), "bad_token")
	}
	equal(t, "after the key was rotated", result(e.redeem(token, 18600, "o")), "accepted")
}

func TestNoWayOfAskingGetsPastABudget(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("EUR", 1000, func(r *api.TaskRequest) {
		r.MaxTokenMinor, r.Merchants = new(int64(400)), []api.TaskMerchant{{MerchantID: "direct"}, {MerchantID: "other", BudgetMinor: new(int64(150))}}
	})
	in := func(currency string) func(*api.SpendRequest) {
		return func(r *api.SpendRequest) { r.Currency = currency }
	}
	equal(t, "above one token's most", e.ask("direct", 401), "ceiling_too_high")
	equal(t, "a merchant of another task", e.ask("card", 1), "merchant_not_allowed")
	equal(t, "a merchant of nobody's", e.ask("stranger", 1), "merchant_not_allowed")
	equal(t, "another currency", e.ask("direct", 1, in("JPY")), "currency_mismatch")
	equal(t, "a currency that is not listed", e.ask("direct", 1, in("USD")), "currency_mismatch")
	equal(t, "within a merchant's budget", e.ask("other", 100, in("eur")), "allow")
	equal(t, "split past a merchant's budget", e.ask("other", 51), "merchant_budget_exceeded")

	var allowed atomic.Int64
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			if e.ask("direct", 100, func(r *api.SpendRequest) { r.RunID = fmt.Sprint("run-", i) }) == "allow" {
				allowed.Add(1)
			}
		})
	}
	group.Wait()
	equal(t, "allowed of 50 at once", allowed.Load(), 9)
	s.Kill()
	s.restart()
	e.stands("open 1000 0")
	equal(t, "after a crash", e.ask("direct", 1), "task_budget_exceeded")
	contains(t, s.cli("tasks", "show", e.id), "other     1.50    1.00   0.00   0.50", "(all)     10.00   10.00  0.00   0.00")

	// The tenant's day spans its tasks, and gets back what a token leaves.
	s.change("approval_above_minor: 500, ", "")
	first, second := s.open("GBP", 5000), s.open("GBP", 5000)
	token := first.token("direct", 1500)
	refused := must(s.as(s.buyer).RequestToken(t.Context(), second.request("direct", 501)))
	if time.Until(time.Now().Truncate(24*time.Hour).Add(24*time.Hour)) < 23*time.Hour+59*time.Minute {
		equal(t, "past the day's ceiling", verdict(refused)+" "+refused.Limit, "limit_reached max_per_tenant_day_minor")
	}
	first.redeem(token, 1000, "o")
	equal(t, "with what was left over", second.ask("direct", 1000), "allow")

	brief := s.open("EUR", 10, func(r *api.TaskRequest) { r.ExpiresAt = time.Now().Add(2 * time.Second) })
	equal(t, "a token outlasts its task", must(s.root().Token(t.Context(), brief.token("direct", 5).Nonce)).NotAfter.After(time.Now().Add(2*time.Second)), false)
	brief.comesTo("closed 0 0")
	equal(t, "after the task", brief.ask("direct", 1), "task_closed")
}

func TestAPurchaseIsAskedForOnceWhoeverRetriesIt(t *testing.T) {
	s := startShop(t, "REMIT_RETRY_WINDOW=1ms", noEngine)
	e := s.open("EUR", 1000)
	request, fresh := e.request("bank", 600), s.key(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@2"})
	outsider := s.key(api.Grant{Tenant: "acme", Role: "buyer"})
	claiming := request
	claiming.Agent.ID = "buyer"
	equal(t, "a key that only claims to be the agent", verdict(must(s.as(outsider).RequestToken(t.Context(), claiming))), "unknown_task")

	var tokens sync.Map
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() { tokens.Store(must(s.as(s.buyer).Spend(t.Context(), request)).Token, true) })
	}
	group.Wait()
	token := must(s.as(s.buyer).Spend(t.Context(), request))
	for other := range tokens.Range {
		equal(t, "the token of a retry", other, any(token.Token))
	}
	transfer := api.TransferRequest{AmountMinor: 500}
	paid := must(s.as(s.buyer).Transfer(t.Context(), token.Nonce, transfer))
	equal(t, "a spender that was not given it", s.status(fresh.Secret, "POST /v1/spend-tokens/"+token.Nonce+"/transfer", `{"amount_minor":500}`), http.StatusNotFound)
	denied := e.request("direct", 501)
	equal(t, "a denial", verdict(must(s.as(s.buyer).RequestToken(t.Context(), denied))), "task_budget_exceeded")

	must(s.root().RevokeKey(t.Context(), s.buyer.KeyID))
	s.restart()
	request.RunID = "after-a-restart"
	again := must(s.as(fresh).Spend(t.Context(), request))
	equal(t, "with a fresh key", fmt.Sprint(again.Token == token.Token, again.Replayed), "true true")
	repaid := must(s.as(fresh).Transfer(t.Context(), token.Nonce, transfer))
	equal(t, "its transfer", fmt.Sprint(repaid.RedemptionID == paid.RedemptionID, repaid.Replayed), "true true")
	e.stands("open 0 500")
	s.cli("transfers", "cancel", token.Nonce)
	e.stands("open 0 0")
	equal(t, "a denial, once there is room", verdict(must(s.as(fresh).RequestToken(t.Context(), denied))), "task_budget_exceeded")
	equal(t, "a revoked token", must(s.as(fresh).RequestToken(t.Context(), request)).Token, "")
	equal(t, "to an outsider", verdict(must(s.as(outsider).RequestToken(t.Context(), request))), "unknown_task")

	request.AmountCeilingMinor++
	_, err := s.as(fresh).RequestToken(t.Context(), request)
	contains(t, fmt.Sprint(err), "another purchase")
	request.TaskID = s.open("EUR", 1000).id
	equal(t, "the same id in another task", must(s.as(fresh).Spend(t.Context(), request)).Nonce != token.Nonce, true)
}

func TestSplittingDoesNotAvoidAnApproval(t *testing.T) {
	s := startShop(t)
	e, ann := s.open("GBP", 2000), s.key(api.Grant{User: "ann", Scopes: []string{"approval:decide"}})
	say := func(approvalID string, verdict api.VoteVerdict) {
		seen := must(s.as(ann).Approval(t.Context(), approvalID))
		must(s.as(ann).DecideApproval(t.Context(), approvalID, api.ApprovalDecision{Verdict: verdict, ArgumentsSHA256: seen.ArgumentsSHA256, Comment: "why?"}))
	}
	equal(t, "up to the threshold", e.ask("direct", 300)+" "+e.ask("other", 200), "allow allow")
	request := e.request("direct", 1)
	pending := must(s.as(s.buyer).RequestToken(t.Context(), request))
	equal(t, "past it", verdict(pending)+pending.Token+pending.Nonce, "approval_required")
	s.restart()
	second := s.key(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer"})
	equal(t, "asked again with another key", must(s.as(second).RequestToken(t.Context(), request)).ApprovalID, pending.ApprovalID)
	contains(t, s.cli("approvals", "show", pending.ApprovalID), "Pay direct up to 0.01 GBP. That takes the task "+e.id+" to 5.01 GBP.")
	whole := must(s.as(ann).ApprovalArguments(t.Context(), pending.ApprovalID))
	equal(t, "the hash that is voted on", must(api.ArgumentsSHA256(whole.Arguments)), whole.ArgumentsSHA256)
	e.stands("open 500 0")

	say(pending.ApprovalID, api.VoteAsk)
	equal(t, "the question", must(s.as(s.buyer).Wait(t.Context(), request.IntentID)).Question, "why?")
	must(s.as(s.buyer).Answer(t.Context(), request.IntentID, "stock is low"))
	waited := make(chan *api.Decision, 2)
	go func() { waited <- must(s.as(s.buyer).Wait(t.Context(), request.IntentID)) }()
	go func() { waited <- must(s.as(second).Spend(t.Context(), request)) }()
	say(pending.ApprovalID, api.VoteApprove)
	one, other := <-waited, <-waited
	equal(t, "both who waited have the one token", one.Token != "" && one.Token == other.Token && one.ApprovalID == pending.ApprovalID, true)
	e.stands("open 501 0")

	next := e.request("direct", 1)
	say(must(s.as(s.buyer).RequestToken(t.Context(), next)).ApprovalID, api.VoteDeny)
	equal(t, "the next, which is asked about too", verdict(must(s.as(s.buyer).Wait(t.Context(), next.IntentID))), "approval_denied")
	equal(t, "asked again", verdict(must(s.as(second).RequestToken(t.Context(), next))), "approval_denied")

	// A grant holds nothing, so the budget is looked at again.
	large, larger := e.request("direct", 1000), e.request("direct", 1001)
	for _, each := range []api.SpendRequest{large, larger} {
		say(must(s.as(s.buyer).RequestToken(t.Context(), each)).ApprovalID, api.VoteApprove)
	}
	equal(t, "two that fit only alone", verdict(must(s.as(s.buyer).Wait(t.Context(), large.IntentID)))+" "+
		verdict(must(s.as(s.buyer).Wait(t.Context(), larger.IntentID))), "allow task_budget_exceeded")

	trail := must(s.as(s.buyer).Run(t.Context(), "run", client.Page{}))
	equal(t, "the trail", fmt.Sprint(len(trail.Calls), len(trail.Payments), trail.Payments[2].Nonce == one.Nonce), "6 4 true")
	contains(t, s.cli("runs", "show", "run"), "0.01 GBP to direct", "approved_by=ann", "approval_denied", one.Nonce)
	equal(t, "purchases among other calls", s.sql("SELECT (SELECT count() FROM tool_calls) + (SELECT count() FROM model_calls) + (SELECT count() FROM cost_daily)"), "0")
	equal(t, "the approvals", s.sql("SELECT cause, count() FROM approvals GROUP BY cause"), "spend,4")
}

func TestARedemptionIsJudgedOncePerOrder(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("JPY", 1000)
	token := e.token("direct", 100, usable(3))
	first := e.redeem(token, 60, "a")
	e.stands("open 40 60")
	equal(t, "past the ceiling of all uses", result(e.redeem(token, 41, "b")), "over_ceiling")
	freeze := must(s.root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{TaskID: e.id}, Reason: "test"}))
	e.stands("frozen 40 60")
	equal(t, "under a freeze", result(e.redeem(token, 1, "c"))+" "+e.ask("direct", 1), "frozen frozen")
	must(s.root().Unfreeze(t.Context(), freeze.FreezeID))
	s.restart()
	first.Replayed = true
	equal(t, "a retry", *e.redeem(token, 60, "a"), *first)
	equal(t, "the retry of a refusal", result(e.redeem(token, 1, "c")), "frozen")
	equal(t, "the other two", result(e.redeem(token, 10, "d"))+" "+result(e.redeem(token, 10, "e")), "accepted accepted")
	equal(t, "a fourth", result(e.redeem(token, 10, "f")), "already_used")
	e.stands("open 0 80")

	body := func(merchant string, amount int, currency string) string {
		return fmt.Sprintf(`{"token":%q,"merchant_id":%q,"amount_minor":%d,"currency":%q,"use_id":"a"}`, token.Token, merchant, amount, currency)
	}
	equal(t, "the same order for more", s.status(s.merchant.Secret, "POST /v1/redemptions", body("direct", 61, "JPY")), http.StatusConflict)
	equal(t, "for a merchant that is not the key's", s.status(s.merchant.Secret, "POST /v1/redemptions", body("card", 1, "JPY")), http.StatusForbidden)
	equal(t, "by the agent", s.status(s.buyer.Secret, "POST /v1/redemptions", body("direct", 1, "JPY")), http.StatusForbidden)
	equal(t, "below zero", s.status(s.merchant.Secret, "POST /v1/redemptions", body("direct", -1, "JPY")), http.StatusUnprocessableEntity)
	token = e.token("direct", 100)
	_, answer := s.send(s.merchant.Secret, "POST /v1/redemptions", body("other", 1, "JPY"))
	contains(t, answer, "merchant_mismatch")
	_, answer = s.send(s.key(api.Grant{Tenant: "globex", Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"direct"}}).Secret,
		"POST /v1/redemptions", body("direct", 1, "JPY"))
	contains(t, answer, "bad_token")
	_, answer = s.send(s.merchant.Secret, "POST /v1/redemptions", strings.Replace(body("direct", 1, "EUR"), `"a"`, `"b"`, 1))
	contains(t, answer, "currency_mismatch")
	equal(t, "the order id that another merchant tried", result(e.redeem(token, 1, "a")), "accepted")
	equal(t, "a card's token", result(e.redeem(e.token("card", 1), 1, "a")), "wrong_rail")
	equal(t, "a card for this token", must(s.as(s.buyer).Card(t.Context(), e.token("direct", 1).Nonce)).Reason, api.ReasonWrongRail)
}

func TestOnlyAnOperatorOpensATaskAndOnlyItsTenantSeesIt(t *testing.T) {
	s := startShop(t, noEngine, "REMIT_PAYMENT_MEMORY=1s")
	both := s.key(api.Grant{Tenant: "acme", Role: "buyer", Scopes: []string{"admin:tasks"}})
	stranger := s.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:tasks", "admin:reconcile", "admin:audit"}})
	const good = `{"task_id":"t","tenant":"acme","spenders":["agent:buyer"],"currency":"EUR","budget_minor":100}`
	equal(t, "by the agent", s.status(s.buyer.Secret, "POST /v1/tasks", good), http.StatusForbidden)
	equal(t, "by another tenant", s.status(stranger.Secret, "POST /v1/tasks", good), http.StatusForbidden)
	equal(t, "for itself", s.status(both.Secret, "POST /v1/tasks", strings.Replace(good, "agent:buyer", both.KeyID, 1)), http.StatusForbidden)
	for _, change := range [][2]string{
		{"100", "0"}, {"100", "1.5"}, {"100", "9223372036854775807"}, {"EUR", "ABC"}, {"agent:buyer", "buyer"}, {"agent:buyer", "agent:"}, {`"t"`, `".."`},
		{"agent:buyer", stranger.KeyID}, {"}", `,"merchants":[]}`}, {"}", `,"merchants":[{"merchant_id":"typo"}]}`}, {"}", `,"expires_at":"2020-01-01T00:00:00Z"}`},
	} {
		equal(t, change[1], s.status(s.RootKey, "POST /v1/tasks", strings.Replace(good, change[0], change[1], 1)), http.StatusUnprocessableEntity)
	}
	s.cli("tasks", "open", "t", "--tenant", "acme", "--spender", "agent:buyer", "--currency", "eur", "--budget-minor", "100")
	equal(t, "a retry", s.status(s.RootKey, "POST /v1/tasks", good), http.StatusCreated)
	equal(t, "a larger budget", s.status(s.RootKey, "POST /v1/tasks", strings.Replace(good, "100", "101", 1)), http.StatusConflict)

	e := errand{s, "t", "EUR"}
	nonce := e.used(10, 10)
	equal(t, "its spender looks", s.status(s.buyer.Secret, "GET /v1/tasks/t", ""), http.StatusOK)
	equal(t, "its spender closes it", s.status(s.buyer.Secret, "DELETE /v1/tasks/t", ""), http.StatusForbidden)
	for _, request := range []string{"GET /v1/tasks/t", "DELETE /v1/tasks/t", "GET /v1/spend-tokens/" + nonce, "DELETE /v1/spend-tokens/" + nonce} {
		equal(t, request, s.status(stranger.Secret, request, ""), http.StatusNotFound)
	}
	reached := must(s.as(stranger).Reconcile(t.Context(), api.Settlements{Rail: api.RailDirect, Records: []api.Settlement{
		{SettlementID: "s", TaskID: "t", Nonce: nonce, AmountMinor: 99, Currency: "EUR"},
	}}))
	equal(t, "another tenant's record", counts(reached), "1 0 0 1")
	e.stands("open 0 10")
	for _, path := range []string{"tasks", "spend-tokens", "transfers"} {
		_, listed := s.send(stranger.Secret, "GET /v1/"+path, "")
		contains(t, listed, `"items":[]`)
		equal(t, "the agent lists "+path, s.status(s.buyer.Secret, "GET /v1/"+path, ""), http.StatusForbidden)
	}
	contains(t, s.cli("tasks")+s.cli("tokens", "list", "--task", "t"), "acme    t     open", nonce)

	s.cli("tasks", "close", "t")
	testbed.Eventually(t, "the task is forgotten", func() bool { return s.status(s.RootKey, "GET /v1/tasks/t", "") == http.StatusNotFound })
	s.restart()
	equal(t, "its token", s.status(s.RootKey, "GET /v1/spend-tokens/"+nonce, ""), http.StatusNotFound)
	equal(t, "its id, used again", s.status(s.RootKey, "POST /v1/tasks", good), http.StatusCreated)
	e.stands("open 0 0")
}
