package authorization

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// announceChanges is a worker that drains state.changed. It tells the gateways which pending intents are worth asking
// about again, and discards the stored arguments of those that have closed. After a restart either can happen twice,
// which does no harm.
func (a *authorization) announceChanges(ctx context.Context) error {
	for ctx.Err() == nil {
		var notices []events.IntentKey
		err := a.Until(ctx, func(s *state) bool {
			for _, i := range s.changed {
				if i.stage == denied || i.stage == ended {
					for _, ref := range i.historyOrEmpty().argumentsRefs {
						a.discard(ref, payloads.Arguments, i.call.CallID)
					}
				}
				if i.stage == denied || (i.deferral != nil && i.stage != ended) {
					notices = append(notices, i.call.IntentKey)
				}
			}
			s.changed = nil
			return notices != nil
		})
		if err != nil {
			time.Sleep(rebuildPollInterval)
		}
		for _, key := range notices {
			notice, _ := json.Marshal(key)
			_ = a.Bus.Publish(commands.ReadySubject, notice)
		}
	}
	return nil
}
