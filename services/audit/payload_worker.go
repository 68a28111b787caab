package audit

import (
	"context"
	"log/slog"
	"time"
)

// sweepInterval is how often expired payloads are destroyed, and so how long their encryption key can outlive its period.
const sweepInterval = time.Minute

// sweepPayloads destroys expired payloads until the context ends. After a failure it tries again at the next interval.
func (a *audit) sweepPayloads(ctx context.Context) error {
	ticks := time.Tick(sweepInterval)
	for {
		if err := a.Payloads.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("payloads past their lifetime could not be destroyed yet", "cause", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
