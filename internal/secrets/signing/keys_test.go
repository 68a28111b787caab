package signing

import (
	"slices"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

func TestALossYieldsOneEventForEachKeyThatWasGood(t *testing.T) {
	var keys Keys
	for _, id := range []string{"a", "b", "c"} {
		keys.Observe(&events.SigningKeyCreated{KeyID: id})
	}
	keys.Observe(&events.SigningKeyRetired{KeyID: "b"})
	keys.Observe(&events.LogRecovered{LogIsWhole: true, Streams: []string{payloads.Stream}})
	if len(keys.Valid()) != 2 || keys.Due() != nil {
		t.Fatal("a loss of payloads alone retires a key")
	}
	keys.Observe(&events.LogRecovered{})
	if keys.Current() != nil || !keys.IsRetired("a") || len(keys.JWKS().Keys) > 0 {
		t.Fatal("a key is still good before its retirement is recorded")
	}
	keys.Observe(&events.SigningKeyCreated{KeyID: "d"})
	var recorded []string
	for due := keys.Due(); due != nil; due = keys.Due() {
		retired, _ := due.(*events.SigningKeyRetired)
		keys.Apply(retired)
		recorded = append(recorded, retired.KeyID)
	}
	if !slices.Equal(recorded, []string{"c", "a"}) || keys.Current().KeyID != "d" {
		t.Errorf("recorded %v, and the current key is %v", recorded, keys.Current())
	}
}
