package spending

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func exceptionsCommand() *cobra.Command {
	list := filteredList[api.Exception]{
		short:         "List exceptions, oldest first",
		empty:         "No exceptions.",
		statuses:      "open, resolved",
		defaultStatus: "open",
		fetch:         (*client.Client).Exceptions,
		print:         printExceptions,
	}
	return cmdutil.ListGroup("exceptions", "See and resolve payments that differ from what was authorized", list.command, resolveCommand())
}

func printExceptions(out *cmdutil.Output, exceptions []api.Exception) {
	out.Row("EXCEPTION", "KIND", "STATUS", "TASK", "NONCE", "RECORD", "AMOUNT", "WHAT HAPPENED")
	for _, e := range exceptions {
		description := append([]string{e.Message}, cmdutil.Labels("resolved_by", e.ResolvedBy, "note", e.Note)...)
		out.Row(e.ExceptionID, e.Kind, e.Status, e.TaskID, e.Nonce, e.SettlementID, money.Format(e.AmountMinor, e.Currency), description)
	}
}

func resolveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resolve EXCEPTION_ID --note TEXT",
		Short: "Resolve an exception, so that its task can spend again",
		Args:  cobra.ExactArgs(1),
	}
	note := command.Flags().String("note", "", "what was found, and what was done")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Exception, error) {
		return remit.ResolveException(ctx, args[0], *note)
	}, func(out *cmdutil.Output, exception *api.Exception) {
		printExceptions(out, []api.Exception{*exception})
	})
}
