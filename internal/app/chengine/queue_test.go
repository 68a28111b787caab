package chengine

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodFromOneTenantLeavesTheOthersTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := make(chan struct{}, 1)
		flooding, other := newQueue(tenantLimits, shared), newQueue(tenantLimits, shared)
		var queries sync.WaitGroup
		for range tenantLimits.running + maxWaiting {
			queries.Go(func() { _ = flooding.run(t.Context(), func() { time.Sleep(tenantLimits.queryTime) }) })
		}
		synctest.Wait()
		if err := flooding.run(t.Context(), func() {}); !errors.Is(err, errQueueFull) {
			t.Errorf("one more gives %v", err)
		}
		start := time.Now()
		if err := other.run(t.Context(), func() {}); err != nil || time.Since(start) != tenantLimits.queryTime {
			t.Errorf("the other tenant waited %v: %v", time.Since(start), err)
		}
		queries.Wait()
		if took := time.Since(start); took > maxWait+tenantLimits.queryTime {
			t.Errorf("the flood went on for %v", took)
		}
	})
}

func TestAQuotaRunsOutAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(tenantLimits, nil)
		// used runs long queries for an hour, whenever they are admitted.
		used := func(ctx context.Context) (total time.Duration) {
			for end, refused := time.Now().Add(time.Hour), false; time.Now().Before(end); {
				err := q.run(ctx, func() { time.Sleep(10 * time.Second) })
				quota, usedUp := errors.AsType[quotaError](err)
				switch {
				case usedUp && refused:
					t.Fatal("refused again at the time that it was told")
				case usedUp:
					time.Sleep(quota.retryAfter)
				default:
					total += 10 * time.Second
				}
				refused = usedUp
			}
			return total
		}
		for hour, want := range []time.Duration{tenantLimits.quota + tenantLimits.hourlyQuota, tenantLimits.hourlyQuota} {
			if got := used(t.Context()); (got - want).Abs() > 10*time.Second {
				t.Errorf("in hour %d it had %v; want %v", hour, got, want)
			}
		}
	})
}
