package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func emptyState() *state { return newState(Settings{RetryWindow: time.Hour, MaxIntents: 1000}) }

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Authorization, emptyState, nil)
}

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	testbed.CheckLiveAgainstReplay(t, events.Authorization, testbed.StoredLog(t), emptyState, nil)
}

func TestTheLogIsReadUnderAnyCorrectionOfTheClock(t *testing.T) {
	testbed.CheckCorrections(t, events.Authorization, testbed.StoredLog(t), emptyState)
}
