package gateway

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
)

// A hook's word on an MCP call is kept for long enough that the user can answer the client's own permission prompt.
const announcementMemory, maxAnnouncements = time.Hour, 100_000

// conversations finds the run of an MCP call that does not name one. A client's hook comes before each such call,
// and does name its conversation.
type conversations struct {
	runs *ttlcache.Map[announcement, string]
}

// announcement identifies a key's MCP call: by the client's id for it or, since opencode sends none, by its content.
type announcement struct {
	keyID, toolUseID string
	tool             string
	arguments        [32]byte
}

func newConversations() conversations {
	return conversations{ttlcache.New[announcement, string](announcementMemory, maxAnnouncements)}
}

func byContent(keyID, tool string, raw json.RawMessage) announcement {
	parsed, _ := arguments.Parse(raw) // a call with malformed arguments is refused, whichever run it is in
	return announcement{keyID: keyID, tool: tool, arguments: parsed.SHA256}
}

// announce notes the run of a call that is about to come to /mcp.
func (c conversations) announce(keyID, toolUseID, tool string, raw json.RawMessage, runID string) {
	c.runs.Put(announcement{keyID: keyID, toolUseID: toolUseID}, runID, 1)
	c.runs.Put(byContent(keyID, tool, raw), runID, 1)
}

// runOf returns the run of the conversation that an MCP request is part of, or "" if that is not known.
func (c conversations) runOf(request *mcpserver.Request) string {
	keyID := request.Visit.KeyID
	if session, _ := request.Meta["sessionId"].(string); session != "" && ident.RequireInPath("run_id", session) == nil { // from Codex
		return session
	}
	toolUseID, _ := request.Meta["claudecode/toolUseId"].(string)
	if run, found := c.runs.Get(announcement{keyID: keyID, toolUseID: toolUseID}); found {
		return run
	}
	run, _ := c.runs.Get(byContent(keyID, request.Name, request.Arguments))
	return run
}

// join returns the run of an MCP request. The header Remit-Run-Id wins over the conversation, and that over the run of the connection.
func (c conversations) join(request *mcpserver.Request, connectionRun string) string {
	return cmp.Or(request.Visit.Header.Get("Remit-Run-Id"), c.runOf(request), connectionRun)
}
