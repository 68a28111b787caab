package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func emptyState() *state {
	return newState(Settings{RetryWindow: time.Hour, RunIdle: time.Hour, PaymentMemory: time.Hour})
}

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Ledger, emptyState, nil)
}

func TestTheLiveStateIsTheReplayedOne(t *testing.T) {
	testbed.CheckLiveAgainstReplay(t, events.Ledger, testbed.StoredLog(t), emptyState, nil)
}

func TestTheLogIsReadUnderAnyCorrectionOfTheClock(t *testing.T) {
	testbed.CheckCorrections(t, events.Ledger, testbed.StoredLog(t), emptyState)
}
