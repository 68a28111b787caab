package edge

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// sessionHeaders carry the id of a client's conversation: Claude Code's, Codex's in two spellings, and opencode's.
var sessionHeaders = []string{"X-Claude-Code-Session-Id", "Session-Id", "Session_id", "X-Session-Id"}

// Caller returns an intent that says only who is calling, and in which run. It serves calls that arrive in another
// protocol than Remit's own, where only headers can say that. The sessionID is that protocol's own id for the
// conversation, or "".
func (r *Registry) Caller(header http.Header, keyID, sessionID string) commands.TracedIntent {
	caller := readCaller(header)
	// If the key cannot be looked up just now, nothing is lost: authorization applies the key's run in any case.
	switch key := r.key(keyID); {
	case key != nil && key.RunID != "":
		caller.RunID = key.RunID
	case key != nil && key.IsDelegated():
		// A sub-agent that names no run shares the one that its top key had by default when it was created. Its own
		// session is no run of its parent's.
		caller.RunID = chooseRun(header, key.Top().KeyID, "", key.BranchCreatedAt())
	default:
		caller.RunID = chooseRun(header, keyID, sessionID, r.Now())
	}
	return caller
}

// readCaller reads the names that a caller asserts in headers.
func readCaller(header http.Header) commands.TracedIntent {
	agent, version, _ := strings.Cut(header.Get("Remit-Agent"), "@")
	return commands.TracedIntent{
		TraceID: TraceID(header.Get("Traceparent")),
		Intent: api.Intent{
			User:          header.Get("Remit-User"),
			Customer:      header.Get("Remit-Customer"),
			Workspace:     header.Get("Remit-Workspace"),
			Agent:         api.Agent{ID: agent, Version: version},
			PromptVersion: header.Get("Remit-Prompt-Version"),
			Model:         header.Get("Remit-Model"),
		},
	}
}

// chooseRun returns the run of a call whose key is not bound to one. The header Remit-Run-Id comes first, then a
// client's session header, then the protocol's session. A key's calls that have none of these share one run an hour.
func chooseRun(header http.Header, keyID, sessionID string, now time.Time) string {
	run := header.Get("Remit-Run-Id")
	for _, name := range sessionHeaders {
		run = cmp.Or(run, header.Get(name))
	}
	return cmp.Or(run, sessionID, keyID+"-"+now.Format("2006-01-02T15"))
}
