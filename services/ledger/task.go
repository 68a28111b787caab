package ledger

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxTasks bounds the tasks that are remembered.
	MaxTasks = 1_000_000
	// maxListed bounds a task's spenders, and its merchants.
	maxListed = 1000
)

type task = payment.Task[books]

// books is what the ledger keeps of a task.
type books struct {
	// number is its place in the order of opening.
	number    uint64
	total     *account
	merchants map[string]*account
	// holds is by call id and, for charges that are no token's, by what they give as their nonce.
	holds map[string]*hold
	// timer is when it expires and, once it has closed, when it is forgotten.
	timer *schedule.Entry[*task]
}

var (
	manageTasks = catalog.Need{Scope: scope.AdminTasks}
	errNoTask   = api.CodeNotFound.Problemf("this key can see no task with this id")
)

// openTask returns no event for a request that has opened its task before.
func (s *state) openTask(keyID string, request *api.TaskRequest, now time.Time) ([]events.Data, error) {
	operator, err := s.Authorize(keyID, manageTasks, now)
	if err != nil {
		return nil, err
	}
	request.Tenant, request.ExpiresAt = cmp.Or(request.Tenant, operator.Tenant), request.ExpiresAt.UTC().Truncate(time.Millisecond)
	if err := checkTask(request); err != nil {
		return nil, err
	}
	switch known := s.tasks[events.TaskRef{Tenant: request.Tenant, TaskID: request.TaskID}]; {
	case !operator.Sees(request.Tenant):
		return nil, api.CodeForbidden.Problemf("this key can open tasks only in the tenant %s", operator.Tenant)
	case known != nil && reflect.DeepEqual(&known.TaskRequest, request):
		return nil, nil
	case known != nil:
		return nil, api.CodeConflict.Problemf("the tenant has another task with this id; a task cannot be changed, so open one with a new id")
	case !s.shares.tasks.Admits(request.Tenant, MaxTasks):
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d tasks; shorten payment_memory", MaxTasks)
	case !s.Policy.Tenants[request.Tenant]:
		return nil, api.CodeInvalid.Problemf("the policy has no tenant %q", request.Tenant)
	case !request.ExpiresAt.IsZero() && (!request.ExpiresAt.After(now) || request.ExpiresAt.Sub(now) > policy.MaxDuration):
		return nil, api.CodeInvalid.Problemf("expires_at must be in the next ten years")
	}
	return []events.Data{&events.TaskOpened{By: operator.Actor(), TaskRequest: *request}}, cmp.Or(s.checkSpenders(operator, request), s.checkMerchants(request))
}

func checkTask(request *api.TaskRequest) error {
	err := cmp.Or(ident.RequireInPath("task_id", request.TaskID), ident.Require("tenant", request.Tenant), payment.CleanCurrency(&request.Currency),
		payment.CheckAmount("budget_minor", request.BudgetMinor), payment.CheckAmount("max_token_minor", *cmp.Or(request.MaxTokenMinor, new(int64(1)))))
	switch _, known := money.Digits(request.Currency); {
	case err != nil:
		return err
	case !known:
		return api.CodeInvalid.Problemf("%s is no currency of ISO 4217", request.Currency)
	case len(request.Spenders) == 0 || len(request.Spenders) > maxListed:
		return api.CodeInvalid.Problemf("spenders must list from 1 to %d key ids, or agents as agent:<id>", maxListed)
	case (request.Merchants != nil && len(request.Merchants) == 0) || len(request.Merchants) > maxListed:
		return api.CodeInvalid.Problemf("merchants must list from 1 to %d; leave it out to mean all of the policy's", maxListed)
	default:
		return nil
	}
}

func (s *state) checkSpenders(operator *catalog.Key, request *api.TaskRequest) error {
	for _, spender := range request.Spenders {
		agent, isAgent := strings.CutPrefix(spender, payment.AgentPrefix)
		switch key := s.Key(spender); {
		case ident.Require("a spender", agent) != nil:
			return ident.Require("a spender", agent)
		case isAgent && strings.Contains(agent, "@"):
			return api.CodeInvalid.Problemf("every version of an agent is a spender, so give its id alone")
		case spender == operator.KeyID:
			return api.CodeForbidden.Problemf("a key cannot open a task for itself to spend")
		case !isAgent && (key == nil || key.Tenant != request.Tenant):
			return api.CodeInvalid.Problemf("the tenant has no key %q; name an agent as agent:<id>", spender)
		}
	}
	return nil
}

func (s *state) checkMerchants(request *api.TaskRequest) error {
	listed := map[string]bool{}
	for _, merchant := range request.Merchants {
		switch id, budget := merchant.MerchantID, merchant.BudgetMinor; {
		case ident.Require("merchant_id", id) != nil:
			return ident.Require("merchant_id", id)
		case !s.Policy.HasMerchant(id):
			return api.CodeInvalid.Problemf("the policy has no merchant %q", id)
		case listed[id]:
			return api.CodeInvalid.Problemf("the merchant %q is listed twice", id)
		case budget != nil && (*budget < 0 || *budget > api.MaxMinor):
			return api.CodeInvalid.Problemf("a merchant's budget_minor must be from 0 to %d", int64(api.MaxMinor))
		}
		listed[merchant.MerchantID] = true
	}
	return nil
}

// findTask returns a task that a key oversees, or may spend.
func (s *state) findTask(keyID string, named commands.TaskPage, now time.Time) (*task, error) {
	key, err := s.Usable(keyID, now)
	if err != nil {
		return nil, err
	}
	tenant, err := named.TenantFor(key.Tenant)
	found := slices.DeleteFunc(s.tasks.Named(tenant, named.TaskID, s.Policy.Tenants), func(t *task) bool {
		return !t.HasSpender(key) && !s.OverseesSpending(key)
	})
	switch {
	case err != nil || len(found) == 0:
		return nil, errNoTask
	case len(found) > 1:
		return nil, api.CodeInvalid.Problemf("several tenants have a task with this id; say which with ?tenant= (or --tenant)")
	default:
		return found[0], nil
	}
}

func (s *state) closeTask(keyID string, named commands.TaskPage, now time.Time) ([]events.Data, error) {
	operator, err := s.Authorize(keyID, manageTasks, now)
	if err != nil {
		return nil, err
	}
	found, err := s.findTask(keyID, named, now)
	if err != nil || !found.ClosedAt.IsZero() {
		return nil, err
	}
	return []events.Data{&events.TaskClosed{By: operator.Actor(), TaskRef: found.Ref()}}, nil
}

func (s *state) endTask(now time.Time) events.Data {
	switch due := s.taskTimers.Due(now); {
	case due == nil:
		return nil
	case due.Value.ClosedAt.IsZero():
		return &events.TaskClosed{TaskRef: due.Value.Ref()}
	default:
		return &events.TaskForgotten{TaskRef: due.Value.Ref()}
	}
}

func (s *state) applyTask(event events.Event) {
	t := s.tasks.Fold(event)
	if t == nil {
		return
	}
	s.taskTimers.Remove(t.Own.timer)
	switch event.Data.(type) {
	case *events.TaskOpened:
		s.tasksOpened++
		s.shares.tasks.Add(t.Tenant, 1)
		t.Own = books{number: s.tasksOpened, total: new(account), merchants: map[string]*account{}, holds: map[string]*hold{}}
		if s.listedTasks = append(s.listedTasks, t); !t.ExpiresAt.IsZero() {
			t.Own.timer = s.taskTimers.Add(t, t.ExpiresAt)
		}
	case *events.TaskClosed:
		t.Own.timer = s.taskTimers.Add(t, event.Time.Add(s.settings.PaymentMemory))
	case *events.TaskForgotten:
		s.shares.tasks.Add(t.Tenant, -1)
		if s.shares.tokens.Add(t.Tenant, -len(t.Own.holds)); len(s.listedTasks) > 2*len(s.tasks) {
			s.listedTasks = slices.DeleteFunc(s.listedTasks, func(listed *task) bool { return s.tasks[listed.Ref()] != listed })
		}
	}
}

// listTasks gives the oldest first.
func (s *state) listTasks(keyID string, filter commands.TaskPage, now time.Time) (api.List[api.Task], error) {
	tenant, err := s.SpendingOverseer(keyID, filter.Page.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(err, cursorErr, filter.CheckStatus(string(api.TaskOpen), string(api.TaskFrozen), string(api.TaskClosed))); err != nil {
		return api.List[api.Task]{}, err
	}
	return commands.PageOf(filter.Page, s.listedTasks, after, func(t *task) uint64 { return t.Own.number }, func(t *task) bool {
		return s.tasks[t.Ref()] == t && policy.IsUnsetOr(tenant, t.Tenant) && policy.IsUnsetOr(filter.Status, string(s.taskStatus(t, now)))
	}, func(t *task) api.Task { return s.describeTask(t, now) }), nil
}

func (s *state) taskStatus(t *task, now time.Time) api.TaskStatus {
	switch {
	case t.IsOver(now):
		return api.TaskClosed
	case len(t.Exceptions) > 0 || s.Stopping(&events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{TaskID: t.TaskID}, Tenant: t.Tenant}}) != nil:
		return api.TaskFrozen
	default:
		return api.TaskOpen
	}
}

func (s *state) describeTask(t *task, now time.Time) api.Task {
	shown := api.Task{
		TaskID: t.TaskID, Tenant: t.Tenant, Status: s.taskStatus(t, now), Spenders: t.Spenders, Currency: t.Currency, MaxTokenMinor: t.MaxTokenMinor,
		Balance: t.Own.total.balance(t.BudgetMinor), OpenExceptions: len(t.Exceptions),
		OpenedBy: t.By.Name(), OpenedAt: t.OpenedAt, ExpiresAt: t.ExpiresAt, ClosedAt: t.ClosedAt,
	}
	merchants := t.Merchants
	if merchants == nil {
		for _, id := range slices.Sorted(maps.Keys(t.Own.merchants)) {
			merchants = append(merchants, api.TaskMerchant{MerchantID: id})
		}
	}
	for _, merchant := range merchants {
		balance := t.Own.merchants[merchant.MerchantID].balance(*cmp.Or(merchant.BudgetMinor, &t.BudgetMinor))
		shown.Merchants = append(shown.Merchants, api.MerchantBalance{MerchantID: merchant.MerchantID, Balance: balance})
	}
	return shown
}
