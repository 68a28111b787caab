package authorization

import (
	"errors"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
)

// rig lets a test choose the order in which racing commits reach the log.
type rig struct {
	t *testing.T
	*testbed.Log
	*state
	call events.Call
}

func newRig(t *testing.T) *rig {
	log, _ := testLog()
	r := &rig{t: t, Log: log, state: newState(Settings{RetryWindow: time.Hour, MaxIntents: 1})}
	for _, commit := range log.Commits {
		r.read(commit)
	}
	r.call = events.Call{CallRef: events.CallRef{CallID: "call_1", IntentKey: events.IntentKey{KeyID: "bot", IntentID: "i"}}, Tool: "plain"}
	return r
}

func (r *rig) read(commit *events.Commit) {
	if err := r.Observe(commit); err != nil {
		r.t.Fatal(err)
	}
}

// judge decides by the current registry, and returns the event, which is not in the log yet.
func (r *rig) judge(denied *judge.Denial) events.Data {
	r.call.RegistryVersion = r.Version
	recorded := testbed.Must(r.admit(r.call, judgement{Ruling: judge.Ruling{Denial: denied}}, r.Now))
	if recorded == nil {
		return nil
	}
	if err := r.state.Apply(events.Event{Time: r.Now, Data: recorded[0]}); err != nil {
		r.t.Fatal(err)
	}
	return recorded[0]
}

func (r *rig) expect(want stage) answer {
	r.t.Helper()
	found, _ := r.answer(r.call.IntentKey)
	if found.stage != want {
		r.t.Fatalf("the intent is at stage %d; want %d", found.stage, want)
	}
	return found
}

func (r *rig) allow() {
	r.read(r.Append(events.Authorization, r.judge(nil)))
	r.expect(judged)
	r.read(r.Append(events.Ledger, &events.BudgetReserved{CallRef: r.call.CallRef}))
}

func TestAJudgementThatAChangeOvertakesIsMadeAgain(t *testing.T) {
	for _, verdict := range []*judge.Denial{nil, {Reason: api.ReasonUnknownTool}} {
		for _, change := range []func(*rig) *events.Commit{
			func(r *rig) *events.Commit { return r.Log.Apply(testPolicy) },
			func(r *rig) *events.Commit {
				return r.Append(events.Registry, &events.FreezeSet{Revision: r.Revision()})
			},
			func(r *rig) *events.Commit {
				return r.Append(events.Registry, &events.FreezeLifted{Revision: r.Revision()})
			},
			func(r *rig) *events.Commit {
				return r.Append(events.Registry, &events.KeyRevoked{Revision: r.Revision(), KeyID: "bot"})
			},
		} {
			r := newRig(t)
			inFlight := r.judge(verdict)
			r.read(change(r))
			r.expect(judged)
			r.read(r.Append(events.Authorization, inFlight))
			r.expect(void)

			r.call.CallID = "call_2"
			if again, _ := r.judge(nil).(*events.IntentCleared); again == nil || again.CallID != "call_1" {
				t.Errorf("it is judged again as %+v", again)
			}
		}
	}
}

func TestADenialCountsOnlyOnceItIsInTheLog(t *testing.T) {
	r := newRig(t)
	inFlight := r.judge(&judge.Denial{Reason: api.ReasonMissingScope})
	r.expect(judged)
	r.read(r.Append(events.Authorization, inFlight))
	r.read(r.Log.Apply(testPolicy))
	if found := r.expect(denied); r.judge(nil) != nil || found.decision(r.Now).Reason != api.ReasonMissingScope {
		t.Error("a retry after a change does not get the first outcome")
	}
}

func TestAnIntentThatTheLedgerSawTooLateIsJudgedAfresh(t *testing.T) {
	r := newRig(t)
	r.read(r.Append(events.Authorization, r.judge(nil)))
	r.read(r.Append(events.Ledger, &events.BudgetRefused{CallRef: r.call.CallRef, Reason: events.ReasonDeadlinePassed}))
	r.expect(void)
	r.allow()
	r.expect(allowed)
}

func TestThePermitIsWithheldWhileFrozenAndOnceEnded(t *testing.T) {
	r := newRig(t)
	hasPermit := func(want stage) bool { return new(r.expect(want)).hasPermit() }
	r.allow()
	r.read(r.Append(events.Registry, &events.FreezeSet{Revision: r.Revision(), FreezeID: "f", FreezeTarget: api.FreezeTarget{All: true}}))
	frozen := hasPermit(allowed)
	r.read(r.Append(events.Registry, &events.FreezeLifted{Revision: r.Revision(), FreezeID: "f"}))
	lifted := hasPermit(allowed)
	r.read(r.Append(events.Ledger, &events.BudgetSettled{CallRef: r.call.CallRef}))
	if completed := hasPermit(ended); frozen || !lifted || completed {
		t.Errorf("there is a permit: frozen %t, lifted %t, completed %t", frozen, lifted, completed)
	}
}

func TestAnIDIsRememberedWhileOpenAndForTheRetryWindow(t *testing.T) {
	r := newRig(t)
	r.allow()
	other, second := r.call, r.call
	other.ArgumentsDigest, second.IntentID = "other", "second"
	check := func(when string, remembered bool) {
		_, conflict := r.admit(other, judgement{}, r.Now)
		_, full := r.admit(second, judgement{}, r.Now)
		if errors.Is(conflict, errOtherContent) != remembered || (full != nil) != remembered {
			t.Errorf("%s: %v; %v", when, conflict, full)
		}
	}
	r.Now = r.Now.Add(48 * time.Hour)
	check("while open", true)
	r.read(r.Append(events.Ledger, &events.BudgetExpired{CallRef: r.call.CallRef}))
	r.Now = r.Now.Add(time.Hour)
	check("at the end of the window", true)
	r.Now = r.Now.Add(time.Millisecond)
	check("after it", false)
	if r.read(r.CreateKey("any", api.Grant{})); r.intents.shares.Total()+len(r.intents.atHand)+r.intents.closedShelf.Len()+r.intents.openShelf.Len() != 0 {
		t.Error("the state keeps it")
	}
}
