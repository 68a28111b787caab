package registry

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// observeMetricsInterval is how often the metrics of observing are updated from the state.
const observeMetricsInterval = time.Second

// exportObserving keeps the metrics of observing up to date until the context ends. It then clears them, so that only the
// active instance reports any.
func (r *registry) exportObserving(ctx context.Context) error {
	defer telemetry.ObserveEntries.Reset()
	defer telemetry.ObserveSecondsLeft.Reset()
	ticks := time.Tick(observeMetricsInterval)
	for {
		_ = r.Peek(func(s *state, now time.Time) error {
			active := s.Policy.Observing("", now)
			telemetry.ObserveEntries.WithLabelValues().Set(float64(len(active)))
			if len(active) == 0 {
				telemetry.ObserveSecondsLeft.Reset()
			} else {
				telemetry.ObserveSecondsLeft.WithLabelValues().Set(active[0].Until.Sub(now).Seconds())
			}
			return nil
		})
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
