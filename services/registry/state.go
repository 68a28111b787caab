// Package registry owns the policy, the keys and the freezes. Each change of them is a registry version.
package registry

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// state is the catalog that every service keeps, but folded as each change is decided.
type state struct {
	*catalog.Catalog
	history history
	// bindings are those of the last policy that the root key applied.
	bindings policy.Bindings
}

func newState() *state { return &state{Catalog: catalog.New()} }

func (s *state) Apply(event events.Event) error {
	if err := s.Fold(event); err != nil {
		return err
	}
	if applied, ok := event.Data.(*events.PolicyApplied); ok && !applied.KeepsBindings {
		s.bindings = s.Policy.Document.Bindings()
	}
	return nil
}

func (s *state) Observe(commit *events.Commit) error { return s.history.observe(commit) }
func (*state) Due(time.Time) events.Data             { return nil }

// revision is the next version, as made by a key.
func (s *state) revision(by events.Actor) events.Revision {
	return events.Revision{Version: s.Version + 1, By: by}
}
