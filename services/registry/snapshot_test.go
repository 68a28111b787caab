package registry

import (
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Registry, newState, nil)
}

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	testbed.CheckLiveAgainstReplay(t, events.Registry, testbed.StoredLog(t), newState, nil)
}

func TestTheLogIsReadUnderAnyCorrectionOfTheClock(t *testing.T) {
	testbed.CheckCorrections(t, events.Registry, testbed.StoredLog(t), newState)
}
