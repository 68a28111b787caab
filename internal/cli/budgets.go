package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func budgetsCommand() *cobra.Command {
	command := &cobra.Command{Use: "budgets", Short: "Show what is held, spent and left under each limit"}
	runID := command.Flags().String("run-id", "", "the limits that this run counts in, in place of those that outlive runs")
	aliases(command.Flags(), map[string]string{"run": "run-id"})
	return list(command, api.DefaultPageSize, "No limit has counted anything.",
		func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[api.Budget], error) {
			return remit.Budgets(ctx, *runID, page)
		}, printBudgets)
}

func printBudgets(out *output, budgets []api.Budget) {
	out.row("LIMIT", "TENANT", "PER", "UNIT", "MAX", "HELD", "SPENT", "REMAINING", "RESETS")
	for _, b := range budgets {
		var per []string
		for _, dimension := range slices.Sorted(maps.Keys(b.Per)) {
			per = append(per, dimension+"="+b.Per[dimension])
		}
		if b.MaxUSD != nil {
			out.row(b.Name, b.Tenant, per, "USD", b.MaxUSD, b.HeldUSD, b.SpentUSD, b.RemainingUSD, b.ResetsAt)
		}
		if b.MaxCalls != nil {
			out.row(b.Name, b.Tenant, per, "calls", *b.MaxCalls, *b.HeldCalls, *b.SpentCalls, *b.RemainingCalls, b.ResetsAt)
		}
		if b.MaxLoopDepth != nil {
			out.row(b.Name, b.Tenant, per, "loops", *b.MaxLoopDepth, "", *b.LoopDepth, *b.RemainingLoopDepth, b.ResetsAt)
		}
	}
}
