package spending

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func reconcileCommand() *cobra.Command {
	return cmdutil.Group("reconcile", "Match statements against the payments that were authorized", importCommand())
}

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Import a statement, and match its records",
		Long: `Import a statement, and match its records against the spend tokens. FILE is a camt.053, camt.054 or CSV file,
a ZIP of such files, or "-" for standard input.`,
		Args: cobra.ExactArgs(1),
	}
	var options client.ImportOptions
	flags := command.Flags()
	flags.StringVar((*string)(&options.Rail), "rail", "", "rail of the records that name no token (default bank for camt, direct for CSV)")
	flags.StringVar(&options.Tenant, "tenant", "", "tenant whose account this is")
	flags.StringVar(&options.Decimal, "decimal", "", "decimal mark of a CSV whose amounts are ambiguous: point or comma")
	flags.StringVar(&options.Dates, "dates", "", "order of day and month in a CSV whose dates are ambiguous: dmy or mdy")
	bar := cmdutil.NewProgressBar(command)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Reconciled, error) {
		defer bar.Clear()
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
		return remit.Import(ctx, statement, options)
	}, printReconciled)
}

func printReconciled(out *cmdutil.Output, counts *api.Reconciled) {
	for _, warning := range counts.Warnings {
		out.Linef("Warning: %s", warning)
	}
	out.Row("IMPORTED", "DUPLICATES", "MATCHED", "EXCEPTIONS")
	out.Row(counts.Imported, counts.Duplicates, counts.Matched, counts.Exceptions)
	if counts.Exceptions > 0 {
		out.Linef("Each exception has frozen its task, if it has one. To see them, run: remit exceptions")
	}
}
