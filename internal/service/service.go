// Package service defines what every service has in common. Package app builds a Platform, gives it to each service's
// constructor, and runs the resulting Services. A service describes itself as Parts, which handles the election,
// takeover and shutdown for it.
package service

import (
	"context"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Platform holds the connections and shared resources that a process gives to its services.
type Platform struct {
	Bus *bus.Bus
	Log *journal.Journal
	// Payloads is nil in a process that runs only the gateway.
	Payloads  *payloads.Store
	Snapshots runner.Snapshots
	// Memory is the process's budget for requests.
	Memory *fair.Memory
	// Getenv reads the variables that hold the policy's credentials.
	Getenv func(variable string) string
}

// Service is one of Remit's services.
type Service interface {
	// Run works until the context ends, and then returns nil. It calls started once some instance of the service, in
	// this process or another, can take commands.
	Run(ctx context.Context, started func()) error
	// Ready reports whether it has a state to answer with just now.
	Ready() bool
}

// Follows returns the filter for the commits that a service reads.
func Follows(name events.Service) string {
	if name == events.Registry || name == bus.Gateway {
		return events.Registry.Subject()
	}
	return journal.Everything
}

// NewRunner returns a service's runner.
func NewRunner[S runner.State](p Platform, name events.Service, empty func() S) *runner.Runner[S] {
	return runner.New(p.Log, runner.Config[S]{
		Service:       name,
		Follows:       Follows(name),
		New:           empty,
		Snapshots:     p.Snapshots,
		Clock:         p.Bus.Members.Clock,
		CorrectsClock: name == events.Registry,
	})
}
