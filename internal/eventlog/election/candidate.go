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

// Condition is how an instance is doing.
type Condition struct {
	// Able is set while it has a state to decide with.
	Able     bool
	Position uint64
	// Fault says why it cannot decide all the same, or is empty.
	Fault string
	// Stalled is set while it can neither work nor step down. It then sends no heartbeats, so that another takes over.
	Stalled bool
}

// Candidate is one instance's place in the roster.
type Candidate struct {
	members *Members
	service events.Service
	shared  bool
	look    func() Condition
	terms   chan context.Context

	mu        sync.Mutex
	own       heartbeat
	endTerm   context.CancelFunc // nil unless it holds the lease
	restUntil time.Time
	stalled   bool
}

// Candidate returns a place for an instance. All those of a shared service are active at once.
func (r *Members) Candidate(service events.Service, shared bool, look func() Condition) *Candidate {
	return &Candidate{members: r, service: service, shared: shared, look: look, terms: make(chan context.Context, 1), own: heartbeat{
		Instance:    api.Instance{Service: string(service), ID: r.ID, Host: r.host, Version: r.Version, Role: api.RoleStarting},
		Credentials: r.Credentials,
	}}
}

// Terms gives a context each time that the instance gets the lease. It ends when the instance should step down.
func (s *Candidate) Terms() <-chan context.Context { return s.terms }

// Run beats until the context ends, and then says that the instance has left, so that another takes over at once.
func (s *Candidate) Run(ctx context.Context) {
	for beats := time.Tick(Beat); ctx.Err() == nil; {
		changed := s.members.Leadership(s.service).Changed
		s.change(func() { s.consider(ctx) })
		select {
		case <-beats:
		case <-changed: // also greets a newcomer
		case <-ctx.Done():
		}
	}
	s.change(func() { s.own.Role = api.RoleLeft })
	_ = s.members.conn.FlushTimeout(Beat)
}

// Serve says that commands can be sent.
func (s *Candidate) Serve() {
	s.change(func() { s.own.Role = api.RoleActive })
	if !s.members.Alone && !s.shared {
		slog.Info("this instance is active", "service", s.service, "instance", s.members.ID)
	}
}

// Resign ends a term once its work has stopped. The instance then leaves the others a lease's time to take over.
func (s *Candidate) Resign() {
	s.change(func() {
		s.endTerm()
		s.own.Role, s.endTerm, s.restUntil = api.RoleStarting, nil, time.Now().Add(Lease)
	})
}

// change tells the others of its result. A beat that is lost is followed by the next.
func (s *Candidate) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	active := 0.0
	if s.own.Role == api.RoleActive && !s.stalled {
		active = 1
	}
	telemetry.Active.WithLabelValues(s.own.Service).Set(active)
	telemetry.Position.WithLabelValues(s.own.Service).Set(float64(s.own.Position))
	if s.stalled {
		return
	}
	s.own.Clock = s.members.reportClock()
	s.own.ClockOffsetMS = s.own.Clock.Machine.Sub(s.own.Clock.Cluster).Milliseconds()
	beat, _ := json.Marshal(&s.own)
	_ = s.members.conn.Publish(Subject(s.service), beat)
}

func (s *Candidate) consider(ctx context.Context) {
	now, condition := time.Now(), s.look()
	s.own.Position, s.own.Fault = condition.Position, condition.Fault
	if condition.Stalled && !s.stalled {
		slog.Error("this instance has stalled, and leaves its service to another", "service", s.service, "instance", s.members.ID)
	}
	s.stalled = condition.Stalled
	able := condition.Able && now.After(s.restUntil)
	others, lastTerm, sure := s.rivals(now)
	switch holds := shouldHold(&s.own, able, sure, others); {
	case s.endTerm != nil && !holds:
		s.endTerm()
	case s.endTerm != nil:
	case holds:
		var term context.Context
		term, s.endTerm = context.WithCancel(ctx)
		s.own.Role, s.own.Term = api.RoleTakingOver, max(lastTerm, s.own.Term)+1
		s.terms <- term
	case able:
		s.own.Role = api.RoleStandby
	default:
		s.own.Role = api.RoleStarting
	}
}

// rivals returns the service's other instances that are not silent.
func (s *Candidate) rivals(now time.Time) (others []*heartbeat, lastTerm uint64, sure bool) {
	r := s.members
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.instances[s.service] {
		if lastTerm = max(lastTerm, m.Term); m.ID != r.ID && !s.shared && now.Sub(m.heardAt) <= Lease {
			others = append(others, new(m.heartbeat))
		}
	}
	return others, lastTerm, s.shared || r.isSure(now)
}
