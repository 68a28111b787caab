package edge

import (
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

const (
	// MaxTenantCommands limits the commands of one kind that a gateway has in flight for one tenant. A tenant that
	// floods the gateway therefore queues here, and another tenant's command never has more than this many of that
	// tenant's ahead of it at the service.
	MaxTenantCommands = 512
	// slotTimeout is how long a command waits for one of those slots before it is refused.
	slotTimeout = time.Second
)

var errTenantBusy = api.CodeOverloaded.Problemf(
	"this tenant sends more than can be decided; retry shortly, with the same id if there is one")

// tenantLimiter enforces MaxTenantCommands. Its zero value is ready to use.
type tenantLimiter struct {
	semaphores sync.Map // from limiterKey to semaphore
}

type limiterKey struct{ tenant, command string }

// semaphore holds one element for each slot that is taken.
type semaphore chan struct{}

func (s semaphore) release() { <-s }

// acquire takes a slot, and returns the semaphore to release it to.
func (l *tenantLimiter) acquire(ctx context.Context, tenant, command string) (semaphore, error) {
	key := limiterKey{tenant, command}
	stored, found := l.semaphores.Load(key)
	if !found {
		stored, _ = l.semaphores.LoadOrStore(key, make(semaphore, MaxTenantCommands))
	}
	slots, _ := stored.(semaphore)

	// Nearly always a slot is free. Trying first spares the decision path a timer.
	select {
	case slots <- struct{}{}:
		return slots, nil
	default:
	}

	select {
	case slots <- struct{}{}:
		return slots, nil
	case <-time.After(slotTimeout):
		return nil, errTenantBusy
	case <-ctx.Done():
		return nil, errTenantBusy
	}
}
