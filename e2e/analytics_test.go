package e2e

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
	"github.com/remit-gateway/remit/events"
)

// startBooks has made these calls, in acme's run r1 unless it says: search for the customer =1+1, ticket for $2.50,
// a ticket over the limit, a tool without its scope, and search in globex's r1.
func startBooks(t *testing.T) *world {
	t.Parallel()
	w := start(t, "{name: cap, per: [tenant], window: 24h, max_cost_usd: 12}")
	acme, globex := w.as(w.key(api.Grant{Tenant: "acme", Role: "bot", Agent: "helper@2", Team: "care"})), w.as(w.key(api.Grant{Tenant: "globex", Role: "bot"}))
	for i, tool := range []string{"search", "ticket", "ticket", "other", "search"} {
		asked, by, report := intent(i, "r1", tool), map[bool]*client.Client{true: acme, false: globex}[i < 4], api.Completion{Outcome: api.OutcomeSuccess}
		switch i {
		case 0:
			asked.Customer = "=1+1"
		case 1:
			report.CostUSD, report.RollbackRef = new(api.Dollar*5/2), "ticket-7"
		}
		if must(by.Ask(t.Context(), asked)).Decision == api.Allow {
			must(by.Complete(t.Context(), asked.IntentID, report))
		}
	}
	return w
}

func TestReports(t *testing.T) {
	w := startBooks(t)
	acme := w.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}})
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
		if got := fmt.Sprint(must(w.as(acme).Report(t.Context(), name, client.Span{}, client.Page{})).Rows); !regexp.MustCompile(`^\[\[` + want + `\]\]$`).MatchString(got) {
			t.Errorf("%s is %s; want %s", name, got, want)
		}
	}
	equal(t, "as CSV", w.cli("report", "Cost_by_customer", "--csv"), "\uFEFFtenant,customer,calls,cost_usd\r\nacme,,1,2.5\r\nacme,'=1+1,1,0.01\r\nglobex,,1,0.01\r\n")
	contains(t, w.cli("report", "cost-by-tenant", "--since", "2020-01-01", "--until", "2020/1/31"), "nothing in that span")
	contains(t, w.cli("report"), "approval-waits")
	contains(t, w.cli("runs", "show", "r1", "--tenant", "acme"), "ticket-7")
	equal(t, "another tenant's", w.status(acme.Secret, "GET /v1/reports/cost-by-tenant?tenant=globex", ""), 404)
	equal(t, "a day that could be either", w.status(acme.Secret, "GET /v1/reports/denials?since=01/02/2026", ""), 422)

	o := &office{world: w, agent: w.bot(), people: map[string]*api.NewKey{"ann": w.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})}}
	o.apply(approvalPolicy)
	o.say("ann", o.pending("a", "email", email), deny)
	o.pending("b", "email", email)
	contains(t, fmt.Sprint(must(w.root().Report(t.Context(), "approval-waits", client.Span{}, client.Page{})).Rows), "[[acme default 2 0 1 0 1 ")
}

func TestThePublishedQueriesRunAndEveryColumnIsDocumented(t *testing.T) {
	w := startBooks(t)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/queries.md"))), -1)
	macros := strings.NewReplacer("$__fromTime", "toDateTime(0)", "$__toTime", "now() + 1", "${tenant:sqlstring}", "''")
	for _, panel := range decode[struct {
		Panels []struct{ Targets []struct{ RawSQL string } }
	}](string(must(os.ReadFile("../deploy/grafana-dashboard.json")))).Panels {
		queries = append(queries, []string{"", macros.Replace(panel.Targets[0].RawSQL)})
	}
	equal(t, "queries", len(queries), 27)
	for _, query := range queries {
		equal(t, "no rows from "+query[1], w.sql(query[1]) == "", strings.Contains(query[1], "remit.model_calls") || strings.Contains(query[1], "remit.approvals"))
	}

	sections := strings.Split(string(must(os.ReadFile("../docs/views.md"))), "\n## ")
	for column := range strings.FieldsSeq(w.sql("SELECT table, name FROM system.columns WHERE database = 'remit' AND table NOT LIKE '%_rows' AND table != 'progress'")) {
		view, name, _ := strings.Cut(column, ",")
		documented := false
		for _, section := range sections {
			heading, body, _ := strings.Cut(section, "\n")
			documented = documented || (strings.Contains(heading, "`"+view+"`") && strings.Contains(body, "`"+name+"`"))
		}
		equal(t, column+" is documented", documented, true)
	}
}

func TestARebuildGivesTheLedgersTotalsWhileDecisionsGoOn(t *testing.T) {
	w := startBooks(t)
	bot := w.as(w.bot())
	var calls sync.WaitGroup
	calls.Go(func() {
		for i := range 60 {
			equal(t, "a decision meanwhile", must(bot.Ask(t.Context(), intent(i, "r2", "search"))).Decision, api.Allow)
			if i%3 > 0 {
				must(bot.Complete(t.Context(), fmt.Sprint(i), api.Completion{Outcome: api.OutcomeSuccess}))
			}
		}
	})
	stdout, stderr, _ := w.try("", "audit", "rebuild")
	contains(t, stdout+stderr, "Rebuilt from")
	calls.Wait()
	for range 2 {
		budget := must(w.root().Budgets(t.Context(), "", client.Page{Tenant: "acme"})).Items[0]
		equal(t, "the ledger", fmt.Sprint(budget.SpentUSD, ",", budget.HeldUSD), "2.91,0.2")
		equal(t, "ClickHouse", w.sql("SELECT sum(cost_usd), sum(held_usd) FROM runs WHERE tenant = 'acme'"), "2.91,0.2")
		equal(t, "its keys", w.sql("SELECT count() FROM keys WHERE role = 'bot'"), "3")
		w.cli("audit", "rebuild")
	}
}

func TestARunsEvidenceIsCheckedOfflineAndHoldsNoOtherRun(t *testing.T) {
	w := startBooks(t)
	bot := w.as(w.bot())
	var calls sync.WaitGroup
	for i := range 32 { // at once, so that the runs share commits
		calls.Go(func() { must(bot.Ask(t.Context(), intent(i, []string{"r1", "secret-run"}[i%2], "search"))) })
	}
	calls.Wait()
	file, key := w.cli("runs", "export", "r1", "--tenant", "acme"), strings.TrimSpace(w.cli("log", "key"))
	count := w.sql("SELECT count() FROM events WHERE tenant = 'acme' AND run_id = 'r1'")
	equal(t, "a tenant's key for another's run", w.status(w.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit"}}).Secret, "GET /v1/runs/secret-run/evidence", ""), 404)
	equal(t, "the stop", w.Stop(), nil)

	equal(t, "other runs in the file", strings.Contains(file, "secret-run") || strings.Contains(file, "globex"), false)
	stdout, stderr, _ := w.try(file, "verify", "-", "--key", key)
	contains(t, stdout+stderr, "all "+count+" events of the run r1 in acme", "limits=cap", "cost=$2.50")
	changed := func(change func(*events.Evidence)) string {
		evidence := decode[events.Evidence](file)
		change(&evidence)
		return string(must(json.Marshal(evidence)))
	}
	for what, forged := range map[string]string{
		"nothing":       changed(func(*events.Evidence) {}),
		"a cost":        strings.Replace(file, "2.5", "1.5", 1),
		"the run":       changed(func(e *events.Evidence) { e.RunID = "r2" }),
		"one left out":  changed(func(e *events.Evidence) { e.Events = e.Events[1:] }),
		"two exchanged": changed(func(e *events.Evidence) { e.Events[0], e.Events[1] = e.Events[1], e.Events[0] }),
	} {
		_, stderr, _ := w.try(forged, "verify", "-", "--key", key)
		equal(t, what+" is changed: "+stderr, strings.Contains(stderr, "the evidence fails"), what != "nothing")
	}
}
