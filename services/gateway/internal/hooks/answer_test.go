package hooks

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

func TestDenialFor(t *testing.T) {
	const own = "toolu_1"
	for _, test := range []struct {
		name          string
		decision      api.Decision
		allowedBefore bool
		// want is a part of the denial's reason, or "" if the call may run.
		want string
	}{
		{name: "allowed", decision: api.Decision{IntentID: own, Permit: "p"}},
		{name: "the same hook again", decision: api.Decision{IntentID: own, Permit: "p", Replayed: true}},
		{name: "denied", decision: api.Decision{IntentID: own, Reason: api.ReasonFrozen}, want: "denied"},
		{name: "allowed without a permit", decision: api.Decision{IntentID: own, Decision: api.Allow}, want: "no_permit"},
		{name: "pending", decision: api.Decision{IntentID: own, Reason: api.ReasonApprovalRequired}, want: "approval"},
		{name: "the first to use an approval", decision: api.Decision{IntentID: "earlier", ApprovalID: "a", Permit: "p"}},
		{name: "a second use of it", decision: api.Decision{IntentID: own, ApprovalID: "a", Permit: "p", Replayed: true}, want: "identical"},
		{name: "a second use of a queued call", decision: api.Decision{IntentID: "earlier", Permit: "p", Replayed: true}, want: "identical"},
		{name: "the first's hook again", decision: api.Decision{IntentID: "earlier", Permit: "p", Replayed: true}, allowedBefore: true},
	} {
		got := denialFor(&test.decision, own, test.allowedBefore)
		if (got == nil) != (test.want == "") || (got != nil && (got.Decision != "deny" || !strings.Contains(got.Reason, test.want))) {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestEditFor(t *testing.T) {
	wantDecisions := map[string]string{"claude": "ask", "codex": "allow", "opencode": "allow"}
	for _, c := range clients {
		for _, test := range []struct {
			name, modelsAnswer string
			edited             json.RawMessage
			want               string
		}{
			{name: "nothing has changed"},
			{name: "an approver's edit", edited: json.RawMessage(`{"command":"ls a","remit_context":{}}`), want: `{"command":"ls a"}`},
			{name: "the model's answer was taken out", modelsAnswer: "yes", want: `{"command":"ls"}`},
			{name: "both", modelsAnswer: "yes", edited: json.RawMessage(`{"command":"ls a"}`), want: `{"command":"ls a"}`},
		} {
			call := &edge.ToolCall{Answer: test.modelsAnswer}
			call.Intent.Arguments = json.RawMessage(`{"command":"ls","remit_context":{"cwd":"/"}}`)
			got := editFor(c, call, &api.Decision{Arguments: test.edited})
			isWrongEdit := got != nil && (got.Decision != wantDecisions[c.name] || string(got.UpdatedInput) != test.want)
			if (got == nil) != (test.want == "") || isWrongEdit {
				t.Errorf("%s, %s: got %+v", c.name, test.name, got)
			}
		}
	}
}

func TestACallThatMayRunGetsAnEmptyAnswer(t *testing.T) {
	response := httptest.NewRecorder()
	writeAnswer(response, nil, nil)
	if response.Code != http.StatusOK || response.Body.String() != "{}" {
		t.Errorf("got %d %s", response.Code, response.Body)
	}
}

func TestEveryClientsProblemsAreDenialsWithStatus200(t *testing.T) {
	const want = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny",` +
		`"permissionDecisionReason":"Remit could not decide on this call, so it is denied: it is down"}}`
	for _, route := range New(Config{}).Routes() {
		response := httptest.NewRecorder()
		route.WriteProblem(response, nil, api.CodeUnavailable.Problemf("it is down"))
		if response.Code != http.StatusOK || response.Body.String() != want {
			t.Errorf("%s: got %d %s", route.Pattern, response.Code, response.Body)
		}
	}
}
