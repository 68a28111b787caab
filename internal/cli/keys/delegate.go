package keys

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func delegateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delegate",
		Short:   "Create a key for a sub-agent, with part of what your key has",
		Long:    "Create a key for a sub-agent, and print its secret. Your key needs a tenant and the scope delegate.",
		Example: "  remit key delegate --agent researcher --scope tool:web.fetch --max-cost-usd 2 --ttl 15m --run-id job-7",
	}
	var request api.DelegationRequest
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Agent, "agent", "", "name of the sub-agent")
	flags.StringSliceVar(&request.Scopes, "scope", nil, "scope to pass on; may be repeated; the default is all your tools and models")
	maxCost := flags.String("max-cost-usd", "", "the most that the key may spend in its whole life, in US dollars")
	flags.StringVar(&request.TTL, "ttl", "", "how long the key is valid; the default is 1h")
	flags.StringVar(&request.RunID, "run-id", "", "run that the sub-agent shares")
	cmdutil.AliasFlags(flags, map[string]string{"scopes": "scope", "max-cost": "max-cost-usd", "run": "run-id"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.NewKey, error) {
		if flags.Changed("max-cost-usd") {
			cost, err := api.ParseUSD(*maxCost)
			if err != nil {
				return nil, fmt.Errorf("--max-cost-usd: %w", err)
			}
			request.MaxCostUSD = &cost
		}
		return remit.CreateDelegation(ctx, request)
	}, printNewKey)
}

func delegationsCommand() *cobra.Command {
	return cmdutil.RemoteList(&cobra.Command{Use: "delegations", Short: "List the keys that your key has delegated"}, cmdutil.List[api.Key]{
		Empty: "This key has delegated no keys.",
		Fetch: func(ctx context.Context, remit *client.Client, page client.Page) (*api.List[api.Key], error) {
			return remit.Delegations(ctx, page)
		},
		Print: printKeys,
	})
}
