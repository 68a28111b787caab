package registry

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (r *registry) observe(ctx context.Context, by commands.By[api.ObserveRequest]) (api.Observed, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Observed, error) {
		return s.observe(by.KeyID, by.Input, now)
	})
}

func (r *registry) endObserving(ctx context.Context, by commands.By[commands.ObserveTarget]) (api.Observed, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Observed, error) {
		return s.endObserving(by.KeyID, by.Input, now)
	})
}
