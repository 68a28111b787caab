package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// hookClient is a coding agent whose own tools are judged through hooks.
type hookClient struct {
	// name ends the route's path, and starts the ids of the client's tools.
	name, title string
	// mcpPrefix is the format of what the client puts before the names of an MCP server's tools.
	mcpPrefix string
	// onEdit is the permissionDecision with which the client takes changed arguments, and still applies its user's own permissions.
	onEdit string
}

var hookClients = []hookClient{
	{name: "claude", title: "Claude Code", mcpPrefix: "mcp__%s__", onEdit: "ask"},
	{name: "codex", title: "Codex", mcpPrefix: "mcp__%s__", onEdit: "allow"},
	{name: "opencode", title: "opencode", mcpPrefix: "%s_", onEdit: "allow"},
}

func (g *gateway) hookRoutes() (routes []router.Route) {
	for _, client := range hookClients {
		routes = append(routes, router.Route{
			Pattern: "POST /hooks/" + client.name, Name: client.name + "Hook",
			Summary:     "Take one of " + client.title + "'s hooks. Whatever goes wrong before a call is a denial, with status 200.",
			MaxInFlight: edge.MaxWaiting, WriteProblem: failHook,
			Handler: router.Handler{Media: router.MediaJSON, Serve: func(x *router.Exchange) error { return g.serveHook(x, client) }},
		})
	}
	return routes
}

// listedName returns the name under which /mcp may list one of the client's tools, or "" if the tool is not from Remit's server.
func (c hookClient) listedName(header http.Header, toolName string) string {
	server := cmp.Or(header.Get("Remit-Mcp-Name"), "remit")
	if listed, found := strings.CutPrefix(toolName, fmt.Sprintf(c.mcpPrefix, server)); found {
		return listed
	}
	return ""
}

// offeredAs returns the tool that the caller is offered at /mcp under a name, or nil. Codex writes each hyphen of a name as an underscore.
func (v *view) offeredAs(name string) *policy.ToolRules {
	if tool := v.Policy.Listed(policy.OffersTool, name); v.offers(policy.OffersTool, tool) {
		return tool
	}
	for _, tool := range v.Policy.Tools {
		if strings.ReplaceAll(tool.ListedName(), "-", "_") == name && v.offers(policy.OffersTool, tool) {
			return tool
		}
	}
	return nil
}
