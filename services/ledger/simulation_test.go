package ledger

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

const simulatedLimits = `
  {name: run, per: [run], max_cost_usd: 120},
  {name: rate, per: [user], window: 4m, max_calls: 4, tools: [fixed, free]},
  {name: hour, per: [tenant], window: hour, max_cost_usd: 60}`

// naiveCall is an allowed call in a naiveLedger.
type naiveCall struct {
	events.Call
	id                  string
	at                  time.Time
	cost                api.USD
	reported, corrected bool
}

// naiveLedger is a reference model of the ledger. It keeps every call for ever, and adds them all up for each decision.
type naiveLedger struct {
	calls      []*naiveCall
	lastAsked  map[[2]string]time.Time
	runStarted map[[2]string]time.Time
}

var naiveHolds = map[string]api.USD{"fixed": api.Dollar, "metered": 10 * api.Dollar}

func (n *naiveLedger) ask(call events.Call, id string, now time.Time) (refusedBy string) {
	run := [2]string{call.Tenant, call.RunID}
	if now.Sub(n.lastAsked[run]) >= 24*time.Hour {
		n.runStarted[run] = now
	}
	n.lastAsked[run] = now
	runCost, hourCost, rate := naiveHolds[call.Tool], naiveHolds[call.Tool], 1
	for _, past := range n.calls {
		if past.Tenant != call.Tenant {
			continue
		}
		if past.RunID == call.RunID && !past.at.Before(n.runStarted[run]) {
			runCost += past.cost
		}
		if past.at.Format("2006-01-02 15") == now.Format("2006-01-02 15") {
			hourCost += past.cost
		}
		if past.User == call.User && past.Tool != "metered" && now.Sub(past.at) < 4*time.Minute {
			rate++
		}
	}
	switch {
	case runCost > 120*api.Dollar:
		return "run"
	case rate > 4 && call.Tool != "metered":
		return "rate"
	case hourCost > 60*api.Dollar:
		return "hour"
	}
	n.calls = append(n.calls, &naiveCall{Call: call, id: id, at: now, cost: naiveHolds[call.Tool]})
	return ""
}

// The rules on a run's history need arguments, keys and votes, so internal/app/offline simulates them, with the ledger and
// the other services together.
func TestTheLedgerAgreesWithANaiveOne(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		f, naive := newFixture(t, simulatedLimits), &naiveLedger{lastAsked: map[[2]string]time.Time{}, runStarted: map[[2]string]time.Time{}}
		for step := range 700 {
			switch roll := random.IntN(100); {
			case roll < 55:
				call := events.Call{
					CallRef: events.CallRef{Tenant: pick("acme", "acme", "globex"), RunID: pick("a", "b", "c")},
					Tool:    pick("fixed", "metered", "free"), User: pick("", "u"),
				}
				id, got := f.ask(call)
				if want := naive.ask(call, id, f.Now); got != want {
					t.Fatalf("seed %d, step %d: refused by %q; the naive ledger says %q", seed, step, got, want)
				}
				outcomes["refused by "+got]++
			case roll < 80 && len(naive.calls) > 0:
				// Only within the retry window, and a retry has the same report.
				past := naive.calls[max(len(naive.calls)-1-random.IntN(12), 0)]
				cost := api.USD(len(past.id)+past.at.Second()) % 14
				if f.Now.Sub(past.at) >= time.Hour {
					continue
				}
				if _, err := f.complete(past.id, costing(cost)); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
				if past.Tool == "metered" && !past.corrected {
					past.cost = cost * api.Dollar
				}
				outcomes[fmt.Sprint("retried ", past.reported, ", late ", f.Now.Sub(past.at) > 6*time.Minute)]++
				past.reported = true
			case roll < 84 && len(naive.calls) > 0:
				// Any call that has ended, also one that the ledger has forgotten.
				past, cost := naive.calls[max(len(naive.calls)-1-random.IntN(40), 0)], api.USD(random.IntN(30))
				if err := f.correctTo(past.id, cost); err == nil {
					past.cost, past.corrected = cost*api.Dollar, true
					outcomes[fmt.Sprint("corrected, forgotten ", f.Now.Sub(past.at) > 2*time.Hour)]++
				} else if past.reported || f.Now.Sub(past.at) > time.Hour {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
			case roll < 98:
				// Whole seconds are longer than a slot of the sliding window, which is therefore exact.
				f.wait([]time.Duration{time.Second, 7 * time.Second, 59 * time.Second, 3 * time.Minute, 11 * time.Minute}[random.IntN(5)])
			case roll < 99:
				f.wait(13 * time.Hour)
			default:
				f.restart()
			}
		}
		if seed == 0 {
			empty := func() *state { return newState(testSettings) }
			testbed.CheckLiveAgainstReplay(t, events.Ledger, f.Commits[:400], empty, nil)
			testbed.CheckCorrections(t, events.Ledger, f.Commits, empty)
		}
	}
	if len(outcomes) != 10 {
		t.Errorf("the simulation does not reach every outcome: %v", outcomes)
	}
}
