package decisions_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const racedPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", delegate]}]
tools:
  - &tool {tool_id: read, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, labels: [untrusted]}
  - {<<: *tool, tool_id: send, labels: []}
  - {<<: *tool, tool_id: refund, labels: []}
  - {<<: *tool, tool_id: work, labels: [], cost_per_call_usd: 0.03}
limits:
  - {name: key-budget, tools: [work], per: [key], window: 24h, max_cost_usd: 1}
  - {name: order-total, tools: [refund], per: [arguments.order_id], window: 24h, sum: arguments.amount_minor, max_sum: 10000}
flows:
  - {name: no-leaks, after: [untrusted], tools: [send], action: deny}
`

func TestRulesOnHistoryHoldUnderConcurrencyAndAfterACrash(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Restart()
	s.Apply(racedPolicy)

	before := startRace(s, "before")
	before.run()
	s.Kill()
	s.Restart()

	// What was used before the crash is still used, and what is new is shared out as exactly as before.
	testkit.Equal(t, "children that work after the crash", before.work("again"), 0)
	testkit.Equal(t, "refunds after the crash", before.refund("again"), 0)
	testkit.Concurrently(racedRuns, func(i int) {
		testkit.Equal(t, "a send after the crash", before.call("again", i, "send"), "flow_blocked")
	})
	startRace(s, "after").run()
}

// racedRuns is the number of runs in which a read and a send race each other.
const racedRuns = 20

// race is one parent with a hundred children, and the orders and runs that have its name.
type race struct {
	*testkit.Server
	name     string
	parent   *api.NewKey
	children [100]*api.NewKey
}

func startRace(s *testkit.Server, name string) *race {
	r := &race{Server: s, name: name, parent: s.NewBot()}
	testkit.Concurrently(len(r.children), func(i int) {
		// Each child's own cap is as large as its parent's whole budget.
		request := api.DelegationRequest{Agent: fmt.Sprint("child-", i), MaxCostUSD: new(api.Dollar), RunID: name}
		r.children[i] = testbed.Must(s.As(r.parent).CreateDelegation(s.T.Context(), request))
	})
	return r
}

func (r *race) run() {
	testkit.Equal(r.T, "children that work for 3 cents of a dollar", r.work("first"), 33)
	testkit.Equal(r.T, "refunds of 1,500 out of 10,000", r.refund("first"), 6)

	var sends [racedRuns]string
	testkit.Concurrently(2*racedRuns, func(i int) {
		if i%2 == 0 {
			sends[i/2] = r.call("first", i/2, "send")
		} else {
			testkit.Equal(r.T, "a read", r.call("first", i/2, "read"), "allow")
		}
	})
	order := r.ledgerOrder()
	for i, answer := range sends {
		want := map[string]string{"allow": "reserved send, reserved read", "flow_blocked": "reserved read, refused send"}[answer]
		testkit.Equal(r.T, "the log of a send that was answered "+answer, strings.Join(order[r.runID(i)], ", "), want)
	}
}

// work has every child make a call at once, and returns how many were allowed.
func (r *race) work(attempt string) int {
	return testkit.CountPermits(r.T, len(r.children), func(i int) *api.Decision {
		return testbed.Must(r.As(r.children[i]).Ask(r.T.Context(), testkit.Intent(attempt, r.name, "work")))
	})
}

// refund asks for twenty parts of one order at once, each in a run of its own, and returns how many were allowed.
func (r *race) refund(attempt string) int {
	return testkit.CountPermits(r.T, 20, func(i int) *api.Decision {
		id := fmt.Sprint(r.name, "-refund-", attempt, "-", i)
		intent := testkit.Intent(id, id, "refund")
		intent.Arguments = fmt.Appendf(nil, `{"order_id": %q, "amount_minor": 1500}`, r.name)
		return testbed.Must(r.As(r.parent).Ask(r.T.Context(), intent))
	})
}

func (r *race) runID(i int) string { return fmt.Sprint(r.name, "-flow-", i) }

// call asks for a tool in one of the raced runs, and returns the verdict. The intent's id starts with the tool's.
func (r *race) call(attempt string, run int, tool string) string {
	intent := testkit.Intent(fmt.Sprint(tool, "-", attempt, "-", run), r.runID(run), tool)
	return testkit.Verdict(testbed.Must(r.As(r.parent).Ask(r.T.Context(), intent)))
}

// ledgerOrder returns the ledger's answers in each run, such as "reserved read", in the order of the log.
func (r *race) ledgerOrder() map[string][]string {
	type exportedLine struct {
		Commit struct {
			Events []struct {
				Type string
				Data struct {
					RunID    string `json:"run_id"`
					IntentID string `json:"intent_id"`
				}
			}
		}
	}
	export := testbed.Must(r.Root().ExportLog(r.T.Context()))
	defer export.Close()
	order := map[string][]string{}
	lines := bufio.NewScanner(export)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		for _, event := range testkit.Decode[exportedLine](lines.Text()).Commit.Events {
			if answer, isAnswer := strings.CutPrefix(event.Type, "remit.budget."); isAnswer {
				tool, _, _ := strings.Cut(event.Data.IntentID, "-")
				order[event.Data.RunID] = append(order[event.Data.RunID], strings.TrimSuffix(answer, ".v1")+" "+tool)
			}
		}
	}
	testbed.Check(r.T, lines.Err())
	return order
}
