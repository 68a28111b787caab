package authorization

import (
	"context"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/policy"
)

// keepArguments stores an open call's arguments, whatever its tool's logging says, until it closes.
// Their lifetime only serves for one that never does.
func (a *authorization) keepArguments(ctx context.Context, found *answer, arguments []byte) error {
	call, lifetime := found.call, policy.ModelTimeout+a.RetryWindow
	if found.tool != nil {
		lifetime += found.tool.Timeout()
	}
	if found.deferral != nil {
		lifetime += max(found.deferral.ExpiresAt.Sub(a.Now()), 0)
	}
	ref, err := a.Payloads.Put(ctx, payloads.OwnerOf(payloads.Arguments, call), arguments, lifetime)
	if err != nil {
		return err
	}
	needed := false
	err = a.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		i := s.intents[call.IntentKey]
		if needed = i != nil && i.call.CallID == call.CallID && i.argumentsRef == "" && i.closedAt.IsZero(); !needed {
			return nil, nil
		}
		return []events.Data{&events.IntentKept{CallRef: call.CallRef, ArgumentsRef: ref}}, nil
	})
	if err == nil && !needed {
		err = a.Payloads.Delete(ctx, ref, payloads.Arguments, call.CallID)
	}
	return err
}

// followUp announces the pending intents that are worth asking about again, and deletes the arguments of closed ones.
// Both may happen twice, after a restart, and do no harm.
func (a *authorization) followUp(ctx context.Context) error {
	for ctx.Err() == nil {
		var changed []intent
		if a.Until(ctx, func(s *state) bool {
			for _, i := range s.changed {
				changed = append(changed, *i)
			}
			s.changed = nil
			return changed != nil
		}) != nil {
			time.Sleep(50 * time.Millisecond) // the state is being rebuilt
		}
		for _, i := range changed {
			a.follow(ctx, &i)
		}
	}
	return nil
}

func (a *authorization) follow(ctx context.Context, i *intent) {
	if i.deferral != nil {
		notice, _ := json.Marshal(i.call.IntentKey)
		_ = a.Bus.Publish(commands.ReadySubject, notice)
	}
	if i.argumentsRef != "" && (i.stage == denied || i.stage == ended) {
		if err := a.Payloads.Delete(ctx, i.argumentsRef, payloads.Arguments, i.call.CallID); err != nil && ctx.Err() == nil {
			slog.Warn("a closed call's arguments stay until their lifetime ends", "call_id", i.call.CallID, "cause", err)
		}
	}
}
