package authorization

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
	manageSigningKeys = catalog.Need{Scope: scope.AdminKeys, Global: true}
	errNoSigningKey   = api.CodeNotFound.Problemf("no signing key has this id; `remit signing-key list` shows them")
)

func (a *authorization) getJWKS(ctx context.Context, _ commands.By[commands.None]) (api.JWKS, error) {
	return runner.Read(ctx, a.Runner, func(s *state, _ time.Time) (api.JWKS, error) { return s.signingKeys.JWKS(), nil })
}

// rotateSigningKey creates a key that signs all new permits. Earlier keys stay valid until they are retired.
func (a *authorization) rotateSigningKey(ctx context.Context, by commands.By[commands.None]) (api.JWKS, error) {
	operator, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
		return s.Authorize(by.KeyID, manageSigningKeys, now)
	})
	if err != nil {
		return api.JWKS{}, err
	}
	if err := a.createSigningKey(ctx, operator.Actor()); err != nil {
		return api.JWKS{}, err
	}
	return a.getJWKS(ctx, by)
}

// retireSigningKey retires a key, and does nothing if it is retired already. The current key is replaced first, so that
// there is always a key to sign with. A key never becomes current again, so one that was not current when the state was
// read needs no replacement.
func (a *authorization) retireSigningKey(ctx context.Context, by commands.By[string]) (api.JWKS, error) {
	var isCurrent bool
	retired, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (*events.SigningKeyRetired, error) {
		operator, err := s.Authorize(by.KeyID, manageSigningKeys, now)
		if err != nil || s.signingKeys.IsRetired(by.Input) {
			return nil, err
		}
		key := s.signingKeys.Find(by.Input)
		if key == nil {
			return nil, errNoSigningKey
		}
		isCurrent = key.KeyID == s.signingKeys.Latest().KeyID
		return &events.SigningKeyRetired{By: operator.Actor(), KeyID: key.KeyID}, nil
	})
	if err != nil {
		return api.JWKS{}, err
	}
	if isCurrent {
		if err := a.createSigningKey(ctx, retired.By); err != nil {
			return api.JWKS{}, err
		}
	}
	if retired != nil {
		if err := a.record(ctx, retired); err != nil {
			return api.JWKS{}, err
		}
	}
	return a.getJWKS(ctx, commands.By[commands.None]{})
}

func (a *authorization) createSigningKey(ctx context.Context, by events.Actor) error {
	created, err := a.signer.Create(ctx, by)
	if err != nil {
		return err
	}
	return a.record(ctx, created)
}

// record appends events that need no further check against the state.
func (a *authorization) record(ctx context.Context, changes ...events.Data) error {
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return changes, nil })
}
