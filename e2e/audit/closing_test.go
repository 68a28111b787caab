package audit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// Calls and uses cannot be dated back, so this closes a month of charges without a use. The audit service's own tests
// have late calls, and accruals that span two months.
func TestClosingAMonth(t *testing.T) {
	f := testkit.StartSpending(t)
	now := time.Now().UTC()
	began := time.Date(now.Year(), now.Month()-1, 1, 0, 0, 0, 0, time.UTC)
	month, lastDay, nextMonth := began.Format("2006-01"), began.AddDate(0, 1, -1).Format(time.DateOnly), now.Format("2006-01")
	chargeback := func() string {
		return f.CLI("report", "chargeback", "--since", began.Format(time.DateOnly), "--until", lastDay, "--csv")
	}
	f.EditPolicy("roles:", "accounting: {accounts: {purchases: 4930}, cost_centres: [{agent: buyer, cost_centre: office}]}\nroles:")

	task := f.OpenTask("EUR", 10_000)
	task.Token("direct", 700) // It is never used, and so is no purchase.
	token := task.Token("direct", 1000, func(r *api.SpendRequest) { r.Memo, r.OrderReference = "=paper", "PO-1" })
	task.Settle(api.Settlement{Nonce: token.Nonce, AmountMinor: 1000, ChargedAt: began}, api.Settlement{AmountMinor: 55, ChargedAt: began})

	testkit.Contains(t, f.CLIError("close", nextMonth, "--yes"), "has not ended")
	testkit.Contains(t, f.CLI("close", month, "--dry-run"), "purchase", "10.00", "suspense", "Open exceptions: 2", "nothing was closed")
	testkit.Contains(t, f.CLIError("close", month), "confirm with --yes")
	testkit.Contains(t, f.CLIError("close", month, "--yes"), "--allow-open")
	testkit.Contains(t, f.CLI("close", "list"), "No month is closed")

	journalFile := filepath.Join(t.TempDir(), "journal.csv")
	statement := f.CLI("close", month, "--yes", "--allow-open", "--journal", journalFile, "--json")
	journal := string(testbed.Must(os.ReadFile(journalFile)))
	testkit.Contains(t, journal, ",acme,4930,office,Purchases,EUR,10.00,,", ",Suspense,,Payments without a spend token,EUR,0.55,,")
	closedReport := chargeback()
	testkit.Contains(t, closedReport, "spent_minor\r\n"+month+",acme,,,EUR,0,0,0,1,1000\r\n")

	t.Run("late items are adjustments in the next month", func(t *testing.T) {
		task.Settle(api.Settlement{Type: api.Refund, Nonce: token.Nonce, AmountMinor: 400, ChargedAt: began})
		f.EditPolicy("4930", "5000")
		testkit.Equal(t, "the closed month", chargeback(), closedReport)
		testkit.Equal(t, "closing again", f.CLI("close", month, "--json"), statement)
		testkit.Equal(t, "the journal", f.CLI("close", "journal", month), journal)
		console, _ := f.SignIn(f.RootKey)
		testkit.Contains(t, console.Visit("reports?name=chargeback&csv=1&since="+nextMonth+"-01", nil),
			"spent_minor,adjustment_for\r\n"+nextMonth+",acme,,,EUR,0,0,0,0,-400,"+month+"\r\n")
		testkit.Equal(t, "as acme's analyst sees it", analystOf(f.Server, "acme").ask(
			"SELECT amount_minor, adjustment_for FROM remit.purchase_costs WHERE type = 'refund'"), "-400\t"+month)
	})

	t.Run("a use counts before its charge, where its task is booked", func(t *testing.T) {
		lab := f.OpenTask("JPY", 1000, func(r *api.TaskRequest) { r.CostCentre, r.AccountCode = "lab", "4940" })
		lab.UseToken(500, 300)
		testkit.Contains(t, f.CLI("report", "purchases", "--csv"), lab.ID+",lab,4940,direct,", ",JPY,300,0,0,0,0,300,")
		testkit.Contains(t, f.CLI("report", "chargeback", "--csv"), ",acme,,,JPY,0,0,0,1,300,")
	})

	t.Run("a tenant gets nothing of the others", func(t *testing.T) {
		globex := f.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}})
		testkit.Equal(t, "its closings", len(testbed.Must(f.As(globex).Closings(t.Context(), client.Page{})).Items), 0)
		for _, path := range []string{"", "/journal", "?tenant=acme", "/preview?tenant=acme"} {
			testkit.Equal(t, path, f.Status(globex.Secret, "GET /v1/closings/"+month+path, ""), 404)
		}
		testkit.Equal(t, "closing it again", f.Status(globex.Secret, "POST /v1/closings/"+month, "{}"), 409)
		testkit.Equal(t, "the statement in its analyst's views",
			analystOf(f.Server, "globex").ask("SELECT count() FROM remit.events WHERE type LIKE 'remit.month.%'"), "0")
	})

	t.Run("the report of purchases shows memos until they are erased", func(t *testing.T) {
		purchases := func() string { return f.CLI("report", "purchases", "--since", began.Format(time.DateOnly), "--csv") }
		testkit.Contains(t, purchases(), ",direct,"+token.Nonce+",", ",EUR,0,1000,0,0,0,1000,'=paper,PO-1,\r\n", ",EUR,0,55,0,0,0,55,,,\r\n")
		f.CLI("payloads", "erase", "--tenant", "acme")
		testkit.Contains(t, purchases(), ",EUR,0,0,400,0,0,-400,(erased),(erased),"+month)
	})

	t.Run("the files outlast a restart, and verify offline", func(t *testing.T) {
		f.Env = append(f.Env, testkit.NoEngine)
		f.Restart()
		testkit.Equal(t, "the statement", f.CLI("close", "statement", month), statement)
		testkit.Contains(t, f.CLI("close", "list"), month, "all tenants")
		key := strings.TrimSpace(f.CLI("log", "key"))
		testkit.Equal(t, "the stop", f.Stop(), nil)

		verify := func(statement, journal string) string {
			stdout, stderr, _ := f.TryCLI(statement, "close", "verify", "-", testkit.TempFile(t, journal), "--key", key)
			return stdout + stderr
		}
		testkit.Contains(t, verify(statement, journal), "The statement is intact", "The journal is the one")
		testkit.Contains(t, verify(strings.Replace(statement, "10.00", "1.00", 1), journal), "the statement fails")
		testkit.Contains(t, verify(statement, strings.ReplaceAll(journal, "10.00", "1.00")), "the journal fails")
		testkit.Equal(t, "what was open", api.CountOpen(testkit.Decode[events.SignedStatement](statement).Statement.Open), 2)
	})
}
