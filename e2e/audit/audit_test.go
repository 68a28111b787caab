package audit_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheTrailSaysWhoAskedForWhat(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	key := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Team: "red", ServiceAccount: "svc", Customer: "stated"})
	const who = `"run_id":"run","user":"u","workspace":"w","customer":"claimed","agent":{"id":"a","version":"1.4"},"prompt_version":"p","model":"small",`
	for id, call := range map[string]string{
		"allowed": `"tool":"ticket","arguments":{"subject":"x"}`, "denied": `"tool":"other","arguments":{ "subject": "\u0078" }`,
		"model": `"operation":"chat","input_tokens":100`,
	} {
		s.Send(key.Secret, "POST /v1/intents", `{"intent_id":"`+id+`",`+who+call+`}`,
			"traceparent", "00-"+strings.Repeat("a", 32)+"-00f067aa0ba902b7-01")
	}
	testbed.Must(s.As(key).Complete(t.Context(), "allowed",
		api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar), LatencyMS: 42, Retries: 2}))
	testbed.Must(s.As(key).Complete(t.Context(), "model",
		api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 100, OutputTokens: 10}}))

	testkit.Equal(t, "who",
		s.SQL(`SELECT DISTINCT tenant, workspace, user, service_account, customer, key_id, team, role, agent, agent_version,
		prompt_version, model, registry_version, trace_id FROM calls`), "acme,w,u,svc,stated,"+key.KeyID+",red,bot,a,1.4,p,small,3,"+strings.Repeat("a", 32))
	testkit.Equal(t, "what",
		s.SQL(`SELECT tool, decision, reason, execution_type, risk_tier, length(schema_hash), latency_ms, retries FROM tool_calls ORDER BY tool`),
		"other,deny,missing_scope,local_sdk,read_only,71,0,0 ticket,allow,,internal_api,reversible_write,71,42,2")
	testkit.Equal(t, "digests of equal arguments",
		s.SQL("SELECT uniq(arguments_digest), any(length(arguments_digest)) FROM tool_calls"), "1,43")
	testkit.Equal(t, "the model call", s.SQL("SELECT input_tokens, output_tokens, cost_usd FROM model_calls"), "100,10,0.00012")
	testkit.Contains(t, s.CLI("runs", "show", "run"), "Cost $1.00012 (models $0.00012, tools $1.00)")
	testkit.Equal(t, "admin actions", s.SQL("SELECT action, by_user FROM admin_actions WHERE by_key_id != '' ORDER BY position"),
		"policy.applied,admin key.created,admin")
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: each, per: [user], window: day, max_calls: 9}`)
	for n := range 5 {
		id := fmt.Sprint("id-", n)
		bot := s.As(s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: id}))
		testbed.Must(bot.Ask(t.Context(), api.Intent{IntentID: id, RunID: id, User: id, Tool: "search"}))
		testbed.Must(bot.Ask(t.Context(), testkit.Intent("in-one-run-"+id, "one", "other")))
		s.CLI("freeze", "--user", id, "--reason", "test")
	}
	for path, want := range map[string]int{"/v1/keys": 6, "/v1/freezes": 5, "/v1/runs": 6, "/v1/budgets": 5, "/v1/runs/one": 5} {
		type page struct {
			Items, Calls []map[string]any
			NextCursor   *string `json:"next_cursor"`
		}
		get := func(query string) page {
			_, body := s.Send(s.RootKey, "GET "+path+query, "")
			found := testkit.Decode[page](body)
			found.Items = append(found.Items, found.Calls...)
			return found
		}
		var gathered []map[string]any
		for next := new(""); next != nil; {
			found := get("?limit=2&cursor=" + *next)
			gathered = append(gathered, found.Items...)
			next = found.NextCursor
		}
		testkit.Equal(t, path, len(gathered), want)
		testkit.Equal(t, path, fmt.Sprint(gathered), fmt.Sprint(get("").Items))
	}
}

func TestAnAlteredExportFailsWithItsPosition(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	bot := s.As(s.NewBot())
	testkit.CountPermits(t, 1000, func(i int) *api.Decision {
		return testbed.Must(bot.Ask(t.Context(), testkit.Intent(i, "run", "search")))
	})
	key := strings.TrimSpace(s.CLI("log", "key"))
	export := s.CLI("log", "export")
	lines := strings.SplitAfter(export, "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"hold_usd":"0.01"`) })

	outsider := testkit.Start(t, "", testkit.NoEngine)
	_, stderr, _ := outsider.TryCLI(export, "log", "verify", "-")
	testkit.Contains(t, stderr, "another key")

	offline := testkit.NewServer(t)
	file := filepath.Join(t.TempDir(), "export.jsonl")
	verify := func(lines []string, args ...string) (string, error) {
		if err := os.WriteFile(file, []byte(strings.Join(lines, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		stdout, stderr, err := offline.TryCLI("", append([]string{"log", "verify", file}, args...)...)
		return stdout + stderr, err
	}
	testkit.Contains(t, testbed.Must(verify(lines, "--key", key)), "intact")
	testkit.Contains(t, testbed.Must(verify(lines)), "intact", "a forger could choose")
	for name, altered := range map[string][]string{
		"changed": slices.Replace(slices.Clone(lines), at, at+1, strings.Replace(lines[at], "0.01", "0.02", 1)),
		"dropped": slices.Delete(slices.Clone(lines), at, at+1),
		"swapped": slices.Replace(slices.Clone(lines), at, at+2, lines[at+1], lines[at]),
		"cut":     lines[:at],
	} {
		output, err := verify(altered, "--key", key)
		testkit.Equal(t, name+" passes", err == nil, false)
		testkit.Contains(t, output, fmt.Sprintf("position %d:", at+1))
	}
}

func TestAnswersFitTheirSchemas(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: once, per: [run], max_calls: 2}`, "REMIT_HOLD_GRACE=1ms", "REMIT_RUN_IDLE=2s")
	compiler := jsonschema.NewCompiler()
	parse := func(text string) any { return testbed.Must(jsonschema.UnmarshalJSON(strings.NewReader(text))) }
	_, description := s.Send("", "GET /openapi.json", "")
	if err := compiler.AddResource("openapi.json", parse(description)); err != nil {
		t.Fatal(err)
	}
	check := func(secret, request, body, schema string) string {
		_, answer := s.Send(secret, request, body)
		if err := compiler.MustCompile("openapi.json#/components/schemas/" + schema).Validate(parse(answer)); err != nil {
			t.Errorf("%s: %v", request, err)
		}
		return answer
	}
	key := testkit.Decode[api.NewKey](check(s.RootKey, "POST /v1/keys", `{"tenant":"acme","role":"bot","ttl":"1h"}`, "NewKey"))
	for id, tool := range []string{"ticket", "ticket", "search", "nonesuch"} {
		check(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"%s"}`, id, tool), "Decision")
	}
	check(key.Secret, "GET /v1/budgets?run_id=r", "", "BudgetList")
	testbed.Eventually(t, "the run closes", func() bool {
		return s.Status(key.Secret, "GET /v1/budgets?run_id=r", "") == http.StatusNotFound
	})
	check(key.Secret, "POST /v1/intents/0/complete", `{"outcome":"error","error":"e"}`, "Receipt")
	check(s.RootKey, "GET /v1/runs/r", "", "Trail")
	check(s.RootKey, "GET /v1/runs", "", "RunList")
	check(s.RootKey, "PUT /v1/policy", testkit.BasePolicy+"approvers: [{user: a}]", "Applied")
	check(s.RootKey, "PUT /v1/policy", "version: 2", "Problem")
	freeze := testkit.Decode[api.Freeze](check(s.RootKey, "POST /v1/freezes", `{"all":true,"reason":"r"}`, "Freeze"))
	check(s.RootKey, "DELETE /v1/freezes/"+freeze.FreezeID, "", "Freeze")
	check(s.RootKey, "DELETE /v1/keys/"+key.KeyID, "", "Key")

}

func TestAnalystsCanOnlyRead(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	testbed.Must(s.As(s.NewBot()).Ask(t.Context(), testkit.Intent(1, "run", "search")))
	testkit.Contains(t, s.CLI("query", "SELECT tool FROM tool_calls", "--json"), `"tool": "search"`)
	password := strings.TrimSpace(string(testbed.Must(os.ReadFile(filepath.Join(s.Data, "keys", "analyst.password")))))
	port := &testkit.Server{T: t, Remit: &harness.Remit{URL: s.ClickHouseURL}}
	direct := func(user, password, sql string) int {
		return port.Status("", "POST /", sql, "X-ClickHouse-User", user, "X-ClickHouse-Key", password)
	}
	testkit.Equal(t, "the analyst", direct("analyst", password, "SELECT count() FROM remit.tool_calls"), 200)
	testkit.Equal(t, "a wrong password", direct("analyst", "x", "SELECT 1"), 401)
	testkit.Equal(t, "the engine's own user", direct("default", "", "SELECT 1"), 401)
	for _, sql := range []string{
		"DROP TABLE remit.call_rows", "INSERT INTO remit.progress (position) VALUES (9)", "ALTER TABLE remit.event_rows DELETE WHERE 1",
		"SELECT * FROM file('" + filepath.Join(s.Data, "admin.key") + "', 'LineAsString')", "CREATE TABLE remit.t (a Int8) ENGINE = Memory",
	} {
		_, stderr, _ := s.TryCLI("", "query", sql)
		testkit.Contains(t, stderr, "ClickHouse refused the query")
		testkit.Equal(t, sql, direct("analyst", password, sql) == 200, false)
	}
	testkit.Equal(t, "calls", len(testbed.Must(s.Root().Run(t.Context(), "run", client.Page{})).Calls), 1)
}
