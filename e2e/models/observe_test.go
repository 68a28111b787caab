package models_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const observedPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: [model:chat]}, {name: lead, scopes: [model:chat]}]
models:
  - {model_id: leads, catalog: anthropic/claude-opus-4-8, base_url: URL, credential: llm, allowed_roles: [lead], allowed_tenants: [acme]}
  - {model_id: theirs, catalog: anthropic/claude-opus-4-7, base_url: URL, credential: llm, allowed_tenants: [globex]}
limits: [{name: cost, per: [run], max_cost_usd: 10}]
`

func TestObservingTheModelProxy(t *testing.T) {
	t.Parallel()
	f := startProxy(t, runCost, testkit.NoEngine)
	enforced := strings.ReplaceAll(observedPolicy, "URL", f.provider.URL)
	f.Apply(enforced + "observe: [{tenant: acme, until: " + time.Now().Add(time.Hour).Format(time.RFC3339) + "}]")
	f.provider.SetScript(fakes.Script{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type":"message","content":[],"input_tokens":1000,
			"usage":{"input_tokens":1000,"output_tokens":100,"server_tool_use":{"web_search_requests":2}}}`)
		return true
	}})
	// ask returns the status, the header Remit-Would and the body.
	ask := func(path, run, model, fields string) string {
		response, body := f.Send(f.agent.Secret, "POST /anthropic/v1/"+path,
			fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Hi"}]%s}`, model, fields), "Remit-Run-Id", run)
		return fmt.Sprint(response.StatusCode, " ", response.Header.Get(api.WouldHeader), " ", body)
	}
	const unlisted, short = "claude-haiku-4-5", `,"max_tokens":100` // $1 for a million tokens in, and $5 out
	const search = `,"tools":[{"type":"web_search_20250305","name":"web_search"}]`

	testkit.Contains(t, ask("messages", "role", "leads", short), "200 deny; reason=model_not_allowed")
	testkit.Contains(t, ask("messages", "plain", unlisted, short), "200 deny; reason=unknown_model")
	testkit.Equal(t, "the cost", f.spent("plain"), "0.0015 spent, 0 held")
	testkit.Equal(t, "the provider's key", f.provider.Received()[1].Header.Get("X-Api-Key"), fakes.ProviderKey)
	testkit.Contains(t, ask("messages", "search", unlisted, short+search), "200 deny; reason=unknown_tool")
	testkit.Equal(t, "the cost with two searches", f.spent("search"), "0.0215 spent, 0 held")
	testkit.Contains(t, ask("messages/count_tokens", "free", unlisted, search), "200 deny; reason=unknown_model")
	_, list := f.Send(f.agent.Secret, "GET /anthropic/v1/models", "")
	testkit.Contains(t, list, `"leads"`, `"`+unlisted+`"`)
	testkit.Equal(t, "another tenant's model is listed", strings.Contains(list, "theirs") || strings.Contains(list, "opus-4-7"), false)

	f.Restart()
	sent := len(f.provider.Received())
	testkit.Equal(t, "the cost after a restart", f.spent("search"), "0.0215 spent, 0 held")
	testkit.Contains(t, ask("messages", "r", "home-made", short), "403", "observing cannot let it through: Remit knows no price")
	testkit.Contains(t, ask("messages", "r", unlisted, short+`,"tools":[{"type":"code_execution_20250825"}]`), "403", "no price")
	testkit.Contains(t, ask("messages", "r", "theirs", short), "403", "tenant_not_allowed")
	testkit.Contains(t, ask("messages", "r", "claude-opus-4-7", short), "403", "tenant_not_allowed")
	testkit.Contains(t, ask("messages", "r", "claude-fable-5", short+search), "403", "limit_reached") // its whole window is held
	testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{Model: unlisted}, Reason: "r"}))
	testkit.Contains(t, ask("messages", "r", unlisted, short), "403", "frozen")
	testkit.Contains(t, ask("messages/count_tokens", "r", unlisted, ""), "403", "frozen")

	f.Apply(enforced)
	testkit.Contains(t, ask("messages", "r", "claude-sonnet-4-6", short), "403", "unknown_model")
	testkit.Contains(t, ask("messages/count_tokens", "r", "leads", ""), "403", "model_not_allowed")
	testkit.Equal(t, "refused requests that reached the provider", len(f.provider.Received())-sent, 0)
}
