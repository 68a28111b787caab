package durability_test

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func endOfLastMonth() time.Time {
	now := time.Now().UTC()
	return time.Date(now.Year(), now.Month(), 0, 12, 0, 0, 0, time.UTC)
}

func lastMonth() string { return endOfLastMonth().Format("2006-01") }

// keepBooks has a memo, a fee, an exchange, a match by hand, an order in parts and a closed month. What a recurring
// task has spent changes with the month, so its task is closed.
func (s *scenario) keepBooks() {
	t := s.T
	s.CLI("tasks", "open", "supplies", "--tenant", "acme", "--spender", s.Buyer.KeyID, "--currency", "EUR", "--budget-minor", "10000",
		"--every", "month", "--cost-centre", "office", "--account-code", "4930", "--expires", "1h")
	s.CLI("tasks", "top-up", "supplies", "--amount-minor", "500", "--periods", "all")
	s.CLI("tasks", "extend", "supplies", "--expires", "never")
	task := testkit.Task{SpendingFixture: s.SpendingFixture, ID: "supplies", Currency: "EUR"}
	task.Token("direct", 1, func(request *api.SpendRequest) { request.Memo, request.OrderReference = "Paper", "PO-1" })

	task.Settle(api.Settlement{
		Nonce: task.UseToken(1000, 1000), AmountMinor: 1030, FeeMinor: 20, OriginalAmountMinor: 1100, OriginalCurrency: "USD",
		ChargedAt: endOfLastMonth(),
	})
	unnamed := task.UseToken(777, 777)
	file := "date,payee,amount,currency,nonce\n" + endOfLastMonth().Format(time.DateOnly) + ",A shop,7.77,EUR,\n"
	testbed.Must(s.Root().Import(t.Context(), strings.NewReader(file), client.ImportOptions{Tenant: "acme"}))
	s.CLI("close", lastMonth(), "--yes", "--allow-open")
	for _, e := range testbed.Must(s.Root().Exceptions(t.Context(), client.Filter{Status: "open"}, client.Page{})).Items {
		if e.AmountMinor == 777 {
			s.CLI("exceptions", "match", e.ExceptionID, unnamed, "--note", "It is on the receipt")
		}
	}

	inParts := task.UseToken(8000, 8000)
	task.Settle(api.Settlement{Nonce: inParts, AmountMinor: 4000})
	task.Settle(api.Settlement{Nonce: task.UseToken(4000, 4000), AmountMinor: 4000}, api.Settlement{Nonce: inParts, AmountMinor: 4000})
	s.awaitEvents("settlement.withdrawn", "task.overspent")
	s.CLI("tasks", "close", task.ID)
	task.AwaitBalance("closed 0 13807")
}
