package registry

import (
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Registry, newState, nil)
}
