package mcpproxy

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
)

const (
	// expectedCallLifetime is how long a hook's notice of an MCP call is kept. It is long enough for the user to answer
	// the client's own permission prompt, which comes between the hook and the call.
	expectedCallLifetime = time.Hour
	// maxExpectedCalls limits the entries that are kept. Each call has two.
	maxExpectedCalls = 100_000
)

// conversations finds the run that an MCP call belongs to. A coding agent's MCP calls do not all name its conversation,
// but the hook that it sends before each call does.
type conversations struct {
	runs *ttlcache.Map[expectedCall, string]
}

// expectedCall identifies one of a key's MCP calls. Either toolUseID is set or, since opencode sends no id to /mcp, the
// tool and the hash of the arguments are.
type expectedCall struct {
	keyID         string
	toolUseID     string
	tool          string
	argumentsHash [32]byte
}

func newConversations() conversations {
	return conversations{runs: ttlcache.New[expectedCall, string](expectedCallLifetime, maxExpectedCalls)}
}

// ExpectCall is called for a hook that names one of Remit's own MCP tools. It reports whether the caller is offered a
// tool of that name, and if so, it remembers the caller's run for when the call arrives at /mcp.
func (p *Proxy) ExpectCall(ctx context.Context, keyID string, caller *api.Intent, toolUseID, name string, raw json.RawMessage) bool {
	if p.Registry.CatchUp(ctx) != nil {
		return false
	}
	v, err := p.viewFor(keyID, caller)
	if err != nil {
		return false
	}
	if tool := v.toolInHook(name); tool != nil {
		name = tool.ListedName()
	} else if !v.mayBeUnreviewed(name) {
		return false
	}
	p.conversations.expect(keyID, toolUseID, name, raw, caller.RunID)
	return true
}

func (c conversations) expect(keyID, toolUseID, tool string, raw json.RawMessage, runID string) {
	c.runs.Put(expectedCall{keyID: keyID, toolUseID: toolUseID}, runID, 1)
	c.runs.Put(byContent(keyID, tool, raw), runID, 1)
}

func byContent(keyID, tool string, raw json.RawMessage) expectedCall {
	parsed, _ := arguments.Parse(raw) // a call with malformed arguments is refused, whichever run it is in
	return expectedCall{keyID: keyID, tool: tool, argumentsHash: parsed.SHA256}
}

// runOf returns the run of the conversation that an MCP call is part of, or "" if that is not known. Codex names its
// session in the call, Claude Code names its hook's tool use, and opencode's call is recognized by its content.
func (c conversations) runOf(request *mcpserver.Request) string {
	session, _ := request.Meta["sessionId"].(string)
	if session != "" && ident.RequireInPath("run_id", session) == nil {
		return session
	}
	keyID := request.HTTP.KeyID
	toolUseID, _ := request.Meta["claudecode/toolUseId"].(string)
	if run, found := c.runs.Get(expectedCall{keyID: keyID, toolUseID: toolUseID}); found {
		return run
	}
	run, _ := c.runs.Get(byContent(keyID, request.Name, request.Arguments))
	return run
}
