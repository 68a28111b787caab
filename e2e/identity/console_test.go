package identity_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// consolePolicy takes the provider's issuer and its key_ttl.
const consolePolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*"]}]
tools:
  - &pay {tool_id: pay, owner_team: t, execution_type: local_sdk, risk_tier: financial, cost_per_call_usd: 0, rollback_owner: t,
     summary: Pay the rent}
  - {<<: *pay, tool_id: confirm, approval_policy: own}
approval_policies: [{name: default, approvers: [group:finance], quorum: 2}, {name: own, approvers: [requester], quorum: 1}]
identity_providers:
  - name: corp
    issuer: %s
    audience: remit
    key_ttl: %s
    rules:
      - {group: operators, tenant: acme, scopes: [admin:freeze, approval:decide]}
      - {group: managers, tenant: acme, role: bot, scopes: [approval:decide]}
      - {group: staff, tenant: acme, role: bot}
`

const signInPage, freezesPage = "Sign in to Remit", "Nothing is frozen."

// consoleFixture is a server whose console signs people in at a real provider.
type consoleFixture struct {
	*testkit.Server
	provider *testkit.Provider
	address  string
}

// visitor is a person's browser, with the page on which their sign-in ended.
type visitor struct {
	testkit.Browser
	landed, token string
}

func (f *consoleFixture) hire(subject string, groups ...string) {
	f.provider.SetAccount(subject, testkit.Account{Email: subject + "@example.com", Groups: groups})
}

func (f *consoleFixture) signIn(subject string) visitor {
	v := visitor{Browser: testkit.NewBrowser(f.address)}
	page, body := f.provider.Login(v.HTTP, f.address+"/console/oidc?next=/console/freezes", subject)
	v.landed = page.Status + body
	if found := regexp.MustCompile(`name="token" value="(\w+)"`).FindStringSubmatch(body); found != nil {
		v.token = found[1]
	}
	return v
}

func (f *consoleFixture) setKeyTTL(ttl string) {
	f.Apply(fmt.Sprintf(consolePolicy, f.provider.URL, ttl))
}

func (f *consoleFixture) approve(v visitor, approvalID string) string {
	hash := testbed.Must(f.Root().Approval(f.T.Context(), approvalID)).ArgumentsSHA256
	return v.Visit("approvals/"+approvalID, url.Values{"token": {v.token}, "verdict": {"approve"}, "hash": {hash}})
}

func (v visitor) eventuallySees(t *testing.T, text string) {
	t.Helper()
	testbed.Eventually(t, "the page shows "+text, func() bool { return strings.Contains(v.Visit("freezes", nil), text) })
}

func TestSingleSignOnInTheConsole(t *testing.T) {
	testbed.OnlyWithAll(t, "needs node and a browser")
	t.Parallel()
	f := &consoleFixture{Server: testkit.NewServer(t, testkit.NoEngine)}
	f.address = f.StableURL()
	f.provider = testkit.StartProvider(t, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(f.address)})
	secretFile := filepath.Join(t.TempDir(), "secret")
	testbed.Check(t, os.WriteFile(secretFile, []byte("retired"), 0o600))
	f.Env = slices.Concat(f.Env, f.provider.Settings(f.address), []string{"REMIT_OIDC_CLIENT_SECRET=", "REMIT_OIDC_CLIENT_SECRET_FILE=" + secretFile})
	f.Restart()

	f.Apply(testkit.BasePolicy)
	f.hire("early")
	doctor := func() string {
		printed, _, _ := f.TryCLI("", "doctor")
		return printed
	}
	testkit.Contains(t, f.signIn("early").landed, "oidc_client_secret")
	testkit.Contains(t, doctor(), "refuses Remit's own client")
	testbed.Check(t, os.Remove(secretFile))
	testkit.Contains(t, doctor(), secretFile+" cannot be used")
	testbed.Check(t, os.WriteFile(secretFile, []byte(testkit.ProviderClientSecret), 0o600))
	testbed.Eventually(t, "the new client secret is in use", func() bool { return strings.Contains(f.signIn("early").landed, "has no access yet") })
	t.Run("a key made with --sign-in needs no rules", f.testSignInKeys)
	f.setKeyTTL("15m")
	testkit.Contains(t, doctor(), "has not refused Remit's client")
	t.Run("rules give groups their scopes", f.testRules)
	t.Run("a session ends by signing out or by revoking its user", f.testEndingSessions)
	t.Run("a group approves", f.testApproverGroup)
	t.Run("a person confirms their own call only as its requester", f.testOwnCalls)
	f.setKeyTTL("4s")
	t.Run("the provider is asked again", f.testRechecks)
}

func (f *consoleFixture) testSignInKeys(t *testing.T) {
	f.CreateKey(api.Grant{Tenant: "acme", User: "bob@example.com", Scopes: []string{"admin:freeze"}})
	first := testkit.Decode[api.Key](f.CLI("key", "create", "--tenant", "acme",
		"--user", "ann@example.com", "--scope", "admin:freeze", "--sign-in", "--json"))
	f.hire("bob")
	testkit.Contains(t, f.signIn("bob").landed, "403", "has no access yet")
	testkit.Contains(t, f.signIn("nobody").landed, "401", "access_denied")
	f.provider.SetAccount("ann", testkit.Account{Email: "ann@example.com", Claims: map[string]any{"email_verified": false}})
	testkit.Contains(t, f.signIn("ann").landed, "403", "email_verified")
	f.provider.SetAccount("ann", testkit.Account{Email: "Ann@Example.com"})
	ann := f.signIn("ann")
	testkit.Contains(t, ann.landed, "ann@example.com<small>acme", freezesPage)

	f.Restart()
	testkit.Contains(t, ann.Visit("freezes", nil), freezesPage)
	f.provider.SetAccount("successor", testkit.Account{Email: "ann@example.com"})
	testkit.Contains(t, f.signIn("successor").landed, "403", "belongs to another account")

	f.CreateKey(api.Grant{Tenant: "globex", User: "ann@example.com", Scopes: []string{"admin:freeze"}, SignIn: true})
	testbed.Must(f.Root().RevokeKey(t.Context(), first.KeyID))
	testkit.Contains(t, ann.Visit("freezes", nil), signInPage)

	testkit.Contains(t, testkit.NewBrowser(f.address).Visit("oidc/callback?code=c&state=", nil), "401", "another browser")
	testkit.Equal(t, "a pass that is made up", f.Status("remit_pass_ann@example.com", "GET /v1/me", ""), 401)
	_, refusal := f.Send(f.RootKey, "POST /internal/console/admit", `{"claims": {"sub": "ann"}}`)
	testkit.Contains(t, refusal, "only Remit's console can make this request")
}

func (f *consoleFixture) testRules(t *testing.T) {
	f.hire("cat", "staff", "managers", "operators")
	f.CreateKey(api.Grant{Tenant: "globex", User: "cat@example.com", Scopes: []string{"admin:freeze"}, SignIn: true})
	cat := f.signIn("cat")
	testkit.Contains(t, cat.landed, "cat@example.com<small>acme", freezesPage)
	testkit.Contains(t, cat.Visit("keys", nil), "403 Forbidden")
	f.hire("dan", "staff")
	testkit.Contains(t, f.signIn("dan").landed, "403", "gives no admin or approval scope")

	f.Apply(strings.Replace(fmt.Sprintf(consolePolicy, f.provider.URL, "15m"), "[admin:freeze,", "[admin:keys,", 1))
	testkit.Contains(t, cat.Visit("keys", nil), "200 OK")
	f.setKeyTTL("15m")
	testkit.Contains(t, cat.Visit("keys", nil), "403 Forbidden")
}

func (f *consoleFixture) testEndingSessions(t *testing.T) {
	f.hire("eve", "operators")
	leaving, staying := f.signIn("eve"), f.signIn("eve")
	console := testbed.Must(url.Parse(f.address + "/console/"))
	copied := testkit.NewBrowser(f.address)
	copied.HTTP.Jar.SetCookies(console, leaving.HTTP.Jar.Cookies(console))
	testkit.Contains(t, copied.Visit("freezes", nil), freezesPage)
	testkit.Contains(t, leaving.Visit("sign-out", url.Values{"token": {leaving.token}}), signInPage)
	testkit.Contains(t, copied.Visit("freezes", nil), signInPage)
	testkit.Contains(t, staying.Visit("freezes", nil), freezesPage)

	testkit.Equal(t, "revoking the user", f.Status(f.RootKey, "DELETE /v1/keys?user=eve@example.com", ""), 200)
	testkit.Contains(t, f.signIn("eve").landed, freezesPage)
	testkit.Contains(t, staying.Visit("freezes", nil), signInPage)
}

func (f *consoleFixture) testApproverGroup(t *testing.T) {
	f.hire("fay", "managers", "finance")
	f.hire("gil", "managers", "finance")
	f.hire("hal", "managers")
	agent, intent := f.As(f.NewBot()), testkit.Intent("rent", "run", "pay")
	id := testbed.Must(agent.Ask(t.Context(), intent)).ApprovalID
	fay, hal := f.signIn("fay"), f.signIn("hal")
	testkit.Contains(t, hal.Visit("approvals", nil), "Nothing is waiting.")
	testkit.Contains(t, f.approve(hal, id), "404 Not Found")
	testkit.Contains(t, fay.Visit("approvals", nil), "Pay the rent")
	testkit.Contains(t, f.approve(fay, id), "Your approval is recorded.", "2 of group:finance")
	f.approve(f.signIn("fay"), id)
	testkit.Equal(t, "after one member has voted twice", testbed.Must(agent.Ask(t.Context(), intent)).Decision, api.Pending)

	browser := exec.CommandContext(t.Context(), "node", testbed.Path("e2e/identity/testdata/console.js"), f.address, "gil", id)
	browser.Env = harness.Environment("REMIT_KEY="+f.RootKey, "HOME="+t.TempDir(), "SCREENSHOTS="+os.Getenv("SCREENSHOTS"))
	if output, err := browser.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	votes := testbed.Must(f.Root().Approval(t.Context(), id)).Votes
	testkit.Equal(t, "the comment", strings.ReplaceAll(votes[1].Comment, "\r", ""), "Checked <b>twice</b>,\n\"truly\"")
	testbed.Eventually(t, "the call is allowed", func() bool { return testbed.Must(agent.Ask(t.Context(), intent)).Decision == api.Allow })
}

func (f *consoleFixture) testOwnCalls(t *testing.T) {
	f.hire("max", "managers", "finance")
	exchange := url.Values{
		"grant_type": {api.GrantTokenExchange}, "subject_token_type": {api.TokenTypeJWT},
		"subject_token": {f.provider.PersonToken("max", "remit", time.Hour)},
	}
	_, answer := f.Send("", "POST /oauth/token", exchange.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	own, inConsole := client.New(f.URL, testkit.Decode[api.AccessToken](answer).AccessToken), f.signIn("max")
	for tool, want := range map[string]string{"pay": "someone else must decide", "confirm": "Your approval is recorded."} {
		asked := testbed.Must(own.Ask(t.Context(), testkit.Intent(tool, "own", tool)))
		testkit.Contains(t, f.approve(inConsole, asked.ApprovalID), want)
	}
}

func (f *consoleFixture) testRechecks(t *testing.T) {
	f.hire("ida", "operators")
	f.hire("jon", "operators")
	f.hire("kim", "operators")
	f.hire("lee")
	f.CreateKey(api.Grant{Tenant: "acme", User: "lee@example.com", Scopes: []string{"admin:freeze"}, SignIn: true})
	ida, jon, kim, lee := f.signIn("ida"), f.signIn("jon"), f.signIn("kim"), f.signIn("lee")
	testkit.Contains(t, lee.landed, freezesPage)

	f.provider.Stop()
	for _, v := range []visitor{ida, kim} {
		v.eventuallySees(t, "503 Service Unavailable")
	}
	freeze := url.Values{"token": {ida.token}, "kind": {"tool"}, "name": {"pay"}, "in": {"acme"}, "reason": {"kept as typed"}}
	testkit.Contains(t, ida.Visit("freezes", freeze), "503", "Send again", `name="reason" value="kept as typed"`)
	testkit.Contains(t, kim.Visit("sign-out", url.Values{"token": {kim.token}}), signInPage)

	f.provider.Start()
	testkit.Concurrently(12, func(int) { ida.eventuallySees(t, freezesPage) })
	testkit.Equal(t, "refreshes that the provider refused", f.provider.Counts().FailedRefreshes, 0)

	f.hire("ida", "managers")
	f.provider.RemoveAccount("jon")
	f.provider.RemoveAccount("lee")
	ida.eventuallySees(t, "403 Forbidden") // she is still signed in, with her new rule's scopes
	jon.eventuallySees(t, signInPage)
	lee.eventuallySees(t, signInPage)
}
