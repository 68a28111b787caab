package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheTrailSaysWhoAskedForWhat(t *testing.T) {
	t.Parallel()
	w := start(t, "")
	key := w.key(api.Grant{Tenant: "acme", Role: "bot", Team: "red", ServiceAccount: "svc", Customer: "stated"})
	const who = `"run_id":"run","user":"u","workspace":"w","customer":"claimed","agent":{"id":"a","version":"1.4"},"prompt_version":"p","model":"small",`
	for id, call := range map[string]string{
		"allowed": `"tool":"ticket","arguments":{"subject":"x"}`, "denied": `"tool":"other","arguments":{ "subject": "\u0078" }`,
		"model": `"operation":"chat","input_tokens":100`,
	} {
		w.send(key.Secret, "POST /v1/intents", `{"intent_id":"`+id+`",`+who+call+`}`, "traceparent", "00-"+strings.Repeat("a", 32)+"-00f067aa0ba902b7-01")
	}
	must(w.as(key).Complete(t.Context(), "allowed", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar), LatencyMS: 42, Retries: 2}))
	must(w.as(key).Complete(t.Context(), "model", api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 100, OutputTokens: 10}}))

	equal(t, "who", w.sql(`SELECT DISTINCT tenant, workspace, user, service_account, customer, key_id, team, role, agent, agent_version,
		prompt_version, model, registry_version, trace_id FROM calls`), "acme,w,u,svc,stated,"+key.KeyID+",red,bot,a,1.4,p,small,3,"+strings.Repeat("a", 32))
	equal(t, "what", w.sql(`SELECT tool, decision, reason, execution_type, risk_tier, length(schema_hash), latency_ms, retries FROM tool_calls ORDER BY tool`),
		"other,deny,missing_scope,local_sdk,read_only,71,0,0 ticket,allow,,internal_api,reversible_write,71,42,2")
	equal(t, "digests of equal arguments", w.sql("SELECT uniq(arguments_digest), any(length(arguments_digest)) FROM tool_calls"), "1,43")
	equal(t, "the model call", w.sql("SELECT input_tokens, output_tokens, cost_usd FROM model_calls"), "100,10,0.00012")
	contains(t, w.cli("runs", "show", "run"), "Cost $1.00012 (models $0.00012, tools $1.00)")
	equal(t, "admin actions", w.sql("SELECT action, by_user FROM admin_actions WHERE by_key_id != '' ORDER BY position"), "policy.applied,admin key.created,admin")
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: each, per: [user], window: day, max_calls: 9}`)
	for n := range 5 {
		id := fmt.Sprint("id-", n)
		bot := w.as(w.key(api.Grant{Tenant: "acme", Role: "bot", User: id}))
		must(bot.Ask(t.Context(), api.Intent{IntentID: id, RunID: id, User: id, Tool: "search"}))
		must(bot.Ask(t.Context(), intent("in-one-run-"+id, "one", "other")))
		w.cli("freeze", "--user", id, "--reason", "test")
	}
	for path, want := range map[string]int{"/v1/keys": 6, "/v1/freezes": 5, "/v1/runs": 6, "/v1/budgets": 5, "/v1/runs/one": 5} {
		type page struct {
			Items, Calls []map[string]any
			NextCursor   *string `json:"next_cursor"`
		}
		get := func(query string) page {
			_, body := w.send(w.RootKey, "GET "+path+query, "")
			found := decode[page](body)
			found.Items = append(found.Items, found.Calls...)
			return found
		}
		var gathered []map[string]any
		for next := new(""); next != nil; {
			found := get("?limit=2&cursor=" + *next)
			gathered, next = append(gathered, found.Items...), found.NextCursor
		}
		equal(t, path, len(gathered), want)
		equal(t, path, fmt.Sprint(gathered), fmt.Sprint(get("").Items))
	}
}

func TestAnAlteredExportFailsWithItsPosition(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	bot := w.as(w.bot())
	allows(t, 1000, func(i int) *api.Decision { return must(bot.Ask(t.Context(), intent(i, "run", "search"))) })
	key, export := strings.TrimSpace(w.cli("log", "key")), w.cli("log", "export")
	lines := strings.SplitAfter(export, "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"hold_usd":"0.01"`) })

	stranger := start(t, "", noEngine)
	_, stderr, _ := stranger.try(export, "log", "verify", "-")
	contains(t, stderr, "another key")

	offline := stopped(t)
	file := filepath.Join(t.TempDir(), "export.jsonl")
	verify := func(lines []string, args ...string) (string, error) {
		if err := os.WriteFile(file, []byte(strings.Join(lines, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		stdout, stderr, err := offline.try("", append([]string{"log", "verify", file}, args...)...)
		return stdout + stderr, err
	}
	contains(t, must(verify(lines, "--key", key)), "intact")
	contains(t, must(verify(lines)), "intact", "a forger could choose")
	for name, altered := range map[string][]string{
		"changed": slices.Replace(slices.Clone(lines), at, at+1, strings.Replace(lines[at], "0.01", "0.02", 1)),
		"dropped": slices.Delete(slices.Clone(lines), at, at+1),
		"swapped": slices.Replace(slices.Clone(lines), at, at+2, lines[at+1], lines[at]),
		"cut":     lines[:at],
	} {
		output, err := verify(altered, "--key", key)
		equal(t, name+" passes", err == nil, false)
		contains(t, output, fmt.Sprintf("position %d:", at+1))
	}
}

func TestAnswersFitTheirSchemas(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: once, per: [run], max_calls: 2}`, "REMIT_HOLD_GRACE=1ms", "REMIT_RUN_IDLE=2s")
	compiler := jsonschema.NewCompiler()
	parse := func(text string) any { return must(jsonschema.UnmarshalJSON(strings.NewReader(text))) }
	_, description := w.send("", "GET /openapi.json", "")
	if err := compiler.AddResource("openapi.json", parse(description)); err != nil {
		t.Fatal(err)
	}
	check := func(secret, request, body, schema string) string {
		_, answer := w.send(secret, request, body)
		if err := compiler.MustCompile("openapi.json#/components/schemas/" + schema).Validate(parse(answer)); err != nil {
			t.Errorf("%s: %v", request, err)
		}
		return answer
	}
	key := decode[api.NewKey](check(w.RootKey, "POST /v1/keys", `{"tenant":"acme","role":"bot","ttl":"1h"}`, "NewKey"))
	for id, tool := range []string{"ticket", "ticket", "search", "nonesuch"} {
		check(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"%s"}`, id, tool), "Decision")
	}
	check(key.Secret, "GET /v1/budgets?run_id=r", "", "BudgetList")
	testbed.Eventually(t, "the run closes", func() bool { return w.status(key.Secret, "GET /v1/budgets?run_id=r", "") == http.StatusNotFound })
	check(key.Secret, "POST /v1/intents/0/complete", `{"outcome":"error","error":"e"}`, "Receipt")
	check(w.RootKey, "GET /v1/runs/r", "", "Trail")
	check(w.RootKey, "GET /v1/runs", "", "RunList")
	check(w.RootKey, "PUT /v1/policy", basePolicy+"approvers: [{user: a}]", "Applied")
	check(w.RootKey, "PUT /v1/policy", "version: 2", "Problem")
	freeze := decode[api.Freeze](check(w.RootKey, "POST /v1/freezes", `{"all":true,"reason":"r"}`, "Freeze"))
	check(w.RootKey, "DELETE /v1/freezes/"+freeze.FreezeID, "", "Freeze")
	check(w.RootKey, "DELETE /v1/keys/"+key.KeyID, "", "Key")

}

func TestAnalystsCanOnlyRead(t *testing.T) {
	t.Parallel()
	w := start(t, "")
	must(w.as(w.bot()).Ask(t.Context(), intent(1, "run", "search")))
	contains(t, w.cli("query", "SELECT tool FROM tool_calls", "--json"), `"tool": "search"`)
	password := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(w.Data, "keys", "analyst.password")))))
	port := &world{t: t, Remit: &harness.Remit{URL: w.ClickHouseURL}}
	direct := func(user, password, sql string) int {
		return port.status("", "POST /", sql, "X-ClickHouse-User", user, "X-ClickHouse-Key", password)
	}
	equal(t, "the analyst", direct("analyst", password, "SELECT count() FROM remit.tool_calls"), 200)
	equal(t, "a wrong password", direct("analyst", "x", "SELECT 1"), 401)
	equal(t, "the engine's own user", direct("default", "", "SELECT 1"), 401)
	for _, sql := range []string{
		"DROP TABLE remit.call_rows", "INSERT INTO remit.progress (position) VALUES (9)", "ALTER TABLE remit.event_rows DELETE WHERE 1",
		"SELECT * FROM file('" + filepath.Join(w.Data, "admin.key") + "', 'LineAsString')", "CREATE TABLE remit.t (a Int8) ENGINE = Memory",
	} {
		_, stderr, _ := w.try("", "query", sql)
		contains(t, stderr, "ClickHouse refused the query")
		equal(t, sql, direct("analyst", password, sql) == 200, false)
	}
	equal(t, "calls", len(must(w.root().Run(t.Context(), "run", client.Page{})).Calls), 1)
}
