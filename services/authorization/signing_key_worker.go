package authorization

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// ensureSigningKey makes sure that there is a key to sign permits with. It retires each key whose private half is lost,
// or is sealed under a signing.key that has been replaced. It then creates a key if none is current.
func (a *authorization) ensureSigningKey(ctx context.Context) error {
	var current *events.SigningKeyCreated
	unretired, err := runner.Read(ctx, a.Runner, func(s *state, _ time.Time) ([]*events.SigningKeyCreated, error) {
		current = s.signingKeys.Current()
		return s.signingKeys.Valid(), nil
	})
	if err != nil {
		return err
	}
	var changes []events.Data
	for _, key := range unretired {
		usable, err := a.signer.IsUsable(ctx, key)
		if err != nil {
			return err
		}
		if !usable {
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

// replaceRetiredKey is a worker that creates a new key whenever the state has retired the current one on its own, as it
// does after the log has lost commits.
func (a *authorization) replaceRetiredKey(ctx context.Context) error {
	for ctx.Err() == nil {
		err := a.Until(ctx, func(s *state) bool { return s.signingKeys.Current() == nil })
		if err != nil {
			time.Sleep(rebuildPollInterval)
			continue
		}
		if err := a.ensureSigningKey(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("there is no key to sign permits with, and a new one could not be created", "cause", err)
			time.Sleep(time.Second)
		}
	}
	return nil
}
