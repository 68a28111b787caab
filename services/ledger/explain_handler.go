package ledger

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (l *ledger) explain(ctx context.Context, by commands.By[commands.LimitsQuestion]) (api.Explanation, error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (api.Explanation, error) {
		return s.explain(by.KeyID, by.Input, now)
	})
}
