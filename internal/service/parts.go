package service

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// stepPatience bounds taking over, and stepping down.
const stepPatience = 5 * time.Second

// Replayer is a service's runner.
type Replayer interface {
	Service() events.Service
	Run(ctx context.Context) error
	Ready() bool
	Stalled() bool
	Position() uint64
	Lead(ctx context.Context) error
	Follow(ctx context.Context)
}

// Parts is what a service is made of. The runner works in every instance, and the rest anew each time that one becomes active.
type Parts struct {
	Runner Replayer
	// Prepare, if set, runs before any command is taken. Only an *api.Problem below 429 stops the service; after another error it is tried again.
	Prepare func(context.Context) error
	Routes  []bus.Route
	// Workers run beside the commands, until their context ends.
	Workers []func(context.Context) error
	// Finish, if set, runs when an active instance is told to stop, while its runner still works.
	Finish func(context.Context) error
}

// Run is Service.Run for a service made of these parts.
func (p Parts) Run(ctx context.Context, on Platform, started func()) error {
	name, started := p.Runner.Service(), sync.OnceFunc(started)
	seat := on.Bus.Members.Candidate(name, name == bus.Gateway, func() election.Condition {
		condition := election.Condition{Able: p.Runner.Ready(), Position: p.Runner.Position(), Stalled: p.Runner.Stalled()}
		if on.Log.Full() {
			condition.Fault = journal.ErrFull.Detail
		} else if !condition.Able {
			condition.Fault = "it is reading the log"
		}
		return condition
	})
	lasting, leave := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return p.Runner.Run(lasting) })
	group.Go(func() error {
		seat.Run(lasting)
		return nil
	})
	group.Go(func() error {
		defer leave()
		for looks := time.Tick(election.Beat); running.Err() == nil; {
			select {
			case term := <-seat.Terms():
				if err := p.serve(running, term, on.Bus, func() { seat.Serve(); started() }); err != nil {
					return err
				}
				seat.Resign()
			case <-looks:
				if name != bus.Gateway && p.Runner.Ready() && on.Bus.Members.Leadership(name).Active.ID != "" {
					started()
				}
			case <-running.Done():
			}
		}
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// serve is one term as the active instance. It returns once all that was begun in it has ended.
func (p Parts) serve(running, term context.Context, b *bus.Bus, announce func()) error {
	group, working := errgroup.WithContext(running)
	working, stop := context.WithCancel(working)
	defer stop()
	defer context.AfterFunc(term, stop)()

	var intake bus.Intake
	failure := p.takeOver(working, b, &intake)
	if failure == nil {
		for _, work := range p.Workers {
			group.Go(func() error { return work(working) })
		}
		announce()
		<-working.Done()
	}
	interrupted := working.Err() != nil
	stop()
	err := group.Wait()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(running), stepPatience)
	defer cancel()
	intake.Drain(leaving)
	if p.Finish != nil && failure == nil && running.Err() != nil {
		if err := p.Finish(leaving); err != nil {
			slog.Warn("a service could not finish its work before stopping", "service", p.Runner.Service(), "cause", err)
		}
	}
	p.Runner.Follow(leaving)

	switch problem, refused := errors.AsType[*api.Problem](failure); {
	case refused && problem.Status < http.StatusTooManyRequests:
		return failure
	case !interrupted:
		slog.Warn("this instance could not take over, and will try again", "service", p.Runner.Service(), "cause", failure)
	case term.Err() != nil:
		slog.Info("this instance has stepped down", "service", p.Runner.Service(), "instance", b.Members.ID)
		return nil
	}
	return err
}

func (p Parts) takeOver(ctx context.Context, b *bus.Bus, intake *bus.Intake) error {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	if err := p.Runner.Lead(ctx); err != nil {
		return err
	}
	if p.Prepare != nil {
		if err := p.Prepare(ctx); err != nil {
			return err
		}
	}
	return b.Serve(intake, p.Routes...)
}
