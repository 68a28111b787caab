package election

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// Health is what an instance reports about itself with each heartbeat.
type Health struct {
	// Ready is set while the instance has a state to decide with.
	Ready    bool
	Position uint64
	// Fault says why the instance cannot decide just now, or is empty.
	Fault string
	// Stalled is set while it can neither work nor step down. It then sends no heartbeats, so that another takes over.
	Stalled bool
}

// Candidate is one instance of a service in the election.
type Candidate struct {
	members *Members
	service events.Service
	shared  bool
	health  func() Health
	terms   chan context.Context

	mu         sync.Mutex
	own        heartbeat
	endTerm    context.CancelFunc // nil unless it holds the lease
	yieldUntil time.Time
	stalled    bool
}

// Candidate enters an instance into the election. If shared is set, all the service's instances are active at once.
func (r *Members) Candidate(service events.Service, shared bool, health func() Health) *Candidate {
	return &Candidate{members: r, service: service, shared: shared, health: health, terms: make(chan context.Context, 1), own: heartbeat{
		Instance:    api.Instance{Service: string(service), ID: r.ID, Host: r.host, Version: r.Version, Role: api.RoleStarting},
		Credentials: r.Credentials,
	}}
}

// Terms delivers a context each time the instance wins the lease. The context ends when the instance must step down.
func (c *Candidate) Terms() <-chan context.Context { return c.terms }

// Run sends heartbeats until the context ends. It then announces that the instance has left, so that another takes over
// at once.
func (c *Candidate) Run(ctx context.Context) {
	for beats := time.Tick(HeartbeatInterval); ctx.Err() == nil; {
		changed := c.members.Leadership(c.service).Changed
		c.change(func() { c.consider(ctx) })
		select {
		case <-beats:
		case <-changed: // answer a new instance at once
		case <-ctx.Done():
		}
	}
	c.change(func() { c.own.Role = api.RoleLeft })
	_ = c.members.conn.FlushTimeout(HeartbeatInterval)
}

// Serve announces that the instance is ready for commands.
func (c *Candidate) Serve() {
	c.change(func() { c.own.Role = api.RoleActive })
	if !c.members.SingleProcess && !c.shared {
		slog.Info("this instance is active", "service", c.service, "instance", c.members.ID)
	}
}

// Resign ends a term after its work has stopped. The instance then waits for one lease, so that another can take over.
func (c *Candidate) Resign() {
	c.change(func() {
		c.endTerm()
		c.endTerm = nil
		c.own.Role = api.RoleStarting
		c.yieldUntil = time.Now().Add(Lease)
	})
}

// change updates the instance's state under the lock, and publishes a heartbeat. A lost heartbeat is made up for by the
// next.
func (c *Candidate) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	active := 0.0
	if c.own.Role == api.RoleActive && !c.stalled {
		active = 1
	}
	telemetry.Active.WithLabelValues(c.own.Service).Set(active)
	telemetry.Position.WithLabelValues(c.own.Service).Set(float64(c.own.Position))
	if c.stalled {
		return
	}
	c.own.Clock = c.members.reportClock()
	c.own.ClockOffsetMS = c.own.Clock.Machine.Sub(c.own.Clock.Cluster).Milliseconds()
	beat, _ := json.Marshal(&c.own)
	_ = c.members.conn.Publish(Subject(c.service), beat)
}

// consider decides the instance's role from its health and the other instances' heartbeats. The lock must be held.
func (c *Candidate) consider(ctx context.Context) {
	now, health := time.Now(), c.health()
	c.own.Position, c.own.Fault = health.Position, health.Fault
	if health.Stalled && !c.stalled {
		slog.Error("this instance has stalled, and leaves its service to another", "service", c.service, "instance", c.members.ID)
	}
	c.stalled = health.Stalled
	ready := health.Ready && now.After(c.yieldUntil)
	others, lastTerm, trusted := c.rivals(now)
	switch holds := shouldHold(&c.own, ready, trusted, others); {
	case c.endTerm != nil && !holds:
		c.endTerm()
	case c.endTerm != nil:
	case holds:
		var term context.Context
		term, c.endTerm = context.WithCancel(ctx)
		c.own.Role, c.own.Term = api.RoleTakingOver, max(lastTerm, c.own.Term)+1
		c.terms <- term
	case ready:
		c.own.Role = api.RoleStandby
	default:
		c.own.Role = api.RoleStarting
	}
}

// rivals returns the service's other instances that are not silent.
func (c *Candidate) rivals(now time.Time) (others []*heartbeat, lastTerm uint64, trusted bool) {
	r := c.members
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.instances[c.service] {
		lastTerm = max(lastTerm, m.Term)
		if m.ID != r.ID && !c.shared && now.Sub(m.receivedAt) <= Lease {
			others = append(others, new(m.heartbeat))
		}
	}
	return others, lastTerm, c.shared || r.trustsSilence(now)
}
