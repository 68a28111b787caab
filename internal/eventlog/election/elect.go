package election

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
)

const (
	// Beat is how often an instance says that it is there.
	Beat = 250 * time.Millisecond
	// Lease is how long it may be silent before another takes over.
	Lease = 1500 * time.Millisecond
	// longSilence is how long an instance that nobody has replaced is still sent commands, since it may only be slow.
	longSilence = 5 * time.Second
	// Memory is how long one that has fallen silent is listed.
	Memory = time.Minute
)

// heartbeat is what an instance says with each beat.
type heartbeat struct {
	api.Instance
	// Term rises with each takeover.
	Term uint64 `json:"term"`
	// Credentials names the variables for the policy's credentials that its process has.
	Credentials []string    `json:"credentials,omitempty"`
	Clock       clockReport `json:"clock"`
}

func (w *heartbeat) holds() bool { return w.Role == api.RoleActive || w.Role == api.RoleTakingOver }

// outranks settles which of two that hold the lease keeps it.
func (w *heartbeat) outranks(other *heartbeat) bool {
	return cmp.Or(cmp.Compare(w.Term, other.Term), cmp.Compare(other.ID, w.ID)) > 0
}

// shouldHold says whether an instance should hold its service's lease, given the others that it hears.
// It is sure of their silence only if it has heard itself for a whole lease.
func shouldHold(own *heartbeat, able, sure bool, others []*heartbeat) bool {
	for _, other := range others {
		switch standsBy := other.Role == api.RoleStandby; {
		case own.holds() && ((other.holds() && other.outranks(own)) || (standsBy && !able)):
			return false
		case !own.holds() && (other.holds() || (standsBy && other.ID < own.ID)):
			return false
		}
	}
	return own.holds() || (able && sure)
}
