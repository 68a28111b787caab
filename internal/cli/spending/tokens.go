package spending

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func tokensCommand() *cobra.Command {
	list := filteredList[api.Payment]{
		short:         "List spend tokens, oldest first",
		empty:         "No tokens.",
		statuses:      "issued, used, settled, revoked, expired",
		defaultStatus: "all",
		fetch:         (*client.Client).Tokens,
		print:         PrintPayments,
	}
	return cmdutil.ListGroup("tokens", "See how spend tokens were used, and revoke them",
		list.command,
		tokenCommand("show", "Show a token's status, and what it holds and has spent", (*client.Client).Token),
		tokenCommand("revoke", "Refuse all later uses of a token", (*client.Client).RevokeToken),
	)
}

// tokenMethod is a method of the client that acts on one token and returns its payment.
type tokenMethod func(remit *client.Client, ctx context.Context, nonce string) (*api.Payment, error)

func tokenCommand(name, short string, method tokenMethod) *cobra.Command {
	command := &cobra.Command{Use: name + " NONCE", Short: short, Args: cobra.ExactArgs(1)}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Payment, error) {
		return method(remit, ctx, args[0])
	}, func(out *cmdutil.Output, payment *api.Payment) {
		PrintPayments(out, []api.Payment{*payment})
	})
}

// PrintPayments prints a table with a row for each spend token.
func PrintPayments(out *cmdutil.Output, payments []api.Payment) {
	out.Row("NONCE", "TASK", "INTENT", "MERCHANT", "RAIL", "STATUS", "CURRENCY", "CEILING", "HELD", "SPENT", "GOOD UNTIL")
	for _, p := range payments {
		cells := []any{p.Nonce, p.TaskID, p.IntentID, p.MerchantID, p.Rail, p.Status, p.Currency}
		cells = append(cells, amountCells(p.Currency, p.AmountCeilingMinor, p.HeldMinor, p.SpentMinor)...)
		cells = append(cells, p.NotAfter)
		out.Row(cells...)
	}
}
