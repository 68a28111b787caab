package models_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const holdsPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [model:chat]}]
models:
  - &claude {model_id: claude, api: anthropic, base_url: URL, max_output_tokens: 128000, max_input_tokens: 1000000,
      usd_per_million: {input: 4, output: 20, cache_read: 0.4, cache_write: 5}}
  - {<<: *claude, model_id: gpt, api: openai, base_url: URL/v1, usd_per_million: {input: 10, output: 50, cache_read: 1, cache_write: 12.5}}
limits: [{name: cost, per: [run], max_cost_usd: 5, on_limit: summarize}]
`

const contextTokens = 30_000

// longContext is as large as 30,000 tokens of code are.
var longContext = `[{"role":"user","content":"` + strings.Repeat("four", contextTokens) + `"}]`

// startWithLongContext starts the fixture with a provider that reads 30,000 tokens from its cache, and writes
// outputTokens or the request's cap, whichever is less. The provider counts tokens only in Anthropic's API.
func startWithLongContext(t *testing.T, outputTokens int64) *proxyFixture {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			MaxTokens int64 `json:"max_tokens"`
			Thinking  struct {
				Budget int64 `json:"budget_tokens"`
			}
		}
		_ = json.Unmarshal(testbed.Must(io.ReadAll(r.Body)), &request)
		output := min(outputTokens, request.MaxTokens)
		time.Sleep(5 * time.Millisecond) // so that calls overlap
		switch {
		case r.URL.Path == "/v1/messages/count_tokens":
			fmt.Fprintf(w, `{"input_tokens":%d}`, contextTokens)
		case request.MaxTokens <= request.Thinking.Budget:
			fakes.Refuse(w, http.StatusBadRequest, "max_tokens must be greater than thinking.budget_tokens")
		case r.URL.Path == "/v1/messages":
			fmt.Fprintf(w, `{"usage":{"input_tokens":0,"cache_read_input_tokens":%d,"output_tokens":%d}}`, contextTokens, output)
		default:
			fmt.Fprintf(w, `{"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%[1]d},"completion_tokens":%d}}`,
				contextTokens, output)
		}
	}))
	t.Cleanup(provider.Close)
	f := &proxyFixture{Server: testkit.Start(t, "")}
	f.Apply(strings.ReplaceAll(holdsPolicy, "URL", provider.URL))
	f.agent = f.NewBot()
	return f
}

func (f *proxyFixture) spentBy(run string) api.USD {
	return *testbed.Must(f.As(f.agent).Budgets(f.T.Context(), run, client.Page{})).Items[0].SpentUSD
}

func TestARunSpendsMostOfItsLimitBeforeItsFirstRefusalAndNeverMore(t *testing.T) {
	t.Parallel()
	for name, outputTokens := range map[string]int64{"short answers": 3000, "answers that fill their cap": 128_000} {
		f := startWithLongContext(t, outputTokens)
		for _, test := range []struct {
			request, fields string
			callers         int
		}{
			{"POST /anthropic/v1/messages", `"model":"claude"`, 1},
			{"POST /anthropic/v1/messages", `"model":"claude","thinking":{"type":"enabled","budget_tokens":127999}`, 8},
			{"POST /openai/v1/chat/completions", `"model":"gpt"`, 1},
			{"POST /openai/v1/chat/completions", `"model":"gpt","user":"u"`, 8},
		} {
			run := fmt.Sprint(test.fields[9:12], "-", test.callers)
			body := `{` + test.fields + `,"max_tokens":128000,"tools":[{"type":"custom","name":"read"}],"messages":` + longContext + `}`
			atFirstRefusal := sync.OnceValue(func() api.USD { return f.spentBy(run) })
			var callers sync.WaitGroup
			for range test.callers {
				callers.Go(func() {
					answer := testkit.Response{StatusCode: http.StatusOK}
					text := ""
					for answer.StatusCode == http.StatusOK {
						answer, text = f.Send(f.agent.Secret, test.request, body, "Remit-Run-Id", run)
					}
					atFirstRefusal()
					testkit.Contains(t, text, "limit_reached")
				})
			}
			callers.Wait()
			if first, last := atFirstRefusal(), f.spentBy(run); first < 4_250_000_000 || last > 5*api.Dollar {
				t.Errorf("%s, %s: $%s was spent at the first refusal, and $%s in the end", name, run, first, last)
			}
			testkit.Equal(t, "denials, and calls above their hold",
				f.SQL("SELECT countIf(decision = 'deny'), countIf(over_hold) FROM model_calls WHERE run_id = '"+run+"'"),
				fmt.Sprint(test.callers, ",0"))
		}
	}
}

func TestALoweredOutputCapIsInAHeaderAndOnTheRecord(t *testing.T) {
	t.Parallel()
	f := startWithLongContext(t, 200_000)
	var caps []string
	for range 2 {
		answer, _ := f.Send(f.agent.Secret, "POST /anthropic/v1/messages",
			`{"model":"claude","max_tokens":200000,"messages":[]}`, "Remit-Run-Id", "r")
		caps = append(caps, answer.Header.Get("Remit-Max-Output-Tokens"))
	}
	// The first call costs $2.572, and the second's 52 bytes hold $0.00026.
	testkit.Equal(t, "the model's maximum, and then what is left", fmt.Sprint(caps), "[128000 121387]")
	testkit.Equal(t, "the view", f.SQL("SELECT asked_output_tokens, max_output_tokens, output_tokens FROM model_calls ORDER BY sequence"),
		"200000,128000,128000 200000,121387,121387")
	testkit.Contains(t, f.CLI("runs", "show", "r"), "output cap lowered from 200000 to 121387")
}

func TestInputThatCannotBeSeenIsCountedOrRememberedBeforeItIsRefused(t *testing.T) {
	t.Parallel()
	// The window of 2,000 tokens would hold $2.50, and the output $1.
	f := startProxy(t, `{name: cost, per: [run], max_cost_usd: 2}`)
	const pdf = `{"model":"claude","messages":[{"role":"user","content":[{"type":"document","source":{"type":"base64","data":"JVBERi0="}}]}]}`
	testkit.Equal(t, "a PDF", f.Status(f.agent.Secret, "POST /anthropic/v1/messages",
		pdf, "Anthropic-Version", "2023-06-01", "Remit-Run-Id", "pdf"), http.StatusOK)
	testkit.Equal(t, "the first request at the provider", f.provider.Received()[0].Request, "POST /v1/messages/count_tokens")

	followUp := helloInput
	followUp.PreviousResponseID.Value = testbed.Must(f.openai("follow").Responses.New(t.Context(), helloInput)).ID
	f.Restart()
	testbed.Must(f.openai("follow").Responses.New(t.Context(), followUp))
	testkit.Equal(t, "requests at the provider, with no count for the follow-up", len(f.provider.Received()), 4)
	testkit.Equal(t, "the runs", f.SQL("SELECT run_id, allowed, denied, cost_usd FROM runs ORDER BY run_id"),
		"follow,2,0,0.38 pdf,1,0,0.19")
}

func TestACallWaitsWhileOnlyOtherHoldsAreInItsWay(t *testing.T) {
	t.Parallel()
	f := startProxy(t, `{name: cost, per: [run], max_cost_usd: 1.5, on_limit: summarize}`, "REMIT_HOLD_WAIT=2s")
	release := make(chan struct{})
	begun := make(chan struct{})
	results := make(chan string)
	f.provider.SetScript(fakes.Script{Midway: func(http.ResponseWriter, *http.Request) { <-release }})
	stream := func(onText func()) { results <- fmt.Sprint(f.chatStream(t.Context(), "r", onText)) }
	go stream(sync.OnceFunc(func() { close(begun) }))
	<-begun

	answer, body := f.Send(f.agent.Secret, "POST /openai/v1/chat/completions",
		`{"model":"gpt"}`, "Remit-Run-Id", "r", "User-Agent", "opencode/1")
	testkit.Equal(t, "a coding agent that has waited in vain may try again",
		fmt.Sprint(answer.StatusCode, answer.Header.Get("X-Should-Retry")), "429")
	testkit.Contains(t, body, "Other calls hold")

	waits := func() int { return strings.Count(f.CLI("log", "export"), `"reason":"held_by_others"`) }
	before := waits()
	go stream(func() {})
	testbed.Eventually(t, "the next call waits", func() bool { return waits() > before })
	close(release)
	testkit.Equal(t, "both streams", <-results+<-results, "Hello<nil>Hello<nil>")
	testkit.Equal(t, "the run", f.SQL("SELECT allowed, denied, cost_usd FROM runs"), "2,1,0.38")
}
