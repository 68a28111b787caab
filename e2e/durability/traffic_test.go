package durability_test

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// traffic calls one tool from several goroutines, and records every decision that they receive.
type traffic struct {
	tool    string
	stop    func()
	mu      sync.Mutex
	decided map[int64]api.Decision
}

func startTraffic(s *testkit.Server, key *api.NewKey, tool string) *traffic {
	var asked atomic.Int64
	var callers sync.WaitGroup
	ctx, cancel := context.WithCancel(s.T.Context())
	load := &traffic{tool: tool, decided: map[int64]api.Decision{}, stop: func() {
		cancel()
		callers.Wait()
	}}
	bot := s.As(key)
	for range 8 {
		callers.Go(func() {
			for ctx.Err() == nil {
				n := asked.Add(1)
				if decision, err := bot.Ask(ctx, load.intent(n)); err == nil {
					load.mu.Lock()
					load.decided[n] = *decision
					load.mu.Unlock()
				}
			}
		})
	}
	return load
}

func (l *traffic) intent(n int64) api.Intent {
	return api.Intent{IntentID: fmt.Sprint("load-", n), RunID: "load", Tool: l.tool, Arguments: fmt.Appendf(nil, `{"n":%d}`, n)}
}

// decisions returns a copy of the decisions received so far.
func (l *traffic) decisions() map[int64]api.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.decided)
}

func (l *traffic) awaitMore(t *testing.T, count int) {
	t.Helper()
	count += len(l.decisions())
	testbed.Eventually(t, "more calls are decided", func() bool { return len(l.decisions()) >= count })
}

// checkRemembered retries each decided intent. The server must replay the same decision, with the same permit.
func (l *traffic) checkRemembered(t *testing.T, bot *client.Client, decided map[int64]api.Decision) {
	t.Helper()
	for n, first := range decided {
		first.Replayed = true
		if again := *testbed.Must(bot.Ask(t.Context(), l.intent(n))); !reflect.DeepEqual(first, again) {
			t.Fatalf("intent %d was answered %+v, and is now %+v", n, first, again)
		}
	}
}
