package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestObservingFollowsAnImportIntoNoPolicy(t *testing.T) {
	t.Parallel()
	notes := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	notes.AddTool(&mcp.Tool{Name: "add", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return new(mcp.CallToolResult), nil
		})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notes }, nil))
	t.Cleanup(upstream.Close)
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Restart()
	p := newImportProject(t, "REMIT_URL="+s.URL, "REMIT_DATA="+s.Data)
	p.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"type": "http", "url": %q}}}`, upstream.URL))
	expectRefusal := func(want string, args ...string) {
		t.Helper()
		output, err := p.run(args...)
		if err == nil {
			t.Errorf("remit %q succeeded", args)
		}
		testkit.Contains(t, output, want)
	}

	imported := p.mustRun("mcp", "import", ".mcp.json")
	testkit.Contains(t, imported, "with 1 tool\n")
	testkit.Contains(t, imported, "remit observe --tenant TENANT --for 7d")
	expectRefusal("--for must be", "observe", "--tenant", "acme", "--for", "1w")
	expectRefusal("go on with this one", "init")
	expectRefusal("cannot be added", "observe", "--tenant", "Acme Inc", "--for", "7d")
	testkit.Contains(t, p.mustRun("observe", "--tenant", "acme", "--for", "7d"), "remit key create --tenant acme --role agent")
	p.mustRun("key", "create", "--tenant", "acme", "--role", "agent")
	testkit.Contains(t, p.mustRun("explain", "notes.add", "--role", "agent"), "allowed only because it is observed")
	testkit.Contains(t, p.mustRun("explain", "notes.new", "--role", "agent"), "and has such a tool")
	expectRefusal(`no tenant "acne"`, "observe", "--tenant", "acne", "--for", "7d")
}
