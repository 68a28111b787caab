package issuer

import (
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// withoutPointerKeys is a state as it can be compared, since no two have the same pointers as keys.
func withoutPointerKeys(s *state) any {
	rest, lapsing := *s, map[string]bool{}
	for t := range s.lapsing {
		lapsing[t.Nonce] = s.tokens[t.Nonce] == t
	}
	rest.lapsing = nil
	return []any{rest, lapsing}
}

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Issuer, newState, withoutPointerKeys)
}

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	testbed.CheckLiveAgainstReplay(t, events.Issuer, testbed.StoredLog(t), newState, withoutPointerKeys)
}

func TestTheLogIsReadUnderAnyCorrectionOfTheClock(t *testing.T) {
	testbed.CheckCorrections(t, events.Issuer, testbed.StoredLog(t), newState)
}
