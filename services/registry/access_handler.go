package registry

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// access judges outside the lock, so that a long answer delays no change of a key or a freeze.
func (r *registry) access(ctx context.Context, by commands.By[commands.AccessQuestion]) (api.Access, error) {
	request, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (*accessRequest, error) {
		return s.prepareAccess(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.Access{}, err
	}
	return request.answer()
}
