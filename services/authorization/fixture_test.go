package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
)

// fixture drives authorization's state by hand, so that a test can choose the order in which racing commits reach the
// log.
type fixture struct {
	t *testing.T
	*testbed.Log
	*state
	call events.Call
}

func newFixture(t *testing.T) *fixture {
	log, _ := testLog()
	f := &fixture{t: t, Log: log, state: newState(Settings{RetryWindow: time.Hour, MaxIntents: 1})}
	for _, commit := range log.Commits {
		f.read(commit)
	}
	f.call = events.Call{CallRef: events.CallRef{CallID: "call_1", IntentKey: events.IntentKey{KeyID: "bot", IntentID: "i"}}, Tool: "plain"}
	return f
}

func (f *fixture) read(commit *events.Commit) {
	if err := f.Observe(commit); err != nil {
		f.t.Fatal(err)
	}
}

// judge records a judgement by the current registry, and returns its event, which is applied but not yet in the log.
func (f *fixture) judge(denied *judge.Denial) events.Data {
	f.call.RegistryVersion = f.Version
	recorded := testbed.Must(f.admit(f.call, judgement{Result: judge.Result{Denial: denied}}, f.Now))
	if recorded == nil {
		return nil
	}
	if err := f.state.Apply(events.Event{Time: f.Now, Data: recorded[0]}); err != nil {
		f.t.Fatal(err)
	}
	return recorded[0]
}

func (f *fixture) expect(want stage) answer {
	f.t.Helper()
	found, _ := f.answer(f.call.IntentKey, f.intents.find(f.call.IntentKey))
	if found.stage != want {
		f.t.Fatalf("the intent is at stage %d; want %d", found.stage, want)
	}
	return found
}

func (f *fixture) allow() {
	f.read(f.Append(events.Authorization, f.judge(nil)))
	f.expect(judged)
	f.read(f.Append(events.Ledger, &events.BudgetReserved{CallRef: f.call.CallRef}))
}
