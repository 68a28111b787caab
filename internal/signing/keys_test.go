package signing

import (
	"slices"
	"testing"

	"github.com/remit-gateway/remit/events"
)

func TestRetireAllYieldsOneEventForEachKeyThatWasGood(t *testing.T) {
	var keys Keys
	for _, id := range []string{"a", "b", "c"} {
		keys.Observe(&events.SigningKeyCreated{KeyID: id})
	}
	keys.Observe(&events.SigningKeyRetired{KeyID: "b"})
	keys.RetireAll()
	if keys.Current() != nil || keys.Find("a") != nil || len(keys.JWKS().Keys) > 0 {
		t.Fatal("a key is still good before its retirement is recorded")
	}
	keys.Observe(&events.SigningKeyCreated{KeyID: "d"})
	var recorded []string
	for due := keys.Due(); due != nil; due = keys.Due() {
		retired, _ := due.(*events.SigningKeyRetired)
		keys.Apply(retired)
		recorded = append(recorded, retired.KeyID)
	}
	if !slices.Equal(recorded, []string{"a", "c"}) || keys.Current().KeyID != "d" {
		t.Errorf("recorded %v, and the current key is %v", recorded, keys.Current())
	}
}
