package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/client"
)

const mcpPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bench, scopes: ["tool:*"]}]
limits: [{name: run-cost, per: [run], max_cost_usd: 1000}, {name: tenant-day, per: [tenant], window: day, max_cost_usd: 1000000}]
mcp_servers: [{server_id: s, url: %q, owner_team: t}]
`

const mcpTool = `tools: [{tool_id: echo, execution_type: mcp, mcp_server: s, schema_hash: %q, owner_team: t, risk_tier: read_only, max_cost_per_call_usd: 0.001}]`

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(request)
}

// benchMCP compares the official client's call through Remit with the same call straight to an official server that answers at once.
func benchMCP(ctx context.Context, dir string) error {
	fmt.Println("| Revision | Direct | Through Remit | Added at the median | Added at p99 |\n|---|---|---|---|---|")
	return errors.Join(benchRevision(ctx, dir+"/modern", "2026-07-28", true), benchRevision(ctx, dir+"/legacy", "2025-11-25", false))
}

func benchRevision(ctx context.Context, dir, revision string, stateless bool) error {
	echo := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	mcp.AddTool(echo, &mcp.Tool{Name: "echo"},
		func(_ context.Context, _ *mcp.CallToolRequest, in map[string]any) (*mcp.CallToolResult, any, error) {
			return nil, in, nil
		})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return echo },
		&mcp.StreamableHTTPOptions{Stateless: stateless}))
	defer upstream.Close()
	policy := fmt.Appendf(nil, mcpPolicy, upstream.URL)
	remit, err := startRemit(ctx, dir, policy)
	if err != nil {
		return err
	}
	defer remit.stop()
	root := client.New(remit.remit.URL, remit.remit.RootKey)
	review, err := root.ReviewMCPServer(ctx, "s", "")
	if err != nil {
		return err
	}
	if _, err := root.ApplyPolicy(ctx, fmt.Appendf(policy, mcpTool, review.Items[0].SchemaHash), client.ApplyOptions{}); err != nil {
		return err
	}
	var calls [2]func() (time.Duration, error)
	for i, to := range []route{{upstream.URL, "none"}, {remit.remit.URL + "/mcp", remit.secret}} {
		transport := &mcp.StreamableClientTransport{Endpoint: to.url, HTTPClient: &http.Client{Transport: bearer(to.secret)}}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx,
			transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil {
			return err
		}
		defer session.Close()
		calls[i] = func() (time.Duration, error) {
			started := time.Now()
			result, err := session.CallTool(ctx,
				&mcp.CallToolParams{Name: "echo", Arguments: map[string]any{"query": "printer offline", "limit": 10}})
			if err == nil && result.IsError {
				err = fmt.Errorf("a call failed: %v", result.Content[0])
			}
			return time.Since(started), err
		}
	}
	medians, tails, err := alternate(remit, calls)
	if err == nil {
		fmt.Printf("| %s | %.2f ms | %.2f ms | %.2f ms | %.2f ms |\n", revision,
			medians[0], medians[1], medians[1]-medians[0], tails[1]-tails[0])
	}
	return err
}
