package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func exceptionsCommand() *cobra.Command {
	return listing("exceptions", "See where the money that moved is not what was authorized", func() *cobra.Command {
		return filtered("List exceptions, oldest first", "open", "open, resolved", "No exceptions.", (*client.Client).Exceptions, printExceptions)
	}, resolveCommand())
}

func printExceptions(out *output, exceptions []api.Exception) {
	out.row("EXCEPTION", "KIND", "STATUS", "TASK", "NONCE", "RECORD", "AMOUNT", "WHAT HAPPENED")
	for _, e := range exceptions {
		out.row(e.ExceptionID, e.Kind, e.Status, e.TaskID, e.Nonce, e.SettlementID, money.Format(e.AmountMinor, e.Currency),
			append([]string{e.Message}, labelled("resolved_by", e.ResolvedBy, "note", e.Note)...))
	}
}

func resolveCommand() *cobra.Command {
	command := &cobra.Command{Use: "resolve EXCEPTION_ID --note TEXT", Short: "End an exception, so that its task can spend again", Args: cobra.ExactArgs(1)}
	note := command.Flags().String("note", "", "what was found, and what was done")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Exception, error) {
		return remit.ResolveException(ctx, args[0], *note)
	}, func(out *output, exception *api.Exception) { printExceptions(out, []api.Exception{*exception}) })
}
