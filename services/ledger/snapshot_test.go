package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Ledger, func() *state {
		return newState(Settings{RetryWindow: time.Hour, RunIdle: time.Hour, PaymentMemory: time.Hour})
	}, nil)
}
