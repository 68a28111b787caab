package edge

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxConcurrentPolls limits the waiters that ask again at the same time, because a new policy wakes all of them.
	maxConcurrentPolls = 64
	// fallbackPollInterval is how often a waiter asks again without being woken, in case a notice was lost. It is
	// long, so that waiting callers put little load on the services.
	fallbackPollInterval = time.Minute
)

// waiters indexes the callers that wait at this gateway for a pending intent. Callers wait here and not in a service
// because only the gateway knows when one has gone, and from then on its intent must not turn into a permit.
type waiters struct {
	mu       sync.Mutex
	byIntent map[events.IntentKey][]*waiter
	// polling has maxConcurrentPolls slots.
	polling semaphore
}

// waiter is one waiting caller.
type waiter struct {
	intent events.IntentKey
	woken  chan struct{}
	// registryVersion is the version that its last decision was judged by, or 0 while it is asking. It is guarded by
	// waiters.mu.
	registryVersion uint64
}

func newWaiters() *waiters {
	return &waiters{byIntent: map[events.IntentKey][]*waiter{}, polling: make(semaphore, maxConcurrentPolls)}
}

// indexKey returns the key of an intent in byIntent. A purchase is indexed without its key's id, because any spender
// of its task may wait for it.
func indexKey(intent events.IntentKey) events.IntentKey {
	if intent.TaskID != "" {
		intent.KeyID = ""
	}
	return intent
}

func (ws *waiters) add(intent events.IntentKey) *waiter {
	w := &waiter{intent: intent, woken: make(chan struct{}, 1)}
	key := indexKey(intent)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byIntent[key] = append(ws.byIntent[key], w)
	return w
}

func (ws *waiters) remove(w *waiter) {
	key := indexKey(w.intent)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byIntent[key] = slices.DeleteFunc(ws.byIntent[key], func(other *waiter) bool { return other == w })
	if len(ws.byIntent[key]) == 0 {
		delete(ws.byIntent, key)
	}
}

// wakeReady wakes the callers that wait for an intent. For a purchase, that includes any that did not name its task.
func (ws *waiters) wakeReady(intent events.IntentKey) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range slices.Concat(ws.byIntent[indexKey(intent)], ws.byIntent[intent.WithoutTask()]) {
		w.wake()
	}
}

// wakeStale wakes every waiter whose last decision a change in the registry has voided.
func (ws *waiters) wakeStale(registry *catalog.Catalog) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, sameIntent := range ws.byIntent {
		for _, w := range sameIntent {
			w.wakeIfStale(registry)
		}
	}
}

// watch notes the registry version of a waiter's last decision. If that is stale already, it wakes the waiter at once.
func (ws *waiters) watch(w *waiter, registryVersion uint64, registry *catalog.Catalog) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.registryVersion = registryVersion
	w.wakeIfStale(registry)
}

func (ws *waiters) unwatch(w *waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.registryVersion = 0
}

func (w *waiter) wakeIfStale(registry *catalog.Catalog) {
	if w.registryVersion == 0 {
		return
	}
	judged := events.Call{RegistryVersion: w.registryVersion}
	judged.KeyID = w.intent.KeyID
	if registry.Voids(&judged) {
		w.wake()
	}
}

// wake never blocks. A waiter that is busy asking finds the signal when it next waits.
func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// awaitChange blocks until a waiter's decision may have changed. It returns false if the wait is over instead.
// After true, the caller has a slot in waiters.polling, and must release it once it has asked.
func (c *Client) awaitChange(ctx context.Context, w *waiter, registryVersion uint64) bool {
	// Peek fails while the registry is being rebuilt. The waiter then relies on notices and on the fallback poll.
	_ = c.registry.Peek(func(registry *catalog.Catalog, _ time.Time) error {
		c.waiters.watch(w, registryVersion, registry)
		return nil
	})
	defer c.waiters.unwatch(w)

	select {
	case <-w.woken:
	case <-time.After(fallbackPollInterval):
	case <-c.stopping:
		return false
	case <-ctx.Done():
		return false
	}
	c.waiters.polling <- struct{}{}
	if ctx.Err() != nil {
		c.waiters.polling.release()
		return false
	}
	return true
}

// SubscribeReady subscribes to the notices that a pending intent is worth asking about again. Each notice wakes the
// intent's waiters, and is then passed to onReady if that is not nil.
func (c *Client) SubscribeReady(onReady func(events.IntentKey)) error {
	_, err := c.bus.Subscribe(commands.ReadySubject, func(notice *nats.Msg) {
		var intent events.IntentKey
		if json.Unmarshal(notice.Data, &intent) != nil {
			return
		}
		c.waiters.wakeReady(intent)
		if onReady != nil {
			onReady(intent)
		}
	})
	return err
}

// WatchRegistry wakes the waiters that a new policy, freeze or revocation affects, until the context ends.
func (c *Client) WatchRegistry(ctx context.Context) error {
	var seenVersion uint64
	ticks := time.Tick(RegistryPollInterval)
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		_ = c.registry.Peek(func(registry *catalog.Catalog, _ time.Time) error { // after a failure, the next tick tries again
			if registry.Version != seenVersion {
				seenVersion = registry.Version
				c.waiters.wakeStale(registry)
			}
			return nil
		})
	}
}
