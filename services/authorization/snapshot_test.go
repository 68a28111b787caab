package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Authorization, func() *state { return newState(Settings{RetryWindow: time.Hour, MaxIntents: 1000}) }, nil)
}
