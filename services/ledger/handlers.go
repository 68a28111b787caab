package ledger

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// findStored tells the model proxy who owns each of some stored objects. It does not catch up with the log first,
// because only the ledger's own events assign owners.
func (l *ledger) findStored(ctx context.Context, by commands.By[commands.StoredQuery]) (owners []commands.StoredOwner, err error) {
	err = l.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		for _, digest := range by.Input.Digests {
			owners = append(owners, s.stored.owner(digest, by.Input.Tenant))
		}
		return nil, nil
	})
	return owners, err
}

func (l *ledger) listBudgets(ctx context.Context, by commands.By[commands.RunPage]) (api.List[api.Budget], error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (api.List[api.Budget], error) {
		return s.listBudgets(by.KeyID, by.Input, now)
	})
}
