package reconciliation

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func emptyState() *state { return newState(Settings{PaymentMemory: time.Hour}) }

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Reconciliation, emptyState, nil)
}

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	testbed.CheckLiveAgainstReplay(t, events.Reconciliation, testbed.StoredLog(t), emptyState, nil)
}

func TestTheLogIsReadUnderAnyCorrectionOfTheClock(t *testing.T) {
	testbed.CheckCorrections(t, events.Reconciliation, testbed.StoredLog(t), emptyState)
}
