// Package fair divides limited resources between tenants, so that one tenant cannot starve the others. It has counts
// for the services' queues (Count and Pool), rate limits (Allowance), and the process's memory budget (Memory).
package fair

import "sync"

// Some capacity is reserved for small tenants. When a limit is full, a tenant that uses no more than 1/smallShare of it
// is still admitted, up to 150% of the limit in total.
const smallShare = 20

// Count tracks how much of a resource each tenant uses. The zero Count is empty.
type Count struct {
	total    int
	byTenant map[string]int
}

// Add changes a tenant's use. The amount may be negative.
func (c *Count) Add(tenant string, amount int) {
	if c.byTenant == nil {
		c.byTenant = map[string]int{}
	}
	c.total += amount
	c.byTenant[tenant] += amount
	if c.byTenant[tenant] == 0 {
		delete(c.byTenant, tenant)
	}
}

// Total returns the use of all tenants together.
func (c *Count) Total() int { return c.total }

// Admits reports whether a tenant may have one more.
func (c *Count) Admits(tenant string, limit int) bool { return c.admits(tenant, 1, limit) }

func (c *Count) admits(tenant string, amount, limit int) bool {
	if c.total+amount <= limit {
		return true
	}
	isSmall := c.byTenant[tenant]+amount <= max(limit/smallShare, 1)
	return isSmall && c.total+amount <= limit+limit/2
}

// Pool is a Count with a limit, for what requests hold while they are in progress. It is safe for concurrent use.
type Pool struct {
	Limit int

	mu   sync.Mutex
	held Count
}

// Take grants an amount if the limit allows it, and never waits. The caller must Release what was granted.
func (p *Pool) Take(tenant string, amount int) (granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	granted = p.held.admits(tenant, amount, p.Limit)
	if granted {
		p.held.Add(tenant, amount)
	}
	return granted
}

// Release gives back what Take granted.
func (p *Pool) Release(tenant string, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held.Add(tenant, -amount)
}
