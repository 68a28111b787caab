package watermark

import (
	"context"
	"errors"
	"time"
)

const (
	// StaleLeaderTime is how long a NATS server may still answer for a stream that it no longer leads.
	// It gives up once it has had no quorum for ten seconds, and looks for that every ten.
	StaleLeaderTime = 25 * time.Second

	recheckInterval = 250 * time.Millisecond
)

// Confirm returns what a check of a stream returns. If the stream has several replicas, it returns a Loss
// only once the check has found one for StaleLeaderTime, since a server that is behind also lacks the newest entries.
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
