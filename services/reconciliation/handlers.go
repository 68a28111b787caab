package reconciliation

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxPayloadCalls limits the payloads that one command stores at once.
const maxPayloadCalls = 16

func (r *reconciler) listExceptions(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Exception], error) {
	var tenant string
	page, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (page api.List[exception], err error) {
		page, tenant, err = s.listExceptions(by.KeyID, by.Input, now)
		return page, err
	})
	if err != nil {
		return api.List[api.Exception]{}, err
	}
	items, err := r.describe(ctx, page.Items...)
	if err == nil && slices.ContainsFunc(items, needsToken) {
		items, err = runner.Read(ctx, r.Runner, func(s *state, _ time.Time) ([]api.Exception, error) {
			return s.suggestTokens(items, tenant), nil
		})
	}
	return api.List[api.Exception]{Items: items, NextCursor: page.NextCursor}, err
}

// resolveExceptions stores an operator's note and resolves exceptions with it. An exception that is already resolved
// is returned as it is, with its first note.
func (r *reconciler) resolveExceptions(ctx context.Context, by commands.By[api.Resolutions]) (api.List[api.Exception], error) {
	resolved, err := r.resolveWith(ctx, by.Input.Note,
		func(s *state, now time.Time) ([]exception, error) { return s.checkResolutions(by.KeyID, by.Input, now) },
		func(s *state, noteRefs map[string]string, now time.Time) ([]events.Data, error) {
			return s.resolve(by.KeyID, by.Input, noteRefs, now)
		})
	return api.List[api.Exception]{Items: resolved}, err
}

// matchException books an exception's record to the token that an operator names.
func (r *reconciler) matchException(ctx context.Context, by commands.By[commands.ExceptionMatch]) (matched api.Matched, err error) {
	found, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (exception, error) {
		return s.findException(by.KeyID, by.Input.ExceptionID, now)
	})
	if err != nil {
		return api.Matched{}, err
	}
	details, err := r.findDetails(ctx, found.DetailsRef)
	if err != nil {
		return api.Matched{}, err
	}
	payee := details[found.SettlementID].Payee
	resolved, err := r.resolveWith(ctx, by.Input.Note,
		func(s *state, now time.Time) ([]exception, error) {
			found, _, err := s.checkMatch(by.KeyID, by.Input, now)
			return []exception{found}, err
		},
		func(s *state, noteRefs map[string]string, now time.Time) (caused []events.Data, err error) {
			caused, matched.Raised, err = s.matchByHand(by.KeyID, by.Input, noteRefs[by.Input.ExceptionID], payee, now)
			return caused, err
		})
	if err != nil {
		return api.Matched{}, err
	}
	matched.Exception = resolved[0]
	return matched, nil
}

func (r *reconciler) withdrawRecord(ctx context.Context, by commands.By[api.Withdrawal]) (api.Settlement, error) {
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Settlement, error) {
		return s.withdrawMistaken(by.KeyID, by.Input, now)
	})
}

// resolveWith stores a note for each open exception that find returns, runs a rule that is given those notes by the
// exceptions' ids, and returns the exceptions as they are then.
func (r *reconciler) resolveWith(
	ctx context.Context, note string,
	find func(*state, time.Time) ([]exception, error), rule func(*state, map[string]string, time.Time) ([]events.Data, error),
) ([]api.Exception, error) {
	found, err := runner.Read(ctx, r.Runner, find)
	if err != nil {
		return nil, err
	}
	refs := make([]string, len(found))
	var puts errgroup.Group
	puts.SetLimit(maxPayloadCalls)
	for i, e := range found {
		if e.resolved == nil && note != "" {
			puts.Go(func() (err error) {
				owner := payloads.Owner{Kind: payloads.Resolution, ID: e.ExceptionID, Tenant: e.Tenant, RunID: e.RunID}
				refs[i], err = r.Payloads.Put(ctx, owner, []byte(note), r.PaymentMemory)
				return err
			})
		}
	}
	if err := puts.Wait(); err != nil {
		return nil, err
	}
	noteRefs := map[string]string{}
	for i, e := range found {
		noteRefs[e.ExceptionID] = refs[i]
	}
	if err := r.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) { return rule(s, noteRefs, now) }); err != nil {
		return nil, err
	}
	found, err = runner.Read(ctx, r.Runner, find)
	if err != nil {
		return nil, err
	}
	return r.describe(ctx, found...)
}

// describe returns exceptions as the API shows them, with the notes and details that the payload store still has.
func (r *reconciler) describe(ctx context.Context, found ...exception) ([]api.Exception, error) {
	shown := make([]api.Exception, len(found))
	details := map[string]storedDetails{}
	for i, e := range found {
		if _, isRead := details[e.DetailsRef]; !isRead {
			stored, err := r.findDetails(ctx, e.DetailsRef)
			if err != nil {
				return nil, err
			}
			details[e.DetailsRef] = stored
		}
		shown[i] = api.Exception{
			Discrepancy: e.Discrepancy, Status: e.status(), RaisedAt: e.raisedAt, ResolvedAt: e.resolvedAt,
			RecordDetails: details[e.DetailsRef][e.SettlementID],
		}
		if e.resolved != nil {
			note, err := r.Payloads.Find(ctx, e.resolved.NoteRef, payloads.Resolution, e.ExceptionID)
			if err != nil {
				return nil, err
			}
			shown[i].ResolvedBy = e.resolved.By.Name()
			shown[i].Note = string(note)
		}
	}
	return shown, nil
}
