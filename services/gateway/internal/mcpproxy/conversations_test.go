package mcpproxy

import (
	"testing"

	"github.com/remit-gateway/remit/internal/transport/mcpserver"
)

func TestRunOf(t *testing.T) {
	c := newConversations()
	c.expect("key", "toolu_1", "files__read", []byte(`{"a":1,"b":2}`), "run")
	for _, test := range []struct {
		name, keyID     string
		meta            map[string]any
		arguments, want string
	}{
		{"Codex names its session", "key", map[string]any{"sessionId": "codex"}, `{"a":1,"b":2}`, "codex"},
		{"a session that cannot be a run", "key", map[string]any{"sessionId": ".."}, `{}`, ""},
		{"Claude Code names its tool use", "key", map[string]any{"claudecode/toolUseId": "toolu_1"}, `{}`, "run"},
		{"opencode sends the same content", "key", nil, `{"b":2, "a":1}`, "run"},
		{"other content", "key", nil, `{"a":1}`, ""},
		{"another key", "other", map[string]any{"claudecode/toolUseId": "toolu_1"}, `{"a":1,"b":2}`, ""},
	} {
		request := &mcpserver.Request{
			Name: "files__read", Arguments: []byte(test.arguments), Meta: test.meta, HTTP: &mcpserver.HTTPRequest{KeyID: test.keyID},
		}
		if got := c.runOf(request); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
