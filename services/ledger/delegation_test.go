package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// delegate gives the key k a sub-agent with a cap of one dollar, and returns a call of the tool fixed by it.
func (f *fixture) delegate(keyID string, ttl time.Duration) events.Call {
	f.read(f.Append(events.Registry, &events.KeyCreated{
		Revision: f.Revision(), KeyID: keyID, SecretSHA256: keyID, ExpiresAt: f.Now.Add(ttl),
		Grant:      api.Grant{Tenant: "acme", Agent: "helper", RunID: "run"},
		Delegation: api.Delegation{ParentKeyID: "k", MaxCostUSD: new(api.Dollar)},
	}))
	call := f.Key(keyID).BaseCall()
	call.Tool = "fixed"
	return *call
}

func TestADenialByACapSaysThatItCannotBeRaised(t *testing.T) {
	f := newFixture(t, "")
	call := f.delegate("child", time.Hour)
	f.expect(call, "")
	f.expect(call, "child:max_cost_usd")
	if message := f.refusal().Message; !strings.Contains(message, "cannot be raised") || strings.Contains(message, "operator") {
		t.Error(message)
	}
}

func TestACapIsForgottenAfterItsKeyAndItsCostIsNot(t *testing.T) {
	f := newFixture(t, "{name: daily, per: [key], window: 24h, max_cost_usd: 10}")
	expectCaps := func(want int) {
		t.Helper()
		f.expect(tool("free"), "") // the ledger forgets as it reads the log
		for range 2 {
			keys, timers, counts := len(f.delegations.keys), f.delegations.timers.Len(), len(f.shared)-1
			if keys != want || timers != want || counts != want {
				t.Fatalf("the ledger has %d delegated keys, %d timers and %d counts of caps; want %d of each", keys, timers, counts, want)
			}
			f.restart()
		}
	}
	expired := f.expect(f.delegate("expires", time.Minute), "")
	f.expect(f.delegate("revoked", 48*time.Hour), "")
	f.wait(endedKeyGrace)
	expectCaps(2)

	f.read(f.Append(events.Registry, &events.KeyRevoked{Revision: f.Revision(), KeyID: "revoked"}))
	f.wait(2 * time.Minute)
	expectCaps(1)
	f.wait(endedKeyGrace)
	expectCaps(0)
	f.expectBudget("daily", "0 2 8")

	// A correction still reaches the parent's limit, and does not bring the cap back.
	if err := f.correctTo(expired, 3); err != nil {
		t.Fatal(err)
	}
	expectCaps(0)
	f.expectBudget("daily", "0 4 6")
}
