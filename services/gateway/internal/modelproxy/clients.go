package modelproxy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/ident"
)

// modelClient is a coding agent whose behaviour the proxy has to allow for, in its errors or in finding its prompts.
type modelClient int

const (
	otherClient modelClient = iota
	claudeCode
	codex
	opencode
)

// clientOf recognises a client by the headers that it sends. A client can lie about this, so it must grant nothing.
func clientOf(header http.Header) modelClient {
	agent := strings.ToLower(header.Get("User-Agent"))
	switch {
	case strings.HasPrefix(agent, "claude-cli/") || header.Get("X-Claude-Code-Session-Id") != "":
		return claudeCode
	case strings.HasPrefix(agent, "opencode/") || header.Get("X-Opencode-Session-Id") != "":
		return opencode
	case strings.HasPrefix(agent, "codex") || strings.HasPrefix(header.Get("Originator"), "codex") ||
		header.Get("X-Codex-Turn-Metadata") != "":
		return codex
	default:
		return otherClient
	}
}

// subagentHeaders mark a subagent's call in Claude Code, Codex and opencode. Its prompt comes from a model, not a
// person.
var subagentHeaders = []string{"X-Claude-Code-Agent-Id", "X-Openai-Subagent", "X-Parent-Session-Id"}

// promptID returns the id of the human prompt that the call serves, or "" if the call does not show one.
func (c *modelCall) promptID() string {
	if id, conclusive := promptIDIn(c.Header); conclusive {
		return id
	}
	// After a denied call, opencode sends the next prompt in the same message as the last tool result.
	return c.plan.HumanPromptID(c.cache.hasher, clientOf(c.Header) == opencode)
}

// promptIDIn returns the prompt id that a request's headers give. If they are not conclusive, the body has to be read.
func promptIDIn(header http.Header) (id string, conclusive bool) {
	if id := header.Get("Remit-Prompt-Id"); id != "" {
		return id, true
	}
	if isSubagent(header) {
		return "", true
	}
	var turn struct {
		ID string `json:"turn_id"`
	}
	if metadata := header.Get("X-Codex-Turn-Metadata"); metadata != "" {
		_ = json.Unmarshal([]byte(metadata), &turn) // Malformed metadata counts as none.
	}
	if id := cmp.Or(header.Get("X-Claude-Code-Prompt-Id"), turn.ID); id != "" && ident.InvalidReason(id) == "" {
		return id, true
	}
	return "", false
}

func isSubagent(header http.Header) bool {
	isPresent := func(name string) bool { return header.Get(name) != "" }
	return slices.ContainsFunc(subagentHeaders, isPresent) || header.Get("X-Claude-Code-Request-Class") == "subagent"
}
