package election

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Active is the instance that takes a service's commands.
type Active struct {
	ID string
	// Serving ends if it is replaced for its silence, after which no answer is worth waiting for.
	Serving context.Context
	// Fault says why it cannot decide just now, or is empty.
	Fault string
}

// Leadership is what is known of a service.
type Leadership struct {
	// Active has no ID if there is none.
	Active Active
	// Hopeful is set if an instance could take over in a moment.
	Hopeful bool
	// Changed is closed once it is worth looking again.
	Changed <-chan struct{}
}

// Leadership says where a service's commands go.
func (r *Members) Leadership(service events.Service) (leadership Leadership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	var best *member
	for _, m := range r.instances[service] {
		switch silence := now.Sub(m.heardAt); {
		case silence > longSilence:
		case m.Role == api.RoleStandby || m.Role == api.RoleTakingOver:
			leadership.Hopeful = true
		case m.Role == api.RoleActive && m.serving.Err() == nil && (best == nil || m.outranks(&best.heartbeat)):
			best = m
		}
	}
	if leadership.Changed = r.changed; best != nil {
		leadership.Active = Active{ID: best.ID, Serving: best.serving, Fault: best.Fault}
	}
	leadership.Hopeful = leadership.Hopeful || !r.isSure(now)
	return leadership
}
