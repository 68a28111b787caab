package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// storyPolicy takes the place of shopPolicy's roles and approvers. What must lapse, such as a month, is the tenant globex's.
const storyPolicy = `
roles:
  - {name: buyer, scopes: [spend:request]}
  - {name: bot, scopes: [model:chat, "tool:*", tool:wipe_blocked]}
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 1, output: 2}}]
tools:
  - &tool {tool_id: note, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, rollback_owner: t,
      summary: "Do {shown}", visible_arguments: [shown]}
  - {<<: *tool, tool_id: search, conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
  - {<<: *tool, tool_id: wipe}
  - {<<: *tool, tool_id: frozen}
  - {<<: *tool, tool_id: scarce}
  - {<<: *tool, tool_id: reduced}
  - {<<: *tool, tool_id: queued}
  - {<<: *tool, tool_id: extended}
  - {<<: *tool, tool_id: retained, logging: retained, retention_policy: long}
  - {<<: *tool, tool_id: redacted, logging: redacted, retention_policy: long}
  - {<<: *tool, tool_id: encrypted, logging: encrypted, retention_policy: long}
  - {<<: *tool, tool_id: brief, approval_policy: brief}
  - {<<: *tool, tool_id: refund, risk_tier: financial, approval_policy: pair, editable_arguments: [shown]}
  - {<<: *tool, tool_id: forwarded, execution_type: internal_api, server_url: "SERVER/tool", approval_policy: default}
  - {tool_id: ticket, owner_team: t, execution_type: local_sdk, risk_tier: reversible_write, max_cost_per_call_usd: 2, rollback_owner: t,
     default_timeout_ms: 100, input_schema: {additionalProperties: false, properties: {subject: {type: string, maxLength: 20}}}}
retention_policies: [{name: long, keep: ` + longest + `}]
approvers: [{user: ann, slack_user_id: U1}, {user: bob, slack_user_id: U2}]
approval_policies:
  - {name: default, approvers: [ann], slack_channel: ` + fakes.SlackChannel + `}
  - {name: pair, approvers: [ann, bob], quorum: 2, emergency_bypass: true, expires_after: 30d}
  - {name: brief, approvers: [ann], expires_after: 1s}
limits:
  - {name: run-cost, per: [run], max_cost_usd: 20, max_loop_depth: 10}
  - {name: sliding, tools: [scarce], per: [tenant], window: ` + longest + `, max_calls: 3, warn_at: 0.5}
  - {name: depth, tools: [reduced], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 3}}
  - {name: extensible, tools: [extended], per: [run], max_calls: 1, on_limit: ask_approval, extend_by: {calls: 2}}
  - {name: monthly, match: {tenant: globex}, per: [user], window: month, time_zone: Europe/Berlin, max_cost_usd: 50}
  - {name: daily, match: {tenant: globex}, tools: [note], per: [tenant], window: day, time_zone: Asia/Kolkata, max_calls: 1}
  - {name: rate, match: {tenant: globex}, tools: [queued], per: [key], window: 24h, max_calls: 1, on_limit: queue}
webhooks: [{url: "SERVER/alerts", credential: alerts, events: [limit.warned]}, {url: "SERVER/broken", credential: alerts, events: [freeze.lifted]}]
`

// story is a Remit in which something of every kind happens, and is left open or closed.
type story struct {
	*shop
	office *office
	// server is the address of a tool and of webhooks.
	server   string
	expected expectation
	finished api.Intent
	purchase api.SpendRequest
}

func startStory(t *testing.T) *story {
	slack, mux := fakes.NewSlack(), http.NewServeMux()
	t.Cleanup(slack.Close)
	for _, path := range []string{"/tool", "/alerts"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	s := &story{server: server.URL, expected: expectation{Secrets: map[string]string{}}}
	s.shop = startShop(t, slices.Concat(slack.Env(), remembering, []string{"REMIT_SECRET_ALERTS=secret", "REMIT_STRIPE_POLL=1s"})...)
	s.change("roles: [{name: buyer, scopes: [spend:request]}]\napprovers: [{user: ann}]\napproval_policies: [{name: default, approvers: [ann]}]\n",
		strings.ReplaceAll(storyPolicy, "SERVER", s.server))
	s.policy = strings.ReplaceAll(s.policy, "99h", longest)
	s.change("max_token_ttl: 15m", "max_token_ttl: "+longest)
	s.office = &office{world: s.world, people: map[string]*api.NewKey{
		"ann":   s.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}),
		"bob":   s.key(api.Grant{User: "bob", Scopes: []string{"approval:decide"}}),
		"chief": s.key(api.Grant{User: "chief", Scopes: []string{"approval:emergency"}}),
	}}
	s.office.agent = s.key(api.Grant{Tenant: "acme", Role: "bot", Agent: "support@1.4", Team: "red", Workspace: "desk", Customer: "initech"})
	return s
}

func (s *story) play() {
	s.letLapse()
	s.call()
	s.approve()
	s.takeBack()
	s.spend()
	s.payOnRails()
	s.leaveWaiting()
	// Whoever opens the folder must not call a port that was a fake's.
	s.policy = strings.ReplaceAll(s.policy, s.server, nowhere)
	s.change(s.chain.URL, nowhere)
	s.replaceKeyFiles("checkpoints.key", "payloads.key", "digests.key")
}

func (s *story) await(names ...string) {
	for _, name := range names {
		testbed.Eventually(s.t, "the log has "+name, func() bool { return strings.Contains(s.cli("log", "export"), `"type":"remit.`+name+`.v`) })
	}
}

func (s *story) decides(key *api.NewKey, asked api.Intent, want string) {
	s.t.Helper()
	equal(s.t, asked.IntentID, verdict(must(s.as(key).Ask(s.t.Context(), asked))), want)
}

func (s *story) complete(id string, report api.Completion) {
	must(s.as(s.office.agent).Complete(s.t.Context(), id, report))
}

// letLapse runs under short lifetimes, for what only time brings about.
func (s *story) letLapse() {
	ctx, usual := s.t.Context(), slices.Clone(s.Env)
	s.Env = append(s.Env, "REMIT_HOLD_GRACE=1ms", "REMIT_RUN_IDLE=2s", "REMIT_PAYMENT_MEMORY=1s", "REMIT_DELIVERY_PATIENCE=1s")
	s.restart()
	s.decides(s.office.agent, intent("expired", "idle", "ticket"), "allow")
	s.decides(s.office.agent, intent("unanswered", "idle", "brief"), "approval_required")
	s.cli("tasks", "close", s.open("EUR", 1).id)
	must(s.root().Unfreeze(ctx, must(s.root().Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{All: true}, Reason: "A drill"})).FreezeID))
	s.await("budget.expired", "intent.dismissed", "run.closed", "task.forgotten", "delivery.failed")
	s.Env = usual
	s.restart()
}

func (s *story) call() {
	ctx, agent := s.t.Context(), s.office.agent
	s.finished = api.Intent{IntentID: "done", RunID: "run", User: "user-1", Tool: "ticket", Arguments: []byte(`{"subject":"Drücker"}`)}
	s.decides(agent, s.finished, "allow")
	s.complete("done", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar / 4), LatencyMS: 42, RollbackRef: "TICKET-1"})
	s.decides(agent, intent("open", "run", "ticket"), "allow")
	s.decides(agent, api.Intent{IntentID: "model", RunID: "run", Operation: api.OperationChat, Model: "small", InputTokens: new(int64(100))}, "allow")
	s.complete("model", api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 100, OutputTokens: 10}})
	s.decides(agent, searching("denied", `{"limit":101}`), "condition_failed")
	s.decides(agent, intent("blocked", "run", "wipe"), "tool_blocked")
	s.decides(agent, intent("unknown", "run", "nonesuch"), "unknown_tool")
	for _, id := range []string{"scarce-1", "scarce-2", "whole", "reduced"} {
		tool := map[bool]string{true: "scarce", false: "reduced"}[strings.HasPrefix(id, "scarce")]
		equal(s.t, id, verdict(s.office.ask(id, tool, `{"limit":50}`)), "allow")
	}
	for _, mode := range []string{"retained", "redacted", "encrypted"} {
		equal(s.t, mode, verdict(s.office.ask(mode, mode, secretArguments)), "allow")
		s.complete(mode, api.Completion{Outcome: api.OutcomeError, Error: "It failed under " + mode})
	}
	s.decides(agent, api.Intent{IntentID: "erased", RunID: "private", User: "user-2", Tool: "retained", Arguments: []byte(secretArguments)}, "allow")
	s.cli("payloads", "erase", "--tenant", "acme", "--user", "user-2")

	revoked := s.bot()
	s.decides(revoked, intent("of-the-revoked", "run", "search"), "allow")
	must(s.root().RevokeKey(ctx, revoked.KeyID))
	s.expected.Secrets["revoked"] = revoked.Secret
	s.cli("freeze", "--tenant", "acme", "--tool", "frozen", "--reason", "Replies go to the wrong customer")
	s.await("webhook.delivered")
}

func (s *story) approve() {
	t, o, agent := s.t, s.office, s.as(s.office.agent)
	asked := o.pending("edited", "refund", secretArguments)
	must(s.as(o.people["ann"]).ApprovalArguments(t.Context(), asked.ApprovalID))
	equal(t, "a question", o.say("ann", asked, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}), "pending")
	must(agent.Answer(t.Context(), "edited", "It came broken"))
	equal(t, "an edit", o.say("ann", asked, editing(`{"shown":"less"}`)), "pending")
	equal(t, "the second vote", o.say("bob", o.approval(asked.ApprovalID), api.ApprovalDecision{Verdict: api.VoteApprove, Comment: "Fine"}), "granted")
	equal(t, "the edited call", verdict(o.wait("edited")), "allow")

	equal(t, "a denial", o.say("bob", o.pending("rejected", "refund", `{}`), deny)+" "+verdict(o.wait("rejected")), "denied approval_denied")
	bypass := api.ApprovalDecision{Verdict: api.VoteBypass, Comment: "The bank closes at five"}
	equal(t, "a bypass", o.say("chief", o.pending("urgent", "refund", `{}`), bypass)+" "+verdict(o.wait("urgent")), "bypassed allow")

	forwarded := intent("forwarded", "run", "forwarded")
	_, waiting := s.send(o.agent.Secret, "POST /v1/calls", string(must(json.Marshal(forwarded))))
	asked = o.approval(decode[api.Decision](waiting).ApprovalID)
	s.await("approval.shown")
	contains(t, o.say("bob", asked, approve), "not among the approvers")
	equal(t, "a grant", o.say("ann", asked, approve)+" "+verdict(o.wait("forwarded")), "granted allow")
	equal(t, "the forwarded call", must(agent.Invoke(t.Context(), forwarded)).Outcome, api.OutcomeSuccess)

	o.ask("within", "extended", `{}`)
	asked = o.approval(o.ask("beyond", "extended", `{}`).ApprovalID)
	equal(t, "an extension", o.say("ann", asked, approve)+" "+verdict(o.wait("beyond")), "granted allow")
}

// takeBack revokes a voter's key, signs out of the console, and corrects one of two disputed costs.
func (s *story) takeBack() {
	t, ctx, o := s.t, s.t.Context(), s.office
	o.people["leaver"] = s.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	asked := o.pending("outvoted", "refund", `{}`)
	equal(t, "a vote", o.say("leaver", asked, approve), "pending")
	v, token := s.signedIn(o.people["leaver"].Secret)
	v.visit("sign-out", url.Values{"token": {token}})
	must(s.root().RevokeKey(ctx, o.people["leaver"].KeyID))
	equal(t, "a denial", o.say("bob", asked, deny)+" "+verdict(o.wait("outvoted")), "denied approval_denied")

	for _, run := range []string{"corrected", "disputed"} {
		wrong := s.bot()
		s.decides(wrong, intent("wild", run, "ticket"), "allow")
		must(s.as(wrong).Complete(ctx, "wild", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(5000 * api.Dollar)}))
	}
	must(s.root().CorrectCost(ctx, must(s.root().Disputes(ctx, client.Page{})).Items[0].CallID, api.Dollar/2, "Cents sent as dollars"))
}

func (s *story) task(id, currency string, budget int64) errand {
	return s.open(currency, budget, func(r *api.TaskRequest) { r.TaskID = id })
}

func (s *story) spend() {
	t, e := s.t, s.task("restock", "EUR", 1000)
	used := e.token("direct", 100)
	equal(t, "a redemption, and another", result(e.redeem(used, 60, "order"))+" "+result(e.redeem(used, 1, "second")), "accepted already_used")
	e.post(api.Settlement{Nonce: used.Nonce, AmountMinor: 60})
	s.purchase = e.request("direct", 300)
	good := must(s.as(s.buyer).Spend(t.Context(), s.purchase))
	colleague := s.key(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@2"})
	equal(t, "a shared token", must(s.as(colleague).Spend(t.Context(), s.purchase)).Token, good.Token)
	s.expected.UsedToken, s.expected.GoodToken = used.Token, good.Token
	s.cli("signing-key", "rotate")
	s.cli("signing-key", "rotate")
	s.cli("signing-key", "retire", "--", must(s.root().JWKS(t.Context())).Keys[1].KeyID)
	s.cli("tokens", "revoke", e.token("direct", 10).Nonce)
	e.token("direct", 10, lasting("1s"))
	equal(t, "too much", e.ask("direct", 1000), "task_budget_exceeded")
	e.comesTo("open 300 60")

	e = s.task("finished", "JPY", 1000)
	nonce := e.used(100, 60)
	e.post(api.Settlement{Nonce: nonce, AmountMinor: 61}, api.Settlement{Nonce: nonce, Type: api.Refund, AmountMinor: 1})
	s.cli("exceptions", "resolve", e.exceptions()[0].ExceptionID, "--note", "One yen came back")
	s.cli("tasks", "close", e.id)
	e.comesTo("closed 0 60")

	e = s.task("disputed", "EUR", 1000)
	e.post(api.Settlement{Nonce: e.used(100, 60), MerchantID: "other", AmountMinor: 60})
	e.comesTo("frozen 0 60")
}

func (s *story) payOnRails() {
	t, buyer := s.t, s.as(s.buyer)
	e := s.task("freight", "KWD", 100_000)
	transfer := func() string {
		return must(buyer.Transfer(t.Context(), e.token("bank", 20_000).Nonce, api.TransferRequest{AmountMinor: 18_600, Remittance: "Müller & Söhne"})).Nonce
	}
	transfer()
	transfer()
	equal(t, "the bank's answer", s.bank.Submit(s.cli("transfers", "export")), nil)
	s.expected.Statement = s.bank.Statement()
	equal(t, "its two reports", s.importFile(s.bank.Notification())+", "+s.importFile(s.expected.Statement), "2 0 2 0, 0 2 0 0")
	s.cli("transfers", "cancel", transfer())
	transfer()

	e = s.task("travel", "EUR", 1000)
	id, _ := s.swipe(e.card(500), 400, "")
	s.stripe.Transact(id, "capture", -400, true)
	s.stripe.End(id, "closed")
	e.comesTo("open 0 400")
	s.swipe(e.card(300), 200, "")

	e = s.task("data", "USDC", 1_000_000)
	paid := must(buyer.PayX402(t.Context(), e.token("x402", 10_000).Nonce, fakes.Challenge(payTo, 10_000)))
	equal(t, "the chain's answer", s.chain.Settle(paid.PaymentSignature), nil)
	e.comesTo("open 0 10000")
	must(buyer.PayX402(t.Context(), e.token("x402", 500).Nonce, fakes.Challenge(payTo, 500)))
	s.await("card.cancelled", "rail.polled")
}

// leaveWaiting leaves calendar windows, a queue and an approval open.
func (s *story) leaveWaiting() {
	key := s.key(api.Grant{Tenant: "globex", Role: "bot", User: "user-3"})
	s.decides(key, intent("today", "waiting", "note"), "allow")
	s.decides(key, intent("tomorrow", "waiting", "note"), "limit_reached")
	for i, want := range []string{"allow", "queued", "queued", "queued"} {
		s.decides(key, intent(fmt.Sprint("queued-", i), "waiting", "queued"), want)
	}
	s.change("max_calls: 1, on_limit: queue", "max_calls: 2, on_limit: queue")
	s.await("budget.lapsed")
	equal(s.t, "the next in the queue", verdict(must(s.as(key).Wait(s.t.Context(), "queued-2"))), "allow")
	asked := s.office.approval(must(s.as(key).Ask(s.t.Context(), intent("half-approved", "waiting", "refund"))).ApprovalID)
	equal(s.t, "one vote of two", s.office.say("bob", asked, approve), "pending")
}
