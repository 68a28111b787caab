package models_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	postChat   = "POST /openai/v1/chat/completions"
	plainUsage = `{"prompt_tokens":100,"completion_tokens":10}` // $0.20 under proxyPolicy
)

// startWithUpstream starts the fixture with a handler in place of the fake provider. The replacements, in old and new
// pairs, edit proxyPolicy.
func startWithUpstream(t *testing.T, server http.HandlerFunc, replacements []string, env ...string) *proxyFixture {
	upstream := httptest.NewServer(server)
	t.Cleanup(upstream.Close)
	f := startProxy(t, "", env...)
	f.Apply(strings.ReplaceAll(strings.NewReplacer(replacements...).Replace(proxyPolicy), "URL", upstream.URL))
	return f
}

func TestWhatIsNotJudgedPassesAsItCame(t *testing.T) {
	t.Parallel()
	received := make(chan string, 1)
	const answer = `{"model":"gpt-up-2026","content":"\ud83d","x":1,"x":1e999,"error":null,"usage":` + plainUsage + `}`
	f := startWithUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		received <- string(testbed.Must(io.ReadAll(r.Body)))
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Request-Id", "req_7")
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, answer)
		_ = zipped.Close()
	}, []string{"model_id: stale, credential: stale", "model_id: strict, unknown_fields: refuse"})

	const request = `{ "client_metadata":{"a":1,"a":2}, "model":"gpt","max_tokens":9,"messages":[{"content":"half \ud83d ` +
		"\xff" + `"}],"seed":1e999,"safeguards":[]}`
	for encoding, compress := range map[string]func(io.Writer) io.WriteCloser{
		"GZIP":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { return testbed.Must(zstd.NewWriter(w)) },
	} {
		compressed := func(text string) string {
			var body bytes.Buffer
			writer := compress(&body)
			testbed.Must(io.WriteString(writer, text))
			testbed.Check(t, writer.Close())
			return body.String()
		}
		_, got := f.Send(f.agent.Secret, postChat, compressed(request), "Content-Encoding", encoding, "Remit-Run-Id", "r")
		if got != answer {
			t.Fatalf("with %s the answer is %s", encoding, got)
		}
		testkit.Equal(t, "the request", <-received, strings.Replace(request, `"gpt"`, `"gpt-up"`, 1))
		testkit.Equal(t, "a body that unpacks past the limit",
			f.Status(f.agent.Secret, postChat, compressed(strings.Repeat(" ", 33<<20)), "Content-Encoding", encoding), 413)
	}
	testkit.Equal(t, "an encoding that is not known", f.Status(f.agent.Secret, postChat, request, "Content-Encoding", "br"), 400)
	testkit.Equal(t, "the record",
		f.SQL("SELECT DISTINCT arrayStringConcat(unknown_fields, '+'), upstream_model, upstream_request_id, cost_usd, estimated FROM model_calls"),
		"client_metadata+safeguards,gpt-up-2026,req_7,0.2,false")
	testkit.Contains(t, f.CLI("runs", "show", "r"), "unknown_fields=client_metadata,safeguards")
	_, refusal := f.Send(f.agent.Secret, postChat, `{"model":"strict","safeguards":[]}`)
	testkit.Contains(t, refusal, "the field safeguards", "extra_fields")
}

func TestAzureGetsItsQueryAndItsKeyHeader(t *testing.T) {
	t.Parallel()
	f := startWithUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		body := testkit.Decode[map[string]any](string(testbed.Must(io.ReadAll(r.Body))))
		if r.URL.RequestURI() != "/openai/deployments/d/chat/completions?api-version=2024-10-21" ||
			r.Header.Get("Api-Key") != fakes.ProviderKey ||
			r.Header.Get("Authorization") != "" || body["max_completion_tokens"] != 100.0 {
			fakes.Refuse(w, http.StatusNotFound, fmt.Sprint(r.URL, body))
			return
		}
		w.Header().Set("Apim-Request-Id", "azure-1")
		fmt.Fprint(w, `{"usage":`+plainUsage+`}`)
	}, []string{`"URL/v1"`, `"URL/openai/deployments/d?api-version=2024-10-21"`})
	_, body := f.Send("", "POST /openai/deployments/gpt/chat/completions?api-version=1", `{"messages":[]}`, "Api-Key", f.agent.Secret)
	testkit.Contains(t, body, plainUsage)
	testkit.Equal(t, "the record",
		f.SQL("SELECT model, upstream_model, upstream_request_id, cost_usd FROM model_calls"), "gpt,gpt-up,azure-1,0.2")
}

func TestAParameterThatRemitAddsIsReplacedIfTheProviderRejectsIt(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var requests []string
	f := startWithUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		body := string(testbed.Must(io.ReadAll(r.Body)))
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, body)
		switch {
		case strings.Contains(body, "stream_options"):
			fakes.Refuse(w, http.StatusUnprocessableEntity, "extra_forbidden: body.stream_options")
		case strings.Contains(body, `"max_tokens"`):
			fakes.Refuse(w, http.StatusBadRequest, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
		default: // with no type, CR line ends and no closing event
			w.Header()["Content-Type"] = nil
			fmt.Fprint(w, `data:{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}],"usage":`+plainUsage+"}\r\r")
		}
	}, nil)
	for range 2 {
		_, body := f.Send(f.agent.Secret, postChat, `{"model":"gpt","stream":true}`)
		testkit.Contains(t, body, `"content":"Hi"`)
	}
	testkit.Equal(t, "the client's own parameter",
		f.Status(f.agent.Secret, postChat, `{"model":"gpt","max_tokens":5}`), http.StatusBadRequest)
	mu.Lock()
	defer mu.Unlock()
	testkit.Equal(t, "requests: three to learn, and then one for each call", len(requests), 5)
	testkit.Equal(t, "what is sent from then on", requests[3], `{"model":"gpt-up","stream":true,"max_completion_tokens":100}`)
	testkit.Equal(t, "the calls", f.SQL("SELECT outcome, cost_usd, estimated FROM model_calls ORDER BY sequence"),
		"success,0.2,false success,0.2,false error,0,false")
}

func TestAStreamEndsOnlyWhenItHasBeenIdleTooLong(t *testing.T) {
	t.Parallel()
	f := startProxy(t, "", "REMIT_MODEL_IDLE=2s")
	f.provider.SetScript(fakes.Script{Midway: func(w http.ResponseWriter, _ *http.Request) {
		for range 30 {
			time.Sleep(100 * time.Millisecond)
			fakes.Event(w, fakes.Chunk(""))
		}
	}})
	testkit.Equal(t, "a stream that outlasts the idle time", fmt.Sprint(f.chatStream(t.Context(), "busy", func() {})), "Hello<nil>")
	f.provider.SetScript(fakes.Script{Midway: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	_, err := f.chatStream(t.Context(), "idle", func() {})
	testkit.Equal(t, "an idle stream looks whole", err == nil, false)
	testkit.Equal(t, "outcomes", f.SQL("SELECT run_id, outcome FROM model_calls ORDER BY run_id"), "busy,success idle,timeout")
	testkit.Contains(t, f.CLI("runs", "show", "idle"), "model_idle")
}

func TestEachClientIsRefusedInTheWayThatItShowsOnce(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: none, match: {model: gpt}, per: [run], max_calls: 0}`, testkit.NoEngine)
	for agent, want := range map[string]string{
		"claude-cli/2.1.358 (external, cli)": "402 limit_reached, 402 invalid, 402 provider_refused",
		"codex_exec/0.177.3":                 "400 invalid_prompt, 400 invalid_prompt, 400 invalid_prompt",
		"opencode/1.19.5":                    "403 limit_reached, 400 invalid, 502 provider_refused",
		"OpenAI/JS 7.79.0":                   "403 limit_reached, 400 invalid, 502 provider_refused",
	} {
		var got []string
		for _, body := range []string{`{"model":"gpt"}`, `{"model":"gpt","n":0}`, `{"model":"stale"}`} {
			answer, text := f.Send(f.agent.Secret, postChat, body, "User-Agent", agent)
			got = append(got, fmt.Sprint(answer.StatusCode, " ", testkit.Decode[struct{ Error struct{ Code string } }](text).Error.Code))
			testkit.Equal(t, "x-should-retry", answer.Header.Get("X-Should-Retry"), "false")
		}
		testkit.Equal(t, agent, strings.Join(got, ", "), want)
	}
}

func TestLoopDepthStartsAgainAtAHumanPromptAndCallsGoOnCounting(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: depth, per: [run], max_loop_depth: 1, on_limit: summarize}, {name: calls, per: [run], max_calls: 9}`,
		testkit.NoEngine)
	const result = `{"role":"tool","content":"done"}`
	prompt := func(text string) string { return `{"role":"user","content":"` + text + `"}` }
	for run, marks := range map[string]struct{ first, subagent, second []string }{
		"body": {nil, []string{"X-Parent-Session-Id", "s"}, nil},
		"claude": {[]string{"X-Claude-Code-Prompt-Id", "1"},
			[]string{"X-Claude-Code-Prompt-Id", "0", "X-Claude-Code-Agent-Id", "a"}, []string{"X-Claude-Code-Prompt-Id", "2"}},
		"codex": {[]string{"X-Codex-Turn-Metadata", `{"turn_id":"1"}`},
			[]string{"X-Openai-Subagent", "a"}, []string{"X-Codex-Turn-Metadata", `{"turn_id":"2"}`}},
	} {
		var got []string
		ask := func(last string, headers []string) {
			_, text := f.Send(f.agent.Secret, postChat,
				`{"model":"gpt","tools":[{"type":"function"}],"messages":[`+last+`]}`, append(headers, "Remit-Run-Id", run)...)
			got = append(got, testkit.Decode[struct {
				Error struct{ Remit struct{ Limit string } }
			}](text).Error.Remit.Limit)
		}
		useTool := func() {
			testbed.Must(f.As(f.agent).Ask(t.Context(), testkit.Intent(fmt.Sprint(run, len(got)), run, "search")))
		}
		ask(prompt("one"), marks.first)
		useTool()
		ask(result, marks.first)
		useTool()
		ask(result, marks.first)
		ask(prompt("a task"), marks.subagent)
		ask(prompt("two"), marks.second)
		useTool()
		ask(result, marks.second)
		useTool()
		ask(prompt("three"), []string{"Remit-Prompt-Id", "3"})
		ask(prompt("four"), []string{"Remit-Prompt-Id", "4"})
		testkit.Equal(t, run+": the limit that refuses each call", strings.Join(got, ","), ",,depth,depth,,,,calls")
	}
}
