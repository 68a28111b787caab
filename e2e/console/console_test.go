package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const markup = `"><img/src=x><script>alert(1)</script>`

var operatorScopes = []string{"admin:audit", "admin:keys", "admin:freeze", "admin:tasks", "admin:reconcile", "approval:decide"}

func TestTheConsoleInABrowser(t *testing.T) {
	testbed.OnlyWithAll(t, "needs a browser")
	t.Parallel()
	f := testkit.StartApprovals(t)
	ctx := t.Context()
	f.Apply(strings.NewReplacer(
		"roles: [", "roles: [{name: trial}, ",
		`"tool:*",`, `"tool:*", spend:request, assert:user, delegate,`, "tool_id: email",
		"tool_id: email\n    rollback_instructions: 'Recall it "+markup+"'\n    description: '"+markup+"'",
		"tool_id: ticket,", "tool_id: ticket, risk_tier: reversible_write,",
		"  - {name: own,", "  - {name: replies, standing: {max_calls: 20, max_for: 1h}}\n  - {name: own,",
		"  - {<<: *search, tool_id: note}",
		"  - {<<: *search, tool_id: reply, approval_policy: replies, visible_arguments: [to, text]}\n  - {<<: *search, tool_id: note}",
		"approvers: [{",
		"  - {tool_id: metered, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 0.001}\napprovers: [{",
	).Replace(testkit.ApprovalPolicy) + `
limits: [{name: daily, per: [user], window: day, max_cost_usd: 0.05}, {name: run, per: [run], max_calls: 10}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR}]}`)
	agent := f.As(f.Agent)
	for _, tool := range []string{"search", "ticket", markup} {
		asked := api.Intent{IntentID: tool, RunID: markup, Tool: tool, User: markup, Customer: markup}
		if testbed.Must(agent.Ask(ctx, asked)).Decision == api.Allow {
			testbed.Must(agent.Complete(ctx, tool, api.Completion{Outcome: api.OutcomeSuccess, RollbackRef: "oldest"}))
		}
	}
	testbed.Must(agent.Ask(ctx, testkit.Intent("metered", markup, "metered")))
	testbed.Must(agent.Complete(ctx, "metered", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar)}))
	helper := testbed.Must(agent.CreateDelegation(ctx, api.DelegationRequest{
		Agent: "researcher", RunID: markup, Scopes: []string{"tool:search", "delegate"}, MaxCostUSD: new(api.Dollar / 50),
	}))
	for _, key := range []*api.NewKey{helper, testbed.Must(f.As(helper).CreateDelegation(ctx, api.DelegationRequest{Agent: markup}))} {
		testbed.Must(f.As(key).Ask(ctx, testkit.Intent("delegated", markup, "search")))
	}
	testbed.Must(f.As(helper).Complete(ctx, "delegated", api.Completion{Outcome: api.OutcomeSuccess}))
	testbed.Must(agent.EndDelegation(ctx, helper.KeyID))
	testbed.Must(f.Root().OpenTask(ctx,
		api.TaskRequest{TaskID: markup, Tenant: "acme", Spenders: []string{f.Agent.KeyID}, Currency: "EUR", BudgetMinor: 2000}))
	token := testbed.Must(agent.Spend(ctx,
		api.SpendRequest{IntentID: "buy", RunID: markup, TaskID: markup, MerchantID: "shop", AmountCeilingMinor: 400, Currency: "EUR"}))
	testbed.Must(f.Root().Reconcile(ctx, api.Settlements{
		Rail: "direct", Records: []api.Settlement{{SettlementID: markup, Nonce: token.Nonce, AmountMinor: 500, Currency: "EUR"}},
	}))
	f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: markup})
	f.CLI("observe", "--tenant", "acme", "--role", "trial", "--for", "1d")
	testbed.Must(f.As(f.CreateKey(api.Grant{Tenant: "acme", Role: "trial"})).Ask(ctx, testkit.Intent("observed", markup, "search")))

	f.RunProgram("node", "e2e/console/testdata/browser.js",
		f.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: operatorScopes}).Secret, markup)
	testkit.Equal(t, "the frozen tool", f.Ask("later", "search", `{}`).Reason, api.ReasonFrozen)
	testkit.Equal(t, "the corrected cost", f.SQL("SELECT cost_usd, corrected_by FROM tool_calls WHERE tool = 'metered'"), "0.002,ann")
	testkit.Equal(t, "revoked keys", f.SQL("SELECT user FROM keys WHERE status = 'revoked' AND parent_key_id = ''"), markup)
	testkit.Equal(t, "who froze it", f.SQL("SELECT by_user, tenant FROM admin_actions WHERE action = 'freeze.set'"), "ann,acme")
}

func TestTheConsoleShowsOneTenantAndTakesOnlyItsOwnForms(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	asked := f.AskPending(1, "email", testkit.EmailArguments)
	outsider := f.CreateKey(api.Grant{Tenant: "globex", User: "ann", Scopes: operatorScopes})
	b, token := f.SignIn(outsider.Secret)
	for _, page := range []string{
		"", "runs", "approvals", "standing", "tools", "budgets", "costs", "tasks", "exceptions", "keys", "freezes", "reports",
	} {
		shown := b.Visit(page, nil)
		testkit.Contains(t, shown, "200 OK default-src 'none'; script-src 'self'")
		for _, shown := range []string{shown, b.Visit(page+"?tenant=acme", nil)} {
			testkit.Equal(t, page+" shows another tenant's",
				strings.Contains(shown, "Printer") || strings.Contains(shown, f.Agent.KeyID) || strings.Contains(shown, "user-1"), false)
		}
	}
	testkit.Contains(t, b.Visit("run?id=run", nil), "404 Not Found")
	testkit.Contains(t, b.Visit("keys/"+f.Agent.KeyID+"/revoke", nil), "404 Not Found")
	testkit.Contains(t, b.Visit("approvals/"+asked.ApprovalID, url.Values{"token": {token}, "verdict": {"deny"}}), "404 Not Found")

	freeze := url.Values{"kind": {"tool"}, "name": {"search"}, "in": {"globex"}, "reason": {"kept as typed"}}
	testkit.Contains(t, b.Visit("freezes", freeze), "403 Forbidden", "kept as typed")
	freeze.Set("token", token)
	testkit.Contains(t, b.Visit("freezes", freeze, "Sec-Fetch-Site", "cross-site"), "403 Forbidden")
	testkit.Contains(t, b.Visit("freezes?"+freeze.Encode(), nil), "Nothing is frozen.")
	testkit.Contains(t, b.Visit("freezes", url.Values{"token": {token}, "kind": {"tool"}, "in": {"globex"}, "reason": {"r"}}),
		"name what to freeze", "Nothing is frozen.")
	testkit.Contains(t, b.Visit("freezes", freeze), "Frozen.", "tool <b>search</b>")
	lift := url.Values{"token": {token}, "lift": {testbed.Must(f.Root().Freezes(t.Context(), client.Page{})).Items[0].FreezeID}}
	testkit.Contains(t, b.Visit("freezes", lift), "Nothing is frozen.")
	testkit.Contains(t, b.Visit("reports?name=chargeback&csv=1", nil), "\uFEFFmonth,tenant")
	testkit.Contains(t, b.Visit("keys/"+outsider.KeyID+"/revoke", url.Values{"token": {token}}), "Sign in to Remit")

	approver, _ := f.SignIn(f.Approvers["bob"].Secret)
	testkit.Contains(t, approver.Visit("", nil), "Send a reply to c@example.com about Printer")
	testkit.Contains(t, approver.Visit("keys", nil), "403 Forbidden")
}

func TestTheConsoleShowsWhatAnMCPServerHasChanged(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	b, _ := f.SignIn(f.RootKey)
	testkit.Contains(t, b.Visit("tools", nil), "awaits review by", "unreviewed", "inputSchema")
	f.EditPolicy("url: ", "auth: bearer, credential: files, url: ")
	testkit.Contains(t, b.Visit("tools", nil), "REMIT_SECRET_FILES<td>sent to<td>http://127.0.0.1:")
}

func TestSigningOutEndsEveryCopyOfThatCookie(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.CreateKey(api.Grant{Scopes: []string{"admin:keys"}})
	address := s.StableURL()
	leaving, token := s.SignIn(key.Secret)
	staying, _ := s.SignIn(key.Secret)
	cookieOf := func(b testkit.Browser) string {
		return b.HTTP.Jar.Cookies(testbed.Must(url.Parse(b.URL + "/console/")))[0].String()
	}
	copied, other := cookieOf(leaving), cookieOf(staying)
	isSignedIn := func(cookie string) bool {
		return strings.Contains(testkit.Browser{URL: address, HTTP: http.DefaultClient}.Visit("keys", nil, "Cookie", cookie), key.KeyID)
	}
	testkit.Equal(t, "the copy, before", isSignedIn(copied), true)
	testkit.Contains(t, leaving.Visit("sign-out", url.Values{"token": {token}}), "Sign in to Remit")
	for _, when := range []string{"after", "after a crash"} {
		testkit.Equal(t, "the copy and another sign-in, "+when, fmt.Sprint(isSignedIn(copied), isSignedIn(other)), "false true")
		s.Kill()
		s.Restart()
	}
}
