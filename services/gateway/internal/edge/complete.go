package edge

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// completeTimeout is how long the gateway tries to record what a call cost. If it fails, the full hold is charged.
	completeTimeout = 20 * time.Second
	// completeRetryDelay is the first pause between those attempts.
	completeRetryDelay = 50 * time.Millisecond
	// MaxRecordedBytes limits a text from a tool or a provider that is stored with a call, such as its error.
	MaxRecordedBytes = 4 << 10
)

// Complete reports the outcome of a call that Remit itself has made, even if the context has been cancelled.
// It retries while the ledger is overloaded or unavailable. A failure is only logged: the hold then expires, and is
// charged in full.
func (c *Client) Complete(ctx context.Context, keyID string, completion api.Completion, measured commands.Measured) {
	ctx = context.WithoutCancel(ctx)
	report := commands.CompletionReport{Completion: completion, Measured: &measured}
	send := func() error {
		_, err := SendRaw(ctx, c, keyID, commands.Complete, report)
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status < http.StatusTooManyRequests {
			return backoff.Permanent(err)
		}
		return err
	}
	retries := backoff.NewExponentialBackOff(backoff.WithInitialInterval(completeRetryDelay), backoff.WithMaxElapsedTime(completeTimeout))
	if err := backoff.Retry(send, retries); err != nil {
		slog.Warn("a call's cost could not be recorded, so its whole hold will be charged", "intent_id", completion.IntentID, "cause", err)
	}
}

// Truncate cuts a text to MaxRecordedBytes, and makes it valid UTF-8.
func Truncate(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), MaxRecordedBytes)], "\uFFFD")
}

// HasCode reports whether an error is an *api.Problem with this code.
func HasCode(err error, code api.Code) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == code
}
