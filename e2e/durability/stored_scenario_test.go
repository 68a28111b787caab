package durability_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// scenarioPolicy replaces the roles and approvers of the spending fixture's policy. Whatever must expire eventually,
// such as a monthly window, belongs to the tenant globex.
const scenarioPolicy = `
roles:
  - {name: buyer, scopes: [spend:request]}
  - {name: bot, scopes: [model:chat, "tool:*", tool:wipe_blocked]}
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 1, output: 2}}]
tools:
  - &tool {tool_id: note, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, rollback_owner: t,
      summary: "Do {shown}", visible_arguments: [shown]}
  - {<<: *tool, tool_id: search, conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
  - {<<: *tool, tool_id: wipe}
  - {<<: *tool, tool_id: lookup}
  - {<<: *tool, tool_id: receipt, requires: [{after: lookup, same: {shown: shown}, within: 1h}]}
  - {<<: *tool, tool_id: frozen}
  - {<<: *tool, tool_id: scarce}
  - {<<: *tool, tool_id: reduced}
  - {<<: *tool, tool_id: queued}
  - {<<: *tool, tool_id: extended}
  - {<<: *tool, tool_id: retained, logging: retained, retention_policy: long}
  - {<<: *tool, tool_id: redacted, logging: redacted, retention_policy: long}
  - {<<: *tool, tool_id: encrypted, logging: encrypted, retention_policy: long}
  - {<<: *tool, tool_id: brief, approval_policy: brief}
  - {<<: *tool, tool_id: repeated, approval_policy: standing}
  - {<<: *tool, tool_id: refund, risk_tier: financial, approval_policy: pair, editable_arguments: [shown]}
  - {<<: *tool, tool_id: forwarded, execution_type: internal_api, server_url: "SERVER/tool", approval_policy: default}
  - {tool_id: ticket, owner_team: t, execution_type: local_sdk, risk_tier: reversible_write, max_cost_per_call_usd: 2, rollback_owner: t,
     default_timeout_ms: 100, input_schema: {additionalProperties: false, properties: {subject: {type: string, maxLength: 20}}}}
retention_policies: [{name: long, keep: ` + maxLifetime + `}]
approvers: [{user: ann, slack_user_id: U1}, {user: bob, slack_user_id: U2}]
approval_policies:
  - {name: default, approvers: [ann], slack_channel: ` + fakes.SlackChannel + `}
  - {name: pair, approvers: [ann, bob], quorum: 2, emergency_bypass: true, expires_after: 30d}
  - {name: brief, approvers: [ann], expires_after: 1s}
  - {name: standing, approvers: [ann], standing: {max_calls: 5, max_for: 1h}}
limits:
  - {name: run-cost, per: [run], max_cost_usd: 20, max_loop_depth: 10}
  - {name: sliding, tools: [scarce], per: [tenant], window: ` + maxLifetime + `, max_calls: 3, warn_at: 0.5}
  - {name: depth, tools: [reduced], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 3}}
  - {name: extensible, tools: [extended], per: [run], max_calls: 1, on_limit: ask_approval, extend_by: {calls: 2}}
  - {name: monthly, match: {tenant: globex}, per: [user], window: month, time_zone: Europe/Berlin, max_cost_usd: 50}
  - {name: daily, match: {tenant: globex}, tools: [note], per: [tenant], window: day, time_zone: Asia/Kolkata, max_calls: 1}
  - {name: rate, match: {tenant: globex}, tools: [queued], per: [key], window: 24h, max_calls: 1, on_limit: queue}
webhooks: [{url: "SERVER/alerts", credential: alerts, events: [limit.warned]}, {url: "SERVER/broken", credential: alerts, events: [freeze.lifted]}]
`

// scenario drives a server through every kind of event, and leaves some things open and some closed. It produces the
// stored data folders.
type scenario struct {
	*testkit.SpendingFixture
	approvals *testkit.ApprovalFixture
	// upstreamURL is the address of an HTTP tool and of the webhook receivers.
	upstreamURL string
	expected    expectation
	finished    api.Intent
	purchase    api.SpendRequest
}

func startScenario(t *testing.T) *scenario {
	slack := fakes.NewSlack()
	mux := http.NewServeMux()
	t.Cleanup(slack.Close)
	for _, path := range []string{"/tool", "/alerts"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	s := &scenario{upstreamURL: server.URL, expected: expectation{Secrets: map[string]string{}}}
	s.SpendingFixture = testkit.StartSpending(t,
		slices.Concat(slack.Env(), retainEverything, []string{"REMIT_SECRET_ALERTS=secret", "REMIT_STRIPE_POLL=1s"})...)
	s.EditPolicy(
		"roles: [{name: buyer, scopes: [spend:request]}]\napprovers: [{user: ann}]\napproval_policies: [{name: default, approvers: [ann]}]\n",
		strings.ReplaceAll(scenarioPolicy, "SERVER", s.upstreamURL))
	s.Policy = strings.ReplaceAll(s.Policy, "99h", maxLifetime)
	s.EditPolicy("max_token_ttl: 15m", "max_token_ttl: "+maxLifetime)
	s.approvals = &testkit.ApprovalFixture{Server: s.Server, Approvers: map[string]*api.NewKey{
		"ann":   s.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}),
		"bob":   s.CreateKey(api.Grant{User: "bob", Scopes: []string{"approval:decide"}}),
		"chief": s.CreateKey(api.Grant{User: "chief", Scopes: []string{"approval:emergency"}}),
	}}
	s.approvals.Agent = s.CreateKey(api.Grant{
		Tenant: "acme", Role: "bot", Agent: "support@1.4", Team: "red", Workspace: "desk", Customer: "initech",
	})
	return s
}

// play runs every part of the scenario.
func (s *scenario) play() {
	s.expireThings()
	s.call()
	s.observe()
	s.delegateKey()
	s.actAsIdentities()
	s.meetARequirement()
	s.labelRuns()
	s.approve()
	s.approveStanding()
	s.revokeAndCorrect()
	s.countByArguments()
	s.spend()
	s.payOnRails()
	s.keepBooks()
	s.leaveWaiting()
	// A server that opens this folder later must not call the ports that the fakes had.
	s.Policy = strings.ReplaceAll(s.Policy, s.upstreamURL, unreachableURL)
	s.EditPolicy(s.Chain.URL, unreachableURL)
	replaceKeyFiles(s.Server, "checkpoints.key", "payloads.key", "digests.key")
}

func (s *scenario) awaitEvents(names ...string) {
	for _, name := range names {
		testbed.Eventually(s.T, "the log has "+name, func() bool {
			return strings.Contains(s.CLI("log", "export"), `"type":"remit.`+name+`.v`)
		})
	}
}

func (s *scenario) expectVerdict(key *api.NewKey, asked api.Intent, want string) {
	s.T.Helper()
	testkit.Equal(s.T, asked.IntentID, testkit.Verdict(testbed.Must(s.As(key).Ask(s.T.Context(), asked))), want)
}

func (s *scenario) complete(id string, report api.Completion) {
	testbed.Must(s.As(s.approvals.Agent).Complete(s.T.Context(), id, report))
}

// expireThings runs the server with short lifetimes, to produce the events that only the passing of time causes.
func (s *scenario) expireThings() {
	ctx := s.T.Context()
	usual := slices.Clone(s.Env)
	s.Env = append(s.Env, "REMIT_HOLD_GRACE=1ms", "REMIT_RUN_IDLE=2s", "REMIT_PAYMENT_MEMORY=1s", "REMIT_DELIVERY_PATIENCE=1s")
	s.Restart()
	s.expectVerdict(s.approvals.Agent, testkit.Intent("expired", "idle", "ticket"), "allow")
	s.expectVerdict(s.approvals.Agent, testkit.Intent("unanswered", "idle", "brief"), "approval_required")
	s.CLI("tasks", "close", s.OpenTask("EUR", 1).ID)
	testbed.Must(s.Root().Unfreeze(ctx,
		testbed.Must(s.Root().Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{All: true}, Reason: "A drill"})).FreezeID))
	s.awaitEvents("budget.expired", "intent.dismissed", "run.closed", "task.forgotten", "delivery.failed")
	s.Env = usual
	s.Restart()
}

func (s *scenario) call() {
	ctx := s.T.Context()
	agent := s.approvals.Agent
	s.finished = api.Intent{IntentID: "done", RunID: "run", User: "user-1", Tool: "ticket", Arguments: []byte(`{"subject":"Drücker"}`)}
	s.expectVerdict(agent, s.finished, "allow")
	s.complete("done", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar / 4), LatencyMS: 42, RollbackRef: "TICKET-1"})
	s.expectVerdict(agent, testkit.Intent("open", "run", "ticket"), "allow")
	s.expectVerdict(agent,
		api.Intent{IntentID: "model", RunID: "run", Operation: api.OperationChat, Model: "small", InputTokens: new(int64(100))}, "allow")
	s.complete("model", api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 100, OutputTokens: 10}})
	s.expectVerdict(agent, testkit.SearchIntent("denied", `{"limit":101}`), "condition_failed")
	s.expectVerdict(agent, testkit.Intent("blocked", "run", "wipe"), "tool_blocked")
	s.expectVerdict(agent, testkit.Intent("unknown", "run", "nonesuch"), "unknown_tool")
	for _, id := range []string{"scarce-1", "scarce-2", "whole", "reduced"} {
		tool := "reduced"
		if strings.HasPrefix(id, "scarce") {
			tool = "scarce"
		}
		testkit.Equal(s.T, id, testkit.Verdict(s.approvals.Ask(id, tool, `{"limit":50}`)), "allow")
	}
	for _, mode := range []string{"retained", "redacted", "encrypted"} {
		testkit.Equal(s.T, mode, testkit.Verdict(s.approvals.Ask(mode, mode, testkit.SecretArguments)), "allow")
		s.complete(mode, api.Completion{Outcome: api.OutcomeError, Error: "It failed under " + mode})
	}
	s.expectVerdict(agent, api.Intent{
		IntentID: "erased", RunID: "private", User: "user-2", Tool: "retained", Arguments: []byte(testkit.SecretArguments),
	}, "allow")
	s.CLI("payloads", "erase", "--tenant", "acme", "--user", "user-2")

	revoked := s.NewBot()
	s.expectVerdict(revoked, testkit.Intent("of-the-revoked", "run", "search"), "allow")
	testbed.Must(s.Root().RevokeKey(ctx, revoked.KeyID))
	s.expected.Secrets["revoked"] = revoked.Secret
	s.CLI("freeze", "--tenant", "acme", "--tool", "frozen", "--reason", "Replies go to the wrong customer")
	s.awaitEvents("webhook.delivered")
}

func (s *scenario) approve() {
	t := s.T
	f := s.approvals
	agent := s.As(s.approvals.Agent)
	asked := f.AskPending("edited", "refund", testkit.SecretArguments)
	testbed.Must(s.As(f.Approvers["ann"]).ApprovalArguments(t.Context(), asked.ApprovalID))
	testkit.Equal(t, "a question", f.Vote("ann", asked, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}), "pending")
	testbed.Must(agent.Answer(t.Context(), "edited", "It came broken"))
	testkit.Equal(t, "an edit", f.Vote("ann", asked, testkit.ApproveWith(`{"shown":"less"}`)), "pending")
	testkit.Equal(t, "the second vote",
		f.Vote("bob", f.Approval(asked.ApprovalID), api.ApprovalDecision{Verdict: api.VoteApprove, Comment: "Fine"}), "granted")
	testkit.Equal(t, "the edited call", testkit.Verdict(f.AwaitDecision("edited")), "allow")

	testkit.Equal(t, "a denial", f.Vote("bob", f.AskPending("rejected", "refund", `{}`),
		testkit.Deny)+" "+testkit.Verdict(f.AwaitDecision("rejected")), "denied approval_denied")
	bypass := api.ApprovalDecision{Verdict: api.VoteBypass, Comment: "The bank closes at five"}
	testkit.Equal(t, "a bypass",
		f.Vote("chief", f.AskPending("urgent", "refund", `{}`), bypass)+" "+testkit.Verdict(f.AwaitDecision("urgent")), "bypassed allow")

	forwarded := testkit.Intent("forwarded", "run", "forwarded")
	_, waiting := s.Send(f.Agent.Secret, "POST /v1/calls", string(testbed.Must(json.Marshal(forwarded))))
	asked = f.Approval(testkit.Decode[api.Decision](waiting).ApprovalID)
	s.awaitEvents("approval.shown")
	testkit.Contains(t, f.Vote("bob", asked, testkit.Approve), "not among the approvers")
	testkit.Equal(t, "a grant", f.Vote("ann", asked, testkit.Approve)+" "+testkit.Verdict(f.AwaitDecision("forwarded")), "granted allow")
	testkit.Equal(t, "the forwarded call", testbed.Must(agent.Invoke(t.Context(), forwarded)).Outcome, api.OutcomeSuccess)

	f.Ask("within", "extended", `{}`)
	asked = f.Approval(f.Ask("beyond", "extended", `{}`).ApprovalID)
	testkit.Equal(t, "an extension", f.Vote("ann", asked, testkit.Approve)+" "+testkit.Verdict(f.AwaitDecision("beyond")), "granted allow")
}

// revokeAndCorrect revokes a voter's key, signs out of the console, and corrects one of two disputed costs.
func (s *scenario) revokeAndCorrect() {
	t := s.T
	ctx := s.T.Context()
	f := s.approvals
	f.Approvers["leaver"] = s.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	asked := f.AskPending("outvoted", "refund", `{}`)
	testkit.Equal(t, "a vote", f.Vote("leaver", asked, testkit.Approve), "pending")
	b, token := s.SignIn(f.Approvers["leaver"].Secret)
	b.Visit("sign-out", url.Values{"token": {token}})
	testbed.Must(s.Root().RevokeKey(ctx, f.Approvers["leaver"].KeyID))
	testkit.Equal(t, "a denial",
		f.Vote("bob", asked, testkit.Deny)+" "+testkit.Verdict(f.AwaitDecision("outvoted")), "denied approval_denied")

	for _, run := range []string{"corrected", "disputed"} {
		wrong := s.NewBot()
		s.expectVerdict(wrong, testkit.Intent("wild", run, "ticket"), "allow")
		testbed.Must(s.As(wrong).Complete(ctx, "wild", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(5000 * api.Dollar)}))
	}
	testbed.Must(s.Root().CorrectCost(ctx, testbed.Must(s.Root().Disputes(ctx, client.Page{})).Items[0].CallID,
		api.Dollar/2, "Cents sent as dollars"))
}

func (s *scenario) task(id, currency string, budget int64) testkit.Task {
	return s.OpenTask(currency, budget, func(r *api.TaskRequest) { r.TaskID = id })
}

func (s *scenario) spend() {
	t := s.T
	task := s.task("restock", "EUR", 1000)
	used := task.Token("direct", 100)
	testkit.Equal(t, "a redemption, and another",
		testkit.Result(task.Redeem(used, 60, "order"))+" "+testkit.Result(task.Redeem(used, 1, "second")), "accepted already_used")
	task.Settle(api.Settlement{Nonce: used.Nonce, AmountMinor: 60})
	s.purchase = task.SpendRequest("direct", 300)
	good := testbed.Must(s.As(s.Buyer).Spend(t.Context(), s.purchase))
	sameTenant := s.CreateKey(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@2"})
	testkit.Equal(t, "a shared token", testbed.Must(s.As(sameTenant).Spend(t.Context(), s.purchase)).Token, good.Token)
	s.expected.UsedToken = used.Token
	s.expected.GoodToken = good.Token
	s.CLI("signing-key", "rotate")
	s.CLI("signing-key", "rotate")
	s.CLI("signing-key", "retire", "--", testbed.Must(s.Root().JWKS(t.Context())).Keys[1].KeyID)
	s.CLI("tokens", "revoke", task.Token("direct", 10).Nonce)
	task.Token("direct", 10, testkit.WithTTL("1s"))
	testkit.Equal(t, "too much", task.Ask("direct", 1000), "task_budget_exceeded")
	task.AwaitBalance("open 300 60")

	task = s.task("finished", "JPY", 1000)
	nonce := task.UseToken(100, 60)
	task.Settle(api.Settlement{Nonce: nonce, AmountMinor: 61}, api.Settlement{Nonce: nonce, Type: api.Refund, AmountMinor: 1})
	s.CLI("exceptions", "resolve", task.Exceptions()[0].ExceptionID, "--note", "One yen came back")
	s.CLI("tasks", "close", task.ID)
	task.AwaitBalance("closed 0 60")

	task = s.task("disputed", "EUR", 1000)
	task.Settle(api.Settlement{Nonce: task.UseToken(100, 60), MerchantID: "other", AmountMinor: 60})
	task.AwaitBalance("frozen 0 60")
}

func (s *scenario) payOnRails() {
	t := s.T
	buyer := s.As(s.Buyer)
	task := s.task("freight", "KWD", 100_000)
	transfer := func() string {
		return testbed.Must(buyer.Transfer(t.Context(), task.Token("bank", 20_000).Nonce,
			api.TransferRequest{AmountMinor: 18_600, Remittance: "Müller & Söhne"})).Nonce
	}
	transfer()
	transfer()
	testkit.Equal(t, "the bank's answer", s.Bank.Submit(s.CLI("transfers", "export")), nil)
	s.expected.Statement = s.Bank.Statement()
	testkit.Equal(t, "its two reports", s.ImportFile(s.Bank.Notification())+", "+s.ImportFile(s.expected.Statement), "2 0 2 0, 0 2 0 0")
	s.CLI("transfers", "cancel", transfer())
	transfer()

	task = s.task("travel", "EUR", 1000)
	id, _ := s.Swipe(task.IssueCard(500), 400, "")
	s.Stripe.Transact(id, "capture", -400, true)
	s.Stripe.End(id, "closed")
	task.AwaitBalance("open 0 400")
	s.Swipe(task.IssueCard(300), 200, "")

	task = s.task("data", "USDC", 1_000_000)
	paid := testbed.Must(buyer.PayX402(t.Context(), task.Token("x402", 10_000).Nonce, fakes.Challenge(testkit.PayTo, 10_000)))
	testkit.Equal(t, "the chain's answer", s.Chain.Settle(paid.PaymentSignature), nil)
	task.AwaitBalance("open 0 10000")
	testbed.Must(buyer.PayX402(t.Context(), task.Token("x402", 500).Nonce, fakes.Challenge(testkit.PayTo, 500)))
	s.awaitEvents("card.cancelled", "rail.polled")
}

// leaveWaiting leaves calendar windows, a queue and an approval open.
func (s *scenario) leaveWaiting() {
	key := s.CreateKey(api.Grant{Tenant: "globex", Role: "bot", User: "user-3"})
	s.expectVerdict(key, testkit.Intent("today", "waiting", "note"), "allow")
	s.expectVerdict(key, testkit.Intent("tomorrow", "waiting", "note"), "limit_reached")
	for i, want := range []string{"allow", "queued", "queued", "queued"} {
		s.expectVerdict(key, testkit.Intent(fmt.Sprint("queued-", i), "waiting", "queued"), want)
	}
	s.EditPolicy("max_calls: 1, on_limit: queue", "max_calls: 2, on_limit: queue")
	s.awaitEvents("budget.lapsed")
	testkit.Equal(s.T, "the next in the queue", testkit.Verdict(testbed.Must(s.As(key).Wait(s.T.Context(), "queued-2"))), "allow")
	asked := s.approvals.Approval(testbed.Must(s.As(key).Ask(s.T.Context(),
		testkit.Intent("half-approved", "waiting", "refund"))).ApprovalID)
	testkit.Equal(s.T, "one vote of two", s.approvals.Vote("bob", asked, testkit.Approve), "pending")
}
