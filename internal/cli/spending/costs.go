package spending

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func costsCommand() *cobra.Command {
	return cmdutil.ListGroup("costs", "See disputed costs, and correct the cost of any call",
		costsListCommand, costsConfirmCommand(), costsCorrectCommand())
}

func costsListCommand() *cobra.Command {
	return cmdutil.RemoteList(&cobra.Command{Use: "list", Short: "List the disputed costs, oldest first"}, cmdutil.List[api.Dispute]{
		DefaultLimit: api.DefaultPageSize,
		Empty:        "No cost is disputed.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Dispute], error) {
			return remit.Disputes(ctx, page)
		},
		Print: func(out *cmdutil.Output, disputes []api.Dispute) {
			out.Row("CALL", "TENANT", "RUN", "KEY", "OF", "HELD USD", "REPORTED USD", "SINCE")
			for _, d := range disputes {
				out.Row(d.CallID, d.Tenant, d.RunID, d.KeyID, cmp.Or(d.Tool, d.Model), d.HoldUSD, d.CostUSD, d.DisputedAt)
			}
		},
	})
}

func costsConfirmCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "confirm CALL_ID",
		Short: "Accept a disputed cost, which then counts in every limit",
		Args:  cobra.ExactArgs(1),
	}
	reason := command.Flags().String("reason", "", "why the cost is right")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.CorrectedCost, error) {
		return remit.ConfirmCost(ctx, args[0], *reason)
	}, func(out *cmdutil.Output, cost *api.CorrectedCost) {
		out.Linef("The cost of %s is confirmed as %s.", cost.CallID, cost.CostUSD.Dollars())
	})
}

func costsCorrectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "correct CALL_ID --cost-usd AMOUNT --reason TEXT",
		Short:   "Replace the cost of a call, in its limits and in reports",
		Example: `  remit costs correct CALL_ID --cost-usd 0.01 --reason "The agent reported cents as dollars"`,
		Args:    cobra.ExactArgs(1),
	}
	amount := command.Flags().String("cost-usd", "", "what the call really cost, in US dollars")
	reason := command.Flags().String("reason", "", "why the cost was wrong")
	cmdutil.AliasFlags(command.Flags(), map[string]string{"cost": "cost-usd"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.CorrectedCost, error) {
		if *amount == "" {
			return nil, errors.New("--cost-usd is required")
		}
		cost, err := api.ParseUSD(*amount)
		if err != nil {
			return nil, fmt.Errorf("--cost-usd %w", err)
		}
		return remit.CorrectCost(ctx, args[0], cost, *reason)
	}, func(out *cmdutil.Output, cost *api.CorrectedCost) {
		out.Linef("The cost of %s is corrected from %s to %s.", cost.CallID, cost.PreviousUSD.Dollars(), cost.CostUSD.Dollars())
	})
}
