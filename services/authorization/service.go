package authorization

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/journal"
	"github.com/remit-gateway/remit/internal/keyring"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/scope"
	"github.com/remit-gateway/remit/internal/service"
)

// Settings is what operators can tune.
type Settings struct {
	// RetryWindow is how long an intent is remembered after it has closed.
	RetryWindow time.Duration
	// MaxIntents bounds the intents that are remembered.
	MaxIntents int
}

// Config is what authorization needs.
type Config struct {
	service.Platform
	Settings
	Digester    *keyring.Digester
	SigningKeys *payloads.Store
}

type authorization struct {
	Config
	*runner.Runner[*state]
	signers *signers
}

// New returns the service.
func New(config Config) service.Service {
	return &authorization{config, runner.New(config.Log, runner.Config[*state]{
		Service: events.Authorization, Follows: journal.Everything, Clock: config.Clock,
		New: func() *state { return newState(config.Settings) },
	}), &signers{store: config.SigningKeys}}
}

func (a *authorization) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: a.Runner, Prepare: a.ensureSigningKey, Routes: []bus.Route{
		commands.Decide.Handle(a.decide), commands.GetDecision.Handle(a.getDecision),
		commands.GetJWKS.Handle(a.getJWKS), commands.RotateSigningKey.Handle(a.rotateSigningKey),
	}}.Run(ctx, a.Bus, started)
}

// errStale means that an attempt must be made again, once the state has caught up with the log.
var errStale = errors.New("the state may be behind the log")

// decide first tries without catching up, which is safe for a new intent: a judgement by a stale registry is void.
func (a *authorization) decide(ctx context.Context, by commands.By[commands.TracedIntent]) (api.Decision, error) {
	request, err := parseRequest(by.Input)
	if err != nil {
		return api.Decision{}, err
	}
	for fresh := false; ; fresh = true {
		decision, err := a.attempt(ctx, by.KeyID, request, fresh)
		if !errors.Is(err, errStale) {
			return decision, err
		}
		if err := a.CatchUp(ctx); err != nil {
			return api.Decision{}, err
		}
	}
}

func (a *authorization) attempt(ctx context.Context, keyID string, request *request, fresh bool) (api.Decision, error) {
	var key *catalog.Key
	var registry catalog.Snapshot
	if err := a.Peek(func(s *state, now time.Time) (err error) {
		key, err = s.Usable(keyID, now)
		registry = s.Snapshot
		if !fresh && (err != nil || s.remembered(events.IntentKey{KeyID: keyID, IntentID: request.IntentID}, now) != nil) {
			return errStale
		}
		return err
	}); err != nil {
		return api.Decision{}, err
	}

	// Rules on arguments can be slow, so they run on the snapshot, outside the runner's lock.
	call := request.call(key, registry.Version, a.Digester.Digest(key.Tenant, request.arguments.SHA256))
	denied := judge(registry, key, call, request.arguments.Values)

	replayed := false
	found, err := a.await(ctx, call.IntentKey, func(s *state, now time.Time) ([]events.Data, error) {
		call.CallID = ident.NewAt("call_", now)
		judgement, err := s.admit(*call, denied, now)
		replayed = judgement == nil
		return judgement, err
	})
	if err != nil {
		return api.Decision{}, err
	} else if found.stage == void {
		return api.Decision{}, errStale
	}
	return a.sign(ctx, &found, replayed)
}

var errNoIntent = api.CodeNotFound.Problemf("this key has no decided intent with this id, or its retry window has passed")

func (a *authorization) getDecision(ctx context.Context, by commands.By[string]) (api.Decision, error) {
	if err := a.CatchUp(ctx); err != nil {
		return api.Decision{}, err
	}
	key := events.IntentKey{KeyID: by.KeyID, IntentID: by.Input}
	found, err := a.await(ctx, key, func(s *state, now time.Time) ([]events.Data, error) {
		_, err := s.Usable(by.KeyID, now)
		if err == nil && s.remembered(key, now) == nil {
			err = errNoIntent
		}
		return nil, err
	})
	if err != nil {
		return api.Decision{}, err
	} else if found.stage == void {
		return api.Decision{}, errNoIntent
	}
	return a.sign(ctx, &found, true)
}

// await runs a rule, and waits until the log holds the intent's answer.
func (a *authorization) await(ctx context.Context, key events.IntentKey, rule runner.Decide[*state]) (found answer, err error) {
	err = a.DoUntil(ctx, rule, func(s *state) (ready bool) {
		found, ready = s.answer(key)
		return ready
	})
	return found, err
}

func (a *authorization) sign(ctx context.Context, found *answer, replayed bool) (api.Decision, error) {
	decision := found.decision()
	decision.Replayed = replayed
	if !found.hasPermit() {
		return decision, nil
	}
	hash, err := a.Digester.Hash(found.call.Tenant, found.call.ArgumentsDigest)
	if err == nil {
		decision.Permit, err = a.signers.sign(ctx, found.signingKey, found.permit(hex.EncodeToString(hash)))
	}
	return decision, err
}

func (a *authorization) getJWKS(ctx context.Context, _ commands.By[commands.None]) (api.JWKS, error) {
	return runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (api.JWKS, error) { return s.jwks(), nil })
}

func (a *authorization) rotateSigningKey(ctx context.Context, by commands.By[commands.None]) (api.JWKS, error) {
	operator, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
		return s.Authorize(by.KeyID, catalog.Need{Scope: scope.AdminKeys, Global: true}, now)
	})
	if err != nil {
		return api.JWKS{}, err
	}
	if err := a.createSigningKey(ctx, operator.Actor()); err != nil {
		return api.JWKS{}, err
	}
	return a.getJWKS(ctx, by)
}

// ensureSigningKey makes the first key, or a new one if the private half of the current one has been lost.
func (a *authorization) ensureSigningKey(ctx context.Context) error {
	current, err := runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (*events.SigningKeyCreated, error) { return s.signingKey(), nil })
	if err == nil && current != nil {
		_, err = a.signers.open(ctx, current)
	}
	if (err == nil && current == nil) || errors.Is(err, payloads.ErrGone) {
		return a.createSigningKey(ctx, events.Actor{})
	}
	return err
}

func (a *authorization) createSigningKey(ctx context.Context, by events.Actor) error {
	created, err := a.signers.create(ctx, by)
	if err != nil {
		return err
	}
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return []events.Data{created}, nil })
}
