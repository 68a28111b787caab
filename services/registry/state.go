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
	bindings policy.Bindings
}

func newState() *state { return &state{Catalog: catalog.New()} }

// Apply folds one of the registry's own events.
func (s *state) Apply(event events.Event) error {
	if err := s.Fold(event); err != nil {
		return err
	}
	if applied, ok := event.Data.(*events.PolicyApplied); ok && !applied.KeepsBindings {
		s.bindings = s.Policy.Document.Bindings()
	}
	return nil
}

// Observe notes the log positions of policies, which are not known until they have been committed.
func (s *state) Observe(commit *events.Commit) error { return s.history.observe(commit) }

// Due returns nil, since the registry has no timers and reacts to no other service.
func (*state) Due(time.Time) events.Data { return nil }

// revision returns the next registry version, attributed to an actor.
func (s *state) revision(by events.Actor) events.Revision {
	return events.Revision{Version: s.Version + 1, By: by}
}
