package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// These are for every call that comes in another protocol than Remit's own.

// reportPatience is how long the gateway tries to record what a call cost. After that its whole hold is charged.
const reportPatience = 20 * time.Second

// sessionHeaders carry the id of a client's conversation: Claude Code's, Codex's in two spellings, and opencode's.
var sessionHeaders = []string{"X-Claude-Code-Session-Id", "Session-Id", "Session_id", "X-Session-Id"}

// runOf chooses a call's run. The session is the id that the protocol itself gives the conversation, or "".
// A call that names no run shares one with the other such calls of its key in that hour.
func (g *gateway) runOf(header http.Header, keyID, session string) string {
	var bound string
	_ = g.Peek(func(registry *catalog.Catalog, _ time.Time) error { // authorization applies the key's run in any case
		if key := registry.Key(keyID); key != nil {
			bound = key.RunID
		}
		return nil
	})
	run := cmp.Or(bound, header.Get("Remit-Run-Id"))
	for _, name := range sessionHeaders {
		run = cmp.Or(run, header.Get(name))
	}
	return cmp.Or(run, session, keyID+"-"+g.Now().Format("2006-01-02T15"))
}

// callerOf reads from headers what an intent would say of who is asking.
func (g *gateway) callerOf(header http.Header, keyID, session string) commands.TracedIntent {
	agent, version, _ := strings.Cut(header.Get("Remit-Agent"), "@")
	return commands.TracedIntent{TraceID: traceID(header.Get("Traceparent")), Intent: api.Intent{
		RunID: g.runOf(header, keyID, session),
		User:  header.Get("Remit-User"), Customer: header.Get("Remit-Customer"), Workspace: header.Get("Remit-Workspace"),
		Agent: api.Agent{ID: agent, Version: version}, PromptVersion: header.Get("Remit-Prompt-Version"), Model: header.Get("Remit-Model"),
	}}
}

// report completes a call that Remit has made, also if its caller has gone.
func (g *gateway) report(ctx context.Context, keyID string, completion api.Completion, measured commands.Measured) {
	if err := backoff.Retry(func() error {
		_, err := askRaw(context.WithoutCancel(ctx), g, keyID, commands.Complete, commands.Report{Completion: completion, Measured: &measured})
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status < http.StatusTooManyRequests {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(reportPatience))); err != nil {
		slog.Warn("a call's cost could not be recorded, so its whole hold will be charged", "intent_id", completion.IntentID, "cause", err)
	}
}
