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
	// ExpiresAt is when the task expires, after any extension, or zero. It hides the field of TaskOpened.
	ExpiresAt time.Time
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
	return t != nil && key.Top().KeyID != t.By.KeyID && t.Names(key)
}

// Names reports whether the task's spenders include a key's top key, or the agent that it is bound to. Unlike HasSpender,
// it makes no exception for the key that opened the task.
func (t *Task[Own]) Names(key *catalog.Key) bool {
	if key.Tenant != t.Tenant {
		return false
	}
	top := key.Top()
	agent, _, _ := strings.Cut(top.Agent, "@")
	return slices.Contains(t.Spenders, top.KeyID) || slices.Contains(t.Spenders, AgentPrefix+agent)
}

// Merchant returns the task's terms for a merchant, and whether the task may pay it.
func (t *Task[Own]) Merchant(id string) (terms api.TaskMerchant, mayBePaid bool) {
	at := slices.IndexFunc(t.Merchants, func(listed api.TaskMerchant) bool { return listed.MerchantID == id })
	if at < 0 {
		return api.TaskMerchant{MerchantID: id}, t.Merchants == nil
	}
	return t.Merchants[at], true
}

// Recurs reports whether the task has its budget anew in each period.
func (t *Task[Own]) Recurs() bool { return t.Every != "" }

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
		task = &Task[Own]{TaskOpened: data, ExpiresAt: data.ExpiresAt, OpenedAt: event.Time, Exceptions: map[string]api.ExceptionKind{}}
		all[task.Ref()] = task
	case *events.TaskExtended:
		task = all[data.TaskRef]
		// A clock correction can move an extension to before the expiry that it extends.
		if task != nil && (data.ExpiresAt.IsZero() || data.ExpiresAt.After(task.ExpiresAt)) {
			task.ExpiresAt = data.ExpiresAt
		}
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

// WithoutToken removes a token from a list of a task's tokens, oldest first, when events.TaskTokenForgotten names it. It
// moves only the older tokens, because there are few of those.
func WithoutToken[Token comparable](tokens []Token, forgotten Token) []Token {
	at := slices.Index(tokens, forgotten)
	if at < 0 {
		return tokens
	}
	copy(tokens[1:], tokens[:at])
	clear(tokens[:1])
	return tokens[1:]
}
