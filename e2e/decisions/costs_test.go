package decisions_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const dailyCost = `{name: all, per: [tenant], window: 24h, max_cost_usd: 100}`

// completeTicket calls the tool ticket, which holds ten dollars, and completes the call at the given cost.
func completeTicket(s *testkit.Server, key *api.NewKey, id string, dollars api.USD) *api.Receipt {
	testkit.Equal(s.T, "the call "+id,
		testkit.Verdict(testbed.Must(s.As(key).Ask(s.T.Context(), testkit.Intent(id, "run", "ticket")))), "allow")
	return testbed.Must(s.As(key).Complete(s.T.Context(), id,
		api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(dollars * api.Dollar)}))
}

func tenantSpend(s *testkit.Server) string {
	return testbed.Must(s.Root().Budgets(s.T.Context(), "", client.Page{Tenant: "acme"})).Items[0].SpentUSD.String()
}

func TestAnImplausibleCostIsDisputedUntilAnOperatorDecides(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, dailyCost, testkit.NoEngine)
	ctx := t.Context()
	wrong, other := s.NewBot(), s.NewBot()
	receipt := completeTicket(s, wrong, "huge", 1_000_000)
	testkit.Equal(t, "the receipt", fmt.Sprint(receipt.CostUSD, receipt.Disputed), "1000000 true")
	s.Kill()
	s.Restart()
	completeTicket(s, other, "fine", 1)
	s.Restart() // from a snapshot
	refused := testbed.Must(s.As(wrong).Ask(ctx, testkit.Intent("refused", "run", "ticket")))
	callID := testbed.Must(s.Root().Disputes(ctx, client.Page{})).Items[0].CallID
	testkit.Contains(t, testkit.Verdict(refused)+refused.Message, "cost_disputed", callID)
	testkit.Contains(t, s.CLI("costs"), callID, wrong.KeyID, "1000000")
	testkit.Equal(t, "spent while it is disputed", tenantSpend(s), "11")

	outsider := s.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}})
	testkit.Equal(t, "disputes in another tenant", len(testbed.Must(s.As(outsider).Disputes(ctx, client.Page{})).Items), 0)
	correct := "POST /v1/costs/" + callID + "/correct"
	confirm := "POST /v1/costs/" + callID + "/confirm"
	testkit.Equal(t, "the agent, and another tenant",
		fmt.Sprint(s.Status(wrong.Secret, correct, `{"cost_usd":0,"reason":"r"}`), s.Status(outsider.Secret, confirm, `{}`)), "403 404")
	for _, body := range []string{`{"cost_usd":1}`, `{"reason":"r"}`, `{"cost_usd":-1,"reason":"r"}`, `{"cost_usd":1000001,"reason":"r"}`} {
		testkit.Equal(t, body, s.Status(s.RootKey, correct, body), 422)
	}

	b, token := s.SignIn(s.RootKey)
	testkit.Contains(t, b.Visit("costs",
		url.Values{"token": {token}, "call_id": {callID}, "cost_usd": {"1,5"}, "reason": {"kept as typed"}}), "422", "kept as typed")
	testkit.Contains(t, b.Visit("costs", url.Values{"token": {token}, "call_id": {callID}, "confirm": {"true"}}),
		"The cost is confirmed.", "No cost is disputed.")
	testkit.Contains(t, s.CLI("costs", "confirm", callID), "is confirmed as")
	testkit.Equal(t, "once it is confirmed",
		testkit.Verdict(testbed.Must(s.As(other).Ask(ctx, testkit.Intent("stopped", "run", "ticket")))), "limit_reached")
	testkit.Contains(t, s.CLI("costs", "correct", callID, "--cost-usd", "2.5", "--reason", "A slip"), "to $2.50")
	completeTicket(s, wrong, "again", 1)
	testkit.Equal(t, "spent once it is corrected", tenantSpend(s), "4.5")

	policy := testkit.BasePolicy + "limits: [" + dailyCost + "]"
	testkit.Equal(t, "a replay", s.Replay(policy, client.Span{}), "5, 0 changed, 0 unknown")
	testkit.Equal(t, "a replay under a new limit",
		s.Replay(strings.Replace(policy, "24h, max_cost_usd: 100", "48h, max_cost_usd: 20", 1), client.Span{}), "5, 0 changed, 0 unknown")
}

func TestAnyCallsCostCanBeCorrectedAndReportsFollow(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, dailyCost, "REMIT_RETRY_WINDOW=1ms")
	ctx := t.Context()
	bot := s.NewBot()
	accountant := s.As(s.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"admin:reconcile"}}))
	completeTicket(s, bot, "old", 95)
	testkit.Equal(t, "with the wrong cost",
		testkit.Verdict(testbed.Must(s.As(bot).Ask(ctx, testkit.Intent("denied", "run", "ticket")))), "limit_reached")
	idOf := func(intentID string) string {
		return s.SQL("SELECT call_id FROM calls WHERE intent_id = '" + intentID + "'")
	}
	old := idOf("old")
	for _, want := range []string{"95 false", "95 true"} {
		corrected := testbed.Must(accountant.CorrectCost(ctx, old, 9*api.Dollar, "reason-canary"))
		testkit.Equal(t, "the previous cost, and whether it is a retry", fmt.Sprint(corrected.PreviousUSD, corrected.Replayed), want)
	}
	completeTicket(s, bot, "huge", 5000)
	testkit.Equal(t, "spent", tenantSpend(s), "19")
	const costs = "SELECT cost_usd, original_cost_usd, over_hold, disputed, corrected_by FROM tool_calls WHERE decision = 'allow' ORDER BY sequence"
	testkit.Equal(t, "the view", s.SQL(costs), "9,95,false,false,ann 5000,5000,true,true,")
	testbed.Must(accountant.CorrectCost(ctx, idOf("huge"), 11*api.Dollar, "Cents"))
	s.CLI("audit", "rebuild")
	testkit.Equal(t, "the view, rebuilt", s.SQL(costs), "9,95,false,false,ann 11,5000,true,false,ann")
	testkit.Equal(t, "the report", strings.Contains(s.CLI("report", "cost-by-tenant"), " 20"), true)
	testkit.Equal(t, "the actions", s.SQL("SELECT count(), any(by_user) FROM admin_actions WHERE action = 'cost.corrected'"), "2,ann")
	testkit.Contains(t, s.CLI("runs", "show", "run"), "original_usd=95 corrected_by=ann reason=reason-canary", "Cost $20.00")
	b, _ := s.SignIn(s.RootKey)
	testkit.Contains(t, b.Visit("run?id=run", nil), "corrected from $95.00 by ann", "reason-canary")
	testkit.Equal(t, "the reason is in the log", strings.Contains(s.CLI("log", "export"), "reason-canary"), false)

	outsider := s.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}})
	correct := func(secret, callID string) int {
		return s.Status(secret, "POST /v1/costs/"+callID+"/correct", `{"cost_usd":1,"reason":"r"}`)
	}
	testkit.Equal(t, "a denied call, none, and another tenant's",
		fmt.Sprint(correct(s.RootKey, idOf("denied")), correct(s.RootKey, "nonesuch"), correct(outsider.Secret, old)), "409 404 404")
}
