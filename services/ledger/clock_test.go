package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/journal"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAClockThatStepsBackReopensNoWindow(t *testing.T) {
	r, log := newRig(t, `{name: month, per: [tenant], window: month, max_calls: 1}`), testbed.StartNATS(t).Journal()
	var clock atomic.Pointer[time.Time]
	heads, copied := map[string]uint64{}, 0
	// askAt runs a ledger anew on real NATS, with its clock at a time, and reports whether it allows a call.
	askAt := func(at string) (allowed bool) {
		clock.Store(new(testbed.Must(time.Parse(time.RFC3339, at))))
		r.Now = *clock.Load()
		call := events.Call{CallRef: events.CallRef{CallID: at, IntentKey: events.IntentKey{KeyID: "k", IntentID: at}}, Tool: "free", RegistryVersion: r.Version}
		r.Append(events.Authorization, &events.IntentCleared{Call: call, Deadline: r.Now.Add(24 * time.Hour)})
		for ; copied < len(r.Commits); copied++ {
			commit := r.Commits[copied]
			heads[commit.Subject] = testbed.Must(log.Append(t.Context(), commit, heads[commit.Subject]))
		}
		ledger := runner.New(log, runner.Config[*state]{
			Service: events.Ledger, Follows: journal.Everything, New: func() *state { return newState(testSettings) },
			Clock: func() time.Time { return *clock.Load() },
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = ledger.Run(ctx) })
		defer running.Wait()
		defer stop()
		testbed.Eventually(t, "the log is replayed", ledger.Ready)
		testbed.Check(t, ledger.Lead(ctx))
		if err := ledger.Until(ctx, func(s *state) bool { return len(s.waiting) == 0 }); err != nil {
			t.Fatal(err)
		}
		return testbed.Must(runner.Look(ctx, ledger, func(s *state, _ time.Time) (bool, error) { return s.calls.find(call.IntentKey) != nil, nil }))
	}
	for _, step := range []struct {
		at      string
		allowed bool
	}{
		{"2026-02-01T00:00:01Z", true},
		{"2026-01-31T23:00:00Z", false}, // January is unused, but it is over
		{"2026-02-01T00:00:02Z", false},
		{"2026-03-01T00:00:00Z", true},
	} {
		if askAt(step.at) != step.allowed {
			t.Errorf("with the clock at %s, allowed is not %t", step.at, step.allowed)
		}
	}
}
