package fair

import (
	"context"
	"sync"
	"time"
)

// KeysPerTenant is a tenant's allowance as a multiple of a key's. One key therefore cannot use up its tenant's
// allowance, and creating more keys gains little.
const KeysPerTenant = 4

// Allowance is a rate limiter with a token bucket for each key and for each tenant. It is safe for concurrent use.
type Allowance struct {
	perSecond, burst float64

	mu      sync.Mutex
	tenants map[string]*tenantBuckets
}

type tenantBuckets struct {
	bucket
	// keys omits a key whose bucket was full when it was last used.
	keys map[string]*bucket
	// settled is closed when a reservation ends. It is nil if nobody is waiting for that.
	settled chan struct{}
}

type bucket struct {
	// spent is the amount used, as of the last refill (at). reserved is set aside, and will be spent or given back.
	spent, reserved float64
	at              time.Time
}

// NewAllowance gives each key a rate, and a burst of that rate for the given duration.
func NewAllowance(perSecond int, burst time.Duration) *Allowance {
	return &Allowance{perSecond: float64(perSecond), burst: float64(perSecond) * burst.Seconds(), tenants: map[string]*tenantBuckets{}}
}

// Take spends an amount if the key and its tenant have it.
func (a *Allowance) Take(tenant, keyID string, amount int) (granted bool) {
	settle, _ := a.tryReserve(tenant, keyID, float64(amount))
	if settle != nil {
		settle(true)
	}
	return settle != nil
}

// Reserve sets an amount aside for work that may turn out not to count. Call settle once, to say whether it was spent.
// If only other reservations are in the way, Reserve waits for them. It returns nil if too much has been spent, or if
// the context ends.
func (a *Allowance) Reserve(ctx context.Context, tenant, keyID string, amount int) (settle func(spent bool)) {
	for {
		settle, retry := a.tryReserve(tenant, keyID, float64(amount))
		if retry == nil {
			return settle
		}
		select {
		case <-retry:
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *Allowance) tryReserve(tenant, keyID string, amount float64) (settle func(spent bool), retry <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := a.tenants[tenant]
	if all == nil {
		all = &tenantBuckets{keys: map[string]*bucket{}}
		a.tenants[tenant] = all
	}
	own := all.keys[keyID]
	if own == nil {
		own = new(bucket)
	}
	a.refill(all, own)
	needed := min(amount, a.burst) // a full bucket pays for any amount, and then owes the rest
	ownLeft, allLeft := a.burst-own.spent-needed, KeysPerTenant*a.burst-all.spent-needed
	if ownLeft < 0 || allLeft < 0 {
		return nil, nil
	}
	if ownLeft < own.reserved || allLeft < all.reserved {
		if all.settled == nil {
			all.settled = make(chan struct{})
		}
		return nil, all.settled
	}
	all.keys[keyID] = own
	own.reserved += amount
	all.reserved += amount
	return func(spent bool) { a.settle(all, keyID, amount, spent) }, nil
}

func (a *Allowance) settle(all *tenantBuckets, keyID string, amount float64, spent bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	own := all.keys[keyID]
	a.refill(all, own)
	for _, b := range []*bucket{own, &all.bucket} {
		b.reserved -= amount
		if spent {
			b.spent += amount
		}
	}
	if own.spent == 0 && own.reserved == 0 {
		delete(all.keys, keyID)
	}
	if all.settled != nil {
		close(all.settled)
		all.settled = nil
	}
}

// refill uses the monotonic clock, so that setting the time neither fills a bucket nor stops it from filling.
func (a *Allowance) refill(all *tenantBuckets, own *bucket) {
	now := time.Now()
	own.spent = max(own.spent-a.perSecond*now.Sub(own.at).Seconds(), 0)
	all.spent = max(all.spent-KeysPerTenant*a.perSecond*now.Sub(all.at).Seconds(), 0)
	own.at, all.at = now, now
}
