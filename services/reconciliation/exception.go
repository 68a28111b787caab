package reconciliation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const maxNoteBytes = 10_000

// exception can be read outside the runner's lock, as a copy.
type exception struct {
	*events.ExceptionRaised
	// number is its place in the order of raising.
	number               uint64
	raisedAt, resolvedAt time.Time
	resolved             *events.ExceptionResolved
}

// exceptions holds those that are open, and those that were resolved within the payment memory.
type exceptions struct {
	byID map[string]*exception
	// listed is in the order of raising, and may hold some that are forgotten.
	listed   []*exception
	raised   uint64
	resolved []*exception // in the order of resolving
	// owed holds the events that follow from others, until they are recorded. So a crash between the two loses none.
	owed []events.Data
}

func (e *exceptions) owe(data events.Data) { e.owed = append(e.owed, data) }

func (e *exceptions) settle(id string) {
	at := slices.IndexFunc(e.owed, func(data events.Data) bool {
		if raised, ok := data.(*events.ExceptionRaised); ok {
			return raised.ExceptionID == id
		}
		cleared, _ := data.(*events.ExceptionResolved)
		return cleared.ExceptionID == id
	})
	if at >= 0 {
		copy(e.owed[1:], e.owed[:at]) // it is near the head
		e.owed[0], e.owed = nil, e.owed[1:]
	}
}

// clear has an exception resolve itself, if it is open.
func (e *exceptions) clear(id string) {
	if found := e.byID[id]; found != nil && found.resolved == nil {
		e.owe(found.resolution(events.Actor{}, ""))
	}
}

func (e *exception) resolution(by events.Actor, noteRef string) *events.ExceptionResolved {
	return &events.ExceptionResolved{
		ExceptionID: e.ExceptionID, TaskRef: events.TaskRef{Tenant: e.Tenant, TaskID: e.TaskID}, RunID: e.RunID, By: by, NoteRef: noteRef,
	}
}

func (e *exceptions) applyRaised(raised *events.ExceptionRaised, now time.Time) {
	e.settle(raised.ExceptionID)
	e.raised++
	added := &exception{ExceptionRaised: raised, number: e.raised, raisedAt: now}
	e.byID[raised.ExceptionID], e.listed = added, append(e.listed, added)
}

func (e *exceptions) applyResolved(resolved *events.ExceptionResolved, now time.Time) {
	e.settle(resolved.ExceptionID)
	if found := e.byID[resolved.ExceptionID]; found != nil && found.resolved == nil {
		found.resolved, found.resolvedAt, e.resolved = resolved, now, append(e.resolved, found)
	}
}

func (e *exceptions) forget(before time.Time) {
	for len(e.resolved) > 0 && e.resolved[0].resolvedAt.Before(before) {
		delete(e.byID, e.resolved[0].ExceptionID)
		e.resolved[0], e.resolved = nil, e.resolved[1:]
	}
	if len(e.listed) > 2*len(e.byID) {
		e.listed = slices.DeleteFunc(e.listed, func(listed *exception) bool { return e.byID[listed.ExceptionID] == nil })
	}
}

var reconcile = catalog.Need{Scope: scope.AdminReconcile}

// resolvable returns the exception that an operator would resolve with a note.
func (s *state) resolvable(keyID string, asked commands.ExceptionResolution, now time.Time) (*exception, error) {
	operator, err := s.Authorize(keyID, reconcile, now)
	switch found := s.exceptions.byID[asked.ExceptionID]; {
	case err != nil:
		return nil, err
	case strings.TrimSpace(asked.Note) == "" || len(asked.Note) > maxNoteBytes:
		return nil, api.CodeInvalid.Problemf("resolving an exception needs a note, of at most %d bytes", maxNoteBytes)
	case found == nil || !operator.Sees(found.Tenant):
		return nil, api.CodeNotFound.Problemf("this key can see no exception with this id")
	default:
		return found, nil
	}
}

// listExceptions gives the oldest first.
func (s *state) listExceptions(keyID string, filter commands.TaskPage, now time.Time) (api.List[exception], error) {
	tenant, err := s.SpendingOverseer(keyID, filter.Page.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(err, cursorErr, filter.CheckStatus(string(api.ExceptionOpen), string(api.ExceptionResolved))); err != nil {
		return api.List[exception]{}, err
	}
	return commands.PageOf(filter.Page, s.exceptions.listed, after, func(e *exception) uint64 { return e.number }, func(e *exception) bool {
		return policy.IsUnsetOr(tenant, e.Tenant) && policy.IsUnsetOr(filter.TaskID, e.TaskID) &&
			policy.IsUnsetOr(filter.Status, string(e.status())) && s.exceptions.byID[e.ExceptionID] != nil
	}, func(e *exception) exception { return *e }), nil
}

func (e *exception) status() api.ExceptionStatus {
	if e.resolved == nil {
		return api.ExceptionOpen
	}
	return api.ExceptionResolved
}
