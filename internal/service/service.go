// Package service is the shape that every service has to the process that runs it.
package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/journal"
	"github.com/remit-gateway/remit/internal/payloads"
)

// Platform is what all services stand on.
type Platform struct {
	Bus      *nats.Conn
	Log      *journal.Journal
	Payloads *payloads.Store
	// Getenv reads the variables that hold the policy's credentials.
	Getenv func(variable string) string
	// Clock is time.Now if nil.
	Clock func() time.Time
}

// Service is one of Remit's services.
type Service interface {
	// Run works until the context ends, which is no error. It calls started once commands can be sent.
	Run(ctx context.Context, started func()) error
	// Ready reports whether it can answer just now.
	Ready() bool
}

// Replayer is a service's runner.
type Replayer interface {
	Run(ctx context.Context) error
	Started() <-chan struct{}
}

// Parts is what a service is made of.
type Parts struct {
	Runner Replayer
	// Prepare, if set, runs once the log is replayed and before any command is taken.
	Prepare func(context.Context) error
	Routes  []bus.Route
	// Workers run beside the commands, until their context ends.
	Workers []func(context.Context) error
	// Finish, if set, runs when a service that has started is told to stop, while its runner still works.
	Finish func(context.Context) error
}

// finishPatience bounds Parts.Finish.
const finishPatience = 5 * time.Second

// Run is Service.Run for a service made of these parts.
func (p Parts) Run(ctx context.Context, conn *nats.Conn, started func()) error {
	lasting, stopRunner := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return p.Runner.Run(lasting) })
	group.Go(func() error {
		defer stopRunner()
		if err := p.start(running, conn); err != nil {
			return err
		}
		for _, work := range p.Workers {
			group.Go(func() error { return work(running) })
		}
		started()
		<-running.Done()
		if p.Finish != nil && ctx.Err() != nil {
			finishing, cancel := context.WithTimeout(lasting, finishPatience)
			defer cancel()
			if err := p.Finish(finishing); err != nil {
				slog.Warn("a service could not finish its work before stopping", "cause", err)
			}
		}
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (p Parts) start(ctx context.Context, conn *nats.Conn) error {
	select {
	case <-p.Runner.Started():
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.Prepare != nil {
		if err := p.Prepare(ctx); err != nil {
			return err
		}
	}
	return bus.Serve(ctx, conn, p.Routes...)
}
