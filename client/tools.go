package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Invoke has Remit make a call, and waits while it is pending, unless an approver has a question. A denial is a Decision, not an error.
// After an error it is safe to invoke the same intent again: Remit sends a call at most once.
func (c *Client) Invoke(ctx context.Context, intent api.Intent) (*api.Decision, error) {
	for {
		decision, err := fetch[api.Decision](ctx, c, request{method: http.MethodPost, path: "/v1/calls", query: url.Values{"wait": {"50s"}}, body: intent})
		if err != nil || decision.Decision != api.Pending || decision.Reason == api.ReasonClarificationRequested {
			return decision, err
		}
	}
}

// ReviewMCPServer asks an MCP server what it offers now. The tenant, which may be "", chooses among credentials.
func (c *Client) ReviewMCPServer(ctx context.Context, serverID, tenant string) (*api.MCPReview, error) {
	return fetch[api.MCPReview](ctx, c, Page{Tenant: tenant}.get("/v1/mcp-servers/"+url.PathEscape(serverID)+"/tools"))
}

// Tools lists those that the key's tenant may use.
func (c *Client) Tools(ctx context.Context) (*api.List[api.Tool], error) {
	return fetch[api.List[api.Tool]](ctx, c, Page{}.get("/v1/tools"))
}
