// Package codingagent writes the settings that send a coding agent's model calls, MCP calls and hooks through Remit.
package codingagent

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// hookTimeoutSeconds is longer than Remit holds a call for an approver.
const hookTimeoutSeconds = 600

type object = map[string]any

// Remit is what a client must know of Remit. Settings hold no key unless they say so: the client reads it from REMIT_KEY.
type Remit struct {
	// URL has no slash at its end.
	URL string
	// Program is the path of the remit binary on the client's machine.
	Program string
}

// OpenAIURL is the base URL for OpenAI's SDKs.
func (r Remit) OpenAIURL() string { return r.URL + "/openai/v1" }

// AnthropicURL is the base URL for Anthropic's SDKs.
func (r Remit) AnthropicURL() string { return r.URL + "/anthropic" }

// ApprovalsURL is the console's page of the calls that wait for a person.
func (r Remit) ApprovalsURL() string { return r.URL + "/console/approvals" }

// waitingMessage is what a client shows while a hook runs.
func (r Remit) waitingMessage() string { return "Asking Remit (approvals: " + r.ApprovalsURL() + ")" }

// MCPServers is the .mcp.json of Claude Code, and of the clients that follow it.
func (r Remit) MCPServers() map[string]any {
	return mcpServers(object{"type": "http", "url": r.URL + "/mcp", "headers": bearer("${REMIT_KEY}")})
}

// StdioServers is MCPServers for a client that only starts commands.
func (r Remit) StdioServers() map[string]any {
	return mcpServers(object{"command": r.Program, "args": []string{"mcp", "stdio"}, "env": object{"REMIT_URL": r.URL, "REMIT_KEY": "${REMIT_KEY}"}})
}

// CursorServers is Cursor's .cursor/mcp.json.
func (r Remit) CursorServers() map[string]any {
	return mcpServers(object{"url": r.URL + "/mcp", "headers": bearer("${env:REMIT_KEY}")})
}

func mcpServers(remit object) object { return object{"mcpServers": object{"remit": remit}} }

func bearer(key string) object { return object{"Authorization": "Bearer " + key} }

// ShellQuote makes a text one word of a POSIX shell.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// compact gives JSON with sorted keys and no spaces.
func compact(value any) string {
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // it is given only maps, lists and scalars
	return string(encoded)
}

// merge copies settings into others, and descends into the objects that both have.
func merge(into, from object) {
	for name, value := range from {
		inner, isObject := value.(object)
		existing, hasObject := into[name].(object)
		if isObject && hasObject {
			merge(existing, inner)
		} else {
			into[name] = value
		}
	}
}
