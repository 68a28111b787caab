package spending_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const secretURLEntries = `
models:
  - {model_id: m, api: openai, base_url: "${secret:model-url}", max_output_tokens: 9, usd_per_million: {input: 1, output: 1}}
  - {model_id: lost, api: openai, base_url: "${secret:lost-url}", max_output_tokens: 9, usd_per_million: {input: 1, output: 1}}
api_servers: [{server_id: crm, owner_team: o, url: "${secret:api-url}"}]
mcp_servers:
  - {server_id: files, owner_team: o, url: UPSTREAM/mcp, auth: oauth_client_credentials, credential: client,
     token_url: "${secret:lost-url}"}
tools:
  - &tool {tool_id: direct, owner_team: o, execution_type: internal_api, risk_tier: read_only, cost_per_call_usd: 0,
     server_url: "${secret:tool-url}"}
  - {<<: *tool, tool_id: lost, server_url: "${secret:lost-url}"}
  - {tool_id: crm.find, api_server: crm, risk_tier: read_only, cost_per_call_usd: 0, request: {method: GET, path: /find, query: [q, key]},
     input_schema: {type: object, properties: {q: {type: string}, key: {type: string}}}}
identity_providers: [{name: p, issuer: "https://id.example", audience: remit, jwks_url: "${secret:keys-url}", rules: []}]
webhooks: [{url: "${secret:webhook-url}", credential: alerts, events: [freeze.set]}]
`

func TestAURLInACredentialIsCalledAndShownNowhere(t *testing.T) {
	const secret = "correcthorse" // no guess would take it for a key
	var called sync.Map
	// The upstream repeats each request's address in an error, as many servers do. Under /lost it hangs up.
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/lost/") {
			panic(http.ErrAbortHandler)
		}
		called.Store(r.URL.RequestURI(), true)
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"error":{"message":"Cannot serve `+r.URL.RequestURI()+`"}}`)
	}))
	t.Cleanup(upstream.Close)
	env := []string{testkit.NoEngine, "REMIT_SECRET_LOST_URL=" + upstream.URL + "/lost/" + secret, "REMIT_SECRET_CLIENT=id:password",
		"REMIT_SECRET_API_URL=" + upstream.URL + "/api?key=" + secret, "REMIT_SECRET_ALERTS=whsec_" + strings.Repeat("abcd", 8)}
	for _, name := range []string{"MODEL", "TOOL", "KEYS", "WEBHOOK", "RPC"} {
		env = append(env, fmt.Sprintf("REMIT_SECRET_%s_URL=%s/%s/%s", name, upstream.URL, strings.ToLower(name), secret))
	}
	f := testkit.StartSpending(t, env...)
	var shown strings.Builder
	send := func(key, request, body string) string {
		_, answer := f.Send(key, request, body)
		shown.WriteString(answer)
		return answer
	}

	testkit.Contains(t, send(f.RootKey, "PUT /v1/policy", strings.Replace(f.Policy, f.Chain.URL, f.Chain.URL+"/v2/"+secret, 1)), "${secret:rpc-url}")
	f.Policy = strings.Replace(f.Policy, f.Chain.URL, `"${secret:rpc-url}"`, 1) + strings.Replace(secretURLEntries, "UPSTREAM", upstream.URL, 1)
	editor := f.CreateKey(api.Grant{Scopes: []string{"admin:policy"}})
	testkit.Contains(t, send(editor.Secret, "PUT /v1/policy", f.Policy), "only the root key", "REMIT_SECRET_API_URL is_url_of api_servers.url")
	f.Apply(f.Policy)

	agent := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"model:chat", "tool:*"}})
	for name, want := range map[string]string{"m": "Cannot serve", "lost": "did not answer"} {
		chat := `{"model":"` + name + `","messages":[{"role":"user","content":"hi"}]}`
		testkit.Contains(t, send(agent.Secret, "POST /openai/v1/chat/completions", chat), want)
	}
	for tool, want := range map[string]string{"direct": "Cannot serve", "crm.find": "Cannot serve", "lost": "answer was lost"} {
		call := fmt.Sprintf(`{"intent_id":%q,"run_id":"r","tool":%q,"arguments":{"q":"x","key":"mine"}}`, f.NewID("call"), tool)
		testkit.Contains(t, send(agent.Secret, "POST /v1/calls", call), want)
	}
	task := f.OpenTask("USDC", 1000)
	testkit.Equal(t, "several uses", task.Ask("x402", 100, testkit.WithMaxUses(2)), "single_use_rail")
	testbed.Must(f.As(f.Buyer).PayX402(t.Context(), task.Token("x402", 100).Nonce, fakes.Challenge(testkit.PayTo, 100)))
	testbed.Eventually(t, "the node's failure is logged", func() bool { return strings.Contains(f.Output(), "Cannot serve") })
	testkit.Contains(t, send(f.RootKey, "POST /v1/doctor", ""), "REMIT_SECRET_LOST_URL does not answer", "REMIT_SECRET_KEYS_URL answers")
	send(f.RootKey, "POST /v1/freezes", `{"tenant":"globex","reason":"to send a webhook"}`)

	for _, uri := range []string{"/model/%s/chat/completions", "/tool/%s", "/api/find?key=%s&q=x", "/keys/%s", "/webhook/%s", "/rpc/%s"} {
		testbed.Eventually(t, uri+" is called", func() bool {
			_, found := called.Load(fmt.Sprintf(uri, secret))
			return found
		})
	}
	shown.WriteString(f.CLI("log", "export") + f.CLI("bindings"))
	testkit.Equal(t, "stop", f.Stop(), nil)
	for place, text := range map[string]string{"an answer or the log": shown.String(), "the output": f.Output()} {
		if at := strings.Index(text, secret); at >= 0 {
			t.Errorf("%s has the secret: %s", place, text[max(at-200, 0):at+len(secret)])
		}
	}
	testkit.Equal(t, "the secret is on disk", f.OnDisk(secret), false)
}
