package models_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestWhatAProviderStoresBelongsToTheTenantThatMadeIt(t *testing.T) {
	t.Parallel()
	f := startProxy(t, "")
	f.Apply(strings.NewReplacer("URL", f.provider.URL, "credential: llm,",
		"credential: llm, shared_ids: [file_common],").Replace(proxyPolicy))
	made := testbed.Must(f.openai("r").Responses.New(t.Context(), helloInput))
	withFile := func(id string) string {
		return `{"model":"gpt","input":[{"role":"user","content":[{"type":"input_file","file_id":"` + id + `"}]}]}`
	}
	const respond = "POST /openai/v1/responses"
	testkit.Equal(t, "the first use of a file", f.Status(f.agent.Secret, respond, withFile("file_1")), http.StatusOK)
	testkit.Equal(t, "and of a shared one", f.Status(f.agent.Secret, respond, withFile("file_common")), http.StatusOK)
	f.Restart()

	sameTenant := f.NewBot().Secret
	outsider := f.CreateKey(api.Grant{Tenant: "globex", Role: "bot"}).Secret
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
		{"POST /anthropic/v1/messages",
			`{"model":"claude","messages":[{"content":[{"type":"document","source":{"type":"file","file_id":"file_1"}}]}]}`, 403},
		{"GET /openai/v1/responses/" + made.ID, "", 404},
		{"GET /openai/v1/responses/" + made.ID + "/input_items", "", 404},
		{respond + "/" + made.ID + "/cancel", "", 404},
		{"DELETE /openai/v1/responses/" + made.ID, "", 404},
	} {
		before := len(f.provider.Received())
		testkit.Equal(t, "another tenant's "+test.request+test.body, f.Status(outsider, test.request, test.body), test.refusal)
		testkit.Equal(t, "requests of it at the provider", len(f.provider.Received()), before)
		testkit.Equal(t, "the tenant's own "+test.request+test.body,
			f.Status(sameTenant, test.request, test.body, "Anthropic-Version", "1"), http.StatusOK)
	}
	testkit.Equal(t, "a shared file", f.Status(outsider, respond, withFile("file_common")), http.StatusOK)
	testkit.Equal(t, "with a provider key of its own",
		f.Status(outsider, respond, strings.Replace(withFile("file_1"), "gpt", "own", 1)), http.StatusOK)
	_, body := f.Send(sameTenant, respond, `{"model":"gpt","input":"Hi","previous_response_id":"resp_from_elsewhere"}`)
	testkit.Contains(t, body, "The previous_response_id in this request is not this tenant's")
	testkit.Equal(t, "recorded refusals",
		f.SQL("SELECT count() FROM model_calls WHERE tenant = 'globex' AND reason = 'tenant_not_allowed'"), "8")
	export := f.CLI("log", "export")
	testkit.Equal(t, "an id in the log", strings.Contains(export, `"`+made.ID+`"`) || strings.Contains(export, "file_1"), false)
}

func TestSideCallsArePassedOnUnderTheModelsRules(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: calls, per: [run], max_calls: 2}`)
	ctx := t.Context()
	const count, hello = "POST /anthropic/messages/count_tokens?beta=true", `{"model":"claude","messages":[]}`
	_, body := f.Send(f.agent.Secret, count, hello, "Anthropic-Version", "2023-06-01", "Remit-Run-Id", "r")
	testkit.Equal(t, "Anthropic's count", body, `{"input_tokens":260}`)
	sdk := f.openai("r").Responses
	testkit.Equal(t, "OpenAI's",
		testbed.Must(sdk.InputTokens.Count(ctx, responses.InputTokenCountParams{Model: openai.String("gpt")})).InputTokens, 260)

	cancelled := make(chan struct{})
	f.provider.SetScript(fakes.Script{Midway: func(http.ResponseWriter, *http.Request) { <-cancelled }})
	stream := sdk.NewStreaming(ctx, helloInput)
	stream.Next()
	id := stream.Current().Response.ID
	_, err := sdk.Cancel(ctx, id)
	close(cancelled)
	testkit.Equal(t, "cancelling a response while it streams", err, nil)
	for stream.Next() {
	}
	testkit.Equal(t, "reading it",
		testbed.Must(sdk.Get(ctx, id, responses.ResponseGetParams{Include: []responses.ResponseIncludable{"x"}})).ID, id)
	testkit.Equal(t, "what the provider was asked", f.provider.Received()[4].Request, "GET /v1/responses/"+id+"?include%5B%5D=x")
	testbed.Must(sdk.Compact(ctx, responses.ResponseCompactParams{Model: "gpt", PreviousResponseID: openai.String(id)}))
	testkit.Equal(t, "only the stream and the compaction count", f.SQL("SELECT allowed, denied, cost_usd FROM runs"), "2,0,0.38")

	_, body = f.Send(f.agent.Secret, "GET /anthropic/v1/models", "")
	testkit.Contains(t, body, `"first_id":"claude"`, `"last_id":"claude"`, `"has_more":false`)
	testkit.Equal(t, "one model", testbed.Must(f.openai("").Models.Get(ctx, "gpt")).ID, "gpt")
	testkit.Equal(t, "another tenant's model", f.Status(f.agent.Secret, "GET /anthropic/v1/models/dear", ""), http.StatusNotFound)

	before := len(f.provider.Received())
	testkit.Equal(t, "a count for another tenant's model", f.Status(f.agent.Secret, count, `{"model":"dear"}`), http.StatusForbidden)
	testkit.Equal(t, "without the scope",
		f.Status(f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"tool:*"}}).Secret, count, hello), http.StatusForbidden)
	f.CLI("freeze", "--tenant", "acme", "--reason", "test")
	testkit.Equal(t, "while frozen",
		fmt.Sprint(f.Status(f.agent.Secret, count, hello), f.Status(f.agent.Secret, "GET /openai/v1/responses/"+id, "")), "403 403")
	testkit.Equal(t, "requests of them at the provider", len(f.provider.Received()), before)
	testkit.Equal(t, "on the record", f.SQL("SELECT reason FROM model_calls WHERE decision = 'deny' ORDER BY sequence"),
		"tenant_not_allowed missing_scope frozen frozen")
}
