package registry

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// state is the same catalog that every service keeps. The registry folds each change as soon as it is decided, so that
// the next command sees it.
type state struct {
	*catalog.Catalog
	history history
	// bindings are those of the last policy that the root key applied. A policy that another key applies may use only
	// these destinations; see bind.go.
	bindings    policy.Bindings
	pastEntries pastEntries
	notices     notices
	delegations delegationQuotas
}

func newState() *state {
	return &state{Catalog: catalog.New(), pastEntries: pastEntries{}, delegations: newDelegationQuotas()}
}

// Apply folds one of the registry's own events.
func (s *state) Apply(event events.Event) error {
	previous := s.Policy
	if err := s.Fold(event); err != nil {
		return err
	}
	switch data := event.Data.(type) {
	case *events.PolicyApplied:
		if !data.KeepsBindings {
			s.bindings = s.Policy.Document.Bindings()
		}
		changes := observeChanges(previous.Document.Observe, s.Policy.Document.Observe, event.Time)
		s.pastEntries.fold(changes, data, event.Time)
		s.notices.schedule(changes, data.By, event.Time)
	case *events.KeyCreated:
		if key := s.Key(data.KeyID); key.IsDelegated() {
			s.countDelegation(key, event.Time)
		}
	case *events.ObserveEnding:
		s.notices.remove(data.Observe, endsSoon)
	case *events.ObserveEnded:
		if data.Early {
			s.notices.remove(data.Observe, endedEarly)
		} else {
			s.notices.remove(data.Observe, endsSoon, endedOnTime)
		}
	}
	return nil
}

// Observe notes the log positions of policies, which are not known until they have been committed.
func (s *state) Observe(commit *events.Commit) error { return s.history.observe(commit) }

// Due returns the next event about the end of an entry under observe, or nil.
func (s *state) Due(now time.Time) events.Data { return s.notices.due(now) }

// revision returns the next registry version, attributed to an actor.
func (s *state) revision(by events.Actor) events.Revision {
	return events.Revision{Version: s.Version + 1, By: by}
}
