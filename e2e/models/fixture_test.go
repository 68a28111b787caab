package models_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// proxyPolicy prices one call of the fake provider at 20 * 0.001 + 200 * 0.0001 + 40 * 0.00125 + 10 * 0.01 = $0.19.
const proxyPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: [model:chat, model:embeddings, tool:search, tool:web_search]}]
models:
  - &gpt {model_id: gpt, api: openai, base_url: "URL/v1", upstream_model: gpt-up, credential: llm, max_output_tokens: 100, max_input_tokens: 2000,
      usd_per_million: {input: 1000, output: 10000, cache_read: 100, cache_write: 1250}}
  - {<<: *gpt, model_id: claude, api: anthropic, base_url: URL, upstream_model: claude-up}
  - {<<: *gpt, model_id: dear, api: anthropic, base_url: URL, allowed_tenants: [globex]}
  - {<<: *gpt, model_id: theirs, allowed_tenants: [globex]}
  - {<<: *gpt, model_id: own, credential_per_tenant: true}
  - {<<: *gpt, model_id: stale, credential: stale}
tools:
  - &search {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01}
  - {<<: *search, tool_id: web_search, execution_type: hosted, max_calls_per_run: 8}
  - {<<: *search, tool_id: code_interpreter, execution_type: hosted}
`

// proxyFixture is a server in front of a fake model provider. Its methods return the official SDKs' clients, pointed at
// that server.
type proxyFixture struct {
	*testkit.Server
	provider *fakes.Provider
	agent    *api.NewKey
}

// startProxy starts the fixture with proxyPolicy and the given limits.
func startProxy(t *testing.T, limits string, env ...string) *proxyFixture {
	f := &proxyFixture{provider: fakes.NewProvider()}
	t.Cleanup(f.provider.Close)
	f.Server = testkit.Start(t, "", append(env, "REMIT_SECRET_LLM="+fakes.ProviderKey,
		"REMIT_SECRET_LLM__GLOBEX="+fakes.ProviderKey, "REMIT_SECRET_STALE=sk-stale-key")...)
	f.Apply(strings.ReplaceAll(proxyPolicy, "URL", f.provider.URL) + "limits: [" + limits + "]")
	f.agent = f.NewBot()
	return f
}

func (f *proxyFixture) openai(run string) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(f.URL+"/openai/v1"),
		option.WithAPIKey(f.agent.Secret), option.WithHeader("Remit-Run-Id", run)))
}

func (f *proxyFixture) anthropic(run string) *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL(f.URL+"/anthropic"), anthropicoption.WithAPIKey(f.agent.Secret),
		anthropicoption.WithHeader("X-Claude-Code-Session-Id", run)))
}

var (
	hello = openai.ChatCompletionNewParams{
		Model: "gpt", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi canary")},
	}
	helloInput  = responses.ResponseNewParams{Model: "gpt", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")}}
	helloClaude = anthropic.MessageNewParams{
		Model: "claude", MaxTokens: 50, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}
)

// chatStream returns a stream's text, and calls onText with each piece.
func (f *proxyFixture) chatStream(ctx context.Context, run string, onText func()) (text string, err error) {
	stream := f.openai(run).Chat.Completions.NewStreaming(ctx, hello)
	defer stream.Close()
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content // a usage chunk, which was not asked for, would have no choice
		onText()
	}
	return text, stream.Err()
}

func (f *proxyFixture) claudeStream(run string) (message anthropic.Message, err error) {
	stream := f.anthropic(run).Messages.NewStreaming(f.T.Context(), helloClaude)
	defer stream.Close()
	for stream.Next() && err == nil {
		err = message.Accumulate(stream.Current())
	}
	return message, errors.Join(err, stream.Err())
}

func (f *proxyFixture) spent(run string) string {
	budget := testbed.Must(f.As(f.agent).Budgets(f.T.Context(), run, client.Page{})).Items[0]
	return fmt.Sprint(budget.SpentUSD, " spent, ", budget.HeldUSD, " held")
}

// errorBody returns the response body of an error of OpenAI's SDK, which the error's own text leaves out.
func errorBody(err error) string {
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return refusal.RawJSON()
	}
	return fmt.Sprint(err)
}

const runCost = `{name: cost, per: [run], max_cost_usd: 100}`
