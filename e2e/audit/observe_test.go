package audit_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestObservingIsStartedSeenAndEnded(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	delivered := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		delivered <- string(testbed.Must(io.ReadAll(r.Body)))
	}))
	defer receiver.Close()
	s := testkit.Start(t, "", "REMIT_SECRET_ALERTS=secret", "REMIT_MONITOR_LISTEN=127.0.0.1:0")
	enforced := testkit.BasePolicy + `limits: [{name: trial, per: [tenant], window: 24h, max_calls: 3, observe: true}]
webhooks: [{url: "` + receiver.URL + `", credential: alerts, events: [observe.ending, observe.ended]}]`
	s.Apply(enforced)
	bot := s.As(s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: "joe"}))

	testkit.Contains(t, s.CLI("observe"), "Nothing is observed.")
	testkit.Contains(t, s.CLIError("observe", "--tenant", "acne"), "no such tenant")
	testkit.Contains(t, s.CLIError("observe", "--for", "7d"), "--tenant is required")
	testkit.Contains(t, s.CLIError("observe", "--tenant", "acme", "--role", "", "--for", "7d"), "--role is empty")
	testkit.Contains(t, s.CLI("observe", "--tenant", "acme", "--for", "90d"), "Observing is on for all of acme until", "Still enforced")
	s.CLI("observe", "--tenant", "globex", "--role", "bot", "--for", "1d")
	for id, tool := range []string{"search", "unlisted", "unlisted", "search"} {
		testkit.Equal(t, tool, testkit.Verdict(testbed.Must(bot.Ask(ctx, testkit.Intent(id, "run", tool)))), "allow")
	}

	testkit.Contains(t, s.CLI("status"), "Observing is on for all of acme", "Observing is on for the role bot in globex")
	testkit.Contains(t, s.CLI("budgets"), "trial (observing, not enforced)")
	testkit.Contains(t, s.CLI("runs", "show", "run"), "would=deny:unknown_tool", "would=deny:limit_reached would_limit=trial")
	testkit.Equal(t, "would of a call that the policy allows", testbed.Must(s.Root().Run(ctx, "run", client.Page{})).Calls[0].Would, nil)
	testkit.Contains(t, s.CLI("report", "would-refuse", "--csv"),
		"acme,bot,unlisted,deny,unknown_tool,,2,1,", "acme,bot,search,deny,limit_reached,trial,1,1,")
	evidence := testkit.TempFile(t, s.CLI("runs", "export", "run"))
	testkit.Contains(t, s.CLI("verify", evidence), "would=deny:unknown_tool", "The evidence is intact")
	var metrics string
	testbed.Eventually(t, "the metrics count both entries", func() bool {
		response, err := http.Get(s.MonitorURL + "/metrics")
		testbed.Check(t, err)
		defer response.Body.Close()
		metrics = string(testbed.Must(io.ReadAll(response.Body)))
		return strings.Contains(metrics, "remit_observe_entries 2")
	})
	testkit.Contains(t, metrics, `remit_would_refuse_total{decision="deny",reason="unknown_tool"} 2`, "remit_observe_seconds_left 86")

	auditor := s.CreateKey(api.Grant{Tenant: "globex", User: "ann", Scopes: []string{"admin:audit"}})
	browser, _ := s.SignIn(auditor.Secret)
	page := browser.Visit("reports?name=would-refuse", nil)
	testkit.Contains(t, page, "Observing is on for the role bot in globex", "The report has no rows")
	testkit.Equal(t, "another tenant is named", strings.Contains(page, "acme"), false)
	testkit.Equal(t, "asking for another tenant", s.Status(auditor.Secret, "GET /v1/observe?tenant=acme", ""), http.StatusNotFound)
	testkit.Equal(t, "an agent's list", s.Status(s.NewBot().Secret, "GET /v1/observe", ""), http.StatusForbidden)

	stale := testkit.TempFile(t, s.CLI("policy"))
	testkit.Contains(t, s.CLI("observe", "--tenant", "acme", "--end"), "The policy is enforced for all of acme.")
	testkit.Equal(t, "afterwards", testkit.Verdict(testbed.Must(bot.Ask(ctx, testkit.Intent("late", "run", "unlisted")))), "unknown_tool")
	testkit.Contains(t, s.CLIError("apply", "-f", stale), "cut that short", "remit observe --tenant acme --until")
	testkit.Contains(t, s.CLI("apply", "--dry-run", "-f", testkit.TempFile(t, enforced)), "Observing would end for the role bot in globex.")

	testbed.Eventually(t, "the early end is delivered", func() bool { return len(delivered) > 0 })
	testkit.Contains(t, <-delivered, "remit.observe.ended.v1", `"tenant":"acme"`, `"early":true`)
	s.CLI("observe", "--tenant", "globex", "--role", "bot", "--for", "2s")
	const notices = "SELECT tenant, count() FROM events WHERE type = 'remit.observe.ended.v1' GROUP BY tenant ORDER BY tenant"
	testbed.Eventually(t, "the entry ends by itself", func() bool { return s.SQL(notices) == "acme,1 globex,1" })
	testkit.Contains(t, s.CLI("observe"), "Nothing is observed.")
}
