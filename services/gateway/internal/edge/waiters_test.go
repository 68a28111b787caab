package edge

import (
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
)

func wasWoken(w *waiter) bool {
	select {
	case <-w.woken:
		return true
	default:
		return false
	}
}

func TestANoticeWakesOnlyItsOwnWaiters(t *testing.T) {
	key := func(keyID, intentID, taskID string) events.IntentKey {
		return events.IntentKey{KeyID: keyID, IntentID: intentID, TaskID: taskID}
	}
	for _, test := range []struct {
		name            string
		waiting, notice events.IntentKey
		want            bool
	}{
		{"the same intent", key("k", "i", ""), key("k", "i", ""), true},
		{"another intent", key("k", "i", ""), key("k", "other", ""), false},
		{"another key's intent of that id", key("k", "i", ""), key("other", "i", ""), false},
		{"a purchase, for another of its task's spenders", key("other", "i", "t"), key("k", "i", "t"), true},
		{"a purchase, for its key without its task", key("k", "i", ""), key("k", "i", "t"), true},
		{"another task's purchase", key("k", "i", "other"), key("k", "i", "t"), false},
	} {
		ws := newWaiters()
		w := ws.add(test.waiting)
		ws.wakeReady(test.notice)
		if got := wasWoken(w); got != test.want {
			t.Errorf("%s: woken is %t", test.name, got)
		}
		ws.remove(w)
		if len(ws.byIntent) != 0 {
			t.Errorf("%s: the index keeps %v", test.name, ws.byIntent)
		}
	}
}

func TestARegistryChangeWakesOnlyThoseItAffects(t *testing.T) {
	const rules = "version: 1\ntenants: [{tenant_id: acme}, {tenant_id: other}]"
	freeze := func(tenant string) func(*testbed.Log) *events.Commit {
		return func(log *testbed.Log) *events.Commit {
			target := api.FreezeTarget{Tenant: tenant}
			set := &events.FreezeSet{Revision: log.Revision(), FreezeID: "f", FreezeTarget: target, VoidsTenantOnly: true}
			return log.Append(events.Registry, set)
		}
	}
	for _, test := range []struct {
		name   string
		change func(*testbed.Log) *events.Commit
		want   bool
	}{
		{"a new policy", func(log *testbed.Log) *events.Commit { return log.Apply(rules) }, true},
		{"a freeze of its tenant", freeze("acme"), true},
		{"a freeze of another tenant", freeze("other"), false},
		{"a new key", func(log *testbed.Log) *events.Commit { return log.CreateKey("new", api.Grant{Tenant: "acme"}) }, false},
	} {
		log, registry := testbed.NewLog(), catalog.New()
		testbed.Check(t, registry.Observe(log.Apply(rules)), registry.Observe(log.CreateKey("k", api.Grant{Tenant: "acme"})))
		judgedBy := registry.Version
		ws := newWaiters()
		waiting := ws.add(events.IntentKey{KeyID: "k", IntentID: "waiting"})
		asking := ws.add(events.IntentKey{KeyID: "k", IntentID: "asking"})
		ws.watch(waiting, judgedBy, registry)

		testbed.Check(t, registry.Observe(test.change(log)))
		ws.wakeStale(registry)
		if wasWoken(waiting) != test.want || wasWoken(asking) {
			t.Errorf("%s: the wrong waiters are woken", test.name)
		}
		ws.watch(asking, judgedBy, registry)
		if wasWoken(asking) != test.want {
			t.Errorf("%s: a change during a question is handled otherwise", test.name)
		}
	}
}
