package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// One call of the fake provider costs 20 * 0.001 + 200 * 0.0001 + 40 * 0.00125 + 10 * 0.01 = $0.19.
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

// proxied is a Remit in front of a fake provider, and the official SDKs pointed at that Remit.
type proxied struct {
	*world
	provider *fakes.Provider
	agent    *api.NewKey
}

func startProxy(t *testing.T, limits string, env ...string) *proxied {
	p := &proxied{provider: fakes.NewProvider()}
	t.Cleanup(p.provider.Close)
	p.world = start(t, "", append(env, "REMIT_SECRET_LLM="+fakes.ProviderKey, "REMIT_SECRET_LLM__GLOBEX="+fakes.ProviderKey, "REMIT_SECRET_STALE=sk-stale-key")...)
	p.apply(strings.ReplaceAll(proxyPolicy, "URL", p.provider.URL) + "limits: [" + limits + "]")
	p.agent = p.bot()
	return p
}

func (p *proxied) openai(run string) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(p.URL+"/openai/v1"), option.WithAPIKey(p.agent.Secret), option.WithHeader("Remit-Run-Id", run)))
}

func (p *proxied) anthropic(run string) *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL(p.URL+"/anthropic"), anthropicoption.WithAPIKey(p.agent.Secret),
		anthropicoption.WithHeader("X-Claude-Code-Session-Id", run)))
}

var (
	hello       = openai.ChatCompletionNewParams{Model: "gpt", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi canary")}}
	helloInput  = responses.ResponseNewParams{Model: "gpt", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")}}
	helloClaude = anthropic.MessageNewParams{Model: "claude", MaxTokens: 50, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))}}
)

// chatStream returns a stream's text, and calls onText with each piece.
func (p *proxied) chatStream(ctx context.Context, run string, onText func()) (text string, err error) {
	stream := p.openai(run).Chat.Completions.NewStreaming(ctx, hello)
	defer stream.Close()
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content // a usage chunk, which was not asked for, would have no choice
		onText()
	}
	return text, stream.Err()
}

func (p *proxied) claudeStream(run string) (message anthropic.Message, err error) {
	stream := p.anthropic(run).Messages.NewStreaming(p.t.Context(), helloClaude)
	defer stream.Close()
	for stream.Next() && err == nil {
		err = message.Accumulate(stream.Current())
	}
	return message, errors.Join(err, stream.Err())
}

func (p *proxied) spent(run string) string {
	budget := must(p.as(p.agent).Budgets(p.t.Context(), run, client.Page{})).Items[0]
	return fmt.Sprint(budget.SpentUSD, " spent, ", budget.HeldUSD, " held")
}

// refusalIn returns the body that OpenAI's SDK leaves out of an error's text.
func refusalIn(err error) string {
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return refusal.RawJSON()
	}
	return fmt.Sprint(err)
}

const runCost = `{name: cost, per: [run], max_cost_usd: 100}`

func TestTheOfficialSDKsWorkThroughTheProxy(t *testing.T) {
	t.Parallel()
	p, ctx := startProxy(t, runCost), t.Context()
	for run, call := range map[string]func(run string) string{
		"chat": func(run string) string {
			return must(p.openai(run).Chat.Completions.New(ctx, hello)).Choices[0].Message.Content
		},
		"chat-stream": func(run string) string { return must(p.chatStream(ctx, run, func() {})) },
		"responses":   func(run string) string { return must(p.openai(run).Responses.New(ctx, helloInput)).OutputText() },
		"responses-stream": func(run string) (text string) {
			stream := p.openai(run).Responses.NewStreaming(ctx, helloInput)
			for stream.Next() {
				text += stream.Current().Delta
			}
			return must(text, stream.Err())
		},
		"messages":        func(run string) string { return must(p.anthropic(run).Messages.New(ctx, helloClaude)).Content[0].Text },
		"messages-stream": func(run string) string { return must(p.claudeStream(run)).Content[0].Text },
	} {
		equal(t, run, call(run), "Hello")
		equal(t, run, p.spent(run), "0.19 spent, 0 held")
	}
	var response *http.Response
	embedded := must(p.openai("chat").Embeddings.New(ctx, openai.EmbeddingNewParams{Model: "gpt", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("Hi")}},
		option.WithResponseInto(&response), option.WithHeader("Cookie", "c=1"), option.WithHeader("Remit-Agent", "bot@2"), option.WithHeader("Remit-User", "u")))
	equal(t, "the embedding", embedded.Data[0].Embedding[0], 0.5)
	equal(t, "headers that come back", response.Header.Get("X-Request-Id")+response.Header.Get("Openai-Organization"), "req_1")
	equal(t, "a tool call", p.as(p.agent).Guard(ctx, intent("", "chat", "search"), func(context.Context, *client.Call) error { return nil }), nil)
	contains(t, p.cli("runs", "show", "chat"), "Cost $0.22 (models $0.21, tools $0.01)")
	equal(t, "usage", p.sql("SELECT DISTINCT operation, agent_version, user, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens FROM model_calls ORDER BY ALL"),
		"chat,,,20,200,40,10 embeddings,2,u,20,0,0,0")

	var listed []string
	for _, model := range must(p.openai("").Models.List(ctx)).Data {
		listed = append(listed, model.ID)
	}
	equal(t, "models", fmt.Sprint(listed), "[gpt own stale]")
	if sent := fmt.Sprint(p.provider.Received()); strings.Contains(sent, p.agent.Secret) || strings.Contains(sent, "Cookie") || strings.Contains(sent, "Remit-") {
		t.Errorf("the provider was sent %s", sent)
	}
	equal(t, "a prompt in the log", strings.Contains(p.cli("log", "export"), "canary"), false)

	id := response.Header.Get("Remit-Intent-Id")
	equal(t, "a permit for a proxied call", must(p.as(p.agent).Decision(ctx, id)).Permit, "")
	equal(t, "the agent completes it", p.status(p.agent.Secret, "POST /v1/intents/"+id+"/complete", `{"outcome":"not_run"}`), 403)
	answer, _ := p.send(p.agent.Secret, "POST /openai/v1/embeddings", `{"model":"gpt","input":"Hi"}`)
	contains(t, answer.Header.Get("Remit-Run-Id"), p.agent.KeyID+"-20")
}

func TestARefusalIsRecordedAndNeverReachesTheProviderOrIsRetried(t *testing.T) {
	t.Parallel()
	p := startProxy(t, `{name: none, match: {model: gpt}, per: [run], max_calls: 0}`)
	_, err := p.openai("r").Chat.Completions.New(t.Context(), hello)
	refusal, _ := errors.AsType[*openai.Error](err)
	equal(t, "OpenAI's SDK reads", fmt.Sprint(refusal.StatusCode, refusal.Code, refusal.Type), "403limit_reachedpermission_error")
	dear := helloClaude
	dear.Model = "dear"
	_, err = p.anthropic("r").Messages.New(t.Context(), dear)
	claudeRefusal, _ := errors.AsType[*anthropic.Error](err)
	contains(t, claudeRefusal.RawJSON(), `"type":"permission_error"`, "allowed_tenants")

	toolsOnly := p.key(api.Grant{Tenant: "acme", Scopes: []string{"tool:*"}}).Secret
	const chat, respond, message = "POST /openai/v1/chat/completions", "POST /openai/v1/responses", "POST /anthropic/v1/messages?beta=true"
	denials := 2
	for _, test := range []struct {
		secret, request, body string
		status                int
		cause                 string
	}{
		{toolsOnly, chat, `{"model":"gpt"}`, 403, "model:chat"},
		{p.agent.Secret, chat, `{"model":"gpt-up"}`, 403, "unknown_model"},
		{p.agent.Secret, chat, `{"model":"claude"}`, 403, "/anthropic"},
		{p.agent.Secret, chat, `{"model":"own"}`, 403, "REMIT_SECRET_LLM__ACME is not set"},
		{p.agent.Secret, chat, `{"model":"stale","models":["dearer"]}`, 403, "another model"},
		{p.agent.Secret, respond, `{"model":"stale","background":true}`, 403, "cannot meter"},
		{p.agent.Secret, respond, `{"model":"stale","tools":[{"type":"file_search"}]}`, 403, "unknown_tool"},
		{p.agent.Secret, respond, `{"model":"stale","tools":[{"type":"web_search"},{"type":"code_interpreter"}]}`, 403, "tool:code_interpreter"},
		{p.agent.Secret, message, `{"model":"claude","fallbacks":[{"model":"dear"}]}`, 403, "The fallback dear is refused"},
		{p.agent.Secret, message, `{"model":"claude","mcp_servers":[{"url":"https://x.example"}]}`, 403, "MCP server"},
		{p.agent.Secret, chat, `{"model":"gpt","model":"theirs"}`, 400, "duplicate key"},
		{p.agent.Secret, chat, `{"model":"gpt","messages":"` + strings.Repeat("x", 32<<20) + `"}`, 413, "request_too_large"},
		{"wrong", message, `{"model":"claude"}`, 401, "authentication_error"},
		{p.agent.Secret, "POST /openai/v1/batches", `{}`, 404, "can be metered"},
	} {
		answer, body := p.send(test.secret, test.request, test.body, "Remit-Run-Id", "r")
		if answer.StatusCode != test.status || !strings.Contains(body, test.cause) || answer.Header.Get("X-Should-Retry") != "false" || decode[map[string]any](body)["error"] == nil {
			t.Errorf("%.80s: got %d %.300s", test.body, answer.StatusCode, body)
		}
		if test.status == 403 {
			denials++
		}
	}
	equal(t, "requests at the provider", len(p.provider.Received()), 0)
	equal(t, "the run", p.sql("SELECT denied, open, cost_usd FROM runs"), fmt.Sprint(denials, ",0,0"))
}

func TestHostedToolsAreChargedAndLimitedByTheirRuns(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "")
	searching, claudeSearching := helloInput, helloClaude
	searching.Tools = []responses.ToolUnionParam{{OfWebSearch: &responses.WebSearchToolParam{Type: "web_search"}}}
	claudeSearching.Tools = []anthropic.ToolUnionParam{{OfWebSearchTool20250305: new(anthropic.WebSearchTool20250305Param)}}
	must(p.openai("r").Responses.New(t.Context(), searching))
	must(p.anthropic("r").Messages.New(t.Context(), claudeSearching))
	_, err := p.openai("r").Responses.New(t.Context(), searching)
	contains(t, refusalIn(err), "has 4 of 8 calls left")
	equal(t, "the tool's calls", p.sql("SELECT decision, uses, cost_usd FROM tool_calls ORDER BY sequence"), "allow,2,0.02 allow,2,0.02 deny,0,0")
	equal(t, "the cap that the provider got", p.provider.Received()[0].Body["max_tool_calls"], any(5.0))
}

func TestParallelStreamsNeverTakeARunPastItsCap(t *testing.T) {
	t.Parallel()
	// Each holds $1 for its output and about $0.10 for its input, so ten fit.
	p := startProxy(t, `{name: cost, per: [run], max_cost_usd: 11.5}`, noEngine, "REMIT_HOLD_WAIT=200ms")
	release := make(chan struct{})
	p.provider.Follow(fakes.Script{Midway: func(http.ResponseWriter, *http.Request) { <-release }})
	var begun, refused atomic.Int32
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if text, err := p.chatStream(t.Context(), "r", sync.OnceFunc(func() { begun.Add(1) })); text != "Hello" {
				contains(t, refusalIn(err), "limit_reached")
				refused.Add(1)
			}
		})
	}
	// That the first piece arrives while the provider is still waiting also shows that nothing is buffered.
	testbed.Eventually(t, "every call has begun or been refused", func() bool { return begun.Load()+refused.Load() == 50 })
	close(release)
	callers.Wait()
	equal(t, "streams", fmt.Sprint(begun.Load(), len(p.provider.Received())), "10 10")
	equal(t, "the run", p.spent("r"), "1.9 spent, 0 held")
}

func TestAStreamThatIsCutShortIsStillCharged(t *testing.T) {
	t.Parallel()
	p := startProxy(t, runCost, "REMIT_MODEL_DRAIN=2s")
	charged := func(run string) (row string) {
		testbed.Eventually(t, run+" is settled", func() bool {
			row = p.sql("SELECT outcome, estimated, cost_usd >= 1, if(cost_usd < 1, cost_usd, 0) FROM model_calls WHERE run_id = '" + run + "'")
			return row != "" && row[0] != ','
		})
		return row
	}
	midway := func(act func(http.ResponseWriter, *http.Request)) { p.provider.Follow(fakes.Script{Midway: act}) }

	midway(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := p.chatStream(t.Context(), "provider-cuts", func() {})
	equal(t, "a cut stream looks whole", err == nil, false)
	equal(t, "with nothing known", charged("provider-cuts"), "error,true,1,0")
	_, _ = p.claudeStream("input-known")
	equal(t, "with the input known", charged("input-known"), "error,true,0,0.59")

	midway(func(w http.ResponseWriter, _ *http.Request) {
		fakes.Event(w, map[string]any{"type": "error", "error": map[string]any{"type": "overloaded_error", "message": "Overloaded"}})
		panic(http.ErrAbortHandler)
	})
	_, err = p.claudeStream("error-event")
	contains(t, fmt.Sprint(err), "Overloaded")
	contains(t, p.cli("runs", "show", "error-event"), "error=Overloaded", "estimated")

	for run, want := range map[string]string{"drained": "success,false,0,0.19", "abandoned": "error,true,1,0"} {
		ctx, leave := context.WithCancel(t.Context())
		midway(func(_ http.ResponseWriter, r *http.Request) {
			if <-ctx.Done(); run == "abandoned" {
				<-r.Context().Done()
			}
		})
		_, _ = p.chatStream(ctx, run, leave)
		equal(t, "a caller who leaves", charged(run), want)
	}
}

func TestAProvidersErrorsGoOnTheRecordWithoutItsKey(t *testing.T) {
	t.Parallel()
	p := startProxy(t, runCost)
	var failures atomic.Int32
	p.provider.Follow(fakes.Script{Instead: func(w http.ResponseWriter, _ *http.Request) bool {
		if failures.Add(1) > 2 {
			return false
		}
		w.Header().Set("Retry-After-Ms", "1")
		fakes.Refuse(w, http.StatusTooManyRequests, "slow down, "+fakes.ProviderKey)
		return true
	}})
	answer, body := p.send(p.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`, "Remit-Run-Id", "r")
	equal(t, "the status", answer.StatusCode, 429)
	contains(t, body, "slow down, [redacted]")
	must(p.openai("r").Chat.Completions.New(t.Context(), hello))
	equal(t, "attempts", p.sql("SELECT outcome, retries, cost_usd FROM model_calls ORDER BY sequence"), "error,0,0 error,0,0 success,1,0.19")
	contains(t, p.cli("runs", "show", "r"), "the provider answered 429", "slow down, [redacted]")

	answer, body = p.send(p.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"stale"}`, "Remit-Run-Id", "stale")
	equal(t, "a refused key", fmt.Sprint(answer.StatusCode, strings.Contains(body+p.cli("runs", "show", "stale"), "sk-st")), "502 false")

	before := len(p.provider.Received())
	p.provider.Follow(fakes.Script{Instead: func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, "/v1/embeddings", http.StatusTemporaryRedirect)
		return true
	}})
	equal(t, "a redirect", fmt.Sprint(p.status(p.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`), len(p.provider.Received())-before), "502 1")

	p.provider.Follow(fakes.Script{Instead: func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }})
	p.send(p.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`, "Remit-Run-Id", "silent")
	equal(t, "a provider that takes the request and says nothing", p.spent("silent"), "1.01875 spent, 0 held")
}

func TestALoopIsStoppedByItsDepthAndMayWrapUp(t *testing.T) {
	t.Parallel()
	p := startProxy(t, `{name: depth, per: [run], max_loop_depth: 2, on_limit: summarize}`, noEngine)
	withTools := hello
	withTools.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "search"})}
	search := func() error {
		return p.as(p.agent).Guard(t.Context(), intent("", "r", "search"), func(context.Context, *client.Call) error { return nil })
	}
	for range 3 {
		must(p.openai("r").Chat.Completions.New(t.Context(), withTools))
		equal(t, "the tool call", search(), nil)
	}
	_, err := p.openai("r").Chat.Completions.New(t.Context(), withTools)
	refusal, _ := errors.AsType[*openai.Error](err)
	next := decode[struct{ Remit api.Decision }](refusal.RawJSON()).Remit.Continuation
	equal(t, "the continuation", fmt.Sprint(next.Mode, next.WrapUp, *next.Summary), "summarizetrue {3 3 [{search 3}] 0.6 0}")
	contains(t, fmt.Sprint(search()), "one last model call")

	p.restart()
	must(p.openai("r").Chat.Completions.New(t.Context(), hello))
	_, err = p.openai("r").Chat.Completions.New(t.Context(), hello)
	contains(t, refusalIn(err), "limit_reached")
}

func TestAModelCallWaitsForItsBudgetToBeExtended(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "{name: calls, per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 1}}]\n"+
		"approvers: [{user: admin}]\napproval_policies: [{name: default, approvers: [admin]}", noEngine)
	for _, verdict := range [][2]string{{"approve", "<nil>"}, {"deny", "approval_denied"}} {
		answered := make(chan string)
		go func() {
			_, err := p.openai("run").Chat.Completions.New(t.Context(), hello)
			answered <- refusalIn(err)
		}()
		var waiting []api.Approval
		testbed.Eventually(t, "it asks", func() bool {
			waiting = must(p.root().Approvals(t.Context(), api.ApprovalPending, client.Page{})).Items
			return len(waiting) == 1
		})
		p.cli("approvals", verdict[0], waiting[0].ApprovalID)
		contains(t, <-answered, verdict[1])
	}
}
