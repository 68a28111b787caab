package ledger

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (l *ledger) openTask(ctx context.Context, by commands.By[api.TaskRequest]) (api.Task, error) {
	request := &by.Input
	err := l.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.openTask(by.KeyID, request, now) })
	if err != nil {
		return api.Task{}, err
	}
	opened := commands.TaskPage{Page: commands.Page{Tenant: request.Tenant}, TaskID: request.TaskID}
	return l.getTask(ctx, commands.By[commands.TaskPage]{KeyID: by.KeyID, Input: opened})
}

func (l *ledger) closeTask(ctx context.Context, by commands.By[commands.TaskPage]) (api.Task, error) {
	err := l.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.closeTask(by.KeyID, by.Input, now) })
	if err != nil {
		return api.Task{}, err
	}
	return l.getTask(ctx, by)
}

func (l *ledger) topUpTask(ctx context.Context, by commands.By[commands.OnTask[api.TopUp]]) (api.Task, error) {
	return changeTask(ctx, l, by, (*state).topUpTask)
}

func (l *ledger) extendTask(ctx context.Context, by commands.By[commands.OnTask[api.TaskExtension]]) (api.Task, error) {
	return changeTask(ctx, l, by, (*state).extendTask)
}

// changeTask runs a rule that changes a task, and returns the task as it then is.
func changeTask[Request any](
	ctx context.Context, l *ledger, by commands.By[commands.OnTask[Request]],
	rule func(*state, string, *commands.OnTask[Request], time.Time) ([]events.Data, error),
) (api.Task, error) {
	err := l.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return rule(s, by.KeyID, &by.Input, now) })
	if err != nil {
		return api.Task{}, err
	}
	return l.getTask(ctx, commands.By[commands.TaskPage]{KeyID: by.KeyID, Input: by.Input.Task})
}

func (l *ledger) getTask(ctx context.Context, by commands.By[commands.TaskPage]) (api.Task, error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (api.Task, error) {
		found, err := s.findTask(by.KeyID, by.Input, now)
		if err != nil {
			return api.Task{}, err
		}
		return s.describeTask(found, now), nil
	})
}

func (l *ledger) listTasks(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Task], error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (api.List[api.Task], error) {
		return s.listTasks(by.KeyID, by.Input, now)
	})
}
