package audit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// startWithCalls starts a server and makes five calls. In acme's run r1 they are a search for the customer "=1+1", a
// ticket for $2.50, a ticket over the limit, and a tool without its scope. The fifth is a search in globex's run r1.
func startWithCalls(t *testing.T) *testkit.Server {
	t.Parallel()
	s := testkit.Start(t, "{name: cap, per: [tenant], window: 24h, max_cost_usd: 12}")
	acme := s.As(s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Agent: "helper@2", Team: "care"}))
	globex := s.As(s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"}))
	for i, tool := range []string{"search", "ticket", "ticket", "other", "search"} {
		asked := testkit.Intent(i, "r1", tool)
		by := acme
		report := api.Completion{Outcome: api.OutcomeSuccess}
		switch i {
		case 0:
			asked.Customer = "=1+1"
		case 1:
			report.CostUSD = new(api.Dollar * 5 / 2)
			report.RollbackRef = "ticket-7"
		case 4:
			by = globex
		}
		if testbed.Must(by.Ask(t.Context(), asked)).Decision == api.Allow {
			testbed.Must(by.Complete(t.Context(), asked.IntentID, report))
		}
	}
	return s
}

func TestReports(t *testing.T) {
	s := startWithCalls(t)
	acme := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}})
	for name, want := range map[string]string{
		"cost-by-tenant":   `acme 2 2.51`,
		"cost-by-customer": `acme  1 2.5\] \[acme =1\+1 1 0.01`,
		"cost-by-agent":    `acme helper 2 2 2.51`,
		"cost-by-tool":     `ticket support 1 2.5\] \[search t 1 0.01`,
		"cost-by-day":      `\S+ 2 2 0 0 2.51 2.51`,
		"cost-by-hour":     `\S+ \d\d:00:00 2 2 0 0 2.51 2.51`,
		"chargeback":       `\S+ acme care   1 2.5 0 0 0\] \[\S+ acme care =1\+1  1 0.01 0 0 0`,
		"costliest-runs":   `acme r1 helper \S+ \S+ 4 2.51`,
		"limit-hits":       `acme cap 1 0 0 1 \S+ \S+`,
		"denials":          `acme other \w+ 1 \S+ \S+\] \[acme ticket limit_reached 1 \S+ \S+`,
		"unused-scopes":    `acme \S+ bot helper\S* model:chat \S+ \S+\] \[acme \S+ bot helper\S* tool:quiet \S+ \S+`,
	} {
		if got := fmt.Sprint(testbed.Must(s.As(acme).Report(t.Context(), name, client.Span{},
			client.Page{})).Rows); !regexp.MustCompile(`^\[\[` + want + `\]\]$`).MatchString(got) {
			t.Errorf("%s is %s; want %s", name, got, want)
		}
	}
	testkit.Equal(t, "as CSV", s.CLI("report", "Cost_by_customer", "--csv"),
		"\uFEFFtenant,customer,calls,cost_usd\r\nacme,,1,2.5\r\nacme,'=1+1,1,0.01\r\nglobex,,1,0.01\r\n")
	testkit.Contains(t, s.CLI("report", "cost-by-tenant", "--since", "2020-01-01", "--until", "2020/1/31"), "nothing in that span")
	testkit.Contains(t, s.CLI("report"), "approval-waits")
	testkit.Contains(t, s.CLI("runs", "show", "r1", "--tenant", "acme"), "ticket-7")
	testkit.Equal(t, "another tenant's", s.Status(acme.Secret, "GET /v1/reports/cost-by-tenant?tenant=globex", ""), 404)
	testkit.Equal(t, "a day that could be either", s.Status(acme.Secret, "GET /v1/reports/denials?since=01/02/2026", ""), 422)

	f := &testkit.ApprovalFixture{
		Server: s, Agent: s.NewBot(), Approvers: map[string]*api.NewKey{
			"ann": s.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}),
		},
	}
	f.Apply(testkit.ApprovalPolicy)
	f.Vote("ann", f.AskPending("a", "email", testkit.EmailArguments), testkit.Deny)
	f.AskPending("b", "email", testkit.EmailArguments)
	testkit.Contains(t, fmt.Sprint(testbed.Must(s.Root().Report(t.Context(), "approval-waits", client.Span{}, client.Page{})).Rows),
		"[[acme default 2 0 1 0 1 ")
}

func TestThePublishedQueriesRunAndEveryColumnIsDocumented(t *testing.T) {
	s := startWithCalls(t)
	s.CLI("observe", "--tenant", "acme", "--for", "1h")
	testbed.Must(s.As(s.NewBot()).Ask(t.Context(), testkit.Intent("observed", "observed", "unlisted")))
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(
		string(testbed.Must(os.ReadFile(testbed.Path("docs/queries.md")))), -1)
	macros := strings.NewReplacer("$__fromTime", "toDateTime(0)", "$__toTime", "now() + 1", "${tenant:sqlstring}", "''")
	for _, panel := range testkit.Decode[struct {
		Panels []struct{ Targets []struct{ RawSQL string } }
	}](string(testbed.Must(os.ReadFile(testbed.Path("deploy/grafana-dashboard.json"))))).Panels {
		queries = append(queries, []string{"", macros.Replace(panel.Targets[0].RawSQL)})
	}
	testkit.Equal(t, "queries", len(queries), 31)
	for _, query := range queries {
		testkit.Equal(t, "no rows from "+query[1], s.SQL(query[1]) == "",
			strings.Contains(query[1], "tokens_out") || strings.Contains(query[1], "remit.approvals") || strings.Contains(query[1], "memo_ref"))
	}

	sections := strings.Split(string(testbed.Must(os.ReadFile(testbed.Path("docs/views.md")))), "\n## ")
	for column := range strings.FieldsSeq(s.SQL(
		"SELECT table, name FROM system.columns WHERE database = 'remit' AND table NOT LIKE '%_rows' " +
			"AND table NOT IN ('progress', 'schema_migrations')")) {
		view, name, _ := strings.Cut(column, ",")
		documented := false
		for _, section := range sections {
			heading, body, _ := strings.Cut(section, "\n")
			documented = documented || (strings.Contains(heading, "`"+view+"`") && strings.Contains(body, "`"+name+"`"))
		}
		testkit.Equal(t, column+" is documented", documented, true)
	}
}

func TestARebuildGivesTheLedgersTotalsWhileDecisionsGoOn(t *testing.T) {
	s := startWithCalls(t)
	bot := s.As(s.NewBot())
	var calls sync.WaitGroup
	calls.Go(func() {
		for i := range 60 {
			testkit.Equal(t, "a decision meanwhile",
				testbed.Must(bot.Ask(t.Context(), testkit.Intent(i, "r2", "search"))).Decision, api.Allow)
			if i%3 > 0 {
				testbed.Must(bot.Complete(t.Context(), fmt.Sprint(i), api.Completion{Outcome: api.OutcomeSuccess}))
			}
		}
	})
	stdout, stderr, _ := s.TryCLI("", "audit", "rebuild")
	testkit.Contains(t, stdout+stderr, "Rebuilt from")
	calls.Wait()
	for range 2 {
		budget := testbed.Must(s.Root().Budgets(t.Context(), "", client.Page{Tenant: "acme"})).Items[0]
		testkit.Equal(t, "the ledger", fmt.Sprint(budget.SpentUSD, ",", budget.HeldUSD), "2.91,0.2")
		testkit.Equal(t, "ClickHouse", s.SQL("SELECT sum(cost_usd), sum(held_usd) FROM runs WHERE tenant = 'acme'"), "2.91,0.2")
		testkit.Equal(t, "its keys", s.SQL("SELECT count() FROM keys WHERE role = 'bot'"), "3")
		s.CLI("audit", "rebuild")
	}
}

func TestARunsEvidenceIsCheckedOfflineAndHoldsNoOtherRun(t *testing.T) {
	s := startWithCalls(t)
	bot := s.As(s.NewBot())
	var calls sync.WaitGroup
	for i := range 32 { // at once, so that the runs share commits
		calls.Go(func() {
			testbed.Must(bot.Ask(t.Context(), testkit.Intent(i, []string{"r1", "secret-run"}[i%2], "search")))
		})
	}
	calls.Wait()
	file := s.CLI("runs", "export", "r1", "--tenant", "acme")
	key := strings.TrimSpace(s.CLI("log", "key"))
	count := s.SQL("SELECT count() FROM events WHERE tenant = 'acme' AND run_id = 'r1'")
	testkit.Equal(t, "a tenant's key for another's run",
		s.Status(s.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit"}}).Secret, "GET /v1/runs/secret-run/evidence", ""),
		404)
	testkit.Equal(t, "the stop", s.Stop(), nil)

	testkit.Equal(t, "other runs in the file", strings.Contains(file, "secret-run") || strings.Contains(file, "globex"), false)
	stdout, stderr, _ := s.TryCLI(file, "verify", "-", "--key", key)
	testkit.Contains(t, stdout+stderr, "all "+count+" events of the run r1 in acme", "limits=cap", "cost=$2.50")
	changed := func(change func(*events.Evidence)) string {
		evidence := testkit.Decode[events.Evidence](file)
		change(&evidence)
		return string(testbed.Must(json.Marshal(evidence)))
	}
	for what, forged := range map[string]string{
		"nothing":       changed(func(*events.Evidence) {}),
		"a cost":        strings.Replace(file, "2.5", "1.5", 1),
		"the run":       changed(func(e *events.Evidence) { e.RunID = "r2" }),
		"one left out":  changed(func(e *events.Evidence) { e.Events = e.Events[1:] }),
		"two exchanged": changed(func(e *events.Evidence) { e.Events[0], e.Events[1] = e.Events[1], e.Events[0] }),
	} {
		_, stderr, _ := s.TryCLI(forged, "verify", "-", "--key", key)
		testkit.Equal(t, what+" is changed: "+stderr, strings.Contains(stderr, "the evidence fails"), what != "nothing")
	}
}
