package authorization

import (
	"context"
	"log/slog"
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
	return runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (api.JWKS, error) { return s.signingKeys.JWKS(), nil })
}

func (a *authorization) rotateSigningKey(ctx context.Context, by commands.By[commands.None]) (api.JWKS, error) {
	operator, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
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

// retireSigningKey replaces the current key before it retires it, so there is always a key to sign with.
// A key never becomes current again, so one that was not current at the first look needs no successor.
func (a *authorization) retireSigningKey(ctx context.Context, by commands.By[string]) (api.JWKS, error) {
	var isCurrent bool
	retired, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (*events.SigningKeyRetired, error) {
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
	if err == nil && isCurrent {
		err = a.createSigningKey(ctx, retired.By)
	}
	if err == nil && retired != nil {
		err = a.record(ctx, retired)
	}
	if err != nil {
		return api.JWKS{}, err
	}
	return a.getJWKS(ctx, commands.By[commands.None]{})
}

// ensureSigningKey retires each key whose private half is lost or is sealed under a replaced signing.key, and makes a key if none is current.
func (a *authorization) ensureSigningKey(ctx context.Context) error {
	var current *events.SigningKeyCreated
	good, err := runner.Look(ctx, a.Runner, func(s *state, _ time.Time) ([]*events.SigningKeyCreated, error) {
		current = s.signingKeys.Current()
		return s.signingKeys.Good(), nil
	})
	if err != nil {
		return err
	}
	var changes []events.Data
	for _, key := range good {
		if sound, err := a.signer.IsSound(ctx, key); err != nil {
			return err
		} else if !sound {
			changes = append(changes, &events.SigningKeyRetired{KeyID: key.KeyID})
			if key == current {
				current = nil
			}
		}
	}
	if current == nil {
		created, err := a.signer.Create(ctx, events.Actor{})
		if err != nil {
			return err
		}
		changes = append(changes, created)
	}
	return a.record(ctx, changes...)
}

// replaceRetiredKey makes a new key whenever the state has retired the current one by itself.
func (a *authorization) replaceRetiredKey(ctx context.Context) error {
	for ctx.Err() == nil {
		err := a.Until(ctx, func(s *state) bool { return s.signingKeys.Current() == nil })
		if err != nil {
			time.Sleep(50 * time.Millisecond) // the state is being rebuilt
			continue
		}
		if err := a.ensureSigningKey(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("no key signs permits, and a new one could not be made", "cause", err)
			time.Sleep(time.Second)
		}
	}
	return nil
}

func (a *authorization) createSigningKey(ctx context.Context, by events.Actor) error {
	created, err := a.signer.Create(ctx, by)
	if err != nil {
		return err
	}
	return a.record(ctx, created)
}

func (a *authorization) record(ctx context.Context, changes ...events.Data) error {
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return changes, nil })
}
