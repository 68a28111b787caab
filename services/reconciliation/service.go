package reconciliation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Settings is what operators can tune.
type Settings struct {
	// PaymentMemory is how long a record is remembered, and a resolved exception with its note.
	PaymentMemory time.Duration
}

// Config is what the service needs.
type Config struct {
	service.Platform
	Settings
}

type reconciler struct {
	Config
	*runner.Runner[*state]
	// turn lets in one command's records at a time, so that two cannot fill what the runner takes before it commits.
	turn chan struct{}
}

// New returns the service.
func New(config Config) service.Service {
	return &reconciler{config, service.NewRunner(config.Platform, events.Reconciliation, func() *state { return newState(config.Settings) }), make(chan struct{}, 1)}
}

func (r *reconciler) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: r.Runner, Routes: []bus.Route{
		commands.Reconcile.Handle(r.reconcile), commands.ListExceptions.Handle(r.listExceptions), commands.ResolveException.Handle(r.resolve),
	}}.Run(ctx, r.Platform, started)
}

// recordsAtOnce keeps each stay under the runner's lock short, and its events within one or two commits.
const recordsAtOnce = 1000

// reconcile takes no record if one conflicts. If it is cut short, sending the same again takes the rest.
func (r *reconciler) reconcile(ctx context.Context, by commands.By[commands.Records]) (counts api.Reconciled, err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return counts, runner.ErrOverloaded
	}
	from, err := runner.Look(ctx, r.Runner, func(s *state, now time.Time) (origin, error) { return s.admit(by.KeyID, &by.Input, now) })
	if err != nil || by.Input.OnlyCheck {
		return counts, err
	}
	for records := range slices.Chunk(by.Input.Records, recordsAtOnce) {
		if err := r.DoEach(ctx, len(records), func(i int, s *state, _ time.Time) ([]events.Data, error) {
			taken, err := s.take(from, &records[i])
			if tally(&counts, taken); taken == nil {
				return nil, err
			}
			return []events.Data{taken}, nil
		}); err != nil {
			return counts, err
		}
	}
	return counts, nil
}

func (r *reconciler) listExceptions(ctx context.Context, by commands.By[commands.TaskPage]) (list api.List[api.Exception], err error) {
	page, err := runner.Look(ctx, r.Runner, func(s *state, now time.Time) (api.List[exception], error) {
		return s.listExceptions(by.KeyID, by.Input, now)
	})
	list = api.List[api.Exception]{Items: make([]api.Exception, len(page.Items)), NextCursor: page.NextCursor}
	for i := 0; i < len(page.Items) && err == nil; i++ {
		list.Items[i], err = r.show(ctx, page.Items[i])
	}
	return list, err
}

func (r *reconciler) show(ctx context.Context, e exception) (api.Exception, error) {
	shown := api.Exception{Discrepancy: e.Discrepancy, Status: e.status(), RaisedAt: e.raisedAt, ResolvedAt: e.resolvedAt}
	if e.resolved == nil {
		return shown, nil
	}
	note, err := r.Payloads.Find(ctx, e.resolved.NoteRef, payloads.Resolution, e.ExceptionID)
	shown.ResolvedBy, shown.Note = e.resolved.By.Name(), string(note)
	return shown, err
}

// resolve leaves an exception that has been resolved as it is.
func (r *reconciler) resolve(ctx context.Context, by commands.By[commands.ExceptionResolution]) (api.Exception, error) {
	look := func(s *state, now time.Time) (exception, error) {
		found, err := s.resolvable(by.KeyID, by.Input, now)
		return *cmp.Or(found, new(exception)), err
	}
	found, err := runner.Look(ctx, r.Runner, look)
	if err != nil {
		return api.Exception{}, err
	} else if found.resolved != nil {
		return r.show(ctx, found)
	}
	owner := payloads.Owner{Kind: payloads.Resolution, ID: found.ExceptionID, Tenant: found.Tenant, RunID: found.RunID}
	noteRef, err := r.Payloads.Put(ctx, owner, []byte(by.Input.Note), r.PaymentMemory)
	if err == nil {
		err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
			if current, err := look(s, now); err != nil || current.resolved != nil {
				return nil, err
			}
			return []events.Data{found.resolution(s.Key(by.KeyID).Actor(), noteRef)}, nil
		})
	}
	if err == nil {
		found, err = runner.Look(ctx, r.Runner, look)
	}
	if err != nil {
		return api.Exception{}, err
	}
	return r.show(ctx, found)
}
