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

func TestRegistryAtNeedsOnlyTheRegistrysOwnCommits(t *testing.T) {
	log := testbed.NewLog()
	s := newState(Settings{}, new(logkeys.Keys))
	for _, name := range []string{"a", "b"} {
		log.Apply("version: 1\ntenants: [{tenant_id: " + name + "}]")
		log.Append(events.Ledger, &events.RunClosed{Tenant: name})
		log.CreateKey(name, api.Grant{})
		log.Append(events.Ledger, &events.RunClosed{Tenant: name})
	}
	for _, commit := range log.Commits {
		testbed.Check(t, s.Observe(commit))
	}
	want := catalog.New()
	for _, commit := range log.Commits {
		testbed.Check(t, want.Observe(commit))
		registry, positions := s.registryAt(commit.Position)
		for _, position := range positions {
			change := log.Commits[position-1]
			if change.Writer() != events.Registry {
				t.Fatalf("the commit at %d is not the registry's", position)
			}
			testbed.Check(t, registry.Observe(change))
		}
		if registry.Version != want.Version {
			t.Errorf("at %d the commits %v give version %d, want %d", commit.Position, positions, registry.Version, want.Version)
		}
		if want.Version == s.Version && positions != nil {
			t.Errorf("at %d the current registry would do, but the commits %v are read", commit.Position, positions)
		}
	}
}

func TestLiveStateEqualsReplayedState(t *testing.T) {
	keys := testbed.Must(logkeys.New(keyring.History{{1}}))
	log := testbed.NewLog()
	live, replayed := newState(Settings{}, keys), newState(Settings{}, keys)
	freeze := func() *events.Commit { return log.Append(events.Registry, &events.FreezeSet{Revision: log.Revision()}) }
	const withWebhook = `{version: 1, webhooks: [{url: "https://example.com/hook", credential: hook, events: [freeze.set]}]}`
	testbed.Check(t, live.Observe(log.Apply(withWebhook)))
	for round := range 6 {
		testbed.Check(t, live.Observe(freeze()))
		delivery := live.deliveries.Ready()[0].Value.Delivery
		decided := []events.Data{live.Due(log.Now), &events.WebhookDelivered{Delivery: delivery}}
		if round%2 == 1 {
			decided[1] = &events.DeliveryFailed{Delivery: delivery}
		}
		for _, data := range decided {
			testbed.Check(t, live.Apply(events.Event{Time: log.Now, Data: data}))
		}
		// Another service's commit reaches the log after audit has applied its events, and before they are committed.
		testbed.Check(t, live.Observe(freeze()), live.Observe(log.Append(events.Audit, decided...)))
	}
	for _, commit := range log.Commits {
		testbed.Check(t, testbed.Fold(events.Audit, replayed, commit))
	}
	if !reflect.DeepEqual(live, replayed) {
		t.Errorf("the live state is\n%+v\nand the replayed state is\n%+v", live, replayed)
	}
}
