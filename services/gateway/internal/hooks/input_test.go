package hooks

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

func TestReadHook(t *testing.T) {
	const before, after = `{"hook_event_name":"PreToolUse",`, `{"hook_event_name":"PostToolUse",`
	input := func(name, value string) map[string]json.RawMessage {
		return map[string]json.RawMessage{name: json.RawMessage(value)}
	}
	for _, test := range []struct {
		name, body string
		want       hook
	}{
		{
			"Claude Code",
			before + `"session_id":"s","transcript_path":"/t","cwd":"/w","permission_mode":"default",` +
				`"tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"u"}`,
			hook{event: preToolUse, sessionID: "s", cwd: "/w", toolName: "Bash", toolInput: input("command", `"ls"`), toolUseID: "u"},
		},
		{
			"Codex",
			before + `"session_id":"s","turn_id":"t","transcript_path":null,"model":"m",` +
				`"tool_name":"apply_patch","tool_input":{"command":"x"},"tool_use_id":"u"}`,
			hook{event: preToolUse, sessionID: "s", toolName: "apply_patch", toolInput: input("command", `"x"`), toolUseID: "u"},
		},
		{
			"opencode",
			before + `"session_id":"s","tool_name":"read","tool_input":{"limit":1.50},"tool_use_id":"u"}`,
			hook{event: preToolUse, sessionID: "s", toolName: "read", toolInput: input("limit", `1.50`), toolUseID: "u"},
		},
		{"a lone surrogate", before + `"tool_input":{"a":"\ud83d"}}`, hook{event: preToolUse, toolInput: input("a", "\"\uFFFD\"")}},
		{"a duplicate that is not judged", before + `"x":1,"x":{"y":1,"y":2}}`, hook{event: preToolUse}},
		{"a success", after + `"tool_use_id":"u","duration_ms":12.7,"tool_input":7}`, hook{event: postToolUse, toolUseID: "u", latencyMS: 12}},
		{"a failure", `{"hook_event_name":"PostToolUseFailure","error":"exit 1"}`, hook{event: postToolUseFailure, failure: "exit 1"}},
		{"malformed details", after + `"duration_ms":"long","error":{}}`, hook{event: postToolUse}},
		{"a negative duration", after + `"duration_ms":-5}`, hook{event: postToolUse}},
		{"a huge duration", after + `"duration_ms":1e300}`, hook{event: postToolUse, latencyMS: maxLatencyMS}},
		{"another event", `{"hook_event_name":"Stop","tool_name":7}`, hook{event: "Stop"}},
	} {
		if got, err := readHook([]byte(test.body)); err != nil || !reflect.DeepEqual(*got, test.want) {
			t.Errorf("%s: got %+v (%v), want %+v", test.name, got, err, test.want)
		}
	}
}

func TestReadHookRefuses(t *testing.T) {
	const before = `{"hook_event_name":"PreToolUse",`
	tooLarge := before + `"tool_input":{"a":"` + strings.Repeat("x", edge.MaxBodyBytes) + `"}}`
	for _, test := range []struct {
		body string
		want api.Code
	}{
		{``, api.CodeMalformed},
		{`[]`, api.CodeMalformed},
		{`{"hook_event_name":"Stop"} {}`, api.CodeMalformed},
		{`{}`, api.CodeInvalid},
		{before + `"hook_event_name":"Stop"}`, api.CodeMalformed},
		{before + `"tool_name":"Read","tool_n\u0061me":"Bash"}`, api.CodeMalformed},
		{before + `"tool_input":{"a":{"b":1,"b":2}}}`, api.CodeMalformed},
		{before + `"tool_input":[]}`, api.CodeInvalid},
		{before + `"cwd":7}`, api.CodeInvalid},
		{tooLarge, api.CodeTooLarge},
	} {
		if _, err := readHook([]byte(test.body)); !edge.HasCode(err, test.want) {
			t.Errorf("%.80s: got %v, want %s", test.body, err, test.want)
		}
	}
}

func TestAnAgentCannotSupplyItsOwnContext(t *testing.T) {
	input := map[string]json.RawMessage{"path": json.RawMessage(`"x"`), contextArgument: json.RawMessage(`{"private_paths":[]}`)}
	judged := withContext(input, callContext{Cwd: "/w", PrivatePaths: []string{"/data"}})
	if want := `{"path":"x","remit_context":{"cwd":"/w","private_paths":["/data"]}}`; string(judged) != want {
		t.Errorf("got %s, want %s", judged, want)
	}
}

func FuzzAHookIsRefusedOrReadAsAnotherParserReadsIt(f *testing.F) {
	for _, rest := range []string{
		`"tool_name":"Edit","tool_input":{"a":"\ud83d"}`,
		`"tool_name":"Read","tool_name":"Bash"`,
		`"tool_input":{"a":{"b":1,"b":2}}`,
		"\"x\":\"\xff\",\"x\":1,\"tool_n\\u0061me\":\"Read\"",
		`"tool_input":[]`,
		`"tool_input":null,"cwd":7`,
		`"tool_input":{"\ud800":1,"\ud801":2}`,
	} {
		f.Add([]byte(`{"hook_event_name":"PreToolUse",` + rest + `}`))
	}
	f.Add([]byte(`{"hook_event_name":"PostToolUse","duration_ms":-1e300,"error":{}} `))
	f.Fuzz(func(t *testing.T, body []byte) {
		h, err := readHook(body)
		if _, isProblem := errors.AsType[*api.Problem](err); isProblem {
			return
		}
		var other map[string]json.RawMessage
		if err != nil || json.Unmarshal(body, &other) != nil {
			t.Fatalf("it is no JSON object, or fails with %v", err)
		}
		var tool string
		_ = json.Unmarshal(other["tool_name"], &tool)
		inputIsValid := jsontext.Value(edge.EncodeMembers(h.toolInput)).IsValid()
		if h.event == preToolUse && (h.toolName != tool || !utf8.ValidString(h.cwd) || !inputIsValid) {
			t.Errorf("it is read as %+v", h)
		}
		if h.latencyMS < 0 || h.latencyMS > maxLatencyMS {
			t.Errorf("the latency is %d", h.latencyMS)
		}
	})
}
