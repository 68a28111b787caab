package testbed

import (
	"sync"
	"time"

	"github.com/remit-gateway/remit/internal/eventlog/clock"
)

// Clock is a machine's clock that runs by itself, and that a test can set. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	started time.Time
	// step has been added to the time only, and skipped to both the time and the uptime.
	step, skipped time.Duration
}

// NewClock returns a clock that shows the true time.
func NewClock() *Clock { return &Clock{started: time.Now()} }

// Read is a clock.Source.
func (c *Clock) Read() clock.Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	uptime := time.Since(c.started) + c.skipped
	return clock.Reading{Time: c.started.UTC().Add(uptime + c.step), Uptime: uptime}
}

// Step sets the clock, as an administrator would.
func (c *Clock) Step(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.step += by
}

// Skip lets time pass at once.
func (c *Clock) Skip(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += by
}

// Restart resets the uptime, as in a new process.
func (c *Clock) Restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started, c.step, c.skipped = time.Now(), c.step+c.skipped, 0
}
