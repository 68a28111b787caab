package authorization

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

var errNoIntent = api.CodeNotFound.Problemf(
	"this key has no decided intent with this id, or its retry window has passed; send the intent again")

// getDecision answers a caller that asks about an intent by its id, without sending it again. If the answer needs the
// call's arguments, keepArguments has stored them, and the intent is rebuilt from them and decided as a retry.
func (a *authorization) getDecision(ctx context.Context, by commands.By[commands.IntentName]) (api.Decision, error) {
	if err := a.CatchUp(ctx); err != nil {
		return api.Decision{}, err
	}
	key := events.IntentKey{KeyID: by.KeyID, IntentID: by.Input.IntentID}
	taskID := by.Input.TaskID
	found, err := a.await(ctx, key, func(s *state, now time.Time) ([]events.Data, error) {
		if _, err := s.ActiveKey(by.KeyID, now); err != nil {
			return nil, err
		}
		if taskID != "" || s.remembered(key, now) == nil {
			taskID = cmp.Or(taskID, s.deferredPurchases[key]) // it may be a purchase
			return nil, errNoIntent
		}
		return nil, nil
	})
	if errors.Is(err, errNoIntent) && taskID != "" {
		key.TaskID = taskID
		return a.decidePurchase(ctx, &purchaseRequest{IntentKey: key})
	}
	if err != nil {
		return api.Decision{}, err
	}
	if found.call != nil && !found.stale && !found.mustStoreArguments() && (found.stage == pending || !found.needsArguments()) {
		return a.respond(ctx, &found, nil, true)
	}

	if found.kept == nil {
		return api.Decision{}, errNoIntent
	}
	claim := a.Memory.Claim(fair.Tenant(found.call.Tenant))
	defer claim.Release()
	arguments, err := a.LoadArguments(ctx, claim, found.kept.ArgumentsRef, found.call.CallID)
	if errors.Is(err, payloads.ErrGone) {
		return api.Decision{}, errNoIntent
	}
	if err != nil {
		return api.Decision{}, err
	}
	return a.decide(ctx, commands.By[commands.TracedIntent]{KeyID: by.KeyID, Input: intentOf(found.call, arguments)})
}

// keepArguments stores an open call's arguments, whatever its tool's logging mode, and records intent.kept. They are
// deleted when the call closes, so their lifetime matters only for a call that never does. For a call that waits for
// its own approval, it also stores the summary that approvers are shown.
func (a *authorization) keepArguments(ctx context.Context, found *answer, request *request) (err error) {
	call, tool := found.call, found.tool
	kept := &events.IntentKept{CallRef: call.CallRef}
	lifetime := policy.ModelTimeout + a.RetryWindow
	if tool != nil {
		lifetime += tool.Timeout()
	}
	if deferral := found.deferral; deferral != nil {
		kept.ApprovalID = deferral.ApprovalID
		wait := max(deferral.ExpiresAt.Sub(a.Now()), 0)
		if kept.ApprovalID != "" {
			wait *= 2 // a grant stays usable for as long as its approval could stay open
		}
		lifetime += wait
	}
	kept.ArgumentsRef, err = a.Payloads.Put(ctx, payloads.OwnerOf(payloads.Arguments, call), request.Arguments, lifetime)
	if err != nil {
		return err
	}

	awaitsOwnApproval := kept.ApprovalID != "" && found.deferral.Limit == ""
	if awaitsOwnApproval && found.edit == nil && tool.Logging != policy.LogForbidden {
		summary, _ := preview.Summary(tool.Tool, request.arguments.Values)
		owner := payloads.OwnerOf(payloads.Summary, call)
		kept.SummaryRef, err = a.Payloads.Put(ctx, owner, []byte(summary), cmp.Or(tool.Retention, a.NotesLifetime))
		if err != nil {
			return err
		}
	}

	return a.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		i := s.intents.unpacked[call.IntentKey]
		if i != nil && i.call.CallID == call.CallID && i.closedAt.IsZero() && i.historyOrEmpty().kept == found.kept {
			return []events.Data{kept}, nil
		}
		// The call has closed meanwhile, or a concurrent retry has stored the arguments first.
		a.discard(kept.ArgumentsRef, payloads.Arguments, call.CallID)
		return nil, nil
	})
}
