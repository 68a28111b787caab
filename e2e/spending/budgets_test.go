package spending_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// TestBudgetsAsCompaniesSetThem shares one server between its parts. Its tasks recur by the year, so that a period seldom
// ends during the test.
func TestBudgetsAsCompaniesSetThem(t *testing.T) {
	slack := fakes.NewSlack()
	t.Cleanup(slack.Close)
	f := testkit.StartSpending(t, append(slack.Env(), "REMIT_PAYMENT_MEMORY=1s")...)
	f.EditPolicy("approvers: [ann]", "approvers: [ann], slack_channel: "+fakes.SlackChannel)
	checkTopUps(f)
	checkExtension(f)
	checkMemos(f, slack)
	checkForgetting(f)
}

func checkTopUps(f *testkit.SpendingFixture) {
	t := f.T
	open := strings.Fields("tasks open supplies --tenant acme --spender agent:buyer --currency EUR --budget-minor 1000 --merchant direct=600 " +
		"--every year --time-zone Europe/Berlin --cost-center operations --account-code 6815")
	testkit.Contains(t, f.CLI(open...), "every=year time_zone=Europe/Berlin cost_centre=operations account_code=6815", "In the year from")
	task := testkit.Task{SpendingFixture: f, ID: "supplies", Currency: "EUR"}
	testkit.Equal(t, "before the top-up", task.Ask("direct", 1100), "task_budget_exceeded")

	topUp := strings.Fields("tasks top-up supplies --amount-minor 500 --merchant direct --periods this --id more-paper")
	f.CLI(topUp...)
	testkit.Contains(t, f.CLI(topUp...), "includes top-ups of 5.00 EUR")
	testkit.Equal(t, "after it", task.Ask("direct", 1101)+" "+task.Ask("direct", 1100), "merchant_budget_exceeded allow")
	testkit.Contains(t, f.CLI(open...), "15.00")

	selfServing := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:tasks"}})
	own := f.OpenTask("EUR", 1, func(r *api.TaskRequest) { r.Spenders = []string{selfServing.KeyID} })
	testkit.Equal(t, "a spender's top-up",
		f.Status(selfServing.Secret, "POST /v1/tasks/"+own.ID+"/top-ups", `{"top_up_id": "a", "amount_minor": 1}`), 403)
	testkit.Equal(t, "the view",
		f.SQL("SELECT status, budget_minor, topped_up_minor, every, cost_centre, account_code, isNull(expires_at) FROM tasks WHERE every != ''"),
		"open,1500,500,year,operations,6815,1")
}

func checkExtension(f *testkit.SpendingFixture) {
	t := f.T
	task := f.OpenTask("EUR", 10, func(r *api.TaskRequest) { r.ExpiresAt = time.Now().Add(5 * time.Minute) })
	lasts := func() time.Duration {
		return time.Until(testbed.Must(f.Root().Token(t.Context(), task.Token("direct", 1).Nonce)).NotAfter)
	}
	testkit.Equal(t, "a token ends with its task", lasts() <= 5*time.Minute, true)
	f.CLI("tasks", "extend", task.ID, "--expires", "30d")
	testkit.Equal(t, "a token after the extension lasts longer", lasts() > 5*time.Minute, true)
	testkit.Equal(t, "the view", f.SQL("SELECT expires_at > now() + INTERVAL 29 DAY FROM tasks WHERE task_id = '"+task.ID+"'"), "1")
	testkit.Equal(t, "the record", f.SQL("SELECT action, tenant, count() FROM admin_actions "+
		"WHERE action IN ('task.topped_up', 'task.extended') AND by_key_id != '' GROUP BY action, tenant ORDER BY action"),
		"task.extended,acme,1 task.topped_up,acme,1")
}

func checkMemos(f *testkit.SpendingFixture, slack *fakes.Slack) {
	const memo, reference = "Chairs for <!channel> & Zoë", "PO-4711"
	t, buyer := f.T, f.As(f.Buyer)
	ann := f.As(f.CreateKey(api.Grant{User: "ann", Scopes: []string{"approval:decide"}}))
	task := f.OpenTask("GBP", 1000)
	request := task.SpendRequest("direct", 600, func(r *api.SpendRequest) { r.RunID, r.Memo, r.OrderReference = "chairs", memo, reference })
	approvalID := testbed.Must(buyer.RequestToken(t.Context(), request)).ApprovalID

	testbed.Eventually(t, "the card is posted", func() bool { return len(slack.Cards()) == 1 })
	testkit.Contains(t, slack.Cards()[0].Shown(), "Chairs for", reference)
	testkit.Equal(t, "Slack parses the memo", strings.Contains(slack.Cards()[0].Parsed(), "channel"), false)
	testkit.Contains(t, f.CLI("approvals", "list"), memo, reference)
	testkit.Contains(t, f.CLI("approvals", "show", approvalID), memo, reference)
	full := testbed.Must(ann.ApprovalArguments(t.Context(), approvalID))
	testkit.Contains(t, string(full.Arguments), reference)
	testkit.Equal(t, "the hash that is voted on", testbed.Must(api.ArgumentsSHA256(full.Arguments)), full.ArgumentsSHA256)
	testbed.Must(ann.DecideApproval(t.Context(), approvalID, api.ApprovalDecision{Verdict: api.VoteApprove, ArgumentsSHA256: full.ArgumentsSHA256}))
	token := testbed.Must(buyer.Spend(t.Context(), request))
	testbed.Eventually(t, "the card loses the memo", func() bool { return !strings.Contains(slack.Cards()[0].Shown(), reference) })

	reworded := request
	reworded.Memo = "Desks"
	_, err := buyer.RequestToken(t.Context(), reworded)
	testkit.Contains(t, fmt.Sprint(err), "a retry must be identical")

	testkit.Equal(t, "the holder's view", testbed.Must(buyer.Token(t.Context(), token.Nonce)).Memo, memo)
	for _, command := range [][]string{{"tokens"}, {"tokens", "show", token.Nonce}, {"runs", "show", "chairs"}} {
		testkit.Contains(t, f.CLI(command...), memo, reference)
	}
	testkit.Equal(t, "the trail without admin:audit", testbed.Must(buyer.Run(t.Context(), "chairs", client.Page{})).Payments[0].Memo, "")
	testkit.Equal(t, "the tokens with a memo", f.SQL("SELECT nonce FROM payments WHERE memo_ref != ''"), token.Nonce)
	testkit.Equal(t, "in the clear on disk", f.OnDisk(reference) || f.OnDisk("Chairs for"), false)

	f.CLI("payloads", "erase", "--tenant", "acme", "--run-id", "chairs")
	testkit.Equal(t, "a retry after the erasure", testbed.Must(buyer.Spend(t.Context(), request)).Token, token.Token)
	erased := testbed.Must(buyer.Token(t.Context(), token.Nonce))
	testkit.Equal(t, "after the erasure", erased.Memo+erased.OrderReference, "")
}

func checkForgetting(f *testkit.SpendingFixture) {
	t := f.T
	task := f.OpenTask("EUR", 1000, func(r *api.TaskRequest) { r.Every = api.EveryYear })
	sameID := func(r *api.SpendRequest) { r.IntentID = "subscription" }
	token := task.Token("direct", 300, sameID)
	task.Redeem(token, 300, "order")
	task.Settle(api.Settlement{Nonce: token.Nonce, AmountMinor: 300})
	testbed.Eventually(t, "the token is forgotten", func() bool { return f.Status(f.RootKey, "GET /v1/spend-tokens/"+token.Nonce, "") == 404 })

	f.Restart()
	task.CheckBalance("open 0 300")
	testkit.Equal(t, "its id buys again", task.Token("direct", 300, sameID).Nonce != token.Nonce, true)
	testkit.Equal(t, "the view keeps it", f.SQL("SELECT spent_minor FROM payments WHERE nonce = '"+token.Nonce+"'"), "300")
	testkit.Equal(t, "a charge for a token that reconciliation has forgotten",
		task.Settle(api.Settlement{Nonce: token.Nonce, AmountMinor: 300}), "1 0 0 1")
}
