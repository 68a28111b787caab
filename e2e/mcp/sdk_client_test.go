package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// openSession connects the official Go client as the agent, with the given revision of MCP.
func openSession(f *testkit.ApprovalFixture, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	sender := &http.Client{Transport: testkit.HeaderTransport{"Authorization", "Bearer " + f.Agent.Secret}}
	return connectTo(f.T, &mcp.StreamableClientTransport{Endpoint: f.URL + "/mcp", HTTPClient: sender, MaxRetries: -1}, revision, options)
}

// connectTo opens a session that ends with the test, and checks that the revision was accepted.
func connectTo(t *testing.T, transport mcp.Transport, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	session := testbed.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(),
		transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { _ = session.Close() })
	testkit.Equal(t, "the revision", session.InitializeResult().ProtocolVersion, revision)
	return session
}

// callForText calls a tool, and returns the text of its result or of its error.
func callForText(ctx context.Context, session *mcp.ClientSession, tool, arguments string) (text string) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error()
	}
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return text
}
