package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

const rate = `{name: rate, per: [user], window: 1m, max_calls: 2, on_limit: queue}`

func TestAQueueAdmitsInOrderAlsoAfterARestart(t *testing.T) {
	f := newFixture(t, rate)
	f.expect(tool("free"), "")
	f.wait(10 * time.Second)
	f.expect(tool("free"), "")
	start := f.Now
	for _, wait := range []time.Duration{50 * time.Second, time.Minute, time.Minute} {
		f.expect(tool("free"), "queued")
		if deferred, _ := f.last.(*events.BudgetDeferred); deferred.RetryAt != start.Add(wait) {
			t.Errorf("its turn is expected after %v; want %v", deferred.RetryAt.Sub(start), wait)
		}
	}
	f.restart()
	f.expectEvents(f.wait(50*time.Second-time.Millisecond), "")
	f.expectEvents(f.wait(time.Millisecond), "ready 3")
	f.expectEvents(f.askAgain("4"), "deferred 4") // there is room, but it is kept for 3
	f.expect(tool("free"), "queued")
	f.restart()
	f.expectEvents(f.wait(10*time.Second), "ready 4")
	f.expectEvents(f.askAgain("4"), "reserved 4")
	f.expectEvents(f.wait(20*time.Second), "lapsed 3, ready 5")
	f.expectEvents(f.askAgain("3"), "deferred 3")
	f.expectEvents(f.askAgain("5"), "reserved 5")
	f.expectEvents(f.wait(40*time.Second), "ready 6")
}

func TestAQueueFollowsCostsThePolicyAndDenials(t *testing.T) {
	const hourly = `{name: hour, per: [tenant], window: hour, max_cost_usd: 11, on_limit: queue},
		{name: cap, tools: [free], per: [run], max_calls: 0}`
	f := newFixture(t, hourly)
	f.expect(tool("metered"), "")
	f.expect(tool("metered"), "queued")
	f.expect(tool("fixed"), "queued") // it would fit, but not ahead of 2
	f.expect(tool("free"), "cap")     // nobody waits only to be refused
	f.expect(events.Call{Operation: api.OperationChat, Model: "m", InputTokens: 100_000}, "hour")
	testbed.Must(f.complete("1", costing(1)))
	f.expectEvents(f.recordDue(), "ready 2")
	f.read(f.Append(events.Authorization, &events.IntentDenied{Call: f.asked["2"]}))
	f.expectEvents(f.recordDue(), "ready 3")
	f.expect(tool("metered"), "queued")
	f.apply(strings.Replace(hourly, "11", "12", 1))
	f.expectEvents(f.recordDue(), "ready 6")
	f.wait(time.Minute)
	if len(f.queues)+len(f.queued)+f.turnTimers.Len()+f.lapseTimers.Len() != 0 {
		t.Error("an empty queue is kept")
	}
}

func TestAQueueIsBounded(t *testing.T) {
	f := newFixture(t, rate)
	for range 2 + MaxQueue {
		f.ask(tool("free"))
	}
	f.expect(tool("free"), "rate")
	f.expect(events.Call{Tool: "free", User: "other"}, "")

	f = newFixture(t, `{name: month, per: [tenant], window: month, max_calls: 1, on_limit: queue}`)
	f.expect(tool("free"), "")
	f.expect(tool("free"), "month")
	f.wait(12 * time.Hour)
	f.expect(tool("free"), "queued")
}
