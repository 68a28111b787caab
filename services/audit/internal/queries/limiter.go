package queries

import (
	"context"
	"sync"

	"github.com/remit-gateway/remit/api"
)

// maxTenantReads limits how many of one tenant's requests read from ClickHouse at once. All keys that belong to no tenant
// share one such limit.
const maxTenantReads = 4

// TenantLimiter keeps one tenant's reports and trails from taking every connection to ClickHouse. The zero value is
// ready to use.
type TenantLimiter struct {
	// semaphores maps each tenant to a chan struct{} of capacity maxTenantReads.
	semaphores sync.Map
}

// Acquire waits for one of a tenant's slots, and fails if the request's context ends first. The slot is released when
// that context ends.
func (l *TenantLimiter) Acquire(request context.Context, tenant string) error {
	stored, _ := l.semaphores.LoadOrStore(tenant, make(chan struct{}, maxTenantReads))
	semaphore, _ := stored.(chan struct{})
	select {
	case semaphore <- struct{}{}:
		context.AfterFunc(request, func() { <-semaphore })
		return nil
	case <-request.Done():
		return api.CodeOverloaded.Problemf("this tenant has too many reads of ClickHouse under way; retry shortly")
	}
}
