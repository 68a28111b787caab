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
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// reasonLifetime is how long a freeze's reason is kept.
const reasonLifetime = 400 * 24 * time.Hour

// Config is what the registry needs.
type Config struct {
	service.Platform
	// RootSecret becomes the root key, unless it already is.
	RootSecret string
	// RootFile is where it was read, for an error to name.
	RootFile string
}

type registry struct {
	Config
	*runner.Runner[*state]
}

// New returns the service.
func New(config Config) service.Service {
	return &registry{config, service.NewRunner(config.Platform, events.Registry, newState)}
}

func (r *registry) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: r.Runner, Prepare: r.adoptRoot, Routes: []bus.Route{
		commands.ApplyPolicy.Handle(r.applyPolicy), commands.GetPolicy.Handle(r.getPolicy),
		commands.CreateKey.Handle(r.createKey), commands.ListKeys.Handle(r.listKeys), commands.RevokeKey.Handle(r.revokeKey),
		commands.ConfirmKey.Handle(r.confirmKey), commands.SignOut.Handle(r.signOut),
		commands.Freeze.Handle(r.freeze), commands.ListFreezes.Handle(r.listFreezes), commands.Unfreeze.Handle(r.unfreeze),
	}}.Run(ctx, r.Platform, started)
}

func newCredentials(secret string) credentials {
	return credentials{keyID: ident.New("key_"), secretSHA256: ident.HashSecret(secret)}
}

func (r *registry) adoptRoot(ctx context.Context) error {
	var replaces bool
	err := r.Do(ctx, func(s *state, now time.Time) (_ []events.Data, err error) {
		if replaces, err = s.checkRootFile(r.RootFile, r.RootSecret); err != nil {
			return nil, err
		}
		return s.adoptRoot(newCredentials(r.RootSecret), now)
	})
	if err == nil && replaces {
		slog.Warn("the root key's file is new, so the earlier root key is revoked", "file", r.RootFile)
	}
	return err
}

func (r *registry) applyPolicy(ctx context.Context, by commands.By[commands.PolicyChange]) (api.Applied, error) {
	authorize := func(s *state, now time.Time) (*catalog.Key, error) { return s.Authorize(by.KeyID, managePolicy, now) }
	if _, err := runner.Look(ctx, r.Runner, authorize); err != nil {
		return api.Applied{}, err
	}
	proposed, err := propose(by.Input, r.Bus.Members.HasCredential)
	if err != nil {
		return api.Applied{}, err
	}
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Applied, error) {
		return s.apply(by.KeyID, proposed, now)
	})
}

func (r *registry) getPolicy(ctx context.Context, by commands.By[commands.PolicyVersion]) (api.Policy, error) {
	var bindings []api.Binding
	snapshot, err := runner.Look(ctx, r.Runner, func(s *state, now time.Time) (catalog.Snapshot, error) {
		if by.Input.Version == nil {
			bindings = s.bindings
		}
		_, err := s.Authorize(by.KeyID, managePolicy, now)
		return s.Snapshot, err
	})
	switch version := by.Input.Version; {
	case err != nil || version == nil:
	case *version > snapshot.Version:
		err = api.CodeNotFound.Problemf("the latest registry version is %d", snapshot.Version)
	case *version < snapshot.PolicyVersion:
		snapshot, err = r.policyAt(ctx, *version)
	}
	if err != nil {
		return api.Policy{}, err
	}
	stored, err := snapshot.Policy.Document.JSON()
	return api.Policy{RegistryVersion: snapshot.PolicyVersion, Policy: stored, Bindings: bindings}, err
}

// policyAt reads the policy of an old version from the log.
func (r *registry) policyAt(ctx context.Context, version uint64) (catalog.Snapshot, error) {
	past := catalog.New()
	stored, err := runner.Look(ctx, r.Runner, func(s *state, _ time.Time) (storedPolicy, error) { return s.history.inForceAt(version), nil })
	if err == nil {
		err = r.Log.ReadAt(ctx, stored.positions, func(commit *events.Commit) error { return stored.restore(past, commit) })
	}
	return past.Snapshot, err
}

func (r *registry) createKey(ctx context.Context, by commands.By[api.KeyRequest]) (api.NewKey, error) {
	secret := ident.NewSecret()
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.NewKey, error) {
		created, err := s.createKey(by.KeyID, by.Input, newCredentials(secret), now)
		if err != nil {
			return nil, api.NewKey{}, err
		}
		return []events.Data{created}, api.NewKey{Key: (&catalog.Key{KeyCreated: created, CreatedAt: now}).Describe(now), Secret: secret}, nil
	})
}

func (r *registry) listKeys(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Key], error) {
	return runner.Look(ctx, r.Runner, func(s *state, now time.Time) (api.List[api.Key], error) {
		return s.listKeys(by.KeyID, by.Input, now)
	})
}

// revokeKey takes several commits for a key with very many descendants. If it is cut short, asking again ends the rest.
func (r *registry) revokeKey(ctx context.Context, by commands.By[catalog.Revocation]) (api.Revocation, error) {
	begun, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, *revocation, error) {
		return s.revokeKey(by.KeyID, by.Input, now)
	})
	for err == nil && len(begun.left) > 0 {
		err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.revokeMore(begun, now), nil })
	}
	if err != nil {
		return api.Revocation{}, err
	}
	return begun.answer, nil
}

func (r *registry) confirmKey(ctx context.Context, by commands.By[string]) (api.Key, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Key, error) {
		return s.confirmKey(by.KeyID, by.Input, now)
	})
}

func (r *registry) signOut(ctx context.Context, by commands.By[api.SignOut]) (api.SignOut, error) {
	return by.Input, r.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.signOut(by.KeyID, by.Input, now) })
}

// freeze decides twice: first so that a refused freeze stores no reason, and then for the record.
func (r *registry) freeze(ctx context.Context, by commands.By[api.FreezeRequest]) (api.Freeze, error) {
	decide := func(s *state, now time.Time) (*events.FreezeSet, error) { return s.freeze(by.KeyID, by.Input, now) }
	trial, err := runner.Look(ctx, r.Runner, decide)
	if err != nil {
		return api.Freeze{}, err
	}
	owner := payloads.Owner{Kind: payloads.FreezeReason, ID: ident.New("frz_"), Tenant: trial.Tenant, RunID: trial.RunID, User: trial.User}
	ref, err := r.Payloads.Put(ctx, owner, []byte(by.Input.Reason), reasonLifetime)
	if err != nil {
		return api.Freeze{}, err
	}
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Freeze, error) {
		set, err := decide(s, now)
		if err != nil {
			return nil, api.Freeze{}, err
		}
		set.FreezeID, set.ReasonRef = owner.ID, ref
		return []events.Data{set}, describeFreeze(&catalog.Freeze{FreezeSet: set, CreatedAt: now}, by.Input.Reason), nil
	})
}

func (r *registry) listFreezes(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Freeze], error) {
	found, err := runner.Look(ctx, r.Runner, func(s *state, now time.Time) (api.List[*catalog.Freeze], error) {
		return s.listFreezes(by.KeyID, by.Input, now)
	})
	list := api.List[api.Freeze]{NextCursor: found.NextCursor}
	for i := 0; i < len(found.Items) && err == nil; i++ {
		list.Items = append(list.Items, r.withReason(ctx, found.Items[i]))
	}
	return list, err
}

func (r *registry) unfreeze(ctx context.Context, by commands.By[string]) (api.Freeze, error) {
	lifted, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, *catalog.Freeze, error) {
		return s.unfreeze(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.Freeze{}, err
	}
	return r.withReason(ctx, lifted), nil
}

// withReason describes a freeze. One whose reason cannot be read must still be seen, and lifted.
func (r *registry) withReason(ctx context.Context, freeze *catalog.Freeze) api.Freeze {
	if freeze.By.KeyID == "" {
		return describeFreeze(freeze, "The log has lost what came last, by damage or a restore.")
	}
	reason, _ := r.Payloads.Get(ctx, freeze.ReasonRef, payloads.FreezeReason, freeze.FreezeID)
	return describeFreeze(freeze, string(reason))
}

func describeFreeze(freeze *catalog.Freeze, reason string) api.Freeze {
	return api.Freeze{
		FreezeID: freeze.FreezeID, FreezeRequest: api.FreezeRequest{FreezeTarget: freeze.FreezeTarget, Reason: reason},
		CreatedBy: freeze.By.KeyID, CreatedAt: freeze.CreatedAt,
	}
}
