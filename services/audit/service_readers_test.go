package audit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

func TestOneTenantsReadsHoldUpOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readers tenantReaders
		request := func(lasts time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), lasts)
			t.Cleanup(cancel)
			return ctx
		}
		for range maxTenantReads {
			testbed.Check(t, readers.enter(request(time.Minute), "acme"))
		}
		testbed.Check(t, readers.enter(request(time.Second), "globex"))
		if readers.enter(request(time.Second), "acme") == nil {
			t.Error("one more read was let in")
		}
		testbed.Check(t, readers.enter(request(time.Hour), "acme")) // once the first have ended
	})
}
