package payment

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// AgentPrefix marks a spender that is an agent, and no key.
const AgentPrefix = "agent:"

// Task is a task as any service learns it from the log, with what that service keeps of it.
type Task[Own any] struct {
	*events.TaskOpened
	OpenedAt, ClosedAt time.Time
	// Exceptions holds the kind of each that is open, by its id. Missing counts those that are a missing charge.
	Exceptions map[string]api.ExceptionKind
	Missing    int
	Own        Own
}

// Ref names the task.
func (t *Task[Own]) Ref() events.TaskRef { return events.TaskRef{Tenant: t.Tenant, TaskID: t.TaskID} }

// HasSpender may be asked of a nil task. An agent counts only if the key states it, and whoever opened the task never does.
func (t *Task[Own]) HasSpender(key *catalog.Key) bool {
	if t == nil || key.Tenant != t.Tenant || key.KeyID == t.By.KeyID {
		return false
	}
	agent, _, _ := strings.Cut(key.Agent, "@")
	return slices.Contains(t.Spenders, key.KeyID) || slices.Contains(t.Spenders, AgentPrefix+agent)
}

// IsOver reports whether the task has closed or expired.
func (t *Task[Own]) IsOver(now time.Time) bool {
	return !t.ClosedAt.IsZero() || (!t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt))
}

// IsCancelled reports whether an operator has closed the task. Its tokens do not outlast its expiry anyway.
func (t *Task[Own]) IsCancelled() bool {
	return !t.ClosedAt.IsZero() && (t.ExpiresAt.IsZero() || t.ClosedAt.Before(t.ExpiresAt))
}

// Tasks holds the tasks that are remembered.
type Tasks[Own any] map[events.TaskRef]*Task[Own]

// Of returns the task that a call asks to spend from, or nil.
func (all Tasks[Own]) Of(call *events.CallRef) *Task[Own] {
	return all[events.TaskRef{Tenant: call.Tenant, TaskID: call.TaskID}]
}

// Named returns the tasks with an id, in one of the tenants or, given "", in any.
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

// Fold takes in an event, and returns the task that it has opened, changed or dropped, or nil.
func (all Tasks[Own]) Fold(event events.Event) (task *Task[Own]) {
	switch data := event.Data.(type) {
	case *events.TaskOpened:
		task = &Task[Own]{TaskOpened: data, OpenedAt: event.Time, Exceptions: map[string]api.ExceptionKind{}}
		all[task.Ref()] = task
	case *events.TaskClosed:
		if task = all[data.TaskRef]; task != nil {
			task.ClosedAt = event.Time
		}
	case *events.TaskForgotten:
		task = all[data.TaskRef]
		delete(all, data.TaskRef)
	case *events.ExceptionRaised:
		if task = all[events.TaskRef{Tenant: data.Tenant, TaskID: data.TaskID}]; task != nil {
			if task.Exceptions[data.ExceptionID] = data.Kind; data.Kind == api.MissingCharge {
				task.Missing++
			}
		}
	case *events.ExceptionResolved:
		if task = all[data.TaskRef]; task != nil {
			if task.Exceptions[data.ExceptionID] == api.MissingCharge {
				task.Missing--
			}
			delete(task.Exceptions, data.ExceptionID)
		}
	}
	return task
}
