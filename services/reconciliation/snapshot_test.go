package reconciliation

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Reconciliation, func() *state { return newState(Settings{PaymentMemory: time.Hour}) }, nil)
}
