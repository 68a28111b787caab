package audit

import (
	"reflect"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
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

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	keys := testbed.Must(logkeys.New(keyring.History{{1}}))
	log, live, replayed := testbed.NewLog(), newState(Settings{}, keys), newState(Settings{}, keys)
	freeze := func() *events.Commit { return log.Append(events.Registry, &events.FreezeSet{Revision: log.Revision()}) }
	testbed.Check(t, live.Observe(log.Apply(`{version: 1, webhooks: [{url: "https://example.com/hook", credential: hook, events: [freeze.set]}]}`)))
	for round := range 6 {
		testbed.Check(t, live.Observe(freeze()))
		delivery := live.owed.Heads()[0].Value.Delivery
		decided := []events.Data{live.Due(log.Now), &events.WebhookDelivered{Delivery: delivery}}
		if round%2 == 1 {
			decided[1] = &events.DeliveryFailed{Delivery: delivery}
		}
		for _, data := range decided {
			testbed.Check(t, live.Apply(events.Event{Time: log.Now, Data: data}))
		}
		testbed.Check(t, live.Observe(freeze()), live.Observe(log.Append(events.Audit, decided...))) // the freeze overtakes them
	}
	for _, commit := range log.Commits {
		testbed.Check(t, testbed.Fold(events.Audit, replayed, commit))
	}
	if !reflect.DeepEqual(live, replayed) {
		t.Errorf("live it is\n%+v\nand replayed\n%+v", live, replayed)
	}
}
