package hooks

import (
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
)

func FuzzAHookIsRefusedOrReadAsAnotherParserReadsIt(f *testing.F) {
	for _, rest := range []string{
		`"tool_name":"Edit","tool_input":{"a":"\ud83d"}`, `"tool_name":"Read","tool_name":"Bash"`, `"tool_input":{"a":{"b":1,"b":2}}`,
		"\"x\":\"\xff\",\"x\":1,\"tool_n\\u0061me\":\"Read\"", `"tool_input":[]`, `"tool_input":null,"cwd":7`, `"tool_input":{"\ud800":1,"\ud801":2}`,
	} {
		f.Add([]byte(`{"hook_event_name":"PreToolUse",` + rest + `}`))
	}
	f.Add([]byte(`{"hook_event_name":"PostToolUse","duration_ms":-1e300,"error":{}} `))
	f.Fuzz(func(t *testing.T, body []byte) {
		h, err := readHook(body)
		if _, worded := errors.AsType[*api.Problem](err); worded {
			return
		}
		var other map[string]json.RawMessage
		if err != nil || json.Unmarshal(body, &other) != nil {
			t.Fatalf("it is no JSON object, or fails with %v", err)
		}
		var tool string
		_ = json.Unmarshal(other["tool_name"], &tool)
		if h.event == preToolUse && (h.toolName != tool || !utf8.ValidString(h.cwd) || !jsontext.Value(edge.EncodeMembers(h.toolInput)).IsValid()) {
			t.Errorf("it is read as %+v", h)
		}
		if h.latencyMS < 0 || h.latencyMS > maxLatencyMS {
			t.Errorf("the latency is %d", h.latencyMS)
		}
	})
}
