package edge

import (
	"context"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestATenantAtItsLimitHoldsUpOnlyItself(t *testing.T) {
	noWait, cancel := context.WithCancel(t.Context())
	cancel()
	var limiter tenantLimiter
	var slots semaphore
	for range MaxTenantCommands {
		slots = testbed.Must(limiter.acquire(noWait, "acme", "decide"))
	}
	for key, wantRefused := range map[limiterKey]bool{{"acme", "decide"}: true, {"acme", "complete"}: false, {"other", "decide"}: false} {
		if _, err := limiter.acquire(noWait, key.tenant, key.command); HasCode(err, api.CodeOverloaded) != wantRefused {
			t.Errorf("%v: %v", key, err)
		}
	}
	slots.release()
	if _, err := limiter.acquire(noWait, "acme", "decide"); err != nil {
		t.Errorf("after a release: %v", err)
	}
}
