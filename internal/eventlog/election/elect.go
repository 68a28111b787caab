package election

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
)

const (
	// HeartbeatInterval is how often an instance publishes a heartbeat.
	HeartbeatInterval = 250 * time.Millisecond
	// Lease is how long the active instance may be silent before another takes over.
	Lease = 1500 * time.Millisecond
	// maxSilence is how long a silent instance that has not been replaced still gets commands, since it may only be
	// slow.
	maxSilence = 5 * time.Second
	// listedFor is how long a silent instance stays in the list.
	listedFor = time.Minute
)

// heartbeat is what an instance publishes about itself.
type heartbeat struct {
	api.Instance
	// Term rises with each takeover.
	Term uint64 `json:"term"`
	// Credentials names the variables for the policy's credentials that its process has.
	Credentials []string    `json:"credentials,omitempty"`
	Clock       clockReport `json:"clock"`
}

func (w *heartbeat) holds() bool { return w.Role == api.RoleActive || w.Role == api.RoleTakingOver }

// outranks decides which of two instances keeps the lease when both hold it: the later term, and then the lower id.
func (w *heartbeat) outranks(other *heartbeat) bool {
	return cmp.Or(cmp.Compare(w.Term, other.Term), cmp.Compare(other.ID, w.ID)) > 0
}

// shouldHold reports whether an instance should hold its service's lease, given the other instances that are not
// silent. It takes a free lease only if it is ready and trusts the silence of the rest, and gives way to a standby with
// a lower id.
func shouldHold(own *heartbeat, ready, trusted bool, others []*heartbeat) bool {
	for _, other := range others {
		switch standsBy := other.Role == api.RoleStandby; {
		case own.holds() && ((other.holds() && other.outranks(own)) || (standsBy && !ready)):
			return false
		case !own.holds() && (other.holds() || (standsBy && other.ID < own.ID)):
			return false
		}
	}
	return own.holds() || (ready && trusted)
}
