package identity_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const forgettingPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: staff, scopes: [tool:search, tool:ticket, spend:request, delegate]}]
identity_providers:
  - {name: company, issuer: ISSUER, audience: remit, key_ttl: 15m, rules: [{group: staff, tenant: acme, role: staff}]}
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: ticket, approval_policy: default, summary: Open a ticket}
  - {<<: *tool, tool_id: other}
approvers: [{user: bob}]
approval_policies: [{name: default, approvers: [bob]}]
merchants: [{merchant_id: direct, category: office}]
spending: {issuer: acme-payments, currencies: [{currency: EUR}]}
rails: {direct: {settlement_deadline: 99h}}
`

// forgettingFixture follows one person's key until after it has been forgotten.
type forgettingFixture struct {
	exchangeFixture
	keyID, childID string
	// approvalID and token are what the key leaves behind.
	approvalID string
	token      *api.Decision
	task       testkit.Task
}

const forgottenUser = "ann@example.com"

func TestAKeyIsForgottenAndItsUserRevoked(t *testing.T) {
	testbed.OnlyWithAll(t, "needs node")
	t.Parallel()
	provider := testkit.StartProvider(t, testkit.ProviderOptions{})
	provider.SetAccount("ann", testkit.Account{Email: forgottenUser, Groups: []string{"staff"}})
	f := &forgettingFixture{exchangeFixture: exchangeFixture{testkit.Start(t, ""), provider, strings.Replace(forgettingPolicy, "ISSUER", provider.URL, 1)}}
	f.Apply(f.policy)

	_ = t.Run("renewal", f.testRenewal) && t.Run("forgetting", f.testForgetting) && t.Run("reports", f.testReports) &&
		t.Run("the same id again", f.testReturn) && t.Run("revoking the user", f.testRevokingTheUser)
}

func (f *forgettingFixture) signIn(t *testing.T, tokenTTL time.Duration) *api.NewKey {
	secret := f.exchange(t, f.provider.PersonToken("ann", "remit", tokenTTL)).AccessToken
	return &api.NewKey{Key: *testbed.Must(client.New(f.URL, secret).OwnKey(t.Context())), Secret: secret}
}

// forget ends the person's key by changing its rule, and waits until it is no longer listed. It then puts the rule back.
func (f *forgettingFixture) forget(t *testing.T) {
	changed := strings.NewReplacer("key_ttl: 15m", "key_ttl: 1s", "role: staff}", "role: staff, team: other}").Replace(f.policy)
	applied := testbed.Must(f.Root().ApplyPolicy(t.Context(), []byte(changed), client.ApplyOptions{}))
	testkit.Contains(t, strings.Join(applied.Warnings, "\n"), "the active keys that they gave (1)")
	testbed.Eventually(t, "the keys are forgotten", func() bool {
		return len(testbed.Must(f.Root().KeysOfUser(t.Context(), forgottenUser, client.Page{})).Items) == 0
	})
	f.Apply(f.policy)
}

func (f *forgettingFixture) testRenewal(t *testing.T) {
	first := f.signIn(t, 5*time.Minute)
	request := api.DelegationRequest{Agent: "helper", TTL: "8h", RequestID: "once", RunID: "run", MaxCostUSD: new(testkit.Decode[api.USD]("2"))}
	child := testbed.Must(f.As(first).CreateDelegation(t.Context(), request))
	second := f.signIn(t, time.Hour)
	f.keyID, f.childID = first.KeyID, child.KeyID
	testkit.Equal(t, "the child has its own ttl", child.ExpiresAt.After(second.ExpiresAt), true)
	testkit.Equal(t, "the first secret's expiry", testbed.Must(f.As(first).OwnKey(t.Context())).ExpiresAt, first.ExpiresAt)
	testkit.Equal(t, "the view follows a renewal", f.SQL("SELECT countIf(expires_at > now() + 600), any(person_subject) FROM keys WHERE user = '"+
		forgottenUser+"'"), "2,ann")

	retried := testbed.Must(f.As(second).CreateDelegation(t.Context(), request))
	testkit.Equal(t, "a retry under the new secret", retried.KeyID, child.KeyID)
	testkit.Equal(t, "the first secret", f.ask(t, child.Secret, testkit.Intent(1, "run", "search")).Decision, api.Allow)
	testkit.Equal(t, "the retry's secret", f.ask(t, retried.Secret, testkit.Intent(2, "run", "search")).Decision, api.Allow)
	testkit.Contains(t, f.CLI("key", "list", "--user", "Ann@example.com"), f.keyID, f.childID, f.provider.URL)

	f.approvalID = f.ask(t, second.Secret, testkit.Intent("waits", "run", "ticket")).ApprovalID
	spending := &testkit.SpendingFixture{Server: f.Server, Buyer: second}
	spending.Merchant = f.CreateKey(api.Grant{Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"direct"}})
	other := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"spend:request"}})
	f.task = spending.OpenTask("EUR", 1000, func(r *api.TaskRequest) { r.Spenders = []string{f.keyID, other.KeyID} })
	f.token = f.task.Token("direct", 100, testkit.WithMaxUses(5))
}

func (f *forgettingFixture) testForgetting(t *testing.T) {
	f.forget(t)
	testkit.Equal(t, "its approval", testbed.Must(f.Root().Approval(t.Context(), f.approvalID)).Status, api.ApprovalPending)
	testkit.Equal(t, "its token", testkit.Result(f.task.Redeem(f.token, 1, "before")), "accepted")
	testkit.Contains(t, f.CLIError("key", "revoke", f.keyID), "may have been forgotten")
}

func (f *forgettingFixture) testReports(t *testing.T) {
	const statuses = "SELECT status FROM keys WHERE user = '" + forgottenUser + "'"
	testkit.Equal(t, "the view", f.SQL(statuses), "expired expired")
	f.CLI("audit", "rebuild")
	testbed.Eventually(t, "the view is rebuilt", func() bool {
		rows, _, _ := f.TryCLI("", "query", statuses, "--format", "TSV")
		return rows == "expired\nexpired\n"
	})
	branches := testbed.Must(f.Root().Run(t.Context(), "run", client.Page{})).Branches
	hasCap := func(branch api.Branch) bool { return branch.KeyID == f.childID && branch.MaxCostUSD != nil }
	testkit.Equal(t, "the run's tree has the cap", slices.ContainsFunc(branches, hasCap), true)
	testkit.Contains(t, f.CLI("policy", "suggest", "--json"), `"calls": 2`)
}

func (f *forgettingFixture) testReturn(t *testing.T) {
	again := f.signIn(t, time.Hour)
	testkit.Equal(t, "the key", again.KeyID, f.keyID)
	testkit.Equal(t, "its approval", f.ask(t, again.Secret, testkit.Intent("waits", "run", "ticket")).ApprovalID, f.approvalID)
	testkit.Contains(t, f.CLI("runs", "export", "run"), "remit.key.created.v1")
}

func (f *forgettingFixture) testRevokingTheUser(t *testing.T) {
	old := f.provider.PersonToken("ann", "remit", time.Hour)
	f.forget(t)
	static := f.CreateKey(api.Grant{Tenant: "acme", Role: "staff", User: forgottenUser})
	testkit.Contains(t, f.CLIError("key", "revoke"), "either a key's id or --user")
	testkit.Contains(t, f.CLI("key", "revoke", "--user", forgottenUser, "--dry-run"), "Would revoke", static.KeyID, "Unspent tokens that would end (1)")
	testkit.Equal(t, "after a dry run", f.Status(static.Secret, "GET /v1/me", ""), 200)

	f.CLI("key", "revoke", "--user", forgottenUser)
	testkit.Equal(t, "the static key", f.Status(static.Secret, "GET /v1/me", ""), 401)
	testkit.Equal(t, "the forgotten key's token", testkit.Result(f.task.Redeem(f.token, 1, "after")), "revoked")
	testkit.Equal(t, "its approval", testbed.Must(f.Root().Approval(t.Context(), f.approvalID)).Status, api.ApprovalWithdrawn)
	f.expectRefusal(t, old, 400, "was revoked")
}
