package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// MaxTokens bounds the spend tokens that are remembered.
const MaxTokens = 5_000_000

// dailyLimit is the name under which a refusal gives the tenant's daily ceiling.
const dailyLimit = "max_per_tenant_day_minor"

// account is what some tokens count for. A nil account is empty.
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

// hold is one token in its budgets. Whatever happens to it later counts in the day on which it was issued.
type hold struct {
	payment.TokenBalance
	merchant, day *account
}

type dayKey struct{ tenant, currency string }

// day is a UTC day of a tenant's tokens in one currency. Several count at once only after a correction of the clock.
type day struct {
	*account
	end time.Time
}

func dayEnd(now time.Time) time.Time { return now.Truncate(24 * time.Hour).Add(24 * time.Hour) }

// today returns the sum of what counts against the daily ceiling of a task's tenant.
func (s *state) today(t *task, now time.Time) *account {
	sum := new(account)
	for _, counted := range s.days[dayKey{t.Tenant, t.Currency}] {
		if counted.end.After(now) {
			sum.held, sum.spent = money.Sum(sum.held, counted.held), money.Sum(sum.spent, counted.spent)
		}
	}
	return sum
}

// openDay returns the account in which a token that is issued now counts.
func (s *state) openDay(t *task, now time.Time, moved time.Duration) *account {
	key, end := dayKey{t.Tenant, t.Currency}, countedUntil(now, moved, dayEnd)
	days := slices.DeleteFunc(s.days[key], func(d *day) bool { return !d.end.After(now) })
	at := slices.IndexFunc(days, func(d *day) bool { return d.end.Equal(end) })
	if at < 0 {
		at, days = len(days), append(days, &day{new(account), end})
	}
	s.days[key] = days
	return days[at].account
}

// reservePurchase holds a token's whole ceiling in its task, its merchant and its tenant's day, or in none.
// The threshold for approval is held against the task's total, so that no way of splitting a purchase stays below it.
func (s *state) reservePurchase(r *request, now time.Time) events.Data {
	t, ceiling := s.tasks.Of(&r.CallRef), r.Purchase.AmountCeilingMinor
	ruled := ruling{refused: s.refusePurchase(r, t, now)}
	if ruled.refused == nil && r.Approval.Grant == nil {
		total, threshold := t.Own.total.total()+ceiling, r.rules.Currency(t.Currency).ApprovalAboveMinor
		if threshold != nil && total > *threshold {
			if ruled = s.askToApprove(r, api.CauseSpend, now); ruled.deferred != nil && ruled.deferred.Opens != nil {
				ruled.deferred.Opens.TaskTotalMinor = total
			}
		}
	}
	switch {
	case ruled.refused != nil:
		ruled.refused.CallRef = r.CallRef
		return ruled.refused
	case ruled.deferred != nil:
		ruled.deferred.CallRef = r.CallRef
		return ruled.deferred
	default:
		return &events.BudgetReserved{CallRef: r.CallRef}
	}
}

func refusef(reason api.Reason, format string, args ...any) *events.BudgetRefused {
	return &events.BudgetRefused{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (s *state) refusePurchase(r *request, t *task, now time.Time) *events.BudgetRefused {
	asked := &r.Purchase
	if t == nil || t.IsOver(now) {
		return refusef(api.ReasonTaskClosed, "The task %s has closed.", r.TaskID)
	}
	listed := slices.IndexFunc(t.Merchants, func(merchant api.TaskMerchant) bool { return merchant.MerchantID == asked.MerchantID })
	switch {
	case len(t.Exceptions) > 0:
		return refusef(api.ReasonFrozen, "The task %s is frozen until its exceptions are resolved.", t.TaskID)
	case t.Merchants != nil && listed < 0:
		return refusef(api.ReasonMerchantNotAllowed, "%s is not among the merchants of the task %s.", asked.MerchantID, t.TaskID)
	case asked.Currency != t.Currency || r.rules.Currency(t.Currency) == nil:
		return refusef(api.ReasonCurrencyMismatch, "The task %s is in %s, and Remit converts no currency.", t.TaskID, t.Currency)
	case t.MaxTokenMinor != nil && asked.AmountCeilingMinor > *t.MaxTokenMinor:
		return refusef(api.ReasonCeilingTooHigh, "One token of the task %s may be for %s at most.", t.TaskID, money.Format(*t.MaxTokenMinor, t.Currency))
	case !s.shares.tokens.Admits(t.Tenant, MaxTokens):
		return refusef(api.ReasonUndecidable, "Remit already remembers %d tokens. An operator must close tasks, or shorten payment_memory.", MaxTokens)
	}
	exceeded := func(reason api.Reason, owner string, counted *account, budget *int64) *events.BudgetRefused {
		if budget == nil || money.Sum(counted.total(), asked.AmountCeilingMinor) <= *budget {
			return nil
		}
		return refusef(reason, "%s has %s of %s left, and this token would hold %s.", owner, money.Decimal(max(*budget-counted.total(), 0), t.Currency),
			money.Format(*budget, t.Currency), money.Format(asked.AmountCeilingMinor, t.Currency))
	}
	var merchantBudget *int64
	if listed >= 0 {
		merchantBudget = t.Merchants[listed].BudgetMinor
	}
	daily := exceeded(api.ReasonLimitReached, "The tenant's day", s.today(t, now), r.rules.Currency(t.Currency).MaxPerTenantDayMinor)
	if daily != nil {
		daily.Limit, daily.Continuation = dailyLimit, &api.Continuation{Mode: "deny", RetryAt: dayEnd(now)}
	}
	return cmp.Or(exceeded(api.ReasonTaskBudgetExceeded, "The task", t.Own.total, &t.BudgetMinor),
		exceeded(api.ReasonMerchantBudgetExceeded, "The task's budget for "+asked.MerchantID, t.Own.merchants[asked.MerchantID], merchantBudget), daily)
}

func (s *state) applyPurchase(r *request, now time.Time, moved time.Duration) {
	if t := s.tasks.Of(&r.CallRef); t != nil {
		s.openHold(t, r.CallID, r.Purchase.MerchantID, now, moved).change(t, func(tab *payment.TokenBalance) { tab.Ceiling = r.Purchase.AmountCeilingMinor })
	}
}

func (s *state) openHold(t *task, id, merchantID string, now time.Time, moved time.Duration) *hold {
	opened := &hold{day: s.openDay(t, now, moved), merchant: cmp.Or(t.Own.merchants[merchantID], new(account))}
	if merchantID != "" {
		t.Own.merchants[merchantID] = opened.merchant
	}
	t.Own.holds[id] = opened
	s.shares.tokens.Add(t.Tenant, 1)
	return opened
}

// change keeps the hold's accounts in step with its tab.
func (h *hold) change(t *task, alter func(*payment.TokenBalance)) {
	heldBefore, spentBefore := h.Counts()
	alter(&h.TokenBalance)
	held, spent := h.Counts()
	for _, counted := range []*account{t.Own.total, h.merchant, h.day} {
		counted.held, counted.spent = money.Sum(max(counted.held-heldBefore, 0), held), money.Sum(max(counted.spent-spentBefore, 0), spent)
	}
}

func (s *state) observeToken(ref *events.TokenRef, data events.Data) {
	if t := s.tasks[ref.TaskRef]; t != nil && t.Own.holds[ref.CallID] != nil {
		t.Own.holds[ref.CallID].change(t, func(tab *payment.TokenBalance) { tab.Fold(data) })
	}
}

// observeSettlement books money that has moved, whatever room there is. A record that names a task and no token is booked too.
func (s *state) observeSettlement(recorded *events.SettlementRecorded, now time.Time, moved time.Duration) {
	ref := &events.TokenRef{TaskRef: events.TaskRef{Tenant: recorded.Tenant, TaskID: recorded.TaskID}, CallID: recorded.CallID}
	if t, record := s.tasks[ref.TaskRef], &recorded.Record; t != nil && ref.CallID == "" {
		if ref.CallID = separator + record.Nonce + separator + record.MerchantID; t.Own.holds[ref.CallID] == nil {
			s.openHold(t, ref.CallID, record.MerchantID, now, moved)
		}
	}
	s.observeToken(ref, recorded)
}
