package watermark

import (
	"context"
	"errors"
	"time"
)

const (
	// StaleLeaderTime is how long a NATS server may still answer for a stream that it no longer leads. A leader steps
	// down after ten seconds without a quorum, and checks for that every ten seconds.
	StaleLeaderTime = 25 * time.Second

	recheckInterval = 250 * time.Millisecond
)

// Confirm runs a check of a stream and returns its error. For a replicated stream, it returns an error of type Loss
// only if the check keeps finding one for StaleLeaderTime, because a stale leader also lacks the newest entries.
func Confirm[Loss error](ctx context.Context, replicas int, check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if _, lost := errors.AsType[Loss](err); !lost || replicas <= 1 || time.Since(began) > StaleLeaderTime {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(recheckInterval):
		}
	}
}
