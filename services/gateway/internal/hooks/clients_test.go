package hooks

import (
	"net/http"
	"slices"
	"testing"
)

func TestMCPName(t *testing.T) {
	for _, test := range []struct{ client, server, tool, want string }{
		{"claude", "", "mcp__remit__files__read", "files__read"},
		{"claude", "", "Bash", ""},
		{"claude", "", "mcp__other__files__read", ""},
		{"claude", "gate", "mcp__gate__files__read", "files__read"},
		{"claude", "gate", "mcp__remit__files__read", ""},
		{"codex", "", "mcp__remit__files__read", "files__read"},
		{"codex", "", "remit_files__read", ""},
		{"opencode", "", "remit_files__read", "files__read"},
		{"opencode", "", "mcp__remit__files__read", ""},
	} {
		c := clients[slices.IndexFunc(clients, func(c client) bool { return c.name == test.client })]
		if got := c.mcpName(http.Header{"Remit-Mcp-Name": {test.server}}, test.tool); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
