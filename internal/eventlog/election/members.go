// Package election is who is running: each instance of a service says so over NATS a few times a second, and from that
// they agree which one is active. Nothing is stored, so a takeover needs no write. They can be wrong, as when the network
// is split, and that costs only time: the log's fence is what keeps two active instances safe.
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

// Subject is where the instances of a service, and nobody else, speak.
func Subject(service events.Service) string { return "remit.roster." + string(service) }

// Process is what all the instances in one process have in common.
type Process struct {
	Version string
	// Credentials names the variables for the policy's credentials that are set.
	Credentials []string
	// Alone is set if no other process can reach this NATS server, so that there is nobody to wait for.
	Alone bool
	// MachineClock is clock.System if nil.
	MachineClock clock.Source
}

// Members is what one process has heard. It is safe for concurrent use.
type Members struct {
	Process
	// ID is that of this process's instances.
	ID, host string
	conn     *nats.Conn
	joinedAt time.Time
	// agreed is a reading of the cluster's time, from which it goes on by the uptime. It is nil in a process that is alone.
	agreed atomic.Pointer[clock.Reading]

	mu        sync.Mutex
	instances map[events.Service]map[string]*member
	changed   chan struct{} // closed, and replaced, when someone comes or has another role
	// This process has heard its own beats from hearsSince to heardAt, without a gap.
	hearsSince, heardAt time.Time
	// proposed is when the median of the clocks first differed from agreed, or is zero.
	proposed     clock.Reading
	clockIsWrong bool
}

type member struct {
	heartbeat
	heardAt time.Time
	// serving ends if another takes over before this one has stepped down.
	serving context.Context
	depose  context.CancelFunc
}

// Join listens until the connection is closed.
func Join(conn *nats.Conn, process Process) (*Members, error) {
	const idLength = 10
	r := &Members{
		Process: process, ID: strings.ToLower(rand.Text()[:idLength]), conn: conn, joinedAt: time.Now(),
		instances: map[events.Service]map[string]*member{}, changed: make(chan struct{}),
	}
	r.host, _ = os.Hostname() // without a name, the machine shares its vote on the time with all that have none
	if !r.Alone {
		r.agreed.Store(new(r.machineClock()))
	}
	_, err := conn.Subscribe(Subject("*"), func(beat *nats.Msg) {
		var said heartbeat
		if json.Unmarshal(beat.Data, &said) == nil && beat.Subject == Subject(events.Service(said.Service)) {
			r.hear(&said, time.Now())
		}
	})
	return r, err
}

func (r *Members) hear(said *heartbeat, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if said.ID == r.ID {
		if now.Sub(r.heardAt) > Lease/2 {
			r.hearsSince = now
		}
		r.heardAt = now
	}
	service := events.Service(said.Service)
	if r.instances[service] == nil {
		r.instances[service] = map[string]*member{}
	}
	all := r.instances[service]
	maps.DeleteFunc(all, func(_ string, m *member) bool { return now.Sub(m.heardAt) > Memory })
	m := cmp.Or(all[said.ID], new(member))
	isNews := m.Role != said.Role || now.Sub(m.heardAt) > Lease
	m.heartbeat, m.heardAt, all[said.ID] = *said, now, m
	if m.serving == nil || m.serving.Err() != nil {
		m.serving, m.depose = context.WithCancel(context.Background())
	}
	if said.Role == api.RoleLeft {
		delete(all, said.ID)
	}
	for _, other := range all {
		if said.Role == api.RoleActive && other.Role == api.RoleActive && now.Sub(other.heardAt) > Lease {
			other.depose()
		}
	}
	if !r.Alone && (said.ID == r.ID || isNews) {
		r.agreeOnTime(now)
	}
	if isNews {
		close(r.changed)
		r.changed = make(chan struct{})
	}
}

// isSure reports whether an instance that has been silent for a lease was so by its own fault. The lock must be held.
func (r *Members) isSure(now time.Time) bool {
	return r.Alone || (now.Sub(r.heardAt) <= Lease/2 && now.Sub(r.hearsSince) >= Lease)
}

// IsCurrent is false in a process that has been cut off or paused for so long that the commands which it has were given up on.
func (r *Members) IsCurrent() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Alone || time.Since(r.heardAt) <= longSilence
}

// Instances lists all that are remembered, by service and id.
func (r *Members) Instances() (all []api.Instance) {
	r.each(func(m *member) {
		shown := m.Instance
		if shown.SilentMS = time.Since(m.heardAt).Milliseconds(); shown.SilentMS > Lease.Milliseconds() {
			shown.Role = api.RoleSilent
		}
		all = append(all, shown)
	})
	slices.SortFunc(all, func(a, b api.Instance) int { return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.ID, b.ID)) })
	return all
}

// HasCredential reports whether any process has a variable, so that the registry need not be given them all.
func (r *Members) HasCredential(variable string) (has bool) {
	r.each(func(m *member) { has = has || slices.Contains(m.Credentials, variable) })
	return has
}

func (r *Members) each(visit func(*member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, instances := range r.instances {
		for _, m := range instances {
			if time.Since(m.heardAt) <= Memory {
				visit(m)
			}
		}
	}
}
