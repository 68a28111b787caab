package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
)

// readTree returns a run's tree of sub-agents, with the totals from ClickHouse and the caps from the registry's state.
func (a *audit) readTree(ctx context.Context, run *api.Run) (api.Tree, error) {
	tree, err := a.views.Tree(ctx, run)
	if err != nil || len(tree.Branches) == 0 {
		return tree, err
	}
	return runner.Read(ctx, a.Runner, func(s *state, _ time.Time) (api.Tree, error) {
		for i, branch := range tree.Branches {
			if key := s.Key(branch.KeyID); key != nil {
				tree.Branches[i].MaxCostUSD = key.MaxCostUSD
			}
		}
		return tree, nil
	})
}
