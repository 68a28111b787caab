// Package election chooses the active instance of each service. Package service runs a Candidate for each instance, and
// package bus asks Members where to send a command.
//
// Every instance publishes a heartbeat over NATS a few times a second. When the active one has been silent for a Lease,
// a standby takes over. Nothing is stored, so a takeover needs no write. The election can be wrong, for example when
// the network is split, and that costs only time: the journal's fence keeps two active instances from both writing.
//
// Heartbeats also carry each machine's clock, from which the processes agree on the time (clock.go).
package election

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
)

// Subject is where a service's instances publish their heartbeats. No other NATS user may publish there.
func Subject(service events.Service) string { return "remit.roster." + string(service) }

// Process is what all the instances in one process have in common.
type Process struct {
	Version string
	// Credentials names the variables for the policy's credentials that are set.
	Credentials []string
	// SingleProcess is set if no other process can reach this NATS server, so that there is no other instance to wait
	// for.
	SingleProcess bool
	// MachineClock is clock.System if nil.
	MachineClock clock.Source
}

// Members is one process's view of all instances, built from their heartbeats. It is safe for concurrent use.
type Members struct {
	Process
	// ID identifies this process. All its instances share it.
	ID, host string
	conn     *nats.Conn
	joinedAt time.Time
	// agreed is the last reading of the cluster's time, which advances with the uptime. It is nil in a single process.
	agreed atomic.Pointer[clock.Reading]

	mu        sync.Mutex
	instances map[events.Service]map[string]*member
	changed   chan struct{} // closed and replaced when an instance appears or changes its role
	// This process has received its own heartbeats without a gap from receivingSince to receivedAt. That shows that its
	// connection works.
	receivingSince, receivedAt time.Time
	// proposed is when the median of the clocks first differed from agreed, or is zero.
	proposed     clock.Reading
	clockIsWrong bool
}

type member struct {
	heartbeat
	receivedAt time.Time
	// serving ends if another instance takes over before this one has stepped down.
	serving context.Context
	depose  context.CancelFunc
}

// Join subscribes to all heartbeats, until the connection is closed.
func Join(conn *nats.Conn, process Process) (*Members, error) {
	const idLength = 10
	r := &Members{
		Process: process, ID: strings.ToLower(rand.Text()[:idLength]), conn: conn, joinedAt: time.Now(),
		instances: map[events.Service]map[string]*member{}, changed: make(chan struct{}),
	}
	r.host, _ = os.Hostname() // without a name, the machine shares its vote on the time with all that have none
	if !r.SingleProcess {
		r.agreed.Store(new(r.machineClock()))
	}
	_, err := conn.Subscribe(Subject("*"), func(message *nats.Msg) {
		var beat heartbeat
		if json.Unmarshal(message.Data, &beat) == nil && message.Subject == Subject(events.Service(beat.Service)) {
			r.receive(&beat, time.Now())
		}
	})
	return r, err
}

// receive records one heartbeat.
func (r *Members) receive(beat *heartbeat, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if beat.ID == r.ID {
		if now.Sub(r.receivedAt) > Lease/2 {
			r.receivingSince = now
		}
		r.receivedAt = now
	}
	service := events.Service(beat.Service)
	if r.instances[service] == nil {
		r.instances[service] = map[string]*member{}
	}
	all := r.instances[service]
	maps.DeleteFunc(all, func(_ string, m *member) bool { return now.Sub(m.receivedAt) > listedFor })
	m := cmp.Or(all[beat.ID], new(member))
	changed := m.Role != beat.Role || now.Sub(m.receivedAt) > Lease
	m.heartbeat, m.receivedAt = *beat, now
	all[beat.ID] = m
	if m.serving == nil || m.serving.Err() != nil {
		m.serving, m.depose = context.WithCancel(context.Background())
	}
	if beat.Role == api.RoleLeft {
		delete(all, beat.ID)
	}
	for _, other := range all {
		if beat.Role == api.RoleActive && other.Role == api.RoleActive && now.Sub(other.receivedAt) > Lease {
			other.depose()
		}
	}
	if !r.SingleProcess && (beat.ID == r.ID || changed) {
		r.agreeOnTime(now)
	}
	if changed {
		close(r.changed)
		r.changed = make(chan struct{})
	}
}

// trustsSilence reports whether this process has received its own heartbeats for a whole lease. If it has not, another
// instance's silence may be this process's own fault. The lock must be held.
func (r *Members) trustsSilence(now time.Time) bool {
	return r.SingleProcess || (now.Sub(r.receivedAt) <= Lease/2 && now.Sub(r.receivingSince) >= Lease)
}

// IsCurrent is false in a process that has been cut off or paused for so long that the senders of its queued commands
// have given up on them.
func (r *Members) IsCurrent() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.SingleProcess || time.Since(r.receivedAt) <= maxSilence
}

// Instances lists the known instances, sorted by service and id.
func (r *Members) Instances() (all []api.Instance) {
	r.each(func(m *member) {
		shown := m.Instance
		shown.SilentMS = time.Since(m.receivedAt).Milliseconds()
		if shown.SilentMS > Lease.Milliseconds() {
			shown.Role = api.RoleSilent
		}
		all = append(all, shown)
	})
	slices.SortFunc(all, func(a, b api.Instance) int { return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.ID, b.ID)) })
	return all
}

// HasCredential reports whether any process has a credential's variable set. It lets the registry check a policy
// without being given the credentials.
func (r *Members) HasCredential(variable string) (has bool) {
	r.each(func(m *member) { has = has || slices.Contains(m.Credentials, variable) })
	return has
}

func (r *Members) each(visit func(*member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, instances := range r.instances {
		for _, m := range instances {
			if time.Since(m.receivedAt) <= listedFor {
				visit(m)
			}
		}
	}
}
