// Package codingagent knows the settings that send a coding agent's model calls, MCP calls and hooks through Remit.
// `remit connect` prints them, from the methods of Remit, and `remit exec` applies them to one run, with
// Session.Launch.
//
// Each agent has a file. To add one, give it a launch function and an entry in knownAgents.
package codingagent

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// hookTimeoutSeconds is how long an agent waits for a hook. It is longer than Remit holds a call for an approver.
const hookTimeoutSeconds = 600

// object is a JSON object.
type object = map[string]any

// Remit says where a client finds Remit. The settings that its methods return hold no key: the client reads that from
// REMIT_KEY.
type Remit struct {
	// URL is the server's address, without a trailing slash.
	URL string
	// Program is the path of the remit binary on the client's machine.
	Program string
	// PrivatePaths hold the user's credentials on that machine. Hooks name them, so that the policy can keep an agent out.
	PrivatePaths []string
}

// The header and the variable in which a hook gets the private paths, as EncodePaths writes them.
const (
	PrivatePathsHeader   = "Remit-Private-Paths"
	PrivatePathsVariable = "REMIT_PRIVATE_PATHS"
)

// EncodePaths returns paths percent-encoded, and separated by commas. It leaves no $, which Claude Code would expand.
func EncodePaths(paths []string) string {
	encoded := make([]string, len(paths))
	for i, path := range paths {
		encoded[i] = strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
	}
	return strings.Join(encoded, ",")
}

// OpenAIURL is the base URL for OpenAI's SDKs.
func (r Remit) OpenAIURL() string { return r.URL + "/openai/v1" }

// AnthropicURL is the base URL for Anthropic's SDKs.
func (r Remit) AnthropicURL() string { return r.URL + "/anthropic" }

// ApprovalsURL is the console's page of the calls that wait for a person.
func (r Remit) ApprovalsURL() string { return r.URL + "/console/approvals" }

// waitingMessage is what a client shows while a hook runs.
func (r Remit) waitingMessage() string { return "Asking Remit (approvals: " + r.ApprovalsURL() + ")" }

// MCPServers returns the content of .mcp.json, which Claude Code and several other clients read.
func (r Remit) MCPServers() map[string]any {
	return mcpServers(object{"type": "http", "url": r.URL + "/mcp", "headers": bearer("${REMIT_KEY}")})
}

// StdioServers is MCPServers for a client that can start a command but cannot connect over HTTP.
func (r Remit) StdioServers() map[string]any {
	return r.StdioServersWith(map[string]string{"REMIT_KEY": "${REMIT_KEY}"})
}

// StdioServersWith is StdioServers with these variables in place of REMIT_KEY.
func (r Remit) StdioServersWith(variables map[string]string) map[string]any {
	env := object{"REMIT_URL": r.URL}
	for name, value := range variables {
		env[name] = value
	}
	return mcpServers(object{"command": r.Program, "args": []string{"mcp", "stdio"}, "env": env})
}

// CursorServers returns the content of Cursor's .cursor/mcp.json.
func (r Remit) CursorServers() map[string]any {
	return mcpServers(object{"url": r.URL + "/mcp", "headers": bearer("${env:REMIT_KEY}")})
}

func mcpServers(remit object) object { return object{"mcpServers": object{"remit": remit}} }

func bearer(key string) object { return object{"Authorization": "Bearer " + key} }

// ShellQuote quotes text so that a POSIX shell reads it as one word.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// compactJSON returns a value as JSON with sorted keys and no spaces.
func compactJSON(value any) string {
	// The callers pass only maps, lists and scalars, which always encode.
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}

// merge copies the members of from into into. Where both have an object under one name, it merges those two.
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
