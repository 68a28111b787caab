package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Invoke asks Remit to decide a tool call and, if it is allowed, to make the call itself. The decision then has the
// tool's Result. Invoke waits while the call is pending, unless an approver has a question. A denial is returned as a
// decision, and not as an error.
//
// After an error it is safe to invoke the same intent again, because Remit sends a call at most once.
func (c *Client) Invoke(ctx context.Context, intent api.Intent) (*api.Decision, error) {
	r := request{method: http.MethodPost, path: "/v1/calls", query: url.Values{"wait": {longPollTimeout.String()}}, body: intent}
	stopRenewing := c.KeepRenewed(ctx, nil)
	defer stopRenewing()
	for {
		decision, err := fetch[api.Decision](ctx, c, r)
		if err != nil || !isWaiting(decision) {
			return decision, err
		}
	}
}

// ReviewMCPServer fetches the tools and prompts that an MCP server offers now, and compares them with the policy.
// tenant selects the credentials that Remit connects with, and may be empty.
func (c *Client) ReviewMCPServer(ctx context.Context, serverID, tenant string) (*api.MCPReview, error) {
	return fetch[api.MCPReview](ctx, c, Page{Tenant: tenant}.get("/v1/mcp-servers/"+url.PathEscape(serverID)+"/tools"))
}

// Tools lists the tools that the key's tenant may use.
func (c *Client) Tools(ctx context.Context) (*api.List[api.Tool], error) {
	return fetch[api.List[api.Tool]](ctx, c, Page{}.get("/v1/tools"))
}
