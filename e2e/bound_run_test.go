package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
)

func TestAKeyWithARunBooksEveryCallToIt(t *testing.T) {
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	d := startDepot(t, "REMIT_SECRET_LLM="+fakes.ProviderKey)
	d.add(`  - {<<: *plain, tool_id: claude.Read}
models: [{model_id: gpt-up, api: openai, base_url: "` + provider.URL + `/v1", credential: llm, max_output_tokens: 100, usd_per_million: {input: 1, output: 1}}]
merchants: [{merchant_id: shop, category: c}]
spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 50000}]}`)
	d.agent = new(decode[api.NewKey](d.cli("key", "create", "--json", "--tenant", "acme", "--role", "bot", "--scope", "model:chat,spend:request", "--run-id", "bound")))
	d.cli("tasks", "open", "restock", "--tenant", "acme", "--spender", d.agent.KeyID, "--currency", "EUR", "--budget-minor", "1000")
	contains(t, d.cli("key", "list"), "run=bound")

	equal(t, "over HTTP", must(d.as(d.agent).Ask(t.Context(), intent("http", "other", "local"))).Decision, api.Allow)
	contains(t, d.call("files__read", `{}`, "Remit-Run-Id", "other"), "content")
	equal(t, "in a hook", d.hook("PreToolUse", "hook", "Read", `{}`, "Remit-Run-Id", "other"), "{}")
	response, _ := d.send(d.agent.Secret, "POST /openai/v1/responses", `{"model":"gpt-up","input":"Hi"}`, "Remit-Run-Id", "other")
	equal(t, "the run that the proxy names", response.Header.Get("Remit-Run-Id"), "bound")
	_, purchase := d.send(d.agent.Secret, "POST /v1/spend-tokens",
		`{"intent_id":"p","run_id":"other","task_id":"restock","merchant_id":"shop","amount_ceiling_minor":100,"currency":"EUR"}`)
	equal(t, "a purchase", decode[api.Decision](purchase).Decision, api.Allow)
	conn := must(nats.Connect(d.NATSURL, nats.Token(d.agent.Secret), nats.CustomInboxPrefix(api.DecisionsSubject(d.agent.KeyID))))
	defer conn.Close()
	must(conn.Request(api.IntentsSubject(d.agent.KeyID),
		[]byte(`{"specversion":"1.0","id":"1","source":"s","type":"`+api.TypeIntent+`","data":{"intent_id":"nats","run_id":"other","tool":"local"}}`), patience))

	runs := must(d.root().Runs(t.Context(), false, client.Page{})).Items
	equal(t, "runs", len(runs), 1)
	equal(t, "the run", runs[0].RunID, "bound")
	equal(t, "its calls", runs[0].Allowed, 6)
}

func TestAKeyWithARunHandsItOn(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	parent := w.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:keys", "tool:search"}, RunID: "bound"})
	_, child := w.send(parent.Secret, "POST /v1/keys", `{"scopes":["tool:search"]}`)
	equal(t, "the new key's run", decode[api.Key](child).RunID, "bound")
	equal(t, "another run", w.status(parent.Secret, "POST /v1/keys", `{"scopes":["tool:search"],"run_id":"other"}`), http.StatusForbidden)
	for _, run := range []string{"..", `a\nb`, strings.Repeat("x", 129)} {
		_, problem := w.send(w.RootKey, "POST /v1/keys", `{"tenant":"acme","role":"bot","run_id":"`+run+`"}`)
		contains(t, problem, `"detail":"run_id `)
	}
}
