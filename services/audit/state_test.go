package audit

import (
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/logkeys"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheRegistryAtEachPositionComesFromItsOwnCommitsAlone(t *testing.T) {
	log, s, replayed := testbed.NewLog(), newState(Settings{}, new(logkeys.Keys)), catalog.New()
	for _, name := range []string{"a", "b"} {
		log.Apply("version: 1\ntenants: [{tenant_id: " + name + "}]")
		log.Append(events.Ledger, &events.RunClosed{Tenant: name})
		log.CreateKey(name, api.Grant{})
		log.Append(events.Ledger, &events.RunClosed{Tenant: name})
	}
	for _, commit := range log.Commits {
		testbed.Check(t, s.Observe(commit))
	}
	for _, commit := range log.Commits {
		registry, changes := s.registryAt(commit.Position)
		for _, position := range changes {
			if change := log.Commits[position-1]; change.Writer() == events.Registry {
				testbed.Check(t, registry.Observe(change))
			} else {
				t.Errorf("position %d is no change of the registry", position)
			}
		}
		if testbed.Check(t, replayed.Observe(commit)); registry.Version != replayed.Version || (replayed.Version == s.Version && changes != nil) {
			t.Errorf("at %d it is version %d, from the commits %v, want %d", commit.Position, registry.Version, changes, replayed.Version)
		}
	}
}
