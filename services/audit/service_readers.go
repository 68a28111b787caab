package audit

import (
	"context"
	"sync"

	"github.com/remit-gateway/remit/api"
)

// maxTenantReads is how many of one tenant's requests read from ClickHouse at once. Keys without a tenant count as one.
const maxTenantReads = 4

// tenantReaders keeps one tenant's reports and trails from taking every connection to ClickHouse.
type tenantReaders struct{ byTenant sync.Map }

// enter waits for a tenant's turn, which lasts until the request's context ends.
func (t *tenantReaders) enter(request context.Context, tenant string) error {
	stored, _ := t.byTenant.LoadOrStore(tenant, make(chan struct{}, maxTenantReads))
	reading, _ := stored.(chan struct{})
	select {
	case reading <- struct{}{}:
		context.AfterFunc(request, func() { <-reading })
		return nil
	case <-request.Done():
		return api.CodeOverloaded.Problemf("this tenant has too many reads of ClickHouse under way; retry shortly")
	}
}
