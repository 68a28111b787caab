package ledger

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// MaxTokens limits the spend tokens that the ledger remembers, over all tasks.
//
//remit:limit Spending | count | Tokens that are remembered
const MaxTokens = 5_000_000

// dailyLimit is the limit's name in a refusal by the tenant's daily ceiling.
const dailyLimit = "max_per_tenant_day_minor"

// reservePurchase decides a spend request. The token's whole ceiling is held in the budgets of its task, its merchant
// and its tenant's day, or in none of them.
func (s *state) reservePurchase(r *request, now time.Time) events.Data {
	t := s.tasks.Of(&r.CallRef)
	if refused := s.refusePurchase(r, t, now); refused != nil {
		return verdict{refused: refused}.event(r, nil)
	}

	// The approval threshold applies to the task's total in its period, so that splitting a purchase cannot avoid it.
	total := usedBudget(t, allMerchants, now).total() + r.Purchase.AmountCeilingMinor
	threshold := r.rules.Currency(t.Currency).ApprovalAboveMinor
	if r.Approval.Grant != nil || threshold == nil || total <= *threshold {
		return &events.BudgetReserved{CallRef: r.CallRef}
	}
	result := s.askToApprove(r, api.CauseSpend, now)
	if result.deferred != nil && result.deferred.Opens != nil {
		result.deferred.Opens.TaskTotalMinor = total
		result.deferred.Opens.TaskPeriod = t.Every
	}
	return result.event(r, nil)
}

func refusef(reason api.Reason, format string, args ...any) *events.BudgetRefused {
	return &events.BudgetRefused{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// refusePurchase checks a purchase against its task's terms and then against its three budgets. It returns the first
// refusal, or nil. The task may be nil.
func (s *state) refusePurchase(r *request, t *task, now time.Time) *events.BudgetRefused {
	asked := &r.Purchase
	if t == nil || t.IsOver(now) {
		return refusef(api.ReasonTaskClosed, "The task %s has closed.", r.TaskID)
	}
	merchant, mayBePaid := t.Merchant(asked.MerchantID)
	switch {
	case len(t.Exceptions) > 0:
		return refusef(api.ReasonFrozen, "The task %s is frozen until its exceptions are resolved.", t.TaskID)
	case !mayBePaid:
		return refusef(api.ReasonMerchantNotAllowed, "%s is not among the merchants of the task %s.", asked.MerchantID, t.TaskID)
	case asked.Currency != t.Currency || r.rules.Currency(t.Currency) == nil:
		return refusef(api.ReasonCurrencyMismatch, "The task %s is in %s, and Remit converts no currency.", t.TaskID, t.Currency)
	case t.MaxTokenMinor != nil && asked.AmountCeilingMinor > *t.MaxTokenMinor:
		return refusef(api.ReasonCeilingTooHigh, "One token of the task %s may be for %s at most.",
			t.TaskID, money.Format(*t.MaxTokenMinor, t.Currency))
	case !s.shares.tokens.Admits(t.Tenant, MaxTokens):
		return refusef(api.ReasonUndecidable,
			"Remit already remembers %d tokens. An operator must close tasks, or shorten payment_memory.", MaxTokens)
	}

	if refused := checkTaskBudgets(asked, t, merchant, now); refused != nil {
		return refused
	}
	dailyBudget := r.rules.Currency(t.Currency).MaxPerTenantDayMinor
	refused := checkBudget(asked, s.today(t, now), dailyBudget, api.ReasonLimitReached, "The tenant's day")
	if refused != nil {
		refused.Limit = dailyLimit
		refused.Continuation = &api.Continuation{Mode: "deny", RetryAt: dayEnd(now)}
	}
	return refused
}

// checkTaskBudgets refuses a purchase that does not fit the task's budget or its merchant's, and otherwise returns nil.
// If the purchase will fit the task's next period, the refusal says when that starts.
func checkTaskBudgets(asked *api.Purchase, t *task, merchant api.TaskMerchant, now time.Time) *events.BudgetRefused {
	check := func(at time.Time) *events.BudgetRefused {
		refused := checkBudget(asked, usedBudget(t, allMerchants, at), new(taskBudget(t, at)), api.ReasonTaskBudgetExceeded, "The task")
		if refused != nil {
			return refused
		}
		return checkBudget(asked, usedBudget(t, asked.MerchantID, at), merchantBudget(t, merchant, at),
			api.ReasonMerchantBudgetExceeded, "The task's budget for "+asked.MerchantID)
	}
	refused := check(now)
	if refused == nil || !t.Recurs() {
		return refused
	}
	if next := periodEnd(t, now); !t.IsOver(next) && check(next) == nil {
		refused.Continuation = &api.Continuation{Mode: "deny", RetryAt: next}
	}
	return refused
}

// checkBudget refuses a purchase that would take an account past its budget, and otherwise returns nil. A nil budget
// has no limit. The refusal's message calls the budget by the given name.
func checkBudget(asked *api.Purchase, counted *account, budget *int64, reason api.Reason, name string) *events.BudgetRefused {
	if budget == nil || money.Sum(counted.total(), asked.AmountCeilingMinor) <= *budget {
		return nil
	}
	left := max(*budget-counted.total(), 0)
	return refusef(reason, "%s has %s of %s left, and this token would hold %s.", name,
		money.Decimal(left, asked.Currency), money.Format(*budget, asked.Currency), money.Format(asked.AmountCeilingMinor, asked.Currency))
}
