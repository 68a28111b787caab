package spending

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func withdrawCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "withdraw SETTLEMENT_ID",
		Short: "Take a wrong record out of the books",
		Long: `Take a wrong record out of the books, such as one that was imported with a wrong mapping or matched to the wrong token.
The view settlements lists the ids. Importing the same file again does not bring the record back.`,
		Args: cobra.ExactArgs(1),
	}
	var withdrawal api.Withdrawal
	command.Flags().StringVar(&withdrawal.Nonce, "nonce", "", "the record's token, if several records have the id")
	command.Flags().StringVar((*string)(&withdrawal.Type), "type", "", "the record's type, if several records have the id")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Settlement, error) {
		withdrawal.SettlementID = args[0]
		return remit.WithdrawSettlement(ctx, withdrawal)
	}, func(out *cmdutil.Output, record *api.Settlement) {
		out.Linef("Withdrew the %s of %s.", record.Type, money.Format(record.AmountMinor, record.Currency))
	})
}
