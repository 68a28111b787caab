package issuer

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// keepPolling reads a rail now and then, until the context ends. It tells the operator once of each outage.
func keepPolling(ctx context.Context, rail api.Rail, interval time.Duration, poll func(context.Context) error) error {
	for failing, ticks := false, time.Tick(interval); ; {
		err := poll(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("a rail cannot be read, so its charges are not seen and its holds stay", "rail", rail, "cause", err)
		} else if err == nil && failing {
			slog.Info("a rail can be read again", "rail", rail)
		}
		failing = err != nil
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

// secret returns a rail's credential, or the *api.Problem of one that is not set.
func (i *issuer) secret(credential string) (string, error) {
	variable := policy.SecretVariable(credential, "")
	if secret := i.Getenv(variable); secret != "" {
		return secret, nil
	}
	return "", api.CodeUnavailable.Problemf("%s is not set where Remit runs", variable)
}

// rails returns the policy's rails as they are now.
func (i *issuer) rails(ctx context.Context) (rails *policy.Rails, err error) {
	if err := i.CatchUp(ctx); err != nil {
		return nil, err
	}
	err = i.Peek(func(s *state, _ time.Time) error { rails = s.Policy.Rails; return nil })
	return rails, err
}
