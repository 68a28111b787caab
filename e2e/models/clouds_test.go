package models_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3/option"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// cloudPolicy has the prices of proxyPolicy. Its limit of two calls in a run shows which requests count as calls.
const cloudPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [model:chat, model:embeddings]}]
models:
  - &gpt {model_id: azure-gpt, api: openai, cloud: azure, base_url: "URL/azure/openai/v1", upstream_model: gpt-up, max_output_tokens: 100,
      max_input_tokens: 2000, usd_per_million: {input: 1000, output: 10000, cache_read: 100, cache_write: 1250}}
  - {<<: *gpt, model_id: vertex-gpt, cloud: vertex, base_url: "URL` + fakes.VertexPath + `"}
  - {<<: *gpt, model_id: bedrock-gpt, cloud: bedrock, region: eu-west-1, base_url: "URL/bedrock/openai/v1"}
  - &claude {<<: *gpt, model_id: azure, api: anthropic, base_url: "URL/azure/anthropic", upstream_model: claude-up}
  - {<<: *claude, model_id: vertex, cloud: vertex, base_url: "URL` + fakes.VertexPath + `"}
  - &bedrock {<<: *claude, model_id: bedrock, cloud: bedrock, region: eu-west-1, base_url: "URL/bedrock/anthropic"}
  - {<<: *bedrock, model_id: invoke, base_url: "URL/bedrock", upstream_model: "arn:aws:bedrock:eu-west-1:1:inference-profile/claude-up"}
  - {<<: *bedrock, model_id: elsewhere, region: us-east-1}
limits: [{name: cost, per: [run], max_cost_usd: 100, max_calls: 2}]
`

func TestTheOfficialClientsReachEachCloudWithTheMachinesIdentity(t *testing.T) {
	t.Parallel()
	f := &proxyFixture{provider: fakes.NewProvider()}
	t.Cleanup(f.provider.Close)
	cloud := fakes.NewCloud(f.provider.Server)
	t.Cleanup(cloud.Close)
	f.Server = testkit.Start(t, "", append(testbed.Must(cloud.Env(t.TempDir())), testkit.NoEngine)...)
	policy := strings.ReplaceAll(cloudPolicy, "URL", cloud.URL)
	f.Apply(policy)
	f.agent = f.NewBot()
	ctx := t.Context()
	message := func(model, run, more string) (int, string) {
		response, body := f.Send(f.agent.Secret, "POST /anthropic/v1/messages",
			`{"model":"`+model+`","max_tokens":50,"messages":[{"role":"user","content":"Hi"}]`+more+`}`,
			"Remit-Run-Id", run, "Anthropic-Version", "2023-06-01")
		return response.StatusCode, body
	}
	doctor := func() string {
		_, findings := f.Send(f.RootKey, "POST /v1/doctor", "{}")
		return findings
	}

	testkit.Equal(t, "the models", len(testbed.Must(f.anthropic("list").Models.List(ctx, anthropic.ModelListParams{})).Data), 5)
	testkit.Equal(t, "requests for credentials before any call", cloud.TokenRequests.Load(), 0)

	// Each of these runs makes its two calls further down, so the refusals must not have counted.
	cloud.Distrusts.Store(true)
	causes := map[string]string{"bedrock": "AccessDenied", "vertex": "invalid_grant", "azure": "AADSTS700213"}
	for model, cause := range causes {
		status, body := message(model, model, "")
		testkit.Contains(t, fmt.Sprint(status, body), "503", "no credentials for the cloud "+model, cause)
		testkit.Equal(t, "the token service's answer is quoted", strings.Contains(body, fakes.CloudSecret), false)
	}
	testkit.Contains(t, doctor(), "refused with invalid_grant", "GOOGLE_APPLICATION_CREDENTIALS")
	cloud.Distrusts.Store(false)
	testbed.Eventually(t, "the credentials are fetched again", func() bool { return !strings.Contains(doctor(), "no credentials") })
	testkit.Contains(t, doctor(), "The machine has credentials for bedrock")
	fetched := cloud.TokenRequests.Load()

	betas := anthropicoption.WithHeader("Anthropic-Beta", "effort-2025-11-24,only-at-anthropic-2026-01-05")
	for _, model := range []string{"bedrock", "invoke", "vertex", "azure"} {
		request := helloClaude
		request.Model = model
		rejected := cloud.RejectedBetas.Load()
		testkit.Equal(t, model, testbed.Must(f.anthropic(model).Messages.New(ctx, request, betas)).Content[0].Text, "Hello")
		var streamed anthropic.Message
		stream := f.anthropic(model).Messages.NewStreaming(ctx, request, betas)
		for stream.Next() {
			testbed.Check(t, streamed.Accumulate(stream.Current()))
		}
		testbed.Check(t, stream.Err(), stream.Close())
		testkit.Equal(t, model+", streamed", streamed.Content[0].Text, "Hello")
		testkit.Equal(t, model+" costs", f.spent(model), "0.38 spent, 0 held")
		testkit.Equal(t, model+" rejects a flag at most once", cloud.RejectedBetas.Load()-rejected <= 1, true)

		count, err := f.anthropic(model).Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: request.Model, Messages: request.Messages})
		if model == "bedrock" || model == "invoke" {
			testkit.Contains(t, fmt.Sprint(err), "404", "not_found_error", "does not serve this operation")
		} else {
			testkit.Equal(t, model+" counts", testbed.Must(count, err).InputTokens, 260)
		}
	}
	testkit.Equal(t, "rejected flags", cloud.RejectedBetas.Load(), 3)

	for _, model := range []string{"bedrock-gpt", "vertex-gpt", "azure-gpt"} {
		named := option.WithJSONSet("model", model)
		var text string
		stream := f.openai(model).Chat.Completions.NewStreaming(ctx, hello, named)
		for stream.Next() {
			text += stream.Current().Choices[0].Delta.Content
		}
		testbed.Check(t, stream.Err(), stream.Close())
		if model == "vertex-gpt" {
			text += testbed.Must(f.openai(model).Chat.Completions.New(ctx, hello, named)).Choices[0].Message.Content
		} else {
			text += testbed.Must(f.openai(model).Responses.New(ctx, helloInput, named)).OutputText()
		}
		testkit.Equal(t, model, text+", "+f.spent(model), "HelloHello, 0.38 spent, 0 held")
	}
	for model, want := range map[string]string{"azure-gpt": "200 0.02 spent, 0 held", "bedrock-gpt": "404 0 spent, 0 held"} {
		status := f.Status(f.agent.Secret, "POST /openai/v1/embeddings", `{"model":"`+model+`","input":"Hi"}`, "Remit-Run-Id", "embed-"+model)
		testkit.Equal(t, "embeddings at "+model, fmt.Sprint(status, " ", f.spent("embed-"+model)), want)
	}
	testkit.Equal(t, "further requests for credentials", cloud.TokenRequests.Load(), fetched)

	status, body := message("invoke", "errors", `,"top_k":1`)
	testkit.Contains(t, fmt.Sprint(status, body), "400", `"type":"invalid_request_error"`, "unknown parameter top_k")
	status, body = message("elsewhere", "errors", "")
	testkit.Contains(t, fmt.Sprint(status, body), "502", "The cloud answered 403")
	testkit.Equal(t, "refused calls", f.spent("errors"), "0 spent, 0 held")

	f.provider.SetScript(fakes.Script{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
		fakes.Refuse(w, http.StatusBadRequest, fakes.CloudSecret+"-session")
		return true
	}})
	_, body = message("bedrock", "echo", "")
	testkit.Contains(t, body, "[redacted]")
	testkit.Equal(t, "a credential is kept", f.OnDisk(fakes.CloudSecret) || strings.Contains(f.Output(), fakes.CloudSecret), false)

	editor := f.CreateKey(api.Grant{Scopes: []string{"admin:policy"}})
	_, err := f.As(editor).ApplyPolicy(ctx, []byte(strings.ReplaceAll(policy, "/projects/p/", "/projects/theirs/")), client.ApplyOptions{})
	testkit.Contains(t, fmt.Sprintf("%+v", err), "root key", "cloud:vertex", "/projects/theirs/")
}
