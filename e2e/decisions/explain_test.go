package decisions

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const explainedPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - {name: bot, scopes: [model:chat, "tool:*", tool:wipe_blocked]}
  - {name: reader, scopes: [tool:search]}
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 10, output: 20}}]
approvers: [{user: ann}, {user: bob}]
approval_policies:
  - {name: default, approvers: [ann, bob]}
  - {name: large, when: arguments.limit > 50}
  - {name: often, after_calls: {count: 2, per: [run]}}
limits:
  - {name: run-cost, per: [run], max_cost_usd: 0.25}
  - {name: tried, per: [run], max_calls: 4, observe: true}
  - {name: slow, tools: [ping], per: [tenant], window: 10m, max_calls: 2, on_limit: queue}
  - {name: rows, tools: [search], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 3}}
tools:
  - &plain {tool_id: ping, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, summary: s}
  - {<<: *plain, tool_id: search, conditions: [{require: "arguments.limit <= 100", message: At most 100.}]}
  - {<<: *plain, tool_id: export, approval_policy: large}
  - {<<: *plain, tool_id: mail, approval_policy: often}
  - {<<: *plain, tool_id: once, max_calls_per_run: 1}
  - {<<: *plain, tool_id: wipe}
  - {<<: *plain, tool_id: theirs, allowed_tenants: [globex], conditions: [{require: "arguments.limit != 4242"}]}
`

func TestExplain(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Restart()
	s.Apply(explainedPolicy + "observe: [{tenant: globex, until: " + time.Now().Add(time.Hour).UTC().Format(time.RFC3339) + "}]")
	bot, reader := s.NewBot(), s.CreateKey(api.Grant{Tenant: "acme", Role: "reader"})
	observed := s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})

	t.Run("answers as the real call does", func(t *testing.T) {
		random := rand.New(rand.NewPCG(19, 1))
		keys := []*api.NewKey{bot, bot, bot, reader, observed, observed}
		tools := []string{"", "ping", "search", "search", "export", "mail", "mail", "once", "wipe", "theirs", "missing"}
		seen := map[string]bool{}
		for i := range 150 {
			key := keys[random.IntN(len(keys))]
			intent := testkit.Intent(i, fmt.Sprint("run-", random.IntN(2)), tools[random.IntN(len(tools))])
			asked := api.ExplainRequest{KeyID: key.KeyID, RunID: intent.RunID, Tool: intent.Tool}
			if intent.Tool == "" {
				asked.Model, asked.InputTokens = "small", random.Int64N(9000)
				intent.Operation, intent.Model, intent.InputTokens = api.OperationChat, asked.Model, &asked.InputTokens
			} else {
				asked.Arguments = fmt.Appendf(nil, `{"limit":%d}`, random.IntN(130))
				intent.Arguments = asked.Arguments
			}
			got := testbed.Must(s.Root().Explain(t.Context(), asked))
			want := testbed.Must(s.As(key).Ask(t.Context(), intent))
			sameMessage := want.Decision != api.Deny || got.Message == want.Message
			if got.Decision != want.Decision || got.Reason != want.Reason || got.Limit != want.Limit || !sameMessage ||
				!reflect.DeepEqual(got.Would, want.Would) || got.Reduced != (want.Arguments != nil) {
				t.Errorf("%+v: explained as %+v; decided as %+v", asked, got, want)
			}
			seen[testkit.Verdict(want)] = true
			seen["would"] = seen["would"] || want.Would != nil
			seen["reduced"] = seen["reduced"] || got.Reduced
		}
		for _, kind := range strings.Fields("allow would reduced queued approval_required limit_reached condition_failed unknown_tool") {
			if !seen[kind] {
				t.Errorf("no call was answered with %s", kind)
			}
		}
	})

	t.Run("prints every check, and counts nothing", func(t *testing.T) {
		const run = "uncounted"
		testkit.Contains(t, s.CLI("explain", "wipe", "--tenant", "acme", "--role", "reader"), "roles[reader].scopes", "deny missing_scope")
		testkit.Contains(t, s.CLI("explain", "search", "--key", bot.KeyID, "--arguments", `{"limit": 101}`),
			"tools[search].conditions[0]", "At most 100.", "run-cost has $0.25 left.", "deny condition_failed")
		testkit.Contains(t, s.CLI("explain", "search", "--key", bot.KeyID), "unknown", "No arguments were given")
		testkit.Contains(t, s.CLI("explain", "export", "--key", bot.KeyID, "--run", run, "--user", "bob", "--arguments", `{"limit": 51}`),
			"approval_policies[large].when", "pending approval_required", "large needs 1 of: ann.")
		for range 2 {
			testkit.Contains(t, s.CLI("explain", "once", "--key", bot.KeyID, "--run", run, "--json"), `"decision": "allow"`, "is open")
		}
		if log := s.CLI("log", "export"); !strings.Contains(log, "run-1") || strings.Contains(log, run) || strings.Contains(log, "explain_") {
			t.Error("the log has an explained call, or lacks the real ones")
		}
		testkit.Contains(t, s.CLIError("explain", "ping"), "whose call")
		testkit.Contains(t, s.CLIError("explain", "ping", "--role", "bot"), "name the tenant")
		testkit.Contains(t, s.CLIError("explain", "ping", "--role", "bto"), "no role bto")
		testkit.Contains(t, s.CLIError("explain", "ping", "--key", bot.Secret), "not its secret")
		testkit.Contains(t, s.CLIError("explain", "ping", "--key", bot.KeyID, "--arguments", "limit=1"), "JSON object")
	})

	t.Run("tells each key only what it may know", func(t *testing.T) {
		const route = "POST /v1/explain"
		operator := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}})
		auditingAgent := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Agent: "a", Scopes: []string{"admin:audit"}})
		for _, c := range []struct {
			key    *api.NewKey
			body   string
			status int
		}{
			{bot, `{"tool":"search","arguments":{"limit":1}}`, http.StatusForbidden},
			{auditingAgent, `{"tool":"search","arguments":{"limit":1}}`, http.StatusForbidden},
			{bot, `{"tool":"search","user":"ann"}`, http.StatusForbidden},
			{bot, `{"tool":"search","role":"reader"}`, http.StatusForbidden},
			{bot, `{"tool":"search","key_id":"` + reader.KeyID + `"}`, http.StatusForbidden},
			{s.NewBot(), `{"tool":"search","run_id":"run-1"}`, http.StatusNotFound},
			{bot, `{"tool":"search","run_id":"run-1"}`, http.StatusOK},
			{operator, `{"tool":"search","key_id":"` + observed.KeyID + `"}`, http.StatusNotFound},
			{operator, `{"tool":"search","tenant":"globex","role":"bot"}`, http.StatusNotFound},
		} {
			testkit.Equal(t, c.body, s.Status(c.key.Secret, route, c.body), c.status)
		}
		_, listed := s.Send(reader.Secret, route, `{"tool":"export"}`)
		_, unlisted := s.Send(reader.Secret, route, `{"tool":"missing"}`)
		testkit.Equal(t, "a tool out of reach", listed, unlisted)
		_, own := s.Send(bot.Secret, route, `{"tool":"search"}`)
		testkit.Contains(t, own, `"decision":"allow"`, `"remaining_usd"`)
		_, foreign := s.Send(operator.Secret, route, `{"tool":"theirs","role":"bot"}`)
		testkit.Contains(t, foreign, "tenant_not_allowed")
		if strings.Contains(own, "conditions") || strings.Contains(foreign, "4242") {
			t.Errorf("a rule is disclosed in %s or %s", own, foreign)
		}

		s.CLI("key", "revoke", reader.KeyID, "--yes")
		testkit.Contains(t, s.CLI("explain", "search", "--key", reader.KeyID), "deny key_inactive", "revoked")
	})
}
