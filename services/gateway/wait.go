package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/commands"
)

// askAgainInterval is how soon a waiter learns of what is not announced, such as a new policy.
const askAgainInterval = 3 * time.Second

// waiters are the callers who are waiting here for a pending intent. The waiting is done at the edge because
// only the edge knows that a caller has gone, and then nothing must become a permit.
type waiters struct {
	mu     sync.Mutex
	byCall map[events.IntentKey][]chan struct{}
}

func (w *waiters) add(key events.IntentKey) (woken chan struct{}, remove func()) {
	woken = make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byCall == nil {
		w.byCall = map[events.IntentKey][]chan struct{}{}
	}
	w.byCall[key] = append(w.byCall[key], woken)
	return woken, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.byCall[key] = slices.DeleteFunc(w.byCall[key], func(other chan struct{}) bool { return other == woken }); len(w.byCall[key]) == 0 {
			delete(w.byCall, key)
		}
	}
}

func (w *waiters) wake(key events.IntentKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, woken := range w.byCall[key] {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

func (g *gateway) subscribeNotices() error {
	_, err := g.Bus.Subscribe(commands.ReadySubject, func(notice *nats.Msg) {
		var key events.IntentKey
		if json.Unmarshal(notice.Data, &key) != nil {
			return
		}
		g.waiters.wake(key)
		if g.Agents != nil {
			data, _ := json.Marshal(api.Ready{IntentID: key.IntentID})
			g.tellAgent(api.DecisionsSubject(key.KeyID), api.CloudEvent{Type: api.TypeReady, Data: data})
		}
	})
	return err
}

// await asks until the intent is no longer pending, an approver has a question, the time is up, or Remit is stopping.
func (g *gateway) await(ctx context.Context, key events.IntentKey, patience time.Duration, ask func() (api.Decision, error)) (api.Decision, error) {
	woken, remove := g.waiters.add(key)
	defer remove()
	for timeUp := time.After(patience); ; {
		decision, err := ask()
		if err != nil || decision.Decision != api.Pending || decision.Reason == api.ReasonClarificationRequested || patience == 0 {
			return decision, err
		}
		select {
		case <-woken:
		case <-time.After(askAgainInterval):
		case <-timeUp:
			return decision, nil
		case <-g.stopping:
			return decision, nil
		case <-ctx.Done():
			return decision, nil
		}
	}
}

func (g *gateway) getDecision(x *exchange) error {
	patience, err := time.ParseDuration(x.query.Get("wait"))
	if x.query.Has("wait") && (err != nil || patience < 0) {
		return api.CodeInvalid.Problemf("wait must be a duration, such as 30s")
	}
	id, err := readPathID("intent_id")(x)
	if err != nil {
		return err
	}
	decision, err := g.await(x.Context(), events.IntentKey{KeyID: x.keyID, IntentID: id}, min(patience, api.MaxWait),
		func() (api.Decision, error) { return call(g, x, commands.GetDecision, id) })
	if err != nil {
		return err
	}
	return x.writeJSON(decision)
}
