package ledger

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	dailySum    = "{name: sum, tools: [free], per: [tenant], window: day, sum: arguments.n, max_sum: 100"
	onceAnOrder = "{name: once, tools: [free], per: [arguments.id], window: 30d, max_calls: 1"
)

// valuesFixture is a fixture whose calls have arguments, digested under keys.
type valuesFixture struct {
	*fixture
	keys keyring.History
	// lowered, if set, are the arguments as a limit may lower them.
	lowered string
}

func newValuesFixture(t *testing.T, limits string) *valuesFixture {
	return &valuesFixture{fixture: newFixture(t, limits), keys: keyring.History{{1}}}
}

// useKeys folds the log again with other keys, as a start does after digests.key was replaced.
func (f *valuesFixture) useKeys(keys ...keyring.Key) {
	f.keys = keys
	f.state = newState(testSettings)
	f.digests = newDigestKeys(keyring.NewDigester(keys))
	for _, commit := range f.Commits {
		testbed.Check(f.t, testbed.Fold(events.Ledger, f.state, commit))
	}
}

// send makes a call with arguments, and fails the test unless it is refused or deferred by this limit or for this reason.
func (f *valuesFixture) send(toolID, raw, want string) (id string) {
	f.t.Helper()
	digest := func(hash [sha256.Size]byte) string { return keyring.NewDigester(f.keys).Digest("acme", hash) }
	id = fmt.Sprint(len(f.asked) + 1)
	call := events.Call{Tool: toolID, ArgumentsDigest: digest(sha256.Sum256([]byte(raw))), RegistryVersion: f.Version}
	call.CallRef = events.CallRef{CallID: "call_" + id, IntentKey: events.IntentKey{KeyID: "k", IntentID: id}, Tenant: "acme", RunID: "run"}
	f.asked[id] = call
	needed := f.Policy.ValuesNeeded(&call)
	cleared := &events.IntentCleared{Call: call, Deadline: f.Now.Add(time.Second), Values: argvalues.Read(needed, []byte(raw), digest)}
	if f.lowered != "" {
		cleared.Reduction = &events.Reduction{Values: argvalues.Read(needed, []byte(f.lowered), digest)}
	}
	f.read(f.Append(events.Authorization, cleared))

	got := ""
	for _, data := range f.recordDue() {
		switch data := data.(type) {
		case *events.BudgetRefused:
			f.last, got = data, data.Limit+" "+string(data.Reason)
		case *events.BudgetDeferred:
			f.last, got = data, data.Limit+" "+string(data.Reason)
		case *events.BudgetReserved:
			f.last = data
		}
	}
	if got != want {
		f.t.Fatalf("%s got %q; want %q", raw, got, want)
	}
	return id
}

func (f *valuesFixture) budgets() []api.Budget {
	return testbed.Must(f.listBudgets("auditor", commands.RunPage{Page: commands.Page{Limit: 100}, RunID: "run"}, f.Now)).Items
}

func (f *valuesFixture) expectSum(want string) {
	f.t.Helper()
	b := f.budgets()[0]
	if got := fmt.Sprint(b.HeldSum, b.SpentSum, b.RemainingSum); got != want {
		f.t.Fatalf("held, spent and left are %s; want %s", got, want)
	}
}

func TestASumCountsOpenCallsAndEveryOutcome(t *testing.T) {
	f := newValuesFixture(t, dailySum+", warn_at: 0.5}")
	first := f.send("free", `{"n":19.99}`, "")
	f.send("free", `{"n":80}`, "")
	f.send("free", `{"n":0.010001}`, "sum limit_reached")
	f.send("free", `{"n":"0"}`, "sum invalid_arguments")
	testbed.Must(f.complete(first, api.Completion{Outcome: api.OutcomeNotRun}))
	f.expectSum("80 19.99 0.01")
	if f.shared[counterKey{f.state.Policy.Counters["sum"].ID, "acme"}].warned == nil {
		t.Error("it has not warned")
	}
	f.wait(10 * time.Minute)
	f.restart()
	f.expectSum("0 99.99 0.01")
	f.send("free", `{"n":0.01}`, "")
	f.wait(24 * time.Hour)
	f.send("free", `{"n":100}`, "")
}

func TestASumAtItsLimit(t *testing.T) {
	t.Run("reduce", func(t *testing.T) {
		f := newValuesFixture(t, dailySum+", on_limit: reduce, reduce: {n: 10}, hard_max: {sum: 110}}")
		f.lowered = `{"n":10}`
		f.send("free", `{"n":90}`, "")
		for _, want := range []string{"100 0 0", "110 0 0"} {
			f.send("free", `{"n":5000}`, "")
			f.expectSum(want)
		}
		f.send("free", `{"n":5000}`, "sum limit_reached")
		f.restart()
		f.expectSum("110 0 0")
	})
	t.Run("queue", func(t *testing.T) {
		f := newValuesFixture(t, strings.Replace(dailySum, "day", "1m", 1)+", on_limit: queue}")
		f.send("free", `{"n":70}`, "")
		f.send("free", `{"n":101}`, "sum limit_reached")
		f.send("free", `{"n":60}`, "sum queued")
		f.send("free", `{"n":60}`, "sum queued")
		f.expectEvents(f.wait(time.Minute), "ready 3")
	})
	t.Run("observe", func(t *testing.T) {
		f := newValuesFixture(t, dailySum+", observe: true}")
		for raw, want := range map[string]api.Reason{`{"n":101}`: api.ReasonLimitReached, `{}`: api.ReasonInvalidArguments} {
			f.send("free", raw, "")
			if would := f.last.(*events.BudgetReserved).Would; would == nil || would.Reason != want {
				t.Errorf("%s would be %+v", raw, would)
			}
		}
	})
}

func TestACountPerValueOutlivesItsKeyOrFailsClosed(t *testing.T) {
	f := newValuesFixture(t, onceAnOrder+"}")
	f.send("free", `{"id":17}`, "")
	f.send("free", `{"id":"17"}`, "once limit_reached")
	f.useKeys(keyring.Key{1}, keyring.Key{2})
	f.send("free", `{"id":17}`, "once limit_reached")
	if per := f.budgets()[0].Per["arguments.id"]; per != "(as in call_1)" {
		t.Errorf("the value is shown as %s", per)
	}
	f.send("free", `{"id":18}`, "")
	f.useKeys(keyring.Key{}, keyring.Key{}, keyring.Key{3})
	f.send("free", `{"id":17}`, "once undecidable")
	f.wait(31 * 24 * time.Hour)
	f.send("free", `{"id":17}`, "")
}

func TestCountsPerValueAreBounded(t *testing.T) {
	f := newValuesFixture(t, onceAnOrder+"}, {name: run, tools: [free], per: [run, arguments.id], max_calls: 9, observe: true}")
	const others = MaxTenantValueCounters - 3
	f.valueCounters.inTenant = map[string]int{"acme": others}
	f.send("free", `{"id":1}`, "")
	f.send("free", `{"id":2}`, "")
	f.send("free", `{"id":3}`, "once undecidable")
	f.send("free", `{"id":1}`, "once limit_reached")
	if kept := len(f.shared) + len(f.runs[runKey{"acme", "run"}].counters); kept != 3 {
		t.Errorf("%d counters are kept", kept)
	}
	f.wait(31 * 24 * time.Hour)
	if left := f.valueCounters.inTenant["acme"] - others; left != 0 {
		t.Errorf("%d counters are left", left)
	}
}

func TestACorrectionFindsTheCountOfItsValue(t *testing.T) {
	for name, reported := range map[string]api.USD{"reported": 10, "disputed": 10_000} {
		t.Run(name, func(t *testing.T) {
			f := newValuesFixture(t, "{name: cost, tools: [metered], per: [arguments.id], window: day, max_cost_usd: 15}")
			id := f.send("metered", `{"id":1}`, "")
			testbed.Must(f.complete(id, costing(reported)))
			f.useKeys(keyring.Key{1}, keyring.Key{2})
			testbed.Check(t, f.correctTo(id, 2))
			f.expectBudget("cost", "0 2 13")
		})
	}
}

func TestRepeatsAreCountedInARow(t *testing.T) {
	f := newValuesFixture(t, "{name: stuck, per: [run], max_repeats: 2}")
	f.send("free", `{"a":1}`, "")
	f.expect(chat, "")
	f.send("free", `{"a":1}`, "")
	f.expect(chat, "")
	f.useKeys(keyring.Key{1}, keyring.Key{2})
	f.send("free", `{"a":1}`, "stuck limit_reached")
	f.send("free", `{"a":1}`, "stuck limit_reached")
	for _, toolID := range []string{"write", "free", "free"} {
		f.send(toolID, `{"a":1}`, "")
	}
	prompted := chat
	prompted.PromptID = "again"
	f.expect(prompted, "")
	f.send("free", `{"a":1}`, "")
	f.send("free", `{"a":1}`, "")
	f.send("free", `{"a":2}`, "")
}
