package identity_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const provenancePolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles:
  - {name: bot, scopes: ["tool:*", delegate, spend:request]}
  - {name: staff, scopes: ["tool:*", delegate, spend:request, approval:decide, admin:freeze]}
identity_providers:
  - name: company
    issuer: ISSUER
    audience: remit
    rules:
      - {when: 'claims.sub == "bot"', tenant: acme, role: bot, agent: support-bot}
      - {group: staff, tenant: acme, role: staff}
approvers: [{user: bob@example.com}, {user: cat}]
approval_policies: [{name: default, approvers: [bob@example.com, cat], quorum: 2, standing: {max_calls: 5, max_for: 1h}}]
limits: [{name: anns, match: {user: ann@example.com}, per: [tenant], tools: [limited], window: 1h, max_calls: 2}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR}]}
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s}
  - {<<: *tool, tool_id: limited}
  - {<<: *tool, tool_id: send, approval_policy: default}
  - {<<: *tool, tool_id: payroll, allowed_users: [ann@example.com]}
`

const provenanceUser = "ann@example.com"

// provenanceFixture has a caller for each way in which the name of provenanceUser can be known.
type provenanceFixture struct {
	*exchangeFixture
	// secrets has the callers: one for each api.Basis, and a sub-agent of the verified one.
	secrets map[string]string
	// bob is the secret of a verified approver and operator.
	bob string
}

func TestHowNamesAreKnown(t *testing.T) {
	testbed.OnlyWithAll(t, "needs node")
	t.Parallel()
	provider := testkit.StartProvider(t, testkit.ProviderOptions{})
	f := &provenanceFixture{exchangeFixture: &exchangeFixture{Server: testkit.Start(t, ""), provider: provider}}
	f.Apply(strings.Replace(provenancePolicy, "ISSUER", provider.URL, 1))
	for _, name := range []string{"ann", "bob"} {
		provider.SetAccount(name, testkit.Account{Email: name + "@example.com", Groups: []string{"staff"}})
	}
	f.bob = f.exchange(t, provider.PersonToken("bob", "remit", time.Hour)).AccessToken
	verified := f.exchange(t, provider.PersonToken("ann", "remit", time.Hour), f.botToken()).AccessToken
	helper := api.DelegationRequest{Agent: "helper", RunID: "sub-agent"}
	f.secrets = map[string]string{
		"verified":  verified,
		"sub-agent": testbed.Must(client.New(f.URL, verified).CreateDelegation(t.Context(), helper)).Secret,
		"stated":    f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: provenanceUser, Agent: "support-bot"}).Secret,
		"relayed":   f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Scopes: []string{"assert:user"}}).Secret,
		"asserted":  f.NewBot().Secret,
	}

	t.Run("permits, trails, views and evidence", f.testRecords)
	t.Run("approvals", f.testApprovals)
	t.Run("spend tokens", f.testSpendToken)
	t.Run("a limit that matches the user", f.testUserLimit)
	t.Run("access", f.testAccess)
}

// call asks for a tool with a caller's key, naming a user and the agent support-bot.
func (f *provenanceFixture) call(t *testing.T, caller, id, run, tool, user string) *api.Decision {
	if caller == "sub-agent" { // It has only the run that its parent gave it.
		run = caller
	}
	intent := testkit.Intent(id, run, tool)
	intent.Arguments, intent.User, intent.Agent.ID = []byte("{}"), user, "support-bot"
	return f.ask(t, f.secrets[caller], intent)
}

func (f *provenanceFixture) verifiedAs(subject string) api.Source {
	return api.VerifiedAs(api.Subject{Issuer: f.provider.URL, ID: subject})
}

func (f *provenanceFixture) testRecords(t *testing.T) {
	verifier := client.NewVerifier(f.URL)
	for caller := range f.secrets {
		want := api.Provenance{User: api.Source{How: api.Basis(caller)}, Agent: api.Source{How: api.Basis(caller)}}
		if caller == "verified" || caller == "sub-agent" {
			want = api.Provenance{User: f.verifiedAs("ann"), Agent: f.verifiedAs("bot")}
		}
		decision := f.call(t, caller, "1", caller, "search", provenanceUser)
		testkit.Equal(t, caller+"'s call, of which Remit says "+decision.Message, decision.Decision, api.Allow)
		permit := testbed.Must(verifier.Verify(t.Context(), decision.Permit, "search", []byte("{}")))
		testkit.Equal(t, caller+"'s permit", permit.Provenance, want)
		testkit.Equal(t, caller+"'s agent is trusted", permit.Agent != "" && permit.AssertedAgent == "", caller != "asserted")

		trail := testbed.Must(f.Root().Run(t.Context(), caller, client.Page{}))
		testkit.Equal(t, caller+"'s call", trail.Calls[0].Provenance, want)
		testkit.Equal(t, caller+"'s run", trail.Provenance, want)
		testkit.Contains(t, f.CLI("runs", "show", caller), want.User.String())
		testkit.Contains(t, f.CLI("verify", testkit.TempFile(t, f.CLI("runs", "export", caller))), want.User.String())
	}
	testkit.Contains(t, f.SQL("SELECT concat(run_id, ':', user_source, ':', person_subject, ':', workload_subject, ':', person_role) FROM remit.calls"),
		"verified:verified:ann:bot:staff", "sub-agent:verified:ann:bot:staff", "stated:stated:::", "relayed:relayed:::", "asserted:asserted:::")
	browser, _ := f.SignIn(f.RootKey)
	testkit.Contains(t, browser.Visit("run?id=verified", nil), "verified by "+f.provider.URL+", as ann")
	testkit.Contains(t, f.CLI("explain", "search", "--role", "bot", "--user", "dan"), "Caller: user dan (stated by the key).")

	testbed.Must(client.New(f.URL, f.bob).Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{RunID: "none"}, Reason: "a test"}))
	f.awaitSQL(t, "SELECT concat(by_user_source, ':', by_person_subject) FROM remit.admin_actions WHERE action = 'freeze.set'", "verified:bob")
}

func (f *provenanceFixture) awaitSQL(t *testing.T, query, want string) {
	t.Helper()
	testbed.Eventually(t, query, func() bool { return strings.Contains(f.SQL(query), want) })
}

func (f *provenanceFixture) testApprovals(t *testing.T) {
	cat := f.CreateKey(api.Grant{Tenant: "acme", User: "cat", Scopes: []string{"approval:decide"}}).Secret
	id := f.call(t, "verified", "2", "asked", "send", "").ApprovalID
	seen := testbed.Must(f.Root().Approval(t.Context(), id))
	for _, secret := range []string{f.bob, cat} {
		vote := api.ApprovalDecision{Verdict: api.VoteApprove, ArgumentsSHA256: seen.ArgumentsSHA256, Standing: new(api.StandingTerms)}
		testbed.Must(client.New(f.URL, secret).DecideApproval(t.Context(), id, vote))
	}
	by := " (verified by " + f.provider.URL + ")"
	testkit.Contains(t, f.CLI("approvals", "show", id), provenanceUser+by, "support-bot"+by, "bob@example.com"+by, "cat (stated by the key)")
	browser, _ := f.SignIn(f.RootKey)
	testkit.Contains(t, browser.Visit("approvals/"+id, nil), provenanceUser+by, "support-bot"+by, ", as bob", "stated by the key")

	testbed.Eventually(t, "the grant", func() bool { return f.call(t, "verified", "2", "asked", "send", "").Decision == api.Allow })
	testkit.Equal(t, "a further call", f.call(t, "verified", "3", "asked", "send", "").Standing, true)
	for _, call := range testbed.Must(f.Root().Run(t.Context(), "asked", client.Page{})).Calls {
		testkit.Equal(t, "its approvers", fmt.Sprintf("%#v", call.ApproverSources), fmt.Sprintf("%#v", []api.Source{f.verifiedAs("bob"), {How: api.BasisStated}}))
	}
	f.call(t, "relayed", "2", "relayed", "send", "dan")
	const query = "SELECT concat(requested_by_user, ':', user_source, ':', arrayStringConcat(approver_sources, '+')) FROM remit.approvals"
	f.awaitSQL(t, query, "dan:relayed:")
	testkit.Contains(t, f.SQL(query), provenanceUser+":verified:verified+stated")
}

func (f *provenanceFixture) testSpendToken(t *testing.T) {
	f.CLI("tasks", "open", "task", "--tenant", "acme", "--spender", "agent:support-bot", "--currency", "EUR", "--budget-minor", "100")
	request := api.SpendRequest{IntentID: "buy", RunID: "buy", TaskID: "task", MerchantID: "shop", AmountCeilingMinor: 1, Currency: "EUR"}
	decision := testbed.Must(client.New(f.URL, f.secrets["verified"]).Spend(t.Context(), request))
	claims := testbed.Must(client.NewVerifier(f.URL).VerifyToken(t.Context(), decision.Token, client.Charge{MerchantID: "shop", Currency: "EUR"}))
	testkit.Equal(t, "the merchant learns no subject", claims.Provenance, api.Provenance{User: f.verifiedAs(""), Agent: f.verifiedAs("")})
}

func (f *provenanceFixture) testUserLimit(t *testing.T) {
	for i, step := range []struct {
		caller, user string
		want         api.Verdict
	}{
		// Calls that only assert her name are limited, and use up nothing of hers.
		{"asserted", provenanceUser, api.Allow}, {"asserted", provenanceUser, api.Allow}, {"asserted", provenanceUser, api.Deny},
		{"verified", "", api.Allow}, {"relayed", provenanceUser, api.Allow},
		// Her keys cannot get out from under it by naming someone else, or nobody.
		{"verified", "dan", api.Deny}, {"sub-agent", "", api.Deny}, {"stated", "dan", api.Deny},
		{"relayed", "dan", api.Allow},
	} {
		got := f.call(t, step.caller, fmt.Sprint("limit-", i), "limited", "limited", step.user)
		testkit.Equal(t, fmt.Sprint("step ", i, ": ", got.Message), got.Decision, step.want)
		testkit.Equal(t, fmt.Sprint("step ", i, " reaches the limit"), got.Reason == api.ReasonLimitReached, step.want == api.Deny)
	}
	var counts []string
	for _, budget := range testbed.Must(f.Root().Budgets(t.Context(), "", client.Page{})).Items {
		counts = append(counts, fmt.Sprint(budget.Name, " ", budget.Per, " ", *budget.HeldCalls+*budget.SpentCalls))
	}
	testkit.Equal(t, "budgets", strings.Join(counts, ", "), "anns map[user:] 2, anns map[user:ann@example.com] 2")
	testkit.Contains(t, f.CLI("explain", "limited", "--role", "bot", "--user", provenanceUser), "limit_reached")
}

func (f *provenanceFixture) testAccess(t *testing.T) {
	listed := map[string]bool{}
	for _, path := range testkit.Decode[api.Access](f.CLI("access", "--tool", "payroll", "--json")).Items {
		listed[path.KeyID] = path.Reach.Result == api.ReachAllowed
	}
	for caller, secret := range f.secrets {
		key := testbed.Must(client.New(f.URL, secret).OwnKey(t.Context()))
		decision := f.call(t, caller, "payroll", "payroll", "payroll", provenanceUser)
		allowed := decision.Decision == api.Allow
		testkit.Equal(t, caller+" is allowed; "+decision.Message, allowed, caller != "asserted")
		testkit.Equal(t, caller+" is listed", listed[key.KeyID], allowed)
	}
	forTool, forUser := f.CLI("access", "--tool", "payroll"), f.CLI("access", "--user", provenanceUser)
	testkit.Contains(t, forTool, "company.rules[0] for company.rules[1]", "needs a user among allowed_users", "key_creator")
	testkit.Contains(t, forUser, "(relayed by a backend)", "(asserted by the agent)", "send: needs_approval", "4 more calls of send")
	testkit.Contains(t, f.CLIError("access", "--tool", "payrol"), "did you mean payroll?")
	browser, _ := f.SignIn(f.RootKey)
	testkit.Contains(t, browser.Visit("access?tool=payroll", nil), "200 OK", "rule for person", "if in the group staff")
	testkit.Contains(t, browser.Visit("access?user="+provenanceUser, nil), "200 OK", "4 more calls of send", "needs approval")
}
