package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestAStoredObjectKeepsItsFirstOwnerAndOnlyResponsesAreForgotten(t *testing.T) {
	stored, now := newStoredObjects(), time.Now()
	of := func(tenant string) *events.Call {
		return &events.Call{CallRef: events.CallRef{Tenant: tenant}, Model: "m"}
	}
	stored.add(of("acme"), []events.StoredObject{{Digest: "file", Lasting: true}, {Digest: "old", Tokens: 7}}, now)
	stored.add(of("globex"), []events.StoredObject{{Digest: "file", Lasting: true}}, now)
	own, other := stored.owner("old", "acme"), stored.owner("old", "globex")
	if own.Tokens != 7 || other != (commands.StoredOwner{Foreign: true}) {
		t.Errorf("its tenant is told %+v, and another %+v", own, other)
	}
	later := now.Add(StoredResponseLifetime + time.Second)
	stored.add(of("acme"), []events.StoredObject{{Digest: "new"}, {Digest: "another file", Lasting: true}}, later)
	got := fmt.Sprint(stored.owner("file", "acme").Own, stored.owner("old", "acme").Own, stored.owner("new", "acme").Own)
	if got != "true false true" {
		t.Errorf("the file, the old response and the new one are owned: %s", got)
	}
}
