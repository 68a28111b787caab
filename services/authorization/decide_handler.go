package authorization

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/authorization/internal/refusals"
)

var errPolicyChanged = api.CodePolicyChanged.Problemf("the policy has changed since the request was read")

// decide answers an intent. It is the start of the path that every tool call and model call takes.
//
// The first attempt does not wait for the state to catch up with the log. That is safe for a new intent, because a
// judgement by a stale registry is void once it is in the log. An attempt that needs a current state returns errStale.
func (a *authorization) decide(ctx context.Context, by commands.By[commands.TracedIntent]) (api.Decision, error) {
	request, err := parseRequest(by.Input)
	if err != nil {
		return api.Decision{}, err
	}
	caughtUp := false
	for {
		decision, err := a.attempt(ctx, by.KeyID, request, caughtUp)
		if !errors.Is(err, errStale) {
			return decision, err
		}
		if err := a.CatchUp(ctx); err != nil {
			return api.Decision{}, err
		}
		caughtUp = true
	}
}

// attempt takes an intent through its five steps once.
func (a *authorization) attempt(ctx context.Context, keyID string, request *request, caughtUp bool) (api.Decision, error) {
	// 1. Read the registry, the key and any earlier judgement of this intent.
	e, prior, err := a.prepare(keyID, request, caughtUp)
	if err != nil {
		return api.Decision{}, err
	}
	request = e.request // a repeated call now has the ids of the original call
	if e.edit != nil {
		if err := a.loadEdit(ctx, e); err != nil {
			return api.Decision{}, err
		}
	}

	// 2. Judge the call. Rules on arguments can be slow, so this runs outside the runner's lock.
	judged := e.evaluate()

	// 3. Set aside part of the key's refusal allowance in case this call is refused, and log the arguments if the tool
	// asks for that.
	var reserved refusals.Reservation
	defer reserved.Settle(true) // a failed attempt is charged to the allowance, since it may have stored as much data as a refusal
	if !prior.hasJudgement && !e.editLost {
		judged.loggedFor = e.call.CallID
		judged.loggedRef, err = a.reserveAndLog(ctx, e, prior.loggedDigest, judged.Denial != nil, &reserved)
		if err != nil {
			return api.Decision{}, err
		}
	}

	// 4. Record the judgement, and wait until the log holds the answer. The ledger checks the limits meanwhile.
	e.call.CallID = prior.newCallID // admit restores the id of a call that it still remembers
	replayed := false
	found, err := a.await(ctx, e.call.IntentKey, func(s *state, now time.Time) ([]events.Data, error) {
		recorded, err := s.admit(*e.call, judged, now)
		replayed = recorded == nil
		if replayed {
			a.discard(judged.loggedRef, payloads.LoggedArguments, judged.loggedFor)
		}
		return recorded, err
	})
	if err != nil {
		return api.Decision{}, err
	}
	loggedDuplicate := replayed && judged.loggedRef != ""
	if !found.isRefusal() && !loggedDuplicate {
		reserved.Settle(false)
	}
	if found.stage == void || (found.canBeClaimed() && !request.onlyAsks()) {
		return api.Decision{}, errStale // the next attempt judges the call again, or claims it
	}

	// 5. Answer. The arguments of a call that waits or was reduced are stored first, for getDecision to find.
	if found.mustStoreArguments() {
		if err := a.keepArguments(ctx, &found, request); err != nil {
			return api.Decision{}, err
		}
	}
	return a.respond(ctx, &found, request, replayed || request.onlyAsks())
}

// priorState is what the state knew of an intent when an attempt began.
type priorState struct {
	// newCallID is the id that the call gets if it turns out to be new.
	newCallID string
	// hasJudgement is set if the intent has a judgement that still holds, so that this attempt will record none.
	hasJudgement bool
	// loggedDigest is the digest of the arguments that have been logged for the intent, if any.
	loggedDigest string
}

// prepare copies out of the state all that is needed to judge a request, and holds the runner's lock only for that.
// Unless the state has caught up, it returns errStale for a retry, and in place of any refusal.
func (a *authorization) prepare(keyID string, request *request, caughtUp bool) (*evaluation, priorState, error) {
	e := &evaluation{request: request}
	var prior priorState
	var callID, earlierDigest string
	err := a.Peek(func(s *state, now time.Time) (err error) {
		e.Snapshot = s.Snapshot
		e.now = now
		e.key, err = s.ActiveKey(keyID, now)
		if err == nil && request.Proxied != nil && !request.onlyAsks() && request.Proxied.PolicyVersion != s.PolicyVersion {
			err = errPolicyChanged
		}
		if err == nil && request.Repeats.Join {
			e.request = s.joinRepeat(request, e.key, a.Digester.Digests(e.key.Tenant, request.arguments.SHA256), now)
		}
		known := s.remembered(events.IntentKey{KeyID: keyID, IntentID: e.request.IntentID}, now)
		if !caughtUp && (err != nil || known != nil) {
			return errStale
		}
		prior.newCallID = ident.NewAt("call_", now)
		callID = prior.newCallID
		if known != nil {
			callID = known.call.CallID
			earlierDigest = known.call.ArgumentsDigest
			prior.hasJudgement = !s.needsJudging(known)
			prior.loggedDigest = known.logged
			e.edit = known.historyOrEmpty().edit
		}
		return err
	})
	if err != nil {
		return nil, prior, err
	}

	// A retry is digested under the same key as the original, so that the two can be compared.
	e.call = e.request.call(e.Snapshot, e.key, a.Digester.DigestLike(earlierDigest, e.key.Tenant, request.arguments.SHA256))
	e.call.CallID = callID
	e.digest = func(hash [32]byte) string { return a.Digester.Digest(e.key.Tenant, hash) }
	return e, prior, nil
}

// loadEdit replaces the arguments that are to be judged with those of the approver's edit.
func (a *authorization) loadEdit(ctx context.Context, e *evaluation) error {
	edited, err := a.Payloads.Find(ctx, e.edit.ArgumentsRef, payloads.Arguments, e.call.CallID)
	if err != nil {
		return err
	}
	if edited == nil {
		e.editLost = true
		return nil
	}
	intent := e.request.TracedIntent
	intent.Arguments = edited
	e.request, err = parseRequest(intent)
	return err
}

// reserveAndLog reserves a share of the key's allowance for refusals, and stores what the tool's logging mode keeps of
// the arguments. It returns the reference to what it stored, or "".
func (a *authorization) reserveAndLog(
	ctx context.Context, e *evaluation, loggedDigest string, isDenied bool, reserved *refusals.Reservation,
) (ref string, err error) {
	var encoded []byte
	tool := e.toolToLog(loggedDigest)
	if tool != nil {
		encoded, err = payloads.Encode(e.logged(tool))
		if err != nil {
			return "", err
		}
	}
	mayLog, err := a.refusals.Reserve(ctx, reserved, e.call, isDenied, len(encoded))
	if !mayLog {
		return "", err
	}
	return a.Payloads.Put(ctx, payloads.OwnerOf(payloads.LoggedArguments, e.call), encoded, tool.Retention)
}

// await runs a rule, and then waits until the intent's answer is in the log.
func (a *authorization) await(ctx context.Context, key events.IntentKey, rule runner.Decide[*state]) (found answer, err error) {
	// The condition runs after every commit for every waiting caller, so the intent is looked up only once.
	var awaited *intent
	err = a.DoUntil(ctx, rule, func(s *state) (ready bool) {
		if awaited == nil {
			awaited = s.intents.find(key)
		}
		if !awaited.isUndecided() {
			found, ready = s.answer(key, awaited)
		}
		return ready
	})
	return found, err
}

// respond turns an answer into the caller's decision, and counts it in the metrics. The request may be nil unless the
// call's arguments must be lowered.
func (a *authorization) respond(ctx context.Context, found *answer, request *request, replayed bool) (api.Decision, error) {
	call := found.call
	decision := found.decision(a.Now())
	decision.Replayed = replayed
	if !replayed && events.IsDecision(decision.Reason) {
		telemetry.Decisions.WithLabelValues(string(decision.Decision), string(decision.Reason)).Inc()
		if would := decision.Would; would != nil {
			telemetry.WouldRefuse.WithLabelValues(string(would.Decision), string(would.Reason)).Inc()
		}
	}
	telemetry.Note(ctx, "decision", string(decision.Decision), "reason", string(decision.Reason), "tenant", call.Tenant,
		"run_id", call.RunID, "call_id", call.CallID, "tool", call.Tool, "model", call.Model)

	var err error
	switch {
	case found.questionRef != "":
		var question []byte
		question, err = a.Payloads.Find(ctx, found.questionRef, payloads.Comment, call.CallID)
		decision.Question = string(question)
	case found.stage == allowed && call.TaskID != "":
		decision.Nonce = payment.NonceOf(call.CallID)
	case call.Metering.Forwarded && replayed && decision.Decision == api.Allow:
		found.describeForwarded(&decision)
	case found.hasPermit() && !call.Metering.HidesArguments():
		err = a.signPermit(ctx, &decision, found, request)
	}
	return decision, err
}

// signPermit adds the permit to a decision. If an approver's edit or a limit has changed the arguments, it adds those
// too, and the permit covers them. If something that the permit needs is lost, the decision gets a message instead.
func (a *authorization) signPermit(ctx context.Context, decision *api.Decision, found *answer, request *request) error {
	edit := found.cleared.Approval.Edit
	digest := digestOf(found.call, edit)
	switch {
	case edit != nil:
		edited, err := a.Payloads.Find(ctx, edit.ArgumentsRef, payloads.Arguments, found.call.CallID)
		if err != nil || edited == nil {
			decision.Message = "The arguments that were approved are no longer kept, so there is no permit. Do not run it."
			return err
		}
		decision.Arguments = edited
	case found.reduction != nil:
		digest = found.reduction.ArgumentsDigest
		decision.Arguments, _ = lower(request, found.reduction.Ceilings) // this succeeded when the call was judged
	}

	// The log holds the arguments' hash only in encrypted form, as their digest.
	hash, err := a.Digester.Hash(found.call.Tenant, digest)
	if errors.Is(err, keyring.ErrLost) {
		decision.Message = "The key to this call's record has been lost, so there is no permit. A new call needs a new intent_id."
		return nil
	}
	if err != nil {
		return err
	}
	signer := a.signer
	if found.would != nil {
		signer = a.observedSigner
	}
	decision.Permit, err = signer.Sign(ctx, found.signingKey, new(found.permit(hex.EncodeToString(hash))))
	return err
}
