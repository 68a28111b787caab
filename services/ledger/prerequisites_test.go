package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
	"github.com/remit-gateway/remit/internal/testbed"
)

const missing = string(api.ReasonPrerequisiteMissing)

// sequence is a fixture with a tool named refund, which has requirements.
type sequence struct {
	*fixture
	// clearance is put on every cleared intent.
	clearance events.Clearance
}

func newSequence(t *testing.T, requires string) *sequence {
	f := &sequence{fixture: newFixture(t, "")}
	f.require(requires)
	return f
}

// require puts a policy in force in which refund has these requirements, which are the items of a YAML list.
func (f *sequence) require(requires string) {
	known := len(f.Commits)
	f.Log.Apply(testPolicy + `  - {tool_id: refund, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,
     requires: [` + requires + `]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
`)
	for _, commit := range f.Commits[known:] {
		f.read(commit)
	}
}

// call makes a call with some arguments, and returns its id. The test fails unless it is refused or deferred as given.
func (f *sequence) call(call events.Call, arguments, refusedBy string) (id string) {
	f.t.Helper()
	call, id = f.newCall(call)
	digest := func(hash [sha256.Size]byte) string { return hex.EncodeToString(hash[:]) }
	f.read(f.Append(events.Authorization, &events.IntentCleared{
		Call: call, Deadline: f.Now.Add(time.Second), Approval: f.clearance, Observation: f.observation,
		Values: argvalues.Read(f.Policy.ValuesNeeded(&call), []byte(arguments), digest),
	}))
	all := f.recordDue()
	f.last = all[len(all)-1]
	var got api.Reason
	switch answer := f.last.(type) {
	case *events.BudgetRefused:
		got = answer.Reason
	case *events.BudgetDeferred:
		got = answer.Reason
	}
	if string(got) != refusedBy {
		f.t.Fatalf("%s %s got %+v; want %q", call.Tool, arguments, f.last, refusedBy)
	}
	return id
}

func (f *sequence) end(id string, outcome api.Outcome) {
	testbed.Must(f.complete(id, api.Completion{Outcome: outcome}))
}

// lookUp makes a successful call of the tool free.
func (f *sequence) lookUp(arguments string) {
	f.t.Helper()
	f.end(f.call(tool("free"), arguments, ""), api.OutcomeSuccess)
}

func (f *sequence) refund(arguments, refusedBy string) {
	f.t.Helper()
	f.call(tool("refund"), arguments, refusedBy)
}

func (f *sequence) expectMessage(part string) {
	f.t.Helper()
	if message := f.refusal().Message; !strings.Contains(message, part) {
		f.t.Errorf("%q is missing from %q", part, message)
	}
}

func TestOnlyASuccessInTheSameRunMeetsARequirement(t *testing.T) {
	f := newSequence(t, "{after: free}")
	f.refund("{}", missing)
	for _, outcome := range []api.Outcome{api.OutcomeError, api.OutcomeTimeout, api.OutcomeNotRun} {
		f.end(f.call(tool("free"), "{}", ""), outcome)
	}
	f.end(f.call(tool("fixed"), "{}", ""), api.OutcomeSuccess)
	f.end(f.call(events.Call{Tool: "free", CallRef: events.CallRef{RunID: "another"}}, "{}", ""), api.OutcomeSuccess)
	f.end(f.call(events.Call{Tool: "free", CallRef: events.CallRef{Tenant: "globex"}}, "{}", ""), api.OutcomeSuccess)
	f.call(tool("free"), "{}", "")
	f.wait(10 * time.Minute) // that call expires
	byOtherKey := f.call(events.Call{Tool: "free", CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: "other"}}}, "{}", "")
	f.refund("{}", missing)

	f.end(byOtherKey, api.OutcomeSuccess)
	f.refund("{}", "")
	f.restart()
	f.refund("{}", "")
	f.wait(testSettings.RunIdle)
	f.refund("{}", missing)
}

func TestOneEarlierCallMustMatchEveryPair(t *testing.T) {
	f := newSequence(t, "{after: free, same: {order.id: id, shop: shop}}, {after: fixed}")
	f.lookUp(`{"id": 1, "shop": "a"}`)
	f.lookUp(`{"id": 2, "shop": "b"}`)
	f.lookUp(`{"id": 3}`)
	f.refund(`{"order": {"id": 1}, "shop": "a"}`, missing)
	f.expectMessage("Call fixed first")
	f.end(f.call(tool("fixed"), "{}", ""), api.OutcomeSuccess)

	f.refund(`{"order": {"id": 1}, "shop": "a"}`, "")
	f.refund(`{"order": {"id": 2}, "shop": "b"}`, "")
	f.refund(`{"order": {"id": 1}, "shop": "b"}`, missing)
	f.expectMessage("whose id equals this call's order.id and whose shop equals this call's shop. Call free first")
	f.refund(`{"order": {"id": "a"}, "shop": 1}`, missing)
	f.refund(`{"order": {"id": 3}}`, missing)
	f.expectMessage("has no argument shop")
}

func TestWithinRunsFromTheLatestCompletion(t *testing.T) {
	f := newSequence(t, "{after: free, same: {id: id}, within: 15m}")
	slow := f.call(tool("free"), `{"id": 1}`, "")
	f.wait(4 * time.Minute)
	f.end(slow, api.OutcomeSuccess)
	f.wait(15 * time.Minute)
	f.refund(`{"id": 1}`, "")
	f.wait(time.Millisecond)
	f.lookUp(`{"id": 2}`)
	f.refund(`{"id": 1}`, missing)
	f.expectMessage("too old")
	f.lookUp(`{"id": 1}`)
	f.refund(`{"id": 1}`, "")
}

func TestALateSuccessCountsFromItsHoldsExpiry(t *testing.T) {
	f := newSequence(t, "{after: free, within: 15m}")
	first, second := f.call(tool("free"), "{}", ""), f.call(tool("free"), "{}", "")
	f.wait(20 * time.Minute)
	f.end(first, api.OutcomeSuccess)
	f.refund("{}", "")
	f.wait(time.Minute)
	f.refund("{}", missing)

	f.lookUp("{}")
	f.end(second, api.OutcomeSuccess) // it does not replace the fresher one
	f.refund("{}", "")
}

func TestNoCorrectionOfTheClockMakesASuccessFresher(t *testing.T) {
	for _, jump := range []time.Duration{-48 * time.Hour, -time.Hour, time.Hour} {
		f := newSequence(t, "{after: free, within: 15m}")
		f.lookUp("{}")
		f.wait(10 * time.Minute)
		f.refund("{}", "")
		f.correctClock(f.Now.Add(jump), time.Time{})
		f.wait(5*time.Minute + time.Second)
		f.refund("{}", missing)
	}
}

func TestNobodyIsAskedAboutACallThatLacksItsPrerequisite(t *testing.T) {
	f := newSequence(t, "{after: free, within: 15m}")
	f.clearance.Cause = api.CauseTool
	f.refund("{}", missing)

	f.clearance.Grant = new(events.Grant)
	f.lookUp("{}")
	f.refund("{}", "")
	f.wait(16 * time.Minute)
	f.refund("{}", missing)
	f.expectMessage("while this one waited for approval")
}

func TestAnObservedCallRunsWithoutItsPrerequisiteAndCountsAsDone(t *testing.T) {
	f := newSequence(t, "{after: free}")
	f.observation = &events.Observation{Cause: api.CauseTool}
	f.refund("{}", "")
	if reserved, _ := f.last.(*events.BudgetReserved); reserved.Would.Reason != api.ReasonPrerequisiteMissing {
		t.Errorf("the call would get %+v", reserved.Would)
	}
	f.lookUp("{}")
	f.observation = nil
	f.refund("{}", "")
}

func TestANewRuleKnowsOnlyWhatAnEarlierRuleAskedFor(t *testing.T) {
	f := newSequence(t, "")
	f.lookUp(`{"id": 1}`)
	f.require("{after: free}")
	f.refund(`{"id": 1}`, missing)
	f.lookUp(`{"id": 1}`)
	f.require("{after: free, same: {id: id}}")
	f.refund(`{"id": 1}`, missing)
	f.lookUp(`{"id": 1}`)
	f.require("{after: free, same: {order: id}, within: 1h}")
	f.refund(`{"order": 1}`, "")
}

func TestARunForgetsItsOldestSuccess(t *testing.T) {
	var all successes
	key := func(n int) successKey { return successKeyOf("t", []string{"id"}, fmt.Sprint(n)) }
	for n := range MaxSuccessesPerRun {
		all.list = append(all.list, success{key: key(n)})
	}
	all.add(key(0), time.Unix(1, 0))
	all.add(key(MaxSuccessesPerRun), time.Unix(1, 0))
	for n, want := range map[int]bool{0: true, 1: false, 2: true, MaxSuccessesPerRun: true} {
		if _, found := all.latest(key(n)); found != want || len(all.list) != MaxSuccessesPerRun {
			t.Errorf("of %d successes, %d is remembered: %t", len(all.list), n, found)
		}
	}
}
