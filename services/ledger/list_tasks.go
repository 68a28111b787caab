package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// listTasks returns one page of tasks, oldest first.
func (s *state) listTasks(keyID string, filter commands.TaskPage, now time.Time) (api.List[api.Task], error) {
	tenant, err := s.AuthorizeSpendingList(keyID, filter.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	statusErr := filter.CheckStatus(string(api.TaskOpen), string(api.TaskFrozen), string(api.TaskClosed))
	if err := cmp.Or(err, cursorErr, statusErr); err != nil {
		return api.List[api.Task]{}, err
	}
	cursor := func(t *task) uint64 { return t.Own.number }
	matches := func(t *task) bool {
		remembered := s.tasks[t.Ref()] == t
		return remembered && policy.IsUnsetOr(tenant, t.Tenant) && policy.IsUnsetOr(filter.Status, string(s.taskStatus(t, now)))
	}
	describe := func(t *task) api.Task { return s.describeTask(t, now) }
	return commands.PageOf(filter.Page, s.listedTasks, after, cursor, matches, describe), nil
}

// taskStatus calls an open task frozen if it has an open exception, or if a freeze stops every call of the task.
func (s *state) taskStatus(t *task, now time.Time) api.TaskStatus {
	anyCall := &events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{TaskID: t.TaskID}, Tenant: t.Tenant}}
	switch {
	case t.IsOver(now):
		return api.TaskClosed
	case len(t.Exceptions) > 0 || s.FreezeFor(anyCall) != nil:
		return api.TaskFrozen
	default:
		return api.TaskOpen
	}
}

// describeTask returns a task as the API shows it.
func (s *state) describeTask(t *task, now time.Time) api.Task {
	at := lastOpenAt(t, now)
	budget := taskBudget(t, at)
	described := api.Task{
		TaskID: t.TaskID, Tenant: t.Tenant, Status: s.taskStatus(t, now),
		Spenders: t.Spenders, Currency: t.Currency, MaxTokenMinor: t.MaxTokenMinor,
		CostCentre: t.CostCentre, AccountCode: t.AccountCode, Every: t.Every, TimeZone: t.TimeZone,
		Balance: usedBudget(t, allMerchants, at).balance(budget), ToppedUpMinor: toppedUp(t, allMerchants, at),
		OpenExceptions: len(t.Exceptions), OpenedBy: t.By.Name(), OpenedAt: t.OpenedAt, ExpiresAt: t.ExpiresAt, ClosedAt: t.ClosedAt,
	}
	described.PeriodStart, described.PeriodEnd = periodAround(t, at)
	for _, merchant := range shownMerchants(t, at) {
		balance := usedBudget(t, merchant.MerchantID, at).balance(*cmp.Or(merchantBudget(t, merchant, at), &budget))
		described.Merchants = append(described.Merchants, api.MerchantBalance{MerchantID: merchant.MerchantID, Balance: balance})
	}
	return described
}

// shownMerchants returns the merchants that a task lists or, if it lists none, those that it has had holds for in the
// current period.
func shownMerchants(t *task, now time.Time) (merchants []api.TaskMerchant) {
	if t.Merchants != nil {
		return t.Merchants
	}
	paid := map[string]*account{}
	for _, p := range t.Own.periods {
		if !isOver(p.end, now) {
			maps.Copy(paid, p.accounts)
		}
	}
	delete(paid, allMerchants)
	for _, id := range slices.Sorted(maps.Keys(paid)) {
		merchants = append(merchants, api.TaskMerchant{MerchantID: id})
	}
	return merchants
}
