package logkeys

import (
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestALogOnlyPassesToALaterKeyOfItsOwnFile(t *testing.T) {
	keysOf := func(history ...keyring.Key) *Keys { return testbed.Must(New(history)) }
	own, stale, thief := keysOf(keyring.Key{1}, keyring.Key{2}), keysOf(keyring.Key{1}), keysOf(keyring.Key{1}, keyring.Key{3})
	at := events.Checkpoint{Size: 7}
	genuine := testbed.Must(own.Handover(own.First, at))
	testbed.Check(t, own.Follow(own.First, genuine))

	redirected := testbed.Must(thief.Handover(own.First, at))
	redirected.VerifierKey = own.Newest
	for name, err := range map[string]error{
		"a handover to another's key":   own.Follow(own.First, testbed.Must(thief.Handover(own.First, at))),
		"a note that names another key": own.Follow(own.First, redirected),
		"no note for a key that's held": own.Follow(own.First, &events.CheckpointKeyReplaced{EarlierKey: own.First, VerifierKey: own.Newest}),
		"a return to the earlier key":   own.Follow(own.Newest, testbed.Must(events.ReplaceCheckpointKey(own.Signer(), own.Newest, own.First, at))),
		"a file without the new key":    stale.Follow(own.First, genuine),
	} {
		if err == nil {
			t.Errorf("%s is taken", name)
		}
	}
	if _, err := own.Open(own.Newest, testbed.Must(at.Sign(stale.Signer()))); err == nil {
		t.Error("the earlier key still signs after the handover")
	}
	if handovers := (events.Handovers{*genuine}); !handovers.Leads(own.First, own.Newest) || handovers.Leads(own.Newest, own.First) {
		t.Error("trust must pass to the new key, and not back")
	}
	if (events.Handovers{*redirected}).Leads(own.First, own.Newest) {
		t.Error("trust passes by an altered handover")
	}
}
