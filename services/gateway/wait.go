package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxWaiting bounds the requests that wait for a pending intent's decision.
	MaxWaiting = 50_000
	// maxAskingAgain bounds those of them that ask at once, since a new policy wakes them all.
	maxAskingAgain = 64
	// registryInterval is how soon a waiter learns of a new policy, freeze or revocation, none of which is announced.
	registryInterval = time.Second
	// askAgainInterval makes up for an announcement that was lost. It is long, so that waiting costs others little.
	askAgainInterval = time.Minute
)

// waiters are the callers who are waiting here for a pending intent. The waiting is done at the edge because
// only the edge knows that a caller has gone, and then nothing must become a permit.
type waiters struct {
	mu     sync.Mutex
	byCall map[events.IntentKey][]*waiter
	asking chan struct{}
}

type waiter struct {
	keyID string
	woken chan struct{}
	// judgedBy is the registry version of its last answer, or 0 while it asks.
	judgedBy uint64
}

func newWaiters() *waiters {
	return &waiters{byCall: map[events.IntentKey][]*waiter{}, asking: make(chan struct{}, maxAskingAgain)}
}

func (w *waiters) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// placeOf leaves the key out of a purchase's name, since any spender of its task may wait for it.
func placeOf(key events.IntentKey) events.IntentKey {
	if key.TaskID != "" {
		key.KeyID = ""
	}
	return key
}

func (w *waiters) add(key events.IntentKey) (added *waiter, remove func()) {
	added, key = &waiter{keyID: key.KeyID, woken: make(chan struct{}, 1)}, placeOf(key)
	w.locked(func() { w.byCall[key] = append(w.byCall[key], added) })
	return added, func() {
		w.locked(func() {
			if w.byCall[key] = slices.DeleteFunc(w.byCall[key], func(other *waiter) bool { return other == added }); len(w.byCall[key]) == 0 {
				delete(w.byCall, key)
			}
		})
	}
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// wakeOvertaken wakes a waiter whose answer the registry may have changed since.
func (w *waiter) wakeOvertaken(registry *catalog.Catalog) {
	if w.judgedBy != 0 && registry.Voids(&events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: w.keyID}}, RegistryVersion: w.judgedBy}) {
		w.wake()
	}
}

func (g *gateway) watchRegistry(ctx context.Context) error {
	for seen, ticks := uint64(0), time.Tick(registryInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		g.withWaiters(func(registry *catalog.Catalog) {
			if seen == registry.Version {
				return
			}
			seen = registry.Version
			for _, all := range g.waiters.byCall {
				for _, w := range all {
					w.wakeOvertaken(registry)
				}
			}
		})
	}
}

// withWaiters does nothing while the registry is being rebuilt.
func (g *gateway) withWaiters(look func(*catalog.Catalog)) {
	_ = g.Peek(func(registry *catalog.Catalog, _ time.Time) error {
		g.waiters.locked(func() { look(registry) })
		return nil
	})
}

func (g *gateway) subscribeNotices() error {
	_, err := g.Bus.Subscribe(commands.ReadySubject, func(notice *nats.Msg) {
		var key events.IntentKey
		if json.Unmarshal(notice.Data, &key) != nil {
			return
		}
		g.waiters.locked(func() {
			for _, w := range slices.Concat(g.waiters.byCall[placeOf(key)], g.waiters.byCall[key.WithoutTask()]) {
				w.wake()
			}
		})
		if g.Agents != nil && key.TaskID == "" {
			data, _ := json.Marshal(api.Ready{IntentID: key.IntentID})
			g.tellAgent(api.DecisionsSubject(key.KeyID), api.CloudEvent{Type: api.TypeReady, Data: data})
		}
	})
	return err
}

// await asks until the intent is no longer pending, an approver has a question, the time is up, or Remit is stopping.
func (g *gateway) await(ctx context.Context, key events.IntentKey, patience time.Duration, ask func() (api.Decision, error)) (api.Decision, error) {
	w, remove := g.waiters.add(key)
	defer remove()
	decision, err := ask()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for err == nil && decision.Decision == api.Pending && decision.Reason != api.ReasonClarificationRequested && g.awaitTurn(ctx, w, decision.RegistryVersion) {
		decision, err = ask()
		<-g.waiters.asking
	}
	return decision, err
}

// awaitTurn returns true, with a place among those who ask, once it is worth asking again.
func (g *gateway) awaitTurn(ctx context.Context, w *waiter, judgedBy uint64) bool {
	g.withWaiters(func(registry *catalog.Catalog) {
		w.judgedBy = judgedBy
		w.wakeOvertaken(registry)
	})
	defer g.waiters.locked(func() { w.judgedBy = 0 })
	select {
	case <-w.woken:
	case <-time.After(askAgainInterval):
	case <-g.stopping:
		return false
	case <-ctx.Done():
		return false
	}
	g.waiters.asking <- struct{}{}
	if ctx.Err() != nil {
		<-g.waiters.asking
		return false
	}
	return true
}

func (g *gateway) getDecision(x *exchange) error {
	patience, err := parseWait("wait", x.query.Get("wait"), 0)
	name := commands.IntentName{IntentID: x.PathValue("intent_id"), TaskID: x.query.Get("task_id")}
	if err := cmp.Or(err, ident.Check("intent_id", name.IntentID), ident.Check("task_id", name.TaskID)); err != nil {
		return err
	}
	decision, err := g.await(x.Context(), events.IntentKey{KeyID: x.keyID, IntentID: name.IntentID, TaskID: name.TaskID}, patience,
		func() (api.Decision, error) { return call(g, x, commands.GetDecision, name) })
	if err != nil {
		return err
	}
	return g.writeDecision(x, decision)
}
