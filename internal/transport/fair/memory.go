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

// A tenant may hold up to three times what would stay free. So one never takes it all, and tenants that compete end up with equal parts.
const (
	// Reading is for a body that has yet to be parsed. Those share a quarter of the budget by the same rule, so that they cannot
	// take the memory that parsing them needs.
	Reading Stage = iota
	// Working is for all else. Once it is granted, none of the claim counts as Reading any more.
	Working
	// Small may go up to four times what would stay free, so that a tenant's large requests do not keep out its completions and freezes.
	Small
)

const (
	// MaxWait is how long a request waits for memory.
	MaxWait = 5 * time.Second
	// smallClaim is the size up to which a claim counts as Small, whatever its stage.
	smallClaim = 128 << 10
	// These say how many times less than a tenant the smaller shares may hold.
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
	// lines holds the waiters of each share and stage, oldest first.
	lines map[line]*list.List
}

// Share is whom memory is counted for.
type Share struct {
	name    string
	divisor int
}

// Tenant is a tenant's share.
func Tenant(name string) Share { return Share{name, 1} }

// Sessions is a tenant's smaller share for what outlasts its requests.
func Sessions(tenant string) Share { return Share{"sessions " + tenant, sessionsDivisor} }

// Keyless is a small share for callers whose key is not known, at one way in.
func Keyless(wayIn string) Share { return Share{"? " + wayIn, keylessDivisor} } // no tenant's name has a space

type line struct {
	Share
	stage Stage
}

type waiter struct {
	claim   *Claim
	bytes   int
	granted chan struct{}
}

// NewMemory returns a budget of so many bytes.
func NewMemory(limit int) *Memory { return &Memory{limit: limit, lines: map[line]*list.List{}} }

// Limit is the size of the budget.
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
	// The bytes count in the budget while there are any users.
	bytes, users int
	// reading is a part of bytes.
	reading int
}

// Beside returns an empty claim in the same budget.
func (c *Claim) Beside(share Share) *Claim { return c.memory.Claim(share) }

// Claim returns an empty claim, which the caller must release.
func (m *Memory) Claim(share Share) *Claim { return &Claim{memory: m, share: share, users: 1} }

// Grow takes more memory, and waits up to MaxWait for it. A claim that fits does not wait behind larger ones.
// Here and below, a negative number gives some back.
func (c *Claim) Grow(ctx context.Context, stage Stage, bytes int) error {
	return c.grow(ctx, stage, bytes, MaxWait)
}

// Await is Grow that waits until the context ends.
func (c *Claim) Await(ctx context.Context, stage Stage, bytes int) error {
	return c.grow(ctx, stage, bytes, math.MaxInt64)
}

// TryGrow is Grow for the stage Small that does not wait.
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
	at := line{c.share, stage}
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

// Retain keeps the claim until one more Release, for work that may outlast its request. It also revives a claim that was released.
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

func (m *Memory) fits(at line, bytes int) bool {
	within := func(count *Count, limit, timesFree int) bool {
		return (count.byTenant[at.name]+bytes)*at.divisor <= timesFree*(limit-count.total-bytes)
	}
	switch at.stage {
	case Reading:
		return within(&m.held, m.limit, 3) && within(&m.reading, m.limit/4, 3)
	case Working:
		return within(&m.held, m.limit, 3)
	default:
		// Add can overdraw the budget. That must not keep out a tenant who has next to nothing.
		isNewcomer := m.held.byTenant[at.name]+bytes <= m.limit/512 && m.held.total <= m.limit+m.limit/8
		return isNewcomer || within(&m.held, m.limit, 4)
	}
}

// await is called with the lock, and lets go of it while it waits.
func (m *Memory) await(ctx context.Context, at line, w *waiter, timeout time.Duration) error {
	if m.lines[at] == nil {
		m.lines[at] = list.New()
	}
	waiters := m.lines[at]
	place := waiters.PushBack(w)
	m.mu.Unlock()
	select {
	case <-w.granted:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.grantWaiting() // either way there may be room for another: in the line, or for reading
	select {
	case <-w.granted:
		return nil
	default:
		waiters.Remove(place)
		return ErrNoMemory
	}
}

// grantWaiting looks only at the head of each line, so that a long line costs other tenants' requests nothing.
func (m *Memory) grantWaiting() {
	for at, waiters := range m.lines {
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
			delete(m.lines, at)
		}
	}
}
