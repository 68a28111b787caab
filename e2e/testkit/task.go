package testkit

import (
	"cmp"
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

// Task is a spending task on which the fixture's buyer may spend. Amounts are in the minor unit of its currency.
type Task struct {
	*SpendingFixture
	ID, Currency string
}

// OpenTask opens a task for the buyer. The changes edit the request before it is sent.
func (f *SpendingFixture) OpenTask(currency string, budget int64, changes ...func(*api.TaskRequest)) Task {
	request := api.TaskRequest{
		TaskID: f.NewID("task"), Tenant: "acme", Spenders: []string{"agent:buyer"}, Currency: currency, BudgetMinor: budget,
	}
	for _, change := range changes {
		change(&request)
	}
	testbed.Must(f.Root().OpenTask(f.T.Context(), request))
	return Task{SpendingFixture: f, ID: request.TaskID, Currency: currency}
}

// SpendRequest returns a request for a token, with a new intent id.
func (task Task) SpendRequest(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) api.SpendRequest {
	request := api.SpendRequest{
		IntentID: task.NewID("buy"), RunID: "run", TaskID: task.ID,
		MerchantID: merchant, AmountCeilingMinor: ceiling, Currency: task.Currency,
	}
	for _, change := range changes {
		change(&request)
	}
	return request
}

// WithTTL sets a token's lifetime.
func WithTTL(ttl string) func(*api.SpendRequest) { return func(r *api.SpendRequest) { r.TTL = ttl } }

// WithMaxUses sets how many times a token can be used.
func WithMaxUses(times int64) func(*api.SpendRequest) {
	return func(r *api.SpendRequest) { r.MaxUses = &times }
}

// Ask requests a token, and returns the Verdict.
func (task Task) Ask(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) string {
	return Verdict(testbed.Must(task.As(task.Buyer).RequestToken(task.T.Context(), task.SpendRequest(merchant, ceiling, changes...))))
}

// Token requests a token that must be issued.
func (task Task) Token(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) *api.Decision {
	return testbed.Must(task.As(task.Buyer).Spend(task.T.Context(), task.SpendRequest(merchant, ceiling, changes...)))
}

// Result returns a redemption's reason, or "accepted" if it has none.
func Result(redemption *api.Redemption) string {
	return cmp.Or(string(redemption.Reason), string(redemption.Result))
}

// Redeem presents a token as the merchant direct.
func (task Task) Redeem(token *api.Decision, amount int64, useID string) *api.Redemption {
	return testbed.Must(task.As(task.Merchant).Redeem(task.T.Context(), api.RedemptionRequest{
		Token: token.Token, MerchantID: "direct", AmountMinor: amount, Currency: task.Currency, UseID: useID,
	}))
}

// UseToken gets a token, redeems it for the amount, and returns its nonce.
func (task Task) UseToken(ceiling, amount int64) string {
	token := task.Token("direct", ceiling)
	Equal(task.T, "a redemption", Result(task.Redeem(token, amount, "order")), "accepted")
	return token.Nonce
}

// Settle reports settlements on the direct rail, and returns the ImportCounts. It fills in missing ids and currencies.
func (task Task) Settle(records ...api.Settlement) string {
	for i := range records {
		records[i].SettlementID = cmp.Or(records[i].SettlementID, task.NewID("s"))
		records[i].Currency = cmp.Or(records[i].Currency, task.Currency)
	}
	return ImportCounts(testbed.Must(task.Root().Reconcile(task.T.Context(), api.Settlements{Rail: api.RailDirect, Records: records})))
}

// Balance returns the task's status, the amount held and the amount spent, such as "open 100 60".
func (task Task) Balance() string {
	now := testbed.Must(task.Root().Task(task.T.Context(), "", task.ID))
	return fmt.Sprint(now.Status, " ", now.HeldMinor, now.SpentMinor)
}

// CheckBalance checks the Balance now.
func (task Task) CheckBalance(want string) {
	task.T.Helper()
	Equal(task.T, task.ID, task.Balance(), want)
}

// AwaitBalance waits until the Balance is as wanted.
func (task Task) AwaitBalance(want string) {
	task.T.Helper()
	var last string
	defer func() { Equal(task.T, task.ID, last, want) }()
	testbed.Eventually(task.T, task.ID+" is "+want, func() bool {
		last = task.Balance()
		return last == want
	})
}

// Exceptions returns the task's open exceptions.
func (task Task) Exceptions() []api.Exception {
	return testbed.Must(task.Root().Exceptions(task.T.Context(), client.Filter{TaskID: task.ID, Status: "open"}, client.Page{})).Items
}

// IssueCard gets a token for the merchant card, and returns its virtual card.
func (task Task) IssueCard(ceiling int64) *api.Card {
	return testbed.Must(task.As(task.Buyer).Card(task.T.Context(), task.Token("card", ceiling).Nonce))
}
