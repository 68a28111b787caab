package authorization

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// keepArguments stores an open call's arguments, whatever its tool's logging says, until it closes.
// Their lifetime only serves for one that never does.
func (a *authorization) keepArguments(ctx context.Context, found *answer, request *request) (err error) {
	call, lifetime := found.call, policy.ModelTimeout+a.RetryWindow
	kept := &events.IntentKept{CallRef: call.CallRef}
	if found.tool != nil {
		lifetime += found.tool.Timeout()
	}
	if deferral := found.deferral; deferral != nil {
		wait := max(deferral.ExpiresAt.Sub(a.Now()), 0)
		if kept.ApprovalID = deferral.ApprovalID; kept.ApprovalID != "" {
			wait *= 2 // a grant lasts as long again
		}
		lifetime += wait
	}
	if kept.ArgumentsRef, err = a.Payloads.Put(ctx, payloads.OwnerOf(payloads.Arguments, call), request.Arguments, lifetime); err != nil {
		return err
	}
	if tool := found.tool; kept.ApprovalID != "" && found.deferral.Limit == "" && found.edit == nil && tool.Logging != policy.LogForbidden {
		summary, _ := preview.Summary(tool.Tool, request.arguments.Values)
		kept.SummaryRef, err = a.Payloads.Put(ctx, payloads.OwnerOf(payloads.Summary, call), []byte(summary), cmp.Or(tool.Retention, a.NotesLifetime))
		if err != nil {
			return err
		}
	}
	return a.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		i := s.intents.atHand[call.IntentKey]
		if i != nil && i.call.CallID == call.CallID && i.closedAt.IsZero() && i.history().kept == found.kept {
			return []events.Data{kept}, nil
		}
		a.discard(kept.ArgumentsRef, payloads.Arguments, call.CallID)
		return nil, nil
	})
}

// followUp announces the pending intents that are worth asking about again, and discards the arguments of closed ones.
// Both may happen twice, after a restart, and do no harm.
func (a *authorization) followUp(ctx context.Context) error {
	for ctx.Err() == nil {
		var news []events.IntentKey
		if a.Until(ctx, func(s *state) bool {
			for _, i := range s.changed {
				if i.stage == denied || i.stage == ended {
					for _, ref := range i.history().argumentsRefs {
						a.discard(ref, payloads.Arguments, i.call.CallID)
					}
				}
				if i.deferral != nil && i.stage != ended || i.stage == denied {
					news = append(news, i.call.IntentKey)
				}
			}
			s.changed = nil
			return news != nil
		}) != nil {
			time.Sleep(50 * time.Millisecond) // the state is being rebuilt
		}
		for _, key := range news {
			notice, _ := json.Marshal(key)
			_ = a.Bus.Publish(commands.ReadySubject, notice)
		}
	}
	return nil
}

// maxDiscards bounds the payloads that wait to be overwritten. Any more are left to the end of their lifetime.
const maxDiscards = 20_000

// discarded is a payload that nothing reads any more.
type discarded struct {
	ref, callID string
	kind        payloads.Kind
}

// discard never waits.
func (a *authorization) discard(ref string, kind payloads.Kind, callID string) {
	if ref == "" {
		return
	}
	select {
	case a.discards <- discarded{ref, callID, kind}:
	default:
	}
}

// overwrite rests between payloads, because the store takes no new one while it overwrites.
func (a *authorization) overwrite(ctx context.Context) error {
	const restPerWork = 9
	for {
		select {
		case next := <-a.discards:
			started := a.Now()
			if err := a.Payloads.Delete(ctx, next.ref, next.kind, next.callID); err != nil && ctx.Err() == nil {
				slog.Warn("a closed call's arguments stay until their lifetime ends", "call_id", next.callID, "cause", err)
			}
			time.Sleep(min(restPerWork*a.Now().Sub(started), time.Second))
		case <-ctx.Done():
			return nil
		}
	}
}
