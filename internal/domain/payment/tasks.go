package payment

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// AgentPrefix marks an entry of a task's spenders as an agent's id. Any other entry is a key's id.
const AgentPrefix = "agent:"

// Task is a budget for purchases, as every service learns of it from the log.
type Task[Own any] struct {
	*events.TaskOpened
	// ClosedAt is zero until the task's closing is in the log.
	OpenedAt, ClosedAt time.Time
	// Exceptions holds the kind of each open exception, by its id.
	Exceptions map[string]api.ExceptionKind
	// Missing counts the open exceptions that are a missing charge.
	Missing int
	// Own is what the service itself keeps about the task.
	Own Own
}

// Ref returns the task's tenant and id.
func (t *Task[Own]) Ref() events.TaskRef { return events.TaskRef{Tenant: t.Tenant, TaskID: t.TaskID} }

// HasSpender reports whether a key may spend from the task, which may be nil. An agent is a spender only if the key
// itself is bound to that agent, since a name that a caller asserts grants nothing. The key that opened the task is
// never a spender, so that no key can give itself a budget. A sub-agent is a spender wherever its top key is.
func (t *Task[Own]) HasSpender(key *catalog.Key) bool {
	top := key.Top()
	if t == nil || key.Tenant != t.Tenant || top.KeyID == t.By.KeyID {
		return false
	}
	agent, _, _ := strings.Cut(top.Agent, "@")
	return slices.Contains(t.Spenders, top.KeyID) || slices.Contains(t.Spenders, AgentPrefix+agent)
}

// IsOver reports whether the task has closed or expired.
func (t *Task[Own]) IsOver(now time.Time) bool {
	return !t.ClosedAt.IsZero() || (!t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt))
}

// IsCancelled reports whether an operator closed the task before it expired. That revokes its tokens. Expiry does not
// have to, because no token's window outlasts its task.
func (t *Task[Own]) IsCancelled() bool {
	return !t.ClosedAt.IsZero() && (t.ExpiresAt.IsZero() || t.ClosedAt.Before(t.ExpiresAt))
}

// Tasks holds the tasks that have been opened and not yet forgotten.
type Tasks[Own any] map[events.TaskRef]*Task[Own]

// Of returns the task that a call asks to spend from, or nil.
func (all Tasks[Own]) Of(call *events.CallRef) *Task[Own] {
	return all[events.TaskRef{Tenant: call.Tenant, TaskID: call.TaskID}]
}

// Named returns the tasks with an id in one tenant or, if tenant is "", in any of tenants.
func (all Tasks[Own]) Named(tenant, taskID string, tenants map[string]bool) (found []*Task[Own]) {
	if tenant != "" {
		tenants = map[string]bool{tenant: true}
	}
	for tenant := range tenants {
		if task := all[events.TaskRef{Tenant: tenant, TaskID: taskID}]; task != nil {
			found = append(found, task)
		}
	}
	return found
}

// Fold applies an event, and returns the task that it has opened, changed or dropped. It returns nil if the event is
// not about a known task.
func (all Tasks[Own]) Fold(event events.Event) (task *Task[Own]) {
	switch data := event.Data.(type) {
	case *events.TaskOpened:
		task = &Task[Own]{TaskOpened: data, OpenedAt: event.Time, Exceptions: map[string]api.ExceptionKind{}}
		all[task.Ref()] = task
	case *events.TaskClosed:
		task = all[data.TaskRef]
		if task != nil {
			task.ClosedAt = event.Time
		}
	case *events.TaskForgotten:
		task = all[data.TaskRef]
		delete(all, data.TaskRef)
	case *events.ExceptionRaised:
		task = all[events.TaskRef{Tenant: data.Tenant, TaskID: data.TaskID}]
		if task != nil {
			task.addException(data.ExceptionID, data.Kind)
		}
	case *events.ExceptionResolved:
		task = all[data.TaskRef]
		if task != nil {
			task.removeException(data.ExceptionID)
		}
	}
	return task
}

func (t *Task[Own]) addException(id string, kind api.ExceptionKind) {
	t.Exceptions[id] = kind
	if kind == api.MissingCharge {
		t.Missing++
	}
}

func (t *Task[Own]) removeException(id string) {
	if t.Exceptions[id] == api.MissingCharge {
		t.Missing--
	}
	delete(t.Exceptions, id)
}
