package chengine

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneTenantsBacklogDelaysAnotherByOneQueryAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := make(chan struct{}, 1)
		flooding, other := newQueue(tenantLimits, shared), newQueue(tenantLimits, shared)
		var queries sync.WaitGroup
		for range tenantLimits.maxRunning + maxWaiting {
			queries.Go(func() { _ = flooding.run(t.Context(), func() { time.Sleep(tenantLimits.queryTimeout) }) })
		}
		synctest.Wait()
		if err := flooding.run(t.Context(), func() {}); !errors.Is(err, errQueueFull) {
			t.Errorf("a query beyond the queue's limit returned %v, want errQueueFull", err)
		}
		start := time.Now()
		if err := other.run(t.Context(), func() {}); err != nil || time.Since(start) != tenantLimits.queryTimeout {
			t.Errorf("the other tenant waited %v: %v", time.Since(start), err)
		}
		queries.Wait()
		if took := time.Since(start); took > maxWait+tenantLimits.queryTimeout {
			t.Errorf("the flood went on for %v", took)
		}
	})
}

func TestQuotaRunsOutAndRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(tenantLimits, nil)
		const queryDuration = 10 * time.Second
		// useForAnHour runs queries back to back, waits whenever it is told to, and returns the query time that it got.
		useForAnHour := func() (total time.Duration) {
			end := time.Now().Add(time.Hour)
			wasRefused := false
			for time.Now().Before(end) {
				err := q.run(t.Context(), func() { time.Sleep(queryDuration) })
				quota, refused := errors.AsType[quotaError](err)
				switch {
				case refused && wasRefused:
					t.Fatal("a query was refused again after waiting for retryAfter")
				case refused:
					time.Sleep(quota.retryAfter)
				default:
					total += queryDuration
				}
				wasRefused = refused
			}
			return total
		}
		for hour, want := range []time.Duration{tenantLimits.quotaBurst + tenantLimits.hourlyQuota, tenantLimits.hourlyQuota} {
			if got := useForAnHour(); (got - want).Abs() > queryDuration {
				t.Errorf("in hour %d the analyst got %v of query time, want %v", hour, got, want)
			}
		}
	})
}
