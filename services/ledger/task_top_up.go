package ledger

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxTaskChanges limits the top-ups, and the extensions, of one task. The ledger remembers each to recognize its retry.
//
//remit:limit Spending | count | Top-ups of one task
//remit:limit Spending | count | Extensions of one task
const maxTaskChanges = 10_000

// raise is the sum of a task's top-ups that end at the same time.
type raise struct {
	// until is zero for the top-ups that never end.
	until time.Time
	// amounts is keyed by merchant id, and has the raise of the task's own budget under allMerchants.
	amounts map[string]int64
}

// toppedUp returns what top-ups add to the task's budget for a merchant, or for allMerchants.
func toppedUp(t *task, merchantID string, now time.Time) (sum int64) {
	for _, r := range t.Own.raises {
		if !isOver(r.until, now) {
			sum = money.Sum(sum, r.amounts[merchantID])
		}
	}
	return sum
}

// taskBudget returns the task's budget, with its top-ups.
func taskBudget(t *task, now time.Time) int64 {
	return money.Sum(t.BudgetMinor, toppedUp(t, allMerchants, now))
}

// merchantBudget returns a merchant's own budget with its top-ups, or nil if only the task's budget limits the merchant.
func merchantBudget(t *task, merchant api.TaskMerchant, now time.Time) *int64 {
	if merchant.BudgetMinor == nil {
		return nil
	}
	return new(money.Sum(*merchant.BudgetMinor, toppedUp(t, merchant.MerchantID, now)))
}

// findTaskToChange returns the named task and the operator who may raise its limits. No key may do that for a task that
// names it, its agent or the key at the top of its chain.
func (s *state) findTaskToChange(keyID string, named commands.TaskPage, now time.Time) (*task, events.Actor, error) {
	operator, err := s.Authorize(keyID, manageTasks, now)
	if err != nil {
		return nil, events.Actor{}, err
	}
	found, err := s.findTask(keyID, named, now)
	if err != nil {
		return nil, events.Actor{}, err
	}
	if found.Names(operator) {
		return nil, events.Actor{}, api.CodeForbidden.Problemf("a spender of a task can neither top it up nor extend it; another operator must")
	}
	return found, operator.Actor(), nil
}

var errTaskOver = api.CodeConflict.Problemf("this task has closed or expired; open a new one")

// topUpTask returns task.topped_up for a valid request, and no event for the retry of one.
func (s *state) topUpTask(keyID string, change *commands.OnTask[api.TopUp], now time.Time) ([]events.Data, error) {
	t, operator, err := s.findTaskToChange(keyID, change.Task, now)
	if err != nil {
		return nil, err
	}
	topUp := change.Request
	if len(topUp.Merchants) == 0 {
		topUp.Merchants = nil
	}
	if err := checkTopUp(&topUp, t.Recurs()); err != nil {
		return nil, err
	}
	switch known := t.Own.topUps[topUp.TopUpID]; {
	case known != nil && reflect.DeepEqual(known, &topUp):
		return nil, nil
	case known != nil:
		return nil, api.CodeConflict.Problemf("the task has another top-up with this id; a retry must be identical")
	case t.IsOver(now):
		return nil, errTaskOver
	case len(t.Own.topUps) >= maxTaskChanges:
		return nil, api.CodeConflict.Problemf("this task has had %d top-ups; open a new one", maxTaskChanges)
	}
	if err := checkRaisedBudgets(t, &topUp, now); err != nil {
		return nil, err
	}
	recorded := &events.TaskToppedUp{By: operator, TaskRef: t.Ref(), TopUp: topUp}
	if topUp.Periods == api.ThisPeriod {
		recorded.Until = periodEnd(t, now)
	}
	return []events.Data{recorded}, nil
}

// checkTopUp validates the parts of a top-up that do not depend on the task's budgets.
func checkTopUp(topUp *api.TopUp, recurs bool) error {
	switch {
	case recurs && topUp.Periods != api.ThisPeriod && topUp.Periods != api.AllPeriods:
		return api.CodeInvalid.Problemf("this task recurs, so periods (or --periods) must be %s or %s", api.ThisPeriod, api.AllPeriods)
	case !recurs && topUp.Periods != "":
		return api.CodeInvalid.Problemf("this task does not recur, so leave out periods")
	case len(topUp.Merchants) > maxListed:
		return api.CodeInvalid.Problemf("merchants may list at most %d", maxListed)
	}
	err := ident.Require("top_up_id", topUp.TopUpID)
	if topUp.AmountMinor != 0 || topUp.Merchants == nil {
		err = cmp.Or(err, payment.CheckAmount("amount_minor", topUp.AmountMinor))
	}
	for _, merchant := range topUp.Merchants {
		err = cmp.Or(err, ident.Require("merchant_id", merchant.MerchantID), payment.CheckAmount("a merchant's amount_minor", merchant.AmountMinor))
	}
	return err
}

// checkRaisedBudgets checks that each budget that a top-up raises exists, and stays within api.MaxMinor.
func checkRaisedBudgets(t *task, topUp *api.TopUp, now time.Time) error {
	errTooLarge := api.CodeInvalid.Problemf("a budget may be at most %d, with its top-ups", int64(api.MaxMinor))
	if taskBudget(t, now)+topUp.AmountMinor > api.MaxMinor {
		return errTooLarge
	}
	listed := map[string]bool{}
	for _, raised := range topUp.Merchants {
		id := raised.MerchantID
		merchant, mayBePaid := t.Merchant(id)
		switch budget := merchantBudget(t, merchant, now); {
		case !mayBePaid:
			return api.CodeInvalid.Problemf("%q is not among the task's merchants", id)
		case budget == nil:
			return api.CodeInvalid.Problemf("the merchant %q has no budget of its own in this task, so top up only the task", id)
		case listed[id]:
			return api.CodeInvalid.Problemf("the merchant %q is listed twice", id)
		case *budget+raised.AmountMinor > api.MaxMinor:
			return errTooLarge
		}
		listed[id] = true
	}
	return nil
}

// applyTopUp adds a top-up to the task's raises, and drops those that have ended.
func applyTopUp(t *task, topUp *events.TaskToppedUp, now time.Time) {
	if t.Own.topUps == nil {
		t.Own.topUps = map[string]*api.TopUp{}
	}
	t.Own.topUps[topUp.TopUpID] = &topUp.TopUp

	raises := slices.DeleteFunc(t.Own.raises, func(r raise) bool { return isOver(r.until, now) })
	at := slices.IndexFunc(raises, func(r raise) bool { return r.until.Equal(topUp.Until) })
	if at < 0 {
		at = len(raises)
		raises = append(raises, raise{until: topUp.Until, amounts: map[string]int64{}})
	}
	t.Own.raises = raises
	amounts := raises[at].amounts
	amounts[allMerchants] = money.Sum(amounts[allMerchants], topUp.AmountMinor)
	for _, merchant := range topUp.Merchants {
		amounts[merchant.MerchantID] = money.Sum(amounts[merchant.MerchantID], merchant.AmountMinor)
	}
	for _, p := range t.Own.periods {
		if !isOver(p.end, now) {
			p.budget = taskBudget(t, now)
		}
	}
}
