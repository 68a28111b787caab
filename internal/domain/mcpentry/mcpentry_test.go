package mcpentry

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestAToolsEntry(t *testing.T) {
	existing := &policy.Document{
		Tools: []policy.Tool{{ToolID: "s.taken"}},
		Roles: []policy.Role{{Scopes: []string{"tool:s.asked_requires_approval"}}},
	}
	const readOnly = `{"annotations": {"readOnlyHint": true}}`
	for _, test := range []struct {
		name, definition string
		defaultTier      policy.RiskTier
		want             string
	}{
		{"read", readOnly, "", "s.read||read_only||[]"},
		{"read", readOnly, policy.Financial, "s.read||financial|Call read|[]"},
		{"asked", readOnly, "", "s.asked||read_only|Call asked|[]"},
		{"taken", readOnly, "", "s.taken_2|taken|read_only||[]"},
		{"is_blocked", readOnly, "", "s.is_blocked_2|is_blocked|read_only||[]"},
		{"get file", `{"annotations": {"readOnlyHint": "true"}}`, policy.ReadOnly, "s.get_file|get file|irreversible_write|Call get file|[]"},
		{"send", `{"title": "Send\n{apiKey}\u202e", "inputSchema": {"required": ["to", "apiKey", "a}{b"], "properties": {
			"to": {}, "apiKey": {}, "author": {}, "code": {"format": "password"}, "login": {"properties": {"password": {}}}}}}`,
			"", "s.send||irreversible_write|Send (apiKey): to {to}|[to author]"},
		{"tidy", `{"annotations": {"title": "Tidy"}, "inputSchema": {"properties": {"max_tokens": {}}}}`,
			"", "s.tidy||irreversible_write|Tidy: max_tokens {max_tokens}|[max_tokens]"},
	} {
		server := &policy.MCPServer{ServerID: "s", Defaults: &policy.ToolDefaults{RiskTier: test.defaultTier}}
		tool := NewProposer(existing).Tool(server, api.MCPDefinition{Name: test.name, Definition: []byte(test.definition)})
		got := fmt.Sprintf("%s|%s|%s|%s|%v", tool.ToolID, tool.MCPTool, tool.RiskTier, tool.Summary, tool.VisibleArguments)
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestOnlyAnExplicitOpenWorldHintAddsUntrusted(t *testing.T) {
	server := &policy.MCPServer{ServerID: "s", Defaults: &policy.ToolDefaults{Labels: []string{"partner"}}}
	for annotations, want := range map[string]string{
		`{"openWorldHint": true}`: "[partner untrusted]", `{"openWorldHint": false}`: "[]", `{}`: "[]",
	} {
		tool := NewProposer().Tool(server, api.MCPDefinition{Name: "t", Definition: []byte(`{"annotations": ` + annotations + `}`)})
		if got := fmt.Sprint(tool.Labels); got != want {
			t.Errorf("%s: got %s, want %s", annotations, got, want)
		}
	}
}
