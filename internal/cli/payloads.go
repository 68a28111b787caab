package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func payloadsCommand() *cobra.Command {
	return group("payloads", "Read or destroy what is kept outside the log", payloadsShowCommand(), payloadsEraseCommand())
}

func payloadsShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show CALL_ID", Short: "Show what is kept of a call's arguments; the read is recorded", Args: cobra.ExactArgs(1)}
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Payload, error) {
		return remit.Payload(ctx, args[0])
	}, func(out *output, payload *api.Payload) { out.linef("%s", payload.Arguments) })
}

func payloadsEraseCommand() *cobra.Command {
	var erasure api.Erasure
	command := &cobra.Command{
		Use: "erase", Short: "Destroy, for good, the payloads that match every flag given",
		Example: "  remit payloads erase --tenant acme --user user-789",
	}
	flags := command.Flags()
	flags.StringVar(&erasure.Tenant, "tenant", "", "those of this tenant")
	flags.StringVar(&erasure.RunID, "run-id", "", "those of this run")
	flags.StringVar(&erasure.User, "user", "", "those of calls made for this user")
	aliases(flags, map[string]string{"run": "run-id"})
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Erased, error) {
		// A variable that is empty by mistake must not widen the erasure to the whole tenant.
		for _, name := range []string{"tenant", "run-id", "user"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return nil, fmt.Errorf("--%s is empty; leave it out if that is meant", name)
			}
		}
		for total := new(api.Erased); ; {
			erased, err := remit.Erase(ctx, erasure)
			if err != nil {
				return nil, err
			}
			if total.Erased += erased.Erased; erased.Remaining == 0 {
				return total, nil
			}
			command.PrintErrf("%d erased, %d to go\n", total.Erased, erased.Remaining)
		}
	}, func(out *output, erased *api.Erased) {
		out.linef("Erased %d payloads. The log keeps its ids and digests.", erased.Erased)
	})
}
