package audit

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func payloadsCommand() *cobra.Command {
	return cmdutil.Group("payloads", "Read or erase the arguments and texts that are kept outside the log",
		payloadsShowCommand(), payloadsEraseCommand())
}

func payloadsShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show CALL_ID",
		Short: "Show a call's stored arguments; the log records that you read them",
		Args:  cobra.ExactArgs(1),
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Payload, error) {
		return remit.Payload(ctx, args[0])
	}, func(out *cmdutil.Output, payload *api.Payload) {
		out.Linef("%s", payload.Arguments)
	})
}

func payloadsEraseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "erase",
		Short:   "Permanently erase the payloads that match all the given flags",
		Example: "  remit payloads erase --tenant acme --user user-789",
	}
	var erasure api.Erasure
	flags := command.Flags()
	flags.StringVar(&erasure.Tenant, "tenant", "", "payloads of this tenant")
	flags.StringVar(&erasure.RunID, "run-id", "", "payloads of this run")
	flags.StringVar(&erasure.User, "user", "", "payloads of calls made for this user")
	cmdutil.AliasFlags(flags, map[string]string{"run": "run-id"})
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Erased, error) {
		// A shell variable that is empty by mistake must not widen the erasure to the whole tenant.
		for _, name := range []string{"tenant", "run-id", "user"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return nil, fmt.Errorf("--%s is empty; leave it out if that is meant", name)
			}
		}
		// One request may erase only a part, so it is repeated until nothing remains.
		total := new(api.Erased)
		for {
			batch, err := remit.Erase(ctx, erasure)
			if err != nil {
				return nil, err
			}
			total.Erased += batch.Erased
			if batch.Remaining == 0 {
				return total, nil
			}
			command.PrintErrf("%d erased, %d to go\n", total.Erased, batch.Remaining)
		}
	}, func(out *cmdutil.Output, erased *api.Erased) {
		out.Linef("Erased %s. The log keeps its ids and digests.", preview.Count(erased.Erased, "payload"))
	})
}
