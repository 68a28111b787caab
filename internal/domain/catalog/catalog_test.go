package catalog_test

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

var noon = time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC)

func fold(t *testing.T, c *catalog.Catalog, data events.Data) {
	t.Helper()
	if err := c.Fold(events.Event{Time: noon, Data: data}); err != nil {
		t.Fatal(err)
	}
}

func nextRevision(c *catalog.Catalog, by string) events.Revision {
	return events.Revision{Version: c.Version + 1, By: events.Actor{KeyID: by}}
}

func TestAFreezeVoidsOnlyTheJudgementsThatItCanReach(t *testing.T) {
	revision, acme := events.Revision{Version: 3}, api.FreezeTarget{Tenant: "acme"}
	for name, test := range map[string]struct {
		change      events.Data
		voidsGlobex bool
	}{
		"in one tenant":          {&events.FreezeSet{Revision: revision, FreezeTarget: acme, VoidsTenantOnly: true}, false},
		"lifted in one tenant":   {&events.FreezeLifted{Revision: revision, Tenant: "acme", VoidsTenantOnly: true}, false},
		"in all tenants":         {&events.FreezeSet{Revision: revision, FreezeTarget: api.FreezeTarget{Tool: "t"}}, true},
		"in an older log":        {&events.FreezeSet{Revision: revision, FreezeTarget: acme}, true},
		"lifted in an older log": {&events.FreezeLifted{Revision: revision, Tenant: "acme"}, true},
	} {
		c := catalog.New()
		for _, tenant := range []string{"acme", "globex"} {
			fold(t, c, &events.KeyCreated{Revision: nextRevision(c, ""), KeyID: tenant, Grant: api.Grant{Tenant: tenant}})
		}
		before := c.Clone()
		fold(t, c, test.change)
		judged := func(keyID string, version uint64) *events.Call {
			return &events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: keyID}}, RegistryVersion: version}
		}
		if !c.Voids(judged("acme", 2)) || c.Voids(judged("acme", 3)) || before.Voids(judged("acme", 2)) {
			t.Errorf("a freeze %s must void the tenant's earlier judgements, and no later one, and leave a clone alone", name)
		}
		if voids := c.Voids(judged("globex", 2)); voids != test.voidsGlobex {
			t.Errorf("a freeze %s voids another tenant's judgement: %t", name, voids)
		}
	}
}

func TestAVersionClaimedForAnotherAgentIsIgnored(t *testing.T) {
	for _, test := range []struct{ stated, claimed, want string }{
		{"", "x", "x@2"}, {"a", "a", "a@2"}, {"a", "", "a@2"}, {"a", "x", "a@"}, {"a@1", "a", "a@1"},
	} {
		key := &catalog.Key{KeyCreated: &events.KeyCreated{Grant: api.Grant{Agent: test.stated}}}
		call := catalog.Snapshot{}.Call(key, &api.Intent{Agent: api.Agent{ID: test.claimed, Version: "2"}}, events.Metering{})
		if got := call.Agent + "@" + call.AgentVersion; got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
