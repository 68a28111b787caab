package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
)

func TestWhatAProviderStoresBelongsToTheTenantThatMadeIt(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "")
	p.apply(strings.NewReplacer("URL", p.provider.URL, "credential: llm,", "credential: llm, shared_ids: [file_common],").Replace(proxyPolicy))
	made := must(p.openai("r").Responses.New(t.Context(), helloInput))
	withFile := func(id string) string {
		return `{"model":"gpt","input":[{"role":"user","content":[{"type":"input_file","file_id":"` + id + `"}]}]}`
	}
	const respond = "POST /openai/v1/responses"
	equal(t, "the first use of a file", p.status(p.agent.Secret, respond, withFile("file_1")), http.StatusOK)
	equal(t, "and of a shared one", p.status(p.agent.Secret, respond, withFile("file_common")), http.StatusOK)
	p.restart()

	colleague, stranger := p.bot().Secret, p.key(api.Grant{Tenant: "globex", Role: "bot"}).Secret
	followUp := `{"model":"gpt","input":"Hi","previous_response_id":"` + made.ID + `"}`
	for _, test := range []struct {
		request, body string
		refusal       int
	}{
		{respond, followUp, 403},
		{respond + "/compact", followUp, 403},
		{respond + "/input_tokens", followUp, 403},
		{respond, `{"model":"gpt","input":[{"type":"item_reference","id":"` + made.Output[0].ID + `"}]}`, 403},
		{respond, `{"model":"gpt","input":[{"type":"reasoning","id":"` + made.Output[0].ID + `"}]}`, 403},
		{respond, withFile("file_1"), 403},
		{respond, withFile(`file\u005f1`), 403},
		{"POST /anthropic/v1/messages", `{"model":"claude","messages":[{"content":[{"type":"document","source":{"type":"file","file_id":"file_1"}}]}]}`, 403},
		{"GET /openai/v1/responses/" + made.ID, "", 404},
		{"GET /openai/v1/responses/" + made.ID + "/input_items", "", 404},
		{respond + "/" + made.ID + "/cancel", "", 404},
		{"DELETE /openai/v1/responses/" + made.ID, "", 404},
	} {
		before := len(p.provider.Received())
		equal(t, "another tenant's "+test.request+test.body, p.status(stranger, test.request, test.body), test.refusal)
		equal(t, "requests of it at the provider", len(p.provider.Received()), before)
		equal(t, "the tenant's own "+test.request+test.body, p.status(colleague, test.request, test.body, "Anthropic-Version", "1"), http.StatusOK)
	}
	equal(t, "a shared file", p.status(stranger, respond, withFile("file_common")), http.StatusOK)
	equal(t, "with a provider key of its own", p.status(stranger, respond, strings.Replace(withFile("file_1"), "gpt", "own", 1)), http.StatusOK)
	_, body := p.send(colleague, respond, `{"model":"gpt","input":"Hi","previous_response_id":"resp_from_elsewhere"}`)
	contains(t, body, "The previous_response_id in this request is not this tenant's")
	equal(t, "recorded refusals", p.sql("SELECT count() FROM model_calls WHERE tenant = 'globex' AND reason = 'tenant_not_allowed'"), "8")
	export := p.cli("log", "export")
	equal(t, "an id in the log", strings.Contains(export, `"`+made.ID+`"`) || strings.Contains(export, "file_1"), false)
}

func TestSideCallsArePassedOnUnderTheModelsRules(t *testing.T) {
	t.Parallel()
	p, ctx := startProxy(t, `{name: calls, per: [run], max_calls: 2}`), t.Context()
	const count, hello = "POST /anthropic/messages/count_tokens?beta=true", `{"model":"claude","messages":[]}`
	_, body := p.send(p.agent.Secret, count, hello, "Anthropic-Version", "2023-06-01", "Remit-Run-Id", "r")
	equal(t, "Anthropic's count", body, `{"input_tokens":260}`)
	sdk := p.openai("r").Responses
	equal(t, "OpenAI's", must(sdk.InputTokens.Count(ctx, responses.InputTokenCountParams{Model: openai.String("gpt")})).InputTokens, 260)

	cancelled := make(chan struct{})
	p.provider.Follow(fakes.Script{Midway: func(http.ResponseWriter, *http.Request) { <-cancelled }})
	stream := sdk.NewStreaming(ctx, helloInput)
	stream.Next()
	id := stream.Current().Response.ID
	_, err := sdk.Cancel(ctx, id)
	close(cancelled)
	equal(t, "cancelling a response while it streams", err, nil)
	for stream.Next() {
	}
	equal(t, "reading it", must(sdk.Get(ctx, id, responses.ResponseGetParams{Include: []responses.ResponseIncludable{"x"}})).ID, id)
	equal(t, "what the provider was asked", p.provider.Received()[4].Request, "GET /v1/responses/"+id+"?include%5B%5D=x")
	must(sdk.Compact(ctx, responses.ResponseCompactParams{Model: "gpt", PreviousResponseID: openai.String(id)}))
	equal(t, "only the stream and the compaction count", p.sql("SELECT allowed, denied, cost_usd FROM runs"), "2,0,0.38")

	_, body = p.send(p.agent.Secret, "GET /anthropic/v1/models", "")
	contains(t, body, `"first_id":"claude"`, `"last_id":"claude"`, `"has_more":false`)
	equal(t, "one model", must(p.openai("").Models.Get(ctx, "gpt")).ID, "gpt")
	equal(t, "another tenant's model", p.status(p.agent.Secret, "GET /anthropic/v1/models/dear", ""), http.StatusNotFound)

	before := len(p.provider.Received())
	equal(t, "a count for another tenant's model", p.status(p.agent.Secret, count, `{"model":"dear"}`), http.StatusForbidden)
	equal(t, "without the scope", p.status(p.key(api.Grant{Tenant: "acme", Scopes: []string{"tool:*"}}).Secret, count, hello), http.StatusForbidden)
	p.cli("freeze", "--tenant", "acme", "--reason", "test")
	equal(t, "while frozen", fmt.Sprint(p.status(p.agent.Secret, count, hello), p.status(p.agent.Secret, "GET /openai/v1/responses/"+id, "")), "403 403")
	equal(t, "requests of them at the provider", len(p.provider.Received()), before)
	equal(t, "on the record", p.sql("SELECT reason FROM model_calls WHERE decision = 'deny' ORDER BY sequence"), "tenant_not_allowed missing_scope frozen frozen")
}
