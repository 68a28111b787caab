package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func tokensCommand() *cobra.Command {
	return listing("tokens", "See what has become of spend tokens, and revoke them", tokensListCommand,
		tokenCommand("show", "Show what has become of a token", (*client.Client).Token),
		tokenCommand("revoke", "Refuse all later uses of a token", (*client.Client).RevokeToken))
}

func tokensListCommand() *cobra.Command {
	return filtered("List tokens, oldest first", "all", "issued, used, settled, revoked, expired", "No tokens.", (*client.Client).Tokens, printPayments)
}

func tokenCommand(name, short string, ask func(*client.Client, context.Context, string) (*api.Payment, error)) *cobra.Command {
	return remote(&cobra.Command{Use: name + " NONCE", Short: short, Args: cobra.ExactArgs(1)},
		func(ctx context.Context, remit *client.Client, args []string) (*api.Payment, error) {
			return ask(remit, ctx, args[0])
		},
		func(out *output, payment *api.Payment) { printPayments(out, []api.Payment{*payment}) })
}

func printPayments(out *output, payments []api.Payment) {
	out.row("NONCE", "TASK", "INTENT", "MERCHANT", "RAIL", "STATUS", "CURRENCY", "CEILING", "HELD", "SPENT", "GOOD UNTIL")
	for _, p := range payments {
		cells := append([]any{p.Nonce, p.TaskID, p.IntentID, p.MerchantID, p.Rail, p.Status, p.Currency},
			decimals(p.Currency, p.AmountCeilingMinor, p.HeldMinor, p.SpentMinor)...)
		out.row(append(cells, p.NotAfter)...)
	}
}
