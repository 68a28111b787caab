package approval

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// result is a move's outcome, and its approval as it was before.
type result struct {
	outcome
	before *snapshot
	user   string
}

// try records a move's outcome or, in a rehearsal, only a refusal.
func (d *desk) try(ctx context.Context, m *move, rehearsal bool) (result, error) {
	tried, err := runner.Change(ctx, d.Runner, func(s *state, now time.Time) ([]events.Data, result, error) {
		tried := result{outcome: s.act(m, now)}
		if a, by, err := s.find(m, now); err == nil {
			tried.before, tried.user = s.snapshot(a, now), by.User
		}
		if rehearsal && tried.refusal == nil {
			return nil, tried, nil
		}
		return tried.caused, tried, nil
	})
	return tried, cmp.Or(err, tried.refusal)
}

// changes returns an approver's new values for some arguments, given those that the call has.
type changes func(c *snapshot, current []byte) (map[string]json.RawMessage, error)

// play stores a move's text and edit only once it is known to count, and then judges it again. The changes may be nil.
func (d *desk) play(ctx context.Context, m *move, text string, changed changes) error {
	rehearsed, err := d.try(ctx, m, true)
	if err != nil {
		return err
	}
	c := rehearsed.before
	if pending := c.statusAt(c.now) == api.ApprovalPending; pending && (m.attempt == attemptApprove || m.attempt == attemptBypass) {
		if m.edit, err = d.prepareEdit(ctx, c, rehearsed.user, changed); err != nil {
			return err
		}
	} else if changed != nil {
		return api.CodeConflict.Problemf("This approval has ended: it is %s.", c.statusAt(c.now))
	}
	if text != "" && (rehearsed.caused != nil || m.edit != nil) {
		if m.textRef, err = d.keep(ctx, c, payloads.Comment, text); err != nil {
			return err
		}
	}
	played, err := d.try(ctx, m, false)
	if err == nil && m.attempt == attemptBypass && played.caused != nil {
		slog.Warn("an approval was bypassed", "approval_id", c.ApprovalID, "tenant", c.Tenant, "tool", c.request.Call.Tool, "by", played.user)
	}
	return err
}

// prepareEdit returns nil if nothing is changed. Even then it makes sure that there are arguments to agree to.
func (d *desk) prepareEdit(ctx context.Context, c *snapshot, user string, changed changes) (*events.Edit, error) {
	current, err := d.arguments(ctx, c)
	if err != nil || changed == nil {
		return nil, err
	}
	claim := d.Memory.Claim(fair.Tenant(c.Tenant))
	defer claim.Release()
	if err := claim.Grow(ctx, fair.Working, arguments.Memory(current)); err != nil {
		return nil, err
	}
	members, err := changed(c, current)
	if err != nil {
		return nil, err
	}
	merged, err := c.merge(current, members)
	if err != nil || merged == nil {
		return nil, err
	}
	// After its grant, the call may still wait a day in a queue.
	lifetime := 2*c.expiresAt.Sub(c.requestedAt) + Memory + c.tool.Timeout() + d.RetryWindow
	edit := &events.Edit{User: user, ArgumentsDigest: d.Digester.Digest(c.Tenant, merged.SHA256)}
	edit.ArgumentsRef, err = d.Payloads.Put(ctx, payloads.OwnerOf(payloads.Arguments, &c.request.Call), merged.raw, lifetime)
	if err == nil && c.tool.Logging != policy.LogForbidden {
		summary, _ := preview.Summary(c.tool.Tool, merged.Values)
		edit.SummaryRef, err = d.keep(ctx, c, payloads.Summary, summary)
	}
	return edit, err
}

func (d *desk) arguments(ctx context.Context, c *snapshot) ([]byte, error) {
	if c.isOfPurchase() {
		return payment.Arguments(c.TaskID, c.request.Call.Purchase), nil
	} else if !c.hasArguments() {
		return []byte("{}"), nil
	}
	current, err := d.Payloads.Get(ctx, c.current().ArgumentsRef, payloads.Arguments, c.CallID)
	if errors.Is(err, payloads.ErrGone) {
		err = api.CodeConflict.Problemf("This call's arguments are no longer kept, so it can only be denied.")
	}
	return current, err
}

// keep stores text for the tool's retention, and at least for as long as the approval is open.
func (d *desk) keep(ctx context.Context, c *snapshot, kind payloads.Kind, text string) (ref string, err error) {
	lifetime := d.NotesLifetime
	if c.tool != nil {
		lifetime = cmp.Or(c.tool.Retention, lifetime)
	}
	return d.Payloads.Put(ctx, payloads.OwnerOf(kind, &c.request.Call), []byte(text), max(lifetime, c.expiresAt.Sub(c.now)))
}

func (d *desk) decide(ctx context.Context, by commands.By[commands.ApprovalDecision]) (api.Approval, error) {
	decision := &by.Input.ApprovalDecision
	if err := checkDecision(decision); err != nil {
		return api.Approval{}, err
	}
	var changed changes
	if parsed, err := arguments.Parse(decision.Arguments); err != nil {
		return api.Approval{}, api.CodeInvalid.Problemf("the arguments %v", err)
	} else if len(parsed.Values) > 0 {
		changed = func(*snapshot, []byte) (map[string]json.RawMessage, error) {
			return preview.Members(decision.Arguments), nil
		}
	}
	m := &move{approvalID: by.Input.ApprovalID, by: byKey(by.KeyID), attempt: string(decision.Verdict), saw: func(a *approval) bool {
		return decision.ArgumentsSHA256 == "" || strings.EqualFold(decision.ArgumentsSHA256, d.sha256(a))
	}}
	if err := d.play(ctx, m, decision.Comment, changed); err != nil {
		return api.Approval{}, err
	}
	return d.get(ctx, commands.By[string]{KeyID: by.KeyID, Input: m.approvalID})
}

func byKey(keyID string) events.Person { return events.Person{Actor: events.Actor{KeyID: keyID}} }

func (d *desk) getArguments(ctx context.Context, by commands.By[string]) (whole api.ApprovalArguments, err error) {
	read, err := d.try(ctx, &move{approvalID: by.Input, by: byKey(by.KeyID), attempt: attemptRead, saw: func(*approval) bool { return true }}, false)
	if err != nil {
		return whole, err
	} else if !read.before.hasArguments() && !read.before.isOfPurchase() {
		return whole, api.CodeNotFound.Problemf("this approval is not about a call's arguments")
	}
	current, err := d.arguments(ctx, read.before)
	if len(preview.Members(current)) == 0 {
		current = []byte("{}")
	}
	return api.ApprovalArguments{Arguments: current, ArgumentsSHA256: d.sha256(&read.before.approval)}, err
}

func (d *desk) answer(ctx context.Context, by commands.By[api.Answer]) (api.Answered, error) {
	key, text := events.IntentKey{KeyID: by.KeyID, IntentID: by.Input.IntentID}, by.Input.Text
	if err := checkText("text", text, true); err != nil {
		return api.Answered{}, err
	}
	digest := func(earlier, tenant string) string {
		return d.Digester.DigestLike(earlier, tenant, sha256.Sum256([]byte(text)))
	}
	c, err := runner.Look(ctx, d.Runner, func(s *state, now time.Time) (*snapshot, error) {
		a, _, err := s.questioned(key, digest, now)
		if err != nil {
			return nil, err
		}
		return s.snapshot(a, now), nil
	})
	if err != nil {
		return api.Answered{}, err
	}
	answered := api.Answered{IntentID: key.IntentID, ApprovalID: c.ApprovalID}
	if c.lastQuestion().answer != nil {
		return answered, nil
	}
	ref, err := d.keep(ctx, c, payloads.Comment, text)
	if err != nil {
		return answered, err
	}
	return answered, d.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		a, repeated, err := s.questioned(key, digest, now)
		if err != nil || repeated || a.lastQuestion().asked != c.lastQuestion().asked {
			return nil, err
		}
		return []events.Data{&events.ApprovalAnswered{ApprovalRef: a.ApprovalRef, TextRef: ref, TextDigest: digest("", a.Tenant)}}, nil
	})
}
