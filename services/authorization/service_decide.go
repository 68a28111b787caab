package authorization

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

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

// basis is what an attempt has seen of its intent before it is judged.
type basis struct {
	// newID is for a call that turns out to be new, and callID is the one that it is expected to have.
	newID, callID string
	// settled is true if it has a judgement that holds.
	settled bool
	logged  string
	// digest is the one that it was recorded with, under whose key a retry is compared.
	digest string
}

func (a *authorization) attempt(ctx context.Context, keyID string, request *request, fresh bool) (api.Decision, error) {
	h, seen := &hearing{request: request}, basis{}
	h.digest = func(hash [32]byte) string { return a.Digester.Digest(h.key.Tenant, hash) }
	onlyAsks := request.Proxied != nil && request.Proxied.OnlyAsks
	if err := a.Peek(func(s *state, now time.Time) (err error) {
		h.key, err = s.Usable(keyID, now)
		if h.Snapshot = s.Snapshot; err == nil && request.Proxied != nil && !onlyAsks && request.Proxied.PolicyVersion != s.PolicyVersion {
			err = errPolicyChanged
		}
		if err == nil && request.Repeats.Join {
			request = s.joining(request, h.key, a.Digester.Digests(h.key.Tenant, request.arguments.SHA256), now)
			h.request = request
		}
		known := s.remembered(events.IntentKey{KeyID: keyID, IntentID: request.IntentID}, now)
		if !fresh && (err != nil || known != nil) {
			return errStale
		}
		seen.newID = ident.NewAt("call_", now)
		if seen.callID = seen.newID; known != nil {
			seen.callID, seen.settled, seen.logged, h.edit = known.call.CallID, !s.needsJudging(known), known.logged, known.history().edit
			seen.digest = known.call.ArgumentsDigest
		}
		return err
	}); err != nil {
		return api.Decision{}, err
	}

	// Rules on arguments can be slow, so they run on the snapshot, outside the runner's lock.
	h.call = request.call(h.Snapshot, h.key, a.Digester.DigestLike(seen.digest, h.key.Tenant, request.arguments.SHA256))
	h.call.CallID = seen.callID
	var reserved reservation
	defer reserved.settle(true) // an attempt that fails may have stored as much as a refusal
	judged, err := a.hear(ctx, h, seen, &reserved)
	if err != nil {
		return api.Decision{}, err
	}

	h.call.CallID = seen.newID
	replayed := false
	found, err := a.await(ctx, h.call.IntentKey, func(s *state, now time.Time) ([]events.Data, error) {
		recorded, err := s.admit(*h.call, judged, now)
		if replayed = recorded == nil; replayed {
			a.discard(judged.loggedRef, payloads.LoggedArguments, judged.loggedFor)
		}
		return recorded, err
	})
	if err == nil && !found.isRefusal() && (!replayed || judged.loggedRef == "") {
		reserved.settle(false)
	}
	switch {
	case err != nil:
		return api.Decision{}, err
	case found.stage == void, found.canBeClaimed() && !onlyAsks:
		return api.Decision{}, errStale
	case found.needsKeeping():
		if err := a.keepArguments(ctx, &found, request); err != nil {
			return api.Decision{}, err
		}
	}
	return a.respond(ctx, &found, request, replayed || onlyAsks)
}

// hear judges the arguments as they stand, and stores what the tool's logging keeps of them.
func (a *authorization) hear(ctx context.Context, h *hearing, seen basis, reserved *reservation) (found judgement, err error) {
	if h.edit != nil {
		edited, err := a.Payloads.Find(ctx, h.edit.ArgumentsRef, payloads.Arguments, seen.callID)
		if err != nil || edited == nil {
			gone := &judge.Denial{Reason: api.ReasonUndecidable, Message: "An approver edited this call, and that edit is no longer kept."}
			return judgement{Ruling: judge.Ruling{Denial: gone}, edit: h.edit}, err
		}
		intent := h.request.TracedIntent
		intent.Arguments = edited
		if h.request, err = parseRequest(intent); err != nil {
			return found, err
		}
	}
	found = h.judge()
	if seen.settled {
		return found, nil
	}
	var logged []byte
	tool := h.Policy.Tools[h.call.Tool]
	if tool != nil && tool.Logging.KeepsArguments() && !h.call.Metering.HidesArguments() && seen.logged != digestOf(h.call, h.edit) {
		if logged, err = payloads.Encode(h.logged(tool)); err != nil {
			return found, err
		}
	}
	mayLog, err := a.refusals.reserve(ctx, reserved, h.call, found.Denial != nil, len(logged))
	if mayLog {
		found.loggedFor = seen.callID
		found.loggedRef, err = a.Payloads.Put(ctx, payloads.OwnerOf(payloads.LoggedArguments, h.call), logged, tool.Retention)
	}
	return found, err
}

var errNoIntent = api.CodeNotFound.Problemf("this key has no decided intent with this id, or its retry window has passed; send the intent again")

// getDecision is decide for a caller that does not send the intent again: if its arguments are needed, they were kept.
func (a *authorization) getDecision(ctx context.Context, by commands.By[commands.IntentName]) (api.Decision, error) {
	if err := a.CatchUp(ctx); err != nil {
		return api.Decision{}, err
	}
	key, taskID := events.IntentKey{KeyID: by.KeyID, IntentID: by.Input.IntentID}, by.Input.TaskID
	found, err := a.await(ctx, key, func(s *state, now time.Time) ([]events.Data, error) {
		_, err := s.Usable(by.KeyID, now)
		if err == nil && (taskID != "" || s.remembered(key, now) == nil) {
			taskID, err = cmp.Or(taskID, s.waitedFor[key]), errNoIntent
		}
		return nil, err
	})
	switch {
	case errors.Is(err, errNoIntent) && taskID != "":
		return a.purchase(ctx, &order{IntentKey: events.IntentKey{KeyID: by.KeyID, IntentID: key.IntentID, TaskID: taskID}})
	case err != nil:
		return api.Decision{}, err
	case found.call != nil && !found.stale && !found.needsKeeping() && (found.stage == pending || !found.needsArguments()):
		return a.respond(ctx, &found, nil, true)
	case found.kept == nil:
		return api.Decision{}, errNoIntent
	}
	claim := a.Memory.Claim(fair.Tenant(found.call.Tenant))
	defer claim.Release()
	arguments, err := a.LoadArguments(ctx, claim, found.kept.ArgumentsRef, found.call.CallID)
	if errors.Is(err, payloads.ErrGone) {
		return api.Decision{}, errNoIntent
	} else if err != nil {
		return api.Decision{}, err
	}
	return a.decide(ctx, commands.By[commands.TracedIntent]{KeyID: by.KeyID, Input: recall(found.call, arguments)})
}

// await runs a rule, and waits until the log holds the intent's answer.
func (a *authorization) await(ctx context.Context, key events.IntentKey, rule runner.Decide[*state]) (found answer, err error) {
	var awaited *intent // is not looked up again, since each commit tries all who wait
	err = a.DoUntil(ctx, rule, func(s *state) (ready bool) {
		if awaited == nil {
			awaited = s.intents.find(key)
		}
		if !awaited.isUndecided() {
			found, ready = s.answerOf(key, awaited)
		}
		return ready
	})
	return found, err
}

// respond signs the permit, if there is one. The request may be nil unless the answer needs its arguments.
func (a *authorization) respond(ctx context.Context, found *answer, request *request, replayed bool) (api.Decision, error) {
	decision := found.decision(a.Now())
	if decision.Replayed = replayed; !replayed && events.IsDecision(decision.Reason) {
		telemetry.Decisions.WithLabelValues(string(decision.Decision), string(decision.Reason)).Inc()
	}
	telemetry.Note(ctx, "decision", string(decision.Decision), "reason", string(decision.Reason), "tenant", found.call.Tenant,
		"run_id", found.call.RunID, "call_id", found.call.CallID, "tool", found.call.Tool, "model", found.call.Model)
	if found.questionRef != "" {
		question, err := a.Payloads.Find(ctx, found.questionRef, payloads.Comment, found.call.CallID)
		decision.Question = string(question)
		return decision, err
	}
	if found.stage == allowed && found.call.TaskID != "" {
		decision.Nonce = payment.NonceOf(found.call.CallID)
		return decision, nil
	}
	if found.call.Metering.Forwarded && replayed && decision.Decision == api.Allow {
		found.describeForwarded(&decision)
		return decision, nil
	}
	if !found.hasPermit() || found.call.Metering.HidesArguments() {
		return decision, nil
	}
	edit := found.cleared.Approval.Edit
	digest := digestOf(found.call, edit)
	if edit != nil {
		edited, err := a.Payloads.Find(ctx, edit.ArgumentsRef, payloads.Arguments, found.call.CallID)
		if decision.Arguments = edited; err != nil || edited == nil {
			decision.Message = "The arguments that were approved are no longer kept, so there is no permit. Do not run it."
			return decision, err
		}
	} else if found.reduction != nil {
		digest = found.reduction.ArgumentsDigest
		decision.Arguments, _ = lower(request, found.reduction.Ceilings) // as it did when the call was judged
	}
	hash, err := a.Digester.Hash(found.call.Tenant, digest)
	if errors.Is(err, keyring.ErrLost) {
		decision.Message = "The key to this call's record has been lost, so there is no permit. A new call needs a new intent_id."
		return decision, nil
	}
	if err == nil {
		decision.Permit, err = a.signer.Sign(ctx, found.signingKey, new(found.permit(hex.EncodeToString(hash))))
	}
	return decision, err
}
