package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func bindingsCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "bindings", Short: "List where the root key has let each credential and each payee's money go"},
		func(ctx context.Context, remit *client.Client, _ []string) (*api.List[api.Binding], error) {
			inForce, err := remit.Policy(ctx)
			if err != nil {
				return nil, err
			}
			return &api.List[api.Binding]{Items: inForce.Bindings}, nil
		}, func(out *output, bindings *api.List[api.Binding]) {
			if len(bindings.Items) == 0 {
				out.linef("No credential or account is bound.")
				return
			}
			out.row("SUBJECT", "USE", "TARGET")
			for _, binding := range bindings.Items {
				out.row(binding.Subject, binding.Use, binding.Target)
			}
		})
}
