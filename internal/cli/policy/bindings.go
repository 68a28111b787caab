package policy

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func bindingsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bindings",
		Short: "List where each credential, and each payee's money, may be sent",
		Long:  "List the destinations that the root key has allowed for each credential, and for each payee's money.",
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.List[api.Binding], error) {
		current, err := remit.Policy(ctx)
		if err != nil {
			return nil, err
		}
		return &api.List[api.Binding]{Items: current.Bindings}, nil
	}, printBindings)
}

func printBindings(out *cmdutil.Output, bindings *api.List[api.Binding]) {
	if len(bindings.Items) == 0 {
		out.Linef("No credential or account is bound.")
		return
	}
	out.Row("SUBJECT", "USE", "TARGET")
	for _, binding := range bindings.Items {
		out.Row(binding.Subject, binding.Use, binding.Target)
	}
}
