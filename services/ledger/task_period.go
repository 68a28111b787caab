package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// allMerchants stands for a task as a whole, where its accounts and budgets are keyed by merchant id.
const allMerchants = ""

// period holds the accounts of the tokens that a task issued in one calendar period. A task that does not recur has one
// period, which never ends. Several periods count at once only after a clock correction.
type period struct {
	// end is when the period stops counting, or zero.
	end time.Time
	// budget is the task's budget as it last stood in the period. It outlasts the period's top-ups, so that a late charge
	// can be compared with it.
	budget int64
	// accounts is keyed by merchant id, and has the total under allMerchants.
	accounts map[string]*account
	// tokenless holds the records that were booked to the task in this period, and belong to none of its tokens.
	tokenless map[tokenlessKey]*tokenlessHold
}

// account returns a merchant's account, and opens it if necessary.
func (p *period) account(merchantID string) *account {
	if p.accounts[merchantID] == nil {
		p.accounts[merchantID] = new(account)
	}
	return p.accounts[merchantID]
}

// periodAround returns the task's calendar period that contains a time, or zero times if the task does not recur.
func periodAround(t *task, at time.Time) (start, end time.Time) {
	return policy.PeriodAround(t.Every, at, t.Own.zone)
}

func periodEnd(t *task, at time.Time) time.Time {
	_, end := periodAround(t, at)
	return end
}

// lastOpenAt returns now or, if the task is over, the last moment at which it was open. So a task that is over stays in
// its last period.
func lastOpenAt(t *task, now time.Time) time.Time {
	if isOver(t.ExpiresAt, now) {
		now = t.ExpiresAt.Add(-time.Millisecond)
	}
	if isOver(t.ClosedAt, now) {
		now = t.ClosedAt
	}
	return now
}

// usedBudget returns what counts against the task's budget for a merchant, or for allMerchants.
func usedBudget(t *task, merchantID string, now time.Time) *account {
	sum := new(account)
	for _, p := range t.Own.periods {
		if in := p.accounts[merchantID]; in != nil && !isOver(p.end, now) {
			sum.add(in)
		}
	}
	return sum
}

// openPeriod returns the period for a token that is issued now, and drops the periods that have ended. Their tokens keep
// their accounts, so whatever happens to those later counts in no other period.
func (s *state) openPeriod(t *task, now time.Time, moved time.Duration) *period {
	var end time.Time
	if t.Recurs() {
		end = calendarExpiry(now, moved, func(at time.Time) time.Time { return periodEnd(t, at) })
	}
	s.dropPeriods(t, func(p *period) bool { return isOver(p.end, now) })
	if at := slices.IndexFunc(t.Own.periods, func(p *period) bool { return p.end.Equal(end) }); at >= 0 {
		return t.Own.periods[at]
	}
	opened := &period{end: end, budget: taskBudget(t, now), accounts: map[string]*account{}, tokenless: map[tokenlessKey]*tokenlessHold{}}
	t.Own.periods = append(t.Own.periods, opened)
	return opened
}

func (s *state) dropPeriods(t *task, selected func(*period) bool) {
	for _, p := range t.Own.periods {
		if selected(p) {
			s.shares.tokens.Add(t.Tenant, -len(p.tokenless))
			p.tokenless = nil // the period itself stays in memory for as long as its tokens do
		}
	}
	t.Own.periods = slices.DeleteFunc(t.Own.periods, selected)
}
