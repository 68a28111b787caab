package registry

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func newCredentials(secret string) credentials {
	return credentials{keyID: ident.New("key_"), secretSHA256: ident.HashSecret(secret)}
}

// adoptRoot makes Config.RootSecret the root key. It runs each time that this instance becomes active, before any
// command.
func (r *registry) adoptRoot(ctx context.Context) error {
	var replaces bool
	err := r.Do(ctx, func(s *state, now time.Time) (_ []events.Data, err error) {
		replaces, err = s.checkRootFile(r.RootFile, r.RootSecret)
		if err != nil {
			return nil, err
		}
		return s.adoptRoot(newCredentials(r.RootSecret), now)
	})
	if err == nil && replaces {
		slog.Warn("the root key's file is new, so the earlier root key is revoked", "file", r.RootFile)
	}
	return err
}

// createKey creates a key. Its answer is the only place where the secret appears, since the log holds only its hash.
func (r *registry) createKey(ctx context.Context, by commands.By[api.KeyRequest]) (api.NewKey, error) {
	secret := ident.NewSecret()
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.NewKey, error) {
		created, err := s.createKey(by.KeyID, by.Input, newCredentials(secret), now)
		if err != nil {
			return nil, api.NewKey{}, err
		}
		key := catalog.Key{KeyCreated: created, CreatedAt: now}
		return []events.Data{created}, api.NewKey{Key: key.Describe(now), Secret: secret}, nil
	})
}

func (r *registry) issueKey(ctx context.Context, by commands.By[commands.KeyIssue]) (api.Key, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Key, error) {
		return s.issueKey(by.Input, now)
	})
}

func (r *registry) admitToConsole(ctx context.Context, by commands.By[commands.ConsoleVisitor]) (commands.ConsoleAccess, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, commands.ConsoleAccess, error) {
		return s.admitToConsole(by.Input, now)
	})
}

func (r *registry) listKeys(ctx context.Context, by commands.By[commands.KeyFilter]) (api.List[api.Key], error) {
	return runner.Read(ctx, r.Runner, func(s *state, now time.Time) (api.List[api.Key], error) {
		return s.listKeys(by.KeyID, by.Input, now)
	})
}

func (r *registry) delegate(ctx context.Context, by commands.By[commands.Delegation]) (api.Key, error) {
	creds := credentials{keyID: by.Input.KeyID, secretSHA256: by.Input.SecretSHA256}
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Key, error) {
		return s.delegate(by.KeyID, by.Input.DelegationRequest, creds, now)
	})
}

func (r *registry) listDelegations(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Key], error) {
	return runner.Read(ctx, r.Runner, func(s *state, now time.Time) (api.List[api.Key], error) {
		return s.listDelegations(by.KeyID, by.Input, now)
	})
}

// revokeKey revokes a key and its descendants, which takes several commits if there are very many. If it is
// interrupted, sending the command again revokes the rest.
func (r *registry) revokeKey(ctx context.Context, by commands.By[catalog.Revocation]) (api.Revocation, error) {
	progress, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, *revocation, error) {
		return s.revokeKey(by.KeyID, by.Input, now)
	})
	for err == nil && len(progress.remaining) > 0 {
		err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.revokeMore(progress, now), nil })
	}
	if err != nil {
		return api.Revocation{}, err
	}
	return progress.answer, nil
}

// revokeUser revokes all of a user's keys, in steps as revokeKey does.
func (r *registry) revokeUser(ctx context.Context, by commands.By[catalog.Revocation]) (api.UserRevocation, error) {
	progress, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, *userRevocation, error) {
		return s.revokeUser(by.KeyID, by.Input, now)
	})
	for err == nil && !progress.isDone {
		err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
			return s.revokeKeysOfUser(progress, s.Version, now), nil
		})
	}
	if err != nil {
		return api.UserRevocation{}, err
	}
	return progress.answer, nil
}

func (r *registry) confirmKey(ctx context.Context, by commands.By[string]) (api.Key, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Key, error) {
		return s.confirmKey(by.KeyID, by.Input, now)
	})
}

func (r *registry) signOut(ctx context.Context, by commands.By[api.SignOut]) (api.SignOut, error) {
	return by.Input, r.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.signOut(by.KeyID, by.Input, now) })
}
