package ledger

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
	"github.com/remit-gateway/remit/internal/testbed"
)

var paperUpTo60 = []api.TaskMerchant{{MerchantID: "paper", BudgetMinor: new(int64(60))}, {MerchantID: "ink"}}

func TestEachPeriodHasTheBudgetsAnew(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth, TimeZone: "Europe/Berlin", Merchants: paperUpTo60})
	f.buy("paper", 60, "")
	f.buy("paper", 1, api.ReasonMerchantBudgetExceeded)
	f.buy("ink", 30, "")
	f.waitUntil("2026-01-31 22:59")
	f.buy("ink", 11, api.ReasonTaskBudgetExceeded)
	f.equal("the time to retry", f.refusal().Continuation.RetryAt, date("2026-01-31 23:00"))
	f.buy("ink", 101, api.ReasonTaskBudgetExceeded)
	f.equal("the continuation of what never fits", f.refusal().Continuation == nil, true)

	f.waitUntil("2026-01-31 23:00")
	f.expectBalance("100 0 0")
	f.equal("the period's end", f.shown().PeriodEnd, date("2026-02-28 23:00"))
	f.buy("paper", 60, "")
	f.buy("ink", 41, api.ReasonTaskBudgetExceeded) // the 10 that January left are not carried over
}

func TestEachPeriodHasTheApprovalThresholdAnew(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryDay, Currency: "GBP"})
	f.buy("ink", 50, "")
	f.buy("ink", 1, api.ReasonApprovalRequired)
	f.waitUntil("2026-01-31 00:00")
	f.buy("ink", 50, "")
	f.buy("ink", 2, api.ReasonApprovalRequired)
	deferred, _ := f.last.(*events.BudgetDeferred)
	f.equal("the total that approvers see", fmt.Sprint(deferred.Opens.TaskTotalMinor, " ", deferred.Opens.TaskPeriod), "52 day")
}

func TestWhatHappensToATokenCountsInThePeriodOfItsIssue(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth})
	refunded, chargedLate := f.buy("ink", 60, ""), f.buy("ink", 40, "")
	f.settle(refunded, api.Charge, 60)
	f.waitUntil("2026-02-01 00:00")
	f.settle(f.buy("ink", 70, ""), api.Charge, 70)
	f.settle(refunded, api.Refund, 60)
	f.settle(chargedLate, api.Charge, 45)
	f.settle(chargedLate, api.Fee, 3)
	f.expectBalance("100 0 70")
}

func TestALateCaptureIsComparedWithTheBudgetOfItsOwnPeriod(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth})
	f.buy("ink", 10, "")
	f.topUpAs("operator", api.TopUp{TopUpID: "january", AmountMinor: 50, Periods: api.ThisPeriod})
	callID := f.buy("ink", 140, "")
	f.settle(callID, api.Charge, 120)
	f.waitUntil("2026-02-01 00:00")
	f.topUpAs("operator", api.TopUp{TopUpID: "february", AmountMinor: 900, Periods: api.AllPeriods})
	capture := func(amount int64) int {
		recorded := &events.SettlementRecorded{Tenant: "acme", TaskID: "task", CallID: callID, BookedMinor: amount, Further: true}
		recorded.Record.Type = api.Charge
		f.read(f.Append(events.Reconciliation, recorded))
		return len(f.recordDue())
	}
	f.equal("flags within January's budget", capture(20), 0)
	f.equal("flags past it", capture(1), 1)
}

func TestARecordWithoutATokenCountsInThePeriodOfItsBooking(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth})
	withdraw := func(recorded *events.SettlementRecorded) {
		f.read(f.Append(events.Reconciliation, &events.SettlementWithdrawn{SettlementRecorded: *recorded}))
	}
	inJanuary := f.settle("", api.Charge, 30)
	f.expectBalance("100 0 30")
	f.waitUntil("2026-02-01 00:00")
	inFebruary := f.settle("", api.Charge, 20)
	withdraw(inJanuary)
	f.expectBalance("100 0 20")
	withdraw(inFebruary)
	f.expectBalance("100 0 0")
}

func TestATaskThatIsOverShowsItsLastPeriod(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth, ExpiresAt: date("2026-02-01 00:00")})
	f.settle(f.buy("ink", 70, ""), api.Charge, 70)
	f.buy("ink", 31, api.ReasonTaskBudgetExceeded)
	f.equal("the continuation without a next period", f.refusal().Continuation == nil, true)
	f.waitUntil("2026-02-10 00:00")
	f.settle("", api.Charge, 5)
	f.expectBalance("100 0 75")
	f.equal("the period's start", f.shown().PeriodStart, date("2026-01-01 00:00"))
}

func TestNoCorrectionOfTheClockOpensAPeriodEarly(t *testing.T) {
	for name, c := range map[string]struct{ boughtAt, correctedTo, stillFull, anew string }{
		"back into an unused month": {"2026-02-01 00:00", "2026-01-31 23:00", "2026-02-28 23:59", "2026-03-01 00:00"},
		"ahead into the next month": {"2026-02-28 18:00", "2026-03-01 06:00", "2026-03-01 11:59", "2026-03-01 12:00"},
		"a year back":               {"2026-02-10 10:00", "2025-02-10 10:00", "2025-02-28 23:59", "2025-03-01 00:00"},
		"a year ahead":              {"2026-02-10 10:00", "2027-02-10 10:00", "2027-02-28 23:59", "2027-03-01 00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth, ExpiresAt: date("2026-03-05 00:00")})
			f.waitUntil(c.boughtAt)
			f.buy("ink", 90, "")
			f.extendAs("operator", api.TaskExtension{Never: true})
			f.correctClock(date(c.correctedTo), time.Time{})
			f.buy("ink", 11, api.ReasonTaskBudgetExceeded)
			f.waitUntil(c.stillFull)
			f.buy("ink", 11, api.ReasonTaskBudgetExceeded)
			f.waitUntil(c.anew)
			f.buy("ink", 100, "")
		})
	}
}

// modelToken is a token in a second model of a weekly task, which forgets nothing and adds up every token each time.
type modelToken struct {
	callID, merchantID, week   string
	ceiling, charged, refunded int64
	closed                     bool
	touchedAt                  time.Time
}

func (m *modelToken) counts() int64 {
	if m.charged == 0 && !m.closed {
		return m.ceiling
	}
	return m.charged - m.refunded
}

func TestARecurringTaskAgreesWithASecondModel(t *testing.T) {
	zone := testbed.Must(time.LoadLocation("America/Havana"))
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 22))
		f := newTaskFixture(t, api.TaskRequest{Every: api.EveryWeek, TimeZone: zone.String(), Merchants: paperUpTo60})
		snapshots := snapshot.At(filepath.Join(t.TempDir(), "state"), newState(testSettings))
		var tokens []*modelToken
		added := map[string]int64{} // by week, and under "" for all weeks
		for step := range 300 {
			week := fmt.Sprint(f.Now.In(zone).ISOWeek())
			left, leftForPaper := 100+added[""]+added[week], int64(60)
			for _, m := range tokens {
				if m.week == week {
					left -= m.counts()
					if m.merchantID == "paper" {
						leftForPaper -= m.counts()
					}
				}
			}
			f.equal("what remains", f.shown().RemainingMinor, left)

			switch amount := 1 + random.Int64N(50); random.IntN(10) {
			case 0, 1, 2:
				merchantID := paperUpTo60[random.IntN(2)].MerchantID
				callID, refusedBy := f.tryBuy(merchantID, amount)
				f.equal("allowed", refusedBy == "", amount <= left && (merchantID != "paper" || amount <= leftForPaper))
				if refusedBy == "" {
					tokens = append(tokens, &modelToken{callID: callID, merchantID: merchantID, week: week, ceiling: amount})
				}
			case 3, 4, 5:
				if len(tokens) > 0 {
					f.advance(tokens[max(len(tokens)-1-random.IntN(8), 0)], amount)
				}
			case 6:
				periods, addedTo := api.ThisPeriod, week
				if amount < 5 {
					periods, addedTo = api.AllPeriods, ""
				}
				added[addedTo] += amount
				f.topUpAs("operator", api.TopUp{TopUpID: fmt.Sprint(step), AmountMinor: amount, Periods: periods})
			case 7, 8:
				f.wait(time.Duration(amount) * 2 * time.Hour)
			default:
				if amount < 5 {
					f.restart()
				}
				testbed.Check(t, snapshots.Save(snapshots.Capture(f.state), snapshot.Mark{}))
				f.state = newState(testSettings)
				testbed.Must(snapshots.Load(f.state))
			}
		}
		f.equal("some token is forgotten", len(f.tasks[testTask].Own.holds) < len(tokens), true)
	}
}

// advance takes a token one step further: it is charged, then closed, and then refunded while it is remembered.
func (f *taskFixture) advance(m *modelToken, amount int64) {
	switch {
	case m.charged == 0:
		m.charged = min(amount, m.ceiling)
		f.settle(m.callID, api.Charge, m.charged)
	case !m.closed:
		m.closed = true
		f.closeToken(m.callID)
	case m.refunded == 0 && f.Now.Sub(m.touchedAt) < testSettings.PaymentMemory:
		m.refunded = min(amount, m.charged)
		f.settle(m.callID, api.Refund, m.refunded)
	default:
		return
	}
	m.touchedAt = f.Now
}
