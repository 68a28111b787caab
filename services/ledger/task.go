package ledger

import (
	"cmp"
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
	// MaxTasks limits the tasks, open or closed, that the ledger remembers.
	//remit:limit Spending | count | Tasks that are remembered
	MaxTasks = 1_000_000
	// maxListed limits the spenders, and the merchants, that one task lists.
	//remit:limit Spending | count | Spenders of one task
	//remit:limit Spending | count | Merchants of one task
	maxListed = 1000
)

type task = payment.Task[taskAccounts]

// taskAccounts is the ledger's own part of a task.
type taskAccounts struct {
	// number orders the tasks by when they were opened, and serves as the cursor of a listing.
	number uint64
	// opened is the request that opened the task, and extensions are the later expiries, as operators sent them.
	opened     *api.TaskRequest
	extensions []time.Time
	// topUps is keyed by id, and raises has the sums of those that have not ended.
	topUps map[string]*api.TopUp
	raises []raise

	// zone is the time zone of the periods.
	zone    *time.Location
	periods []*period
	// holds is keyed by call id.
	holds map[string]*tokenHold

	// closedTokens has a recurring task's closed tokens, each at the time when it is to be forgotten. forgetTimer is in
	// the state's forgetTimers.
	closedTokens       schedule.Timers[*tokenMemory]
	forgetTimer        *schedule.Entry[*task]
	hasForgottenTokens bool

	// timer fires when the task expires or, once it has closed, when it is to be forgotten.
	timer *schedule.Entry[*task]
}

var (
	manageTasks = catalog.Need{Scope: scope.AdminTasks}
	errNoTask   = api.CodeNotFound.Problemf("this key can see no task with this id")
)

// openTask returns task.opened for a valid request. A retry of a request that has opened its task returns no event and
// no error. The request's fields are normalized in place.
func (s *state) openTask(keyID string, request *api.TaskRequest, now time.Time) ([]events.Data, error) {
	operator, err := s.Authorize(keyID, manageTasks, now)
	if err != nil {
		return nil, err
	}
	request.Tenant = cmp.Or(request.Tenant, operator.Tenant)
	request.ExpiresAt = cleanExpiry(request.ExpiresAt)
	request.Every = api.Period(strings.ToLower(string(request.Every)))
	request.CostCentre = strings.TrimSpace(request.CostCentre)
	request.AccountCode = strings.TrimSpace(request.AccountCode)
	if err := checkTask(request); err != nil {
		return nil, err
	}
	switch known := s.tasks[events.TaskRef{Tenant: request.Tenant, TaskID: request.TaskID}]; {
	case !operator.Sees(request.Tenant):
		return nil, api.CodeForbidden.Problemf("this key can open tasks only in the tenant %s", operator.Tenant)
	case known != nil && reflect.DeepEqual(known.Own.opened, request):
		return nil, nil
	case known != nil:
		return nil, api.CodeConflict.Problemf("the tenant has another task with this id; top it up, extend it, or open one with a new id")
	case !s.shares.tasks.Admits(request.Tenant, MaxTasks):
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d tasks; shorten payment_memory", MaxTasks)
	case !s.Policy.Tenants[request.Tenant]:
		return nil, api.CodeInvalid.Problemf("the policy has no tenant %q", request.Tenant)
	}
	if err := cmp.Or(checkExpiry(request.ExpiresAt, now), s.checkSpenders(operator, request), s.checkMerchants(request)); err != nil {
		return nil, err
	}
	return []events.Data{&events.TaskOpened{By: operator.Actor(), TaskRequest: *request}}, nil
}

// checkTask validates the parts of a request that do not depend on the registry.
func checkTask(request *api.TaskRequest) error {
	err := cmp.Or(
		ident.RequireInPath("task_id", request.TaskID),
		ident.Require("tenant", request.Tenant),
		payment.CleanCurrency(&request.Currency),
		payment.CheckAmount("budget_minor", request.BudgetMinor),
		ident.Check("cost_centre", request.CostCentre),
		ident.Check("account_code", request.AccountCode),
		checkPeriod(request),
	)
	if err == nil && request.MaxTokenMinor != nil {
		err = payment.CheckAmount("max_token_minor", *request.MaxTokenMinor)
	}
	_, known := money.Digits(request.Currency)
	switch {
	case err != nil:
		return err
	case !known:
		return api.CodeInvalid.Problemf("%s is not an ISO 4217 currency", request.Currency)
	case len(request.Spenders) == 0 || len(request.Spenders) > maxListed:
		return api.CodeInvalid.Problemf("spenders must list from 1 to %d key ids, or agents as agent:<id>", maxListed)
	case (request.Merchants != nil && len(request.Merchants) == 0) || len(request.Merchants) > maxListed:
		return api.CodeInvalid.Problemf("merchants must list from 1 to %d; leave it out to mean all of the policy's", maxListed)
	default:
		return nil
	}
}

func checkPeriod(request *api.TaskRequest) error {
	_, end := policy.PeriodAround(request.Every, time.Unix(0, 0), time.UTC)
	_, zoneErr := time.LoadLocation(request.TimeZone)
	switch {
	case request.Every != "" && end.IsZero():
		return api.CodeInvalid.Problemf("every must be day, week, month, quarter or year")
	case request.Every == "" && request.TimeZone != "":
		return api.CodeInvalid.Problemf("time_zone only has a meaning together with every")
	case zoneErr != nil || request.TimeZone == "Local":
		return api.CodeInvalid.Problemf("time_zone must be an IANA time zone in its exact spelling, such as Europe/Berlin")
	default:
		return nil
	}
}

func (s *state) checkSpenders(operator *catalog.Key, request *api.TaskRequest) error {
	for _, spender := range request.Spenders {
		agent, isAgent := strings.CutPrefix(spender, payment.AgentPrefix)
		if err := ident.Require("a spender", agent); err != nil {
			return err
		}
		switch key := s.Key(spender); {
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
		id, budget := merchant.MerchantID, merchant.BudgetMinor
		if err := ident.Require("merchant_id", id); err != nil {
			return err
		}
		switch {
		case !s.Policy.HasMerchant(id):
			return api.CodeInvalid.Problemf("the policy has no merchant %q", id)
		case listed[id]:
			return api.CodeInvalid.Problemf("the merchant %q is listed twice", id)
		case budget != nil && (*budget < 0 || *budget > api.MaxMinor):
			return api.CodeInvalid.Problemf("a merchant's budget_minor must be from 0 to %d", int64(api.MaxMinor))
		}
		listed[id] = true
	}
	return nil
}

// findTask returns the named task, if the key oversees spending or is one of the task's spenders.
func (s *state) findTask(keyID string, named commands.TaskPage, now time.Time) (*task, error) {
	key, err := s.ActiveKey(keyID, now)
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

// closeTask returns task.closed, or no event if the task has closed already.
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

// endTask returns task.closed for a task that has expired, task.forgotten for one that has been closed for
// Settings.PaymentMemory, or nil.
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

func (s *state) applyOpenedTask(event events.Event) {
	t := s.tasks.Fold(event)
	opened := t.TaskRequest
	opened.ExpiresAt = statedExpiry(opened.ExpiresAt, event.Moved)
	zone, _ := time.LoadLocation(t.TimeZone) // it was checked when the task was opened
	s.tasksOpened++
	s.shares.tasks.Add(t.Tenant, 1)
	t.Own = taskAccounts{number: s.tasksOpened, opened: &opened, zone: cmp.Or(zone, time.UTC), holds: map[string]*tokenHold{}}
	s.listedTasks = append(s.listedTasks, t)
	s.scheduleEnd(t)
}

// applyToTask folds one of the ledger's events about a task that has been opened.
func (s *state) applyToTask(ref events.TaskRef, event events.Event) {
	t := s.tasks[ref]
	if t == nil {
		return
	}
	s.tasks.Fold(event)
	switch data := event.Data.(type) {
	case *events.TaskToppedUp:
		applyTopUp(t, data, event.Time)
	case *events.TaskExtended:
		t.Own.extensions = append(t.Own.extensions, statedExpiry(data.ExpiresAt, event.Moved))
		s.scheduleEnd(t)
	case *events.TaskTokenForgotten:
		s.applyTokenForgotten(t, data)
	case *events.TaskClosed:
		s.scheduleEnd(t)
	case *events.TaskForgotten:
		s.dropTask(t)
	}
}

// scheduleEnd sets the timer for endTask.
func (s *state) scheduleEnd(t *task) {
	s.taskTimers.Remove(t.Own.timer)
	switch {
	case !t.ClosedAt.IsZero():
		t.Own.timer = s.taskTimers.Add(t, t.ClosedAt.Add(s.settings.PaymentMemory))
	case !t.ExpiresAt.IsZero():
		t.Own.timer = s.taskTimers.Add(t, t.ExpiresAt)
	}
}

// dropTask releases what a forgotten task has in the rest of the state.
func (s *state) dropTask(t *task) {
	s.taskTimers.Remove(t.Own.timer)
	s.forgetTimers.Remove(t.Own.forgetTimer)
	s.shares.tasks.Add(t.Tenant, -1)
	s.shares.tokens.Add(t.Tenant, -len(t.Own.holds))
	s.dropPeriods(t, func(*period) bool { return true })
	if len(s.listedTasks) > 2*len(s.tasks) { // compact the list once most of it is forgotten
		s.listedTasks = slices.DeleteFunc(s.listedTasks, func(listed *task) bool { return s.tasks[listed.Ref()] != listed })
	}
}
