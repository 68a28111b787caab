package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// maxQueueWait is the longest that a call can wait in a queue after it has been granted.
const maxQueueWait = 24 * time.Hour

// decide handles a vote, a question or a bypass that comes through the API, and returns the approval as it then is.
func (svc *approvalService) decide(ctx context.Context, by commands.By[commands.ApprovalDecision]) (api.Approval, error) {
	decision := &by.Input.ApprovalDecision
	if err := checkDecision(decision); err != nil {
		return api.Approval{}, err
	}
	parsed, err := arguments.Parse(decision.Arguments)
	if err != nil {
		return api.Approval{}, api.CodeInvalid.Problemf("the arguments %v", err)
	}
	var changes changesFunc
	if len(parsed.Values) > 0 {
		changes = func([]byte) (map[string]json.RawMessage, error) { return preview.Members(decision.Arguments), nil }
	}
	action := &action{
		approvalID: by.Input.ApprovalID,
		kind:       actionKind(decision.Verdict),
		by:         personWithKey(by.KeyID),
		standing:   decision.Standing,
		sawCurrent: func(a *approval) bool {
			// checkDecision lets only a denial or a question come without a hash.
			return decision.ArgumentsSHA256 == "" || strings.EqualFold(decision.ArgumentsSHA256, svc.argumentsSHA256(a))
		},
	}
	if err := svc.perform(ctx, action, decision.Comment, changes); err != nil {
		return api.Approval{}, err
	}
	return svc.get(ctx, commands.By[string]{KeyID: by.KeyID, Input: action.approvalID})
}

// getArguments returns all of a pending call's arguments to an approver, after recording that they have read them.
func (svc *approvalService) getArguments(ctx context.Context, by commands.By[string]) (api.ApprovalArguments, error) {
	read := &action{approvalID: by.Input, kind: actionRead, by: personWithKey(by.KeyID), sawCurrent: func(*approval) bool { return true }}
	result, err := svc.submit(ctx, read, recordAll)
	if err != nil {
		return api.ApprovalArguments{}, err
	}
	v := result.before
	if !v.hasArguments() && !v.isForPurchase() {
		return api.ApprovalArguments{}, api.CodeNotFound.Problemf("this approval is not about a call's arguments")
	}
	current, err := svc.loadCurrentArguments(ctx, v)
	if err != nil {
		return api.ApprovalArguments{}, err
	}
	if len(preview.Members(current)) == 0 {
		current = []byte("{}")
	}
	return api.ApprovalArguments{Arguments: current, ArgumentsSHA256: svc.argumentsSHA256(&v.approval)}, nil
}

func personWithKey(keyID string) events.Person {
	return events.Person{Actor: events.Actor{KeyID: keyID}}
}

// perform carries out an action together with the person's text, which may be empty, and their changes to the
// arguments, which may be nil.
//
// The text and the edit have to be in the payload store before an event refers to them, but an action that is refused
// must not store anything. So the action is decided twice: first as a dry run, and again once its payloads are stored.
func (svc *approvalService) perform(ctx context.Context, action *action, text string, changes changesFunc) error {
	dryRun, err := svc.submit(ctx, action, recordRefusalOnly)
	if err != nil {
		return err
	}
	v := dryRun.before
	status := v.statusAt(v.now)
	if status == api.ApprovalPending && (action.kind == actionApprove || action.kind == actionBypass) {
		action.edit, err = svc.storeEdit(ctx, v, dryRun.user, changes)
		if err != nil {
			return err
		}
	} else if changes != nil {
		return errEnded(status)
	}
	hasEffect := dryRun.events != nil || action.edit != nil
	if text != "" && hasEffect {
		action.textRef, err = svc.storeText(ctx, v, payloads.Comment, text)
		if err != nil {
			return err
		}
	}

	final, err := svc.submit(ctx, action, recordAll)
	if err != nil {
		return err
	}
	if action.kind == actionBypass && final.events != nil {
		slog.Warn("an approval was bypassed", "approval_id", v.ApprovalID, "tenant", v.Tenant, "tool", v.request.Call.Tool, "by", final.user)
	}
	return nil
}

// recordMode says which of an action's events submit records.
type recordMode int

const (
	recordAll recordMode = iota
	// recordRefusalOnly is a dry run: an action that would succeed changes nothing.
	recordRefusalOnly
)

// actionResult is an action's outcome, with the user who acted and the approval as it was before.
type actionResult struct {
	outcome
	before *view
	user   string
}

// submit decides an action against an up-to-date state, and returns once its events are durable. The error is the
// action's refusal, or the failure to record.
func (svc *approvalService) submit(ctx context.Context, action *action, mode recordMode) (actionResult, error) {
	result, err := runner.Change(ctx, svc.Runner, func(s *state, now time.Time) ([]events.Data, actionResult, error) {
		result := actionResult{outcome: s.decide(action, now)}
		if a, by, err := s.resolve(action, now); err == nil {
			result.before = s.view(a, now)
			result.user = by.User
		}
		if mode == recordRefusalOnly && result.refusal == nil {
			return nil, result, nil
		}
		return result.events, result, nil
	})
	return result, cmp.Or(err, result.refusal)
}

// storeEdit applies a user's changes to the call's arguments, and stores the result and its summary. It returns nil if
// nothing changes. It loads the arguments even if changes is nil, so that nobody can approve arguments that are gone.
func (svc *approvalService) storeEdit(ctx context.Context, v *view, user string, changes changesFunc) (*events.Edit, error) {
	current, err := svc.loadCurrentArguments(ctx, v)
	if err != nil || changes == nil {
		return nil, err
	}
	claim := svc.Memory.Claim(fair.Tenant(v.Tenant))
	defer claim.Release()
	if err := claim.Grow(ctx, fair.Working, arguments.Memory(current)); err != nil {
		return nil, err
	}
	values, err := changes(current)
	if err != nil {
		return nil, err
	}
	edited, err := v.applyChanges(current, values)
	if err != nil || edited == nil {
		return nil, err
	}

	// The arguments must outlast this approval, the same time again for the agent to use the grant, a wait in a queue,
	// the call itself, and the agent's retries.
	lifetime := 2*v.expiresAt.Sub(v.requestedAt) + maxQueueWait + v.tool.Timeout() + svc.RetryWindow
	edit := &events.Edit{User: user, ArgumentsDigest: svc.Digester.Digest(v.Tenant, edited.SHA256)}
	edit.ArgumentsRef, err = svc.Payloads.Put(ctx, payloads.OwnerOf(payloads.Arguments, &v.request.Call), edited.raw, lifetime)
	if err != nil {
		return nil, err
	}
	if v.tool.Logging != policy.LogForbidden {
		summary, _ := preview.Summary(v.tool.Tool, edited.Values)
		edit.SummaryRef, err = svc.storeText(ctx, v, payloads.Summary, summary)
	}
	return edit, err
}

// loadCurrentArguments returns the JSON of what a vote agrees to: a call's arguments with any edit, the terms and the memo
// of a purchase, or an empty object if the approval has neither.
func (svc *approvalService) loadCurrentArguments(ctx context.Context, v *view) ([]byte, error) {
	if v.isForPurchase() {
		call := &v.request.Call
		memo, err := svc.Payloads.FindMemo(ctx, call.MemoRef, v.CallID)
		if err == nil && call.MemoRef != "" && memo.IsZero() {
			return nil, api.CodeConflict.Problemf("This purchase's memo is no longer kept, so it can only be denied.")
		}
		return payment.Arguments(v.TaskID, call.Purchase, memo), err
	}
	if !v.hasArguments() {
		return []byte("{}"), nil
	}
	current, err := svc.Payloads.Get(ctx, v.currentArguments().ArgumentsRef, payloads.Arguments, v.CallID)
	if errors.Is(err, payloads.ErrGone) {
		return nil, api.CodeConflict.Problemf("This call's arguments are no longer kept, so it can only be denied.")
	}
	return current, err
}

// storeText puts text in the payload store. It is kept for the tool's retention or else NotesLifetime, and at least
// until the approval expires.
func (svc *approvalService) storeText(ctx context.Context, v *view, kind payloads.Kind, text string) (ref string, err error) {
	lifetime := svc.NotesLifetime
	if v.tool != nil {
		lifetime = cmp.Or(v.tool.Retention, lifetime)
	}
	lifetime = max(lifetime, v.expiresAt.Sub(v.now))
	return svc.Payloads.Put(ctx, payloads.OwnerOf(kind, &v.request.Call), []byte(text), lifetime)
}
