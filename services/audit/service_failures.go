package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

func (a *audit) getFailures(ctx context.Context, by commands.By[commands.None]) (api.FailedDeliveries, error) {
	return runner.Look(ctx, a.Runner, func(s *state, now time.Time) (api.FailedDeliveries, error) {
		_, err := s.Authorize(by.KeyID, auditAll, now)
		return s.failed, err
	})
}

func (a *audit) countFailures(ctx context.Context) error {
	for ticks := time.Tick(time.Second); ; {
		_ = a.Peek(func(s *state, _ time.Time) error {
			telemetry.FailedDeliveries.WithLabelValues().Set(float64(s.failed.Total))
			return nil
		})
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
