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
	"github.com/remit-gateway/remit/internal/commands"
)

// These are for every call that comes in another protocol than Remit's own.

// reportPatience is how long the gateway tries to record what a call cost. After that its whole hold is charged.
const reportPatience = 20 * time.Second

// callerOf reads from headers what an intent would say of who is asking. The session is the protocol's own, or "".
func callerOf(header http.Header, keyID, session string, now time.Time) commands.TracedIntent {
	agent, version, _ := strings.Cut(header.Get("Remit-Agent"), "@")
	return commands.TracedIntent{TraceID: traceID(header.Get("Traceparent")), Intent: api.Intent{
		RunID: cmp.Or(header.Get("Remit-Run-Id"), header.Get("X-Claude-Code-Session-Id"), header.Get("Session-Id"), header.Get("Session_id"),
			session, keyID+"-"+now.Format("2006-01-02T15")),
		User: header.Get("Remit-User"), Customer: header.Get("Remit-Customer"), Workspace: header.Get("Remit-Workspace"),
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
