package audit

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

func reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "report [NAME]",
		Short:   "Run a built-in report on cost, limits, approvals or scopes",
		Long:    "Run a built-in report on cost, limits, approvals or scopes. Without NAME, list the reports.",
		Example: "  remit report chargeback --since 2026-12-01 --until 2026-12-31 --csv > december.csv",
		Args:    cobra.MaximumNArgs(1),
	}
	var page client.Page
	span := cmdutil.SpanFlags(command, "30d")
	flags := command.Flags()
	asCSV := flags.Bool("csv", false, "print all rows as CSV that is safe to open in a spreadsheet")
	flags.StringVar(&page.Tenant, "tenant", "", "show only this tenant")
	flags.IntVar(&page.Limit, "limit", api.DefaultPageSize, "maximum number of rows, or 0 for all")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmdutil.Show(command, reports.All, printReportNames)
		}
		if page.Limit == 0 || (*asCSV && !flags.Changed("limit")) {
			page.Limit = api.MaxReportRows
		}
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		report, err := remit.Report(command.Context(), args[0], *span, page)
		if err != nil {
			return err
		}
		if *asCSV {
			err = reports.WriteCSV(command.OutOrStdout(), report)
		} else {
			err = cmdutil.Show(command, report, func(out *cmdutil.Output) { printReport(out, report) })
		}
		if report.Truncated {
			command.PrintErrf("There are more than these %d rows; raise --limit, or narrow the span.\n", len(report.Rows))
		}
		return err
	}
	return command
}

func printReportNames(out *cmdutil.Output) {
	for _, report := range reports.All {
		out.Row(report.Name, report.Title+". "+report.Description)
	}
}

func printReport(out *cmdutil.Output, report *api.Report) {
	out.Linef("%s, from %s to %s", report.Title, cmdutil.CellText(report.Since), cmdutil.CellText(report.Until))
	if len(report.Rows) == 0 {
		out.Linef("There is nothing in that span.")
		return
	}
	var header []any
	for _, column := range report.Columns {
		header = append(header, strings.ToUpper(strings.ReplaceAll(column, "_", " ")))
	}
	out.Row(header...)
	for _, row := range report.Rows {
		var cells []any
		for _, cell := range row {
			cells = append(cells, cell)
		}
		out.Row(cells...)
	}
}
