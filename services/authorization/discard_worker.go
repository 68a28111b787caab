package authorization

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

const (
	// maxDiscards limits the payloads that wait to be deleted. Any more are left to expire with their lifetime.
	maxDiscards = 20_000
	// discardPauseFactor limits deleting to a tenth of the payload store's time: after each deletion, the worker pauses
	// this many times as long as the deletion took.
	discardPauseFactor = 9
	// maxDiscardPause limits that pause.
	maxDiscardPause = time.Second
)

// discardedPayload identifies a payload that nothing will read again.
type discardedPayload struct {
	ref, callID string
	kind        payloads.Kind
}

// discard queues a payload for deletion. It never blocks, so it can be called under the runner's lock. The ref may be
// "".
func (a *authorization) discard(ref string, kind payloads.Kind, callID string) {
	if ref == "" {
		return
	}
	select {
	case a.discards <- discardedPayload{ref, callID, kind}:
	default:
	}
}

// deleteDiscarded is a worker that deletes the discarded payloads. It pauses between them, because the store accepts no
// new payload while it overwrites one.
func (a *authorization) deleteDiscarded(ctx context.Context) error {
	for {
		select {
		case next := <-a.discards:
			started := a.Now()
			if err := a.Payloads.Delete(ctx, next.ref, next.kind, next.callID); err != nil && ctx.Err() == nil {
				slog.Warn("could not delete a closed call's arguments; they stay until their lifetime ends",
					"call_id", next.callID, "cause", err)
			}
			time.Sleep(min(discardPauseFactor*a.Now().Sub(started), maxDiscardPause))
		case <-ctx.Done():
			return nil
		}
	}
}
