package reconciliation

import (
	"context"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// recordsPerLock limits the records that are booked under one hold of the state's lock. That keeps each hold short, and
// its events within one or two commits.
const recordsPerLock = 1000

// reconcile books a batch of an operator's records. It books none if one conflicts with a known record. If it is
// interrupted, sending the same batch again books the rest.
func (r *reconciler) reconcile(ctx context.Context, by commands.By[commands.Records]) (api.Reconciled, error) {
	var counts api.Reconciled
	select {
	case r.batchSlot <- struct{}{}:
		defer func() { <-r.batchSlot }()
	case <-ctx.Done():
		return counts, runner.ErrOverloaded
	}
	from, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (source, error) {
		return s.checkBatch(by.KeyID, &by.Input, now)
	})
	if err != nil || by.Input.OnlyCheck {
		return counts, err
	}
	for records := range slices.Chunk(by.Input.Records, recordsPerLock) {
		err := r.DoEach(ctx, len(records), func(i int, s *state, _ time.Time) ([]events.Data, error) {
			booked, err := s.book(from, &records[i])
			count(&counts, booked)
			if booked == nil {
				return nil, err
			}
			return []events.Data{booked}, nil
		})
		if err != nil {
			return counts, err
		}
	}
	return counts, nil
}

func (r *reconciler) listExceptions(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Exception], error) {
	page, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (api.List[exception], error) {
		return s.listExceptions(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.List[api.Exception]{}, err
	}
	list := api.List[api.Exception]{Items: make([]api.Exception, len(page.Items)), NextCursor: page.NextCursor}
	for i, found := range page.Items {
		list.Items[i], err = r.describe(ctx, found)
		if err != nil {
			return api.List[api.Exception]{}, err
		}
	}
	return list, nil
}

// resolveException stores an operator's note and resolves an exception with it. An exception that is already resolved
// is returned as it is, with its first note.
func (r *reconciler) resolveException(ctx context.Context, by commands.By[commands.ExceptionResolution]) (api.Exception, error) {
	check := func(s *state, now time.Time) (exception, error) { return s.checkResolution(by.KeyID, by.Input, now) }
	found, err := runner.Read(ctx, r.Runner, check)
	if err != nil {
		return api.Exception{}, err
	}
	if found.resolved != nil {
		return r.describe(ctx, found)
	}

	owner := payloads.Owner{Kind: payloads.Resolution, ID: found.ExceptionID, Tenant: found.Tenant, RunID: found.RunID}
	noteRef, err := r.Payloads.Put(ctx, owner, []byte(by.Input.Note), r.PaymentMemory)
	if err != nil {
		return api.Exception{}, err
	}
	err = r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		return s.resolve(by.KeyID, by.Input, noteRef, now)
	})
	if err != nil {
		return api.Exception{}, err
	}
	found, err = runner.Read(ctx, r.Runner, check)
	if err != nil {
		return api.Exception{}, err
	}
	return r.describe(ctx, found)
}

// describe returns an exception as the API shows it, with its note if the payload store still has that.
func (r *reconciler) describe(ctx context.Context, e exception) (api.Exception, error) {
	shown := api.Exception{Discrepancy: e.Discrepancy, Status: e.status(), RaisedAt: e.raisedAt, ResolvedAt: e.resolvedAt}
	if e.resolved == nil {
		return shown, nil
	}
	note, err := r.Payloads.Find(ctx, e.resolved.NoteRef, payloads.Resolution, e.ExceptionID)
	shown.ResolvedBy = e.resolved.By.Name()
	shown.Note = string(note)
	return shown, err
}
