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
	// Serving ends if the instance goes silent and is replaced. After that, no answer from it is worth waiting for.
	Serving context.Context
	// Fault says why it cannot decide just now, or is empty.
	Fault string
}

// Leadership says which instance of a service is active.
type Leadership struct {
	// Active has no ID if there is none.
	Active Active
	// CanTakeOver is set if a standby could become active in a moment.
	CanTakeOver bool
	// Changed is closed when the answer may have changed.
	Changed <-chan struct{}
}

// Leadership says where a service's commands go.
func (r *Members) Leadership(service events.Service) (leadership Leadership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	var best *member
	for _, m := range r.instances[service] {
		switch silence := now.Sub(m.receivedAt); {
		case silence > maxSilence:
		case m.Role == api.RoleStandby || m.Role == api.RoleTakingOver:
			leadership.CanTakeOver = true
		case m.Role == api.RoleActive && m.serving.Err() == nil && (best == nil || m.outranks(&best.heartbeat)):
			best = m
		}
	}
	leadership.Changed = r.changed
	if best != nil {
		leadership.Active = Active{ID: best.ID, Serving: best.serving, Fault: best.Fault}
	}
	leadership.CanTakeOver = leadership.CanTakeOver || !r.trustsSilence(now)
	return leadership
}
