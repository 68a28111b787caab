package spending

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/preview"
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
	}, printPayment)
}

// maxListedMemo is the length to which a table of tokens shortens a memo.
const maxListedMemo = 60

// PrintPayments prints a table with a row for each spend token. It has columns for the order reference and the start of
// the memo only if some token has either.
func PrintPayments(out *cmdutil.Output, payments []api.Payment) {
	printPayments(out, payments, slices.ContainsFunc(payments, func(p api.Payment) bool { return p.Memo != "" || p.OrderReference != "" }))
}

func printPayments(out *cmdutil.Output, payments []api.Payment, withMemos bool) {
	header := []any{"NONCE", "TASK", "INTENT", "MERCHANT", "RAIL", "STATUS", "CURRENCY", "CEILING", "HELD", "SPENT", "GOOD UNTIL"}
	if withMemos {
		header = append(header, "ORDER", "MEMO")
	}
	out.Row(header...)
	for _, p := range payments {
		cells := []any{p.Nonce, p.TaskID, p.IntentID, p.MerchantID, p.Rail, p.Status, p.Currency}
		cells = append(cells, amountCells(p.Currency, p.AmountCeilingMinor, p.HeldMinor, p.SpentMinor)...)
		cells = append(cells, p.NotAfter)
		if withMemos {
			memo, _ := preview.Shorten(p.Memo, maxListedMemo)
			cells = append(cells, p.OrderReference, memo)
		}
		out.Row(cells...)
	}
}

// printPayment prints one spend token, with its side costs and its whole memo.
func printPayment(out *cmdutil.Output, p *api.Payment) {
	printPayments(out, []api.Payment{*p}, false)
	if p.FeesMinor != 0 {
		out.Linef("Fees, included in what it has spent: %s", money.Format(p.FeesMinor, p.Currency))
	}
	if p.ExchangeMinor != 0 {
		out.Linef("Exchange differences, included in what it has spent: %s", money.Format(p.ExchangeMinor, p.Currency))
	}
	if p.OrderReference != "" {
		out.Linef("Order reference: %s", p.OrderReference)
	}
	if p.Memo != "" {
		out.Linef("Memo: %s", p.Memo)
	}
}
