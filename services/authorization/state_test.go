package authorization

import (
	"errors"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

func TestAJudgementThatARegistryChangeVoidsIsMadeAgain(t *testing.T) {
	for _, denial := range []*judge.Denial{nil, {Reason: api.ReasonUnknownTool}} {
		for _, change := range []func(*fixture) *events.Commit{
			func(f *fixture) *events.Commit { return f.Log.Apply(testPolicy) },
			func(f *fixture) *events.Commit {
				return f.Append(events.Registry, &events.FreezeSet{Revision: f.Revision()})
			},
			func(f *fixture) *events.Commit {
				return f.Append(events.Registry, &events.FreezeLifted{Revision: f.Revision()})
			},
			func(f *fixture) *events.Commit {
				return f.Append(events.Registry, &events.KeyRevoked{Revision: f.Revision(), KeyID: "bot"})
			},
		} {
			f := newFixture(t)
			inFlight := f.judge(denial)
			f.read(change(f))
			f.expect(judged)
			f.read(f.Append(events.Authorization, inFlight))
			f.expect(void)

			f.call.CallID = "call_2"
			if again, _ := f.judge(nil).(*events.IntentCleared); again == nil || again.CallID != "call_1" {
				t.Errorf("it is judged again as %+v", again)
			}
		}
	}
}

func TestADenialCountsOnlyOnceItIsInTheLog(t *testing.T) {
	f := newFixture(t)
	inFlight := f.judge(&judge.Denial{Reason: api.ReasonMissingScope})
	f.expect(judged)
	f.read(f.Append(events.Authorization, inFlight))
	f.read(f.Log.Apply(testPolicy))
	if found := f.expect(denied); f.judge(nil) != nil || found.decision(f.Now).Reason != api.ReasonMissingScope {
		t.Error("a retry after a change does not get the first outcome")
	}
}

func TestAnIntentThatTheLedgerSawTooLateIsJudgedAfresh(t *testing.T) {
	f := newFixture(t)
	f.read(f.Append(events.Authorization, f.judge(nil)))
	f.read(f.Append(events.Ledger, &events.BudgetRefused{CallRef: f.call.CallRef, Reason: events.ReasonDeadlinePassed}))
	f.expect(void)
	f.allow()
	f.expect(allowed)
}

func TestThePermitIsWithheldWhileFrozenAndOnceEnded(t *testing.T) {
	f := newFixture(t)
	hasPermit := func(want stage) bool { return new(f.expect(want)).hasPermit() }
	f.allow()
	f.read(f.Append(events.Registry, &events.FreezeSet{Revision: f.Revision(), FreezeID: "f", FreezeTarget: api.FreezeTarget{All: true}}))
	frozen := hasPermit(allowed)
	f.read(f.Append(events.Registry, &events.FreezeLifted{Revision: f.Revision(), FreezeID: "f"}))
	lifted := hasPermit(allowed)
	f.read(f.Append(events.Ledger, &events.BudgetSettled{CallRef: f.call.CallRef}))
	if completed := hasPermit(ended); frozen || !lifted || completed {
		t.Errorf("there is a permit: frozen %t, lifted %t, completed %t", frozen, lifted, completed)
	}
}

func TestAnIDIsRememberedWhileOpenAndForTheRetryWindow(t *testing.T) {
	f := newFixture(t)
	f.allow()
	other, second := f.call, f.call
	other.ArgumentsDigest, second.IntentID = "other", "second"
	check := func(when string, remembered bool) {
		_, conflict := f.admit(other, judgement{}, f.Now)
		_, full := f.admit(second, judgement{}, f.Now)
		if errors.Is(conflict, errIntentConflict) != remembered || (full != nil) != remembered {
			t.Errorf("%s: %v; %v", when, conflict, full)
		}
	}
	f.Now = f.Now.Add(48 * time.Hour)
	check("while open", true)
	f.read(f.Append(events.Ledger, &events.BudgetExpired{CallRef: f.call.CallRef}))
	f.Now = f.Now.Add(time.Hour)
	check("at the end of the window", true)
	f.Now = f.Now.Add(time.Millisecond)
	check("after it", false)
	f.read(f.CreateKey("any", api.Grant{})) // any commit makes the state forget
	if f.intents.shares.Total()+len(f.intents.unpacked)+f.intents.packedClosed.Len()+f.intents.packedOpen.Len() != 0 {
		t.Error("the state keeps it")
	}
}
