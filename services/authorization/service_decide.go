package authorization

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/runner"
)

// errStale means that an attempt must be made again, once the state has caught up with the log.
var errStale = errors.New("the state may be behind the log")

var errPolicyChanged = api.CodePolicyChanged.Problemf("the policy has changed since the request was read")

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
		if registry = s.Snapshot; err == nil && request.Proxied != nil && request.Proxied.PolicyVersion != registry.PolicyVersion {
			err = errPolicyChanged
		}
		if !fresh && (err != nil || s.remembered(events.IntentKey{KeyID: keyID, IntentID: request.IntentID}, now) != nil) {
			return errStale
		}
		return err
	}); err != nil {
		return api.Decision{}, err
	}

	// Rules on arguments can be slow, so they run on the snapshot, outside the runner's lock.
	digest := func(hash [32]byte) string { return a.Digester.Digest(key.Tenant, hash) }
	call := request.call(key, registry.Version, digest(request.arguments.SHA256))
	judged := judge(registry, key, call, request, digest)

	replayed := false
	found, err := a.await(ctx, call.IntentKey, func(s *state, now time.Time) ([]events.Data, error) {
		call.CallID = ident.NewAt("call_", now)
		recorded, err := s.admit(*call, judged, now)
		replayed = recorded == nil
		return recorded, err
	})
	switch {
	case err != nil:
		return api.Decision{}, err
	case found.stage == void:
		return api.Decision{}, errStale
	case found.needsArguments() && found.argumentsRef == "":
		if err := a.keepArguments(ctx, &found, request.Arguments); err != nil {
			return api.Decision{}, err
		}
	}
	return a.respond(ctx, &found, request, replayed)
}

var errNoIntent = api.CodeNotFound.Problemf("this key has no decided intent with this id, or its retry window has passed; send the intent again")

// getDecision is decide for a caller that does not send the intent again: if its arguments are needed, they were kept.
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
	switch {
	case err != nil:
		return api.Decision{}, err
	case found.call != nil && !found.stale && (found.stage == pending || !found.needsArguments()):
		return a.respond(ctx, &found, nil, true)
	case found.argumentsRef == "":
		return api.Decision{}, errNoIntent
	}
	arguments, err := a.Payloads.Get(ctx, found.argumentsRef, payloads.Arguments, found.call.CallID)
	if errors.Is(err, payloads.ErrGone) {
		return api.Decision{}, errNoIntent
	} else if err != nil {
		return api.Decision{}, err
	}
	return a.decide(ctx, commands.By[commands.TracedIntent]{KeyID: by.KeyID, Input: recall(found.call, arguments)})
}

// await runs a rule, and waits until the log holds the intent's answer.
func (a *authorization) await(ctx context.Context, key events.IntentKey, rule runner.Decide[*state]) (found answer, err error) {
	err = a.DoUntil(ctx, rule, func(s *state) (ready bool) {
		found, ready = s.answer(key)
		return ready
	})
	return found, err
}

// respond signs the permit, if there is one. The request may be nil unless the answer needs its arguments.
func (a *authorization) respond(ctx context.Context, found *answer, request *request, replayed bool) (api.Decision, error) {
	decision := found.decision(a.Now())
	decision.Replayed = replayed
	if !found.hasPermit() || found.call.Metering.ByRemit {
		return decision, nil
	}
	digest := found.call.ArgumentsDigest
	if found.reduction != nil {
		digest = found.reduction.ArgumentsDigest
		decision.Arguments, _ = lower(request, found.reduction.Ceilings) // as it did when the call was judged
	}
	hash, err := a.Digester.Hash(found.call.Tenant, digest)
	if err == nil {
		decision.Permit, err = a.signers.sign(ctx, found.signingKey, found.permit(hex.EncodeToString(hash)))
	}
	return decision, err
}
