package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

var (
	// needAudit admits any key with admin:audit. A key that belongs to a tenant then sees only that tenant.
	needAudit = catalog.Need{Scope: scope.AdminAudit}
	// needGlobalAudit admits a key with admin:audit only if it belongs to no tenant.
	needGlobalAudit = catalog.Need{Scope: scope.AdminAudit, Global: true}
)

// checkpoint returns a checkpoint that covers everything so far, and signs one if necessary.
func (a *audit) checkpoint(ctx context.Context, by commands.By[commands.None]) (commands.SignedCheckpoint, error) {
	return runner.Change(ctx, a.Runner, func(s *state, now time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		if _, err := s.Authorize(by.KeyID, needGlobalAudit, now); err != nil {
			return nil, commands.SignedCheckpoint{}, err
		}
		return s.checkpoint()
	})
}

// getLogKey returns the keys that verify checkpoints. They are public, so it authorizes nobody.
func (a *audit) getLogKey(context.Context, commands.By[commands.None]) (key api.LogKey, err error) {
	err = a.Peek(func(s *state, _ time.Time) error {
		key = api.LogKey{VerifierKey: a.Keys.Newest, EarlierKeys: s.verifier.Handovers().EarlierKeys()}
		return nil
	})
	return key, err
}

// getProjection says how far the projection has come, and how far it has to go.
func (a *audit) getProjection(ctx context.Context, by commands.By[commands.None]) (api.Projection, error) {
	logPosition, err := a.authorizedLogPosition(ctx, by.KeyID)
	if err != nil {
		return api.Projection{}, err
	}
	position, err := a.projector.Position()
	return api.Projection{Position: position, LogPosition: logPosition}, err
}

// rebuild returns once ClickHouse has been emptied. The projection then fills it in the background.
func (a *audit) rebuild(ctx context.Context, by commands.By[commands.None]) (api.Projection, error) {
	logPosition, err := a.authorizedLogPosition(ctx, by.KeyID)
	if err != nil {
		return api.Projection{}, err
	}
	return api.Projection{LogPosition: logPosition}, a.projector.Rebuild(ctx)
}

// authorizedLogPosition checks that a key may audit all tenants, and returns the position at which the projection is up
// to date.
func (a *audit) authorizedLogPosition(ctx context.Context, keyID string) (uint64, error) {
	return runner.Read(ctx, a.Runner, func(s *state, now time.Time) (uint64, error) {
		_, err := s.Authorize(keyID, needGlobalAudit, now)
		return s.lastActivity, err
	})
}

// getFailures answers from the state, so it works while ClickHouse is down.
func (a *audit) getFailures(ctx context.Context, by commands.By[commands.None]) (api.FailedDeliveries, error) {
	return runner.Read(ctx, a.Runner, func(s *state, now time.Time) (api.FailedDeliveries, error) {
		_, err := s.Authorize(by.KeyID, needGlobalAudit, now)
		return s.failedDeliveries, err
	})
}
