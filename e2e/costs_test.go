package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

const dailyCost = `{name: all, per: [tenant], window: 24h, max_cost_usd: 100}`

// report makes a call of the tool ticket, which holds ten dollars, and completes it at a cost.
func (w *world) report(key *api.NewKey, id string, dollars api.USD) *api.Receipt {
	equal(w.t, "the call "+id, verdict(must(w.as(key).Ask(w.t.Context(), intent(id, "run", "ticket")))), "allow")
	return must(w.as(key).Complete(w.t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(dollars * api.Dollar)}))
}

func (w *world) spent() string {
	return must(w.root().Budgets(w.t.Context(), "", client.Page{Tenant: "acme"})).Items[0].SpentUSD.String()
}

func TestAWildCostIsDisputedUntilAnOperatorDecides(t *testing.T) {
	t.Parallel()
	w, ctx := start(t, dailyCost, noEngine), t.Context()
	wrong, other := w.bot(), w.bot()
	receipt := w.report(wrong, "wild", 1_000_000)
	equal(t, "the receipt", fmt.Sprint(receipt.CostUSD, receipt.Disputed), "1000000 true")
	w.Kill()
	w.restart()
	w.report(other, "fine", 1)
	w.restart() // from a snapshot
	refused := must(w.as(wrong).Ask(ctx, intent("refused", "run", "ticket")))
	callID := must(w.root().Disputes(ctx, client.Page{})).Items[0].CallID
	contains(t, verdict(refused)+refused.Message, "cost_disputed", callID)
	contains(t, w.cli("costs"), callID, wrong.KeyID, "1000000")
	equal(t, "spent while it is disputed", w.spent(), "11")

	outsider := w.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}})
	equal(t, "disputes in another tenant", len(must(w.as(outsider).Disputes(ctx, client.Page{})).Items), 0)
	correct, confirm := "POST /v1/costs/"+callID+"/correct", "POST /v1/costs/"+callID+"/confirm"
	equal(t, "the agent, and another tenant", fmt.Sprint(w.status(wrong.Secret, correct, `{"cost_usd":0,"reason":"r"}`), w.status(outsider.Secret, confirm, `{}`)), "403 404")
	for _, body := range []string{`{"cost_usd":1}`, `{"reason":"r"}`, `{"cost_usd":-1,"reason":"r"}`, `{"cost_usd":1000001,"reason":"r"}`} {
		equal(t, body, w.status(w.RootKey, correct, body), 422)
	}

	v, token := w.signedIn(w.RootKey)
	contains(t, v.visit("costs", url.Values{"token": {token}, "call_id": {callID}, "cost_usd": {"1,5"}, "reason": {"kept as typed"}}), "422", "kept as typed")
	contains(t, v.visit("costs", url.Values{"token": {token}, "call_id": {callID}, "confirm": {"true"}}), "The cost is confirmed.", "No cost is disputed.")
	contains(t, w.cli("costs", "confirm", callID), "is confirmed as")
	equal(t, "once it is confirmed", verdict(must(w.as(other).Ask(ctx, intent("stopped", "run", "ticket")))), "limit_reached")
	contains(t, w.cli("costs", "correct", callID, "--cost-usd", "2.5", "--reason", "A slip"), "to $2.50")
	w.report(wrong, "again", 1)
	equal(t, "spent once it is corrected", w.spent(), "4.5")

	policy := basePolicy + "limits: [" + dailyCost + "]"
	equal(t, "a replay", w.replayed(policy, client.Span{}), "5, 0 changed, 0 unknown")
	equal(t, "a replay under a new limit", w.replayed(strings.Replace(policy, "24h, max_cost_usd: 100", "48h, max_cost_usd: 20", 1), client.Span{}), "5, 0 changed, 0 unknown")
}

func TestAnyCallsCostCanBeCorrectedAndReportsFollow(t *testing.T) {
	t.Parallel()
	w, ctx := start(t, dailyCost, "REMIT_RETRY_WINDOW=1ms"), t.Context()
	bot, accountant := w.bot(), w.as(w.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"admin:reconcile"}}))
	w.report(bot, "old", 95)
	equal(t, "with the wrong cost", verdict(must(w.as(bot).Ask(ctx, intent("denied", "run", "ticket")))), "limit_reached")
	idOf := func(intentID string) string {
		return w.sql("SELECT call_id FROM calls WHERE intent_id = '" + intentID + "'")
	}
	old := idOf("old")
	for _, want := range []string{"95 false", "95 true"} {
		corrected := must(accountant.CorrectCost(ctx, old, 9*api.Dollar, "reason-canary"))
		equal(t, "the previous cost, and whether it is a retry", fmt.Sprint(corrected.PreviousUSD, corrected.Replayed), want)
	}
	w.report(bot, "wild", 5000)
	equal(t, "spent", w.spent(), "19")
	const costs = "SELECT cost_usd, original_cost_usd, over_hold, disputed, corrected_by FROM tool_calls WHERE decision = 'allow' ORDER BY sequence"
	equal(t, "the view", w.sql(costs), "9,95,false,false,ann 5000,5000,true,true,")
	must(accountant.CorrectCost(ctx, idOf("wild"), 11*api.Dollar, "Cents"))
	w.cli("audit", "rebuild")
	equal(t, "the view, rebuilt", w.sql(costs), "9,95,false,false,ann 11,5000,true,false,ann")
	equal(t, "the report", strings.Contains(w.cli("report", "cost-by-tenant"), " 20"), true)
	equal(t, "the actions", w.sql("SELECT count(), any(by_user) FROM admin_actions WHERE action = 'cost.corrected'"), "2,ann")
	contains(t, w.cli("runs", "show", "run"), "original_usd=95 corrected_by=ann reason=reason-canary", "Cost $20.00")
	v, _ := w.signedIn(w.RootKey)
	contains(t, v.visit("run?id=run", nil), "corrected from $95.00 by ann", "reason-canary")
	equal(t, "the reason is in the log", strings.Contains(w.cli("log", "export"), "reason-canary"), false)

	outsider := w.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}})
	correct := func(secret, callID string) int {
		return w.status(secret, "POST /v1/costs/"+callID+"/correct", `{"cost_usd":1,"reason":"r"}`)
	}
	equal(t, "a denied call, none, and another tenant's", fmt.Sprint(correct(w.RootKey, idOf("denied")), correct(w.RootKey, "nonesuch"), correct(outsider.Secret, old)), "409 404 404")
}
