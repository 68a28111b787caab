package hooks

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// client is a coding agent that sends hooks.
type client struct {
	// name is the last part of the route's path, and the prefix of the ids that the policy gives the client's tools.
	name string
	// title is its name for people.
	title string
	// mcpPrefix is what the client puts before the names of an MCP server's tools, with %s for the server's name.
	mcpPrefix string
	// editDecision is the permissionDecision with which the client accepts changed arguments, and still applies its
	// user's own permissions.
	editDecision string
}

var clients = []client{
	{name: "claude", title: "Claude Code", mcpPrefix: "mcp__%s__", editDecision: "ask"},
	{name: "codex", title: "Codex", mcpPrefix: "mcp__%s__", editDecision: "allow"},
	{name: "opencode", title: "opencode", mcpPrefix: "%s_", editDecision: "allow"},
}

// mcpName returns the name that a tool has at Remit's /mcp, if the client's name for it says that it is from there.
// Otherwise it returns "". The header Remit-Mcp-Name gives the client's name for Remit's server, if that is not "remit".
func (c client) mcpName(header http.Header, toolName string) string {
	server := cmp.Or(header.Get("Remit-Mcp-Name"), "remit")
	name, found := strings.CutPrefix(toolName, fmt.Sprintf(c.mcpPrefix, server))
	if !found {
		return ""
	}
	return name
}
