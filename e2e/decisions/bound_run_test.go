package decisions_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAKeyWithARunBooksEveryCallToIt(t *testing.T) {
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	f := testkit.StartMCP(t, "REMIT_SECRET_LLM="+fakes.ProviderKey)
	f.AppendPolicy(`  - {<<: *plain, tool_id: claude.Read}
models: [{model_id: gpt-up, api: openai, base_url: "` + provider.URL + `/v1", credential: llm, max_output_tokens: 100, usd_per_million: {input: 1, output: 1}}]
merchants: [{merchant_id: shop, category: c}]
spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 50000}]}`)
	f.Agent = new(testkit.Decode[api.NewKey](f.CLI("key", "create", "--json", "--tenant",
		"acme", "--role", "bot", "--scope", "model:chat,spend:request", "--run-id", "bound")))
	f.CLI("tasks", "open", "restock", "--tenant", "acme", "--spender", f.Agent.KeyID, "--currency", "EUR", "--budget-minor", "1000")
	testkit.Contains(t, f.CLI("key", "list"), "run=bound")

	testkit.Equal(t, "over HTTP",
		testbed.Must(f.As(f.Agent).Ask(t.Context(), testkit.Intent("http", "other", "local"))).Decision, api.Allow)
	testkit.Contains(t, f.Call("files__read", `{}`, "Remit-Run-Id", "other"), "content")
	testkit.Equal(t, "in a hook", f.Hook("PreToolUse", "hook", "Read", `{}`, "Remit-Run-Id", "other"), "{}")
	response, _ := f.Send(f.Agent.Secret, "POST /openai/v1/responses", `{"model":"gpt-up","input":"Hi"}`, "Remit-Run-Id", "other")
	testkit.Equal(t, "the run that the proxy names", response.Header.Get("Remit-Run-Id"), "bound")
	_, purchase := f.Send(f.Agent.Secret, "POST /v1/spend-tokens",
		`{"intent_id":"p","run_id":"other","task_id":"restock","merchant_id":"shop","amount_ceiling_minor":100,"currency":"EUR"}`)
	testkit.Equal(t, "a purchase", testkit.Decode[api.Decision](purchase).Decision, api.Allow)
	conn := testbed.Must(nats.Connect(f.NATSURL, nats.Token(f.Agent.Secret), nats.CustomInboxPrefix(api.DecisionsSubject(f.Agent.KeyID))))
	defer conn.Close()
	testbed.Must(conn.Request(api.IntentsSubject(f.Agent.KeyID),
		[]byte(`{"specversion":"1.0","id":"1","source":"s","type":"`+api.TypeIntent+
			`","data":{"intent_id":"nats","run_id":"other","tool":"local"}}`), testkit.Timeout))

	runs := testbed.Must(f.Root().Runs(t.Context(), false, client.Page{})).Items
	testkit.Equal(t, "runs", len(runs), 1)
	testkit.Equal(t, "the run", runs[0].RunID, "bound")
	testkit.Equal(t, "its calls", runs[0].Allowed, 6)
}

func TestAKeyWithARunPassesItToTheKeysItCreates(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	parent := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:keys", "tool:search"}, RunID: "bound"})
	_, child := s.Send(parent.Secret, "POST /v1/keys", `{"scopes":["tool:search"]}`)
	testkit.Equal(t, "the new key's run", testkit.Decode[api.Key](child).RunID, "bound")
	testkit.Equal(t, "another run",
		s.Status(parent.Secret, "POST /v1/keys", `{"scopes":["tool:search"],"run_id":"other"}`), http.StatusForbidden)
	for _, run := range []string{"..", `a\nb`, strings.Repeat("x", 129)} {
		_, problem := s.Send(s.RootKey, "POST /v1/keys", `{"tenant":"acme","role":"bot","run_id":"`+run+`"}`)
		testkit.Contains(t, problem, `"detail":"run_id `)
	}
}
