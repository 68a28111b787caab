package decisions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const argumentLimitsPolicy = testkit.ApprovalPolicy + `
limits:
  - {name: refunds-a-day, tools: [refund], per: [user], window: 24h, sum: arguments.amount, max_sum: 6000}
  - {name: once-an-order, tools: [refund], per: [arguments.order_id], window: 30d, max_calls: 1}
  - {name: stuck, per: [run], max_repeats: 2}
  - {name: rows, tools: [search], per: [run], sum: arguments.rows, max_sum: 100, on_limit: reduce, reduce: {rows: 5}, hard_max: {sum: 110}}
  - {name: seats, tools: [confirm], per: [run, arguments.event], sum: arguments.seats, max_sum: 2, on_limit: ask_approval, extend_by: {sum: 3}}
`

func TestLimitsOverArguments(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	policy := strings.NewReplacer("quorum: 2", "quorum: 1", "approval_policy: own", "approval_policy: none").Replace(argumentLimitsPolicy)
	f.Apply(policy)
	refund := func(id any, order string, amount any) *api.Decision {
		return f.Ask(id, "refund", fmt.Sprintf(`{"order_id":%s,"amount":%v}`, order, amount))
	}

	// An edit counts at its edited value, and calls in flight count.
	approval := f.AskPending("edited", "refund", `{"order_id":"canary-17","amount":5999}`)
	testkit.Equal(t, "the vote", f.Vote("ann", approval, testkit.ApproveWith(`{"amount":5500}`)), "granted")
	testkit.Equal(t, "what is left", f.AwaitDecision("edited").Limits[0].RemainingSum.String(), "500")
	testkit.Equal(t, "permits", testkit.CountPermits(t, 12, func(i int) *api.Decision { return refund(i, fmt.Sprint(i), 99.99) }), 5)
	testkit.Contains(t, refund("large", "50", 1).Message, "refunds-a-day has 0.05 of 6000 left")
	testkit.Contains(t, refund("negative", "50", -1).Message, "Send amount as a number that is not negative")

	// A lowered argument counts at its lowered value.
	testkit.Equal(t, "the lowered call", string(f.Ask("lowered", "search", `{"rows":900}`).Arguments), `{"rows":5}`)
	testkit.Equal(t, "a repeat", f.Ask("again", "search", `{"rows":900}`).Decision, api.Allow)
	testkit.Equal(t, "the third in a row", f.Ask("stuck", "search", `{ "rows": 900.0 }`).Limit, "stuck")

	approval = f.AskPending("seats", "confirm", `{"event":"canary","seats":4}`)
	testkit.Contains(t, approval.Summary, "by 3 of arguments.seats", "arguments.event (as in call_")
	f.Vote("ann", approval, testkit.Approve)
	testkit.Equal(t, "the extended call", f.AwaitDecision("seats").Decision, api.Allow)

	// The counts outlive the key of their digests, and a restart under the new one.
	testbed.Check(t, f.Stop())
	f.CLI("key-file", "replace", "--data", f.Data, "digests.key")
	f.Restart()
	testkit.Equal(t, "a new order", refund("new", `"b"`, 0).Decision, api.Allow)
	testbed.Check(t, f.Stop())
	f.Restart()
	testkit.Equal(t, "an order from before", refund("respelled", `"CANARY-17"`, 0).Limit, "once-an-order")
	testkit.Equal(t, "an order from after", refund("twice", `"b"`, 0).Limit, "once-an-order")

	budgets := f.CLI("budgets", "--run", "run")
	testkit.Contains(t, budgets, "arguments.amount", "5999.95", "arguments.order_id=(as in call_", "repeats")
	explain := []string{"explain", "--key", f.Agent.KeyID, "--tool", "refund"}
	explained, _, _ := f.TryCLI("", append(explain, "--arguments", `{"order_id":"b","amount":0}`)...)
	testkit.Contains(t, explained, "It counts each order_id separately", "0.05 of arguments.amount")
	explained, _, _ = f.TryCLI("", explain...)
	testkit.Contains(t, explained, "unknown")
	testkit.Equal(t, "a value in the log", strings.Contains(f.CLI("log", "export"), "canary"), false)

	testkit.Contains(t, f.Replay(policy, client.Span{}), " 0 changed, 0 unknown")
	testkit.Contains(t, f.Replay(strings.Replace(policy, "max_calls: 1}", "max_calls: 2}", 1), client.Span{}), "2 refund deny>allow")
	testkit.Contains(t, f.Replay(strings.Replace(policy, "arguments.event", "arguments.venue", 1), client.Span{}), "1 unknown")
}
