package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// correctClock records a clock correction as the registry would, and folds the log again.
func (f *fixture) correctClock(to, after time.Time) {
	commit := f.Append(events.Registry, &events.ClockCorrected{From: f.Now, To: to, After: after})
	f.corrections, _ = f.corrections.With(commit)
	f.Now = to
	f.restart()
}

func TestNoJumpOfTheClockOpensAWindowEarly(t *testing.T) {
	type change int
	const (
		passes  change = iota // time passes, or the clock jumps ahead and nobody notices
		jumps                 // the clock jumps, and the registry records it
		returns               // the clock returns to just after the first step, from a jump ahead that nobody noticed
	)
	type step struct {
		change  change
		to      string
		allowed bool
	}
	for _, c := range []struct {
		name, window string
		steps        []step
	}{
		{"back into an unused month", "month", []step{
			{passes, "2026-02-01 00:00", true}, {jumps, "2026-01-31 23:00", false},
			{passes, "2026-02-28 23:59", false}, {passes, "2026-03-01 00:00", true},
		}},
		{"a year ahead and back", "day", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2027-02-01 10:00", false}, {jumps, "2026-02-01 10:00", false},
			{passes, "2026-02-01 23:59", false}, {passes, "2026-02-02 00:00", true},
		}},
		{"a year back for good", "day", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2025-02-01 10:00", false}, {passes, "2025-02-02 00:00", true},
		}},
		{"days and hours back", "day", []step{
			{passes, "2026-02-10 02:00", true}, {jumps, "2026-02-06 16:00", false},
			{passes, "2026-02-07 13:59", false}, {passes, "2026-02-07 14:00", true},
		}},
		{"ahead over midnight", "day", []step{
			{passes, "2026-02-01 18:00", true}, {jumps, "2026-02-02 06:00", false},
			{passes, "2026-02-02 11:59", false}, {passes, "2026-02-02 12:00", true},
		}},
		{"two minutes ahead", "month", []step{
			{passes, "2026-02-10 10:00", true}, {jumps, "2026-02-10 10:02", false}, {passes, "2026-03-01 00:02", true},
		}},
		{"started a day ahead", "day", []step{
			{passes, "2026-02-01 10:00", true}, {passes, "2026-02-02 10:01", true}, {returns, "2026-02-01 10:02", false},
			{passes, "2026-02-02 23:59", false}, {passes, "2026-02-03 00:00", true},
		}},
		{"started a year ahead", "day", []step{
			{passes, "2026-02-01 10:00", true}, {passes, "2027-02-01 10:01", true},
			{returns, "2026-02-01 10:02", false}, {passes, "2026-02-02 00:01", true},
		}},
		{"a sliding window", "1h", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2027-02-01 10:00", false}, {passes, "2027-02-01 10:30", false},
			{jumps, "2026-02-01 10:30", false}, {passes, "2026-02-01 10:59", false}, {passes, "2026-02-01 11:00", true},
		}},
	} {
		f := newFixture(t, `{name: once, per: [tenant], max_calls: 1, window: `+c.window+`}`)
		timeOf := func(s step) time.Time { return testbed.Must(time.Parse("2006-01-02 15:04", s.to)) }
		for _, step := range c.steps {
			switch step.change {
			case passes:
				f.wait(timeOf(step).Sub(f.Now))
			case jumps:
				f.correctClock(timeOf(step), time.Time{})
			case returns:
				f.correctClock(timeOf(step), timeOf(c.steps[0]))
			}
			if _, refusedBy := f.ask(tool("free")); (refusedBy == "") != step.allowed {
				t.Errorf("%s: at %s it is refused by %q", c.name, step.to, refusedBy)
			}
		}
	}
}

func TestAHoldExpiresOnTimeAfterTheClockGoesBack(t *testing.T) {
	f := newFixture(t, `{name: run, per: [run], max_cost_usd: 100}`)
	f.expect(tool("metered"), "")
	reserved, _ := f.last.(*events.BudgetReserved)
	left := reserved.ExpiresAt.Sub(f.Now)
	f.correctClock(f.Now.AddDate(-1, 0, 0), time.Time{})
	if early, due := f.wait(left-time.Second), f.wait(time.Second); len(early) != 0 || len(due) != 1 {
		t.Errorf("a second early came %v, and on time %v", early, due)
	}
	f.expectBudget("run", "0 10 90")
}

func TestAnIDThatWasUsedAgainDuringAJumpAheadNamesItsLaterCall(t *testing.T) {
	f := newFixture(t, `{name: run, per: [run], max_cost_usd: 100}`)
	id, before := f.expect(tool("metered"), ""), f.Now
	testbed.Must(f.complete(id, costing(1)))
	f.wait(2 * testSettings.RetryWindow)
	reused := f.asked[id]
	reused.CallID = "call_again"
	f.clearAs(reused)
	f.recordDue()
	f.correctClock(before.Add(time.Minute), before)
	if settled := testbed.Must(f.complete(id, costing(2))); settled.CallID != reused.CallID {
		t.Errorf("the report went to %s", settled.CallID)
	}
	f.expectBudget("run", "0 3 97")
}
