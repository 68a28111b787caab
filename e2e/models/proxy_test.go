package models_test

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
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheOfficialSDKsWorkThroughTheProxy(t *testing.T) {
	t.Parallel()
	f := startProxy(t, runCost)
	ctx := t.Context()
	for run, call := range map[string]func(run string) string{
		"chat": func(run string) string {
			return testbed.Must(f.openai(run).Chat.Completions.New(ctx, hello)).Choices[0].Message.Content
		},
		"chat-stream": func(run string) string { return testbed.Must(f.chatStream(ctx, run, func() {})) },
		"responses": func(run string) string {
			return testbed.Must(f.openai(run).Responses.New(ctx, helloInput)).OutputText()
		},
		"responses-stream": func(run string) (text string) {
			stream := f.openai(run).Responses.NewStreaming(ctx, helloInput)
			for stream.Next() {
				text += stream.Current().Delta
			}
			return testbed.Must(text, stream.Err())
		},
		"messages": func(run string) string {
			return testbed.Must(f.anthropic(run).Messages.New(ctx, helloClaude)).Content[0].Text
		},
		"messages-stream": func(run string) string { return testbed.Must(f.claudeStream(run)).Content[0].Text },
	} {
		testkit.Equal(t, run, call(run), "Hello")
		testkit.Equal(t, run, f.spent(run), "0.19 spent, 0 held")
	}
	var response *http.Response
	embedded := testbed.Must(f.openai("chat").Embeddings.New(ctx,
		openai.EmbeddingNewParams{Model: "gpt", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("Hi")}},
		option.WithResponseInto(&response), option.WithHeader("Cookie", "c=1"),
		option.WithHeader("Remit-Agent", "bot@2"), option.WithHeader("Remit-User", "u")))
	testkit.Equal(t, "the embedding", embedded.Data[0].Embedding[0], 0.5)
	testkit.Equal(t, "headers that come back", response.Header.Get("X-Request-Id")+response.Header.Get("Openai-Organization"), "req_1")
	testkit.Equal(t, "a tool call",
		f.As(f.agent).Guard(ctx, testkit.Intent("", "chat", "search"), func(context.Context, *client.Call) error { return nil }), nil)
	testkit.Contains(t, f.CLI("runs", "show", "chat"), "Cost $0.22 (models $0.21, tools $0.01)")
	testkit.Equal(t, "usage",
		f.SQL("SELECT DISTINCT operation, agent_version, user, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens FROM model_calls ORDER BY ALL"),
		"chat,,,20,200,40,10 embeddings,2,u,20,0,0,0")

	var listed []string
	for _, model := range testbed.Must(f.openai("").Models.List(ctx)).Data {
		listed = append(listed, model.ID)
	}
	testkit.Equal(t, "models", fmt.Sprint(listed), "[gpt own stale]")
	if sent := fmt.Sprint(f.provider.Received()); strings.Contains(sent, f.agent.Secret) ||
		strings.Contains(sent, "Cookie") || strings.Contains(sent, "Remit-") {
		t.Errorf("the provider was sent %s", sent)
	}
	testkit.Equal(t, "a prompt in the log", strings.Contains(f.CLI("log", "export"), "canary"), false)

	id := response.Header.Get("Remit-Intent-Id")
	testkit.Equal(t, "a permit for a proxied call", testbed.Must(f.As(f.agent).Decision(ctx, id)).Permit, "")
	testkit.Equal(t, "the agent completes it", f.Status(f.agent.Secret, "POST /v1/intents/"+id+"/complete", `{"outcome":"not_run"}`), 403)
	answer, _ := f.Send(f.agent.Secret, "POST /openai/v1/embeddings", `{"model":"gpt","input":"Hi"}`)
	testkit.Contains(t, answer.Header.Get("Remit-Run-Id"), f.agent.KeyID+"-20")
}

func TestARefusalIsRecordedAndNeverReachesTheProviderOrIsRetried(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: none, match: {model: gpt}, per: [run], max_calls: 0}`)
	_, err := f.openai("r").Chat.Completions.New(t.Context(), hello)
	refusal, _ := errors.AsType[*openai.Error](err)
	testkit.Equal(t, "OpenAI's SDK reads", fmt.Sprint(refusal.StatusCode, refusal.Code, refusal.Type), "403limit_reachedpermission_error")
	restricted := helloClaude
	restricted.Model = "dear"
	_, err = f.anthropic("r").Messages.New(t.Context(), restricted)
	claudeRefusal, _ := errors.AsType[*anthropic.Error](err)
	testkit.Contains(t, claudeRefusal.RawJSON(), `"type":"permission_error"`, "allowed_tenants")

	toolsOnly := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"tool:*"}}).Secret
	const chat, respond, message = "POST /openai/v1/chat/completions", "POST /openai/v1/responses", "POST /anthropic/v1/messages?beta=true"
	denials := 2
	for _, test := range []struct {
		secret, request, body string
		status                int
		cause                 string
	}{
		{toolsOnly, chat, `{"model":"gpt"}`, 403, "model:chat"},
		{f.agent.Secret, chat, `{"model":"gpt-up"}`, 403, "unknown_model"},
		{f.agent.Secret, chat, `{"model":"claude"}`, 403, "/anthropic"},
		{f.agent.Secret, chat, `{"model":"own"}`, 403, "REMIT_SECRET_LLM__ACME is not set"},
		{f.agent.Secret, chat, `{"model":"stale","models":["dearer"]}`, 403, "another model"},
		{f.agent.Secret, respond, `{"model":"stale","background":true}`, 403, "cannot meter"},
		{f.agent.Secret, respond, `{"model":"stale","tools":[{"type":"file_search"}]}`, 403, "unknown_tool"},
		{f.agent.Secret, respond, `{"model":"stale","tools":[{"type":"web_search"},{"type":"code_interpreter"}]}`,
			403, "tool:code_interpreter"},
		{f.agent.Secret, message, `{"model":"claude","fallbacks":[{"model":"dear"}]}`, 403, "The fallback dear is refused"},
		{f.agent.Secret, message, `{"model":"claude","mcp_servers":[{"url":"https://x.example"}]}`, 403, "MCP server"},
		{f.agent.Secret, chat, `{"model":"gpt","model":"theirs"}`, 400, "duplicate key"},
		{f.agent.Secret, chat, `{"model":"gpt","messages":"` + strings.Repeat("x", 32<<20) + `"}`, 413, "request_too_large"},
		{"wrong", message, `{"model":"claude"}`, 401, "authentication_error"},
		{f.agent.Secret, "POST /openai/v1/batches", `{}`, 404, "can be metered"},
	} {
		answer, body := f.Send(test.secret, test.request, test.body, "Remit-Run-Id", "r")
		if answer.StatusCode != test.status || !strings.Contains(body, test.cause) ||
			answer.Header.Get("X-Should-Retry") != "false" || testkit.Decode[map[string]any](body)["error"] == nil {
			t.Errorf("%.80s: got %d %.300s", test.body, answer.StatusCode, body)
		}
		if test.status == 403 {
			denials++
		}
	}
	testkit.Equal(t, "requests at the provider", len(f.provider.Received()), 0)
	testkit.Equal(t, "the run", f.SQL("SELECT denied, open, cost_usd FROM runs"), fmt.Sprint(denials, ",0,0"))
}

func TestHostedToolsAreChargedAndLimitedByTheirRuns(t *testing.T) {
	t.Parallel()
	f := startProxy(t, "")
	searching := helloInput
	claudeSearching := helloClaude
	searching.Tools = []responses.ToolUnionParam{{OfWebSearch: &responses.WebSearchToolParam{Type: "web_search"}}}
	claudeSearching.Tools = []anthropic.ToolUnionParam{{OfWebSearchTool20250305: new(anthropic.WebSearchTool20250305Param)}}
	testbed.Must(f.openai("r").Responses.New(t.Context(), searching))
	testbed.Must(f.anthropic("r").Messages.New(t.Context(), claudeSearching))
	_, err := f.openai("r").Responses.New(t.Context(), searching)
	testkit.Contains(t, errorBody(err), "has 4 of 8 calls left")
	testkit.Equal(t, "the tool's calls", f.SQL("SELECT decision, uses, cost_usd FROM tool_calls ORDER BY sequence"),
		"allow,2,0.02 allow,2,0.02 deny,0,0")
	testkit.Equal(t, "the cap that the provider got", f.provider.Received()[0].Body["max_tool_calls"], any(5.0))
}

func TestParallelStreamsNeverTakeARunPastItsCap(t *testing.T) {
	t.Parallel()
	// Each holds $1 for its output and about $0.10 for its input, so ten fit.
	f := startProxy(t, `{name: cost, per: [run], max_cost_usd: 11.5}`, testkit.NoEngine, "REMIT_HOLD_WAIT=200ms")
	release := make(chan struct{})
	f.provider.SetScript(fakes.Script{Midway: func(http.ResponseWriter, *http.Request) { <-release }})
	var begun, refused atomic.Int32
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if text, err := f.chatStream(t.Context(), "r", sync.OnceFunc(func() { begun.Add(1) })); text != "Hello" {
				testkit.Contains(t, errorBody(err), "limit_reached")
				refused.Add(1)
			}
		})
	}
	// The first chunk arrives while the provider is still waiting, which also shows that the proxy does not buffer.
	testbed.Eventually(t, "every call has begun or been refused", func() bool { return begun.Load()+refused.Load() == 50 })
	close(release)
	callers.Wait()
	testkit.Equal(t, "streams", fmt.Sprint(begun.Load(), len(f.provider.Received())), "10 10")
	testkit.Equal(t, "the run", f.spent("r"), "1.9 spent, 0 held")
}

func TestAStreamThatIsCutShortIsStillCharged(t *testing.T) {
	t.Parallel()
	f := startProxy(t, runCost, "REMIT_MODEL_DRAIN=2s")
	charged := func(run string) (row string) {
		testbed.Eventually(t, run+" is settled", func() bool {
			row = f.SQL("SELECT outcome, estimated, cost_usd >= 1, if(cost_usd < 1, cost_usd, 0) FROM model_calls WHERE run_id = '" +
				run + "'")
			return row != "" && row[0] != ','
		})
		return row
	}
	midway := func(act func(http.ResponseWriter, *http.Request)) { f.provider.SetScript(fakes.Script{Midway: act}) }

	midway(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := f.chatStream(t.Context(), "provider-cuts", func() {})
	testkit.Equal(t, "a cut stream looks whole", err == nil, false)
	testkit.Equal(t, "with nothing known", charged("provider-cuts"), "error,true,1,0")
	_, _ = f.claudeStream("input-known")
	testkit.Equal(t, "with the input known", charged("input-known"), "error,true,0,0.59")

	midway(func(w http.ResponseWriter, _ *http.Request) {
		fakes.Event(w, map[string]any{"type": "error", "error": map[string]any{"type": "overloaded_error", "message": "Overloaded"}})
		panic(http.ErrAbortHandler)
	})
	_, err = f.claudeStream("error-event")
	testkit.Contains(t, fmt.Sprint(err), "Overloaded")
	testkit.Contains(t, f.CLI("runs", "show", "error-event"), "error=Overloaded", "estimated")

	for run, want := range map[string]string{"drained": "success,false,0,0.19", "abandoned": "error,true,1,0"} {
		ctx, leave := context.WithCancel(t.Context())
		midway(func(_ http.ResponseWriter, r *http.Request) {
			<-ctx.Done()
			if run == "abandoned" {
				<-r.Context().Done()
			}
		})
		_, _ = f.chatStream(ctx, run, leave)
		testkit.Equal(t, "a caller who leaves", charged(run), want)
	}
}

func TestAProvidersErrorsGoOnTheRecordWithoutItsKey(t *testing.T) {
	t.Parallel()
	f := startProxy(t, runCost)
	var failures atomic.Int32
	f.provider.SetScript(fakes.Script{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
		if failures.Add(1) > 2 {
			return false
		}
		w.Header().Set("Retry-After-Ms", "1")
		fakes.Refuse(w, http.StatusTooManyRequests, "slow down, "+fakes.ProviderKey)
		return true
	}})
	answer, body := f.Send(f.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`, "Remit-Run-Id", "r")
	testkit.Equal(t, "the status", answer.StatusCode, 429)
	testkit.Contains(t, body, "slow down, [redacted]")
	testbed.Must(f.openai("r").Chat.Completions.New(t.Context(), hello))
	testkit.Equal(t, "attempts", f.SQL("SELECT outcome, retries, cost_usd FROM model_calls ORDER BY sequence"),
		"error,0,0 error,0,0 success,1,0.19")
	testkit.Contains(t, f.CLI("runs", "show", "r"), "the provider answered 429", "slow down, [redacted]")

	answer, body = f.Send(f.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"stale"}`, "Remit-Run-Id", "stale")
	testkit.Equal(t, "a refused key",
		fmt.Sprint(answer.StatusCode, strings.Contains(body+f.CLI("runs", "show", "stale"), "sk-st")), "502 false")

	before := len(f.provider.Received())
	f.provider.SetScript(fakes.Script{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, "/v1/embeddings", http.StatusTemporaryRedirect)
		return true
	}})
	testkit.Equal(t, "a redirect", fmt.Sprint(f.Status(f.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`),
		len(f.provider.Received())-before), "502 1")

	f.provider.SetScript(fakes.Script{Intercept: func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }})
	f.Send(f.agent.Secret, "POST /openai/v1/chat/completions", `{"model":"gpt"}`, "Remit-Run-Id", "silent")
	testkit.Equal(t, "a provider that takes the request and says nothing", f.spent("silent"), "1.01875 spent, 0 held")
}

func TestALoopIsStoppedByItsDepthAndMayWrapUp(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: depth, per: [run], max_loop_depth: 2, on_limit: summarize}`, testkit.NoEngine)
	withTools := hello
	withTools.Tools = []openai.ChatCompletionToolUnionParam{
		openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "search"}),
	}
	search := func() error {
		return f.As(f.agent).Guard(t.Context(), testkit.Intent("", "r", "search"), func(context.Context, *client.Call) error { return nil })
	}
	for range 3 {
		testbed.Must(f.openai("r").Chat.Completions.New(t.Context(), withTools))
		testkit.Equal(t, "the tool call", search(), nil)
	}
	_, err := f.openai("r").Chat.Completions.New(t.Context(), withTools)
	refusal, _ := errors.AsType[*openai.Error](err)
	next := testkit.Decode[struct{ Remit api.Decision }](refusal.RawJSON()).Remit.Continuation
	testkit.Equal(t, "the continuation", fmt.Sprint(next.Mode, next.WrapUp, *next.Summary), "summarizetrue {3 3 [{search 3}] 0.6 0}")
	testkit.Contains(t, fmt.Sprint(search()), "one last model call")

	f.Restart()
	testbed.Must(f.openai("r").Chat.Completions.New(t.Context(), hello))
	_, err = f.openai("r").Chat.Completions.New(t.Context(), hello)
	testkit.Contains(t, errorBody(err), "limit_reached")
}

func TestAModelCallWaitsForItsBudgetToBeExtended(t *testing.T) {
	t.Parallel()
	f := startProxy(t, "{name: calls, per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 1}}]\n"+
		"approvers: [{user: admin}]\napproval_policies: [{name: default, approvers: [admin]}", testkit.NoEngine)
	for _, verdict := range [][2]string{{"approve", "<nil>"}, {"deny", "approval_denied"}} {
		answered := make(chan string)
		go func() {
			_, err := f.openai("run").Chat.Completions.New(t.Context(), hello)
			answered <- errorBody(err)
		}()
		var waiting []api.Approval
		testbed.Eventually(t, "it asks", func() bool {
			waiting = testbed.Must(f.Root().Approvals(t.Context(), api.ApprovalPending, client.Page{})).Items
			return len(waiting) == 1
		})
		f.CLI("approvals", verdict[0], waiting[0].ApprovalID)
		testkit.Contains(t, <-answered, verdict[1])
	}
}
