package fair

import (
	"container/list"
	"context"
	"math"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Stage says what memory is wanted for.
type Stage int

// A tenant may hold up to three times the memory that would remain free. One tenant therefore never takes the whole
// budget, and tenants that compete end up with equal parts.
const (
	// Reading is for a body that has not been parsed yet. Such bodies share a quarter of the budget, by the same rule,
	// so that they cannot take the memory needed to parse them.
	Reading Stage = iota
	// Working is for everything else. Once it is granted, no part of the claim counts as Reading any more.
	Working
	// Small is for small requests. A tenant may hold up to four times the free memory for these, so that its large
	// requests do not keep out its completions and freezes.
	Small
)

const (
	// MaxWait is how long a request waits for memory.
	MaxWait = 5 * time.Second
	// smallClaim is the size up to which a claim counts as Small, whatever its stage.
	smallClaim = 128 << 10
	// A Sessions share may hold 1/16 as much as a tenant's share, and a Keyless share 1/64.
	sessionsDivisor, keylessDivisor = 16, 64
)

// The errors of a claim that cannot grow.
var (
	ErrNoMemory  = api.CodeOverloaded.Problemf("requests like this one already take all the memory that they may; retry shortly, with the same id if there is one")
	ErrNeverFits = api.CodeTooLarge.Problemf("this needs more memory than request_memory_mib allows one request; send less at a time")
)

// Memory is a budget of bytes for requests that are under way. It is safe for concurrent use.
type Memory struct {
	limit int

	mu sync.Mutex
	// reading is a part of held.
	held, reading Count
	// queues holds the waiters of each share and stage, oldest first.
	queues map[queueKey]*list.List
}

// Share is the account that a claim's memory is counted under.
type Share struct {
	name    string
	divisor int
}

// Tenant is a tenant's share.
func Tenant(name string) Share { return Share{name, 1} }

// Sessions is a tenant's smaller share for memory that outlives a request.
func Sessions(tenant string) Share { return Share{"sessions " + tenant, sessionsDivisor} }

// Keyless is a small share for the callers of one interface who have no valid key.
func Keyless(iface string) Share { return Share{"? " + iface, keylessDivisor} } // no tenant's name has a space

type queueKey struct {
	Share
	stage Stage
}

type waiter struct {
	claim   *Claim
	bytes   int
	granted chan struct{}
}

// NewMemory returns a budget of so many bytes.
func NewMemory(limit int) *Memory { return &Memory{limit: limit, queues: map[queueKey]*list.List{}} }

// Limit returns the size of the budget.
func (m *Memory) Limit() int { return m.limit }

// Held is what all claims have.
func (m *Memory) Held() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held.total
}

// Claim is the memory of one request or connection.
type Claim struct {
	memory *Memory
	share  Share
	// The bytes count against the budget while users is above 0.
	bytes, users int
	// reading is a part of bytes.
	reading int
}

// Sibling returns a new, empty claim on the same budget.
func (c *Claim) Sibling(share Share) *Claim { return c.memory.Claim(share) }

// Claim returns an empty claim, which the caller must release.
func (m *Memory) Claim(share Share) *Claim { return &Claim{memory: m, share: share, users: 1} }

// Grow claims more memory, and waits up to MaxWait for it. A claim that fits does not wait behind larger ones. A
// negative number gives memory back, here and in Await, TryGrow and Add.
func (c *Claim) Grow(ctx context.Context, stage Stage, bytes int) error {
	return c.grow(ctx, stage, bytes, MaxWait)
}

// Await is like Grow, but waits until the context ends.
func (c *Claim) Await(ctx context.Context, stage Stage, bytes int) error {
	return c.grow(ctx, stage, bytes, math.MaxInt64)
}

// TryGrow is like Grow at the stage Small, but does not wait.
func (c *Claim) TryGrow(bytes int) error { return c.grow(context.Background(), Small, bytes, 0) }

func (c *Claim) grow(ctx context.Context, stage Stage, bytes int, timeout time.Duration) error {
	m := c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if bytes <= 0 {
		c.take(stage, bytes)
		m.grantWaiting()
		return nil
	}
	if c.bytes+bytes <= smallClaim {
		stage = Small
	}
	at := queueKey{c.share, stage}
	switch {
	case m.fits(at, bytes):
		endsReading := stage == Working && c.reading > 0
		c.take(stage, bytes)
		if endsReading {
			m.grantWaiting()
		}
		return nil
	case !(&Memory{limit: m.limit}).fits(at, c.bytes+bytes):
		return ErrNeverFits
	case timeout <= 0:
		return ErrNoMemory
	default:
		return m.await(ctx, at, &waiter{c, bytes, make(chan struct{})}, timeout)
	}
}

// Add counts memory that is in use already and so cannot be refused.
func (c *Claim) Add(bytes int) {
	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	c.take(Small, bytes)
	if bytes < 0 {
		c.memory.grantWaiting()
	}
}

// Retain keeps the claim until one more Release, for work that may outlive its request. A claim that was already
// released counts against the budget again.
func (c *Claim) Retain() {
	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	c.users++
	if c.users == 1 {
		c.memory.held.Add(c.share.name, c.bytes)
	}
}

// Release gives all of the claim back, unless it has been retained.
func (c *Claim) Release() {
	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	c.users--
	if c.users == 0 {
		c.take(Working, 0)
		c.memory.held.Add(c.share.name, -c.bytes)
		c.memory.grantWaiting()
	}
}

func (c *Claim) take(stage Stage, bytes int) {
	c.bytes += bytes
	if c.users > 0 {
		c.memory.held.Add(c.share.name, bytes)
	}
	if stage == Reading {
		c.reading += bytes
		c.memory.reading.Add(c.share.name, bytes)
	} else if stage == Working && c.reading != 0 {
		c.memory.reading.Add(c.share.name, -c.reading)
		c.reading = 0
	}
}

func (m *Memory) fits(at queueKey, bytes int) bool {
	within := func(count *Count, limit, timesFree int) bool {
		return (count.byTenant[at.name]+bytes)*at.divisor <= timesFree*(limit-count.total-bytes)
	}
	switch at.stage {
	case Reading:
		return within(&m.held, m.limit, 3) && within(&m.reading, m.limit/4, 3)
	case Working:
		return within(&m.held, m.limit, 3)
	default:
		// Add can overdraw the budget. A tenant that holds almost nothing must still get in.
		isNewcomer := m.held.byTenant[at.name]+bytes <= m.limit/512 && m.held.total <= m.limit+m.limit/8
		return isNewcomer || within(&m.held, m.limit, 4)
	}
}

// await queues a waiter until it is granted or gives up. It is called with the lock held, and releases it while
// waiting.
func (m *Memory) await(ctx context.Context, at queueKey, w *waiter, timeout time.Duration) error {
	if m.queues[at] == nil {
		m.queues[at] = list.New()
	}
	waiters := m.queues[at]
	element := waiters.PushBack(w)
	m.mu.Unlock()
	select {
	case <-w.granted:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	m.mu.Lock()
	// A waiter that gives up unblocks its queue, and one that is granted may free memory for reading.
	defer m.grantWaiting()
	select {
	case <-w.granted:
		return nil
	default:
		waiters.Remove(element)
		return ErrNoMemory
	}
}

// grantWaiting grants the waiters that now fit. It checks only the front of each queue, so that one tenant's long queue
// does not slow the others.
func (m *Memory) grantWaiting() {
	for at, waiters := range m.queues {
		for waiters.Len() > 0 {
			next, _ := waiters.Front().Value.(*waiter)
			if !m.fits(at, next.bytes) {
				break
			}
			waiters.Remove(waiters.Front())
			next.claim.take(at.stage, next.bytes)
			close(next.granted)
		}
		if waiters.Len() == 0 {
			delete(m.queues, at)
		}
	}
}
