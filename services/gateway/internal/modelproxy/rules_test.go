package modelproxy

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

// headerOf builds a header from pairs of a name and a value.
func headerOf(pairs ...string) http.Header {
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Add(pair[0], pair[1])
	}
	return header
}

func TestClientsAreRecognisedByTheirHeaders(t *testing.T) {
	for _, test := range []struct {
		name, value string
		want        modelClient
	}{
		{"User-Agent", "Claude-CLI/2.0", claudeCode},
		{"X-Claude-Code-Session-Id", "s", claudeCode},
		{"User-Agent", "opencode/1.0", opencode},
		{"X-Opencode-Session-Id", "s", opencode},
		{"User-Agent", "codex_cli_rs/0.1", codex},
		{"Originator", "codex_exec", codex},
		{"X-Codex-Turn-Metadata", "{}", codex},
		{"User-Agent", "OpenAI/Python 2.0", otherClient},
	} {
		if got := clientOf(headerOf(test.name, test.value)); got != test.want {
			t.Errorf("%s: %s is client %d; want %d", test.name, test.value, got, test.want)
		}
	}
}

func TestWhichPromptTheHeadersName(t *testing.T) {
	for _, test := range []struct {
		header     []string
		id         string
		conclusive bool
	}{
		{nil, "", false},
		{[]string{"Remit-Prompt-Id", "own", "X-Openai-Subagent", "review"}, "own", true},
		{[]string{"X-Claude-Code-Prompt-Id", "p"}, "p", true},
		{[]string{"X-Claude-Code-Prompt-Id", "p", "X-Claude-Code-Agent-Id", "a"}, "", true},
		{[]string{"X-Claude-Code-Prompt-Id", "p", "X-Claude-Code-Request-Class", "subagent"}, "", true},
		{[]string{"X-Claude-Code-Prompt-Id", strings.Repeat("p", 1000)}, "", false},
		{[]string{"X-Codex-Turn-Metadata", `{"turn_id":"t"}`}, "t", true},
		{[]string{"X-Codex-Turn-Metadata", `not JSON`}, "", false},
	} {
		if id, conclusive := promptIDIn(headerOf(test.header...)); id != test.id || conclusive != test.conclusive {
			t.Errorf("%.40q gives %q, conclusive %t", test.header, id, conclusive)
		}
	}
}

func TestEachClientIsRefusedInAWayThatItUnderstands(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	denied := api.Decision{Decision: api.Deny, Reason: api.ReasonModelNotAllowed}
	held := api.Decision{Decision: api.Deny, Reason: "budget", Continuation: &api.Continuation{HeldByOthers: true}}
	pending := api.Decision{Decision: api.Pending, Reason: "queued", RetryAt: now.Add(2500 * time.Millisecond)}
	frozen := api.Decision{Decision: api.Allow, Message: "Frozen."}
	for _, test := range []struct {
		decision  api.Decision
		userAgent string
		// want is the status, the code, X-Should-Retry and Retry-After.
		want string
	}{
		{denied, "curl", `403 model_not_allowed "false" ""`},
		{denied, "claude-cli/2", `402 model_not_allowed "false" ""`},
		{denied, "codex", `400 invalid_prompt "false" ""`},
		{held, "curl", `403 budget "false" ""`},
		{held, "claude-cli/2", `429 budget "" "1"`},
		{held, "codex", `429 budget "" "1"`},
		{pending, "curl", `429 queued "false" "3"`},
		{api.Decision{Decision: api.Pending, Reason: "queued"}, "curl", `429 queued "false" "1"`},
		{frozen, "curl", `403 frozen "false" ""`},
	} {
		if mayRun(&test.decision) {
			t.Errorf("%+v may run", test.decision)
		}
		header := headerOf("User-Agent", test.userAgent)
		recorder := httptest.NewRecorder()
		refusalOf(&test.decision, clientOf(header), now).write(recorder, header, protocols.All[0])
		var body struct {
			Error struct {
				Code string `json:"code"`
			} `json:"error"`
		}
		testbed.Must(0, json.Unmarshal(recorder.Body.Bytes(), &body))
		sent := recorder.Header()
		got := fmt.Sprintf("%d %s %q %q", recorder.Code, body.Error.Code, sent.Get("X-Should-Retry"), sent.Get("Retry-After"))
		if got != test.want {
			t.Errorf("%s, to %s: got %s; want %s", test.decision.Reason, test.userAgent, got, test.want)
		}
	}
}

func TestOtherErrorsGetTheStatusThatAClientShows(t *testing.T) {
	for _, test := range []struct {
		failure proxyError
		client  modelClient
		want    int
	}{
		{proxyError{status: 422, final: true}, otherClient, 400},
		{proxyError{status: 422, final: true}, claudeCode, 402},
		{proxyError{status: 502, final: true}, claudeCode, 402},
		{proxyError{status: 502}, claudeCode, 502},
		{proxyError{status: 401, final: true}, claudeCode, 401},
		{proxyError{status: 401, final: true}, codex, 400},
		{proxyError{status: 404, final: true}, codex, 404},
	} {
		if got, _ := test.failure.statusFor(test.client); got != test.want {
			t.Errorf("%+v, to client %d: got %d; want %d", test.failure, test.client, got, test.want)
		}
	}
}

func TestOnlyListedHeadersCrossTheProxy(t *testing.T) {
	const secret = "a-secret-of-some-length"
	from := headerOf("Anthropic-Beta", "a", "X-Codex-Turn-State", "b", "User-Agent", "c "+secret, "Request-Id", "d", "X-Apple", "e")
	for _, name := range append(policy.KeyHeader("").Choices(), "Cookie", "Set-Cookie", "Openai-Organization", "Remit-User") {
		from.Set(name, "private")
	}
	for _, test := range []struct {
		allowed []string
		want    http.Header
	}{
		{requestHeaders, headerOf("Anthropic-Beta", "a", "X-Codex-Turn-State", "b", "User-Agent", "c [redacted]")},
		{responseHeaders, headerOf("X-Codex-Turn-State", "b", "Request-Id", "d")},
	} {
		got := http.Header{}
		copyHeaders(got, from, test.allowed, secret)
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("got %v; want %v", got, test.want)
		}
	}
}

func TestTheRemitKeyIsFoundWhereAnSDKPutsIt(t *testing.T) {
	for want, header := range map[string]http.Header{
		"":  headerOf("Authorization", "Bearer k"),
		"a": headerOf("Api-Key", " a "),
		"x": headerOf("Api-Key", "a", "X-Api-Key", "x"),
	} {
		if got := remitKeyIn(header); got != want {
			t.Errorf("%v gives %q; want %q", header, got, want)
		}
	}
}

func TestAStreamIsRecognisedUnderAnyContentType(t *testing.T) {
	for _, test := range []struct {
		contentType, body string
		want              bool
	}{
		{"Text/Event-Stream; charset=utf-8", "", true},
		{"application/json", "data: {}", true},
		{"", "event: ping", true},
		{"", ": comment", true},
		{"application/json", `{"data":[]}`, false},
		{"", "", false},
	} {
		if isEventStream(headerOf("Content-Type", test.contentType), bufio.NewReader(strings.NewReader(test.body))) != test.want {
			t.Errorf("%+v", test)
		}
	}
}

func TestTheOutcomeOfACall(t *testing.T) {
	for _, test := range []struct {
		failure string
		cause   error
		want    api.Outcome
	}{
		{"", nil, api.OutcomeSuccess},
		{"", context.DeadlineExceeded, api.OutcomeSuccess},
		{"cut short", context.Canceled, api.OutcomeError},
		{"cut short", fmt.Errorf("idle: %w", context.DeadlineExceeded), api.OutcomeTimeout},
		{strings.Repeat("x", 2*edge.MaxRecordedBytes), nil, api.OutcomeError},
	} {
		got := completionOf(test.failure, test.cause)
		if got.Outcome != test.want || len(got.Error) != min(len(test.failure), edge.MaxRecordedBytes) {
			t.Errorf("%.20q, %v: got %s, with %d bytes of text", test.failure, test.cause, got.Outcome, len(got.Error))
		}
	}
	for value, want := range map[string]int64{"": 0, "2": 2, "-1": 0, "many": 0, "1000000": maxRecordedRetries} {
		if got := retriesIn(headerOf("X-Stainless-Retry-Count", value)); got != want {
			t.Errorf("a retry count of %q is recorded as %d", value, got)
		}
	}
}

func TestAHostedToolIsChargedForItsRuns(t *testing.T) {
	rules := testbed.Must(policyfile.Read([]byte(`
version: 1
tools:
  - {tool_id: search, owner_team: t, execution_type: hosted, risk_tier: read_only, cost_per_call_usd: 2}
`))).Policy
	for _, test := range []struct {
		uses          int64
		usesEstimated bool
		outcome       api.Outcome
		cost          api.USD
		estimated     bool
	}{
		{0, true, api.OutcomeNotRun, 0, false},
		{3, false, api.OutcomeSuccess, 6 * api.Dollar, false},
		{3, true, api.OutcomeSuccess, 6 * api.Dollar, true},
	} {
		got, measured := completionOfTool(&modelapi.HostedTool{ToolRules: rules.Tools["search"]}, test.uses, test.usesEstimated)
		if got.Outcome != test.outcome || *got.CostUSD != test.cost || measured.Estimated != test.estimated || *measured.Uses != test.uses {
			t.Errorf("%+v: got %s for $%s, estimated %t", test, got.Outcome, *got.CostUSD, measured.Estimated)
		}
	}
}

func TestOnlyReachableModelsAreListed(t *testing.T) {
	const address = "https://provider.example"
	for _, test := range []struct {
		model policy.Model
		key   string
		want  bool
	}{
		{policy.Model{BaseURL: address}, "", true},
		{policy.Model{}, "key", false},
		{policy.Model{BaseURL: address, Credential: "c"}, "key", true},
		{policy.Model{BaseURL: address, Credential: "c"}, "", false},
		{policy.Model{BaseURL: address, Credential: "c", CredentialPerTenant: true}, "", true},
	} {
		if isReachable(&test.model, func(string) string { return test.key }) != test.want {
			t.Errorf("%+v", test)
		}
	}
}
