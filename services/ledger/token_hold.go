package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// account sums what a group of tokens holds and has spent, in minor units.
type account struct{ held, spent int64 }

func (a *account) total() int64 { return money.Sum(a.held, a.spent) }

func (a *account) add(other *account) {
	a.held = money.Sum(a.held, other.held)
	a.spent = money.Sum(a.spent, other.spent)
}

func (a *account) balance(budget int64) api.Balance {
	return api.Balance{BudgetMinor: budget, HeldMinor: a.held, SpentMinor: a.spent, RemainingMinor: max(budget-a.total(), 0)}
}

// tokenHold is one token's balance, with the accounts that it counts in. Whatever happens to the token later counts in
// the period and the day in which it was issued.
type tokenHold struct {
	payment.TokenBalance
	period        *period
	merchant, day *account
	// memory is nil unless the task recurs.
	memory *tokenMemory
}

type dayKey struct{ tenant, currency string }

// day is the account of a tenant's tokens in one currency for one UTC day. Several days count at once only after a
// clock correction.
type day struct {
	*account
	end time.Time
}

func dayEnd(now time.Time) time.Time { return now.Truncate(24 * time.Hour).Add(24 * time.Hour) }

// today returns the sum that counts against the daily ceiling of a task's tenant.
func (s *state) today(t *task, now time.Time) *account {
	sum := new(account)
	for _, counted := range s.days[dayKey{t.Tenant, t.Currency}] {
		if counted.end.After(now) {
			sum.add(counted.account)
		}
	}
	return sum
}

// openDay returns the daily account for a token that is issued now, and drops the days that have ended.
func (s *state) openDay(t *task, now time.Time, moved time.Duration) *account {
	key := dayKey{t.Tenant, t.Currency}
	end := calendarExpiry(now, moved, dayEnd)
	days := slices.DeleteFunc(s.days[key], func(d *day) bool { return !d.end.After(now) })
	at := slices.IndexFunc(days, func(d *day) bool { return d.end.Equal(end) })
	if at < 0 {
		at = len(days)
		days = append(days, &day{new(account), end})
	}
	s.days[key] = days
	return days[at].account
}

// applyPurchase holds an allowed purchase's ceiling in its accounts.
func (s *state) applyPurchase(r *request, now time.Time, moved time.Duration) {
	t := s.tasks.Of(&r.CallRef)
	if t == nil {
		return
	}
	hold := s.newHold(t, s.openPeriod(t, now, moved), r.Purchase.MerchantID, now, moved)
	if t.Recurs() {
		hold.memory = &tokenMemory{callID: r.CallID, runID: r.RunID, intentID: r.IntentID}
	}
	t.Own.holds[r.CallID] = hold
	hold.change(func(balance *payment.TokenBalance) { balance.Ceiling = r.Purchase.AmountCeilingMinor })
}

// newHold returns an empty hold in one of a task's periods, and counts it towards MaxTokens. The merchant may be unknown.
func (s *state) newHold(t *task, in *period, merchantID string, now time.Time, moved time.Duration) *tokenHold {
	hold := &tokenHold{period: in, merchant: new(account), day: s.openDay(t, now, moved)}
	if merchantID != "" {
		hold.merchant = in.account(merchantID)
	}
	s.shares.tokens.Add(t.Tenant, 1)
	return hold
}

// change alters the token's balance, and adjusts the accounts of its task, merchant and day by the difference.
func (h *tokenHold) change(alter func(*payment.TokenBalance)) {
	heldBefore, spentBefore := h.Counts()
	alter(&h.TokenBalance)
	held, spent := h.Counts()
	for _, counted := range []*account{h.period.account(allMerchants), h.merchant, h.day} {
		counted.held = money.Sum(max(counted.held-heldBefore, 0), held)
		counted.spent = money.Sum(max(counted.spent-spentBefore, 0), spent)
	}
}

func (h *tokenHold) fold(data events.Data) {
	h.change(func(balance *payment.TokenBalance) { balance.Fold(data) })
}

// observeToken folds an event about a token into that token's hold, if the ledger still has it.
func (s *state) observeToken(ref *events.TokenRef, event events.Event) {
	if t := s.tasks[ref.TaskRef]; t != nil && t.Own.holds[ref.CallID] != nil {
		s.foldIntoToken(t, t.Own.holds[ref.CallID], event)
	}
}

func (s *state) foldIntoToken(t *task, hold *tokenHold, event events.Event) {
	hold.fold(event.Data)
	s.noteTokenEvent(t, hold, event)
}
