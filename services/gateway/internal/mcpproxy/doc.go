// Package mcpproxy makes tool calls on behalf of agents. To a client it is one MCP server, at /mcp, that offers the
// tools, prompts and resources that the client's key may use. Behind it are the policy's MCP servers, called upstreams
// here, and its internal_api tools. POST /v1/calls makes the same calls for a caller that does not speak MCP.
//
// The router calls this package. It asks for decisions through package edge, speaks to clients through mcpserver, and
// speaks to upstreams through mcpclient.
//
// A call passes through these files:
//
//   - proxy.go declares the routes. mcp_handler.go and calls_handler.go read a request.
//   - call.go judges the call, has it sent at most once, and completes it. view.go says what its caller is offered.
//   - send_mcp.go sends it to an MCP server, once pin.go has checked its definition. send_api.go sends it to an API.
//   - result.go records what came of it, and result_cache.go keeps that for a retry.
//   - response.go words the result for an MCP client.
//
// The other files serve those:
//
//   - list.go answers a client's lists, and review.go shows an operator how a server differs from the policy.
//   - unreviewed.go finds the tools without an entry that an observed caller may call.
//   - upstream.go is a connection to a server, upstream_pool.go keeps those, and upstream_worker.go maintains them.
//   - per_user.go finds the upstream of a person's own connection, or gives them a link, and per_user_pool.go keeps those.
//   - conversations.go finds the run that a call belongs to.
//   - memory.go estimates memory.
package mcpproxy
