package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// correct sets the clock as the registry would record it, and folds the log again.
func (r *rig) correct(to, after time.Time) {
	commit := r.Append(events.Registry, &events.ClockCorrected{From: r.Now, To: to, After: after})
	r.corrections, _ = r.corrections.With(commit)
	r.Now = to
	r.restart()
}

func TestNoJumpOfTheClockOpensAWindowEarly(t *testing.T) {
	type how int
	const (
		passes how = iota // or jumps ahead unseen
		jumps
		returns // to just after the first step, from a jump ahead that was not seen
	)
	type step struct {
		how     how
		to      string
		allowed bool
	}
	for _, c := range []struct {
		name, window string
		steps        []step
	}{
		{"back into an unused month", "month", []step{
			{passes, "2026-02-01 00:00", true}, {jumps, "2026-01-31 23:00", false}, {passes, "2026-02-28 23:59", false}, {passes, "2026-03-01 00:00", true},
		}},
		{"a year ahead and back", "day", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2027-02-01 10:00", false}, {jumps, "2026-02-01 10:00", false},
			{passes, "2026-02-01 23:59", false}, {passes, "2026-02-02 00:00", true},
		}},
		{"a year back for good", "day", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2025-02-01 10:00", false}, {passes, "2025-02-02 00:00", true},
		}},
		{"days and hours back", "day", []step{
			{passes, "2026-02-10 02:00", true}, {jumps, "2026-02-06 16:00", false}, {passes, "2026-02-07 13:59", false}, {passes, "2026-02-07 14:00", true},
		}},
		{"ahead over midnight", "day", []step{
			{passes, "2026-02-01 18:00", true}, {jumps, "2026-02-02 06:00", false}, {passes, "2026-02-02 11:59", false}, {passes, "2026-02-02 12:00", true},
		}},
		{"two minutes ahead", "month", []step{
			{passes, "2026-02-10 10:00", true}, {jumps, "2026-02-10 10:02", false}, {passes, "2026-03-01 00:02", true},
		}},
		{"started a day ahead", "day", []step{
			{passes, "2026-02-01 10:00", true}, {passes, "2026-02-02 10:01", true}, {returns, "2026-02-01 10:02", false},
			{passes, "2026-02-02 23:59", false}, {passes, "2026-02-03 00:00", true},
		}},
		{"started a year ahead", "day", []step{
			{passes, "2026-02-01 10:00", true}, {passes, "2027-02-01 10:01", true}, {returns, "2026-02-01 10:02", false}, {passes, "2026-02-02 00:01", true},
		}},
		{"a sliding window", "1h", []step{
			{passes, "2026-02-01 10:00", true}, {jumps, "2027-02-01 10:00", false}, {passes, "2027-02-01 10:30", false},
			{jumps, "2026-02-01 10:30", false}, {passes, "2026-02-01 10:59", false}, {passes, "2026-02-01 11:00", true},
		}},
	} {
		r := newRig(t, `{name: once, per: [tenant], max_calls: 1, window: `+c.window+`}`)
		timeOf := func(s step) time.Time { return testbed.Must(time.Parse("2006-01-02 15:04", s.to)) }
		for _, step := range c.steps {
			switch step.how {
			case passes:
				r.wait(timeOf(step).Sub(r.Now))
			case jumps:
				r.correct(timeOf(step), time.Time{})
			case returns:
				r.correct(timeOf(step), timeOf(c.steps[0]))
			}
			if _, refusedBy := r.ask(tool("free")); (refusedBy == "") != step.allowed {
				t.Errorf("%s: at %s it is refused by %q", c.name, step.to, refusedBy)
			}
		}
	}
}

func TestAHoldExpiresOnTimeAfterTheClockGoesBack(t *testing.T) {
	r := newRig(t, `{name: run, per: [run], max_cost_usd: 100}`)
	r.expect(tool("metered"), "")
	reserved, _ := r.last.(*events.BudgetReserved)
	left := reserved.ExpiresAt.Sub(r.Now)
	r.correct(r.Now.AddDate(-1, 0, 0), time.Time{})
	if early, due := r.wait(left-time.Second), r.wait(time.Second); len(early) != 0 || len(due) != 1 {
		t.Errorf("a second early came %v, and on time %v", early, due)
	}
	r.expectBudget("run", "0 10 90")
}

func TestAnIDThatWasUsedAgainDuringAJumpAheadNamesItsLaterCall(t *testing.T) {
	r := newRig(t, `{name: run, per: [run], max_cost_usd: 100}`)
	id, before := r.expect(tool("metered"), ""), r.Now
	testbed.Must(r.complete(id, costing(1)))
	r.wait(2 * testSettings.RetryWindow)
	again := r.asked[id]
	again.CallID = "call_again"
	r.clearAs(again)
	r.react()
	r.correct(before.Add(time.Minute), before)
	if settled := testbed.Must(r.complete(id, costing(2))); settled.CallID != again.CallID {
		t.Errorf("the report went to %s", settled.CallID)
	}
	r.expectBudget("run", "0 3 97")
}
