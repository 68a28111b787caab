package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
)

const markup = `"><img/src=x><script>alert(1)</script>`

var operatorScopes = []string{"admin:audit", "admin:keys", "admin:freeze", "admin:tasks", "admin:reconcile", "approval:decide"}

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	o, ctx := startOffice(t), t.Context()
	o.apply(strings.NewReplacer(
		`"tool:*",`, `"tool:*", spend:request, assert:user,`, "tool_id: email", "tool_id: email\n    rollback_instructions: 'Recall it "+markup+"'\n    description: '"+markup+"'",
		"tool_id: ticket,", "tool_id: ticket, risk_tier: reversible_write,",
		"approvers: [{", "  - {tool_id: metered, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 0.001}\napprovers: [{",
	).Replace(approvalPolicy) + `
limits: [{name: daily, per: [user], window: day, max_cost_usd: 0.05}, {name: run, per: [run], max_calls: 10}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR}]}`)
	agent := o.as(o.agent)
	for _, tool := range []string{"search", "ticket", markup} {
		asked := api.Intent{IntentID: tool, RunID: markup, Tool: tool, User: markup, Customer: markup}
		if must(agent.Ask(ctx, asked)).Decision == api.Allow {
			must(agent.Complete(ctx, tool, api.Completion{Outcome: api.OutcomeSuccess, RollbackRef: "oldest"}))
		}
	}
	must(agent.Ask(ctx, intent("metered", markup, "metered")))
	must(agent.Complete(ctx, "metered", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar)}))
	must(o.root().OpenTask(ctx, api.TaskRequest{TaskID: markup, Tenant: "acme", Spenders: []string{o.agent.KeyID}, Currency: "EUR", BudgetMinor: 2000}))
	token := must(agent.Spend(ctx, api.SpendRequest{IntentID: "buy", RunID: markup, TaskID: markup, MerchantID: "shop", AmountCeilingMinor: 400, Currency: "EUR"}))
	must(o.root().Reconcile(ctx, api.Settlements{Rail: "direct", Records: []api.Settlement{{SettlementID: markup, Nonce: token.Nonce, AmountMinor: 500, Currency: "EUR"}}}))
	o.key(api.Grant{Tenant: "acme", Role: "bot", User: markup})

	o.run("node", "e2e/testdata/browser.js", o.key(api.Grant{Tenant: "acme", User: "ann", Scopes: operatorScopes}).Secret, markup)
	equal(t, "the frozen tool", o.ask("later", "search", `{}`).Reason, api.ReasonFrozen)
	equal(t, "the corrected cost", o.sql("SELECT cost_usd, corrected_by FROM tool_calls WHERE tool = 'metered'"), "0.002,ann")
	equal(t, "revoked keys", o.sql("SELECT user FROM keys WHERE status = 'revoked'"), markup)
	equal(t, "who froze it", o.sql("SELECT by_user, tenant FROM admin_actions WHERE action = 'freeze.set'"), "ann,acme")
}

// visitor is a browser without scripts.
type visitor struct {
	address string
	http    *http.Client
}

func newVisitor(address string) visitor {
	return visitor{address, &http.Client{Jar: must(cookiejar.New(nil))}}
}

// visit posts the form, if there is one, and returns the status and the page at which it ends.
func (v visitor) visit(page string, form url.Values, headers ...string) string {
	method := map[bool]string{true: "GET", false: "POST"}[form == nil]
	request := must(http.NewRequest(method, v.address+"/console/"+page, strings.NewReader(form.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if len(headers) > 0 {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := v.http.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.Status + " " + response.Header.Get("Content-Security-Policy") + string(must(io.ReadAll(response.Body)))
}

func (w *world) signedIn(secret string) (v visitor, token string) {
	v = newVisitor(w.URL)
	page := v.visit("sign-in?next=//example.invalid/", url.Values{"key": {secret}})
	return v, regexp.MustCompile(`name="token" value="(\w+)"`).FindStringSubmatch(page)[1]
}

func TestTheConsoleShowsOneTenantAndTakesOnlyItsOwnForms(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	asked := o.pending(1, "email", email)
	outsider := o.key(api.Grant{Tenant: "globex", User: "ann", Scopes: operatorScopes})
	v, token := o.signedIn(outsider.Secret)
	for _, page := range []string{"", "runs", "approvals", "tools", "budgets", "costs", "tasks", "exceptions", "keys", "freezes", "reports"} {
		shown := v.visit(page, nil)
		contains(t, shown, "200 OK default-src 'none'; script-src 'self'")
		for _, shown := range []string{shown, v.visit(page+"?tenant=acme", nil)} {
			equal(t, page+" shows another tenant's", strings.Contains(shown, "Printer") || strings.Contains(shown, o.agent.KeyID) || strings.Contains(shown, "user-1"), false)
		}
	}
	contains(t, v.visit("run?id=run", nil), "404 Not Found")
	contains(t, v.visit("keys/"+o.agent.KeyID+"/revoke", nil), "404 Not Found")
	contains(t, v.visit("approvals/"+asked.ApprovalID, url.Values{"token": {token}, "verdict": {"deny"}}), "404 Not Found")

	freeze := url.Values{"kind": {"tool"}, "name": {"search"}, "in": {"globex"}, "reason": {"kept as typed"}}
	contains(t, v.visit("freezes", freeze), "403 Forbidden", "kept as typed")
	freeze.Set("token", token)
	contains(t, v.visit("freezes", freeze, "Sec-Fetch-Site", "cross-site"), "403 Forbidden")
	contains(t, v.visit("freezes?"+freeze.Encode(), nil), "Nothing is frozen.")
	contains(t, v.visit("freezes", url.Values{"token": {token}, "kind": {"tool"}, "in": {"globex"}, "reason": {"r"}}), "name what to freeze", "Nothing is frozen.")
	contains(t, v.visit("freezes", freeze), "Frozen.", "tool <b>search</b>")
	lift := url.Values{"token": {token}, "lift": {must(o.root().Freezes(t.Context(), client.Page{})).Items[0].FreezeID}}
	contains(t, v.visit("freezes", lift), "Nothing is frozen.")
	contains(t, v.visit("reports?name=chargeback&csv=1", nil), "\uFEFFmonth,tenant")
	contains(t, v.visit("keys/"+outsider.KeyID+"/revoke", url.Values{"token": {token}}), "Sign in to Remit")

	approver, _ := o.signedIn(o.people["bob"].Secret)
	contains(t, approver.visit("", nil), "Send a reply to c@example.com about Printer")
	contains(t, approver.visit("keys", nil), "403 Forbidden")
}

func TestSigningInByOIDC(t *testing.T) {
	t.Parallel()
	provider := fakes.NewIdentityProvider()
	defer provider.Close()
	w := stopped(t, noEngine, "REMIT_OIDC_ISSUER="+provider.URL, "REMIT_OIDC_CLIENT_ID="+fakes.OIDCClientID, "REMIT_OIDC_CLIENT_SECRET="+fakes.OIDCClientSecret)
	address := w.steadyAddress()
	provider.RedirectURL, w.Env = address+"/console/oidc/callback", append(w.Env, "REMIT_PUBLIC_URL="+address)
	w.restart()
	w.apply(basePolicy)
	w.key(api.Grant{Tenant: "acme", User: "bob@example.com", Scopes: []string{"admin:freeze"}})
	first := decode[api.Key](w.cli("key", "create", "--tenant", "acme", "--user", "ann@example.com", "--scope", "admin:freeze", "--sign-in", "--json"))

	for _, test := range []struct {
		claim string
		value any
		want  string
	}{
		{"email", "Ann@Example.com", "ann@example.com<small>acme"}, {"email", "bob@example.com", "has no access yet"},
		{"email_verified", false, "email_verified"}, {"nonce", "other", "another sign-in"}, {"aud", "other", "audience"}, {"exp", 1, "expired"},
	} {
		provider.SignIn(map[string]any{"email": "ann@example.com", "email_verified": true}, test.claim, test.value)
		v := newVisitor(address)
		contains(t, v.visit("oidc?next=/console/freezes", nil), test.want)
		equal(t, test.want+": signed in", strings.Contains(v.visit("freezes", nil), "Nothing is frozen."), strings.Contains(test.want, "acme"))
	}
	provider.SignIn(map[string]any{"email_verified": true}, "email", "ann@example.com")
	v := newVisitor(address)
	contains(t, v.visit("oidc?next=/console/freezes", nil), "Nothing is frozen.")
	w.key(api.Grant{Tenant: "globex", User: "ann@example.com", Scopes: []string{"admin:freeze"}, SignIn: true})
	must(w.root().RevokeKey(t.Context(), first.KeyID))
	contains(t, v.visit("freezes", nil), "Sign in to Remit")

	contains(t, newVisitor(address).visit("oidc/callback?code=c&state=", nil), "401", "another browser")
	equal(t, "a pass that is made up", w.status("remit_pass_ann@example.com", "GET /v1/me", ""), 401)
}

func TestTheConsoleShowsWhatAnMCPServerHasChanged(t *testing.T) {
	d := startDepot(t, noEngine)
	v, _ := d.signedIn(d.RootKey)
	contains(t, v.visit("tools", nil), "awaits review by", "unreviewed", "inputSchema")
	d.edit("url: ", "auth: bearer, credential: files, url: ")
	contains(t, v.visit("tools", nil), "REMIT_SECRET_FILES<td>sent to<td>http://127.0.0.1:")
}
