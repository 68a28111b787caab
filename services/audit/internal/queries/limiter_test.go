package queries

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

func TestATenantAtItsLimitDoesNotBlockOtherTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter TenantLimiter
		request := func(duration time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), duration)
			t.Cleanup(cancel)
			return ctx
		}
		for range maxTenantReads {
			testbed.Check(t, limiter.Acquire(request(time.Minute), "acme"))
		}
		testbed.Check(t, limiter.Acquire(request(time.Second), "globex"))
		if limiter.Acquire(request(time.Second), "acme") == nil {
			t.Error("a read above the limit was admitted")
		}
		testbed.Check(t, limiter.Acquire(request(time.Hour), "acme")) // This waits until the first requests have ended.
	})
}
