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

// transitionTimeout limits the time to take over as the active instance, and to step down.
const transitionTimeout = 5 * time.Second

// Runner is the part of a runner.Runner that does not depend on the type of its state.
type Runner interface {
	Service() events.Service
	Run(ctx context.Context) error
	Ready() bool
	Stalled() bool
	Position() uint64
	Lead(ctx context.Context) error
	Follow(ctx context.Context)
}

// Parts describes a service. The runner runs in every instance, so that a standby stays up to date. Everything else
// starts each time an instance becomes active, and stops when it steps down.
type Parts struct {
	Runner Runner
	// Prepare, if set, runs before any command is taken. An *api.Problem with a status below 429 stops the service.
	// After any other error, the instance steps down and tries again.
	Prepare func(context.Context) error
	Routes  []bus.Route
	// Workers run beside the commands, until their context ends.
	Workers []func(context.Context) error
	// Finish, if set, runs when an active instance is told to stop, while its runner still works.
	Finish func(context.Context) error
}

// Run implements Service.Run.
func (p Parts) Run(ctx context.Context, platform Platform, started func()) error {
	name, started := p.Runner.Service(), sync.OnceFunc(started)
	candidate := platform.Bus.Members.Candidate(name, name == bus.Gateway, func() election.Health {
		health := election.Health{Ready: p.Runner.Ready(), Position: p.Runner.Position(), Stalled: p.Runner.Stalled()}
		if platform.Log.Full() {
			health.Fault = journal.ErrFull.Detail
		} else if !health.Ready {
			health.Fault = "it is reading the log"
		}
		return health
	})
	runnerCtx, stopRunner := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return p.Runner.Run(runnerCtx) })
	group.Go(func() error {
		candidate.Run(runnerCtx)
		return nil
	})
	group.Go(func() error {
		defer stopRunner()
		for ticks := time.Tick(election.HeartbeatInterval); running.Err() == nil; {
			select {
			case term := <-candidate.Terms():
				if err := p.serve(running, term, platform.Bus, func() { candidate.Serve(); started() }); err != nil {
					return err
				}
				candidate.Resign()
			case <-ticks:
				if name != bus.Gateway && p.Runner.Ready() && platform.Bus.Members.Leadership(name).Active.ID != "" {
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

// serve runs one term as the active instance. It returns once all the work that began in that term has ended.
func (p Parts) serve(running, term context.Context, b *bus.Bus, announce func()) error {
	group, working := errgroup.WithContext(running)
	working, stop := context.WithCancel(working)
	defer stop()
	defer context.AfterFunc(term, stop)()

	var receiver bus.Receiver
	failure := p.takeOver(working, b, &receiver)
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

	steppingDown, cancel := context.WithTimeout(context.WithoutCancel(running), transitionTimeout)
	defer cancel()
	receiver.Drain(steppingDown)
	if p.Finish != nil && failure == nil && running.Err() != nil {
		if err := p.Finish(steppingDown); err != nil {
			slog.Warn("a service could not finish its work before stopping", "service", p.Runner.Service(), "cause", err)
		}
	}
	p.Runner.Follow(steppingDown)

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

func (p Parts) takeOver(ctx context.Context, b *bus.Bus, receiver *bus.Receiver) error {
	ctx, cancel := context.WithTimeout(ctx, transitionTimeout)
	defer cancel()
	if err := p.Runner.Lead(ctx); err != nil {
		return err
	}
	if p.Prepare != nil {
		if err := p.Prepare(ctx); err != nil {
			return err
		}
	}
	return b.Serve(receiver, p.Routes...)
}
