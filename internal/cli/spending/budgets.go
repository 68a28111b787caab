package spending

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func budgetsCommand() *cobra.Command {
	command := &cobra.Command{Use: "budgets", Short: "Show what is held, spent and left under each limit"}
	runID := command.Flags().String("run-id", "", "show the limits that this run counts in; the default is the limits that outlast a run")
	cmdutil.AliasFlags(command.Flags(), map[string]string{"run": "run-id"})
	return cmdutil.RemoteList(command, cmdutil.List[api.Budget]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No limit has counted anything. Limits per run are shown only with --run-id.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Budget], error) {
			return remit.Budgets(ctx, *runID, page)
		},
		Print: printBudgets,
	})
}

// printBudgets prints a row for each unit that a limit counts: dollars, calls, loop depth, a sum and repeats.
func printBudgets(out *cmdutil.Output, budgets []api.Budget) {
	out.Row("LIMIT", "TENANT", "PER", "UNIT", "MAX", "HELD", "SPENT", "REMAINING", "RESETS")
	for _, b := range budgets {
		name := b.Name
		if b.Observe {
			name += " (observing, not enforced)"
		}
		var per []string
		for _, dimension := range slices.Sorted(maps.Keys(b.Per)) {
			per = append(per, dimension+"="+b.Per[dimension])
		}
		if b.MaxUSD != nil {
			out.Row(name, b.Tenant, per, "USD", b.MaxUSD, b.HeldUSD, b.SpentUSD, b.RemainingUSD, b.ResetsAt)
		}
		if b.MaxCalls != nil {
			out.Row(name, b.Tenant, per, "calls", *b.MaxCalls, *b.HeldCalls, *b.SpentCalls, *b.RemainingCalls, b.ResetsAt)
		}
		if b.MaxLoopDepth != nil {
			out.Row(name, b.Tenant, per, "loops", *b.MaxLoopDepth, "", *b.LoopDepth, *b.RemainingLoopDepth, b.ResetsAt)
		}
		if b.MaxSum != nil {
			out.Row(name, b.Tenant, per, b.Sum, b.MaxSum, b.HeldSum, b.SpentSum, b.RemainingSum, b.ResetsAt)
		}
		if b.MaxRepeats != nil {
			out.Row(name, b.Tenant, per, "repeats", *b.MaxRepeats, "", *b.Repeats, *b.RemainingRepeats, b.ResetsAt)
		}
	}
}
