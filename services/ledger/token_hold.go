package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// account sums what a group of tokens holds and has spent, in minor units. A nil account is empty.
type account struct{ held, spent int64 }

func (a *account) total() int64 {
	if a == nil {
		return 0
	}
	return money.Sum(a.held, a.spent)
}

func (a *account) balance(budget int64) api.Balance {
	a = cmp.Or(a, new(account))
	return api.Balance{BudgetMinor: budget, HeldMinor: a.held, SpentMinor: a.spent, RemainingMinor: max(budget-a.total(), 0)}
}

// tokenHold is one token's balance, with the accounts that it counts in besides its task's total. Whatever happens to
// the token later counts in the day on which it was issued.
type tokenHold struct {
	payment.TokenBalance
	merchant, day *account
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
			sum.held = money.Sum(sum.held, counted.held)
			sum.spent = money.Sum(sum.spent, counted.spent)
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
	if t := s.tasks.Of(&r.CallRef); t != nil {
		hold := s.openHold(t, r.CallID, r.Purchase.MerchantID, now, moved)
		hold.change(t, func(balance *payment.TokenBalance) { balance.Ceiling = r.Purchase.AmountCeilingMinor })
	}
}

// openHold adds an empty hold to a task, under the given id.
func (s *state) openHold(t *task, id, merchantID string, now time.Time, moved time.Duration) *tokenHold {
	opened := &tokenHold{day: s.openDay(t, now, moved), merchant: cmp.Or(t.Own.merchants[merchantID], new(account))}
	if merchantID != "" {
		t.Own.merchants[merchantID] = opened.merchant
	}
	t.Own.holds[id] = opened
	s.shares.tokens.Add(t.Tenant, 1)
	return opened
}

// change alters the token's balance, and adjusts the accounts of its task, merchant and day by the difference.
func (h *tokenHold) change(t *task, alter func(*payment.TokenBalance)) {
	heldBefore, spentBefore := h.Counts()
	alter(&h.TokenBalance)
	held, spent := h.Counts()
	for _, counted := range []*account{t.Own.total, h.merchant, h.day} {
		counted.held = money.Sum(max(counted.held-heldBefore, 0), held)
		counted.spent = money.Sum(max(counted.spent-spentBefore, 0), spent)
	}
}

// observeToken folds an event about a token into that token's hold, if the ledger still has it.
func (s *state) observeToken(ref *events.TokenRef, data events.Data) {
	if t := s.tasks[ref.TaskRef]; t != nil && t.Own.holds[ref.CallID] != nil {
		t.Own.holds[ref.CallID].change(t, func(balance *payment.TokenBalance) { balance.Fold(data) })
	}
}

// observeSettlement books money that has already moved, whether or not the budgets have room for it. A record that
// names a task but no token is booked too, in a hold that is identified by the record's nonce and merchant.
// The event records that record, or withdraws it.
func (s *state) observeSettlement(event events.Data, recorded *events.SettlementRecorded, now time.Time, moved time.Duration) {
	ref := &events.TokenRef{TaskRef: events.TaskRef{Tenant: recorded.Tenant, TaskID: recorded.TaskID}, CallID: recorded.CallID}
	if t := s.tasks[ref.TaskRef]; t != nil && ref.CallID == "" {
		record := &recorded.Record
		ref.CallID = separator + record.Nonce + separator + record.MerchantID
		if t.Own.holds[ref.CallID] == nil {
			s.openHold(t, ref.CallID, record.MerchantID, now, moved)
		}
	}
	s.observeToken(ref, event)
}
