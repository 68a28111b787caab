package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/books"
)

// maxCloseAttempts limits how many times a closing is prepared while other closings overtake it.
const maxCloseAttempts = 3

// previewClosing shows what closing a month would lock, or what it has locked.
func (a *audit) previewClosing(ctx context.Context, by commands.By[commands.MonthName]) (api.ClosingPreview, error) {
	plan, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (closingPlan, error) {
		return s.planClosing(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.ClosingPreview{}, err
	}
	if plan.done != nil {
		closed, journal, err := a.readClosing(ctx, *plan.done)
		if err != nil {
			return api.ClosingPreview{}, err
		}
		return api.ClosingPreview{
			Month: closed.Month, Tenant: closed.Tenant, Closed: true, Totals: closed.Totals, Open: closed.Open,
			Journal: string(journal), JournalSHA256: closed.JournalSHA256,
		}, nil
	}
	if _, err := a.admit(ctx, by.KeyID, catalog.Need{}, commands.Page{}); err != nil {
		return api.ClosingPreview{}, err
	}
	return a.draftClosing(ctx, &plan)
}

// closeMonth locks a month, unless it is closed already, and returns its statement.
func (a *audit) closeMonth(ctx context.Context, by commands.By[commands.CloseMonth]) (events.SignedStatement, error) {
	name := commands.MonthName{Month: by.Input.Month, Tenant: by.Input.Tenant}
	var err error = errOvertaken
	for attempt := 0; attempt < maxCloseAttempts && errors.Is(err, errOvertaken); attempt++ {
		err = a.tryToClose(ctx, by.KeyID, name, by.Input.CloseRequest)
	}
	if err != nil {
		return events.SignedStatement{}, err
	}
	return a.getStatement(ctx, commands.By[commands.MonthName]{KeyID: by.KeyID, Input: name})
}

// tryToClose returns nil once the month's statement is in the log.
func (a *audit) tryToClose(ctx context.Context, keyID string, name commands.MonthName, request api.CloseRequest) error {
	ctx, release := context.WithCancel(ctx) // The read slot that admit takes is held until this context ends.
	defer release()
	plan, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (closingPlan, error) {
		if _, err := s.Authorize(keyID, needClose, now); err != nil {
			return closingPlan{}, err
		}
		return s.planClosing(keyID, name, now)
	})
	if err != nil || plan.done != nil {
		return err
	}
	if _, err := a.admit(ctx, keyID, needClose, commands.Page{}); err != nil {
		return err
	}
	draft, err := a.draftClosing(ctx, &plan)
	if err != nil {
		return err
	}
	return a.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		return s.closeMonth(keyID, request, &plan, &draft, now)
	})
}

// draftClosing makes the journal of a plan, and lists the open items. ClickHouse must have reached the plan's position,
// so call admit after making the plan.
func (a *audit) draftClosing(ctx context.Context, plan *closingPlan) (api.ClosingPreview, error) {
	journal, err := a.journalOf(ctx, plan)
	if err != nil {
		return api.ClosingPreview{}, err
	}
	open, err := a.views.OpenItems(ctx, plan.OpenPeriods)
	if err != nil {
		return api.ClosingPreview{}, err
	}
	file := journal.CSV()
	return api.ClosingPreview{
		Month: string(plan.Through), Tenant: plan.Tenant, Totals: journal.Totals(), Open: open,
		Journal: string(file), JournalSHA256: events.HashJournal(file),
	}, nil
}

// journalOf collects the costs that a plan would lock. It fails if an earlier open month has costs.
func (a *audit) journalOf(ctx context.Context, plan *closingPlan) (*books.Journal, error) {
	journal := books.NewJournal(plan.Through, plan.accounting)
	firstOpen := plan.Through
	err := a.views.EachCost(ctx, plan.OpenPeriods, func(cost books.Cost) error {
		firstOpen = min(firstOpen, cost.Period)
		return journal.Add(cost)
	})
	if err != nil {
		return nil, err
	}
	if firstOpen != plan.Through {
		preview := "remit close " + string(firstOpen) + " --dry-run"
		if plan.Tenant != "" {
			preview += " --tenant " + plan.Tenant
		}
		return nil, api.CodeConflict.Problemf("months close in order, and %s has costs; close it first. To see them, run: %s", firstOpen, preview)
	}
	return journal, nil
}

// listClosings lists closed months in the order in which they were closed. A tenant's list has only its own closings.
func (a *audit) listClosings(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Closing], error) {
	after, err := commands.After[uint64](by.Input)
	if err != nil {
		return api.List[api.Closing]{}, err
	}
	return runner.Read(ctx, a.Runner, func(s *state, now time.Time) (api.List[api.Closing], error) {
		tenant, err := s.authorizeClosings(by.KeyID, by.Input.Tenant, now)
		if err != nil {
			return api.List[api.Closing]{}, err
		}
		return commands.PageOf(by.Input, s.closings.stored, after, func(c closing) uint64 { return c.number },
			func(c closing) bool { return tenant == "" || c.Tenant == tenant }, func(c closing) api.Closing { return c.Closing }), nil
	})
}

// getStatement and getJournal answer from the log, so they work while ClickHouse is down.
func (a *audit) getStatement(ctx context.Context, by commands.By[commands.MonthName]) (events.SignedStatement, error) {
	var handovers events.Handovers
	found, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (closing, error) {
		handovers = s.verifier.Handovers()
		return s.findClosing(by.KeyID, by.Input, now)
	})
	if err != nil {
		return events.SignedStatement{}, err
	}
	closed, _, err := a.readClosing(ctx, found)
	if err != nil {
		return events.SignedStatement{}, err
	}
	return closed.File(handovers), nil
}

func (a *audit) getJournal(ctx context.Context, by commands.By[commands.MonthName]) ([]byte, error) {
	found, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (closing, error) {
		return s.findClosing(by.KeyID, by.Input, now)
	})
	if err != nil {
		return nil, err
	}
	_, journal, err := a.readClosing(ctx, found)
	return journal, err
}

// readClosing reads a closing's statement and journal from the log. Its commits may hold other closings too.
func (a *audit) readClosing(ctx context.Context, wanted closing) (closed *events.MonthClosed, journal []byte, err error) {
	isWanted := func(month, tenant string) bool { return month == wanted.Month && tenant == wanted.Tenant }
	err = a.Log.ReadAt(ctx, wanted.commits, func(commit *events.Commit) error {
		return commit.Each(func(event events.Event) error {
			if chunk, ok := event.Data.(*events.JournalChunk); ok && isWanted(chunk.Month, chunk.Tenant) {
				journal = append(journal, chunk.Text...)
			}
			if statement, ok := event.Data.(*events.MonthClosed); ok && isWanted(statement.Month, statement.Tenant) {
				closed = statement
			}
			return nil
		})
	})
	if err == nil && (closed == nil || closed.JournalSHA256 != events.HashJournal(journal)) {
		err = fmt.Errorf("the log does not have the statement and the journal of %s at the positions %v", wanted.Month, wanted.commits)
	}
	return closed, journal, err
}
