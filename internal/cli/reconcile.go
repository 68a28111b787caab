package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func reconcileCommand() *cobra.Command {
	return group("reconcile", "Hold the money that has moved against the money that was authorized", importCommand())
}

func importCommand() *cobra.Command {
	var options client.ImportOptions
	command := &cobra.Command{
		Use: "import FILE", Short: "Import a camt.053, camt.054 or CSV file, or a ZIP of them; - is standard input", Args: cobra.ExactArgs(1),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&options.Rail), "rail", "", "the rail of records that name no token (default bank for camt, and direct for CSV)")
	flags.StringVar(&options.Tenant, "tenant", "", "the tenant whose account this is")
	flags.StringVar(&options.Decimal, "decimal", "", "a CSV's decimal mark, where its amounts leave that open: point or comma")
	flags.StringVar(&options.Dates, "dates", "", "a CSV's order of day and month, where its dates leave that open: dmy or mdy")
	bar := newProgressBar(command)
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Reconciled, error) {
		defer bar.clear()
		file := io.NopCloser(command.InOrStdin())
		if args[0] != "-" {
			opened, err := os.Open(args[0])
			if err != nil {
				return nil, err
			}
			file = bar.watch("sending", opened)
		}
		defer file.Close()
		options.Progress = func(progress api.ImportProgress) { bar.show(progress.Stage, progress.Done, progress.Total) }
		return remit.Import(ctx, file, options)
	}, func(out *output, counts *api.Reconciled) {
		for _, warning := range counts.Warnings {
			out.linef("Warning: %s", warning)
		}
		out.row("IMPORTED", "DUPLICATES", "MATCHED", "EXCEPTIONS")
		out.row(counts.Imported, counts.Duplicates, counts.Matched, counts.Exceptions)
		if counts.Exceptions > 0 {
			out.linef("Each exception has frozen its task, if it has one. To see them, run: remit exceptions")
		}
	})
}
