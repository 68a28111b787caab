package spending

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/money"
)

func reconcileCommand() *cobra.Command {
	return cmdutil.Group("reconcile", "Match statements against the payments that were authorized", importCommand(), withdrawCommand())
}

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Import a statement, and match its records",
		Long: `Import a statement, and match its records against the spend tokens. FILE is a camt.052, camt.053, camt.054,
MT940, CSV or xlsx file, a ZIP of such files, or "-" for standard input. The exports of Stripe, Wise, PayPal and many
banks are known by their headers. For any other table, name its columns with --map.

FILE may also be a bank's pain.002 report, which voids the transfers that it rejects, or a cost export of OpenAI or
Anthropic, which is compared with the calls that Remit metered.`,
		Example: `  remit reconcile import statement.xml --dry-run
  remit reconcile import konto.csv --map amount=Betrag --map charges=negative --map currency=EUR --save-mapping bank.json`,
		Args: cobra.ExactArgs(1),
	}
	var options client.ImportOptions
	flags := command.Flags()
	flags.StringVar((*string)(&options.Rail), "rail", "", "rail of the records that name no token (default: the one that suits the format)")
	flags.StringVar(&options.Tenant, "tenant", "", "tenant whose account this is")
	flags.StringVar(&options.Decimal, "decimal", "", "decimal mark of a CSV whose amounts are ambiguous: point or comma")
	flags.StringVar(&options.Dates, "dates", "", "order of day and month in a CSV whose dates are ambiguous: dmy or mdy")
	flags.StringVar(&options.Encoding, "encoding", "", "encoding of a file that is not in UTF-8, such as windows-1252")
	flags.StringVar(&options.Account, "account", "", "IBAN of the account, for a file that does not name it")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show what would be booked and raised, and change nothing")
	mapping := addMappingFlags(command)
	bar := cmdutil.NewProgressBar(command)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Reconciled, error) {
		defer bar.Clear()
		if err := mapping.load(&options); err != nil {
			return nil, err
		}
		statement := io.NopCloser(command.InOrStdin())
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return nil, err
			}
			statement = bar.Track("sending", file)
		}
		defer statement.Close()
		options.Progress = func(progress api.ImportProgress) { bar.Show(progress.Stage, progress.Done, progress.Total) }
		result, err := remit.Import(ctx, statement, options)
		if err != nil {
			return nil, err
		}
		return result, mapping.save(options)
	}, func(out *cmdutil.Output, result *api.Reconciled) { printReconciled(out, result, options.DryRun) })
}

func printReconciled(out *cmdutil.Output, result *api.Reconciled, dryRun bool) {
	for _, warning := range result.Warnings {
		out.Linef("Warning: %s", warning)
	}
	if len(result.Formats) > 0 {
		out.Linef("Read as: %s", strings.Join(result.Formats, ", "))
	}
	if result.TransferStatuses != nil {
		printTransferStatuses(out, result.TransferStatuses, dryRun)
	}
	for _, bill := range result.Bills {
		printBill(out, &bill)
	}
	if result.Imported+result.Duplicates == 0 && (result.TransferStatuses != nil || len(result.Bills) > 0) {
		return
	}
	out.Row("IMPORTED", "DUPLICATES", "MATCHED", "EXCEPTIONS")
	out.Row(result.Imported, result.Duplicates, result.Matched, result.Exceptions)
	if result.Withdrawn > 0 {
		out.Linef("Earlier records that these replace: %d", result.Withdrawn)
	}
	if len(result.Totals) > 0 {
		out.Linef("")
		out.Row("TYPE", "RECORDS", "AMOUNT")
		for _, total := range result.Totals {
			out.Row(total.Type, total.Records, money.Format(total.AmountMinor, total.Currency))
		}
	}
	if len(result.Raised) > 0 {
		out.Linef("")
		printRaised(out, result)
	}
	switch {
	case dryRun:
		out.Linef("This was a dry run: nothing was booked, and no task was frozen.")
	case result.Exceptions > 0:
		out.Linef("To see the exceptions, and any tasks that they have frozen, run: remit exceptions")
	}
}

func printRaised(out *cmdutil.Output, result *api.Reconciled) {
	out.Row("EXCEPTION", "TASK", "RECORD", "AMOUNT", "WHAT HAPPENED")
	for _, e := range result.Raised {
		description := append([]string{e.Message}, cmdutil.Labels("payee", cmp.Or(e.PayeeName, e.Payee), "text", e.Text)...)
		out.Row(e.Kind, e.TaskID, e.SettlementID, money.Format(e.AmountMinor, e.Currency), description)
	}
	if more := result.Exceptions - len(result.Raised); more > 0 {
		out.Linef("and %d more", more)
	}
}
