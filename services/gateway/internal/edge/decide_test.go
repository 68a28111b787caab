package edge

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func TestExtractAnswer(t *testing.T) {
	for _, test := range []struct{ arguments, wantArguments, wantAnswer string }{
		{`{"b":1.50,"remit_answer":"yes","a":2}`, `{"a":2,"b":1.50}`, "yes"},
		{`{"b":1, "a":2}`, `{"b":1, "a":2}`, ""},
		{`{"remit_answer":""}`, `{"remit_answer":""}`, ""},
		{`{"remit_answer":7}`, `{"remit_answer":7}`, ""},
		{`{"a":{"remit_answer":"nested"}}`, `{"a":{"remit_answer":"nested"}}`, ""},
		{``, ``, ""},
	} {
		var call ToolCall
		call.Intent.Arguments = []byte(test.arguments)
		call.ExtractAnswer()
		if string(call.Intent.Arguments) != test.wantArguments || call.Answer != test.wantAnswer {
			t.Errorf("%s: got %s and the answer %q", test.arguments, call.Intent.Arguments, call.Answer)
		}
	}
}

func TestAToolCallThatCannotWaitIsAskedForOnce(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	pending := api.Decision{Decision: api.Pending, IntentID: "joined"}
	question := api.Decision{Decision: api.Pending, IntentID: "joined", Question: "why?"}
	for _, test := range []struct {
		name     string
		ctx      context.Context
		timeout  time.Duration
		decision api.Decision
		wantID   string
	}{
		{"allowed", t.Context(), time.Hour, api.Decision{Decision: api.Allow, IntentID: "own"}, "own"},
		{"denied", t.Context(), time.Hour, api.Decision{Decision: api.Deny, IntentID: "own"}, "own"},
		{"no timeout", t.Context(), 0, pending, "joined"},
		{"a question without an answer", t.Context(), time.Hour, question, "joined"},
		{"its caller has gone", gone, time.Hour, pending, "joined"},
	} {
		call := &ToolCall{Timeout: test.timeout}
		call.Intent.IntentID = "own"
		asked := 0
		got, err := NewClient(nil, nil, nil).AwaitToolCall(test.ctx, call, func() (api.Decision, error) {
			asked++
			return test.decision, nil
		})
		if err != nil || asked != 1 || got.Decision != test.decision.Decision {
			t.Errorf("%s: got %s (%v) after asking %d times", test.name, got.Decision, err, asked)
		}
		if call.Intent.IntentID != test.wantID || call.WasPending != (got.Decision == api.Pending) {
			t.Errorf("%s: the call is left as %+v", test.name, call)
		}
	}
}

func TestExplainTellsTheModelWhatToDoNext(t *testing.T) {
	for reason, wants := range map[api.Reason][]string{
		api.ReasonApprovalRequired:       {"apr_1", "Repeat the call"},
		api.ReasonClarificationRequested: {"apr_1", `"why?"`, api.AnswerArgument},
		api.ReasonQueued:                 {"per-minute", "Repeat the call"},
		api.ReasonApprovalExpired:        {"expired"},
		api.ReasonFrozen:                 {"denied", string(api.ReasonFrozen), "The message."},
		"":                               {"denied", "no_permit"},
	} {
		got := Explain(&api.Decision{Reason: reason, ApprovalID: "apr_1", Question: "why?", Limit: "per-minute", Message: "The message."})
		for _, want := range append(wants, "has not run") {
			if !strings.Contains(got, want) {
				t.Errorf("%q: %q lacks %q", reason, got, want)
			}
		}
	}
}

func TestTruncateLeavesValidText(t *testing.T) {
	almostFull := strings.Repeat("a", MaxRecordedBytes-1)
	for text, want := range map[string]string{
		"short":           "short",
		"a\xffb":          "a\uFFFDb",
		almostFull + "bc": almostFull + "b",
		almostFull + "é":  almostFull + "\uFFFD",
	} {
		if got := Truncate(text); got != want {
			t.Errorf("%.10q, of %d bytes, ends in %q", text, len(text), got[max(0, len(got)-5):])
		}
	}
}
