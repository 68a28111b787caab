// Package fair shares what is limited between tenants, so that one which has taken it all does not starve the others.
package fair

import "sync"

// Past a limit, a tenant that has less than one part in smallShare of it still gets more, until all have half as much again.
const smallShare = 20

// Count is how much each tenant has of something. The zero Count is empty.
type Count struct {
	total    int
	byTenant map[string]int
}

// Add changes what a tenant has.
func (c *Count) Add(tenant string, amount int) {
	if c.byTenant == nil {
		c.byTenant = map[string]int{}
	}
	c.total += amount
	if c.byTenant[tenant] += amount; c.byTenant[tenant] == 0 {
		delete(c.byTenant, tenant)
	}
}

// Total is what all have.
func (c *Count) Total() int { return c.total }

// Admits reports whether a tenant may have one more.
func (c *Count) Admits(tenant string, limit int) bool { return c.admits(tenant, 1, limit) }

func (c *Count) admits(tenant string, amount, limit int) bool {
	return c.total+amount <= limit || (c.byTenant[tenant]+amount <= max(limit/smallShare, 1) && c.total+amount <= limit+limit/2)
}

// Pool is a Count of what requests hold while they are worked on. It is safe for concurrent use.
type Pool struct {
	Limit int

	mu   sync.Mutex
	held Count
}

// Take never waits. What it has granted must be given back.
func (p *Pool) Take(tenant string, amount int) (granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if granted = p.held.admits(tenant, amount, p.Limit); granted {
		p.held.Add(tenant, amount)
	}
	return granted
}

// Give returns what was taken.
func (p *Pool) Give(tenant string, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held.Add(tenant, -amount)
}
