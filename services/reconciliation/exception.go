package reconciliation

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// exception is a discrepancy that has been raised. A handler may read a copy of it outside the state's lock, since the
// events that it points to never change.
type exception struct {
	*events.ExceptionRaised
	// sequence is its place in the order of raising, from 1.
	sequence             uint64
	raisedAt, resolvedAt time.Time
	// resolved is nil while the exception is open.
	resolved *events.ExceptionResolved
}

func (e *exception) status() api.ExceptionStatus {
	if e.resolved == nil {
		return api.ExceptionOpen
	}
	return api.ExceptionResolved
}

// resolution returns the event that resolves the exception. The actor is empty if it resolves itself.
func (e *exception) resolution(by events.Actor, noteRef string) *events.ExceptionResolved {
	task := events.TaskRef{Tenant: e.Tenant, TaskID: e.TaskID}
	return &events.ExceptionResolved{ExceptionID: e.ExceptionID, TaskRef: task, RunID: e.RunID, By: by, NoteRef: noteRef}
}

// exceptions holds the exceptions that are open, and those that were resolved within the payment memory.
type exceptions struct {
	byID map[string]*exception
	// listed is in the order of raising. It is compacted lazily, so it may hold some that are forgotten.
	listed []*exception
	// raised counts all exceptions that were ever raised.
	raised uint64
	// resolved is in the order of resolving.
	resolved []*exception
	// pending holds the exception.raised and exception.resolved events that follow from other events, until they are
	// recorded. A replay fills it again, so a crash between a cause and its event loses nothing.
	pending []events.Data
}

func (e *exceptions) enqueue(data events.Data) { e.pending = append(e.pending, data) }

// dequeue removes the oldest pending event about an exception, if there is one.
func (e *exceptions) dequeue(id string) {
	at := slices.IndexFunc(e.pending, func(data events.Data) bool {
		if raised, ok := data.(*events.ExceptionRaised); ok {
			return raised.ExceptionID == id
		}
		resolved, _ := data.(*events.ExceptionResolved)
		return resolved.ExceptionID == id
	})
	if at >= 0 {
		e.pending = dequeued(e.pending, at)
	}
}

// isKept is false for an exception that is forgotten, or whose id has been raised again.
func (e *exceptions) isKept(raised *exception) bool { return e.byID[raised.ExceptionID] == raised }

func (e *exceptions) isOpen(id string) bool { return e.byID[id] != nil && e.byID[id].resolved == nil }

// cancel resolves an exception without an operator, or keeps it from being raised if it has not been yet.
func (e *exceptions) cancel(id string) {
	if id != "" && e.byID[id] == nil {
		e.dequeue(id)
	}
	e.autoResolve(id)
}

// autoResolve has an exception resolved without an operator, if it is open.
func (e *exceptions) autoResolve(id string) {
	if e.isOpen(id) {
		e.enqueue(e.byID[id].resolution(events.Actor{}, ""))
	}
}

func (e *exceptions) applyRaised(raised *events.ExceptionRaised, now time.Time) {
	e.dequeue(raised.ExceptionID)
	e.raised++
	added := &exception{ExceptionRaised: raised, sequence: e.raised, raisedAt: now}
	e.byID[raised.ExceptionID] = added
	e.listed = append(e.listed, added)
}

// applyResolved reports whether the exception was open.
func (e *exceptions) applyResolved(resolved *events.ExceptionResolved, now time.Time) bool {
	e.dequeue(resolved.ExceptionID)
	found := e.byID[resolved.ExceptionID]
	if found == nil || found.resolved != nil {
		return false
	}
	found.resolved = resolved
	found.resolvedAt = now
	e.resolved = append(e.resolved, found)
	return true
}

// forget drops the exceptions that were resolved before a time.
func (e *exceptions) forget(before time.Time) {
	for len(e.resolved) > 0 && e.resolved[0].resolvedAt.Before(before) {
		if e.isKept(e.resolved[0]) {
			delete(e.byID, e.resolved[0].ExceptionID)
		}
		e.resolved[0] = nil
		e.resolved = e.resolved[1:]
	}
	if len(e.listed) > 2*len(e.byID) {
		e.listed = slices.DeleteFunc(e.listed, func(listed *exception) bool { return !e.isKept(listed) })
	}
}
