package decisions_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSubAgentsStayWithinTheirParent(t *testing.T) {
	t.Parallel()
	const limits = "{name: daily, per: [key], window: 24h, max_cost_usd: 0.1}"
	s := testkit.Start(t, limits, testkit.NoEngine)
	lead := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Agent: "lead", Scopes: []string{"delegate"}})
	delegate := func(body string) *api.NewKey {
		response, answer := s.Send(lead.Secret, "POST /v1/delegations", body)
		testkit.Equal(t, answer, response.StatusCode, http.StatusCreated)
		return new(testkit.Decode[api.NewKey](answer))
	}
	ask := func(key *api.NewKey, id any, run, tool string) *api.Decision {
		return testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(id, run, tool)))
	}

	ask(lead, "own", "job", "search")
	child := delegate(`{"agent":"helper","scopes":["tool:search"],"max_cost_usd":0.02,"ttl":"10m"}`)
	testkit.Equal(t, "another run", ask(child, 0, "fresh", "search").Reason, api.ReasonRunNotAllowed)
	testkit.Equal(t, "the parent's tool", ask(child, 1, "job", "quiet").Reason, api.ReasonMissingScope)
	testkit.Equal(t, "its own tool", ask(child, 2, "job", "search").Decision, api.Allow)
	s.Restart()
	testkit.Equal(t, "up to its cap", ask(child, 3, "job", "search").Decision, api.Allow)
	testkit.Equal(t, "past its cap", ask(child, 4, "job", "search").Limit, child.KeyID+":max_cost_usd")
	testkit.Contains(t, s.CLI("budgets"), child.KeyID+":max_cost_usd")
	testkit.Contains(t, s.CLI("key", "list"), "parent="+lead.KeyID)
	explained, _, _ := s.TryCLI("", "explain", "--key", child.KeyID, "--tool", "search")
	testkit.Contains(t, explained, "limit_reached")

	const retried = `{"agent":"twin","run_id":"job","request_id":"once"}`
	twin := delegate(retried)
	testkit.Equal(t, "a retry's secret", delegate(retried).Secret, twin.Secret)
	testkit.Equal(t, "calls of twenty children", testkit.CountPermits(t, 20, func(i int) *api.Decision {
		request := api.DelegationRequest{Agent: "worker", MaxCostUSD: new(api.Dollar), RunID: "job"}
		return ask(testbed.Must(s.As(lead).CreateDelegation(t.Context(), request)), i, "any", "search")
	}), 7)
	testkit.Contains(t, s.Replay(testkit.BasePolicy+"limits: ["+limits+"]", client.Span{}), " 0 changed, 0 unknown")

	s.Apply(strings.Replace(testkit.BasePolicy, ", tool:quiet", "", 1))
	testkit.Equal(t, "a scope that the role lost", ask(twin, 1, "job", "quiet").Reason, api.ReasonMissingScope)
	spender := delegate(`{"agent":"spender","max_cost_usd":50,"run_id":"job"}`)
	ask(spender, "dear", "job", "ticket")
	testbed.Must(s.As(spender).Complete(t.Context(), "dear", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(5000 * api.Dollar)}))
	testkit.Equal(t, "a sibling's dispute", ask(twin, "ticket", "job", "ticket").Reason, api.ReasonCostDisputed)
	_, disputes := s.Send(s.RootKey, "GET /v1/costs/disputed", "")
	s.CLI("costs", "correct", testkit.Decode[api.List[api.Dispute]](disputes).Items[0].CallID, "--cost-usd", "3", "--reason", "a typo")
	testkit.Equal(t, "the corrected cap", *testbed.Must(s.As(spender).Budgets(t.Context(), "", client.Page{})).Items[0].SpentUSD, 3*api.Dollar)
	s.CLI("freeze", "--key-id", lead.KeyID, "--reason", "test")
	testkit.Equal(t, "a frozen parent", ask(twin, 2, "job", "search").Reason, api.ReasonFrozen)

	testkit.Equal(t, "ending a sibling", s.Status(twin.Secret, "DELETE /v1/delegations/"+child.KeyID, ""), http.StatusNotFound)
	testbed.Must(s.As(lead).EndDelegation(t.Context(), child.KeyID))
	testkit.Equal(t, "an ended child", testbed.Must(s.As(lead).Delegations(t.Context(), client.Page{})).Items[0].Status, "revoked")
	s.CLI("key", "revoke", lead.KeyID, "--keep-children")
	testkit.Equal(t, "after its parent", s.Status(twin.Secret, "GET /v1/me", ""), http.StatusUnauthorized)

	testkit.Contains(t, s.CLI("policy", "test", "-f", testkit.TempFile(t, testkit.BasePolicy), testkit.TempFile(t, `
tests:
  - name: a capped helper
    key: {tenant: acme, role: bot, scopes: [delegate]}
    steps:
      - {delegate: {agent: helper, scopes: [tool:search], max_cost_usd: 0.01, ttl: 10m}}
      - {as: helper, tool: search, expect: allow}
      - {as: helper, tool: search, expect: deny, limit: "helper:max_cost_usd"}
      - {as: helper, delegate: {agent: deeper}, refused: true}
`)), "passed")
}
